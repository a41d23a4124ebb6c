//! Who wrote each line of a file as it is now, according to the record and to git.

mod authors;
mod checkout;
mod folder;
mod history;
mod revisions;

use std::{collections::BTreeSet, path::Path};

use annals_domain::{
    SessionId, StepNumber, Timestamp,
    files::{self, Attribution, Evidence},
    text,
};
use annals_eventstore::Store;
use annals_workspace::Commit;
use chrono::TimeDelta;
use serde::Serialize;
use utoipa::ToSchema;

pub use self::folder::{BlamedFile, FolderAuthor, FolderBlame, blame_folder};
pub(super) use self::{
    authors::of as authors,
    checkout::project_of,
    history::{TouchLocation, UnseenChange, projects},
    revisions::{Revision, Trace, trace},
};
use self::{checkout::Checkout, history::FileHistory};
use super::{FileError, Masker, blocking, commits, version::MAX_COMMAND_CHARS};

/// A line that was committed this long before a change is older than it, whatever the clocks.
const CLOCK_SLACK: TimeDelta = TimeDelta::seconds(5);

const MAX_COMMANDS: usize = 5;

/// How to blame.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlameOptions {
    /// Whether to leave secrets unmasked.
    pub reveal: bool,
    /// Whether to refuse a file outside the recorded projects, as a server must.
    pub known_only: bool,
}

/// A file, line by line.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Blame {
    /// Its absolute path.
    pub path: String,
    /// Its lines.
    pub lines: Vec<BlamedLine>,
    /// The latest commands that may have written lines for which nobody is credited, newest first.
    pub commands: Vec<ChangingCommand>,
    /// Whether secrets were masked.
    pub masked: bool,
}

/// A shell command that names the file, but does not spell out what it did to it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ChangingCommand {
    /// The session that ran it.
    #[schema(value_type = String)]
    pub session: SessionId,
    /// Its step.
    #[schema(value_type = i64)]
    pub step: StepNumber,
    /// The start of its text.
    pub command: String,
    /// Whether it did write to the file. Otherwise it may have.
    pub certain: bool,
}

/// One line. `session` to `prompt` are null if no agent wrote it, and the rest if it is not committed.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct BlamedLine {
    /// Its number, from 1.
    pub line: usize,
    /// Its text.
    pub text: String,
    /// The session that wrote it.
    #[schema(value_type = Option<String>)]
    pub session: Option<SessionId>,
    /// The vendor's id for that session.
    pub source_id: Option<String>,
    /// The step that changed the file.
    #[schema(value_type = Option<i64>)]
    pub step: Option<StepNumber>,
    /// When.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub at: Option<Timestamp>,
    /// The agent.
    pub agent: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The last prompt before that step, or a sub-agent's task, cut at 1,000 bytes.
    pub prompt: Option<String>,
    /// The hash of the commit that git blames.
    pub commit: Option<String>,
    /// That commit's author.
    pub commit_author: Option<String>,
    /// The first line of its message.
    pub commit_subject: Option<String>,
    /// The session that made it, if one did.
    #[schema(value_type = Option<String>)]
    pub commit_session: Option<SessionId>,
}

/// Blames the file at `path`.
pub async fn blame(store: &Store, path: &Path, options: BlameOptions) -> Result<Blame, FileError> {
    let (path, projects) = (path.to_owned(), history::projects(store).await?);
    let file = blocking(move || Checkout::open(&path, projects, options.known_only)).await?;
    // Git is asked in parallel. Its answer adds to the record only if the file once had another
    // name.
    let asked = file.clone();
    let (git, traced) = tokio::join!(blocking(move || asked.ask_git()), trace_file(store, file));
    let (mut file, mut history, mut credits) = traced?;
    if !git.names.is_subset(&file.names) {
        file.names.extend(git.names.iter().cloned());
        (file, history, credits) = trace_file(store, file).await?;
    }
    let FileHistory { places: changes, commands: mut unseen, .. } = history;
    let holds = |index: usize, credit: &Attribution| {
        let changed_at = changes[credit.operation].at;
        let precedes = |commit: &Commit| commit.authored_at + CLOCK_SLACK < changed_at;
        let is_older = git.commit_of(index).is_some_and(precedes);
        match credit.proof {
            // An amended commit keeps its author's date, so only its own date rules a change out.
            Evidence::Placed => {
                git.commit_of(index).is_none_or(|it| it.committed_at + CLOCK_SLACK >= changed_at)
            }
            Evidence::Alone => !is_older,
            // Git's word counts only if it follows the file back to before the change.
            Evidence::Overwritten => !is_older && git.commits.iter().any(precedes),
        }
    };
    let places: Vec<_> = credits
        .iter()
        .enumerate()
        .map(|(index, credit)| credit.filter(|it| holds(index, it)).map(|it| changes[it.operation]))
        .collect();

    let mut masker = Masker::new(store, options.reveal).await?;
    unseen.reverse();
    unseen.truncate(if places.contains(&None) { MAX_COMMANDS } else { 0 });
    let places_used: BTreeSet<_> =
        places.iter().flatten().copied().chain(unseen.iter().map(|it| it.place)).collect();
    let sessions: Vec<_> = places_used.iter().map(|place| place.session).collect();
    let times: Vec<_> =
        git.commits.iter().flat_map(|it| [it.authored_at, it.committed_at]).collect();
    let (authors, attempts) = tokio::try_join!(
        authors::of(store, places_used, options.reveal),
        commits::attempts(store, &sessions, &times),
    )?;
    let commits = git.commits.iter().map(|commit| {
        let maker = attempts.iter().find(|attempt| attempt.made(commit));
        (commit, masker.show(&commit.subject), maker.map(|attempt| attempt.session))
    });
    let commits: Vec<_> = commits.collect();

    let commands = unseen.iter().filter_map(|it| {
        Some(ChangingCommand {
            session: it.place.session,
            step: authors.get(&it.place.position)?.step?,
            command: text::one_line(&masker.show(&it.command), MAX_COMMAND_CHARS),
            certain: it.is_certain,
        })
    });
    let commands = commands.collect();

    let shown = masker.show(&file.text);
    let lines = shown.lines().zip(places).zip(&git.line_commits).zip(1..).map(
        |(((text, place), commit), line)| {
            let author = place.and_then(|place| authors.get(&place.position));
            let commit = commit.map(|index| &commits[index]);
            BlamedLine {
                line,
                text: text::without_bom(text).into(),
                commit: commit.map(|(commit, ..)| commit.hash.clone()),
                commit_author: commit.map(|(commit, ..)| commit.author.clone()),
                commit_subject: commit.map(|(_, subject, _)| subject.clone()),
                commit_session: commit.and_then(|(.., maker)| *maker),
                ..author.cloned().unwrap_or_default()
            }
        },
    );
    Ok(Blame {
        lines: lines.collect(),
        commands,
        path: file.path.clone(),
        masked: masker.has_masked,
    })
}

/// The file's recorded changes, and which of them each line came from.
async fn trace_file(
    store: &Store,
    file: Checkout,
) -> Result<(Checkout, FileHistory, Vec<Option<Attribution>>), FileError> {
    let (file, mut history) = history::of(store, file).await?;
    let (text, touches) = (file.text.clone(), std::mem::take(&mut history.touches));
    Ok((file, history, blocking(move || files::attribute(&text, &touches)).await))
}
