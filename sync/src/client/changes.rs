//! Shows what the person shares as a whole, and changes it in two steps, so that a front end can
//! say in between what the change would end.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use annals_config::team::Sharing;
use annals_domain::{
    OrganisationId, Tag,
    team::{Access, Choice},
};

use super::{Client, Remote, account, remote_changes, sharing::change_sharing, workspaces};
use crate::{
    Error, Result,
    error::blocking,
    wire::{Card, LostAccess, Overview, project_tags},
};

/// A server that does not answer must not keep a person from withdrawing.
const MAX_WAIT: Duration = Duration::from_secs(20);

/// What a person shares with one organisation.
pub struct Status {
    /// This machine's settings.
    pub sharing: Sharing,
    /// What the server holds from all machines, or why it cannot say.
    pub overview: Result<Overview>,
    /// The cards that may leave this machine.
    pub cards: Vec<Card>,
    /// By project, how many sessions in this machine's workspaces stay because they were withdrawn.
    pub held_back: BTreeMap<String, usize>,
}

/// A change that a person asks for.
#[derive(Clone, Debug)]
pub enum Change {
    /// Makes a choice.
    Choose(Choice),
    /// Allows a folder of this machine.
    Allow(String),
    /// Withdraws a workspace of this machine, or else a workspace or project of any.
    Disallow(String),
    /// Withdraws the project that has exactly this name.
    WithdrawProject(String),
}

/// A change that has been checked, but not made.
pub struct ProposedChange {
    /// What it would end, or why the server cannot say.
    pub ending: Result<LostAccess>,
    organisation: OrganisationId,
    edit: Edit,
}

enum Edit {
    Choose(Choice),
    Allow(String),
    Withdraw { workspace: Option<String>, tags: BTreeSet<Tag> },
}

/// What came of a change.
pub struct ChangeOutcome {
    /// What it ended.
    pub ended: LostAccess,
    /// Why the server has not been told yet. The change applies on this machine anyway.
    pub delay: Option<Error>,
}

impl ProposedChange {
    /// Whether it ends anything, or might.
    pub fn needs_confirming(&self) -> bool {
        let only_raises = matches!(
            self.edit,
            Edit::Allow(_)
                | Edit::Choose(
                    Choice::Titles(true)
                        | Choice::Access(Access::FullReplay)
                        | Choice::Override(_, Some(Access::FullReplay))
                )
        );
        !only_raises && !self.ending.as_ref().is_ok_and(LostAccess::is_empty)
    }
}

impl Remote {
    pub(super) async fn overview(&self, organisation: OrganisationId) -> Result<Overview> {
        self.get("overview", &[("organisation", organisation)]).await
    }
}

impl Client {
    /// What the server holds, after applying here what was changed elsewhere. Nothing is sent.
    pub async fn overview(&self, organisation: OrganisationId) -> Result<Overview> {
        let remote = Remote::of(&self.paths)?;
        let asking = async {
            remote_changes::catch_up(&self.paths, &remote, organisation).await?;
            remote.overview(organisation).await
        };
        let late = |_| Error::Unreachable(format!("{} did not answer in time", remote.url));
        tokio::time::timeout(MAX_WAIT, asking).await.map_err(late)?
    }

    /// What the person shares with an organisation, and this machine's part in it.
    pub async fn sharing_status(&self, organisation: OrganisationId) -> Result<Status> {
        let overview = self.overview(organisation).await;
        let sharing = self.sharing(organisation)?;
        let planned = self.plan(&sharing.policy).await?;
        let (cards, held_back) = (self.cards(&planned).await?, planned.held_back());
        Ok(Status { sharing, overview, cards, held_back })
    }

