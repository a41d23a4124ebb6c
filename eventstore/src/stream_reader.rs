//! Reads one stream directly from the log, for callers that cannot wait for a read model.
//!
//! The index of streams has one entry for 32 versions, so each query also names `version / 32`.

use annals_domain::{Fact, Position, StreamVersion};

use crate::{
    RecordedEvent, Result, Store, Stream,
    sql::{self, JsonBytes},
};

/// Reads the events of one stream, with long content loaded in full.
///
/// A stream's *history* also includes the streams of the same source that its device took over
/// with a restored backup. Events that were synced from another device are never part of it.
#[derive(Clone, Copy)]
pub struct StreamReader<'a> {
    store: &'a Store,
    stream: Stream,
}

impl<'a> StreamReader<'a> {
    /// A reader of `stream`, which need not exist yet.
    pub fn new(store: &'a Store, stream: Stream) -> Self {
        Self { store, stream }
    }

    /// The events after `version`.
    pub async fn after(self, version: StreamVersion) -> Result<Vec<RecordedEvent>> {
        let query = "select position from events
            where tenant = $1 and stream = $2 and version > $3 and version / 32 >= $3 / 32";
        self.read(query, &[&self.store.tenant(), &self.stream.id(), &version]).await
    }

    /// The newest event.
    pub async fn last(self) -> Result<Option<RecordedEvent>> {
        let query = "select position from events where tenant = $1 and stream = $2
            order by version / 32 desc, version desc limit 1";
        Ok(self.read(query, &[&self.store.tenant(), &self.stream.id()]).await?.pop())
    }

    /// The events of these `kinds`, starting at the last one of the kind `start`.
    pub async fn since_last(self, start: &str, kinds: &[&str]) -> Result<Vec<RecordedEvent>> {
        let query = "with start as (
                select version from events where tenant = $1 and stream = $2 and facts->>'kind' = $3
                order by version / 32 desc, version desc limit 1)
            select position from events
            where tenant = $1 and stream = $2 and facts->>'kind' = any($4) and version >= (select * from start)
                and version / 32 >= (select version / 32 from start)";
        self.read(query, &[&self.store.tenant(), &self.stream.id(), &start, &kinds]).await
    }

    /// The first event that is about the tool call `call`.
    pub async fn first_of_call(self, call: &str) -> Result<Option<RecordedEvent>> {
        let query = "select position from events
            where tenant = $1 and stream = $2 and facts->>'call' = $3
            order by version / 32, version limit 1";
        Ok(self.read(query, &[&self.store.tenant(), &self.stream.id(), &call]).await?.pop())
    }

    /// Every event of the stream's history.
    pub async fn history(self) -> Result<Vec<RecordedEvent>> {
        let Stream { device, source, .. } = self.stream;
        let query = "select position from log_history($1, $2, $3)";
        self.read(query, &[&self.store.tenant(), &device, &source]).await
    }

    /// Whether the history has any event.
    pub async fn has_history(self) -> Result<bool> {
        let Stream { device, source, .. } = self.stream;
        let query = "select from log_history($1, $2, $3) limit 1";
        Ok(!self.store.query(query, &[&self.store.tenant(), &device, &source]).await?.is_empty())
    }

    /// The facts of the history in the order of the log, without any content. Pass the positions
    /// that are of interest to [`Store::read_whole`].
    pub async fn history_facts(self) -> Result<Vec<(Position, Fact)>> {
        let Stream { device, source, .. } = self.stream;
        let query = "select position, schema, facts from log_history($1, $2, $3) order by position";
        let rows = self.store.query(query, &[&self.store.tenant(), &device, &source]).await?;
        let facts = rows.all::<(_, _, JsonBytes)>()?.into_iter();
        Ok(facts.map(|(position, schema, json)| (position, Fact::decode(schema, json.0))).collect())
    }

    /// The events at the positions that `query` selects.
    async fn read(self, query: &str, values: sql::Values<'_>) -> Result<Vec<RecordedEvent>> {
        let db = self.store.client().await?;
        let rows = sql::query(&db, query, values).await?;
        self.store.read_whole_in(&db, &rows.column()?).await
    }
}

/// Lets this device continue the runs and schedules in a backup that was just restored.
pub async fn adopt_restored_streams(store: &Store) -> Result<()> {
    // Only what was written to that database itself has a row in `appends`; synced events have none.
    let insert = "insert into restored_devices
        select tenant, device, max(position)
        from appends join events using (tenant, position) join streams using (tenant, stream)
        where tenant = $1 group by tenant, device
        on conflict (tenant, device) do update set through = excluded.through";
    store.write(insert, &[&store.tenant()]).await.map(drop)
}
