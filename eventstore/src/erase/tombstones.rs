//! What was erased, for those who append to keep it out.

use annals_domain::{Fact, tombstones::Tombstones};

use crate::{Result, Store, sql};

/// What a row of `tombstones` names.
#[derive(Clone, Copy)]
pub(crate) enum Buried {
    Session = 0,
    Record = 1,
    Secret = 2,
}

impl Store {
    /// Everything that was erased. Erasure takes the import lock, so whoever holds that need ask
    /// only once.
    pub async fn tombstones(&self) -> Result<Tombstones> {
        self.tombstones_in(&self.client().await?).await
    }

    /// The position of the newest erasure; 0 if there was none.
    pub async fn last_erasure(&self) -> Result<i64> {
        let query = "select last_erasure from tenants where tenant = $1";
        let rows = sql::query(&self.client().await?, query, &[&self.tenant()]).await?;
        Ok(rows.first().map_or(0, |row| row.get(0)))
    }

    pub(crate) async fn tombstones_in(&self, db: &impl sql::GenericClient) -> Result<Tombstones> {
        let query = "select kind, id, position from tombstones where tenant = $1";
        let (mut tombstones, mut secrets) = (Tombstones::default(), Vec::new());
        for row in sql::query(db, query, &[&self.tenant()]).await? {
            match row.get::<_, i16>(0) {
                kind if kind == Buried::Session as i16 => {
                    _ = tombstones.sessions.insert(row.get(1))
                }
                kind if kind == Buried::Record as i16 => _ = tombstones.keys.insert(row.get(1)),
                _ => secrets.push(row.get(2)),
            }
        }
        if !secrets.is_empty() {
            for recorded in self.read_at(db, &secrets).await? {
                if let Fact::SecretErased { marks } = recorded.event.fact {
                    marks.into_iter().for_each(|mark| tombstones.add_secret(mark));
                }
            }
        }
        Ok(tombstones)
    }
}