    /// Checks a change, and works out what it would end.
    pub async fn propose(
        &self,
        organisation: OrganisationId,
        change: Change,
    ) -> Result<ProposedChange> {
        let overview = self.overview(organisation).await;
        let (person, mut policy) =
            (account(&self.paths)?.person, self.sharing(organisation)?.policy);
        let edit = match change {
            Change::Choose(choice) => Edit::Choose(choice),
            Change::Allow(folder) => match workspaces::resolve(&folder)? {
                folder if Path::new(&folder).is_dir() => Edit::Allow(folder),
                folder => {
                    return Err(Error::invalid(format!(
                        "there is no folder {folder}. Give one that exists on this machine"
                    )));
                }
            },
            Change::WithdrawProject(name) => {
                Edit::Withdraw { workspace: None, tags: project_tags(person, &name) }
            }
            Change::Disallow(given) => self.removal(organisation, given, &overview).await?,
        };
        let ending = overview.map(|now| match &edit {
            Edit::Allow(_) => LostAccess::default(),
            Edit::Withdraw { tags, .. } => now.lost_in(&now.after_withdrawal(tags)),
            Edit::Choose(choice) => {
                // This machine's own cards also follow its own choices, which may be lower.
                policy.choose(*choice);
                now.lost_in(&now.after_choice(*choice).limited(|card| match card.is_mine {
                    true => policy.access_to(card.session),
                    false => Access::FullReplay,
                }))
            }
        });
        Ok(ProposedChange { ending, organisation, edit })
    }

    async fn removal(
        &self,
        organisation: OrganisationId,
        given: String,
        overview: &Result<Overview>,
    ) -> Result<Edit> {
        let (mut policy, resolved) =
            (self.sharing(organisation)?.policy, workspaces::resolve(&given)?);
        let own = policy.workspaces.iter().find(|it| **it == resolved || **it == given).cloned();
        let tags = match (own.clone(), overview) {
            (Some(folder), overview) => {
                let (planned, overview) =
                    (self.plan(&policy).await?, overview.as_ref().ok().cloned());
                policy.disallow(&folder);
                blocking(move || {
                    workspaces::tags_of_removal(&folder, &planned, &policy, overview.as_ref())
                })
                .await?
            }
            (None, Ok(overview)) => {
                let overview = overview.clone();
                blocking(move || workspaces::tags_of_shared(&given, &overview)).await??
            }
            (None, Err(error)) => {
                return Err(Error::invalid(format!(
                    "{resolved} is not itself an allowed workspace of this machine, and only the server knows what the others share: {error}"
                )));
            }
        };
        Ok(Edit::Withdraw { workspace: own, tags })
    }

    /// Makes a change. It applies here at once, and everywhere once the server has been told.
    pub async fn make(
        &self,
        ProposedChange { ending, organisation, edit }: ProposedChange,
    ) -> Result<ChangeOutcome> {
        // Fetched again, since the person may have taken a while to confirm.
        let before = match ending {
            Ok(_) => self.overview(organisation).await.ok(),
            Err(_) => None,
        };
        let (paths, person) = (self.paths.clone(), account(&self.paths)?.person);
        let apply = move |sharing: &mut Sharing| match edit {
            Edit::Choose(choice) => {
                sharing.policy.choose(choice);
                sharing.unsent.push(choice);
                sharing.lowered_elsewhere &= !matches!(choice, Choice::Access(_));
            }
            Edit::Allow(folder) => {
                sharing.policy.allow(&folder);
                sharing.removed_elsewhere.clear();
            }
            Edit::Withdraw { workspace, tags } => {
                workspace.iter().for_each(|folder| sharing.policy.disallow(folder));
                sharing.policy.withdraw(&tags, |it| workspaces::workspace_tag(person, it));
                sharing.unsent_withdrawals.extend(tags);
            }
        };
        blocking(move || change_sharing(&paths, organisation, apply)).await??;

        let (mut ended, delay) = match self.share_now().await {
            Ok(round) => (round.ended, None),
            Err(error) => (LostAccess::default(), Some(error)),
        };
        // A round in the background may have been the one that told the server.
        if let Some(before) = before
            && let Ok(after) = self.overview(organisation).await
        {
            ended = before.lost_in(&after);
        }
        Ok(ChangeOutcome { ended, delay })
    }
}
