//! A session as a document, with its sub-agents' sessions after it.
//!
//! `rows` reads the steps, `outline` says what is to be shown of them, and `markdown` and `html`
//! each say how.

mod html;
mod markdown;
mod outline;
mod rows;

use std::{
    collections::{HashSet, VecDeque},
    io,
};

use annals_domain::{Fact, Relation, SessionId, pricing::PriceTable, secrets::Masker};
use annals_eventstore::{Result, Store};
use annals_projections::{
    calendar::Zone,
    sessions::{self, Level, Selection, Session},
};

#[cfg(fuzzing)]
pub use self::markdown::markdown_every_way;
use self::{
    outline::{Entry, Heading},
    rows::Rows,
};
use crate::settled::Settled;

/// A piece is handed on once it is this long.
const PIECE_BYTES: usize = 64 << 10;

/// The kinds of document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Markdown.
    Markdown,
    /// One HTML file that needs nothing else.
    Html,
}

/// How to export.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// As what.
    pub format: Format,
    /// Whether to leave secrets unmasked.
    pub reveal: bool,
    /// The zone of the times shown.
    pub zone: Zone,
}

/// Writes `session` to `out`. The outer error is the store's, the inner one the writer's.
pub async fn write(
    store: &Store,
    session: &Session,
    options: Options,
    out: &mut (impl io::Write + Send),
) -> Result<io::Result<()>> {
    let mut document = Document::new(store.clone(), session.clone(), options).await?;
    while let Some(piece) = document.next().await? {
        if let Err(error) = out.write_all(piece.as_bytes()) {
            return Ok(Err(error));
        }
    }
    Ok(out.flush())
}

/// A document that is made a piece at a time, so that memory does not grow with the session.
pub(crate) struct Document {
    store: Store,
    options: Options,
    masker: Masker,
    root: SessionId,
    /// The session being written.
    current: Option<(Session, Settled, Rows)>,
    waiting: VecDeque<Session>,
    /// Those written or waiting. A damaged history could have a session start itself.
    included: HashSet<SessionId>,
}

impl Document {
    pub async fn new(store: Store, session: Session, options: Options) -> Result<Self> {
        let masker = annals_projections::masker(&store, options.reveal).await?;
        let (root, included) = (session.id, HashSet::from([session.id]));
        Ok(Self {
            store,
            options,
            masker,
            root,
            current: None,
            waiting: [session].into(),
            included,
        })
    }

    pub async fn next(&mut self) -> Result<Option<String>> {
        let (options, mut piece) = (self.options, String::new());
        let is_html = options.format == Format::Html;
        while piece.len() < PIECE_BYTES {
            let Some((session, settled, mut rows)) = self.current.take() else {
                let Some(session) = self.waiting.pop_front() else { break };
                let heading = Heading::of(&session, session.id == self.root, options, &self.masker);
                piece +=
                    &if is_html { html::heading(&heading) } else { markdown::heading(&heading) };
                let settled = Settled::load(&self.store, &session).await?;
                let rows = Rows::of(&session, options);
                self.current = Some((session, settled, rows));
                continue;
            };
            let Some(row) = rows.next(&self.store, &self.masker).await? else {
                self.include_unannounced(session.id).await?;
                if self.waiting.is_empty() {
                    let note = outline::closing_note(options);
                    piece += &if is_html { html::end(note) } else { markdown::end(note) };
                }
                continue;
            };
            for step in &row {
                if let Fact::SubAgentStarted { child, .. } = step.fact {
                    let cards = sessions::cards(&self.store, &[child]).await?;
                    self.include(cards);
                }
            }
            if let Some(entry) = Entry::of(&row, &session, &self.included, &settled, options.zone) {
                piece += &if is_html { html::entry(&entry) } else { markdown::entry(&entry) };
            }
            self.current = Some((session, settled, rows));
        }
        Ok(Some(piece).filter(|piece| !piece.is_empty()))
    }

    /// Some vendors record a sub-agent's start only in the sub-agent's own history.
    async fn include_unannounced(&mut self, parent: SessionId) -> Result<()> {
        let selection = Selection { level: Level::Under(parent), ..Selection::default() };
        let no_prices = PriceTable::new(Default::default());
        let mut children = sessions::list(&self.store, &selection, &no_prices).await?.sessions;
        children.retain(|child| matches!(child.parent, Some((_, Relation::SubAgent))));
        children.sort_by_key(|child| child.started_at);
        self.include(children);
        Ok(())
    }

    fn include(&mut self, sessions: Vec<Session>) {
        self.waiting.extend(sessions.into_iter().filter(|it| self.included.insert(it.id)));
    }
}
