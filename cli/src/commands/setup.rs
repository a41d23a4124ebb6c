//! `annals setup`.

use std::io::{self, IsTerminal};

use annals_app::{
    Home,
    setup::{Direction, Outcome, Part, Setup},
};
use annals_config::Paths;
use serde::Serialize;

use crate::{
    args::OutputOptions,
    context::REPORTER,
    error::{Error, Result},
    term::{
        Output, confirm,
        style::{BAD, FAINT, GOOD, PLAIN, STRONG},
        tell,
    },
};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Start the service now, and at every login
    #[arg(long)]
    service: bool,
    /// Add hooks to Claude Code, Codex and Gemini CLI
    #[arg(long)]
    hooks: bool,
    /// Show cost and limits in Claude Code's status line, beside your own
    #[arg(long)]
    statusline: bool,
    /// Register the MCP server with Claude Code, Codex and Gemini CLI
    #[arg(long)]
    mcp: bool,
    /// Make the changes without asking
    #[arg(long, short)]
    yes: bool,
    /// Remove what setup added
    #[arg(long)]
    undo: bool,
}

#[derive(Serialize)]
struct Report {
    part: Part,
    applied: bool,
    #[serde(flatten)]
    outcome: Outcome,
}

pub async fn run(options: OutputOptions, given: &Arguments) -> Result {
    let setup = Setup::new(&Paths::from_env()?)?;
    let direction = if given.undo { Direction::Undo } else { Direction::Connect };
    if direction == Direction::Connect {
        annals_app::update::require_lasting_copy()?;
    }
    let named = [given.service, given.hooks, given.statusline, given.mcp];
    let can_ask = io::stdin().is_terminal() && !options.json;
    let (mut out, mut reports) = ((!options.json).then(|| Output::new(options)), Vec::new());
    let mut has_failed = false;
    for (part, is_named) in Part::ALL.into_iter().zip(named) {
        if !is_named && named.contains(&true) {
            continue;
        }
        let mut outcome = setup.preview(part, direction);
        out.iter_mut().try_for_each(|out| offer(part, direction, &outcome, out))?;
        let applied = !outcome.changes.is_empty()
            && (given.yes || can_ask && confirm(false, "Make this change?", "").is_ok());
        if applied {
            if (part, direction) == (Part::Service, Direction::Connect) {
                Home::load(None, REPORTER).iter().for_each(Home::download_postgres);
            }
            outcome = setup.apply(part, direction).await?;
        }
        out.iter_mut().try_for_each(|out| conclude(applied, &outcome, out))?;
        has_failed |= !outcome.problems.is_empty() || is_named && outcome.is_unavailable;
        reports.push(Report { part, applied, outcome });
    }
    if options.json {
        Output::new(options).json(&reports)?;
    }
    if !given.yes && !can_ask && reports.iter().any(|it| !it.outcome.changes.is_empty()) {
        tell("Nothing was changed. Add --yes to make these changes.");
    }
    if has_failed { Err(Error::AlreadyReported) } else { Ok(()) }
}

fn offer(part: Part, direction: Direction, outcome: &Outcome, out: &mut Output) -> io::Result<()> {
    let purpose = match part {
        _ if direction == Direction::Undo => "remove it",
        Part::Service => "record and serve the pages in the background, from now on",
        Part::Hooks => {
            "apply your policy, with its built-in denials (sudo, ~/.ssh, ~/.aws), in sessions that you start, and see when they wait"
        }
        Part::Statusline => "show cost and limits in Claude Code",
        Part::Mcp => "let agents search your history, without changing it",
    };
    out.put(STRONG, part.title())?.line(PLAIN, format!(": {purpose}"))?;
    for change in &outcome.changes {
        out.line(STRONG, format!("  {}", change.file))?;
        for line in change.diff.lines() {
            let style = match line.as_bytes().first() {
                Some(b'+') => GOOD,
                Some(b'-') => BAD,
                _ => FAINT,
            };
            out.line(style, format!("  {line}"))?;
        }
    }
    let nothing = match (part, direction) {
        _ if !outcome.changes.is_empty() || !outcome.problems.is_empty() => return out.flush(),
        (_, Direction::Undo) => "It is not set up.",
        _ if !outcome.is_unavailable => "It is already set up.",
        (Part::Service, _) => {
            "There is no systemd or launchd here. `annals service start` runs it until a restart."
        }
        (Part::Statusline, _) => "Claude Code is not installed.",
        (Part::Hooks | Part::Mcp, _) => "None of Claude Code, Codex and Gemini CLI is installed.",
    };
    out.line(PLAIN, format!("  {nothing}"))
}

fn conclude(applied: bool, outcome: &Outcome, out: &mut Output) -> io::Result<()> {
    if applied {
        outcome
            .changes
            .iter()
            .try_for_each(|it| out.line(GOOD, format!("  Changed {}", it.file)))?;
    }
    if applied || outcome.changes.is_empty() {
        outcome.notes.iter().try_for_each(|note| out.line(PLAIN, format!("  {note}")))?;
    }
    out.flush()?;
    outcome.problems.iter().for_each(|problem| tell(format_args!("error: {problem}")));
    out.end_line()?;
    out.flush()
}
