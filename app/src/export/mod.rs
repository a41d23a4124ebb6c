//! A session as a document, with its sub-agents' sessions after it.
//!
//! `entry` decides what is shown of each row, and a [`Renderer`] decides how.

mod entry;
mod markdown;

use std::collections::{HashSet, VecDeque};

use annals_domain::{Relation, SessionId, StepNumber};

use crate::{
    App, Filters, Result,
    context::Freshness,
    paging::Page,
    sessions::{self, Level, Session, SessionList},
    steps::{Replay, Row, StepKind},
};

pub use entry::{Block, Entry, Heading, Voice};
#[cfg(fuzzing)]
pub use markdown::markdown_every_way;
pub use markdown::{Markdown, inline as markdown_text};

/// A piece is handed on once it is this long.
const PIECE_BYTES: usize = 64 << 10;
const STEPS_AT_ONCE: i64 = 128;

/// A format of document.
pub trait Renderer: Sync {
    /// The start of a session's part.
    fn heading(&self, heading: &Heading) -> String;
    /// One row of a session.
    fn entry(&self, entry: &Entry) -> String;
    /// The end of the document.
    fn end(&self, note: &str) -> String;
    /// Whether entries must come with the bytes of their images.
    fn embeds_images(&self) -> bool;
}

/// A document that is made a piece at a time, so that memory does not grow with the session.
pub struct Document {
    /// The session that it is of.
    pub root: SessionId,
    app: App,
    renderer: &'static dyn Renderer,
    reveal: bool,
    current: Option<Part>,
    waiting: VecDeque<Session>,
    /// The sessions written or waiting. A damaged history could have a session start itself.
    included: HashSet<SessionId>,
}

/// The session that is being written.
struct Part {
    /// As it was when its part began, so that the part of a running session ends too.
    session: Session,
    replay: Replay,
    next_step: StepNumber,
    rows: VecDeque<Row>,
}

impl Document {
    /// Starts the document of the session that `name` means.
    pub async fn new(
        app: &App,
        name: &str,
        renderer: &'static dyn Renderer,
        reveal: bool,
    ) -> Result<Self> {
        let session = sessions::get_in(app, Freshness::Complete, name).await?;
        let (root, included) = (session.id, HashSet::from([session.id]));
        Ok(Self {
            root,
            app: app.clone(),
            renderer,
            reveal,
            current: None,
            waiting: [session].into(),
            included,
        })
    }

    /// The next piece, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<String>> {
        let (renderer, zone, mut piece) = (self.renderer, self.app.zone(), String::new());
        while piece.len() < PIECE_BYTES {
            let Some(mut part) = self.current.take() else {
                let Some(session) = self.waiting.pop_front() else { break };
                let replay = Replay::open(&self.app, session.id, self.reveal).await?;
                piece += &renderer.heading(&Heading::of(
                    &session,
                    session.id == self.root,
                    zone,
                    &replay,
                ));
                self.current =
                    Some(Part { session, replay, next_step: StepNumber(1), rows: VecDeque::new() });
                continue;
            };
            let Some(row) = part.next_row(renderer.embeds_images()).await? else {
                self.include_unannounced(part.session.id).await?;
                if self.waiting.is_empty() {
                    piece += &renderer.end(match self.reveal {
                        true => "Exported by Annals. Secrets are not masked.",
                        false => {
                            "Exported by Annals. Secrets that it recognised in text are masked."
                        }
                    });
                }
                continue;
            };
            let kinds = Vec::from_iter(row.steps().map(|step| StepKind::of(&step.fact)));
            for kind in kinds {
                if let StepKind::SubAgent(child) = kind {
                    let child = sessions::summary(&self.app, child).await?;
                    self.include(child);
                }
            }
            piece += &renderer.entry(&Entry::of(
                &row,
                &part.session,
                &self.included,
                &part.replay.answers,
                zone,
            ));
            self.current = Some(part);
        }
        Ok(Some(piece).filter(|piece| !piece.is_empty()))
    }

    /// Some vendors record a sub-agent's start only in the sub-agent's own history.
    async fn include_unannounced(&mut self, parent: SessionId) -> Result {
        let all = SessionList::new(&self.app, &Filters::default(), Default::default()).await?;
        let mut children = all.at(Level::Under(parent)).page(Page::default()).await?.sessions;
        children.retain(|child| matches!(child.parent, Some((_, Relation::SubAgent))));
        children.sort_by_key(|child| child.started_at);
        self.include(children);
        Ok(())
    }

    fn include(&mut self, sessions: impl IntoIterator<Item = Session>) {
        self.waiting.extend(sessions.into_iter().filter(|it| self.included.insert(it.id)));
    }
}

impl Part {
    async fn next_row(&mut self, with_images: bool) -> Result<Option<Row>> {
        while self.rows.is_empty() && self.next_step <= self.session.steps {
            let last = StepNumber(self.session.steps).min(self.next_step + STEPS_AT_ONCE - 1);
            self.rows = self.replay.rows(self.next_step..=last).await?.0.into();
            self.next_step = last + 1;
        }
        let Some(mut row) = self.rows.pop_front() else { return Ok(None) };
        self.replay.complete_row(&mut row).await?;
        if with_images {
            for step in [&mut row.lead].into_iter().chain(&mut row.folded) {
                self.replay.load_images(step).await?;
            }
        }
        Ok(Some(row))
    }
}
