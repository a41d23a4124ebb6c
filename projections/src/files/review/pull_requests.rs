//! The pull requests that the record knows, and the work that belongs to each.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use annals_domain::{SessionId, Timestamp};
use annals_eventstore::{Result, Store};
use annals_workspace::USUAL_BASES;

use super::{
    evidence::{PrintedCommit, TracedCommit},
    families::Families,
};
use crate::{
    files::{blame::TouchLocation, commits},
    sessions,
};

/// A pull request that a session opened or was linked to.
#[derive(Clone)]
pub(super) struct PullRequest {
    pub address: String,
    pub number: u64,
    /// The project of the first such session.
    pub project: Option<String>,
    /// That session.
    opener: SessionId,
    /// When that was.
    pub at: Timestamp,
    /// All such sessions, with their parents in place of sub-agents.
    pub sessions: BTreeSet<SessionId>,
    /// The branch that it was opened from, once [`find_branches`] has run and if the record says.
    pub branch: Option<String>,
}

/// The address of a pull request without whatever follows its number, and that number.
pub(super) fn parse_address(text: &str) -> Option<(&str, u64)> {
    let text =
        Some(text.trim()).filter(|it| it.starts_with("https://") || it.starts_with("http://"))?;
    let mut marks = ["/pull/", "/merge_requests/", "/pull-requests/", "/pulls/"].into_iter();
    let start = marks.find_map(|mark| Some(text.rfind(mark)? + mark.len()))?;
    let end = start + text[start..].bytes().take_while(u8::is_ascii_digit).count();
    Some((&text[..end], text[start..end].parse().ok()?)).filter(|it| !it.0.contains(' '))
}

/// The number of the pull request that a commit merged, by the subjects that GitHub writes.
pub(super) fn merged_number(subject: &str) -> Option<u64> {
    let merged = subject.strip_prefix("Merge pull request #").and_then(|it| it.split(' ').next());
    merged.or_else(|| Some(subject.strip_suffix(')')?.rsplit_once("(#")?.1))?.parse().ok()
}

/// Every pull request in the record, oldest first.
pub(super) async fn all(store: &Store, families: &Families) -> Result<Vec<PullRequest>> {
    let linked = "select at, session, label from landmarks
        where tenant = $1 and kind = 'pull_request_linked' and standing = 0 and label is not null";
    let mut links =
        store.query(linked, &[&store.tenant()]).await?.all::<(Timestamp, SessionId, String)>()?;
    let opened = "select a.session, l.position, a.position content_position, a.at, l.facts::json ->> 'call' as call
        from audit_commands a, lateral (select * from ledger where tenant = $1 and position = a.position limit 1) l
        where a.tenant = $1 and a.programs && array['gh', 'glab'] and (a.is_cut or a.command ~ '[pm]r +create')";
    for call in commits::finished_calls(store, opened, &[&store.tenant()]).await? {
        if call.command.contains("r create") {
            let addresses = call.output.lines().filter(|line| parse_address(line).is_some());
            links.extend(addresses.map(|line| (call.place().at, call.session, line.into())));
        }
    }
    links.sort();
    let cards = sessions::cards(store, &Vec::from_iter(links.iter().map(|it| it.1))).await?;
    let projects = HashMap::<_, _>::from_iter(cards.into_iter().map(|it| (it.id, it.project)));
    let mut found = BTreeMap::new();
    for (at, session, text) in &links {
        let Some((address, number)) = parse_address(text) else { continue };
        let request = found.entry(address.to_lowercase()).or_insert_with(|| PullRequest {
            address: address.into(),
            number,
            project: projects.get(session).cloned().flatten(),
            opener: *session,
            at: *at,
            sessions: BTreeSet::new(),
            branch: None,
        });
        request.sessions.insert(families.top(*session));
    }
    let mut found = Vec::from_iter(found.into_values());
    found.sort_by_key(|it| it.at);
    Ok(found)
}

/// Every pull request in the record, oldest first: its address, and when and by whom it was opened.
pub async fn opened_pull_requests(store: &Store) -> Result<Vec<(String, Timestamp, SessionId)>> {
    let families = Families::load(store).await?;
    let all = all(store, &families).await?.into_iter();
    Ok(all.map(|it| (it.address, it.at, families.top(it.opener))).collect())
}

