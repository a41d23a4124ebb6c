//! The audit's list of secrets.

use annals_domain::{Position, SessionId, StepNumber, Timestamp, secrets};
use annals_eventstore::{Error, Result, Store, row_struct, sql};

use super::{FoundBy, fold::whole, known_in};
use crate::{
    Filter, Standing,
    audit::expand_session,
    filter::{SESSION_MATCHES, overlaps},
    timeline,
};

/// The first sighting may not be a step, such as a file as it was before an edit.
const FIRST_FEW: usize = 4;

/// One secret, however often it was seen.
#[derive(Clone, Debug)]
pub struct SeenSecret {
    /// What `redact` knows it by.
    pub id: String,
    /// What it is.
    pub kind: String,
    /// What may be shown of it.
    pub masked: String,
    /// The variable, field or option that it was first given to.
    pub name: Option<String>,
    /// The project in which it was first seen.
    pub project: Option<String>,
    /// Whether the person took it off the list. It is masked all the same.
    pub dismissed: bool,
    /// How many records hold it, counting copies once.
    pub sightings: i64,
    /// In how many sessions.
    pub sessions: i64,
    /// When it was first seen.
    pub first_at: Timestamp,
    /// When last.
    pub last_at: Timestamp,
    /// The session in which it was first seen.
    pub session: SessionId,
    /// The step in that session. `None` if the secret is only in something else, such as a title.
    pub step: Option<StepNumber>,
}

/// The secrets seen in the sessions that pass `filter`, the last seen first.
pub async fn secrets(store: &Store, filter: &Filter) -> Result<Vec<SeenSecret>> {
    let (filter, family) = expand_session(store, filter).await?;
    secrets_among(store, &filter, family.as_deref()).await
}

/// The same, in exactly the sessions of `family` if that is given.
pub async fn secrets_among(
    store: &Store,
    filter: &Filter,
    family: Option<&[SessionId]>,
) -> Result<Vec<SeenSecret>> {
    let (tenant, db) = (store.tenant(), store.client().await?);
    let query = format!(
        "with seen as (
            select a.*, s.project, shown.session owner, shown.position step_position
            from secret_sightings a join sessions s using (tenant, session) left join lateral (
                select session, position from ledger where tenant = $1 and key = a.key and standing = {own} limit 1
            ) shown on true
            where {SESSION_MATCHES} and {in_time} and ($9::uuid[] is null or a.session = any($9))
                and found_by <> {note}),
        described as (
            select secret, (array_agg(kind order by masked desc, kind))[1] kind, max(masked) masked,
                (array_agg(name order by name is null, at, name))[1] name,
                secret in (select secret from dismissed_secrets where tenant = $1) dismissed
            from secret_sightings where tenant = $1 and found_by <> {repeat} group by secret)
        select * from described join (
            select secret, count(distinct key) sightings, count(distinct session) sessions,
                min(at) first_at, max(at) last_at, (array_agg(project order by at, position))[1] project,
                array_agg(coalesce(owner, session) order by at, position) owners,
                array_agg(step_position order by at, position) positions
            from seen group by secret) counted using (secret)
        order by last_at desc, secret",
        own = Standing::Own as i16,
        in_time = overlaps("a.at", "a.at"),
        note = FoundBy::Note as i16,
        repeat = FoundBy::Repeat as i16,
    );
    let rows =
        sql::query_uncached(&db, &query, &filter.values(&tenant, &[&family])).await?.all()?;
    let (sessions, positions): (Vec<_>, Vec<_>) = rows.iter().flat_map(first_places).unzip();
    let steps = timeline::locate(&db, tenant, &positions, Some(&sessions)).await?;
    let known = known_in(&db, tenant).await?;
    let seen = rows.into_iter().filter_map(|row| {
        let places = first_places(&row);
        let (session, step) = places.iter().find_map(|(_, at)| steps.get(at).copied()).unzip();
        Some(SeenSecret {
            id: row.secret,
            kind: row.kind,
            masked: row.masked,
            name: row.name.map(|name| known.mask(&name).into()),
            project: row.project,
            dismissed: row.dismissed,
            sightings: row.sightings,
            sessions: row.sessions,
            first_at: row.first_at,
            last_at: row.last_at,
            session: session.or(Some(places.first()?.0))?,
            step,
        })
    });
    Ok(seen.collect())
}

