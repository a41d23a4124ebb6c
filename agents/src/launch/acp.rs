//! The client side of the Agent Client Protocol (ACP), for one prompt.
//!
//! Every line passes through the run first, so a call is recorded before its permission request
//! arrives here.

use std::{io, path::PathBuf};

use agent_client_protocol::{
    Agent, Client, Error, Lines, Responder, UntypedMessage, V1, on_receive_request,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo,
        schema::{
            ClientCapabilities, ContentBlock, FileSystemCapabilities, Implementation,
            InitializeRequest, LoadSessionRequest, NewSessionRequest, PermissionOptionKind,
            PromptRequest, RequestPermissionOutcome, RequestPermissionRequest,
            RequestPermissionResponse, SelectedPermissionOutcome, SessionConfigOptionCategory,
            SessionId, SetSessionConfigOptionRequest, SetSessionModeRequest, TextContent,
        },
    },
};
use futures_util::{sink, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    CliInput,
    file_request::{self, FileParams, FileRequest},
};

/// Nobody can answer in the middle of a turn, but the user can read the question in the record.
const ANSWERED_LATER: &str = "The user has been shown this, and will answer in their next message.";

pub(super) struct AcpSession {
    pub folder: PathBuf,
    pub resume: Option<String>,
    pub model: Option<String>,
    pub asking_mode: Option<&'static str>,
    pub delegates_files: bool,
    pub message: String,
}

pub(crate) struct PermissionReply {
    request: RequestPermissionRequest,
    responder: Responder<RequestPermissionResponse, V1>,
}

impl PermissionReply {
    pub fn call(&self) -> String {
        self.request.tool_call.tool_call_id.to_string()
    }

    /// Whether it is really a multiple-choice question, for which "allow" would pick the first
    /// answer.
    pub fn is_question(&self) -> bool {
        self.request.options.iter().any(|option| {
            let id = option.option_id.to_string();
            id.contains("question") || id.ends_with("_skip")
        })
    }

    /// Answers for this call only. An agent that was told "always" would stop asking.
    pub fn decide(self, allowed: bool) {
        let wanted = if allowed {
            PermissionOptionKind::AllowOnce
        } else {
            PermissionOptionKind::RejectOnce
        };
        let outcome = match self.request.options.into_iter().find(|option| option.kind == wanted) {
            Some(option) => {
                RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
            }
            None => RequestPermissionOutcome::Cancelled,
        };
        // An agent that has gone needs no answer.
        let _ = self.responder.respond(RequestPermissionResponse::new(outcome));
    }
}

/// The line that asks an agent to stop its turn.
pub(super) fn cancellation(session: &str) -> String {
    format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}})
    )
}

/// Answers every other kind of request, since an agent waits until it has an answer.
async fn answer(
    request: UntypedMessage,
    responder: Responder<Value, V1>,
    inputs: &mpsc::Sender<CliInput>,
    delegates_files: bool,
) -> Result<(), Error> {
    let later = |outcome| json!({"outcome": {"outcome": outcome, "reason": ANSWERED_LATER}});
    match request.method.as_str() {
        "cursor/ask_question" => responder.respond(later("skipped")),
        "cursor/create_plan" => responder.respond(later("rejected")),
        // OpenCode asks even if it was not offered this, and then writes the file itself.
        method @ (file_request::READ | file_request::WRITE) if delegates_files => {
            let asked = serde_json::from_value::<FileParams>(request.params).ok();
            match asked.filter(|it| it.content.is_some() == (method == file_request::WRITE)) {
                Some(asked) => {
                    let request = Box::new(FileRequest { asked, responder });
                    let _ = inputs.send(CliInput::File(request)).await;
                    Ok(())
                }
                None => responder.respond_with_error(Error::invalid_params()),
            }
        }
        _ => responder.respond_with_error(Error::method_not_found()),
    }
}

impl AcpSession {
    /// Reads the agent's requests and responses from `incoming_lines`, and finally sends
    /// [`CliInput::Concluded`].
    pub async fn run(
        self,
        mut incoming_lines: mpsc::UnboundedReceiver<String>,
        inputs: mpsc::Sender<CliInput>,
    ) {
        let incoming = stream::poll_fn(move |context| {
            incoming_lines.poll_recv(context).map(|line| line.map(Ok))
        });
        let outgoing = sink::unfold(inputs.clone(), |inputs, line| async move {
            inputs
                .send(CliInput::Send(line))
                .await
                .map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe))?;
            Ok::<_, io::Error>(inputs)
        });
        let (asking, serving) = (inputs.clone(), inputs.clone());
        let delegates_files = self.delegates_files;
        let held = Client
            .v1()
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _connection| {
                    let _ = asking
                        .send(CliInput::Permission(Box::new(PermissionReply {
                            request,
                            responder,
                        })))
                        .await;
                    Ok(())
                },
                on_receive_request!(),
            )
            .on_receive_request(
                async move |request: UntypedMessage, responder, _connection| {
                    answer(request, responder, &serving, delegates_files).await
                },
                on_receive_request!(),
            )
            .connect_with(Lines::new(outgoing, incoming), async |agent| {
                self.send_prompt(agent).await
            })
            .await;
        let fault = held.err().map(|error| match error.data {
            Some(data) => format!(
                "{} ({})",
                error.message,
                data.as_str().map_or_else(|| data.to_string(), Into::into)
            ),
            None => error.message,
        });
        let _ = inputs.send(CliInput::Concluded(fault)).await;
    }

    async fn send_prompt(self, agent: ConnectionTo<Agent>) -> Result<(), Error> {
        let us = Implementation::new("annals", env!("CARGO_PKG_VERSION"));
        let files = FileSystemCapabilities::new()
            .read_text_file(self.delegates_files)
            .write_text_file(self.delegates_files);
        let greeting = InitializeRequest::new(ProtocolVersion::V1)
            .client_info(us)
            .client_capabilities(ClientCapabilities::new().fs(files));
        let abilities = agent.send_request(greeting).block_task().await?.agent_capabilities;
        let (session, options) = match self.resume.map(SessionId::new) {
            Some(_) if !abilities.load_session => {
                return Err(Error::new(
                    -32601,
                    "this agent cannot resume a session; start a new one",
                ));
            }
            Some(session) => {
                let load = LoadSessionRequest::new(session.clone(), self.folder);
                (session, agent.send_request(load).block_task().await?.config_options)
            }
            None => {
                let new =
                    agent.send_request(NewSessionRequest::new(self.folder)).block_task().await?;
                (new.session_id, new.config_options)
            }
        };
        if let Some(mode) = self.asking_mode {
            let choice = SetSessionModeRequest::new(session.clone(), mode);
            agent.send_request(choice).block_task().await?;
        }
        if let Some(model) = self.model {
            let mut options = options.into_iter().flatten();
            match options.find(|option| option.category == Some(SessionConfigOptionCategory::Model))
            {
                Some(option) => {
                    let choice = SetSessionConfigOptionRequest::new(
                        session.clone(),
                        option.id,
                        model.as_str(),
                    );
                    agent.send_request(choice).block_task().await?;
                }
                // Older agents have a separate request for choosing the model.
                None => {
                    let choice = json!({"sessionId": session, "modelId": model});
                    agent
                        .send_request(UntypedMessage::new("session/set_model", choice)?)
                        .block_task()
                        .await?;
                }
            }
        }
        let prompt =
            PromptRequest::new(session, vec![ContentBlock::Text(TextContent::new(self.message))]);
        agent.send_request(prompt).block_task().await.map(drop)
    }
}
