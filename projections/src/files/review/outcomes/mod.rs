//! What spending led to: commits, pull requests and lines that last.

mod projects;
mod repository;
mod types;

use std::{
    cmp::{Ordering, Reverse},
    collections::{BTreeMap, BTreeSet, HashMap},
};

use annals_domain::{SessionId, pricing::PriceTable};
use annals_eventstore::Store;

pub use self::types::{CommitCost, CommitState, Outcomes, PullRequestCost, Share, Survival};
use super::{
    ReviewError, evidence,
    families::Families,
    pull_requests::{self, PullRequest, PullRequests},
};
use crate::{
    Filter,
    calendar::Zone,
    files::{
        Masker,
        blame::{TouchLocation, authors},
    },
    sessions,
    usage::{self, Dimension, Totals},
};

/// What the use that passes `filter` led to, whenever that was committed.
pub async fn outcomes(
    store: &Store,
    filter: &Filter,
    prices: &PriceTable,
) -> Result<Outcomes, ReviewError> {
    let families = Families::load(store).await?;
    let report = usage::report(store, filter, &[Dimension::Session], prices, Zone::System).await?;
    let (mut spent, mut spenders) = (BTreeMap::<_, Totals>::new(), BTreeSet::new());
    for group in &report.groups {
        let Ok(session) = group.keys.concat().parse() else { continue };
        spenders.insert(session);
        spent.entry(families.top(session)).or_default().merge(&group.totals);
    }
    let cards = sessions::cards(store, &Vec::from_iter(spent.keys().copied())).await?;
    let (projects, all_requests) = tokio::try_join!(
        projects::of(store, &cards, &families),
        pull_requests::all(store, &families),
    )?;
    let (mut outcomes, mut fates) = (Outcomes::default(), BTreeMap::new());
    let (mut sharing, mut announced) = (Sharing::default(), Vec::new());
    for project in &projects {
        let members = families.members(&project.sessions);
        let printed = evidence::printed_commits(store, &members).await?;
        let is_its = |it: &&PullRequest| project.recorded_as.contains(&it.project);
        let mut requests = Vec::from_iter(all_requests.iter().filter(is_its).cloned());
        pull_requests::find_branches(store, &mut requests, &printed, &families).await?;
        let requests = PullRequests::new(requests, &printed, &families);
        if let Some(repository) = &project.repository {
            let (commits, lines) = repository::trace(
                store,
                repository,
                (&members, &families),
                &requests.all,
                project.since,
            )
            .await?;
            commits.into_iter().for_each(|commit| sharing.add_commit(project, commit, &requests));
            let is_own =
                |place: &TouchLocation| project.sessions.contains(&families.top(place.session));
            fates.extend(lines.into_iter().filter(|(place, _)| is_own(place)));
        } else {
            outcomes.projects_without_git += usize::from(project.path.is_some());
        }
        announced.extend(printed.iter().map(|it| {
            let commit = CommitCost {
                hash: it.hash.clone(),
                subject: it.subject.clone(),
                project: project.path.clone(),
                at: it.place.at,
                state: CommitState::NotFound,
                pull_request: requests.of_step(it.place).map(|it| it.address.clone()),
                share: Share::default(),
            };
            (families.top(it.place.session), commit)
        }));
    }
    sharing.add_printed(announced);
    for (session, used) in &spent {
        outcomes.total.add(&Share::of(*session, used, 1.0));
        if !sharing.charge(*session, used) {
            outcomes.no_commit.add(&Share::of(*session, used, 1.0));
        }
    }
    outcomes.commits = sharing.commits;
    let in_time =
        |at| filter.since.is_none_or(|it| it <= at) && filter.until.is_none_or(|it| at < it);
    fates.retain(|place: &TouchLocation, _| spenders.contains(&place.session) && in_time(place.at));
    outcomes.lines = by_author(store, fates, filter.model.as_deref()).await?;
    outcomes.total.cost_usd = report.totals.cost_usd();
    outcomes.finish(&mut Masker::new(store, false).await?);
    Ok(outcomes)
}

/// Shares sessions' costs among commits.
#[derive(Default)]
struct Sharing {
    commits: Vec<CommitCost>,
    /// For each session, the indices of its commits, each with its lines there if it has any.
    parts: HashMap<SessionId, Vec<(usize, Option<usize>)>>,
}