row_struct! {
    struct SecretRow {
        secret: String,
        kind: String,
        masked: String,
        name: Option<String>,
        project: Option<String>,
        dismissed: bool,
        sightings: i64,
        sessions: i64,
        first_at: Timestamp,
        last_at: Timestamp,
        owners: Vec<SessionId>,
        positions: Vec<Option<Position>>,
    }
}

/// The sessions and positions of a secret's first sightings.
fn first_places(row: &SecretRow) -> Vec<(SessionId, Position)> {
    let positions = row.positions.iter().map(|position| position.unwrap_or_default());
    row.owners.iter().copied().zip(positions).take(FIRST_FEW).collect()
}

/// The secret that has this [`SeenSecret::id`], in its pieces; none if there is no such secret.
pub async fn secret_pieces(store: &Store, id: &str) -> Result<Option<Vec<String>>> {
    let db = store.client().await?;
    let query = "select position, found_by from secret_sightings
        where tenant = $1 and secret = $2 and found_by <> $3 order by found_by limit 1";
    let rows = sql::query(&db, query, &[&store.tenant(), &id, &(FoundBy::Repeat as i16)]).await?;
    let Some((position, found_by)) = rows.first::<(_, i16)>()? else { return Ok(None) };
    if found_by == FoundBy::Mark as i16 {
        let known = known_in(&db, store.tenant()).await?;
        return Ok(known.values().find(|it| it.secret.id == id).map(|it| vec![it.value.clone()]));
    }
    let Some(recorded) = store.read_at(&db, &[position]).await?.pop() else {
        return Ok(None);
    };
    let content = &whole(store, &db, &recorded).await?.content;
    if found_by == FoundBy::Note as i16 {
        return Ok(Some(vec![content.text.clone()]));
    }
    let wanted = secrets::find_in(content).into_iter().find(|(secret, text)| secret.id(text) == id);
    Ok(wanted.map(|(secret, text)| secret.values(text).map(Into::into).collect()))
}

/// Why a finding was not dismissed.
#[derive(Debug, thiserror::Error)]
pub enum DismissalError {
    /// No secret has the id. What was given is not repeated, since it may be the secret itself.
    #[error("no secret has that id. `annals audit secrets --all` lists their ids")]
    NoSuchId,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] Error),
}

/// Takes the secret that has this [`SeenSecret::id`] off the list, or puts it back.
pub async fn dismiss_secret(
    store: &Store,
    id: &str,
    dismissed: bool,
) -> Result<(), DismissalError> {
    let change = "with found as (select secret from secret_sightings where tenant = $1 and secret = $2 limit 1),
        added as (insert into dismissed_secrets select $1, secret from found where $3 on conflict do nothing),
        removed as (delete from dismissed_secrets where tenant = $1 and secret = $2 and not $3)
        select from found";
    let id = annals_domain::text::one_line(id, 64).to_lowercase();
    let found = store.write(change, &[&store.tenant(), &id, &dismissed]).await?;
    if found.is_empty() { Err(DismissalError::NoSuchId) } else { Ok(()) }
}

/// Drops the dismissals of secrets that were erased, and sync's notes of them, since their ids
/// could confirm a guess at them.
pub async fn drop_stale_dismissals(store: &Store) -> Result<()> {
    let delete = "with seen as (select secret from secret_sightings where tenant = $1),
        cleaned as (delete from cleaned_secrets where tenant = $1 and secret not in (select * from seen))
        delete from dismissed_secrets where tenant = $1 and secret not in (select * from seen)";
    store.write(delete, &[&store.tenant()]).await.map(drop)
}
