//! What sessions did to files: a file at any step, a session's diff and commits, and blame.
//!
//! The index only says where in the log each file's events are. Answers are worked out when asked
//! for, by `annals_domain::files`, and serialise as the command line and the API give them.

mod activity;
mod blame;
mod changes;
mod commits;
mod index;
pub mod review;
mod version;

pub use activity::family;
pub(crate) use activity::written_by_commands;
use annals_domain::{ChangeKind, Content, SessionId, StepNumber, files::FileAction, secrets};
use annals_eventstore::Store;
use annals_workspace::ReadError;
pub use blame::{
    Blame, BlameOptions, BlamedFile, BlamedLine, ChangingCommand, FolderAuthor, FolderBlame, blame,
    blame_folder,
};
pub use changes::{FileDiff, SessionDiff, diff};
pub use commits::{SessionCommit, commits, uncommitted};
pub(crate) use index::{TABLES, VERSION, fold};
use serde::Serialize;
use utoipa::ToSchema;
pub use version::{Certainty, FileVersion, FileVersionQuery, TouchedFile, file_at, touched};

/// Why a question about a file has no answer.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The session has nothing to do with the file.
    #[error(
        "this session neither read nor changed `{0}`. `annals diff` lists the files it changed"
    )]
    Untouched(String),
    /// The name fits several of the session's files.
    #[error("`{name}` matches several files. Give more of one of these paths:\n  {}", .paths.join("\n  "))]
    Ambiguous {
        /// The name given.
        name: String,
        /// The files.
        paths: Vec<String>,
    },
    /// The session has no such step.
    #[error("there is no step {step}: this session has {steps}. Step 0 is before its first")]
    NoStep {
        /// The step asked for.
        step: StepNumber,
        /// How many there are.
        steps: StepNumber,
    },
    /// Git will not open the repository, so its part of a blame would be missing.
    #[error("{0}")]
    Distrusted(String),
    /// The file cannot be blamed.
    #[error("cannot blame {0}: {1}")]
    Unreadable(String, ReadError),
    /// The file is not one that may be shown.
    #[error(
        "there is no file `{0}` in a recorded project. Give its absolute path, or run `annals blame`"
    )]
    Outside(String),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] annals_eventstore::Error),
}

/// One change as it was recorded.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct RecordedChange {
    /// The session that made it, which may be a sub-agent.
    #[schema(value_type = String)]
    pub session: SessionId,
    /// The step of the session that was asked about by which it was made.
    #[schema(value_type = i64)]
    pub step: StepNumber,
    /// The hunks of a unified diff; empty if there is none on record.
    pub diff: String,
}

/// What the content of a [`Fact::FileChanged`](annals_domain::Fact::FileChanged) says was done.
fn change_act(change: ChangeKind, content: Content) -> FileAction {
    if content.text.is_empty() && content.input["from"].is_string() {
        return FileAction::Renamed;
    }
    FileAction::Changed { change, reworded: content.input["reworded"] == true, diff: content.text }
}

/// Masks secrets unless they are to be revealed, and remembers whether it has.
struct Masker {
    masker: secrets::Masker,
    has_masked: bool,
}

impl Masker {
    async fn new(store: &Store, reveal: bool) -> annals_eventstore::Result<Self> {
        Ok(Self { masker: crate::masker(store, reveal).await?, has_masked: false })
    }

    fn show(&mut self, text: &str) -> String {
        let shown = self.masker.text(text);
        self.has_masked |= shown != text;
        shown.into()
    }

    /// Masks a diff. The `+` and `-` signs would hide a key of several lines, so it is searched
    /// without them.
    fn show_diff(&mut self, diff: &str) -> String {
        let lines = diff.split_inclusive('\n');
        let (signs, texts): (Vec<_>, String) =
            lines.map(|line| line.split_at(line.starts_with(['+', '-', ' ']).into())).unzip();
        let shown = self.show(&texts);
        signs.into_iter().zip(shown.split_inclusive('\n')).flat_map(<[_; 2]>::from).collect()
    }
}

/// Runs git, or reads files, without holding up other requests.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and this task with it.
            Err(_) => std::future::pending().await,
        },
    }
}
