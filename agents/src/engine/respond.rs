//! Getting one response, through whatever goes wrong on the way.

use std::{sync::Arc, time::Duration};

use annals_domain::{Action, Content, Fact, NoticeKind};

use super::{Engine, EngineResult, Halt};
use crate::{
    conversation::{PartKind, ProviderState, ResponsePart, ToolCall},
    gate::Tool,
    providers::{self, Model, ModelError, ModelErrorKind, ModelRequest, ModelResponse},
};

const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A provider that asks for longer is given up.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);
const MAX_FORCED_COMPACTIONS: u32 = 3;
/// In the order in which one stands for a call.
const SUBJECTS: [&str; 12] = [
    "command", "pattern", "path", "url", "query", "agent", "to", "title", "name", "question",
    "summary", "text",
];

pub(super) struct Responded {
    pub is_empty: bool,
    pub is_clipped: bool,
}

impl<'a> Engine<'a> {
    pub(super) fn model(&self) -> &'a Arc<Model> {
        self.fallen_back
            .checked_sub(1)
            .and_then(|index| self.defined.fallbacks.get(index))
            .unwrap_or(&self.defined.model)
    }

    pub(super) fn check_limits(&self) -> EngineResult {
        if self.family.halted.is_cancelled() {
            return Err(Halt::failed(self.family.overrun()));
        }
        self.ear.stop.check()
    }

    pub(super) async fn respond(&mut self) -> EngineResult<Responded> {
        let (mut retries, mut compactions, mut has_unbound) = (0, 0, false);
        let most = self.defined.definition.reliability.max_retries;
        loop {
            self.family.can_afford_more();
            self.check_limits()?;
            self.compact_if_due().await?;
            let fault = match self.request().await? {
                Ok(responded) => return Ok(responded),
                Err(fault) => fault,
            };
            let (model, mut pause) = (&self.model().name, Duration::ZERO);
            let makes_room = fault.trouble == ModelErrorKind::Overflow
                && compactions < MAX_FORCED_COMPACTIONS
                && self.can_compact();
            let next = match fault.trouble {
                _ if makes_room => {
                    compactions += 1;
                    "Making room.".into()
                }
                ModelErrorKind::StaleReasoning if !std::mem::replace(&mut has_unbound, true) => {
                    self.record.conversation.unbind();
                    "Trying again without its earlier reasoning.".into()
                }
                ModelErrorKind::Passing(after)
                    if retries < most && after.is_none_or(|it| it <= MAX_RETRY_AFTER) =>
                {
                    pause = after.unwrap_or_else(|| self.backoff(retries));
                    retries += 1;
                    format!("Retry {retries} of {most} in {:.1} s.", pause.as_secs_f64())
                }
                _ if self.fallen_back < self.defined.fallbacks.len() => {
                    (self.fallen_back, retries) = (self.fallen_back + 1, 0);
                    format!("Going on with {}.", self.model().name)
                }
                _ => return Err(Halt::failed(format!("{model}: {fault}"))),
            };
            let said = format!("{model}: {}. {next}", fault.to_string().trim_end_matches('.'));
            self.record
                .add(Fact::NoticeGiven { notice: NoticeKind::ApiError }, Content::text(said));
            self.record.commit().await?;
            if makes_room {
                self.compact(MAX_FORCED_COMPACTIONS - compactions, MAX_FORCED_COMPACTIONS - 1)
                    .await?;
            }
            self.ear.stop.or(tokio::time::sleep(pause)).await?;
        }
    }

    /// Agents that were turned away together should not come back together.
    fn backoff(&self, retries: u32) -> Duration {
        let base = Duration::from_millis(self.defined.definition.reliability.base_backoff_ms);
        base.saturating_mul(1 << retries).min(MAX_BACKOFF).mul_f64(0.75 + fastrand::f64() / 4.0)
    }

    async fn request(&mut self) -> EngineResult<Result<Responded, ModelError>> {
        self.record.commit().await?;
        let (model, definition, conversation) =
            (self.model(), &self.defined.definition, &self.record.conversation);
        let request = ModelRequest {
            system: &self.system_prompt(),
            items: &conversation.items,
            generation: conversation.generation,
            tools: &self.tools,
            effort: self.plan.choices.effort.or(definition.effort),
            temperature: definition.temperature,
            max_tokens: definition.max_tokens,
            is_aside: false,
        };
        let (mut response, mut line, recorder) =
            (ModelResponse::default(), String::new(), &*self.record.recorder);
        // By whole lines, so that no key is cut in two.
        let asking = model.ask(&request, &mut self.encoded, &mut response, |text| {
            match text.rsplit_once('\n') {
                Some((end, next)) => recorder
                    .stream(&format!("{}{end}\n", std::mem::replace(&mut line, next.into()))),
                None => line += text,
            }
        });
        let asked = self.ear.stop.or(asking).await;
        let usage = response.usage(model);
        if usage.is_none() && matches!(asked, Ok(Ok(()))) {
            self.family.spend_unknown(&model.name);
        }
        let responded = match asked {
            Ok(asked) => Ok(asked.map(|()| self.take_response(response))),
            Err(halt) => {
                let said = providers::texts(&response.parts);
                if !said.trim().is_empty() {
                    self.record.add(Fact::AssistantSpoke, Content::text(said));
                }
                Err(halt)
            }
        };
        self.count(usage);
        responded
    }

    fn take_response(
        &mut self,
        ModelResponse { parts, tokens, is_clipped, .. }: ModelResponse,
    ) -> Responded {
        let is_empty = !parts.iter().any(|part| match &part.said {
            PartKind::Text(text) => !text.trim().is_empty(),
            said => matches!(said, PartKind::Call(_)),
        });
        let mut carried = Vec::new();
        // A provider takes back no response that is reasoning alone.
        for ResponsePart { said, carry } in parts.into_iter().filter(|_| !is_empty) {
            let hidden = matches!(&said, PartKind::Reasoning(text) if text.is_empty());
            match said {
                PartKind::Text(text) if text.trim().is_empty() => continue,
                PartKind::Reasoning(_) if hidden => {}
                PartKind::Reasoning(text) => {
                    _ = self.record.add(Fact::ReasoningNoted, Content::text(text))
                }
                PartKind::Text(text) => {
                    _ = self.record.add(Fact::AssistantSpoke, Content::text(text))
                }
                PartKind::Call(call) => self.take_call(call),
            }
            carried.push(ProviderState { hidden, state: carry });
        }
        let context = tokens.map_or(0, |tokens| tokens.context() + tokens.output);
        let input = serde_json::to_value(carried).unwrap_or_default();
        self.record.add(
            Fact::ModelResponded { context },
            Content { input, ..Content::subject(self.model().origin()) },
        );
        Responded { is_empty, is_clipped }
    }

    fn take_call(&mut self, ToolCall { mut id, name, input, .. }: ToolCall) {
        // Some servers give none, or number each response's afresh.
        if id.is_empty() || id.len() > 200 || self.record.conversation.call_ids.contains(&id) {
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
        // The name is a fact, which can never be erased, and comes from the model.
        let is_name = name.len() <= 64
            && !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let name = if is_name { name } else { "malformed".into() };
        self.record.add(
            Fact::ToolCalled { call: id, name, action, within: None, response: None },
            Content { input, ..Content::subject(subject) },
        );
    }
}
