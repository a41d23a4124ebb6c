//! What a document shows of a session and of each row, whatever its format.

#![expect(missing_docs, reason = "most fields and variants are named for all that they are")]

use std::{borrow::Cow, collections::HashSet};

use annals_domain::{
    Action, Content, Fact, Image, Outcome, SessionId, StepNumber, test_runs::TestResult, text,
};
use annals_projections::{Standing, calendar::Zone, sessions::Session, timeline::Step};
use serde_json::Value;

use crate::{
    format,
    steps::{self, Answers, Replay, Row, StepKind},
};

const SUBJECT_CHARS: usize = 120;

pub struct Heading {
    pub session: SessionId,
    pub title: String,
    /// Whether it heads the document rather than a sub-agent's part.
    pub is_first: bool,
    pub facts: Vec<(&'static str, String)>,
}

impl Heading {
    pub(super) fn of(session: &Session, is_first: bool, zone: Zone, replay: &Replay) -> Self {
        let shown = |text: &str| text::one_line(&replay.mask(text), 300);
        let version = session.agent_version.as_deref().unwrap_or_default();
        let offset = zone.local(session.started_at) - session.started_at.naive_utc();
        let (sign, minutes) =
            (if offset.num_minutes() < 0 { '-' } else { '+' }, offset.num_minutes().abs());
        let started = format::session_time(session, format::minute(session.started_at, zone));
        let mut facts = vec![
            ("Agent", format!("{} {version}", format::agent_title(&session.agent))),
            ("Model", session.models.join(", ")),
            ("Started", format!("{started} {sign}{:02}:{:02}", minutes / 60, minutes % 60)),
            ("Lasted", format::duration(session.updated_at - session.started_at)),
        ];
        if is_first {
            let whole = session.with_sub_agents.as_ref();
            facts.extend([
                ("Project", session.project.clone().unwrap_or_default()),
                ("Branch", session.branch.clone().unwrap_or_default()),
                ("Tokens with sub-agents", whole.map(format::tokens).unwrap_or_default()),
                ("Cost with sub-agents", whole.map(format::cost).unwrap_or_default()),
                ("Own tokens", format::tokens(&session.totals)),
                ("Own cost", format::cost(&session.totals)),
            ]);
        }
        facts.push(("Session", session.id.to_string()));
        facts.retain(|(_, value)| !value.is_empty());
        facts.iter_mut().for_each(|(_, value)| *value = shown(value));
        Self { session: session.id, title: shown(format::title(session)), is_first, facts }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    Person,
    Agent,
    /// Anything that is not a message, which a reader may want to skip.
    Detail,
}

pub enum Block<'a> {
    Verbatim(&'a str),
    Markdown(&'a str),
    /// With its language.
    Code(Cow<'a, str>, &'static str),
    Diff(Cow<'a, str>),
    Caption(String),
    Image(&'a Image),
    /// One that the document has.
    SubAgent(SessionId),
}

pub struct Entry<'a> {
    pub session: SessionId,
    pub step: StepNumber,
    /// The day and the time.
    pub at: (String, String),
    pub voice: Voice,
    pub label: String,
    pub subject: String,
    /// What went wrong, if anything.
    pub trouble: Option<String>,
    /// Whether it is inherited or edited, and what came of a question.
    pub marks: Vec<String>,
    pub blocks: Vec<Block<'a>>,
}

impl<'a> Entry<'a> {
    pub(super) fn of(
        row: &'a Row,
        session: &Session,
        included: &HashSet<SessionId>,
        answers: &Answers,
        zone: Zone,
    ) -> Self {
        let Step { place, at, fact, content, .. } = &row.lead;
        let kind = StepKind::of(fact);
        let label = kind.label(content, "User", format::agent_title(&session.agent));
        let voice = match kind {
            StepKind::Reply => Voice::Agent,
            _ if kind.is_message() => Voice::Person,
            _ => Voice::Detail,
        };
        let about = if content.subject.is_empty() { &content.text } else { &content.subject };
        let about =
            if voice == Voice::Detail { format::relative(about, session.root()) } else { "" };
        let standing = match place.standing {
            Standing::Inherited => Some("inherited"),
            Standing::Revised => Some("edited later"),
            Standing::Own | Standing::Repeat => None,
        };
        let remark = match fact {
            Fact::ToolCalled { call, .. } => answers.remark(call, "the user").map(|(it, _)| it),
            _ => None,
        };
        let local = zone.local(*at);
        Self {
            session: session.id,
            step: place.step,
            at: (local.format("%Y-%m-%d").to_string(), local.format("%H:%M:%S").to_string()),
            voice,
            label: text::one_line(&label, SUBJECT_CHARS),
            subject: text::one_line(&text::without_colour(about), SUBJECT_CHARS),
            trouble: row.steps().find_map(trouble),
            marks: standing.map(Into::into).into_iter().chain(remark).collect(),
            blocks: row.steps().flat_map(|step| blocks(step, row.has_diff(), included)).collect(),
        }
    }
}

fn trouble(step: &Step) -> Option<String> {
    match &step.fact {
        _ if step.tests == Some(TestResult::Failed) => Some("tests failed".into()),
        Fact::ToolFinished { outcome: Outcome::Ok, .. } => None,
        Fact::ToolFinished { outcome: Outcome::Failed, exit_code: Some(code), .. } => {
            Some(format!("exit {code}"))
        }
        Fact::ToolFinished { outcome, .. } => Some(format::variant(outcome)),
        _ => None,
    }
}

fn blocks<'a>(step: &'a Step, has_diff: bool, included: &HashSet<SessionId>) -> Vec<Block<'a>> {
    let Content { subject, text, images, withheld, .. } = &step.content;
    let plain = |text: &'a str| Block::Code(text::without_colour(text), "");
    let mut blocks = match StepKind::of(&step.fact) {
        StepKind::SubAgent(child) if included.contains(&child) => vec![Block::SubAgent(child)],
        StepKind::SubAgent(_) => vec![Block::Caption("The sub-agent is not recorded".into())],
        StepKind::Permission { allowed: true } => {
            vec![Block::Caption("The user allowed it".into())]
        }
        StepKind::Permission { allowed: false } => vec![Block::Caption("The user refused".into())],
        _ if step.erased || *withheld => vec![Block::Caption("Erased".into())],
        StepKind::Prompt | StepKind::Message => vec![Block::Verbatim(text)],
        StepKind::Reply | StepKind::Reasoning | StepKind::Skill | StepKind::Compaction => {
            vec![Block::Markdown(text)]
        }
        StepKind::Call { action, .. } => input(&step.content, action, has_diff),
        StepKind::Result { .. } if text.trim().is_empty() => Vec::new(),
        StepKind::Result { .. } => vec![Block::Caption("Output".into()), plain(text)],
        StepKind::FileChange(change) => {
            let caption = format!("{subject}, {}", format::variant(&change));
            vec![Block::Caption(caption), Block::Diff(text.into())]
        }
        StepKind::TypedCommand
        | StepKind::Notice(_)
        | StepKind::TurnEnd(_)
        | StepKind::Bookkeeping => vec![plain(subject), plain(text)],
    };
    blocks.retain(|block| match block {
        Block::Verbatim(text) | Block::Markdown(text) => !text.trim().is_empty(),
        Block::Code(text, _) | Block::Diff(text) => !text.trim().is_empty(),
        _ => true,
    });
    blocks.extend(images.iter().map(Block::Image));
    blocks
}

/// A call's arguments: the short ones together, and each long one as the text that it is.
fn input(
    Content { subject, input, .. }: &Content,
    action: Action,
    has_diff: bool,
) -> Vec<Block<'_>> {
    let (is_command, is_edit) = (action == Action::RunCommand, action == Action::Edit);
    let mut blocks = Vec::new();
    if is_command || input.is_null() {
        blocks.push(Block::Code(subject.into(), if is_command { "bash" } else { "" }));
    }
    let (mut short, mut long) = (String::new(), Vec::new());
    match input {
        Value::Object(fields) => {
            for (name, value) in fields {
                match value {
                    Value::String(text) if is_command && text == subject => {}
                    Value::String(text) if text.contains('\n') => {
                        long.extend([Block::Caption(name.clone()), Block::Code(text.into(), "")]);
                    }
                    Value::String(text) => short += &format!("{name}: {text}\n"),
                    other => short += &format!("{name}: {other}\n"),
                }
            }
        }
        Value::String(text) if is_command && text == subject => {}
        Value::String(text) => {
            long.push(Block::Code(text.into(), if is_edit { "diff" } else { "" }))
        }
        Value::Null => {}
        other => short = other.to_string(),
    }
    blocks.push(Block::Code(short.into(), ""));
    blocks.extend(long);
    if is_edit && !has_diff {
        blocks.push(Block::Diff(steps::proposed_diff(input).into()));
    }
    blocks
}
