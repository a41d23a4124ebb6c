//! The tools that read one session.

use annals_app::{
    App, format, sessions,
    steps::{self, MaskedStep, Replay, Standing, Step},
};
use annals_domain::{Content, Fact, StepNumber, text};
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, CallContext,
    reply::{self, MAX_BYTES, label},
};
use crate::error::Result;

const MESSAGE_BYTES: usize = 2000;
const OTHER_BYTES: usize = 500;

#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadSteps {
    /// A session's id, the start of one, or "last".
    session: String,
    /// The first step, from 1.
    from: Option<u32>,
    limit: Option<u32>,
}

impl Call for ReadSteps {
    const NAME: &str = "read_steps";
    const DESCRIPTION: &str =
        "Read a session's steps in order. Long ones are marked `cut`; read_step gives the whole.";

    async fn answer(self, CallContext { app, reveal }: &CallContext) -> Result<Value> {
        let replay = Replay::open(app, sessions::find(app, &self.session).await?, *reveal).await?;
        let first = StepNumber(self.from.unwrap_or(1).max(1).into());
        let (loaded, has_more) = replay.page(first, reply::limit(self.limit, 50)).await?;
        let steps = reply::fitting(loaded.iter().map(|MaskedStep { step, .. }| {
            let is_message = matches!(step.fact, Fact::PromptSubmitted | Fact::AssistantSpoke);
            let (body, most) =
                (body(&step.content), if is_message { MESSAGE_BYTES } else { OTHER_BYTES });
            let mut item = heading(app, step);
            item["cut"] = (body.len() > most || step.content.whole.is_some()).into();
            item["text"] = text::clip(&body, most).into();
            item
        }));
        let more = (has_more || steps.len() < loaded.len())
            .then(|| format!("Call again with from={}.", first + steps.len() as i64));
        let mut answer = reply::page("steps", steps, more);
        answer["session"] = json!(replay.id);
        Ok(answer)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadStep {
    /// A session's id, the start of one, or "last".
    session: String,
    step: u32,
    /// Bytes to skip.
    offset: Option<u32>,
}

impl Call for ReadStep {
    const NAME: &str = "read_step";
    const DESCRIPTION: &str = "Read the whole text of one step, a part at a time.";

    async fn answer(self, CallContext { app, reveal }: &CallContext) -> Result<Value> {
        let replay = Replay::open(app, sessions::find(app, &self.session).await?, *reveal).await?;
        let MaskedStep { step, .. } = replay.step(StepNumber(self.step.into())).await?;
        let body = body(&step.content);
        let start = body.floor_char_boundary(self.offset.unwrap_or(0) as usize);
        let mut part = text::clip(&body[start..], MAX_BYTES - 1000);
        // JSON's escapes can make text six times as long.
        while Value::from(part).to_string().len() > MAX_BYTES {
            part = text::clip(part, part.len() * 3 / 4);
        }
        let (end, all) = (start + part.len(), body.len());
        let mut answer = heading(app, &step);
        answer["text"] = part.into();
        answer["more"] = (end < all)
            .then(|| format!("It has {all} bytes. Call again with offset={end}."))
            .into();
        Ok(reply::lean(answer))
    }
}

/// All but the text of `step`.
fn heading(app: &App, step: &Step) -> Value {
    let mut fields = json!(step.fact);
    for (name, value) in fields.as_object_mut().into_iter().flatten() {
        match (name.as_str(), &value) {
            ("within" | "response", _) => *value = Value::Null,
            (_, Value::String(text)) => *value = label(text).into(),
            _ => {}
        }
    }
    fields["step"] = step.place.step.0.into();
    fields["at"] = format::minute(step.at, app.zone()).into();
    fields["images"] = Some(step.content.images.len()).filter(|&count| count > 0).into();
    fields["inherited"] = (step.place.standing == Standing::Inherited).into();
    fields["erased"] = (step.erased || step.content.withheld).into();
    fields
}

/// Everything that was written, as one text.
fn body(content @ Content { subject, text, .. }: &Content) -> String {
    let mut parts = [vec![subject.clone()], steps::arguments(content)].concat();
    parts.push(text::without_colour(text).into());
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
