//! A root session and the agents that work under it.

use annals_agents::{
    Question,
    definitions::{AgentTeam, COORDINATOR, TeamMember, Teams},
    teamwork::org::AgentOrg,
};
use annals_domain::{Fact, SessionId, Timestamp, text};
use annals_projections::{agents, sessions::Session, timeline, usage::Totals};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    App, Home, Result, context::Freshness, environment, folders::NamesFolders, format, json,
    steps::MaskedStep,
};

const MAX_NAME_CHARS: usize = 32;
const MESSAGE_KINDS: [&str; 5] =
    ["message_queued", "prompt_submitted", "message_received", "assistant_spoke", "turn_ended"];
const ACTION_KINDS: [&str; 2] = ["tool_called", "notice_given"];

/// The agents of one root session.
pub struct AgentTree {
    /// The org that the root made, if it made one.
    pub org: Option<AgentOrg>,
    /// The root, and then each after the one who started it.
    pub members: Vec<Member>,
    /// What they used together.
    pub totals: Totals,
}

/// One agent in an [`AgentTree`].
pub struct Member {
    /// What the others call it.
    pub name: String,
    /// Its depth under the root.
    pub depth: usize,
    /// The definition or the CLI that it runs.
    pub agent: String,
    /// Its session.
    pub session: Session,
    /// What it waits for a person to answer.
    pub question: Option<Question>,
    /// Whether it belongs to the org. Being started by a member is not enough.
    pub in_org: bool,
}

impl AgentTree {
    /// The tree under `root`. It has no members if there is no such session.
    pub async fn of(app: &App, root: SessionId) -> Result<Self> {
        let (store, device, prices) =
            (app.store(Freshness::Recorded).await?, app.device, app.prices()?);
        let org = agents::orgs(store).await?.into_iter().find(|org| org.root == root);
        let (mut members, mut totals) = (Vec::new(), Totals::default());
        let masker = app.masker(false).await?;
        for (depth, mut session) in agents::tree(store, root, prices).await? {
            session.mask_folders(&masker);
            let state = annals_agents::state(store, device, session.id).await?;
            let name = match state.as_ref().and_then(|state| state.worker_name()) {
                Some(name) => name.into(),
                None if depth == 0 => COORDINATOR.into(),
                None => text::one_line(format::title(&session), MAX_NAME_CHARS),
            };
            let (agent, question) =
                state.map(|it| (it.options.agent, it.question)).unwrap_or_default();
            let in_org =
                org.as_ref().is_some_and(|it| depth == 0 || it.members.contains(&session.id));
            totals.merge(&session.totals);
            let agent = agent.unwrap_or_else(|| session.agent.clone());
            members.push(Member { name, depth, agent, session, question, in_org });
        }
        Ok(Self { org, members, totals })
    }

    /// The tree of each org, the newest first.
    pub async fn of_orgs(app: &App) -> Result<Vec<Self>> {
        let mut trees = Vec::new();
        for org in orgs(app).await? {
            trees.push(Self::of(app, org.root).await?);
        }
        Ok(trees)
    }

    /// The org's name, or else the root's title.
    pub fn title(&self) -> &str {
        let root = self.members.first().map(|root| format::title(&root.session));
        self.org.as_ref().map(|org| org.name.as_str()).or(root).unwrap_or_default()
    }

    /// `waiting` or `running` if any member is, and otherwise the root's state.
    pub fn state(&self, now: Timestamp) -> String {
        let waiting = self.members.iter().find(|it| it.question.is_some());
        let running = || self.members.iter().find(|it| it.session.status(now).is_under_way());
        waiting
            .or_else(running)
            .or(self.members.first())
            .map(|it| it.state(now))
            .unwrap_or_default()
    }

    /// What they all did, or only said, the latest first and each with its member's index: `limit`
    /// after the `skipped`. Also says whether there is more.
    pub async fn timeline(
        &self,
        app: &App,
        only_messages: bool,
        reveal: bool,
        skipped: i64,
        limit: i64,
    ) -> Result<(Vec<(usize, MaskedStep)>, bool)> {
        let (store, masker) = (&app.log, app.masker(reveal).await?);
        let ids = Vec::from_iter(self.members.iter().map(|it| it.session.id));
        let kinds = [&MESSAGE_KINDS[..], if only_messages { &[] } else { &ACTION_KINDS }].concat();
        let mut moments = agents::activity(store, &ids, &kinds, skipped, limit + 1).await?;
        let has_more = moments.len() as i64 > limit && moments.pop().is_some();
        let places = Vec::from_iter(moments.iter().map(|it| it.place));
        let mut steps = Vec::new();
        for (moment, mut step) in moments.iter().zip(timeline::load(store, &places).await?) {
            // A preview leaves out to whom a message went.
            if matches!(
                step.fact,
                Fact::MessageQueued | Fact::MessageReceived | Fact::PromptSubmitted
            ) {
                step.load_whole(store).await?;
            }
            steps.extend(
                ids.iter()
                    .position(|id| *id == moment.session)
                    .map(|it| (it, MaskedStep::new(step, &masker))),
            );
        }
        Ok((steps, has_more))
    }

