//! The list of places that hold history, with what came of reading each.

use std::{collections::BTreeMap, io};

use annals_app::{
    doctor::{LocationFound, StoreSurvey},
    format::{bytes, counted},
    history::{Problem, describe, tally},
};
use annals_sources::vendors;

use crate::term::{
    Output,
    style::{FAINT, PLAIN, WARN},
};

/// More files than this that were skipped for one reason are counted, not named.
const MAX_NAMED: usize = 3;
const INDENT: &str = "               ";

/// Without `surveyed`, which takes the database, only the files in `locations` can be counted.
pub fn write(
    locations: &[LocationFound],
    surveyed: Option<&[StoreSurvey]>,
    out: &mut Output,
) -> io::Result<()> {
    let counted_only = Vec::from_iter(locations.iter().map(|at| StoreSurvey {
        agent: at.agent,
        path: at.path.clone(),
        exists: at.exists,
        files: at.files,
        bytes: at.bytes,
        ..StoreSurvey::default()
    }));
    let stores = surveyed.unwrap_or(&counted_only);
    let is_found = |it: &&StoreSurvey| it.files + it.sessions + it.skipped.len() > 0;
    if !stores.iter().any(|store| is_found(&store)) {
        return stores.iter().try_for_each(|StoreSurvey { agent, path, exists, .. }| {
            let state = if *exists { "no history" } else { "not there" };
            out.line(FAINT, format!("  {agent:<12} {path}: {state}"))
        });
    }

    let mut absent = Vec::new();
    for agent in vendors::ALL.iter().map(|vendor| vendor.name) {
        let found = Vec::from_iter(stores.iter().filter(is_found).filter(|it| it.agent == agent));
        absent.extend(found.is_empty().then_some(agent));
        for store in found {
            let summary = summary(store, surveyed.is_some());
            out.line(PLAIN, format!("  {agent:<12} {}: {summary}", store.path))?;
            troubles(store).iter().try_for_each(|it| out.line(WARN, format!("{INDENT}{it}")))?;
        }
    }
    if !absent.is_empty() {
        let absent = absent.join(", ");
        out.line(FAINT, format!("  None of {absent}; --json lists where Annals looked."))?;
    }
    Ok(())
}

/// The problems that the list gives.
pub fn problems(stores: &[StoreSurvey]) -> impl Iterator<Item = &Problem> {
    stores.iter().flat_map(|store| store.problems.iter().chain(&store.skipped))
}

fn summary(store: &StoreSurvey, is_surveyed: bool) -> String {
    let mut parts = vec![counted(store.files, "file"), bytes(store.bytes)];
    if store.sessions == 0 && store.skipped.len() >= store.files.max(1) {
        parts.push("present but unreadable".into());
    } else if is_surveyed {
        parts.push(format!("{} read", counted(store.sessions, "session")));
    }
    if store.withheld_files > 0 {
        parts.push(format!("{} excluded or forgotten", counted(store.withheld_files, "file")));
    }
    parts.join(", ")
}

fn troubles(store: &StoreSurvey) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for file in &store.skipped {
        by_reason.entry(&file.reason).or_default().push(file);
    }
    let mut lines = Vec::new();
    for (reason, files) in by_reason {
        if files.len() > MAX_NAMED {
            lines.push(format!("skipped {}: {reason}", counted(files.len(), "file")));
        } else {
            lines.extend(files.into_iter().map(|file| format!("skipped {}", describe(file))));
        }
    }
    lines.extend(store.problems.iter().map(|it| format!("not understood: {}", describe(it))));
    if !store.unknown.is_empty() {
        lines.push(format!("not understood: records of the types {}", tally(&store.unknown)));
    }
    lines
}
