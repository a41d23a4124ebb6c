//! Reading a session's steps, with their secrets masked.

mod answers;
mod follow;
mod outline;
mod rows;

use std::ops::RangeInclusive;

use annals_domain::{Content, SessionId, StepNumber, StreamId, StreamVersion, secrets::Masker};
use annals_eventstore::Store;
use annals_projections::timeline;
use serde_json::Value;

use crate::{
    App, Error, Result,
    context::Freshness,
    sessions::{self, Session},
};

pub use annals_domain::{StepKind, Tone};
pub use annals_projections::{
    Standing,
    timeline::{Step, StepRef},
};
pub use answers::{Answers, Settlement};
pub use follow::Follower;
pub use outline::{OutlineStep, outline};
pub use rows::{Row, proposed_diff};

/// A step as it may be shown.
pub struct MaskedStep {
    /// The step. Long content is a preview until [`Replay::complete`].
    pub step: Step,
    /// Whether any secret in it was masked.
    pub masked: bool,
}

/// Reads the steps of one session.
pub struct Replay {
    /// The session.
    pub id: SessionId,
    /// Its summary, unless it is a sub-agent that was only mentioned.
    pub session: Option<Session>,
    /// How its questions and plans were answered.
    pub answers: Answers,
    store: Store,
    masker: Masker,
}

impl Replay {
    /// Opens the session with this id. It knows the secrets that the record has at this moment.
    pub async fn open(app: &App, id: SessionId, reveal: bool) -> Result<Self> {
        let session = sessions::summary(app, id).await?;
        let answers = Answers::load(&app.log, session.as_ref()).await?;
        Ok(Self { id, session, answers, store: app.log.clone(), masker: app.masker(reveal).await? })
    }

    /// Where the steps with these numbers are.
    pub async fn refs(&self, range: RangeInclusive<StepNumber>) -> Result<Vec<StepRef>> {
        Ok(timeline::refs(&self.store, self.id, range).await?)
    }

    /// The steps that `refs` point at.
    pub async fn load(&self, refs: &[StepRef]) -> Result<Vec<MaskedStep>> {
        let steps = timeline::load(&self.store, refs).await?;
        Ok(steps.into_iter().map(|step| MaskedStep::new(step, &self.masker)).collect())
    }

    /// Up to `limit` steps from number `first` on, and whether more follow.
    pub async fn page(&self, first: StepNumber, limit: u32) -> Result<(Vec<MaskedStep>, bool)> {
        let mut refs = self.refs(first..=first + i64::from(limit)).await?;
        let has_more = refs.len() > limit as usize && refs.pop().is_some();
        Ok((self.load(&refs).await?, has_more))
    }

    /// One step, with its content in full.
    pub async fn step(&self, number: StepNumber) -> Result<MaskedStep> {
        let mut step = self.preview(number).await?;
        step.masked |= self.complete(&mut step.step).await?;
        Ok(step)
    }

    async fn preview(&self, number: StepNumber) -> Result<MaskedStep> {
        let found = self.load(&self.refs(number..=number).await?).await?.pop();
        found.ok_or_else(|| {
            Error::not_found(format!("the session has no step {number}. Steps count from 1"))
        })
    }

    /// Replaces a preview with the whole content, and says whether a secret in that was masked.
    pub async fn complete(&self, step: &mut Step) -> Result<bool> {
        let is_preview = step.content.whole.is_some();
        step.load_whole(&self.store).await?;
        Ok(is_preview && self.masker.content(&mut step.content))
    }

    /// The bytes of a step's image, counted from 0.
    pub async fn image(&self, number: StepNumber, index: usize) -> Result<Vec<u8>> {
        let MaskedStep { mut step, .. } = self.preview(number).await?;
        step.content.images = step.content.images.into_iter().skip(index).take(1).collect();
        self.load_images(&mut step).await?;
        let image = step.content.images.pop().filter(|image| image.blob.is_some());
        let missing =
            || Error::not_found(format!("the step has no image {index}. Images count from 0"));
        image.map(|image| image.bytes).ok_or_else(missing)
    }

    pub(crate) async fn load_images(&self, step: &mut Step) -> Result {
        for image in &mut step.content.images {
            if let Some(blob) = &image.blob {
                let (db, position) = (self.store.client().await?, step.place.content_position);
                image.bytes = self.store.load_blob(&db, position, blob).await?;
            }
        }
        Ok(())
    }

    /// The rows that begin within `range`, and whether there are steps after it.
    pub async fn rows(&self, range: RangeInclusive<StepNumber>) -> Result<(Vec<Row>, bool)> {
        let refs = self.refs(*range.start() - rows::REACH..=*range.end() + rows::REACH).await?;
        let rows = rows::fold(timeline::load(&self.store, &refs).await?, &range, &self.masker);
        Ok((rows, refs.last().is_some_and(|last| last.step > *range.end())))
    }

    /// Replaces each preview in `row` with the whole content.
    pub async fn complete_row(&self, row: &mut Row) -> Result {
        for step in [&mut row.lead].into_iter().chain(&mut row.folded) {
            row.masked |= self.complete(step).await?;
        }
        Ok(())
    }

    /// `text` from the session's summary, with its secrets masked.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.masker.text(text).into_owned()
    }
}

impl MaskedStep {
    pub(crate) fn new(mut step: Step, masker: &Masker) -> Self {
        Self { masked: masker.content(&mut step.content), step }
    }
}

/// The session and step that a permanent link names. Step numbers move when a file is revised.
pub async fn locate(
    app: &App,
    stream: StreamId,
    version: StreamVersion,
) -> Result<(SessionId, StepNumber)> {
    let found = timeline::find(app.store(Freshness::Recent).await?, stream, version).await?;
    found.ok_or_else(|| {
        Error::not_found("this log has no such step. The link may be from another machine")
    })
}

/// The media type of an image that is safe to show. The recorded type could name something that runs.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// A call's arguments as lines of text, without any that only repeats its subject.
pub fn arguments(Content { subject, input, .. }: &Content) -> Vec<String> {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let is_new = |value: &Value| !value.is_null() && value.as_str() != Some(subject);
    match input {
        Value::Object(fields) => {
            let others = fields.iter().filter(|(_, value)| value.as_str() != Some(subject));
            others.map(|(name, value)| format!("{name}: {}", plain(value))).collect()
        }
        other => Vec::from_iter(is_new(other).then(|| plain(other))),
    }
}
