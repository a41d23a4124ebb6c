//! The commands and their arguments. Help, manual pages and completions are generated from these.

mod frequent;
mod help;

use std::{ops::RangeInclusive, path::PathBuf};

use annals_app::{Filters, Zone, database::Projection, search::Scope, usage::Dimension};
use annals_domain::StepNumber;
use clap::{
    Args, ColorChoice, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};

use crate::{
    commands::{
        agents, alerts, audit, budget, diagnostics, digest, erase, export, files, hook, mcp,
        policy, prices, projects, resume, review, service, settings, setup, statusline, team,
        update,
    },
    error::Result,
};

pub use help::parse;

const MAX_HELP_WIDTH: usize = 100;
const MORE_HELP: &str = "`annals COMMAND --help` says more about each command.";
const SURROUNDINGS: &str = "Data and settings are kept in ANNALS_HOME, by default ~/.annals. \
    ANNALS_DATABASE_URL names a PostgreSQL to use in place of the private one. Reports first pick up \
    new history, unless ANNALS_AUTO_IMPORT is 0.\n\n\
    The exit status is 0 when done, 1 on failure or when a check finds a fault, and 2 for wrong usage.";
pub const SESSION_HELP: &str = "Annals' id, the vendor's id, the start of either, or `last`";

/// The flight recorder for AI coding agents.
///
/// Reads the history of Claude Code, Codex and eight other agents into a tamper-evident log, to
/// replay, search, cost and audit. Without a command, it does what `annals serve` does.
#[derive(Debug, Parser)]
#[command(name = "annals", version, max_term_width = MAX_HELP_WIDTH)]
#[command(after_help = MORE_HELP, after_long_help = format!("{SURROUNDINGS}\n\n{MORE_HELP}"))]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub output: OutputOptions,
}

