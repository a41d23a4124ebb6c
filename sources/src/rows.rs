//! History that is kept in rows: what a vendor asks of its database, and what it takes from it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{Files, digest::hash};

/// A long conversation is extracted in turns, which bounds memory and the time a snapshot is held.
const TURN_BYTES: usize = 16 << 20;

/// How the rows of a conversation are got.
#[derive(Clone, Copy)]
pub enum Extractor {
    /// The file is an SQLite database of many conversations.
    Sqlite(&'static Queries),
    /// The file stands for one conversation, whose rows are other files.
    Tree {
        /// The files and folders that change when the conversation does.
        companions: fn(&Path, &dyn Files) -> Vec<PathBuf>,
        /// Offers its rows, in order.
        read: fn(&Path, &dyn Files, &mut Rows) -> Queried,
    },
}

/// What a vendor asks of its database.
pub struct Queries {
    /// All that the queries can see.
    pub tables: &'static [Table],
    /// The conversations. This runs at every change to the database, so it must be quick.
    pub list: fn(&dyn Database) -> Queried<Vec<Conversation>>,
    /// Offers the rows of the conversation with this id, in order.
    pub read: fn(&dyn Database, &str, &mut Rows) -> Queried,
}

/// A table that holds conversations. It need not exist.
pub struct Table {
    /// Its name.
    pub name: &'static str,
    /// For a table of `key` and `value` that holds other things too: `GLOB` patterns for the only
    /// keys that can be seen. Empty for a whole table.
    pub keys: &'static [&'static str],
}

/// A conversation in a database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversation {
    /// The vendor's id, which is the source's name.
    pub id: String,
    /// Changes when the conversation does.
    pub stamp: String,
    /// Whether to look into it even if the stamp is the same, as it may be running.
    pub is_recent: bool,
}

/// One snapshot of a database, of which only a vendor's [`Table`]s can be seen.
pub trait Database {
    /// Whether it has this table.
    fn has(&self, table: &str) -> bool;
    /// Calls `each` for every row. Cells come as text, and NULL as empty.
    fn each(&self, sql: &str, parameters: &[&str], each: &mut dyn FnMut(Vec<String>)) -> Queried;
}

/// What a query gives.
pub type Queried<T = ()> = Result<T, DatabaseError>;

/// Why a database cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DatabaseError {
    /// Its tables are not those that the reader knows.
    #[error(
        "the database is not laid out as this version of Annals expects ({0}); upgrade Annals, or report it"
    )]
    Schema(String),
    /// It is damaged, or no database.
    #[error("the database is damaged ({0}); it is read again when it changes")]
    Damaged(String),
    /// It has no tables.
    #[error("the database is empty; it is read again when it changes")]
    Empty,
    /// Another program keeps it to itself.
    #[error("the database is locked by another program; it is read once that lets go")]
    Locked,
    /// The system refused.
    #[error("the database cannot be opened ({0}); make it readable and import again")]
    Refused(String),
}

impl dyn Database + '_ {
    /// All rows of a query with `N` columns.
    pub fn rows<const N: usize>(
        &self,
        sql: &str,
        parameters: &[&str],
    ) -> Queried<Vec<[String; N]>> {
        let mut rows = Vec::new();
        self.each(sql, parameters, &mut |cells| rows.extend(<[String; N]>::try_from(cells)))?;
        Ok(rows)
    }

    /// The first cell of a query's result.
    pub fn cell(&self, sql: &str, parameters: &[&str]) -> Queried<Option<String>> {
        Ok(self.rows(sql, parameters)?.into_iter().next().map(|[cell]| cell))
    }
}

/// By a hash of each row's key, hashes of its stamp and of its content.
pub(crate) type KnownRows = BTreeMap<u64, (u64, u64)>;

/// Takes those rows of a conversation that are new or have changed.
#[derive(Default)]
pub struct Rows {
    pub(crate) known: KnownRows,
    pub(crate) bytes: Vec<u8>,
    pub(crate) has_news: bool,
    /// Whether some rows were left for another turn.
    pub has_more: bool,
    /// Whether a row that was taken before has come with other content.
    pub has_amendments: bool,
}

impl Rows {
    /// Offers the row `key`, which `extract` makes into a record unless it is gone. While `stamp`
    /// stays the same the row is not extracted again; without one it is, and compared.
    pub fn offer(
        &mut self,
        key: &str,
        stamp: Option<&str>,
        extract: impl FnOnce() -> Queried<Option<Value>>,
    ) -> Queried {
        let (key, stamp) = (hash(&[key.as_bytes()]), stamp.map(|it| hash(&[it.as_bytes()])));
        let known = self.known.get(&key).copied();
        if known.is_some_and(|(known, _)| Some(known) == stamp) {
            return Ok(());
        }
        if self.bytes.len() >= TURN_BYTES {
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
            self.has_news |= self.known.insert(key, now) != Some(now);
        }
        Ok(())
    }

    /// Whether there is anything to remember, if only a new stamp.
    pub fn has_news(&self) -> bool {
        self.has_news
    }

    /// The records taken, a line each.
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
