//! The first page of help, with the everyday commands first and the rest in groups.

use clap::{Command, CommandFactory, Parser, error::ErrorKind};

use super::{Arguments, MAX_HELP_WIDTH, frequent};
use crate::error::Result;

#[rustfmt::skip]
const GROUPS: [(&str, &[&str]); 7] = [
    ("Everyday", &["serve", "list", "show", "search", "resume", "digest", "usage", "limits", "diff", "blame", "review", "audit", "run", "export", "demo", "setup", "doctor"]),
    ("More reports", &["projects", "diagnostics", "cat", "commits", "mcp", "statusline"]),
    ("Organise sessions", &["import", "star", "unstar", "rename", "archive", "unarchive", "restore"]),
    ("Protect, prove and erase", &["policy", "hook", "budget", "alerts", "verify", "seal", "forget", "redact"]),
    ("Set up agents", &["agents", "skills", "keys", "teams", "org", "presence", "schedule", "memory"]),
    ("Sync and share", &["login", "logout", "devices", "sync", "share", "shared", "requests", "members", "server"]),
    ("Maintain Annals", &["service", "settings", "prices", "db", "rebuild", "update", "completions", "man"]),
];

/// The process's arguments. It exits if they are wrong, or ask for help.
pub fn parse() -> Arguments {
    if let Some(arguments) = frequent::parse(std::env::args_os()) {
        return arguments;
    }
    Arguments::try_parse().unwrap_or_else(|error| {
        // Only now, so that no other command waits for the page to be laid out.
        let again = (error.kind() == ErrorKind::DisplayHelp).then(|| grouped().try_get_matches());
        again.and_then(Result::err).unwrap_or(error).exit()
    })
}

fn grouped() -> Command {
    let all = Arguments::command();
    let (heading, literal) = (*all.get_styles().get_header(), *all.get_styles().get_literal());
    let columns =
        terminal_size::terminal_size().map_or(usize::MAX, |(columns, _)| columns.0.into());
    let width = all.get_subcommands().map(|it| it.get_name().len()).max().unwrap_or_default() + 2;
    let room = columns.min(MAX_HELP_WIDTH).saturating_sub(width + 2).max(20);
    let mut page = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        page += &format!("\n{heading}{title}:{heading:#}\n");
        for name in names {
            let about = all.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            let about = textwrap::wrap(&about, room).join(&format!("\n  {:width$}", ""));
            page += &format!("  {literal}{name:width$}{literal:#}{about}\n");
        }
    }
    all.help_template(format!("{page}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let all = Arguments::command();
        let mut defined = Vec::from_iter(all.get_subcommands().map(Command::get_name));
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        defined.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, defined);
    }
}
