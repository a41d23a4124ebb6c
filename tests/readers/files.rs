//! A sample's files, kept as values so that they can be respelled or mutated before being written.

use std::{fs, path::Path};

use rusqlite::{Connection, types::Value as Cell};
use serde_json::Value;

use crate::support::Home;

#[derive(Clone)]
pub struct File {
    /// Relative to the home.
    pub path: String,
    pub body: Body,
}

#[derive(Clone)]
pub enum Body {
    Lines(Vec<Value>),
    Document(Value),
    /// Text that a reader parses.
    Text(String),
    /// Text that is kept as it stands.
    Verbatim(String),
    Database(Vec<Table>),
}

#[derive(Clone)]
pub struct Table {
    /// As it follows `create table`.
    pub definition: &'static str,
    /// A list of cells each. An object is stored as JSON.
    pub rows: Vec<Value>,
}

/// How JSON is written.
pub type Spelling = fn(&Value) -> String;
pub const PLAIN: Spelling = Value::to_string;

impl Body {
    pub fn at(self, path: impl Into<String>) -> File {
        File { path: path.into(), body: self }
    }

    /// The file's text, unless it is a database.
    pub fn text(&self, spell: Spelling) -> Option<String> {
        match self {
            Self::Lines(records) => {
                Some(records.iter().map(|record| spell(record).replace('\n', " ") + "\n").collect())
            }
            Self::Document(document) => Some(spell(document) + "\n"),
            Self::Text(text) | Self::Verbatim(text) => Some(text.clone()),
            Self::Database(_) => None,
        }
    }
}

impl File {
    pub fn is_database(&self) -> bool {
        matches!(self.body, Body::Database(_))
    }

    /// Writes it below `folder` of `home`. A database is changed in place, as its vendor would.
    pub fn write(&self, home: &Home, folder: &str) {
        let relative = Path::new(folder).join(&self.path);
        let relative = relative.to_str().unwrap();
        if let Body::Database(tables) = &self.body {
            let path = home.path(relative);
            fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
            let db = Connection::open(path).unwrap();
            db.execute_batch("pragma synchronous = off; pragma journal_mode = wal").unwrap();
            fill(&db, tables, PLAIN);
        } else {
            home.write(relative, self.body.text(PLAIN).unwrap());
        }
    }
}

impl Table {
    pub fn name(&self) -> &'static str {
        self.definition.split(' ').next().unwrap()
    }
}

/// Makes `tables` hold their rows and no others. A row that does not fit its table is left out.
pub fn fill(db: &Connection, tables: &[Table], spell: Spelling) {
    let cell = |value: &Value| match value {
        Value::Null => Cell::Null,
        Value::String(text) => Cell::Text(text.clone()),
        other => other.as_i64().map_or_else(|| Cell::Text(spell(other)), Cell::Integer),
    };
    db.execute_batch("begin").unwrap();
    for table in tables {
        let (name, definition) = (table.name(), table.definition);
        db.execute_batch(&format!("create table if not exists {definition}; delete from {name}"))
            .unwrap();
        for cells in table.rows.iter().filter_map(Value::as_array) {
            let marks = vec!["?"; cells.len()].join(", ");
            if let Ok(mut insert) =
                db.prepare(&format!("insert or ignore into {name} values ({marks})"))
            {
                insert.execute(rusqlite::params_from_iter(cells.iter().map(cell))).unwrap();
            }
        }
    }
    db.execute_batch("commit").unwrap();
}
