//! Gets one response from the model, with retries, compaction and fallbacks.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use annals_domain::{Action, Content, Fact, NoticeKind};

use super::{
    agent::RunningAgent,
    compaction,
    halt::{EngineResult, Halt},
    system_prompt,
};
use crate::{
    conversation::{PartKind, ProviderState, ResponsePart, ToolCall},
    gate::Tool,
    payload::Payload,
    providers::{
        self, EncodedHistory, Model, ModelError, ModelErrorKind, ModelRequest, ModelResponse,
    },
};

const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A provider that asks for a longer pause is given up on.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);
const MAX_FORCED_COMPACTIONS: u32 = 3;
/// The arguments that can serve as the subject of a call, in order of preference.
const SUBJECTS: [&str; 12] = [
    "command", "pattern", "path", "url", "query", "agent", "to", "title", "name", "question",
    "summary", "text",
];

pub(super) struct ResponseSummary {
    pub is_empty: bool,
    pub is_truncated: bool,
}

/// Sends the agent's requests, with retries and fallback models.
#[derive(Default)]
pub(super) struct ModelCaller {
    encoded: EncodedHistory,
    /// How many of the agent's models have been given up on.
    abandoned_models: usize,
    /// The changes to requests that the user has been told of.
    reported_changes: BTreeSet<String>,
}

impl ModelCaller {
    fn model<'a>(&self, agent: &RunningAgent<'a>) -> &'a Arc<Model> {
        let fallback = self
            .abandoned_models
            .checked_sub(1)
            .and_then(|index| agent.built_in.fallbacks.get(index));
        fallback.unwrap_or(&agent.built_in.model)
    }

    pub async fn respond(&mut self, agent: &mut RunningAgent<'_>) -> EngineResult<ResponseSummary> {
        let (mut retries, mut compactions, mut has_dropped_reasoning) = (0, 0, false);
        let most = agent.definition().reliability.max_retries;
        loop {
            agent.group.budget.enforce_limit();
            agent.check_limits()?;
            Box::pin(compaction::compact_if_due(agent, self.model(agent))).await?;
            let error = match self.request(agent).await? {
                Ok(summary) => return Ok(summary),
                Err(error) => error,
            };
            let (model, mut pause) = (&self.model(agent).name, Duration::ZERO);
            let makes_room = error.kind == ModelErrorKind::Overflow
                && compactions < MAX_FORCED_COMPACTIONS
                && compaction::can_compact(agent);
            let next = match error.kind {
                _ if makes_room => {
                    compactions += 1;
                    "Summarising the conversation to make room.".into()
                }
                ModelErrorKind::StaleReasoning
                    if !std::mem::replace(&mut has_dropped_reasoning, true) =>
                {
                    agent.transcript.conversation.invalidate_reasoning();
                    "Trying again without its earlier reasoning.".into()
                }
                ModelErrorKind::Transient(after)
                    if retries < most && after.is_none_or(|it| it <= MAX_RETRY_AFTER) =>
                {
                    pause = after.unwrap_or_else(|| backoff(agent, retries));
                    retries += 1;
                    format!("Retry {retries} of {most} in {:.1} s.", pause.as_secs_f64())
                }
                _ if self.abandoned_models < agent.built_in.fallbacks.len() => {
                    (self.abandoned_models, retries) = (self.abandoned_models + 1, 0);
                    format!("Switching to {}.", self.model(agent).name)
                }
                _ => return Err(Halt::failed(format!("{model}: {error}"))),
            };
            let notice = format!("{model}: {}. {next}", error.to_string().trim_end_matches('.'));
            agent
                .transcript
                .add(Fact::NoticeGiven { notice: NoticeKind::ApiError }, Content::text(notice));
            agent.transcript.commit().await?;
            if makes_room {
                Box::pin(compaction::compact(
                    agent,
                    self.model(agent),
                    MAX_FORCED_COMPACTIONS - compactions,
                    MAX_FORCED_COMPACTIONS - 1,
                ))
                .await?;
            }
            agent.inbox.stop.or(tokio::time::sleep(pause)).await?;
        }
    }

    async fn request(
        &mut self,
        agent: &mut RunningAgent<'_>,
    ) -> EngineResult<Result<ResponseSummary, ModelError>> {
        agent.transcript.commit().await?;
        let (model, definition, conversation) =
            (self.model(agent), agent.definition(), &agent.transcript.conversation);
        let request = ModelRequest {
            system: &system_prompt::render(agent),
            items: &conversation.items,
            generation: conversation.generation,
            tools: &agent.tools,
            effort: agent.config.options.effort.or(definition.effort),
            temperature: definition.temperature,
            max_tokens: definition.max_tokens,
            is_one_off: false,
        };
        let (mut response, mut line, recorder) =
            (ModelResponse::default(), String::new(), &*agent.transcript.recorder);
        // Stream whole lines, since a key that was cut in two would not be masked.
        let mut show = |text: &str| match text.rsplit_once('\n') {
            Some((end, next)) => {
                recorder.stream(&format!("{}{end}\n", std::mem::replace(&mut line, next.into())))
            }
            None => line += text,
        };
        let asking = model.ask(&request, &mut self.encoded, &mut response, &mut show);
        let asked = agent.inbox.stop.or(asking).await;
        for change in std::mem::take(&mut response.changes) {
            if self.reported_changes.insert(change.clone()) {
                agent.transcript.note(change);
            }
        }
        let usage = model.usage(&response);
        if usage.is_none() && matches!(asked, Ok(Ok(()))) {
            agent.group.budget.spend_unknown(&model.recorded_name());
        }
        let summary = match asked {
            Ok(asked) => Ok(asked.map(|()| record_response(agent, model, response))),
            Err(halt) => {
                let partial = providers::reply_text(&response.parts);
                if !partial.trim().is_empty() {
                    agent.transcript.add(Fact::AssistantSpoke, Content::text(partial));
                }
                Err(halt)
            }
        };
        agent.count_usage(usage);
        summary
    }
}

