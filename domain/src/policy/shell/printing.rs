//! What `echo` and `printf` print, where every shell agrees on it.

use super::{Word, joined};

/// A format is repeated for each argument, so a short line could print a great deal.
const MAX_BYTES: usize = 1 << 20;

/// The output of `program`, if it follows from its `arguments`.
pub fn output(program: &str, arguments: &[Word]) -> Option<String> {
    // This stands for a control character in `$'…'`.
    if arguments.iter().any(|word| word.text.contains('\u{fffd}')) {
        return None;
    }
    match program {
        ":" | "true" => Some(String::new()),
        "echo" => echo(arguments),
        "printf" => printf(arguments),
        _ => None,
    }
}

fn echo(arguments: &[Word]) -> Option<String> {
    let is_option = |word: &&Word| matches!(word.text.as_str(), "-n" | "-e" | "-ne" | "-en");
    let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
    let has = |letter: char| options.iter().any(|option| option.text.contains(letter));
    let (line, mut printed) = (joined(words), String::new());
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        // Without `-e`, Bash prints a backslash and Zsh does not.
        printed.push(if c == '\\' { escaped(chars.next().filter(|_| has('e'))?)? } else { c });
    }
    Some(if has('n') { printed } else { printed + "\n" })
}

fn printf(arguments: &[Word]) -> Option<String> {
    let (format, values) = match arguments {
        [separator, format, values @ ..] if separator.text == "--" => (format, values),
        [format, values @ ..] if !format.text.starts_with('-') => (format, values),
        _ => return None,
    };
    let (mut values, mut printed) = (values.iter().map(|word| word.text.as_str()), String::new());
    while printed.len() <= MAX_BYTES {
        let (mut chars, left) = (format.text.chars(), values.len());
        while let Some(c) = chars.next() {
            match (c, if matches!(c, '\\' | '%') { chars.next()? } else { c }) {
                ('\\', next) => printed.push(escaped(next)?),
                ('%', 's') => printed.push_str(values.next().unwrap_or_default()),
                ('%', 'd') => printed.push_str(&values.next()?.parse::<i64>().ok()?.to_string()),
                ('%', next) if next != '%' => return None,
                _ => printed.push(c),
            }
        }
        if [0, left].contains(&values.len()) {
            return Some(printed);
        }
    }
    None
}

fn escaped(c: char) -> Option<char> {
    match c {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        '\\' => Some('\\'),
        _ => None,
    }
}
