//! Numbers, money and names, as people read them.

use annals_domain::{Relation, SessionId, Timestamp};
use annals_projections::{
    calendar::Zone,
    sessions::Session,
    usage::{Certainty, Totals},
};
use annals_sources::vendors;
use chrono::{Datelike, TimeDelta};
use serde::Serialize;

mod diagnostics;
mod projects;
mod team;

pub use diagnostics::{compared, finding_subject};
pub use projects::ProjectNames;
pub use team::{
    cards_and_machines, has_ended, open_grants, outgoing_event, outgoing_summary, session_name,
    team_cost, would_end,
};

/// `1,234,567`.
pub fn count(number: impl ToString) -> String {
    let digits = number.to_string();
    let comma_before = |index: usize| index > 0 && (digits.len() - index).is_multiple_of(3);
    digits
        .chars()
        .enumerate()
        .flat_map(|(index, digit)| comma_before(index).then_some(',').into_iter().chain([digit]))
        .collect()
}

/// `1 file`, `2,000 files`.
pub fn counted(number: impl ToString, noun: &str) -> String {
    let number = count(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// `950`, `12.3k`, `4.1M`.
pub fn abbreviated(number: u64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
    let unit = units.into_iter().find(|(size, _)| number as f64 >= size * 0.999_95);
    unit.map_or_else(
        || number.to_string(),
        |(size, name)| format!("{:.1}{name}", number as f64 / size),
    )
}

/// `12.3 MB`.
pub fn bytes(number: u64) -> String {
    let unit = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")]
        .into_iter()
        .find(|(size, _)| number as f64 >= *size);
    unit.map_or_else(
        || format!("{number} B"),
        |(size, name)| format!("{:.1} {name}", number as f64 / size),
    )
}

/// `$1,234.50`. What is not free never shows as nothing.
pub fn dollars(usd: f64) -> String {
    let cents = (usd * 100.0).round() as u64;
    if cents == 0 && usd > 0.0 {
        "<$0.01".into()
    } else {
        format!("${}.{:02}", count(cents / 100), cents % 100)
    }
}

/// A `figure` of what `totals` used: `~` before an estimate, `+` after one that is too low, and
/// `unknown` in place of one for which there is nothing to go by.
pub fn with_certainty(figure: String, totals: &Totals) -> String {
    let about = if totals.sessions_with(Certainty::Estimated) > 0 { "~" } else { "" };
    match totals.certainty() {
        Certainty::Unknown => "unknown".into(),
        Certainty::Incomplete => format!("{about}{figure}+"),
        Certainty::Exact | Certainty::Estimated => format!("{about}{figure}"),
    }
}

/// All kinds of token together, [`abbreviated`] and [`with_certainty`].
pub fn tokens(totals: &Totals) -> String {
    with_certainty(abbreviated(totals.tokens.total()), totals)
}

/// The cost, [`with_certainty`]. It also has a `+` if some use has no price, and is `unpriced` if none has.
pub fn cost(totals: &Totals) -> String {
    let is_priced = totals.unpriced_models.is_empty();
    let Some(usd) = totals.cost_usd() else {
        return if is_priced { "unknown" } else { "unpriced" }.into();
    };
    let figure = with_certainty(dollars(usd), totals);
    if is_priced || figure.ends_with('+') { figure } else { figure + "+" }
}

/// A session's cost: `$0.27`, or `$1.75 (own $0.27)` if there is one `with_sub_agents`.
pub fn session_cost(own: &Totals, with_sub_agents: Option<&Totals>) -> String {
    with_sub_agents.map_or_else(|| cost(own), |whole| cost(whole) + &own_share(own, whole))
}

/// ` (own $0.27)`, or nothing if the whole has no figure to take a share of.
fn own_share(own: &Totals, whole: &Totals) -> String {
    whole.cost_usd().map(|_| format!(" (own {})", cost(own))).unwrap_or_default()
}

/// `$1.75 with 2 sub-agents (own $0.27)`, if `session` has any that used something.
pub fn cost_with_sub_agents(session: &Session) -> Option<String> {
    let (own, whole) = (&session.totals, session.with_sub_agents.as_ref()?);
    let sub_agents = counted(whole.sessions() - own.sessions(), "sub-agent");
    Some(format!("{} with {sub_agents}{}", cost(whole), own_share(own, whole)))
}

/// What [`with_certainty`] figures lack, if anything.
pub fn uncertainty_note(totals: &Totals) -> Option<String> {
    let kinds = [
        (Certainty::Unknown, "unknown for", "+"),
        (Certainty::Incomplete, "only partly recorded for", "+"),
        (Certainty::Estimated, "estimated for", "~"),
    ];
    let parts = Vec::from_iter(kinds.into_iter().filter_map(|(certainty, words, sign)| {
        let sessions = Some(totals.sessions_with(certainty)).filter(|sessions| *sessions > 0)?;
        let sign = if totals.certainty() == Certainty::Unknown {
            String::new()
        } else {
            format!(" ({sign})")
        };
        Some(format!("{words} {}{sign}", counted(sessions, "session")))
    }));
    (!parts.is_empty()).then(|| format!("Tokens and cost are {}.", parts.join(", and ")))
}

/// What goes before each name of a tree, given their depths in order.
pub fn tree_lines(depths: &[usize]) -> Vec<String> {
    let branch = |(index, &depth): (usize, &usize)| {
        let goes_on = |level| depths[index + 1..].iter().find(|it| **it <= level) == Some(&level);
        String::from_iter((1..=depth).map(|level| match (level == depth, goes_on(level)) {
            (true, true) => "├─ ",
            (true, false) => "└─ ",
            (false, true) => "│  ",
            (false, false) => "   ",
        }))
    };
    depths.iter().enumerate().map(branch).collect()
}

/// What an agent's makers call it.
pub fn agent_title(agent: &str) -> &str {
    let other = if annals_domain::agent::is_built_in(agent) { "Annals" } else { agent };
    vendors::named(agent).map_or(other, |vendor| vendor.title)
}

/// The command with which the vendor's program takes `session` up again.
pub fn resume_command(session: &Session) -> Option<String> {
    let is_sub_agent = matches!(session.parent, Some((_, Relation::SubAgent)));
    // A run whose CLI never named a session has an id that Annals made up.
    let is_vendors =
        !is_sub_agent && !session.source_id.starts_with(annals_agents::GENERATED_ID_PREFIX);
    let vendor = vendors::named(&session.agent).filter(|_| is_vendors)?;
    vendor.resume_command(&session.source_id, session.agent_version.as_deref())
}

/// The shell's line that runs `command` in `folder`.
pub fn in_folder(folder: Option<&str>, command: &str) -> String {
    // The folder comes from a file, and people paste this into a terminal.
    let plain = folder
        .filter(|it| it.starts_with('/') && !it.contains(annals_domain::text::acts_on_terminal));
    match plain.filter(|it| !it.contains('\n')).and_then(|folder| shlex::try_quote(folder).ok()) {
        Some(folder) => format!("cd {folder} && {command}"),
        None => command.into(),
    }
}

/// [`resume_command`], from any folder.
pub fn resume_line(session: &Session) -> Option<String> {
    Some(in_folder(session.folder.as_deref(), &resume_command(session)?))
}

/// How to continue `session`, which Annals cannot add to.
pub fn how_to_continue(session: &Session) -> String {
    match (resume_command(session), session.parent) {
        (Some(command), _) => format!("Continue it with `{command}`."),
        (_, Some((parent, Relation::SubAgent))) if parent != SessionId::UNNAMED => {
            format!("It is a sub-agent's: continue its parent, {}.", short_id(parent))
        }
        _ if annals_domain::agent::is_built_in(&session.agent) => {
            format!(
                "Continue it on the machine that started it, or here with `annals run --fork {}`.",
                short_id(session.id)
            )
        }
        _ => format!("Continue it in {}, which recorded it.", agent_title(&session.agent)),
    }
}

/// `0.4s`, `12s`, `3m 05s`, `2h 10m`.
pub fn duration(span: TimeDelta) -> String {
    match span.num_seconds().max(0) {
        0..10 => format!("{:.1}s", span.as_seconds_f64().max(0.0)),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// A cost, which is zero and not unknown if no model was called.
pub fn spending(totals: &Totals) -> String {
    if totals.sessions() == 0 { dollars(0.0) } else { cost(totals) }
}

/// How a session stands: `waiting for permission`, or `completed without an answer`.
pub fn status(session: &Session, now: Timestamp) -> String {
    let name = session.status(now).name();
    match (session.waiting(now), session.unanswered(now)) {
        (Some(waiting), _) => format!("{name} for {}", waiting.kind.noun()),
        (_, Some(_)) => format!("{name} without an answer"),
        (None, None) => name.into(),
    }
}

/// Its title, or a word in place of one.
pub fn title(session: &Session) -> &str {
    if session.title.is_empty() { "(untitled)" } else { &session.title }
}

/// One of the session's times, with a `~` before it if it is approximate.
pub fn session_time(session: &Session, time: String) -> String {
    if session.times_approximate { format!("~{time}") } else { time }
}

/// `2026-03-01 14:30`.
pub fn minute(at: Timestamp, zone: Zone) -> String {
    zone.local(at).format("%Y-%m-%d %H:%M").to_string()
}

/// The time if it was today, the day if it was this year or lately, and else the month.
pub fn brief_time(at: Timestamp, now: Timestamp, zone: Zone) -> String {
    let is_recent = (now - at).num_days() < 180;
    let (at, now) = (zone.local(at), zone.local(now));
    let pattern = match (is_recent || at.year() == now.year(), at.date() == now.date()) {
        (_, true) => "%H:%M",
        (true, _) => "%b %-d",
        _ => "%Y-%m",
    };
    at.format(pattern).to_string()
}

/// Enough of an id to name the session in a command.
pub fn short_id(id: SessionId) -> String {
    id.to_string()[..8].into()
}

/// Enough of a commit's hash to name it.
pub fn short_hash(hash: &str) -> &str {
    annals_domain::text::clip(hash, 7)
}

/// What goes before the name of a session's parent.
pub fn relation_label(relation: Relation) -> &'static str {
    match relation {
        Relation::SubAgent => "Sub-agent of",
        Relation::Fork => "Forked from",
        Relation::Continuation => "Continues",
    }
}

/// The last part of a path from any system.
pub fn folder_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(path)
}

/// `path` from `root` on, if it is under it.
pub fn relative<'a>(path: &'a str, root: Option<&str>) -> &'a str {
    let root = root.map(|root| root.trim_end_matches(['/', '\\'])).filter(|root| !root.is_empty());
    let rest = root.and_then(|root| path.strip_prefix(root)?.strip_prefix(['/', '\\']));
    rest.filter(|rest| !rest.is_empty()).unwrap_or(path)
}