/// The pause before a retry. It is randomised so that agents do not all retry at once.
fn backoff(agent: &RunningAgent, retries: u32) -> Duration {
    let base = Duration::from_millis(agent.definition().reliability.base_backoff_ms);
    base.saturating_mul(1 << retries).min(MAX_BACKOFF).mul_f64(0.75 + fastrand::f64() / 4.0)
}

fn record_response(
    agent: &mut RunningAgent,
    model: &Model,
    ModelResponse { parts, tokens, is_truncated, .. }: ModelResponse,
) -> ResponseSummary {
    let is_empty = !parts.iter().any(|part| match &part.kind {
        PartKind::Text(text) => !text.trim().is_empty(),
        kind => matches!(kind, PartKind::Call(_)),
    });
    let mut states = Vec::new();
    // Providers reject a history with a response that is only reasoning, so none is recorded.
    for ResponsePart { kind, provider_state } in parts.into_iter().filter(|_| !is_empty) {
        let hidden = matches!(&kind, PartKind::Reasoning(text) if text.is_empty());
        match kind {
            PartKind::Text(text) if text.trim().is_empty() => continue,
            PartKind::Reasoning(_) if hidden => {}
            PartKind::Reasoning(text) => {
                _ = agent.transcript.add(Fact::ReasoningNoted, Content::text(text))
            }
            PartKind::Text(text) => {
                _ = agent.transcript.add(Fact::AssistantSpoke, Content::text(text))
            }
            PartKind::Call(call) => record_call(agent, call),
        }
        states.push(ProviderState { hidden, state: provider_state });
    }
    let context = tokens.map_or(0, |tokens| tokens.context() + tokens.output);

    agent
        .transcript
        .add(Fact::ModelResponded { context }, states.attach_to(Content::subject(model.origin())));
    ResponseSummary { is_empty, is_truncated }
}

fn record_call(agent: &mut RunningAgent, ToolCall { mut id, name, input, .. }: ToolCall) {
    // Some servers give no id, or reuse ids in each response.
    if id.is_empty() || id.len() > 200 || agent.transcript.conversation.call_ids.contains(&id) {
        id = format!("call_{:016x}", fastrand::u64(..));
    }
    let tool = Tool::named(&name);
    let subject = SUBJECTS
        .iter()
        .find_map(|field| input[field].as_str())
        .filter(|_| tool.is_some())
        .unwrap_or_default()
        .to_owned();
    let action = tool.map_or(Action::Other, Tool::action);
    // The name comes from the model and is stored as a fact, which can never be erased.
    let is_name = name.len() <= 64
        && !name.is_empty()
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let name = if is_name { name } else { "malformed".into() };
    agent.transcript.add(
        Fact::ToolCalled { call: id, name, action, within: None, response: None },
        Content { input, ..Content::subject(subject) },
    );
}
