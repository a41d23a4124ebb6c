//! API keys that must not enter the log, even if an agent prints one and its vendor writes that down.

use annals_domain::tombstones::{SecretMark, Tombstones};

use crate::{Error, Result, Store};

/// Keeps `keys` out of every later import. What is already in the log is left alone.
pub async fn withhold(store: &Store, keys: &[&str]) -> Result<()> {
    let marks = keys.iter().flat_map(|key| SecretMark::all(key, store.tenant().0));
    let marks: Result<Vec<_>, _> = marks.map(|mark| serde_json::to_string(&mark)).collect();
    let marks = marks.map_err(Error::encoding)?;
    let insert = "insert into withheld_keys select $1, unnest($2::text[]) on conflict do nothing";
    store.write(insert, &[&store.tenant(), &marks]).await.map(drop)
}

/// Adds every key that was ever withheld to `tombstones`.
pub async fn add_withheld(store: &Store, tombstones: &mut Tombstones) -> Result<()> {
    let query = "select mark from withheld_keys where tenant = $1";
    for json in store.query(query, &[&store.tenant()]).await?.column()? {
        let mark = serde_json::from_str(json);
        tombstones.add_secret(mark.map_err(|_| Error::Damaged("the mark of a key".into()))?);
    }
    Ok(())
}