/// The name that a unit variant has in JSON, with spaces for underscores.
pub fn variant(value: &impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .as_ref()
        .and_then(serde_json::Value::as_str)
        .unwrap_or_default()
        .replace('_', " ")
}

/// The sentence that introduces the `commands` of a blame.
pub fn unseen_changes(commands: &[crate::files::ChangingCommand]) -> String {
    let changed = if commands.iter().any(|it| it.certain) { "changed" } else { "may have changed" };
    format!("An agent's shell command {changed} this file. The record does not show which lines:")
}

/// `Agents wrote 30 of 40 lines in 3 files: 20 by codex (gpt-5), 10 by aider.`
pub fn folder_authors(folder: &crate::files::FolderBlame) -> String {
    let authors = folder.authors.iter().map(|it| {
        let model = it.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
        format!("{} by {}{model}", count(it.lines), it.agent)
    });
    format!(
        "Agents wrote {} of {} in {}{}{}.",
        count(folder.files.iter().map(|it| it.agent_lines).sum::<usize>()),
        counted(folder.files.iter().map(|it| it.lines).sum::<usize>(), "line"),
        counted(folder.files.len(), "file"),
        if folder.authors.is_empty() { "" } else { ": " },
        Vec::from_iter(authors).join(", ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_under_the_root_is_shortened() {
        let paths = ["/w/shop/src/a.rs", "/w/shop2/a.rs", "/w/shop/"];
        assert_eq!(
            paths.map(|path| relative(path, Some("/w/shop"))),
            ["src/a.rs", paths[1], paths[2]]
        );
    }

    #[test]
    fn a_branch_goes_on_only_to_a_later_sibling() {
        assert_eq!(tree_lines(&[0, 1, 2, 1, 2]), ["", "├─ ", "│  └─ ", "└─ ", "   └─ "]);
    }

    #[test]
    fn in_january_last_december_still_has_days() {
        let [now, lately, long_ago] = ["2027-01-01", "2026-12-31", "2026-03-01"]
            .map(|day| format!("{day}T12:00:00Z").parse().unwrap());
        let shown = [lately, long_ago].map(|at| brief_time(at, now, "UTC".parse().unwrap()));
        assert_eq!(shown, ["Dec 31", "2026-03"]);
    }

    #[test]
    fn numbers() {
        assert_eq!([0, 999, 1000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!(
            [950, 12_340, 999_999, 4_100_000].map(abbreviated),
            ["950", "12.3k", "1.0M", "4.1M"]
        );
    }
}