    /// The tree as JSON.
    pub fn report(self, now: Timestamp) -> AgentTreeReport {
        let member = |it: Member| MemberReport {
            state: it.state(now),
            name: it.name,
            depth: it.depth,
            agent: it.agent,
            in_org: it.in_org,
            session: json::Session::new(it.session, now),
        };
        AgentTreeReport {
            id: self.org.as_ref().map(|org| org.id),
            name: self.org.as_ref().map(|org| org.name.clone()),
            root: self.members.first().map(|root| root.session.id),
            state: self.state(now),
            cost_usd: self.totals.cost_usd(),
            tokens: self.totals.tokens.into(),
            members: self.members.into_iter().map(member).collect(),
        }
    }
}

/// The orgs, the newest first.
pub async fn orgs(app: &App) -> Result<Vec<AgentOrg>> {
    Ok(agents::orgs(app.store(Freshness::Recorded).await?).await?)
}

/// The org that has this name or id.
pub async fn find_org(app: &App, name: &str) -> Result<Option<AgentOrg>> {
    Ok(annals_agents::teamwork::org::named(app.store(Freshness::Recorded).await?, name).await?)
}

/// The id and name of the org that `session` belongs to.
pub async fn org_of(app: &App, session: SessionId) -> Result<Option<(Uuid, String)>> {
    Ok(agents::org_of(app.store(Freshness::Recorded).await?, session).await?)
}

/// Whether any agent has worked under `session`.
pub async fn has_workers(app: &App, session: SessionId) -> Result<bool> {
    Ok(agents::has_workers(app.store(Freshness::Recorded).await?, session).await?)
}

/// The sessions that work under `root`, at any depth.
pub async fn under(app: &App, root: SessionId) -> Result<Vec<SessionId>> {
    let mut family = agents::family(app.store(Freshness::Recorded).await?, root).await?;
    family.retain(|session| *session != root);
    Ok(family)
}

/// The teams that are defined, and what is wrong with any that cannot be used.
pub fn teams(home: &Home) -> Teams {
    Teams::load(&home.paths, environment().home.as_deref())
}

/// The JSON of `team`, with whom each post `reaches`.
pub fn team_preview(team: &AgentTeam) -> Value {
    let mut preview = json!(team);
    for (index, post) in team.members.iter().enumerate() {
        preview["posts"][index]["reaches"] =
            team.reachable(post).iter().map(|to| to.name.as_str()).collect();
    }
    preview
}

/// The depth of each member of `team` under its coordinator.
pub fn team_depths(team: &AgentTeam) -> Vec<usize> {
    let manager = |post: &&TeamMember| team.member(post.manager.as_ref()?);
    team.members.iter().map(|post| std::iter::successors(Some(post), manager).count() - 1).collect()
}

impl Member {
    /// `waiting`, or else its session's status.
    pub fn state(&self, now: Timestamp) -> String {
        match self.question {
            Some(_) => "waiting".into(),
            None => format::variant(&self.session.status(now)),
        }
    }
}

/// A root session and all who work under it.
#[derive(Serialize, ToSchema)]
pub struct AgentTreeReport {
    /// The org's id, if the root founded one.
    id: Option<Uuid>,
    /// The org's name.
    name: Option<String>,
    #[schema(value_type = Option<Uuid>)]
    root: Option<SessionId>,
    /// `waiting` or `running` if any member is, and else the root's.
    state: String,
    /// The cost of all members together.
    cost_usd: Option<f64>,
    tokens: json::Tokens,
    /// The root, and then each after the one who started it.
    members: Vec<MemberReport>,
}

#[derive(Serialize, ToSchema)]
struct MemberReport {
    name: String,
    depth: usize,
    agent: String,
    /// `waiting`, or else the session's `status`.
    state: String,
    in_org: bool,
    session: json::Session,
}
