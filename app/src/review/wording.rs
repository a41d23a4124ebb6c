//! A review and its costs in words, for the command, the page and Markdown.

use std::{cmp::Reverse, collections::HashMap, fmt::Write};

use annals_domain::{StepNumber, text};
use annals_projections::audit::{Command, outcome_name};

use super::{LineCounts, Outcomes, Review, Share, StepId, Survival, TestStatus};
use crate::{
    export::markdown_text,
    format::{self, count, counted, short_hash, short_id},
};

const MAX_TEXT_CHARS: usize = 200;
/// A pull request's description has room for some 65,000 characters.
const MAX_MARKDOWN_ITEMS: usize = 30;

/// One line of a list in a review.
pub struct Item {
    /// A short hash, or the short id of a session or a step. It may be empty.
    pub id: String,
    /// The recorded text that it is about, on one line.
    pub text: String,
    /// What there is to say of it.
    pub detail: String,
    /// Where it is in a replay.
    pub step: Option<StepId>,
    /// Whether it belongs to the item before.
    pub is_nested: bool,
}

impl Item {
    fn new(id: &str, text: &str, detail: String, step: Option<StepId>) -> Self {
        Self {
            id: id.into(),
            text: text::one_line(text, MAX_TEXT_CHARS),
            detail,
            step,
            is_nested: false,
        }
    }

    fn at(step: StepId, text: &str, detail: String) -> Self {
        Self::new(&format!("{}:{}", short_id(step.session), step.step), text, detail, Some(step))
    }
}

/// One line of a review's summary.
pub struct Finding {
    /// What it is about.
    pub name: &'static str,
    /// What was found.
    pub text: String,
    /// Whether it is a reason not to merge.
    pub is_bad: bool,
}

/// `12 by agents, 3 by no recorded agent, 2 unknown`.
pub fn line_summary(lines: LineCounts) -> String {
    let parts = [
        (lines.agent, "by agents"),
        (lines.other - lines.unknown, "by no recorded agent"),
        (lines.unknown, "unknown"),
    ];
    let parts = parts.into_iter().filter(|(lines, _)| *lines > 0);
    let summary = Vec::from_iter(parts.map(|(lines, words)| format!("{} {words}", count(lines))));
    if summary.is_empty() { "no lines added".into() } else { summary.join(", ") }
}

impl Review {
    /// Its main findings.
    pub fn summary(&self) -> [Finding; 4] {
        let lines = self.change.lines.map_or("unknown".into(), line_summary);
        let mut tests = String::from(match self.tests.status {
            TestStatus::Passed => "passed after the agents' last edit",
            TestStatus::Failed => "failed after the agents' last edit",
            TestStatus::Stale => "ran only before the agents' last edit",
            TestStatus::NotRun => "no run is recorded",
            TestStatus::Unknown => "unknown",
        });
        if self.tests.later_commits > 0 {
            let _ = write!(
                tests,
                "; {} with other lines came later",
                counted(self.tests.later_commits, "commit")
            );
        }
        let secrets =
            [(self.change.added_secrets.len(), "committed"), (self.secrets.len(), "seen")];
        let secrets = secrets.into_iter().filter(|(found, _)| *found > 0);
        let risky = Some(self.risky_commands.len())
            .filter(|it| *it > 0)
            .map(|it| counted(it, "risky command"));
        let mut risks = Vec::from_iter(
            risky
                .into_iter()
                .chain(secrets.map(|(found, how)| format!("{} {how}", counted(found, "secret")))),
        );
        risks.extend(risks.is_empty().then(|| "none found".into()));
        let cost = match self.sessions.len() {
            0 => "no recorded session".into(),
            sessions => format!(
                "{} for the whole of {}",
                format::spending(&self.totals),
                counted(sessions, "session")
            ),
        };
        [
            ("Lines", lines, false),
            ("Tests", tests, self.tests.status == TestStatus::Failed),
            ("Risks", risks.join(", "), !self.change.added_secrets.is_empty()),
            ("Cost", cost, false),
        ]
        .map(|(name, text, is_bad)| Finding { name, text, is_bad })
    }

