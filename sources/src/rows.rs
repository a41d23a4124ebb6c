//! The interface through which a vendor's reader extracts rows from a database or a tree of files.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{Files, digest::hash};

/// A long conversation is extracted in batches, which bounds memory and the time a snapshot is
/// held.
const BATCH_BYTES: usize = 16 << 20;

/// How the rows of a conversation are extracted.
#[derive(Clone, Copy)]
pub enum Extractor {
    /// The file is an SQLite database of many conversations.
    Sqlite(&'static Queries),
    /// The file stands for one conversation, whose rows are other files.
    Tree {
        /// The files and folders that change when the conversation does.
        companions: fn(&Path, &dyn Files) -> Vec<PathBuf>,
        /// Offers its rows, in order.
        read: fn(&Path, &dyn Files, &mut Rows) -> QueryResult,
    },
}

/// A vendor's queries of its database.
pub struct Queries {
    /// The only tables that the queries can read.
    pub tables: &'static [Table],
    /// The conversations. This runs at every change to the database, so it must be quick.
    pub list: fn(&dyn Database) -> QueryResult<Vec<Conversation>>,
    /// Offers the rows of a conversation that was listed, in order.
    pub read: fn(&dyn Database, &Conversation, &mut Rows) -> QueryResult,
}

/// A table that holds conversations. It need not exist.
pub struct Table {
    /// Its name.
    pub name: &'static str,
    /// For a key-value table that also holds other data: `GLOB` patterns for the only keys that can
    /// be read. Empty to allow the whole table.
    pub keys: &'static [&'static str],
}

/// A conversation in a database.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conversation {
    /// The vendor's id, which is the source's name.
    pub id: String,
    /// Changes when the conversation does.
    pub stamp: String,
    /// Whether to read it even if the stamp is unchanged, because it may still be running.
    pub is_recent: bool,
    /// Its JSON, where many conversations share one value that is too slow to parse again for each.
    pub json: String,
}

impl Conversation {
    /// One whose rows are still to be queried.
    pub fn new(id: String, stamp: String, is_recent: bool) -> Self {
        Self { id, stamp, is_recent, json: String::new() }
    }

    /// One that was read whole when it was listed.
    pub(crate) fn whole(id: String, conversation: &Value) -> Self {
        let json = conversation.to_string();
        Self { id, stamp: hash(&[json.as_bytes()]).to_string(), is_recent: false, json }
    }
}

/// One snapshot of a database, in which only a vendor's [`Table`]s are visible.
pub trait Database {
    /// Whether it has this table.
    fn has(&self, table: &str) -> bool;
    /// Calls `each` for every row. Cells come as text, and NULL as empty.
    fn each(
        &self,
        sql: &str,
        parameters: &[&str],
        each: &mut dyn FnMut(Vec<String>),
    ) -> QueryResult;
}

/// The result of a query.
pub type QueryResult<T = ()> = Result<T, DatabaseError>;

/// Why a database cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DatabaseError {
    /// Its tables are not those that the reader knows.
    #[error(
        "the database is not laid out as this version of Annals expects ({0}); upgrade Annals, or report it"
    )]
    Schema(String),
    /// It is damaged, or is not a database.
    #[error("the database is damaged ({0}); it is read again when it changes")]
    Damaged(String),
    /// It has no tables.
    #[error("the database is empty; it is read again when it changes")]
    Empty,
    /// Another program has locked it.
    #[error("the database is locked by another program; it is read once the lock is released")]
    Locked,
    /// The system refused to open it.
    #[error("the database cannot be opened ({0}); make it readable and import again")]
    Refused(String),
}

impl dyn Database + '_ {
    /// All rows of a query with `N` columns.
    pub fn rows<const N: usize>(
        &self,
        sql: &str,
        parameters: &[&str],
    ) -> QueryResult<Vec<[String; N]>> {
        let mut rows = Vec::new();
        self.each(sql, parameters, &mut |cells| rows.extend(<[String; N]>::try_from(cells)))?;
        Ok(rows)
    }

    /// The first cell of a query's result.
    pub fn cell(&self, sql: &str, parameters: &[&str]) -> QueryResult<Option<String>> {
        Ok(self.rows(sql, parameters)?.into_iter().next().map(|[cell]| cell))
    }
}

/// Maps the hash of each row's key to the hashes of its stamp and its content.
pub(crate) type KnownRows = BTreeMap<u64, (u64, u64)>;

/// Collects the rows of a conversation that are new or have changed.
#[derive(Default)]
pub struct Rows {
    pub(crate) known: KnownRows,
    pub(crate) bytes: Vec<u8>,
    pub(crate) has_changed: bool,
    /// Whether some rows were left for the next batch.
    pub has_more: bool,
    /// Whether a row that was read before now has different content.
    pub has_amendments: bool,
}

impl Rows {
    /// Offers the row `key`. `extract` turns it into a record, or returns `None` if it is gone. A
    /// row is not extracted again while its `stamp` is unchanged. Without a stamp it is always
    /// extracted, and compared with its earlier content.
    pub fn offer(
        &mut self,
        key: &str,
        stamp: Option<&str>,
        extract: impl FnOnce() -> QueryResult<Option<Value>>,
    ) -> QueryResult {
        let (key, stamp) = (hash(&[key.as_bytes()]), stamp.map(|it| hash(&[it.as_bytes()])));
        let known = self.known.get(&key).copied();
        if known.is_some_and(|(known, _)| Some(known) == stamp) {
            return Ok(());
        }
        if self.bytes.len() >= BATCH_BYTES {
            self.has_more = true;
        } else if let Some(record) = extract()? {
            let line = crate::json::sorted(record).to_string();
            let content = hash(&[line.as_bytes()]);
            if known.is_none_or(|(_, known)| known != content) {
                self.has_amendments |= known.is_some();
                self.bytes.extend(line.as_bytes());
                self.bytes.push(b'\n');
            }
            let now = (stamp.unwrap_or_default(), content);
            self.has_changed |= self.known.insert(key, now) != Some(now);
        }
        Ok(())
    }

    /// Whether the state has changed, even if only by a new stamp.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }

    /// The collected records, one per line.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_row_is_extracted_when_its_stamp_changes_and_taken_when_its_content_does() {
        let (mut rows, mut extracted) = (Rows::default(), 0);
        for (stamp, n) in [(Some("a"), 1), (Some("a"), 9), (Some("b"), 1), (None, 1), (None, 2)] {
            let extract = || {
                extracted += 1;
                Ok(Some(json!({"n": n})))
            };
            rows.offer("row", stamp, extract).unwrap();
        }
        assert_eq!((extracted, rows.bytes()), (4, &b"{\"n\":1}\n{\"n\":2}\n"[..]));
        assert!(rows.has_amendments);
    }
}
