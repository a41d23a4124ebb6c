//! Finds the change that a person means, in git and in the record.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use annals_domain::{SessionId, text};
use annals_eventstore::Store;
use annals_workspace::{Repository, is_checkout, locate, origin};

use super::{
    ChangeQuery, ReviewError,
    evidence::{self, PrintedCommit},
    families::Families,
    pull_requests::{self, PullRequest, PullRequests, parse_address},
    range::CommitRange,
};
use crate::{
    files::{
        blame::{self, project_of},
        blocking,
    },
    sessions,
};

/// A merge that does not name its pull request is looked for in this many commits after the work began.
const MAX_CANDIDATES: usize = 500;
const MAX_NAME_BYTES: usize = 1000;
/// More digits than this are taken for the start of a hash.
const MAX_NUMBER_DIGITS: usize = 6;

/// A change, as far as git and the record know it.
#[derive(Default)]
pub(super) struct Target {
    /// `None` if git does not have its commits.
    pub range: Option<CommitRange>,
    pub title: String,
    pub pull_request: Option<String>,
    /// Its commits as the record has them.
    pub printed: Vec<PrintedCommit>,
    /// The sessions that opened its pull request, or were linked to it.
    pub linked: BTreeSet<SessionId>,
}

impl From<CommitRange> for Target {
    fn from(range: CommitRange) -> Self {
        Self { title: range.title.clone(), range: Some(range), ..Self::default() }
    }
}

pub(super) struct Finder<'a> {
    pub store: &'a Store,
    pub families: &'a Families,
    pub query: &'a ChangeQuery,
}

