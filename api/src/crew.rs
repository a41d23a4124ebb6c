//! A root session and all who work under it, for the pages and the command line alike.

use annals_agents::{
    Question, RunState,
    definitions::{AgentTeam, COORDINATOR, TeamMember},
    teamwork::org::AgentOrg,
};
use annals_domain::{DeviceId, Fact, SessionId, Timestamp, pricing::PriceTable, text};
use annals_eventstore::{Result, Store};
use annals_projections::{
    agents,
    sessions::{self, Session, Status},
    timeline::{self, Step},
    usage::Totals,
};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{format, wire};

const MAX_NAME_CHARS: usize = 32;
const SAID: [&str; 5] =
    ["message_queued", "prompt_submitted", "message_received", "assistant_spoke", "turn_ended"];
const DONE: [&str; 2] = ["tool_called", "notice_given"];

/// The agents of one root session.
pub struct Crew {
    /// The org that the root made, if it made one.
    pub org: Option<AgentOrg>,
    /// The root, and then each after the one who started it.
    pub members: Vec<Member>,
    /// What they used together.
    pub totals: Totals,
}

/// One of a [`Crew`].
pub struct Member {
    /// What the others call it.
    pub name: String,
    /// How many are above it.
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

impl Crew {
    /// That of `root`. It has no members if there is no such session.
    pub async fn of(
        store: &Store,
        device: DeviceId,
        root: SessionId,
        prices: &PriceTable,
    ) -> Result<Self> {
        let org = agents::orgs(store).await?.into_iter().find(|org| org.root == root);
        let (mut members, mut totals) = (Vec::new(), Totals::default());
        for (depth, session) in agents::tree(store, root, prices).await? {
            let state = annals_agents::state(store, device, session.id).await?;
            let name = match state.as_ref().and_then(|state| state.worker_name()) {
                Some(name) => name.into(),
                None if depth == 0 => COORDINATOR.into(),
                None => text::one_line(format::title(&session), MAX_NAME_CHARS),
            };
            let (agent, question) =
                state.map(|it| (it.choices.agent, it.question)).unwrap_or_default();
            let in_org =
                org.as_ref().is_some_and(|it| depth == 0 || it.members.contains(&session.id));
            totals.merge(&session.totals);
            let agent = agent.unwrap_or_else(|| session.agent.clone());
            members.push(Member { name, depth, agent, session, question, in_org });
        }
        Ok(Self { org, members, totals })
    }

    /// Those of the orgs, the newest first.
    pub async fn of_orgs(
        store: &Store,
        device: DeviceId,
        prices: &PriceTable,
    ) -> Result<Vec<Self>> {
        let mut crews = Vec::new();
        for org in agents::orgs(store).await? {
            crews.push(Self::of(store, device, org.root, prices).await?);
        }
        Ok(crews)
    }

    /// The org's name, or else the root's title.
    pub fn title(&self) -> &str {
        let root = self.members.first().map(|root| format::title(&root.session));
        self.org.as_ref().map(|org| org.name.as_str()).or(root).unwrap_or_default()
    }

    /// The word for how the whole of it stands.
    pub fn state(&self, now: Timestamp) -> String {
        let waiting = self.members.iter().find(|it| it.question.is_some());
        let running = || self.members.iter().find(|it| it.session.status(now) == Status::Running);
        waiting
            .or_else(running)
            .or(self.members.first())
            .map(|it| it.state(now))
            .unwrap_or_default()
    }

    /// What they all did, or only said, the latest first and each with its member's index: `limit`
    /// after the `skipped`. Also says whether there is more.
    pub(crate) async fn timeline(
        &self,
        store: &Store,
        only_messages: bool,
        skipped: i64,
        limit: i64,
    ) -> Result<(Vec<(usize, Step)>, bool)> {
        let ids = Vec::from_iter(self.members.iter().map(|it| it.session.id));
        let kinds = [&SAID[..], if only_messages { &[] } else { &DONE }].concat();
        let mut moments = agents::moments(store, &ids, &kinds, skipped, limit + 1).await?;
        let has_more = moments.len() as i64 > limit && moments.pop().is_some();
        let places = Vec::from_iter(moments.iter().map(|it| it.place));
        let mut steps = Vec::new();
        for (moment, mut step) in moments.iter().zip(timeline::load(store, &places).await?) {
            // A preview leaves out to whom a letter went.
            if matches!(
                step.fact,
                Fact::MessageQueued | Fact::MessageReceived | Fact::PromptSubmitted
            ) {
                step.load_whole(store).await?;
            }
            steps.extend(ids.iter().position(|id| *id == moment.session).map(|it| (it, step)));
        }
        Ok((steps, has_more))
    }

    /// Its JSON.
    pub fn report(self, now: Timestamp) -> CrewReport {
        let member = |it: Member| MemberReport {
            state: it.state(now),
            name: it.name,
            depth: it.depth,
            agent: it.agent,
            in_org: it.in_org,
            session: wire::Session::new(it.session, now),
        };
        CrewReport {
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

/// Those of `root` and its workers that wait for an answer, the root first.
pub async fn asking(store: &Store, device: DeviceId, root: SessionId) -> Result<Vec<RunState>> {
    let mut states = Vec::new();
    let mut workers = sessions::cards(store, &agents::family(store, root).await?).await?;
    workers.retain(|it| it.id != root && it.status(chrono::Utc::now()) == Status::Running);
    workers.sort_by_key(|it| it.started_at);
    for session in [root].into_iter().chain(workers.iter().map(|it| it.id)) {
        let state = annals_agents::state(store, device, session).await?;
        states.extend(state.filter(|state| state.question.is_some() && !state.is_erased));
    }
    Ok(states)
}

/// The JSON of `team`, with whom each post `reaches`.
pub fn preview(team: &AgentTeam) -> Value {
    let mut preview = json!(team);
    for (index, post) in team.members.iter().enumerate() {
        preview["posts"][index]["reaches"] =
            team.reachable(post).iter().map(|to| to.name.as_str()).collect();
    }
    preview
}

/// How many are above each post of `team`.
pub fn depths(team: &AgentTeam) -> Vec<usize> {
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
pub struct CrewReport {
    /// The org's, if the root made one.
    id: Option<Uuid>,
    /// Likewise.
    name: Option<String>,
    #[schema(value_type = Option<Uuid>)]
    root: Option<SessionId>,
    /// `waiting` or `running` if any member is, and else the root's.
    state: String,
    /// Of them all.
    cost_usd: Option<f64>,
    tokens: wire::Tokens,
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
    session: wire::Session,
}
