//! What is said of an import.

use std::time::Instant;

use annals_ingest::{Discovery, Problem, Report};

use crate::{Home, format::counted};

const PROBLEMS_SHOWN: usize = 20;

/// What an import that began at `started` did, in a sentence.
pub fn summary(report: &Report, started: Instant) -> String {
    match report.events {
        0 => format!("Nothing new in {}.", counted(report.files, "file")),
        events if report.files_read == 0 => {
            format!("Read the stored originals again, as {}.", counted(events, "event"))
        }
        events => {
            let (events, files) = (counted(events, "event"), counted(report.files_read, "file"));
            format!("Imported {events} from {files} in {:.1} s.", started.elapsed().as_secs_f64())
        }
    }
}

/// Tells the person of whatever an import could not read, or found changed.
pub(crate) fn warn_of(home: &Home, report: &Report) {
    // A store that cannot be read at all has the same problem with every file.
    let is_alike = |one: &Problem, other: &Problem| {
        one.line.or(other.line).is_none() && one.reason == other.reason
    };
    for alike in report.problems.chunk_by(is_alike).take(PROBLEMS_SHOWN) {
        let others = (alike.len() > 1).then(|| counted(alike.len() - 1, "other file"));
        let others = others.map(|others| format!(" (the same for {others})")).unwrap_or_default();
        home.notice(format_args!("warning: {}{others}", describe(&alike[0])));
    }
    if !report.problems.is_empty() {
        let problems = counted(report.problems.len(), "problem");
        home.notice(format_args!(
            "{problems}; everything else was read. `annals doctor` has the list."
        ));
    }
    for path in &report.rewritten {
        home.notice(format_args!(
            "warning: {path} was shortened or edited. What it held before is kept, beside what it holds now."
        ));
    }
    for path in &report.forgotten_copies {
        home.notice(format_args!(
            "note: {path} is a copy of a forgotten session, and was left out."
        ));
    }
    if !report.held.is_empty() {
        home.notice(format_args!(
            "note: some history in {} waits until it is known whether its project is excluded. `annals doctor` has the list.",
            counted(report.held.len(), "file")
        ));
    }
    if !report.unknown.is_empty() {
        home.notice(format_args!(
            "note: records of unknown types were kept for a later version to read: {}",
            tally(&report.unknown)
        ));
    }
}

/// `path:line: reason`.
pub fn describe(Problem { path, line, reason }: &Problem) -> String {
    format!("{path}{}: {reason}", line.map(|line| format!(":{line}")).unwrap_or_default())
}

/// `name (3), other (1)`.
pub fn tally(counts: &std::collections::BTreeMap<String, u64>) -> String {
    counts
        .iter()
        .map(|(name, number)| format!("{name} ({})", crate::format::count(number)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// What to say on a machine without history.
pub fn no_history() -> String {
    let looked = super::vendor_locations()
        .into_iter()
        .map(|at| format!("  {:<12} {}\n", at.vendor.name, at.path.display()));
    format!(
        "No agent history found. Annals looked in:\n{}\n\
        If it is elsewhere, run `annals import PATH`. To look around with sample sessions, run `annals demo`.",
        looked.collect::<String>()
    )
}

/// What to say of a report that is empty because no session has been recorded.
pub fn nothing_recorded() -> String {
    match Discovery::in_locations(&super::vendor_locations()).files.len() {
        0 => no_history(),
        files => format!(
            "No sessions are recorded. `annals import` reads the {} on this machine.",
            counted(files, "history file")
        ),
    }
}