impl Sharing {
    fn add_commit(
        &mut self,
        project: &projects::Project,
        mut shared: repository::SharedCommit,
        requests: &PullRequests,
    ) {
        shared.lines.retain(|session, _| project.sessions.contains(session));
        if shared.lines.is_empty() {
            return;
        }
        for (session, lines) in shared.lines {
            self.parts.entry(session).or_default().push((self.commits.len(), lines));
        }
        let numbered = shared.number.map(|number| {
            let known = requests.all.iter().find(|it| it.number == number);
            known.map_or(format!("#{number}"), |it| it.address.clone())
        });
        let pull_request = numbered.or_else(|| requests.of_commit(&shared.traced).map(Into::into));
        let commit = shared.traced.commit;
        self.commits.push(CommitCost {
            hash: commit.hash,
            subject: commit.subject,
            project: project.path.clone(),
            at: commit.authored_at,
            state: if shared.is_merged { CommitState::Merged } else { CommitState::Unmerged },
            pull_request,
            share: Share::default(),
        });
    }

    /// Falls back on what git printed, for the sessions that have no commit on any branch.
    fn add_printed(&mut self, printed: Vec<(SessionId, CommitCost)>) {
        let (found, mut seen) = (BTreeSet::from_iter(self.parts.keys().copied()), BTreeSet::new());
        // An amended commit is printed again, and only its last form counts.
        for (session, commit) in printed.into_iter().rev() {
            if !found.contains(&session) && seen.insert((session, commit.subject.clone())) {
                self.parts.entry(session).or_default().push((self.commits.len(), None));
                self.commits.push(commit);
            }
        }
    }

    /// Shares what `session` used among its commits, by their lines. One that has none of its lines
    /// counts as an average one. Returns whether it has any commit.
    fn charge(&mut self, session: SessionId, used: &Totals) -> bool {
        let Some(parts) = self.parts.get(&session) else { return false };
        let known = Vec::from_iter(parts.iter().filter_map(|(_, lines)| *lines));
        let average = known.iter().sum::<usize>().max(1) as f64 / known.len().max(1) as f64;
        for (index, lines) in parts {
            let fraction = lines.map_or(1.0, |lines| lines as f64 / average) / parts.len() as f64;
            self.commits[*index].share.add(&Share::of(session, used, fraction));
        }
        true
    }
}

/// Adds up `fates` by agent and model. `model` is as in a [`Filter`].
async fn by_author(
    store: &Store,
    fates: BTreeMap<TouchLocation, Survival>,
    model: Option<&str>,
) -> Result<Vec<Survival>, ReviewError> {
    let authors = authors(store, fates.keys().copied().collect(), false).await?;
    let is_wanted = |name: &str| {
        model.is_none_or(|it| {
            it.strip_prefix('=') == Some(name) || name.to_lowercase().contains(&it.to_lowercase())
        })
    };
    let mut sums = BTreeMap::new();
    for (place, fate) in fates.into_iter().filter(|(_, fate)| fate.written > 0) {
        let Some(author) = authors.get(&place.position) else { continue };
        let (agent, model) = (author.agent.clone().unwrap_or_default(), author.model.clone());
        if is_wanted(model.as_deref().unwrap_or_default()) {
            let sum = sums.entry((agent.clone(), model.clone())).or_insert(Survival {
                agent,
                model,
                ..Survival::default()
            });
            sum.written += fate.written;
            sum.committed += fate.committed;
            sum.merged += fate.merged;
            sum.surviving += fate.surviving;
        }
    }
    let mut sums = Vec::from_iter(sums.into_values());
    sums.sort_by_key(|it| Reverse(it.written));
    Ok(sums)
}

impl Outcomes {
    /// Masks the commits, adds them up by pull request, and puts both in order.
    fn finish(&mut self, masker: &mut Masker) {
        let mut requests = BTreeMap::new();
        for commit in &mut self.commits {
            let texts = commit.project.iter_mut().chain(&mut commit.pull_request);
            texts.chain([&mut commit.subject]).for_each(|text| *text = masker.show(text));
            let Some(pull_request) = commit.pull_request.clone() else {
                self.no_pull_request.add(&commit.share);
                continue;
            };
            let (project, share) = (commit.project.clone(), Share::default());
            let sum = requests.entry((project.clone(), pull_request.clone()));
            let sum = sum.or_insert(PullRequestCost { pull_request, project, commits: 0, share });
            sum.commits += 1;
            sum.share.add(&commit.share);
        }
        self.pull_requests = requests.into_values().collect();
        let costliest =
            |a: &Share, b: &Share| b.cost_usd.partial_cmp(&a.cost_usd).unwrap_or(Ordering::Equal);
        self.commits.sort_by(|a, b| costliest(&a.share, &b.share));
        self.pull_requests.sort_by(|a, b| costliest(&a.share, &b.share));
        [&mut self.total, &mut self.no_commit, &mut self.no_pull_request]
            .into_iter()
            .for_each(Share::settle);
    }
}
