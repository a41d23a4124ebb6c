//! The client's side of the Agent Client Protocol, for one prompt.
//!
//! Every line passes through the run, which records it and so has heard of a call before its
//! permission request arrives here.

use std::{io, path::PathBuf};

use agent_client_protocol::{
    Agent, Client, Error, Lines, Responder, UntypedMessage, V1, on_receive_request,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo,
        schema::{
            ContentBlock, Implementation, InitializeRequest, LoadSessionRequest, NewSessionRequest,
            PermissionOptionKind, PromptRequest, RequestPermissionOutcome,
            RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome,
            SessionConfigOptionCategory, SessionId, SetSessionConfigOptionRequest, TextContent,
        },
    },
};
use futures_util::{sink, stream};
use serde_json::json;
use tokio::sync::mpsc;

use super::Input;

pub(super) struct Conversation {
    pub folder: PathBuf,
    pub resume: Option<String>,
    pub model: Option<String>,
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

    /// Only ever once: told "always", the agent would stop asking.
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

impl Conversation {
    /// Reads the agent's requests and responses from `heard`, and sends [`Input::Concluded`] last.
    pub async fn hold(
        self,
        mut heard: mpsc::UnboundedReceiver<String>,
        inputs: mpsc::Sender<Input>,
    ) {
        let incoming =
            stream::poll_fn(move |context| heard.poll_recv(context).map(|line| line.map(Ok)));
        let outgoing = sink::unfold(inputs.clone(), |inputs, line| async move {
            inputs
                .send(Input::Send(line))
                .await
                .map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe))?;
            Ok::<_, io::Error>(inputs)
        });
        let asking = inputs.clone();
        let held = Client
            .v1()
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _connection| {
                    let _ = asking
                        .send(Input::Permission(Box::new(PermissionReply { request, responder })))
                        .await;
                    Ok(())
                },
                on_receive_request!(),
            )
            .connect_with(Lines::new(outgoing, incoming), async |agent| self.converse(agent).await)
            .await;
        let fault = held.err().map(|error| match error.data {
            Some(data) => format!(
                "{} ({})",
                error.message,
                data.as_str().map_or_else(|| data.to_string(), Into::into)
            ),
            None => error.message,
        });
        let _ = inputs.send(Input::Concluded(fault)).await;
    }

    async fn converse(self, agent: ConnectionTo<Agent>) -> Result<(), Error> {
        let us = Implementation::new("annals", env!("CARGO_PKG_VERSION"));
        let greeting = InitializeRequest::new(ProtocolVersion::V1).client_info(us);
        let abilities = agent.send_request(greeting).block_task().await?.agent_capabilities;
        let (session, options) = match self.resume.map(SessionId::new) {
            Some(_) if !abilities.load_session => {
                return Err(Error::new(
                    -32601,
                    "it cannot take a session up again; start a new one",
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
                // From before models were an option like any other.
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