    /// Those of its lists that have items, each after its heading.
    pub fn lists(&self) -> Vec<(&'static str, Vec<Item>)> {
        let sessions = self.sessions.iter().flat_map(|it| {
            let lines = self.change.lines.map(|_| counted(it.lines, "line"));
            let parts = [Some(it.agent.clone()), lines, Some(format::spending(&it.totals))];
            let detail = Vec::from_iter(parts.into_iter().flatten()).join(" · ");
            let start = StepId { session: it.id, step: StepNumber(1) };
            let prompts = it.prompts.iter().filter(|prompt| prompt.text != it.title);
            let prompts = prompts
                .map(|it| Item { is_nested: true, ..Item::at(it.first, &it.text, String::new()) });
            [Item::new(&short_id(it.id), &it.title, detail, Some(start))].into_iter().chain(prompts)
        });
        let commits = self.change.commits.iter().map(|it| {
            let maker = if it.made_by.is_some() {
                Some("committed by an agent".into())
            } else {
                it.author.clone()
            };
            let detail = Vec::from_iter(maker.into_iter().chain(it.lines.map(line_summary)));
            Item::new(short_hash(&it.hash), &it.subject, detail.join(" · "), it.made_by)
        });
        let tests = self.tests.runs.iter().map(|it| {
            let when =
                if self.tests.status == TestStatus::Stale { ", before the last edit" } else { "" };
            Item::at(it.id, &it.command, format!("{}{when}", it.result.name()))
        });
        let risky = worst_first(&self.risky_commands).into_iter().map(|it| {
            let step = StepId { session: it.action.session, step: it.action.step };
            let reasons = text::one_line(&it.reasons.join("; "), MAX_TEXT_CHARS);
            Item::at(step, &it.command, format!("{} · {reasons}", outcome_name(it.action.outcome)))
        });
        let committed = self.change.added_secrets.iter();
        let committed = committed.map(|it| {
            Item::new("", &it.masked, format!("{} · committed in {}", it.kind, it.path), None)
        });
        let seen = self.secrets.iter().map(|it| {
            let step = StepId { session: it.session, step: it.step.unwrap_or(StepNumber(1)) };
            Item::at(step, &it.masked, format!("{} · seen in the session", it.kind))
        });
        let mut lists = vec![
            ("Sessions and prompts", Vec::from_iter(sessions)),
            ("Commits", commits.collect()),
            ("Tests", tests.collect()),
            ("Risky commands", risky.collect()),
            ("Secrets", committed.chain(seen).collect()),
        ];
        lists.retain(|(_, items)| !items.is_empty());
        lists
    }

    /// Each file with who wrote its added lines, and the commands that may have written the rest.
    pub fn file_list(&self) -> Option<(&'static str, Vec<Item>)> {
        let files = self.change.files.iter().flat_map(|file| {
            let others = file.runs.iter().filter(|run| run.by.is_none() && file.lines.agent > 0);
            let others = others.map(|it| {
                if it.from == it.to {
                    it.from.to_string()
                } else {
                    format!("{}-{}", it.from, it.to)
                }
            });
            let others = text::one_line(&Vec::from_iter(others).join(", "), MAX_TEXT_CHARS);
            let detail = match others.as_str() {
                _ if file.binary => "binary".into(),
                "" => line_summary(file.lines),
                others => format!("{} (at {others})", line_summary(file.lines)),
            };
            let commands = file.commands.iter().map(|it| Item {
                is_nested: true,
                ..Item::at(
                    StepId { session: it.session, step: it.step },
                    &it.command,
                    "may have written lines".into(),
                )
            });
            [Item::new("", &file.path, detail, None)].into_iter().chain(commands)
        });
        Some(("Files", Vec::from_iter(files))).filter(|(_, items)| !items.is_empty())
    }

