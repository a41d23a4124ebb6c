//! `annals diff` and `annals commits`.

use annals_app::{
    App,
    files::{self, FileDiff},
    format::{self, short_hash},
};
use annals_domain::{ChangeKind, StepNumber};

use crate::{
    args::SESSION_HELP,
    context::Cli,
    error::Result,
    term::{
        Column, Table,
        style::{BAD, FAINT, GOOD, ID, PLAIN, STRONG, Style, TOOL},
        tell, tell_if_masked,
    },
};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[arg(help = SESSION_HELP)]
    session: String,
    /// Only up to this step
    #[arg(long, value_name = "N")]
    step: Option<u32>,
    /// List the files with their numbers of lines, and no diff
    #[arg(long)]
    stat: bool,
    /// Do not mask secrets
    #[arg(long)]
    reveal: bool,
}

#[derive(Debug, clap::Args)]
pub struct Commits {
    #[arg(help = SESSION_HELP)]
    session: String,
    /// Do not mask secrets
    #[arg(long)]
    reveal: bool,
}

pub async fn run(cli: &Cli, app: &App, given: &Arguments) -> Result {
    let diff = files::diff(
        app,
        &given.session,
        given.step.map(|step| StepNumber(step.into())),
        given.reveal,
    )
    .await?;
    if cli.options.json {
        return Ok(cli.output().json(&diff)?);
    }
    if diff.files.is_empty() {
        tell("No tool of this session changed a file.");
    } else if given.stat {
        stat(cli, &diff.files)?;
    } else {
        let headers: Vec<_> = diff.files.iter().map(header).collect();
        let sections = diff.files.iter().zip(&headers).flat_map(|(file, header)| {
            let diffs = file.diff.iter().chain(file.changes.iter().map(|change| &change.diff));
            let lines = diffs.flat_map(|diff| diff.split_inclusive('\n'));
            let ended = lines.flat_map(|line| [line, if line.ends_with('\n') { "" } else { "\n" }]);
            [(STRONG, header.as_str())].into_iter().chain(ended.map(|line| (style(line), line)))
        });
        super::print(cli, sections)?;
    }
    for (file, note) in diff.files.iter().filter_map(|file| Some((file, file.note.as_ref()?))) {
        tell(format_args!("{}: {note}.", file.name));
    }
    for commit in &diff.commits {
        tell(format_args!("Committed {} {}", short_hash(&commit.hash), commit.subject));
    }
    if diff.unseen_commands > 0 {
        let commands = format::counted(diff.unseen_commands, "shell command");
        tell(format_args!(
            "{commands} may have changed files too, which the record does not show."
        ));
    }
    tell_if_masked(diff.masked);
    Ok(())
}

/// As git writes it, so that `git apply` takes the result.
fn header(file: &FileDiff) -> String {
    let plain = |name: &str| name.trim_start_matches('/').replace(char::is_control, "\u{fffd}");
    let (from, to) = (plain(file.moved_from.as_ref().unwrap_or(&file.name)), plain(&file.name));
    // The tab tells `patch` where a name with spaces ends.
    let side =
        |side, name: &str| format!("{side}/{name}{}", if name.contains(' ') { "\t" } else { "" });
    let (old, new) = (side('a', &from), side('b', &to));
    let (about, old, new) = match file.change {
        ChangeKind::Created => ("new file mode 100644\n".into(), "/dev/null", &*new),
        ChangeKind::Deleted => ("deleted file mode 100644\n".into(), &*old, "/dev/null"),
        ChangeKind::Modified if from == to => (String::new(), &*old, &*new),
        ChangeKind::Modified => (format!("rename from {from}\nrename to {to}\n"), &*old, &*new),
    };
    match (file.added + file.removed, about.is_empty()) {
        (0, true) => String::new(),
        (0, false) => format!("diff --git a/{from} b/{to}\n{about}"),
        _ => format!("diff --git a/{from} b/{to}\n{about}--- {old}\n+++ {new}\n"),
    }
}

fn style(line: &str) -> Style {
    match line.bytes().next() {
        Some(b'+') => GOOD,
        Some(b'-') => BAD,
        Some(b'@') => TOOL,
        _ => PLAIN,
    }
}

fn stat(cli: &Cli, files: &[FileDiff]) -> Result {
    let mut table = Table::new([
        Column::number("added"),
        Column::number("removed"),
        Column::text("change"),
        Column::text("file"),
    ]);
    for file in files {
        table.row([
            (GOOD, format::count(file.added)),
            (BAD, format::count(file.removed)),
            (FAINT, format::variant(&file.change)),
            (PLAIN, file.name.clone()),
        ]);
    }
    Ok(table.print(cli.output())?)
}

pub async fn commits(cli: &Cli, app: &App, given: &Commits) -> Result {
    let commits = files::commits(app, &given.session, given.reveal).await?;
    if cli.options.json {
        return Ok(cli.output().json(&commits)?);
    }
    if commits.is_empty() {
        tell("This session made no commit.");
        return Ok(());
    }
    let mut table = Table::new([
        Column::text("commit"),
        Column::text("time").expendable(1),
        Column::text("session").expendable(2),
        Column::number("step"),
        Column::text("branch").expendable(0),
        Column::text("subject").shrinks_to(20),
    ]);
    for commit in commits {
        table.row([
            (ID, short_hash(&commit.hash).into()),
            (FAINT, format::minute(commit.at, cli.home.zone)),
            (PLAIN, format::short_id(commit.session)),
            (PLAIN, commit.step.to_string()),
            (PLAIN, commit.branch.unwrap_or("-".into())),
            (PLAIN, commit.subject),
        ]);
    }
    Ok(table.print(cli.output())?)
}
