//! Paths in a command, beyond the files that it plainly reads and writes.
//!
//! Most of these are guesses, which count only where the gate finds such a file.

use super::{
    arguments::Arguments,
    files::{
        self, Access,
        Certainty::{self, Exact, Guess},
    },
    shell::Word,
    syntax::listed,
};

/// Programs that show names, and no content.
const LISTERS: &str = "ls tree du stat file get-childitem";
/// Programs whose arguments are only text, or paths on another machine.
const IGNORERS: &str = "echo printf test [ mkdir ssh ssh-add test-path basename dirname realpath";
/// Subcommands of git that show or store the files that they are given.
const GIT_READERS: &str =
    "add annotate apply archive blame cat-file diff grep hash-object log show";
/// Around a path within a word: `if=PATH`, `@PATH`, `HEAD:PATH`, `open('PATH')`.
const SEPARATORS: [char; 8] = ['=', '@', ':', ',', '\'', '"', '(', ')'];

pub type Mention = (Word, Access, Certainty);

/// The files that `program` may open. `words` must not include a command that it runs in turn.
pub fn in_command(program: &str, words: &[Word], given: &Arguments) -> Vec<Mention> {
    let operands = || given.operands.iter().map(|operand| operand.word);
    let listing = |word: &Word, certainty| (word.clone(), Access::List, certainty);
    match program {
        "cd" | "pushd" => operands().map(|word| listing(word, Guess)).collect(),
        "find" => {
            let starts = words.iter().take_while(|it| !it.text.starts_with(['-', '(', '!']));
            starts.map(|word| listing(word, Exact)).collect()
        }
        "git" if given.texts().next().is_some_and(|it| listed(GIT_READERS, it)) => {
            let is_excluded =
                |word: &&Word| word.text.starts_with(":!") || word.text.contains(":(");
            let paths = operands().skip(1).filter(|word| !is_excluded(word)).flat_map(pieces);
            paths.map(|word| (word, Access::Read, Guess)).collect()
        }
        "git" => Vec::new(),
        // Their first operand is a filter, such as `.env`.
        "jq" | "yq" => operands().skip(1).flat_map(in_word).collect(),
        "cp" | "mv" | "ln" => copies(program, given),
        _ if listed(LISTERS, program) => operands().map(|word| listing(word, Exact)).collect(),
        _ if listed(IGNORERS, program) => Vec::new(),
        _ if files::programs().any(|known| known == program) => {
            given.values("-f --file --from-file --to-file").flat_map(in_word).collect()
        }
        _ => {
            let leaves_out = |word: &Word| {
                word.text.starts_with("--exclude") || word.text.starts_with("--ignore")
            };
            let takes_no_file = |option: &Word| {
                leaves_out(option) && !option.text.contains('=')
                    || option.text == "-i" && listed("scp sftp ssh-copy-id", program)
            };
            let before = [None].into_iter().chain(words.iter().map(Some));
            let kept = words.iter().zip(before);
            let kept =
                kept.filter(|(word, it)| !leaves_out(word) && !it.is_some_and(takes_no_file));
            kept.flat_map(|(word, _)| in_word(word)).collect()
        }
    }
}

/// Nothing says whether such a path is read or written.
pub fn in_word(word: &Word) -> Vec<Mention> {
    let both = |path: Word| [(path.clone(), Access::Read, Guess), (path, Access::Write, Guess)];
    pieces(word).into_iter().flat_map(both).collect()
}

/// The names that a command may print, for `xargs` or `$(…)` to hand to another.
pub fn printed(program: &str, words: &[Word]) -> Vec<Word> {
    match program {
        "echo" | "printf" | "ls" => words.to_vec(),
        "find" => {
            let is_wanted = |test: &&[Word]| {
                listed("-name -iname", &test[1].text) && !listed("! -not", &test[0].text)
            };
            let names = words.windows(3).filter(is_wanted).map(|test| &test[2].text);
            let depths = |name| ["", "*/", "*/*/"].map(|it| Word::literal(format!("{it}{name}")));
            names.flat_map(depths).collect()
        }
        _ => Vec::new(),
    }
}

fn pieces(word: &Word) -> Vec<Word> {
    let mut pieces = vec![word.clone()];
    if word.text.contains(SEPARATORS) && !word.text.contains("://") {
        let inner = word.text.split(SEPARATORS).filter(|it| !it.is_empty() && files::is_plain(it));
        pieces.extend(inner.map(Word::literal));
    }
    pieces
}

/// A file copied into a folder keeps its name there, and a link can be written through.
fn copies(program: &str, given: &Arguments) -> Vec<Mention> {
    let mut sources = files::named(program, given).unwrap_or_default();
    let Some((_, folder)) = sources.pop() else { return Vec::new() };
    let mut mentions = Vec::new();
    for (_, source) in sources {
        let name = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let mut copy = folder.clone();
        copy.text = format!("{}/{name}", folder.text);
        mentions.push((copy, Access::Write, Exact));
        mentions.extend((program == "ln").then(|| (source.clone(), Access::Write, Guess)));
    }
    mentions
}
