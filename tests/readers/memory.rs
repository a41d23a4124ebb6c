//! Runs the readers on files that are only in memory, with no PostgreSQL.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use annals_domain::Timestamp;
use annals_sources::{
    Database, DatabaseError, Extractor, Files, Layout, QueryResult, ReadOutput, Reader, Rows,
    Source, vendors,
};
use rusqlite::{Connection, types::ValueRef};

use super::files::{Body, File, Spelling, fill};

#[derive(Default)]
pub struct Memory {
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    databases: BTreeMap<PathBuf, Sqlite>,
}

/// What came of one source.
pub struct Read {
    pub source: Source,
    /// What its reader was given.
    pub input: Vec<u8>,
    pub reading: ReadOutput,
    /// The size of the reader's state at the end.
    pub state_bytes: usize,
}

struct Sqlite(Connection);

impl Memory {
    pub fn new(files: &[File], spell: Spelling) -> Self {
        let mut memory = Self::default();
        for File { path, body } in files {
            if let Body::Database(tables) = body {
                let db = Connection::open_in_memory().unwrap();
                fill(&db, tables, spell);
                memory.databases.insert(path.into(), Sqlite(db));
            }
            memory.files.insert(path.into(), body.text(spell).unwrap_or_default().into());
        }
        memory
    }

    /// Reads every file that `agent` has a format for.
    pub fn read_all(&self, agent: &str) -> QueryResult<Vec<Read>> {
        let vendor = vendors::ALL.iter().find(|vendor| vendor.name == agent).unwrap();
        let mut all = Vec::new();
        for (path, bytes) in &self.files {
            let Some(source) = vendor.identify(path) else { continue };
            match source.format.extractor {
                _ if matches!(source.format.layout, Layout::Unreadable(_)) => {}
                None => all.push(self.read_one(path, source, |_| Ok(bytes.clone()))?),
                Some(Extractor::Tree { read, .. }) => {
                    let extract = |reader: &mut _| extract(reader, |rows| read(path, self, rows));
                    all.push(self.read_one(path, source, extract)?);
                }
                Some(Extractor::Sqlite(queries)) => {
                    let db = &self.databases[path];
                    for listed in (queries.list)(db)? {
                        let source = Source { name: listed.id.clone(), ..source };
                        all.push(self.read_one(path, source, |reader| {
                            extract(reader, |rows| (queries.read)(db, &listed, rows))
                        })?);
                    }
                }
            }
        }
        Ok(all)
    }

    fn read_one(
        &self,
        path: &Path,
        source: Source,
        input: impl FnOnce(&mut Reader) -> QueryResult<Vec<u8>>,
    ) -> QueryResult<Read> {
        let mut reader = Reader::open(&source, Timestamp::default(), None).unwrap();
        reader.context = source.format.context(path, self);
        let bytes = input(&mut reader)?;
        let mut reading = reader.read(&bytes).unwrap();
        let state = reader.save().unwrap();
        Reader::open(&source, Timestamp::default(), Some(&state)).expect("the state reads back");
        reading.events.extend(reader.pause().unwrap().events);
        Ok(Read { source, input: bytes, reading, state_bytes: state.len() })
    }
}

fn extract(
    reader: &mut Reader,
    offer: impl FnOnce(&mut Rows) -> QueryResult,
) -> QueryResult<Vec<u8>> {
    let mut rows = reader.rows();
    offer(&mut rows)?;
    Ok(reader.accept(rows))
}

impl Files for Memory {
    fn read(&self, path: &Path) -> Option<String> {
        Some(String::from_utf8_lossy(self.files.get(path)?).into())
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let below =
            self.files.keys().filter_map(|path| path.strip_prefix(folder).ok()?.iter().next());
        let mut names = Vec::from_iter(below.map(|name| name.to_string_lossy().into_owned()));
        names.dedup();
        names
    }
}

impl Database for Sqlite {
    fn has(&self, table: &str) -> bool {
        self.0.table_exists(None, table).unwrap()
    }

    fn each(
        &self,
        sql: &str,
        parameters: &[&str],
        each: &mut dyn FnMut(Vec<String>),
    ) -> QueryResult {
        let failed = |error: rusqlite::Error| DatabaseError::Schema(error.to_string());
        let mut statement = self.0.prepare(sql).map_err(failed)?;
        let columns = statement.column_count();
        let mut rows = statement.query(rusqlite::params_from_iter(parameters)).map_err(failed)?;
        while let Some(row) = rows.next().map_err(failed)? {
            each(Vec::from_iter((0..columns).map(|column| match row.get_ref_unwrap(column) {
                ValueRef::Null => String::new(),
                ValueRef::Integer(number) => number.to_string(),
                ValueRef::Real(number) => number.to_string(),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                    String::from_utf8_lossy(bytes).into()
                }
            })));
        }
        Ok(())
    }
}
