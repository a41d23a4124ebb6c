//! Makes the cards of the sessions that the sharing plan allows.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use annals_domain::{
    Relation, SessionId, TenantId,
    secrets::KnownSecrets,
    team::{self, Policy, ShareCandidate, SharedSession},
    text,
};
use annals_projections::{
    Filter,
    calendar::Zone,
    sessions::{self, Session, Status},
    usage::{self, Certainty, Dimension},
};
use chrono::{NaiveDate, Offset, Utc};

use super::{Client, account, workspaces::workspace_tag};
use crate::{
    Result,
    error::blocking,
    wire::{Card, Day, Figures, tag},
};

const MAX_FIELD_CHARS: usize = 200;
/// A masked secret still shows its issuer and last characters, so such words are removed whole.
const MASK: char = '•';

/// The sessions of this machine, and which of them may leave.
pub(super) struct SharingPlan {
    pub person: TenantId,
    pub releases: Vec<SharedSession>,
    pub sessions: HashMap<SessionId, Session>,
    policy: Policy,
    candidates: Vec<ShareCandidate>,
    /// The project's name, for each session that began in an allowed workspace.
    projects: HashMap<SessionId, String>,
}

impl SharingPlan {
    /// The sessions that an allowed workspace admits, whatever their access, with their projects.
    pub fn admitted(&self) -> impl Iterator<Item = (&ShareCandidate, &str)> {
        self.covered().filter(|(candidate, _)| self.policy.workspace_of(candidate).is_some())
    }

    /// By project, how many sessions in the allowed workspaces were withdrawn.
    pub fn held_back(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for (_, project) in self.covered().filter(|(it, _)| self.policy.workspace_of(it).is_none())
        {
            *counts.entry(project.into()).or_default() += 1;
        }
        counts
    }

    fn covered(&self) -> impl Iterator<Item = (&ShareCandidate, &str)> {
        let tops = self.candidates.iter().filter(|it| !it.forgotten && !is_sub_agent(it.parent));
        tops.filter_map(|it| Some((it, self.projects.get(&it.session)?.as_str())))
    }

    /// A secret in a project's name is redacted on its cards, and they are withdrawn by that name.
    fn is_withdrawn(&self, release: &SharedSession, card: &Card) -> bool {
        let exceptions = self.policy.exceptions.get(&release.workspace);
        exceptions.is_some_and(|it| it.tags.contains(&tag(self.person, &card.project)))
    }
}

fn is_sub_agent(parent: Option<(SessionId, Relation)>) -> bool {
    matches!(parent, Some((_, Relation::SubAgent)))
}

/// `path` with the links in it followed, as far as it still exists.
pub(super) fn resolve_links(path: &Path) -> PathBuf {
    // A recorded path must not make us call another machine, or depend on where we run.
    let is_remote =
        path.as_os_str().as_encoded_bytes().iter().take(2).all(|byte| b"/\\".contains(byte));
    let mut above = path.ancestors().filter(|_| path.is_absolute() && !is_remote);
    let resolved = above.find_map(|start| {
        let rest = path.strip_prefix(start).ok()?.components();
        Some(start.canonicalize().ok()?.components().chain(rest).collect())
    });
    resolved.unwrap_or_else(|| path.into())
}

impl Client {
    pub(super) async fn plan(&self, policy: &Policy) -> Result<SharingPlan> {
        annals_projections::catch_up(&self.store).await?;
        let (sessions, policy) = (sessions::all_cards(&self.store).await?, policy.clone());
        let person = account(&self.paths)?.person;
        blocking(move || {
            let (mut names, mut projects) = (HashMap::new(), HashMap::new());
            let mut resolved = HashMap::<String, String>::new();
            let mut resolve = |path: &String| {
                let follow =
                    |path: &String| resolve_links(Path::new(path)).to_string_lossy().into();
                resolved.entry(path.clone()).or_insert_with_key(follow).clone()
            };
            let candidates = Vec::from_iter(sessions.iter().map(|session| {
                // A sub-agent's project is its parent's, wherever it worked.
                let project = if is_sub_agent(session.parent) {
                    &session.own_project
                } else {
                    &session.project
                };
                let is_linked = session.worktree.is_some() && session.worktree != *project;
                let mut candidate = ShareCandidate {
                    session: session.id,
                    parent: session.parent,
                    folder: session.folder.as_ref().map(&mut resolve),
                    repository: project.as_ref().filter(|_| is_linked).map(&mut resolve),
                    tags: Vec::new(),
                    forgotten: session.forgotten,
                };
                if policy.covers(&candidate) {
                    let folder = project.as_deref().unwrap_or_default();
                    let name = names.entry(folder).or_insert_with(|| project_name(folder));
                    candidate.tags = vec![tag(person, session.id), tag(person, &name)];
                    projects.insert(session.id, name.clone());
                }
                candidate
            }));
            let releases = team::plan(&policy, &candidates);
            let sessions = sessions.into_iter().map(|it| (it.id, it)).collect();
            SharingPlan { person, releases, sessions, policy, candidates, projects }
        })
        .await
    }

