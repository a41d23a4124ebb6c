//! Marks of secrets that are not in the log. They are no events, so they stay on this machine.

use annals_domain::{
    TenantId,
    tombstones::{SecretMark, Tombstones},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Error, Result, Store, sql, sql::GenericClient};

/// A row of `withheld_keys`.
#[derive(Serialize, Deserialize)]
struct StoredMark {
    #[serde(flatten)]
    mark: SecretMark,
    /// Whether it was erased with a session. It may then enter the log again, and is masked there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_forgotten: bool,
}

/// Keeps `keys` out of every later import. What is already in the log is left alone.
pub async fn withhold(store: &Store, keys: &[&str]) -> Result<()> {
    let marks = keys.iter().flat_map(|key| SecretMark::all(key, store.tenant().0));
    add(store, marks.map(|mark| StoredMark { mark, is_forgotten: false }).collect()).await
}

/// Adds every key that was ever withheld to `tombstones`.
pub async fn add_withheld(store: &Store, tombstones: &mut Tombstones) -> Result<()> {
    let marks = stored(&store.client().await?, store.tenant()).await?;
    marks.into_iter().filter(|it| !it.is_forgotten).for_each(|it| tombstones.add_secret(it.mark));
    Ok(())
}

/// Keeps a mark of each of `secrets`, which are about to be erased with a session.
pub async fn mark_forgotten(store: &Store, secrets: &[String]) -> Result<()> {
    let known = forgotten_secrets(&store.client().await?, store.tenant()).await?;
    let is_new = |secret: &&String| known.find(secret.as_bytes()).all(|it| it.len() < secret.len());
    let marks = secrets.iter().filter(is_new).flat_map(|it| SecretMark::all(it, Uuid::new_v4()));
    add(store, marks.map(|mark| StoredMark { mark, is_forgotten: true }).collect()).await
}

/// What recognises the secrets of forgotten sessions.
pub async fn forgotten_secrets(db: &impl GenericClient, tenant: TenantId) -> Result<Tombstones> {
    let (marks, mut forgotten) = (stored(db, tenant).await?, Tombstones::default());
    marks.into_iter().filter(|it| it.is_forgotten).for_each(|it| forgotten.add_secret(it.mark));
    Ok(forgotten)
}

async fn add(store: &Store, marks: Vec<StoredMark>) -> Result<()> {
    let marks: Result<Vec<_>, _> = marks.iter().map(serde_json::to_string).collect();
    let marks = marks.map_err(Error::encoding)?;
    let insert = "insert into withheld_keys select $1, unnest($2::text[]) on conflict do nothing";
    store.write(insert, &[&store.tenant(), &marks]).await.map(drop)
}

async fn stored(db: &impl GenericClient, tenant: TenantId) -> Result<Vec<StoredMark>> {
    let rows =
        sql::query(db, "select mark from withheld_keys where tenant = $1", &[&tenant]).await?;
    let marks: Result<_, _> = rows.column()?.into_iter().map(serde_json::from_str).collect();
    marks.map_err(|_| Error::Damaged("the mark of a key".into()))
}
