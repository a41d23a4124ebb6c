//! Writes the rows that folds produce, leaving alone those that the database has already.
//!
//! A session's rows in a table are divided into numbered parts, such as a page of steps or the files
//! that one call touched. A part is compared by a digest, and replaced whole.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{DefaultHasher, Hasher},
    mem,
};

use annals_domain::{SessionId, TenantId, secrets::KnownSecrets};
use annals_eventstore::{
    Error, Result,
    sql::{self, CopyIn, RowFormat, Transaction, Values},
};
use tokio_postgres::types::ToSql;

use super::folds::Folds;

/// A table that a fold writes.
pub(crate) struct Table {
    pub name: &'static str,
    /// The column that numbers a session's parts.
    pub part: &'static str,
    /// The others, after `tenant` and `session`.
    pub columns: &'static str,
}

/// A table's name and a number.
type PartId = (&'static str, i64);

/// The digests of a session's parts, as the database has them.
pub(super) type StoredParts = HashMap<PartId, RowsDigest>;

/// The same for the same rows in any order.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct RowsDigest(u64);

#[derive(Default)]
struct Part {
    digest: RowsDigest,
    encoded: Vec<u8>,
}

/// What is yet to be done to one table.
struct Changes {
    table: &'static Table,
    format: RowFormat,
    deleted: Vec<(SessionId, i64)>,
    inserted: Vec<u8>,
}

pub(super) struct RowWriter {
    tenant: TenantId,
    secrets: KnownSecrets,
    tables: BTreeMap<&'static str, Changes>,
    failure: Option<Error>,
}

/// Takes rows of one session. All rows of a part must go to the same value of this type.
pub(crate) struct SessionRows<'a> {
    writer: &'a mut RowWriter,
    session: SessionId,
    parts: BTreeMap<PartId, Part>,
}

impl Table {
    fn all_columns(&self) -> String {
        format!("tenant, session, {}, {}", self.part, self.columns)
    }
}

impl RowsDigest {
    fn add(&mut self, row: &[u8]) {
        let mut hasher = DefaultHasher::new();
        hasher.write(row);
        self.0 = self.0.wrapping_add(hasher.finish());
    }
}

impl RowWriter {
    pub async fn new(
        db: &Transaction<'_>,
        tenant: TenantId,
        secrets: KnownSecrets,
    ) -> Result<Self> {
        let mut tables = BTreeMap::new();
        for table in Folds::tables() {
            let format = RowFormat::of(db, table.name, &table.all_columns()).await?;
            let changes = Changes { table, format, deleted: Vec::new(), inserted: Vec::new() };
            tables.insert(table.name, changes);
        }
        Ok(Self { tenant, secrets, tables, failure: None })
    }

    /// Reads all the parts that `sessions` have.
    pub async fn stored_parts(
        &self,
        db: &Transaction<'_>,
        sessions: &[SessionId],
    ) -> Result<HashMap<SessionId, StoredParts>> {
        let mut stored = HashMap::<_, StoredParts>::new();
        for table @ Table { name, part, .. } in Folds::tables() {
            let query = format!(
                "select wanted, {part}::bigint, {} from unnest($2::uuid[]) wanted,
                lateral (select * from {name} where tenant = $1 and session = wanted offset 0) t",
                table.all_columns()
            );
            let note = |rows: sql::Rows| {
                for (session, number, row) in rows.encoded_after()? {
                    stored.entry(session).or_default().entry((name, number)).or_default().add(&row);
                }
                Ok(())
            };
            sql::for_each_chunk(db, &query, &[&self.tenant, &sessions], note).await?;
        }
        Ok(stored)
    }

    pub fn rows_of(&mut self, session: SessionId) -> SessionRows<'_> {
        SessionRows { writer: self, session, parts: BTreeMap::new() }
    }

    /// Makes the changes so far, so that they do not pile up in memory.
    pub async fn write(&mut self, db: &Transaction<'_>) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        for Changes { table, deleted, inserted, .. } in self.tables.values_mut() {
            if !deleted.is_empty() {
                let (Table { name, part, .. }, deleted) = (*table, mem::take(deleted));
                let (sessions, numbers): (Vec<_>, Vec<_>) = deleted.into_iter().unzip();
                // Looked up one by one, because a join would be planned on statistics from before
                // an import.
                let delete = format!(
                    "delete from {name} where ctid = any(array(
                        select t.ctid from unnest($2::uuid[], $3::bigint[]) gone (id, number), lateral (
                            select ctid from {name} where tenant = $1 and session = id and {part} = number offset 0) t))"
                );
                sql::execute(db, &delete, &[&self.tenant, &sessions, &numbers]).await?;
            }
            if !inserted.is_empty() {
                let copy = CopyIn::start(db, table.name, &table.all_columns()).await?;
                copy.finish_with(&mem::take(inserted)).await?;
            }
        }
        Ok(())
    }

    fn changes_to(&mut self, table: &str) -> &mut Changes {
        self.tables.get_mut(table).expect("a fold lists its tables")
    }
}

impl SessionRows<'_> {
    /// The secrets to mask in any text that a row quotes.
    pub fn secrets(&self) -> &KnownSecrets {
        &self.writer.secrets
    }

    /// Adds a row with these `values` for the table's [`columns`](Table::columns).
    pub fn add(
        &mut self,
        table: &Table,
        number: impl ToSql + Sync + Copy + Into<i64>,
        values: Values,
    ) {
        let Part { digest, encoded } = self.parts.entry((table.name, number.into())).or_default();
        let (start, tenant) = (encoded.len(), self.writer.tenant);
        let key: Values = &[&tenant, &self.session, &number];
        let format = &self.writer.changes_to(table.name).format;
        match format.encode(&[key, values].concat()) {
            Ok(row) => encoded.extend_from_slice(&row),
            Err(failure) => self.writer.failure = Some(failure),
        }
        digest.add(&encoded[start..]);
    }

    /// Writes the parts that differ from those `stored`, and takes them all out of that.
    pub(super) fn write_changed(&mut self, stored: &mut StoredParts) {
        for (id @ (table, number), part) in &self.parts {
            let (before, changes) = (stored.remove(id), self.writer.changes_to(table));
            if before != Some(part.digest) {
                changes.deleted.extend(before.map(|_| (self.session, *number)));
                changes.inserted.extend(&part.encoded);
            }
        }
    }

    /// Makes these parts take the place of those `stored`.
    pub(super) fn replace(mut self, stored: &mut StoredParts) {
        self.write_changed(stored);
        let current = self.parts.iter().map(|(id, part)| (*id, part.digest)).collect();
        for (table, number) in mem::replace(stored, current).into_keys() {
            self.writer.changes_to(table).deleted.push((self.session, number));
        }
    }
}
