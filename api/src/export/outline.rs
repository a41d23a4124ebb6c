//! What a document shows of a session and of each row, whatever its format.

use std::{borrow::Cow, collections::HashSet};

use annals_domain::{
    Action, Content, Fact, Image, NoticeKind, Outcome, SessionId, TurnOutcome, secrets::Masker,
    text,
};
use annals_projections::{Standing, calendar::Zone, sessions::Session, timeline::Step};
use serde_json::Value;

use super::Options;
use crate::{format, render, settled::Settled};

const SUBJECT_CHARS: usize = 120;

pub(super) struct Heading {
    pub session: SessionId,
    pub title: String,
    /// Whether it heads the document rather than a sub-agent's part.
    pub is_first: bool,
    pub facts: Vec<(&'static str, String)>,
}

impl Heading {
    pub fn of(session: &Session, is_first: bool, options: Options, masker: &Masker) -> Self {
        let shown = |text: &str| text::one_line(&masker.text(text), 300);
        let version = session.agent_version.as_deref().unwrap_or_default();
        let offset = options.zone.local(session.started_at) - session.started_at.naive_utc();
        let (sign, minutes) =
            (if offset.num_minutes() < 0 { '-' } else { '+' }, offset.num_minutes().abs());
        let started = format::minute(session.started_at, options.zone);
        let mut facts = vec![
            ("Agent", format!("{} {version}", format::agent_title(&session.agent))),
            ("Model", session.models.join(", ")),
            ("Started", format!("{started} {sign}{:02}:{:02}", minutes / 60, minutes % 60)),
            ("Lasted", format::duration(session.updated_at - session.started_at)),
        ];
        if is_first {
            facts.extend([
                ("Project", session.project.clone().unwrap_or_default()),
                ("Branch", session.branch.clone().unwrap_or_default()),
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

pub(super) fn closing_note(options: Options) -> &'static str {
    if options.reveal {
        "Exported by Annals. Secrets are not masked."
    } else {
        "Exported by Annals. Secrets that it recognised in text are masked."
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Voice {
    Person,
    Agent,
    /// Anything that is not a message, which a reader may want to skip.
    Detail,
}

pub(super) enum Block<'a> {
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

pub(super) struct Entry<'a> {
    pub session: SessionId,
    pub step: i64,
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
    pub fn of(
        row: &'a [Step],
        session: &Session,
        included: &HashSet<SessionId>,
        settled: &Settled,
        zone: Zone,
    ) -> Option<Self> {
        let Step { place, at, fact, content, .. } = row.first()?;
        let (voice, label) = match fact {
            Fact::PromptSubmitted => (Voice::Person, "User"),
            Fact::MessageReceived => (Voice::Person, "From another agent"),
            Fact::AssistantSpoke => (Voice::Agent, format::agent_title(&session.agent)),
            Fact::ReasoningNoted => (Voice::Detail, "Reasoning"),
            Fact::CommandTyped => (Voice::Detail, "User typed"),
            Fact::ToolCalled { name, .. } => (Voice::Detail, name.as_str()),
            Fact::ToolFinished { .. } => (Voice::Detail, "Result"),
            Fact::FileChanged { .. } => (Voice::Detail, "File"),
            Fact::PermissionDecided { .. } => (Voice::Detail, "Permission"),
            Fact::SubAgentStarted { .. } => (Voice::Detail, "Sub-agent"),
            Fact::SkillLoaded => (Voice::Detail, "Skill"),
            Fact::ContextCompacted => (Voice::Detail, "Context compacted"),
            Fact::TurnEnded { .. } => (Voice::Detail, "Turn ended"),
            _ => (Voice::Detail, "Notice"),
        };
        let about = if content.subject.is_empty() { &content.text } else { &content.subject };
        let about =
            if voice == Voice::Detail { format::relative(about, session.root()) } else { "" };
        let is_change = |step: &Step| matches!(step.fact, Fact::FileChanged { .. });
        let has_diff = row.iter().any(|step| is_change(step) && !step.content.text.is_empty());
        let standing = match place.standing {
            Standing::Inherited => Some("inherited"),
            Standing::Revised => Some("edited later"),
            Standing::Own | Standing::Repeat => None,
        };
        let remark = match fact {
            Fact::ToolCalled { call, .. } => settled.remark(call, "the user").map(|(it, _)| it),
            _ => None,
        };
        let local = zone.local(*at);
        Some(Self {
            session: session.id,
            step: place.step,
            at: (local.format("%Y-%m-%d").to_string(), local.format("%H:%M:%S").to_string()),
            voice,
            label: text::one_line(label, SUBJECT_CHARS),
            subject: text::one_line(&text::without_colour(about), SUBJECT_CHARS),
            trouble: row.iter().find_map(|step| trouble(&step.fact)),
            marks: standing.map(Into::into).into_iter().chain(remark).collect(),
            blocks: row.iter().flat_map(|step| blocks(step, has_diff, included)).collect(),
        })
    }
}

fn trouble(fact: &Fact) -> Option<String> {
    match fact {
        Fact::ToolFinished { outcome: Outcome::Ok, .. } => None,
        Fact::ToolFinished { outcome: Outcome::Failed, exit_code: Some(code), .. } => {
            Some(format!("exit {code}"))
        }
        Fact::ToolFinished { outcome, .. } => Some(format::variant(outcome)),
        Fact::TurnEnded { outcome } if *outcome != TurnOutcome::Completed => {
            Some(format::variant(outcome))
        }
        Fact::NoticeGiven { notice: NoticeKind::ApiError } => Some("API error".into()),
        _ => None,
    }
}

fn blocks<'a>(step: &'a Step, has_diff: bool, included: &HashSet<SessionId>) -> Vec<Block<'a>> {
    let Content { subject, text, images, withheld, .. } = &step.content;
    let plain = |text: &'a str| Block::Code(text::without_colour(text), "");
    let mut blocks = match &step.fact {
        Fact::SubAgentStarted { child, .. } if included.contains(child) => {
            vec![Block::SubAgent(*child)]
        }
        Fact::SubAgentStarted { .. } => {
            vec![Block::Caption("The sub-agent is not recorded".into())]
        }
        Fact::PermissionDecided { allowed, .. } => {
            vec![Block::Caption(format!(
                "The user {}",
                if *allowed { "allowed it" } else { "refused" }
            ))]
        }
        _ if step.erased || *withheld => vec![Block::Caption("Erased".into())],
        Fact::PromptSubmitted | Fact::MessageReceived => vec![Block::Verbatim(text)],
        Fact::AssistantSpoke
        | Fact::ReasoningNoted
        | Fact::SkillLoaded
        | Fact::ContextCompacted => {
            vec![Block::Markdown(text)]
        }
        Fact::ToolCalled { action, .. } => input(&step.content, *action, has_diff),
        Fact::ToolFinished { .. } if text.trim().is_empty() => Vec::new(),
        Fact::ToolFinished { .. } => vec![Block::Caption("Output".into()), plain(text)],
        Fact::FileChanged { change, .. } => {
            let caption = format!("{subject}, {}", format::variant(change));
            vec![Block::Caption(caption), Block::Diff(text.into())]
        }
        _ => vec![plain(subject), plain(text)],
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
        blocks.push(Block::Diff(render::proposed_diff(input).into()));
    }
    blocks
}