impl Finder<'_> {
    pub async fn find(&self) -> Result<Target, ReviewError> {
        let name = self.query.target.as_deref().map(str::trim).unwrap_or_default().to_owned();
        let is_option = name.starts_with('-') || name.contains("..-");
        if is_option || name.contains(char::is_control) || name.len() > MAX_NAME_BYTES {
            return Err(ReviewError::Invalid(format!(
                "`{}` is not a revision. Give a commit, a branch, a range such as main..HEAD, or a pull request",
                text::one_line(&name, 100)
            )));
        }
        let here = match &self.query.folder {
            Some(folder) => self.open(vec![folder.clone()]).await?.pop(),
            None => None,
        };
        if let Some((address, number)) = parse_address(&name) {
            return self.pull_request(here, number, Some(address)).await;
        }
        let digits = name.strip_prefix('#').or((name.len() <= MAX_NUMBER_DIGITS).then_some(&name));
        if let Some(number) = digits.and_then(|it| it.parse().ok()) {
            return self.pull_request(here, number, None).await;
        }
        if name.len() > MAX_NUMBER_DIGITS && name.bytes().all(|it| it.is_ascii_hexdigit()) {
            return self.commit(here, name).await;
        }
        let repository = here.ok_or_else(|| self.no_repository())?;
        let range = blocking(move || match name.as_str() {
            "" => CommitRange::current(&repository),
            name => CommitRange::named(&repository, name),
        });
        Ok(range.await?.into())
    }

    fn no_repository(&self) -> ReviewError {
        let kind = if self.query.known_only {
            "the git repository of a recorded project"
        } else {
            "a git repository"
        };
        let folder = self.query.folder.as_deref().filter(|_| !self.query.known_only);
        if let Some(why) = folder.and_then(Repository::distrust) {
            return ReviewError::Unknown(why);
        }
        ReviewError::Unknown(match &self.query.folder {
            Some(folder) if !self.query.known_only && !folder.exists() => format!(
                "this machine has no folder or project `{}`. Check the name, or give a commit's hash or a pull request's address",
                folder.display()
            ),
            Some(folder) => format!(
                "{} is not in {kind}. Name a project that is, or give a pull request's address",
                folder.display()
            ),
            None => {
                "no project is named. Name one, or give a commit's hash or a pull request".into()
            }
        })
    }

    /// The repositories around `folders` that may be read. A server looks into none of its own.
    async fn open(&self, mut folders: Vec<PathBuf>) -> Result<Vec<Repository>, ReviewError> {
        folders.retain(|_| !self.store.is_on_server());
        let (projects, known_only) = (blame::projects(self.store).await?, self.query.known_only);
        let may_read = move |folder: &Path| !known_only || project_of(folder, &projects).is_some();
        let open = move |folder: PathBuf| {
            let folder = locate(folder).ok().filter(|it| may_read(it))?;
            Repository::around(&folder).filter(|it| may_read(&it.root))
        };
        Ok(blocking(move || folders.into_iter().filter_map(open).collect()).await)
    }

    /// A commit by its hash, in any recorded project, or else as the record has it.
    async fn commit(&self, here: Option<Repository>, hash: String) -> Result<Target, ReviewError> {
        let look_in = |repositories: Vec<Repository>| {
            let hash = hash.clone();
            blocking(move || repositories.iter().find_map(|it| CommitRange::named(it, &hash).ok()))
        };
        if let Some(range) = look_in(Vec::from_iter(here)).await {
            return Ok(range.into());
        }
        let projects = sessions::project_paths(self.store).await?.into_iter().map(PathBuf::from);
        let projects =
            projects.filter(|it| !self.store.is_on_server() && is_checkout(it)).collect();
        if let Some(range) = look_in(self.open(projects).await?).await {
            return Ok(range.into());
        }
        let query = "select distinct session from commit_calls where tenant = $1";
        let committers = self.store.query(query, &[&self.store.tenant()]).await?.column()?;
        let (mut printed, hash) =
            (evidence::printed_commits(self.store, &committers).await?, hash.to_lowercase());
        printed.retain(|it| it.hash.starts_with(&hash) || hash.starts_with(&it.hash));
        if printed.is_empty() {
            return Err(ReviewError::Unknown(format!(
                "no recorded project or session has a commit `{hash}`. Check the hash, or fetch the commit. For a session's changes, use `annals diff`"
            )));
        }
        Ok(Target {
            title: format!("Commit {}", text::clip(&hash, 7)),
            printed,
            ..Target::default()
        })
    }

    async fn pull_request(
        &self,
        here: Option<Repository>,
        number: u64,
        address: Option<&str>,
    ) -> Result<Target, ReviewError> {
        let all = pull_requests::all(self.store, self.families).await?;
        let local = here.clone();
        let local = blocking(move || local.map(|it| (it.main(), origin(&it.root)))).await;
        let is_of_origin = |address: &str| {
            let origin = local.as_ref().and_then(|it| it.1.as_deref());
            origin.is_some_and(|origin| is_of_remote(address, origin))
        };
        let is_here = |it: &PullRequest| {
            let is_project = |(main, _): &(PathBuf, _)| {
                it.project.as_deref().map(Path::new) == Some(main.as_path())
            };
            local.as_ref().is_some_and(is_project) || is_of_origin(&it.address)
        };
        let numbered = Vec::from_iter(all.iter().filter(|it| it.number == number));
        let meant = numbered.iter().copied().filter(|it| match address {
            Some(address) => it.address.eq_ignore_ascii_case(address),
            None => here.is_none() || is_here(it),
        });
        let addresses = |requests: &[&PullRequest]| {
            String::from_iter(requests.iter().map(|it| format!("\n  {}", it.address)))
        };
        let title = format!("Pull request #{number}");
        match Vec::from_iter(meant)[..] {
            [request] => {
                let repository = match here.filter(|_| is_here(request)) {
                    None => self
                        .open(Vec::from_iter(request.project.as_ref().map(Into::into)))
                        .await?
                        .pop(),
                    here => here,
                };
                let siblings =
                    all.iter().filter(|it| it.project == request.project).cloned().collect();
                Ok(Target { title, ..self.recorded(request, siblings, repository).await? })
            }
            [] => {
                let here = here.filter(|_| address.is_none_or(is_of_origin));
                let merged = blocking(move || {
                    here.and_then(|it| CommitRange::merged(&it, &it.branches(), number))
                });
                let advice = match numbered.is_empty() {
                    true => "Give its branch or its commits".into(),
                    false => format!(
                        "Give its branch, or the address of one of these:{}",
                        addresses(&numbered)
                    ),
                };
                let range = merged.await.ok_or_else(|| {
                    ReviewError::Unknown(format!(
                        "the record has no pull request #{number} of this repository. {advice}"
                    ))
                })?;
                Ok(Target { title, pull_request: address.map(Into::into), ..range.into() })
            }
            ref several => Err(ReviewError::Ambiguous(format!(
                "several pull requests have the number {number}. Give one of these addresses:{}",
                addresses(several)
            ))),
        }
    }

    /// A pull request that the record knows. `siblings` are all those of its project.
    async fn recorded(
        &self,
        request: &PullRequest,
        mut siblings: Vec<PullRequest>,
        repository: Option<Repository>,
    ) -> Result<Target, ReviewError> {
        let Self { store, families, .. } = *self;
        siblings.retain(|it| !it.sessions.is_disjoint(&request.sessions));
        let mut printed =
            evidence::printed_commits(store, &families.members(&request.sessions)).await?;
        pull_requests::find_branches(store, &mut siblings, &printed, families).await?;
        let branch = siblings
            .iter()
            .find(|it| it.address == request.address)
            .and_then(|it| it.branch.clone());
        // Other sessions may have committed to its branch.
        let query = "select session from sessions where tenant = $1 and project = $2 and $3 = any(branches)";
        let others = store
            .query(query, &[&store.tenant(), &request.project, &branch])
            .await?
            .column::<SessionId>()?;
        let others = Vec::from_iter(
            others.into_iter().filter(|it| !request.sessions.contains(&families.top(*it))),
        );
        printed.extend(evidence::printed_commits(store, &others).await?);
        printed.sort_by_key(|it| it.place.at);

        let requests = PullRequests::new(siblings, &printed, families);
        let is_its = |it: &&PrintedCommit| {
            requests.of_step(it.place).is_some_and(|it| it.address == request.address)
        };
        let mut target = Target {
            pull_request: Some(request.address.clone()),
            printed: printed.iter().filter(is_its).cloned().collect(),
            linked: request.sessions.clone(),
            ..Target::default()
        };
        let Some(repository) = repository else { return Ok(target) };

        let (opened, number) = (repository.clone(), request.number);
        let (range, bases) = blocking(move || {
            let branches = opened.branches();
            let tips = branch.map(|name| branches.tips(&name)).unwrap_or_default();
            let open = || {
                CommitRange::between(
                    &opened,
                    String::new(),
                    &branches.default_tips(),
                    tips.first()?,
                )
            };
            (CommitRange::merged(&opened, &branches, number).or_else(open), branches.default_tips())
        })
        .await;
        if range.is_some() {
            return Ok(Target { range, ..target });
        }

        // It was merged without its number, or closed, and its branch is gone.
        let workers =
            target.printed.iter().map(|it| it.place.session).chain(target.linked.iter().copied());
        let cards = sessions::cards(store, &Vec::from_iter(workers)).await?;
        let (opened, since) =
            (repository.clone(), cards.iter().map(|it| it.started_at).min().unwrap_or(request.at));
        let (commits, changes) = blocking(move || {
            let mut commits = opened.commits_behind(&bases, since);
            commits.truncate(MAX_CANDIDATES);
            let changes = opened.changes_of(&commits, |_| true);
            (commits, changes)
        })
        .await;
        let changes = changes.map_err(ReviewError::Git)?;
        let (mut traced, _) =
            evidence::gather(store, &repository, commits, changes, Vec::new()).await?;
        traced.retain(|it| requests.of_commit(it) == Some(request.address.as_str()));
        let hashes = Vec::from_iter(target.printed.iter().map(|it| it.hash.clone()));
        target.range = blocking(move || {
            let mut commits = Vec::from_iter(traced.into_iter().map(|it| it.commit));
            let mut note = "Its branch is gone, so these are the commits of the base branch that hold its sessions' work.";
            if commits.is_empty() {
                commits.extend(hashes.iter().filter_map(|hash| repository.commit(hash)));
                note = "Its branch is gone, so these are the commits that its sessions made.";
            }
            Some(CommitRange { notes: vec![note.into()], ..CommitRange::of(&repository, String::new(), commits)? })
        })
        .await;
        Ok(target)
    }
}

/// Whether the pull request at `address` is of the repository that git reaches at `remote`.
fn is_of_remote(address: &str, remote: &str) -> bool {
    let mut parts = remote.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    parts.next().zip(parts.next()).is_some_and(|(name, owner)| {
        address.to_lowercase().contains(&format!("/{owner}/{name}/").to_lowercase())
    })
}