    pub(super) async fn cards(&self, planned: &SharingPlan) -> Result<Vec<Card>> {
        let SharingPlan { releases, sessions, projects, .. } = planned;
        if releases.is_empty() {
            return Ok(Vec::new());
        }
        let known = annals_projections::known_secrets(&self.store).await?.with_keys(&self.keys()?);
        let clean = |field: &str| clean(&known, field);
        let mut days = self.days(releases).await?;
        let (person, folders) = (planned.person, planned.policy.workspaces.clone());
        let tagged = folders.into_iter().map(move |it| (it.clone(), workspace_tag(person, &it)));
        let workspaces: HashMap<_, _> = blocking(move || tagged.collect()).await?;

        let cards = releases.iter().filter_map(|release| {
            let (top, parts) =
                (&sessions[&release.session()], release.parts.iter().map(|part| &sessions[part]));
            let is_running = parts.clone().any(|part| part.status(Utc::now()).is_under_way());
            let status = if is_running { Status::Running } else { top.status(Utc::now()) };
            let mut days = days.remove(&top.id).unwrap_or_default();
            let first = days.keys().next().map_or(top.started_at.date_naive(), |(day, _)| *day);
            busiest(&mut days, first).sessions = 1;
            let models =
                std::collections::BTreeSet::from_iter(parts.clone().flat_map(|part| &part.models));
            let card = Card {
                session: top.id,
                digest: String::new(),
                access: release.access,
                agent: clean(&top.agent),
                title: Some(clean(&top.title))
                    .filter(|title| release.with_title && !title.is_empty()),
                project: clean(projects.get(&top.id).map_or("", String::as_str)),
                branch: top.branch.as_deref().map(clean),
                models: models.into_iter().map(|model| clean(model)).collect(),
                status: serde_json::json!(status).as_str().unwrap_or_default().into(),
                steps: parts.clone().map(|part| part.steps).sum(),
                started_at: top.started_at,
                updated_at: parts.map(|part| part.updated_at).max().unwrap_or(top.updated_at),
                days: days
                    .into_iter()
                    .map(|((day, model), figures)| Day { day, model: clean(&model), figures })
                    .collect(),
                workspace: workspaces.get(&release.workspace).copied(),
            };
            let digest = blake3::hash(serde_json::json!(card).to_string().as_bytes());
            let card = Card { digest: digest.to_hex()[..32].into(), ..card };
            (!planned.is_withdrawn(release, &card)).then_some(card)
        });
        Ok(cards.collect())
    }

    /// By session, with its sub-agents' use.
    async fn days(&self, releases: &[SharedSession]) -> Result<HashMap<SessionId, Days>> {
        let tops = releases.iter().flat_map(|it| it.parts.iter().map(|part| (*part, it.session())));
        let (tops, mut days) =
            (HashMap::<_, _>::from_iter(tops), HashMap::<SessionId, Days>::new());
        let by = [Dimension::Session, Dimension::Day, Dimension::Model];
        let report = usage::report(
            &self.store,
            &Filter::default(),
            &by,
            &self.prices,
            Zone::Fixed(Utc.fix()),
        )
        .await?;
        for group in report.groups {
            let top = group.keys[0].parse().ok().and_then(|session: SessionId| tops.get(&session));
            let Some((top, day)) = top.zip(group.keys[1].parse().ok()) else { continue };
            let figures =
                days.entry(*top).or_default().entry((day, group.keys[2].clone())).or_default();
            figures.prompts += group.totals.prompts;
            figures.tool_calls += group.totals.tool_calls;
            figures.tokens += group.totals.tokens;
            figures.cost_usd += group.totals.cost_usd().unwrap_or_default();
            figures.is_partial |= !group.totals.unpriced_models.is_empty()
                || group.totals.certainty() > Certainty::Estimated;
        }
        let parts = Vec::from_iter(tops.keys().copied());
        for (session, day, risky) in sessions::risky_commands_by_day(&self.store, &parts).await? {
            busiest(days.entry(tops[&session]).or_default(), day).risky_commands += risky;
        }
        Ok(days)
    }
}

fn clean(known: &KnownSecrets, field: &str) -> String {
    let field = known.remove_from_cut_line(field);
    let words = field.split(' ').map(|word| {
        if word.contains(MASK) && word.chars().count() > 1 { "[redacted]" } else { word }
    });
    text::one_line(&Vec::from_iter(words).join(" "), MAX_FIELD_CHARS)
}

type Days = BTreeMap<(NaiveDate, String), Figures>;

/// The figures of the model that was used most on `day`.
fn busiest(days: &mut Days, day: NaiveDate) -> &mut Figures {
    let of_day = days.iter().filter(|((known, _), _)| *known == day);
    let model = of_day
        .max_by_key(|(_, figures)| figures.tokens.total())
        .map(|((_, model), _)| model.clone());
    days.entry((day, model.unwrap_or_default())).or_default()
}

fn project_name(folder: &str) -> String {
    let top = Some(Path::new(folder))
        .filter(|top| top.is_absolute() && annals_workspace::is_checkout(top));
    team::project_name(top.and_then(annals_workspace::origin).as_deref(), folder)
}
