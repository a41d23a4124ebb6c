//! Reaching a home's database, as its owner would with `psql` or as a program with the library.

use std::collections::BTreeSet;

use annals_domain::{Content, DeviceId, Event, Fact, RecordKey, SourceId};
use annals_eventstore::{Store, Stream};
use base64::{Engine, prelude::BASE64_STANDARD};
use postgres::{Client, NoTls};
use uuid::Uuid;

use super::{Home, wait::DEADLINE};

/// The number that `query` selects.
#[track_caller]
pub fn count(db: &mut Client, query: &str) -> i64 {
    db.query_one(query, &[]).unwrap().get(0)
}

/// The tables that hold `text` in any column, as it stands or compressed.
pub fn tables_holding(db: &mut Client, text: &str) -> BTreeSet<String> {
    let columns = "select table_name::text, column_name::text, data_type = 'bytea'
        from information_schema.columns join information_schema.tables using (table_schema, table_name)
        where table_schema = current_schema() and table_type = 'BASE TABLE'";
    let holds = |bytes: &Vec<u8>| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    let mut tables =
        BTreeSet::from_iter(originals(db).iter().any(holds).then(|| "originals".into()));
    for column in db.query(columns, &[]).unwrap() {
        let (table, name): (String, String) = (column.get(0), column.get(1));
        let value = match column.get(2) {
            true => format!("\"{name}\""),
            false => format!("convert_to(\"{name}\"::text, 'UTF8')"),
        };
        for row in db.query(&format!("select {value} from {table}"), &[]).unwrap() {
            let stored = row.get::<_, Option<Vec<u8>>>(0).unwrap_or_default();
            let plain = zstd::decode_all(&stored[..]).unwrap_or(stored);
            if holds(&plain) {
                tables.insert(table.clone());
            }
        }
    }
    tables
}

/// Every part of every original, unpacked without Annals' help.
pub fn originals(db: &mut Client) -> Vec<Vec<u8>> {
    let parts = "select bytes, array(
            select content from events e where (e.tenant, e.stream) = (o.tenant, o.stream)
                and version > after_version and version <= through_version order by version)
        from originals o order by origin, part";
    let parts = db.query(parts, &[]).unwrap();
    let mut blob = |named: &serde_json::Value| {
        let query = "select bytes from blobs where name = $1 limit 1";
        let row = db.query_one(query, &[&named["name"].as_str()]).unwrap();
        zstd::decode_all(row.get::<_, &[u8]>(0)).unwrap()
    };
    let unpack = |part: &postgres::Row| {
        let (mut prefix, mut bytes) = (Vec::new(), Vec::new());
        for json in part.get::<_, Vec<&[u8]>>(1) {
            let content: serde_json::Value = serde_json::from_slice(json).unwrap_or_default();
            prefix.extend(json);
            for image in content["images"].as_array().into_iter().flatten() {
                prefix.extend(BASE64_STANDARD.encode(blob(&image["blob"])).as_bytes());
            }
            prefix.extend(content.get("whole").into_iter().flat_map(&mut blob));
        }
        let decoder = zstd::Decoder::with_ref_prefix(part.get::<_, &[u8]>(0), &prefix);
        std::io::copy(&mut decoder.unwrap(), &mut bytes).unwrap();
        bytes
    };
    parts.iter().map(unpack).collect()
}

/// Schema versions and facts that only a newer release could read.
const UNKNOWN_FACTS: [(i16, &str); 4] = [
    (Fact::SCHEMA + 1, r#"{"kind":"prompt_submitted"}"#),
    (Fact::SCHEMA + 1, r#"{"kind":"session_started","agent":"claude-code"}"#),
    (Fact::SCHEMA, r#"{"kind":"teleported","zeta":1.50, "alpha":["\u00e9"]}"#),
    (Fact::SCHEMA, r#"{"kind":"notice_given","notice":"novel"}"#),
];

/// Asserts that the database holds each of [`UNKNOWN_FACTS`] once, byte for byte.
#[track_caller]
pub fn assert_holds_unknown_facts(db: &mut Client) {
    for (schema, json) in UNKNOWN_FACTS {
        let query = "select from events where schema = $1 and facts::text = $2";
        assert_eq!(db.query(query, &[&schema, &json]).unwrap().len(), 1, "{json}");
    }
}

impl Home {
    /// Appends [`UNKNOWN_FACTS`] with `text` to the session of the first prompt, as a newer release
    /// might. The first has that prompt's key, and so would amend it if it were understood.
    pub fn append_unknown_events(&self, text: &str) {
        let prompt = "select session, key, at from events where facts->>'kind' = 'prompt_submitted' order by position limit 1";
        let prompt = self.sql().query_one(prompt, &[]).unwrap();
        let keys = [prompt.get("key")]
            .into_iter()
            .chain(std::iter::repeat_with(|| RecordKey(Uuid::new_v4())));
        let events = UNKNOWN_FACTS.into_iter().zip(keys).map(|((schema, json), key)| {
            let fact = Fact::decode(schema, json.as_bytes());
            Event::new(prompt.get("session"), key, prompt.get("at"), fact).with(Content::text(text))
        });
        let (device, source) = (DeviceId(Uuid::new_v4()), SourceId::derive("newer", "release"));
        let (stream, events) = (Stream { device, source, revision: 1 }, events.collect());
        self.with_store(async |store| store.append_to_end(stream, events).await.unwrap());
    }
    pub fn database_url(&self) -> String {
        self.ok("db url").stdout.trim().into()
    }

    pub fn sql(&self) -> Client {
        Client::connect(&self.database_url(), NoTls).unwrap()
    }

    /// Runs `test` on the home's store. [`Home::sql`] blocks, and so cannot be used inside.
    pub fn with_store<T>(&self, test: impl AsyncFnOnce(Store) -> T) -> T {
        let endpoint = annals_cluster::outside::parse(&self.database_url()).unwrap();
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.worker_threads(2).enable_all().build().unwrap().block_on(async {
            let store = Store::open(endpoint).await.unwrap();
            tokio::time::timeout(DEADLINE, test(store)).await.expect("the test hangs")
        })
    }

    /// Another machine that records into this home's store.
    pub fn second_device(&self) -> Self {
        let mut device = Self::new();
        device.set("ANNALS_DATABASE_URL", self.database_url());
        device
    }

    /// Another home with an empty store. It borrows this one's server, which is far quicker than
    /// starting its own.
    pub fn neighbour(&self) -> Self {
        let (url, schema) = (self.database_url(), format!("store_{}", Uuid::new_v4().simple()));
        let mut db = Client::connect(&url, NoTls).unwrap();
        db.batch_execute(&format!("create schema {schema}")).unwrap();
        let separator = if url.contains('?') { '&' } else { '?' };
        let url = format!("{url}{separator}options=-csearch_path%3D{schema}");
        let mut neighbour = Self::new();
        neighbour.set("ANNALS_DATABASE_URL", url);
        neighbour
    }
}