#[derive(Clone, Copy, Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputOptions {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// The time zone for dates and days, such as Europe/Paris, UTC or +05:30
    #[arg(long, global = true, value_name = "ZONE", allow_hyphen_values = true)]
    pub timezone: Option<Zone>,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t)]
    pub color: ColorChoice,
    /// Do not page long output
    #[arg(long, global = true)]
    pub no_pager: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Read new history into the log
    Import {
        /// Files, folders or bundles to read, in place of the agents' usual folders
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    #[command(flatten)]
    OnStore(StoreCommand),
    /// Continue a session in its own tool and folder
    Resume(resume::Arguments),
    #[command(flatten)]
    Agents(agents::Command),
    #[command(flatten)]
    Team(team::Command),
    /// Connect Annals to this machine and its agents, showing each change first
    ///
    /// Without an option it offers every part. When it cannot ask, it only shows the changes.
    Setup(setup::Arguments),
    /// Keep Annals running in the background
    #[command(subcommand)]
    Service(service::Command),
    /// List or change settings
    Settings {
        #[command(subcommand)]
        command: Option<settings::Command>,
    },
    /// Check a shell command against the policy, or edit the policy
    #[command(subcommand)]
    Policy(policy::Command),
    /// Update the prices of models
    #[command(subcommand)]
    Prices(prices::Command),
    /// Print a status line for Claude Code, from the JSON that it gives on stdin
    Statusline(statusline::Arguments),
    /// Apply your rules to a tool call, as the hook that `annals setup` gives an agent
    Hook(hook::Arguments),
    /// Try the places to which alerts go
    #[command(subcommand)]
    Alerts(alerts::Command),
    /// List, add and remove thresholds for spending
    Budget {
        #[command(subcommand)]
        command: Option<budget::Command>,
    },
    /// Show which history was found, and check for problems
    Doctor,
    /// Replace Annals with the latest signed release
    Update(update::Arguments),
    /// Manage the private PostgreSQL
    #[command(subcommand)]
    Db(DbCommand),
    /// Try Annals on sample sessions, kept in a store of their own
    Demo {
        #[command(subcommand)]
        command: Option<StoreCommand>,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, or write one for every command
    Man {
        /// Where to write them, such as ~/.local/share/man/man1
        folder: Option<PathBuf>,
    },
}

/// The commands that work on the demo store too.
#[derive(Debug, Subcommand)]
pub enum StoreCommand {
    /// Record history as it is written, and open the web app or the one that is running
    Serve(Serve),
    /// List sessions, newest first
    List(List),
    /// Replay a session
    Show(Show),
    /// Find text or words in prompts, replies, reasoning, and tool input and output
    Search(Search),
    /// Sum up what was asked, committed and left unfinished, by project
    Digest(digest::Arguments),
    /// Show how a branch, a commit or a pull request was made
    Review(review::Arguments),
    /// Report tokens and cost
    Usage(Usage),
    /// Show how much of each subscription is used, and when it resets
    Limits,
    /// Report where agents waste time and money, and how Annals itself is doing
    Diagnostics(diagnostics::Arguments),
    /// List the repositories and folders that agents worked in
    Projects(projects::Arguments),
    /// List the commands that agents ran, the files they touched and the secrets they saw
    #[command(subcommand)]
    Audit(audit::Command),
    #[command(flatten)]
    Files(files::Command),
    /// Run a read-only MCP server, so that an agent can search your history
    Mcp(mcp::Arguments),
    /// Give a session a star
    Star(SessionName),
    /// Take a session's star away
    Unstar(SessionName),
    /// Give a session a title of your own
    Rename {
        #[arg(help = SESSION_HELP)]
        session: String,
        /// The new title; "" brings back the recorded one
        title: String,
    },
    /// Mark a session as archived
    Archive(SessionName),
    /// Bring an archived session back
    Unarchive(SessionName),
    /// Write a session as Markdown, as HTML, or as a bundle for another Annals
    Export(export::Export),
    /// Restore a session's history files, so that its agent can resume it
    Restore(SessionName),
    /// Erase a session for good
    Forget(erase::Forget),
    /// Erase a secret everywhere, for good
    Redact(erase::Redact),
    /// Check that the log has not been changed
    Verify {
        /// Also check it against this seal. Can be repeated
        #[arg(long, value_name = "FILE")]
        seal: Vec<PathBuf>,
    },
    /// Sign the log as it is now, so that later changes can be detected
    Seal,
    /// Rebuild the search index and the reports from the log
    Rebuild {
        /// Only this read model
        #[arg(value_parser = one_of(&Projection::ALL, Projection::name), ignore_case = true)]
        projection: Option<Projection>,
    },
}

#[derive(Debug, Default, Args)]
pub struct Serve {
    /// The port on 127.0.0.1, by default the usual one or 4747; if it is taken, a free one is used
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// Do not open the browser
    #[arg(long)]
    pub no_open: bool,
    /// Keep looking for new history, on a file system that reports no changes
    #[arg(long)]
    pub poll: bool,
}

#[derive(Debug, Args)]
pub struct SessionName {
    #[arg(help = SESSION_HELP)]
    pub session: String,
}

#[derive(Debug, Args)]
pub struct List {
    /// At most this many; 0 means all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    pub limit: u32,
    /// Only these: waiting, running, completed, interrupted, failed or empty, separated by commas
    #[arg(long)]
    pub status: Option<String>,
    /// Only the sessions behind this pull request: its number or its address
    #[arg(long)]
    pub pr: Option<String>,
    /// Only the sessions behind this commit
    #[arg(long)]
    pub commit: Option<String>,
    /// Only the sessions that changed this file, or one in this folder
    #[arg(long, value_name = "PATH")]
    pub file: Option<String>,
    /// Only sessions with a star
    #[arg(long)]
    pub starred: bool,
    /// Only archived sessions
    #[arg(long, conflicts_with = "no_archived")]
    pub archived: bool,
    /// Leave archived sessions out
    #[arg(long)]
    pub no_archived: bool,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Debug, Args)]
pub struct Show {
    #[arg(help = SESSION_HELP)]
    pub session: String,
    /// Only this step or these steps, in full: 7, 7-12 or 7-
    #[arg(long, value_name = "STEPS", value_parser = steps)]
    pub step: Option<RangeInclusive<StepNumber>>,
    /// Do not shorten tool input, output and reasoning
    #[arg(long)]
    pub full: bool,
    /// Do not mask secrets
    #[arg(long)]
    pub reveal: bool,
    /// Keep printing steps as they happen; with --json, one object a line
    #[arg(long, short)]
    pub follow: bool,
}

