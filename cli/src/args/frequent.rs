//! A parser for just the commands that should answer at once. Defining all commands takes a
//! millisecond.
//!
//! Help and errors come from [`Arguments`]. It cannot defer its own definitions, because clap would
//! then lose descriptions and reorder options in the help.

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use super::{Arguments, Command, List, OutputOptions, Search, Show, StoreCommand, Usage};

#[derive(Parser)]
struct FrequentArguments {
    #[command(subcommand)]
    command: FrequentCommand,
    #[command(flatten)]
    output: OutputOptions,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum FrequentCommand {
    /// Without paths.
    Import,
    List(List),
    Show(Show),
    Search(Search),
    Usage(Usage),
}

/// What [`Arguments`] would make of `words`, if they are a correct use of one of these commands.
pub fn parse(words: impl IntoIterator<Item = OsString>) -> Option<Arguments> {
    let words = Vec::from_iter(words);
    if words.get(1..3).is_some_and(|command| command == ["demo", "search"]) {
        return Parser::try_parse_from(&words)
            .or_else(|_| Parser::try_parse_from(spaced(words)))
            .ok();
    }
    let FrequentArguments { command, output } =
        Parser::try_parse_from(&words).ok().or_else(|| search_with_exclusions(words))?;
    let command = match command {
        FrequentCommand::Import => Command::Import { paths: Vec::new() },
        FrequentCommand::List(list) => Command::OnStore(StoreCommand::List(list)),
        FrequentCommand::Show(show) => Command::OnStore(StoreCommand::Show(show)),
        FrequentCommand::Search(search) => Command::OnStore(StoreCommand::Search(search)),
        FrequentCommand::Usage(usage) => Command::OnStore(StoreCommand::Usage(usage)),
    };
    Some(Arguments { command: Some(command), output })
}

/// Reads a search with `-word` among its words.
fn search_with_exclusions(words: Vec<OsString>) -> Option<FrequentArguments> {
    let parsed = FrequentArguments::try_parse_from(spaced(words)).ok()?;
    matches!(&parsed.command, FrequentCommand::Search(it) if !it.more.is_empty()).then_some(parsed)
}

/// If clap let a search's words begin with a hyphen, it would take all later options for words too.
/// So each `-word` gets a space before it, which a search ignores.
fn spaced(words: Vec<OsString>) -> impl Iterator<Item = OsString> {
    let is_exclusion = |word: &&str| {
        let mut rest = word.chars();
        rest.next() == Some('-')
            && rest.next().is_some_and(char::is_alphabetic)
            && rest.any(char::is_alphabetic)
    };
    words.into_iter().map(move |word| match word.to_str().filter(is_exclusion) {
        Some(exclusion) => format!(" {exclusion}").into(),
        None => word,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> impl Iterator<Item = OsString> {
        ["annals"].into_iter().chain(line.split_whitespace()).map(Into::into)
    }

    #[test]
    fn it_agrees_with_the_full_parser() {
        for line in [
            "import --json",
            "--json list -n 3 --agent codex",
            "show last --step 7- --no-pager",
            "search --force --json --in input,output",
            "search --json -- --json",
            "usage --by week,model --timezone -05:00",
        ] {
            let full = Arguments::try_parse_from(words(line)).unwrap();
            assert_eq!(format!("{:?}", parse(words(line)).unwrap()), format!("{full:?}"));
        }
    }

    #[test]
    fn a_word_is_excluded_in_the_demo_too() {
        assert!(format!("{:?}", parse(words("demo search cart -docker"))).contains(" -docker"));
    }

    #[test]
    fn all_else_is_left_to_the_full_parser() {
        for line in ["", "seal", "import a", "list --help", "search -h", "usage --csv --json"] {
            assert!(parse(words(line)).is_none(), "{line}");
        }
    }
}
