//! Keeps secrets out of the history that is synced.

use std::collections::BTreeMap;

use annals_domain::{Content, Position, RecordKey, text};
use annals_eventstore::{replica::SecretCleaner, sql};
use chrono::Utc;
use serde::{Deserialize, Serialize};

use super::{Client, SyncScope};
use crate::Result;

/// How far the log has been searched for secrets. Nothing past that is sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct SecretScanProgress {
    pub position: Position,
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
        let rows = self.store.query(query, &[&self.store.tenant()]).await?;
        Ok(SecretsPreview {
            removed: !super::account(&self.paths)?.syncs_secrets,
            kinds: BTreeMap::from_iter(rows.all()?),
        })
    }

    /// Makes a cleaned copy of each new event that holds a secret, and of each earlier event that
    /// holds a value which has since been recognised. With `syncs_secrets`, only stored keys count.
    pub(super) async fn clean(
        &self,
        before: &SecretScanProgress,
        syncs_secrets: bool,
        scope: SyncScope,
    ) -> Result<SecretScanProgress> {
        let (store, mut keys) = (&self.store, self.keys()?);
        keys.sort();
        let rules = blake3::hash(serde_json::json!([syncs_secrets, keys]).to_string().as_bytes());
        let searched =
            SecretScanProgress { position: store.head().await?, rules: rules.to_string() };
        let is_unchanged = searched == *before && scope < SyncScope::Everything;
        if is_unchanged || syncs_secrets && keys.is_empty() {
            return Ok(searched);
        }

        annals_projections::catch_up(store).await?;
        let after = if searched.rules == before.rules { before.position } else { Position::ZERO };
        // Asked first, so that `known` has all of these.
        let (new_secrets, earlier_holders) = self.newly_recognised(after).await?;
        let known = annals_projections::known_secrets(store).await?.with_keys(&keys);
        let remove = |content: &mut Content| {
            (!syncs_secrets || holds_any(content, &keys)) && known.remove_from_content(content)
        };
        let cleaner =
            SecretCleaner { store, device: self.identity()?.0, remove: &remove, now: Utc::now() };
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
    async fn newly_recognised(&self, through: Position) -> Result<(Vec<String>, Vec<RecordKey>)> {
        let query = "select coalesce(array_agg(distinct secret), '{}'),
                coalesce(array_agg(distinct key) filter (where position <= $2), '{}')
            from secret_sightings
            where tenant = $1 and secret not in (select secret from cleaned_secrets where tenant = $1
                union all select secret from secret_values where tenant = $1 and is_pending)";
        let db = self.store.client().await?;
        Ok(sql::query_uncached(&db, query, &[&self.store.tenant(), &through]).await?.one()?)
    }
}

fn holds_any(content: &Content, keys: &[String]) -> bool {
    let mut strings = content.strings().into_iter().map(text::without_colour);
    strings.any(|string| keys.iter().any(|key| string.contains(key)))
}