#[derive(Debug, Args)]
pub struct Search {
    /// What to look for: any part of a word, path or command, in any case
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// Further words. All are then found in any order and form, the best session first; -WORD excludes
    #[arg(value_name = "WORD", conflicts_with_all = ["regex", "case_sensitive"])]
    pub more: Vec<String>,
    /// Read TEXT as such words, with "quotes" around a phrase
    #[arg(long, conflicts_with_all = ["regex", "case_sensitive"])]
    pub words: bool,
    /// Read TEXT as a regular expression
    #[arg(long)]
    pub regex: bool,
    /// Match upper and lower case exactly
    #[arg(long)]
    pub case_sensitive: bool,
    /// Look only in these parts, separated by commas
    #[arg(long = "in", value_name = "PARTS", value_delimiter = ',', ignore_case = true, value_parser = one_of(&Scope::ALL, Scope::name))]
    pub scopes: Vec<Scope>,
    /// Look only in this session, inherited steps included
    #[arg(long)]
    pub session: Option<String>,
    /// Do not mask secrets
    #[arg(long)]
    pub reveal: bool,
    /// Show this many lines on either side of a match
    #[arg(long, short = 'C', value_name = "LINES", default_value_t = 0)]
    pub context: u16,
    /// At most this many steps (50), or for words, sessions (10); 0 means all
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<u32>,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Debug, Args)]
pub struct Usage {
    /// What to group by, separated by commas
    #[arg(long, value_name = "GROUPS", value_delimiter = ',', default_value = "day", ignore_case = true, value_parser = one_of(&Dimension::ALL, Dimension::name))]
    pub by: Vec<Dimension>,
    /// Show what it bought: cost by commit and pull request, and how many of the agents' lines survive
    #[arg(long, conflicts_with_all = ["by", "csv"])]
    pub outcomes: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    /// At most this many rows, the latest or the costliest; 0 means all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 0)]
    pub limit: u32,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Debug, Subcommand)]
pub enum DbCommand {
    /// Start it if need be, and print a URL for psql
    Url {
        /// For a dashboard: a role that reads the SQL views and nothing else
        #[arg(long)]
        read_only: bool,
    },
    /// Say whether it runs, and where its data is
    Status,
    /// Stop it; the next command starts it again
    Stop,
    /// Write everything to a new file
    Backup {
        /// The file to create
        file: PathBuf,
    },
    /// Load a backup
    Restore {
        /// A file written by `annals db backup`
        file: PathBuf,
        /// If the store already has events, move it aside instead of refusing
        #[arg(long)]
        replace: bool,
    },
    /// Move its data to a newer major version of PostgreSQL
    Upgrade {
        /// The version, which is downloaded if need be. By default, the newest installed
        #[arg(long, value_name = "MAJOR")]
        to: Option<u32>,
        /// The `bin` folder of the present version, if Annals cannot find or download that
        #[arg(long, value_name = "DIR")]
        old_bin: Option<PathBuf>,
        /// Also check the copy against this seal. Can be repeated
        #[arg(long, value_name = "FILE")]
        seal: Vec<PathBuf>,
    },
    /// Remove erased text from its files, if `forget` or `redact` could not
    Reclaim,
    /// Stop it once it is idle. Annals runs this itself
    #[command(hide = true)]
    Watch,
}

/// Accepts the name of one of `all`.
pub fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(move |given| {
        all.iter()
            .copied()
            .find(|one| name(*one).eq_ignore_ascii_case(&given))
            .ok_or("unknown name")
    })
}

fn steps(text: &str) -> Result<RangeInclusive<StepNumber>, &'static str> {
    let number = |text: &str| {
        text.trim().parse::<u32>().ok().filter(|step| *step > 0).map(|step| StepNumber(step.into()))
    };
    let range = match text.split_once('-') {
        None => number(text).map(|step| step..=step),
        Some((first, "")) => number(first).map(|first| first..=StepNumber::MAX),
        Some((first, last)) => number(first).zip(number(last)).map(|(first, last)| first..=last),
    };
    range
        .filter(|range| !range.is_empty())
        .ok_or("give a step (7), a range (7-12) or a start (7-); steps count from 1")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_definitions_are_consistent() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn step_ranges() {
        assert_eq!(
            ["7", "7-12", "7-"].map(|text| steps(text).map(|it| it.start().0..=it.end().0)),
            [Ok(7..=7), Ok(7..=12), Ok(7..=i64::MAX)]
        );
        assert!(["0", "9-3", "x", ""].map(steps).iter().all(Result::is_err));
    }
}
