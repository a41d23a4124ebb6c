//! A reviewed change, as the command line and the API give it.

use std::{collections::BTreeSet, iter::Sum, path::PathBuf};

use annals_domain::{ChangeKind, SessionId, StepNumber, Timestamp};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{files::ChangingCommand, sessions::Session};

/// Some commits, and the steps that made them.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Change {
    /// What it is, such as `tax against main`.
    pub title: String,
    /// The top of its repository, if that has its commits.
    pub project: Option<String>,
    /// The commit that the last one is compared with.
    pub base: Option<String>,
    /// The address of its pull request, if it was asked for as one.
    pub pull_request: Option<String>,
    /// What was chosen or left out.
    pub notes: Vec<String>,
    /// Its commits, oldest first.
    pub commits: Vec<ReviewedCommit>,
    /// The lines that it adds; null if git does not have its commits.
    pub lines: Option<LineCounts>,
    /// Its diff.
    pub files: Vec<ReviewedFile>,
    /// The steps that wrote its lines or made its commits, oldest first.
    pub steps: Vec<CreditedStep>,
    /// The secrets in the lines that it adds.
    pub added_secrets: Vec<AddedSecret>,
    /// Whether secrets were masked.
    pub masked: bool,
    /// The sessions behind it with their totals, oldest first. Sub-agents count with their parents.
    #[serde(skip)]
    pub sessions: Vec<Session>,
    /// Those and their sub-agents.
    #[serde(skip)]
    pub members: Vec<SessionId>,
    /// The last edit that is in it.
    #[serde(skip)]
    pub last_edit: Option<Timestamp>,
    /// `project`, unmasked.
    #[serde(skip)]
    pub root: Option<PathBuf>,
}

/// Who wrote some added lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct LineCounts {
    /// A recorded agent did.
    pub agent: usize,
    /// All the rest.
    pub other: usize,
    /// Those of `other` that an agent's shell command may have written.
    pub unknown: usize,
}

impl Sum for LineCounts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |a, b| Self {
            agent: a.agent + b.agent,
            other: a.other + b.other,
            unknown: a.unknown + b.unknown,
        })
    }
}

/// One commit of a change.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ReviewedCommit {
    /// Its hash: whole if git has the commit, and otherwise as git printed it.
    pub hash: String,
    /// The first line of its message.
    pub subject: String,
    /// Its author, if git has it.
    pub author: Option<String>,
    /// When it was first made.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// The step that made it, if an agent did.
    pub made_by: Option<StepId>,
    /// The sessions that made it or whose work is in it.
    #[schema(value_type = Vec<String>)]
    pub sessions: BTreeSet<SessionId>,
    /// The lines that it adds; null if git does not have it.
    pub lines: Option<LineCounts>,
    /// The agents' lines in each of its files.
    #[serde(skip)]
    pub files: Vec<(String, Vec<LineRun>)>,
}

/// A step of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, ToSchema)]
pub struct StepId {
    /// The session, which may be a sub-agent.
    #[schema(value_type = String)]
    pub session: SessionId,
    /// The step.
    #[schema(value_type = i64)]
    pub step: StepNumber,
}

/// A step behind a change.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct CreditedStep {
    /// Which.
    #[serde(flatten)]
    pub id: StepId,
    /// The session that a person started: this one, or the one that it worked for.
    #[schema(value_type = String)]
    pub top_session: SessionId,
    /// The vendor's id for the session.
    pub source_id: Option<String>,
    /// When.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// The agent.
    pub agent: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The last prompt before it, or a sub-agent's task, cut at 1,000 bytes.
    pub prompt: Option<String>,
    /// How many of the change's added lines it wrote.
    pub lines: usize,
}

/// What a change does to one file.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ReviewedFile {
    /// Its path from the top of the repository.
    pub path: String,
    /// Its path before, if it was renamed.
    pub moved_from: Option<String>,
    /// `created`, `modified` or `deleted`.
    #[schema(value_type = String)]
    pub change: ChangeKind,
    /// Whether git does not compare it as text.
    pub binary: bool,
    /// The lines that are added.
    pub lines: LineCounts,
    /// How many are removed.
    pub removed: usize,
    /// The hunks of a unified diff.
    pub diff: String,
    /// The runs of added lines, by author.
    pub runs: Vec<LineRun>,
    /// The shell commands that may have written its `unknown` lines.
    pub commands: Vec<ChangingCommand>,
    /// For each line of `diff`, the step that added or removed it.
    #[serde(skip)]
    pub credits: Vec<Option<StepId>>,
}

/// Consecutive added lines with one author.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct LineRun {
    /// The number of the first, from 1.
    pub from: usize,
    /// That of the last.
    pub to: usize,
    /// The step that wrote them; null if no recorded agent did.
    pub by: Option<StepId>,
}

/// A secret that a change commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct AddedSecret {
    /// The file that has it.
    pub path: String,
    /// What it is.
    pub kind: String,
    /// What may be shown of it.
    pub masked: String,
}
