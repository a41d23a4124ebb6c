//! The tools that read one session.

use annals_domain::{Content, Fact, text};
use annals_projections::{
    Standing,
    timeline::{self, Step},
};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, Record,
    reply::{self, MAX_BYTES},
};
use crate::{
    error::{Error, Result},
    format,
};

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

    async fn answer(self, record: &Record) -> Result<Value> {
        let session = record.session(&self.session).await?;
        let first = i64::from(self.from.unwrap_or(1).max(1));
        let wanted = reply::limit(self.limit, 50);
        let refs =
            timeline::refs(&record.store, session, first..=first + i64::from(wanted)).await?;
        let loaded =
            timeline::load(&record.store, &refs[..refs.len().min(wanted as usize)]).await?;
        let steps = reply::fitting(loaded.into_iter().map(|mut step| {
            record.masker.content(&mut step.content);
            let is_message = matches!(step.fact, Fact::PromptSubmitted | Fact::AssistantSpoke);
            let (body, most) =
                (body(&step.content), if is_message { MESSAGE_BYTES } else { OTHER_BYTES });
            let mut item = heading(record, &step);
            item["cut"] = (body.len() > most || step.content.whole.is_some()).into();
            item["text"] = text::clip(&body, most).into();
            item
        }));
        let more = refs.get(steps.len()).map(|next| format!("Call again with from={}.", next.step));
        let mut answer = reply::page("steps", steps, more);
        answer["session"] = json!(session);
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

    async fn answer(self, record: &Record) -> Result<Value> {
        let (session, number) = (record.session(&self.session).await?, i64::from(self.step));
        let refs = timeline::refs(&record.store, session, number..=number).await?;
        let mut step = timeline::load(&record.store, &refs).await?.pop().ok_or_else(|| {
            Error::not_found(format_args!("The session has no step {number}. Steps count from 1."))
        })?;
        step.load_whole(&record.store).await?;
        record.masker.content(&mut step.content);
        let body = body(&step.content);
        let start = body.floor_char_boundary(self.offset.unwrap_or(0) as usize);
        let mut part = text::clip(&body[start..], MAX_BYTES - 1000);
        // JSON's escapes can make text six times as long.
        while Value::from(part).to_string().len() > MAX_BYTES {
            part = text::clip(part, part.len() * 3 / 4);
        }
        let (end, all) = (start + part.len(), body.len());
        let mut answer = heading(record, &step);
        answer["text"] = part.into();
        answer["more"] = (end < all)
            .then(|| format!("It has {all} bytes. Call again with offset={end}."))
            .into();
        Ok(reply::lean(answer))
    }
}

/// All but the text of `step`.
fn heading(record: &Record, step: &Step) -> Value {
    let mut fields = json!(step.fact);
    for (name, value) in fields.as_object_mut().into_iter().flatten() {
        match (name.as_str(), &value) {
            ("within" | "response", _) => *value = Value::Null,
            (_, Value::String(text)) => *value = record.label(text).into(),
            _ => {}
        }
    }
    fields["step"] = step.place.step.into();
    fields["at"] = format::minute(step.at, record.zone).into();
    fields["images"] = Some(step.content.images.len()).filter(|&count| count > 0).into();
    fields["inherited"] = (step.place.standing == Standing::Inherited).into();
    fields["erased"] = (step.erased || step.content.withheld).into();
    fields
}

/// Everything that was written, as one text.
fn body(Content { subject, text, input, .. }: &Content) -> String {
    let mut parts = vec![subject.clone()];
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    match input {
        Value::Object(fields) => {
            let others = fields.iter().filter(|(_, value)| value.as_str() != Some(subject));
            parts.extend(others.map(|(name, value)| format!("{name}: {}", plain(value))));
        }
        Value::Null => {}
        other => parts.extend(Some(plain(other)).filter(|input| input != subject)),
    }
    parts.push(text::without_colour(text).into());
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
