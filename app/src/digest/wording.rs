//! A digest in words, for the command, the page and Markdown.

use std::fmt::Write;

use chrono::{Datelike, TimeDelta};

use super::{CostChange, Digest, ProjectDigest};
use crate::{Zone, export::markdown_text, format};

impl CostChange {
    /// `$12.40, up from $8.10`.
    pub fn summary(&self) -> String {
        let now = format::spending(&self.totals);
        match self.cost_usd.zip(self.previous_cost_usd) {
            Some((cost, before)) if format::dollars(cost) != format::dollars(before) => {
                format!(
                    "{now}, {} from {}",
                    if cost > before { "up" } else { "down" },
                    format::dollars(before)
                )
            }
            _ => now,
        }
    }
}

impl ProjectDigest {
    /// `3 sessions · 2 commits · $12.40, up from $8.10`.
    pub fn summary(&self) -> String {
        let counts = [
            (self.sessions.len(), "session"),
            (self.commits.len(), "commit"),
            (self.pull_requests.len(), "pull request"),
        ];
        let counts = counts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| format::counted(count, noun));
        Vec::from_iter(counts.chain([self.cost.summary()])).join(" · ")
    }
}

impl Digest {
    /// `Mon 2 Mar to Sun 8 Mar 2026`.
    pub fn period(&self, zone: Zone) -> String {
        let [first, last] = [self.since, self.since.max(self.until - TimeDelta::seconds(1))]
            .map(|at| zone.local(at).date());
        let last_day = last.format("%a %-d %b %Y");
        if first == last {
            last_day.to_string()
        } else {
            format!(
                "{} to {last_day}",
                first.format(if first.year() == last.year() {
                    "%a %-d %b"
                } else {
                    "%a %-d %b %Y"
                })
            )
        }
    }

    /// All of it as Markdown, in which recorded text has no effect.
    pub fn markdown(&self, zone: Zone) -> String {
        let mut text =
            format!("# {}\n\nCost: {}\n", self.period(zone), markdown_text(&self.cost.summary()));
        for project in &self.projects {
            let _ = write!(
                text,
                "\n## {}\n\n{}\n",
                markdown_text(&project.name),
                markdown_text(&project.summary())
            );
            for (heading, lines) in project.lists() {
                let _ = write!(text, "\n**{heading}**\n\n");
                for (id, line) in lines {
                    let id = if id.is_empty() { id } else { format!(" (`{id}`)") };
                    let _ = writeln!(text, "- {}{id}", markdown_text(&line));
                }
            }
        }
        text
    }
}

impl ProjectDigest {
    /// Those of its lists that have lines. Each line comes after the short id of what it is about.
    pub fn lists(&self) -> Vec<(&'static str, Vec<(String, String)>)> {
        let asked = self.sessions.iter().map(|it| (format::short_id(it.id), it.title.clone()));
        let commits =
            self.commits.iter().map(|it| (format::short_hash(&it.hash).into(), it.subject.clone()));
        let pull_requests =
            self.pull_requests.iter().map(|address| (String::new(), address.clone()));
        let open = self
            .open
            .iter()
            .map(|it| (format::short_id(it.session), format!("{}: {}", it.title, it.detail)));
        let mut lists = vec![
            ("Unfinished", open.collect::<Vec<_>>()),
            ("Commits", commits.collect()),
            ("Pull requests", pull_requests.collect()),
            ("Asked", asked.collect()),
        ];
        lists.retain(|(_, lines)| !lines.is_empty());
        lists
    }
}