    /// The review as Markdown for a pull request's description. Recorded text is set as code, since
    /// GitHub would otherwise act on an `@name` or a `fixes #7` in it, escaped or not.
    pub fn markdown(&self) -> String {
        let mut text = String::from("## How this change was made\n\n");
        for finding in self.summary() {
            let _ = writeln!(text, "- **{}:** {}", finding.name, markdown_text(&finding.text));
        }
        for note in &self.change.notes {
            let _ = write!(text, "\n{}\n", markdown_text(note));
        }
        for (heading, items) in self.lists().into_iter().chain(self.file_list()) {
            let _ = write!(text, "\n### {heading}\n\n");
            for item in items.iter().take(MAX_MARKDOWN_ITEMS) {
                let indent = if item.is_nested { "  " } else { "" };
                let detail = markdown_text(&item.detail).replace('@', "@\u{2060}");
                let parts = [item.id.clone(), code(&item.text), detail];
                let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()));
                let _ = writeln!(text, "{indent}- {}", parts.join(" "));
            }
            if items.len() > MAX_MARKDOWN_ITEMS {
                let _ = writeln!(text, "- and {} more", count(items.len() - MAX_MARKDOWN_ITEMS));
            }
        }
        text
    }
}

/// Denied commands first, and then the rarest reasons, so that routine pushes bury nothing.
fn worst_first(commands: &[Command]) -> Vec<&Command> {
    let mut counts = HashMap::<_, usize>::new();
    commands.iter().for_each(|it| *counts.entry(&it.reasons).or_default() += 1);
    let mut sorted = Vec::from_iter(commands);
    sorted.sort_by_key(|&it| (Reverse(it.verdict), counts[&it.reasons], &it.reasons));
    sorted
}

/// One `line` as a code span that nothing in it can end.
fn code(line: &str) -> String {
    let longest = line.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) =
        ("`".repeat(longest + 1), if longest > 0 || line.is_empty() { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", text::safe(line))
}

/// `$1.20`, with a `+` if that is too low, or `unknown`.
pub fn share_cost(share: &Share) -> String {
    let plus = if share.incomplete { "+" } else { "" };
    share.cost_usd.map_or("unknown".into(), |usd| format::dollars(usd) + plus)
}

/// `$12.00 spent: 5 commits, 2 pull requests, and $3.00 in 4 sessions that led to no commit`.
pub fn outcome_summary(outcomes: &Outcomes) -> String {
    format!(
        "{} spent: {}, {}, and {} in {} that led to no commit",
        share_cost(&outcomes.total),
        counted(outcomes.commits.len(), "commit"),
        counted(outcomes.pull_requests.len(), "pull request"),
        share_cost(&outcomes.no_commit),
        counted(outcomes.no_commit.sessions.len(), "session"),
    )
}

/// What the figures of `outcomes` lack.
pub fn outcome_notes(outcomes: &Outcomes) -> Vec<String> {
    let without_git = Some(outcomes.projects_without_git).filter(|it| *it > 0).map(|projects| {
        format!(
            "For {} there is no git repository on this machine. Only the commits that git printed are known there, and no lines.",
            counted(projects, "project")
        )
    });
    let too_low = outcomes
        .total
        .incomplete
        .then(|| "A cost with + leaves out use that is unrecorded or unpriced.".into());
    without_git.into_iter().chain(too_low).collect()
}

/// The lines that were written, committed, merged and survive: `40`, `30 (75%)` and so on.
pub fn survival_figures(it: &Survival) -> [String; 4] {
    let part = |lines: usize| {
        format!("{} ({:.0}%)", count(lines), 100.0 * lines as f64 / it.written as f64)
    };
    [count(it.written), part(it.committed), part(it.merged), part(it.surviving)]
}