/// The pull requests of one project, with the commits that their sessions made.
pub(super) struct PullRequests<'a> {
    pub all: Vec<PullRequest>,
    printed: HashMap<SessionId, Vec<&'a PrintedCommit>>,
    families: &'a Families,
}

/// Finds the branch of each of `requests`: that of the commit which its session had just made, or
/// else the one that the session was on.
pub(super) async fn find_branches(
    store: &Store,
    requests: &mut [PullRequest],
    printed: &[PrintedCommit],
    families: &Families,
) -> Result<()> {
    let entered = "select label from ledger
        where tenant = $1 and session = $2 and kind = 'branch_entered' and label is not null and at <= $3
        order by clock desc, line desc limit 1";
    let mut last_opened = HashMap::new();
    for request in requests {
        let top = families.top(request.opener);
        let span = last_opened.insert(top, request.at).unwrap_or_default()..=request.at;
        let is_own = |it: &&PrintedCommit| {
            span.contains(&it.place.at) && families.top(it.place.session) == top
        };
        let branch = match printed.iter().rfind(is_own) {
            Some(commit) => Some(commit.branch.clone()),
            None => store
                .query(entered, &[&store.tenant(), &request.opener, &request.at])
                .await?
                .first_value()?,
        };
        request.branch =
            branch.filter(|it: &String| !USUAL_BASES.contains(&&**it) && !it.ends_with("HEAD"));
    }
    Ok(())
}

impl<'a> PullRequests<'a> {
    pub fn new(
        all: Vec<PullRequest>,
        commits: &'a [PrintedCommit],
        families: &'a Families,
    ) -> Self {
        let mut printed = HashMap::<_, Vec<_>>::new();
        for commit in commits {
            printed.entry(families.top(commit.place.session)).or_default().push(commit);
        }
        Self { all, printed, families }
    }

    /// The one for which something was done: that of the branch to which its session next
    /// committed, or else the one that the session next opened, or had opened last.
    pub fn of_step(&self, place: TouchLocation) -> Option<&PullRequest> {
        let top = self.families.top(place.session);
        let next = self.printed.get(&top).into_iter().flatten().find(|it| it.place.at >= place.at);
        let branch = next.map(|it| &it.branch);
        let mut fitting = Vec::from_iter(
            self.all.iter().filter(|it| branch.is_some() && it.branch.as_ref() == branch),
        );
        if fitting.is_empty() {
            let may_fit = |it: &&PullRequest| branch.is_none() || it.branch.is_none();
            fitting.extend(self.all.iter().filter(|it| it.sessions.contains(&top)).filter(may_fit));
        }
        fitting.iter().find(|it| it.at >= place.at).or(fitting.last()).copied()
    }

    /// The address of the one for which most of the agents' work in `commit` was done.
    pub fn of_commit(&self, commit: &TracedCommit) -> Option<&str> {
        let mut lines = BTreeMap::<_, usize>::from_iter(commit.maker.map(|it| (it, 1)));
        for ((place, ..), count) in commit.work() {
            *lines.entry(place).or_default() += count;
        }
        let mut votes = BTreeMap::<_, usize>::new();
        for (place, count) in lines {
            *votes.entry(self.of_step(place).map(|it| it.address.as_str())).or_default() += count;
        }
        votes.into_iter().max_by_key(|(_, count)| *count)?.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_request_is_recognised_in_an_address_and_in_a_subject() {
        let address = "https://github.com/ada/shop/pull/7";
        assert_eq!(parse_address(&format!(" {address}/files#top")), Some((address, 7)));
        assert_eq!(
            parse_address("https://gitlab.com/a/b/-/merge_requests/12").map(|it| it.1),
            Some(12)
        );
        for other in [
            "https://github.com/ada/shop/pull/new/tax",
            "see https://x/pull/7",
            "javascript:/pull/7",
        ] {
            assert_eq!(parse_address(other), None, "{other}");
        }
        let subjects =
            ["Tax (#7)", "Merge pull request #8 from a/b", "Revert \"Tax (#7)\"", "Fix #7"];
        assert_eq!(subjects.map(merged_number), [Some(7), Some(8), None, None]);
    }
}
