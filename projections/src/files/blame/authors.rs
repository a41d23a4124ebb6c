//! The step, model and prompt behind a change.

use std::collections::{BTreeSet, HashMap};

use annals_domain::{Position, SessionId, text};
use annals_eventstore::{Result, Store, row_struct, sql};

use super::{BlamedLine, history::TouchLocation};
use crate::{
    files::{Masker, activity},
    sessions, timeline,
};

const MAX_PROMPT_BYTES: usize = 1000;

/// For the position of each change, a [`BlamedLine`] with the session, step, model and prompt.
pub async fn of(
    store: &Store,
    changes: BTreeSet<TouchLocation>,
    reveal: bool,
) -> Result<HashMap<Position, BlamedLine>> {
    let mut ids: Vec<SessionId> = changes.iter().map(|place| place.session).collect();
    ids.dedup();
    let positions: Vec<_> = changes.iter().map(|place| place.position).collect();
    let (tenant, db) = (store.tenant(), store.client().await?);
    let steps = timeline::locate(&db, tenant, &positions, Some(&ids)).await?;
    let query = "select l.* from unnest($2::uuid[]) wanted (session), lateral (
        select session, position, coalesce(stand_in, position) content_position, kind,
            case kind when 'usage_reported' then nullif(facts::json ->> 'model', '') end as model
        from ledger where tenant = $1 and session = wanted.session and standing < 2
            and (kind in ('prompt_submitted', 'message_received', 'usage_reported')
                or kind in ('file_changed', 'tool_called') and position = any($3))
        order by clock, line, position) l";
    let rows = sql::query(&db, query, &[&tenant, &ids, &positions]).await?;
    drop(db);

    let mut causes = HashMap::new();
    for rows in rows.all::<TurnRow>()?.chunk_by(|a, b| a.session == b.session) {
        causes.extend(self::causes(rows));
    }
    let mut prompts =
        activity::contents(store, causes.values().filter_map(|(prompt, _)| *prompt).collect())
            .await?;
    let mut masker = Masker::new(store, reveal).await?;
    for content in prompts.values_mut() {
        let shown = masker.show(&content.text);
        let start = text::clip(&shown, MAX_PROMPT_BYTES);
        content.text = format!("{start}{}", if start.len() < shown.len() { "…" } else { "" });
    }
    let cards = sessions::cards(store, &ids).await?;
    let authors = changes.iter().map(|place| {
        let card = cards.iter().find(|card| card.id == place.session);
        let (prompt, model) = causes.get(&place.position).copied().unwrap_or_default();
        let line = BlamedLine {
            session: Some(place.session),
            source_id: card.map(|card| card.source_id.clone()),
            step: steps.get(&place.position).map(|(_, step)| *step),
            at: Some(place.at),
            agent: card.map(|card| card.agent.clone()),
            model: model.map(Into::into),
            prompt: prompt.and_then(|position| Some(prompts.get(&position)?.text.clone())),
            ..BlamedLine::default()
        };
        (place.position, line)
    });
    Ok(authors.collect())
}

row_struct! {
    /// A prompt, a message, a model call or a change.
    struct TurnRow<'a> {
        session: SessionId,
        position: Position,
        content_position: Position,
        kind: &'a str,
        model: Option<&'a str>,
    }
}

/// The position of a change's prompt, and its model.
type Cause<'a> = (Option<Position>, Option<&'a str>);

/// The cause of each change among one session's rows.
fn causes<'a>(rows: &[TurnRow<'a>]) -> Vec<(Position, Cause<'a>)> {
    let is_prompt = |row: &TurnRow| row.kind == "prompt_submitted";
    let (mut causes, mut task, mut latest) = (Vec::new(), None, None);
    for turn in rows.chunk_by(|_, next| !is_prompt(next)) {
        let prompt = turn.first().filter(|row| is_prompt(row)).map(|row| row.content_position);
        // Some vendors report a call's usage only after its tools have run.
        latest = turn.iter().find_map(|row| row.model).or(latest);
        for row in turn {
            latest = row.model.or(latest);
            match row.kind {
                "message_received" => task = task.or(Some(row.content_position)),
                "file_changed" | "tool_called" => {
                    causes.push((row.position, (prompt.or(task), latest)))
                }
                _ => {}
            }
        }
    }
    causes
}
