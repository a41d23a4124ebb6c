//! Keeps secrets out of the history that is synced.

use std::collections::BTreeMap;

use annals_domain::{Content, RecordKey, text};
use annals_eventstore::{Cleaner, sql};
use chrono::Utc;
use serde::{Deserialize, Serialize};

use super::{Client, Effort};
use crate::Result;

/// How far the log has been searched for secrets. Nothing past that is sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Searched {
    pub position: i64,
    /// A digest of the choice and the stored keys that applied. If they change, it starts again.
    rules: String,
}

/// What sync does about secrets.
#[derive(Clone, Debug, Serialize)]
pub struct SecretsPreview {
    /// Whether they are removed from what is sent.
    pub removed: bool,
    /// How many different ones the record holds, by kind.
    pub kinds: BTreeMap<String, i64>,
}

impl Client {
    /// What sync would do about the secrets that are in the record now.
    pub async fn secrets_preview(&self) -> Result<SecretsPreview> {
        annals_projections::catch_up(&self.store).await?;
        let query = "select kind, count(*) from (
                select min(kind) kind from secret_sightings where tenant = $1 group by secret) secrets
            group by kind";
        let rows = sql::query(&self.store.client().await?, query, &[&self.store.tenant()]).await?;
        Ok(SecretsPreview {
            removed: !super::account(&self.paths)?.syncs_secrets,
            kinds: rows.iter().map(|row| (row.get(0), row.get(1))).collect(),
        })
    }

    /// Makes a cleaned copy of each new event that holds a secret, and of each earlier event that
    /// holds a value which has since been recognised. With `syncs_secrets`, only stored keys count.
    pub(super) async fn clean(
        &self,
        before: &Searched,
        syncs_secrets: bool,
        effort: Effort,
    ) -> Result<Searched> {
        let (store, mut keys) = (&self.store, self.keys()?);
        keys.sort();
        let rules = blake3::hash(serde_json::json!([syncs_secrets, keys]).to_string().as_bytes());
        let searched = Searched { position: store.head().await?, rules: rules.to_string() };
        let is_unchanged = searched == *before && effort < Effort::Everything;
        if is_unchanged || syncs_secrets && keys.is_empty() {
            return Ok(searched);
        }

        annals_projections::catch_up(store).await?;
        let after = if searched.rules == before.rules { before.position } else { 0 };
        // Asked first, so that `known` has all of these.
        let (new_secrets, earlier_holders) = self.newly_recognised(after).await?;
        let known = annals_projections::known_secrets(store).await?.with_keys(&keys);
        let remove = |content: &mut Content| {
            (!syncs_secrets || holds_any(content, &keys)) && known.remove_from_content(content)
        };
        let cleaner =
            Cleaner { store, device: self.identity()?.0, remove: &remove, now: Utc::now() };
        cleaner.clean_records(&earlier_holders).await?;
        cleaner.clean_between(after, searched.position).await?;

        let note = "with gone as (delete from cleaned_secrets where tenant = $1
                and secret not in (select secret from secret_sightings where tenant = $1))
            insert into cleaned_secrets select $1, unnest($2::text[]) on conflict do nothing";
        store.write(note, &[&store.tenant(), &new_secrets]).await?;
        Ok(searched)
    }

    /// The ids of the secrets that are new since the last search, and the records up to position
    /// `through` that hold them. One that is still to be looked for in earlier events must wait.
    async fn newly_recognised(&self, through: i64) -> Result<(Vec<String>, Vec<RecordKey>)> {
        let query = "select coalesce(array_agg(distinct secret), '{}'),
                coalesce(array_agg(distinct key) filter (where position <= $2), '{}')
            from secret_sightings
            where tenant = $1 and secret not in (select secret from cleaned_secrets where tenant = $1
                union all select secret from secret_values where tenant = $1 and is_pending)";
        let db = self.store.client().await?;
        let row = db.query_one(query, &[&self.store.tenant(), &through]).await?;
        Ok((row.get(0), row.get(1)))
    }
}

fn holds_any(content: &Content, keys: &[String]) -> bool {
    let mut strings = content.strings().into_iter().map(text::without_colour);
    strings.any(|string| keys.iter().any(|key| string.contains(key)))
}
