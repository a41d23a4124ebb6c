//! API keys that must not enter the log, even if an agent prints one into its vendor's history.

use annals_domain::tombstones::{SecretMark, Tombstones};
use annals_eventstore::{Error, Result, Store, sql};

/// Keeps `keys` out of every later import. What is already in the log is left alone.
pub async fn withhold(store: &Store, keys: &[&str]) -> Result<()> {
    let marks = keys.iter().flat_map(|key| SecretMark::all(key, store.tenant().0));
    let marks: Result<Vec<_>, _> = marks.map(|mark| serde_json::to_string(&mark)).collect();
    let marks = marks.map_err(|error| Error::Encoding(error.to_string()))?;
    let insert = "insert into withheld_keys select $1, unnest($2::text[]) on conflict do nothing";
    store.write(insert, &[&store.tenant(), &marks]).await.map(drop)
}

/// Adds every withheld key to `tombstones`.
pub async fn add_withheld(store: &Store, tombstones: &mut Tombstones) -> Result<()> {
    let query = "select mark from withheld_keys where tenant = $1";
    for row in sql::query(&store.client().await?, query, &[&store.tenant()]).await? {
        let mark = serde_json::from_str(row.get(0));
        tombstones.add_secret(mark.map_err(|_| Error::Damaged("the mark of a key".into()))?);
    }
    Ok(())
}
