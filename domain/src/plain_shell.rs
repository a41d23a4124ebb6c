//! Parses command lines that are so simple that their text says exactly what runs.
//!
//! The policy makes a best effort with any line. This module accepts few lines, but is certain
//! about those.

use std::mem;

/// Programs that run no other code, whatever their arguments.
const INERT: &str = "basename cat cd cmp comm cut date df diff dirname du echo false grep head \
    id ls mkdir nl pwd readlink realpath rm rmdir sleep stat tac tail touch tr true uname uniq \
    wc which whoami";
/// Programs that run other code only when given an option with one of these prefixes.
const INERT_WITHOUT: [(&str, &[&str]); 3] =
    [("find", &["-exec", "-ok"]), ("rg", &["--pre", "--hostname"]), ("sort", &["--co"])];

/// The words of each command, with `<`, `>` and globs left as they are. Returns `None` if `line`
/// has an expansion, a group, a background job or an escape.
pub fn commands(line: &str) -> Option<Vec<Vec<String>>> {
    let line = line.replace(" 2>&1", " ").replace("&&", ";");
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), None::<String>);
    let mut quote = None;
    for c in line.chars().chain(['\n']) {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '$' | '`' | '\\') | (None, '(' | ')' | '{' | '}' | '&' | '#') => {
                return None;
            }
            (None, '\'' | '"') => (quote, word) = (Some(c), Some(word.unwrap_or_default())),
            (None, ' ' | '\t') => words.extend(word.take()),
            (None, ';' | '|' | '\n') => {
                words.extend(word.take());
                commands.extend(Some(mem::take(&mut words)).filter(|it| !it.is_empty()));
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    // In a here-document, quotes do not keep an expansion from running.
    (quote.is_none() && !line.contains("<<")).then_some(commands)
}

/// Whether `program` runs no other code, whatever its arguments.
pub fn is_inert(program: &str) -> bool {
    INERT.split_whitespace().any(|it| it == program)
}

/// Whether `line` could run code that is not the system's own, such as a script or a git hook.
pub fn can_run_code(line: &str) -> bool {
    // A glob can match a file that is named like an option.
    let has_glob = has_bare_glob(line);
    let is_harmless = |words: &Vec<String>| {
        let Some((program, arguments)) = words.split_first() else { return true };
        is_inert(program)
            || INERT_WITHOUT.iter().any(|(name, options)| {
                let runs = |word: &String| options.iter().any(|it| word.starts_with(it));
                name == program && !has_glob && !arguments.iter().any(runs)
            })
    };
    commands(line).is_none_or(|commands| !commands.iter().all(is_harmless))
}

fn has_bare_glob(line: &str) -> bool {
    let mut quote = None;
    line.chars().any(|c| {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            _ => {}
        }
        quote.is_none() && matches!(c, '*' | '?' | '[')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_uses_of_the_systems_own_tools_run_no_code() {
        for line in [
            "ls -la src && cat a.txt | wc -l",
            "grep -rn 'a|$b' . 2>&1 | head",
            "echo hi > notes.txt",
            "find . -name '*.rs'",
        ] {
            assert!(!can_run_code(line), "{line}");
        }
        for line in [
            "python3 t.py",
            "ls; make",
            "./ls",
            "PATH=. ls",
            "echo \"$(make)\"",
            "cat <(make)",
            "cat <<E\ncat '$(make)'\nE",
            "ls #'\nmake #'",
            "ls & make",
            "git status",
            "find . -exec make ';'",
            "find . -exec>out make ';'",
            "rg x *",
            "sort --compress-program=make a",
        ] {
            assert!(can_run_code(line), "{line}");
        }
    }
}
