//! Applies to this machine what the person has changed about sharing on their other devices.

use annals_config::{Paths, team::Sharing};
use annals_domain::{OrganisationId, TenantId, team::Choices};

use super::{Remote, account, sharing::change_sharing, workspaces::workspace_tag};
use crate::{
    Result,
    error::blocking,
    wire::{Published, PublishedCard},
};

/// Fetches and applies those changes. Returns the settings that result, and the person's cards.
pub(super) async fn catch_up(
    paths: &Paths,
    remote: &Remote,
    organisation: OrganisationId,
) -> Result<(Sharing, Vec<PublishedCard>)> {
    let (paths, account) = (paths.clone(), account(paths)?);
    let heard = account.organisations.get(&organisation).and_then(|sharing| sharing.heard);
    let query = (("organisation", organisation), ("after", heard.unwrap_or(0)));
    let published: Published = remote.get("published", &query).await?;
    // Naming a workspace runs git.
    blocking(move || {
        let sharing = change_sharing(&paths, organisation, |sharing| {
            apply(sharing, &published, account.person);
            sharing.clone()
        })?;
        Ok((sharing, published.cards))
    })
    .await?
}

fn apply(sharing: &mut Sharing, published: &Published, person: TenantId) {
    let Sharing { policy, unsent, heard, lowered_elsewhere, removed_elsewhere, .. } = sharing;
    if *heard > Some(published.heard) {
        // Another process has applied a later answer.
        return;
    }
    // Changes from before this machine chose anything do not lower its choices.
    let is_new = heard.is_none() && unsent.is_empty() && policy.choices == Choices::default();
    let (access, mut has_missed_choices) = (policy.choices.access, false);
    for change in published.changes.iter().filter(|change| Some(change.number) > *heard) {
        match change.choice {
            Some(_) if is_new => {}
            Some(choice) => {
                policy.follow(choice);
                has_missed_choices = true;
            }
            None => removed_elsewhere
                .extend(policy.withdraw(&change.tags, |folder| workspace_tag(person, folder))),
        }
    }

    policy.ceiling.clone_from(&published.choices);
    // It is not known which of two such choices was later, so the one that shares less applies.
    unsent.retain(|choice| {
        let is_kept = !has_missed_choices || !published.choices.is_raised_by(*choice);
        if is_kept {
            policy.ceiling.apply(*choice);
        }
        is_kept
    });
    if has_missed_choices || heard.is_none() && !is_new {
        policy.choices.lower_to(&policy.ceiling);
    }
    *lowered_elsewhere |= policy.choices.access < access;
    *heard = Some(published.heard);
}
