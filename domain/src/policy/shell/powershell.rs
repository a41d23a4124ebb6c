//! Splitting PowerShell and `cmd` lines into commands, by their quotes and separators alone.
//!
//! It never gives up, so it also salvages what it can of a line that Bash's grammar refuses.

use std::{iter::Peekable, mem, str::Chars};

use super::{Input, Script, Step, UNKNOWN, Word};
use crate::policy::syntax::listed;

const VERBS: &str = "Add Clear Compare Compress Convert ConvertFrom ConvertTo Copy Expand Export \
    ForEach Format Get Group Import Invoke Join Measure Move New Out Pop Push Remove Rename \
    Resolve Restart Select Set Sort Split Start Stop Tee Test Wait Where Write";
const OPERATORS: &str = "-eq -ne -gt -ge -lt -le -like -notlike -match -notmatch -contains \
    -notcontains -in -notin -and -or -not -replace -split -join -is -as -f in + - * / % .. ,";

/// Whether `word`, at the start of a command, can only be PowerShell or Windows syntax.
pub fn is_powershell_only(word: &str) -> bool {
    word.starts_with("$env:")
        || super::words::is_windows_path(word)
        || word.split_once('-').is_some_and(|(verb, noun)| {
            noun.starts_with(|c: char| c.is_ascii_uppercase()) && listed(VERBS, verb)
        })
}

/// The steps of `text`, and whether any of them marks it as PowerShell.
pub fn read(text: &str) -> (Script, bool) {
    let mut reader = Reader::default();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\'' | '"' => reader.quoted(c, &mut chars),
            '`' => reader.word().text.extend(chars.next().filter(|&next| next != '\n')),
            '#' if reader.word.is_none() => while chars.next_if(|&c| c != '\n').is_some() {},
            '$' => reader.word().push_expansion("$"),
            '>' => {
                chars.next_if_eq(&'>');
                reader.word.take_if(|word| ["1", "2", "*"].contains(&word.text.as_str()));
                reader.end_word();
                chars.next_if_eq(&'&');
                reader.is_redirected = true;
            }
            '&' if chars.next_if_eq(&'&').is_some() => reader.end_command(),
            '&' if reader.words.is_empty() && reader.word.is_none() => reader.is_call = true,
            '|' => {
                reader.end_command();
                if chars.next_if_eq(&'|').is_none() {
                    reader.input = Input::Pipe;
                }
            }
            '(' | '{' => {
                let is_marked =
                    reader.word.take_if(|word| word.text == "$" || word.text == "@").is_some();
                let names_program = c == '{' && !is_marked && reader.words.is_empty();
                reader.script.is_faulty |= names_program && is_brace_list(chars.clone());
                if reader.is_call && c == '(' && reader.words.is_empty() {
                    reader.words.push(Word::unknown());
                }
                reader.end_word();
                let outer = (mem::take(&mut reader.words), mem::take(&mut reader.input));
                reader.outer.push((outer, mem::take(&mut reader.is_call)));
            }
            ')' | '}' => {
                reader.end_command();
                let outer = reader.outer.pop().unwrap_or_default();
                ((reader.words, reader.input), reader.is_call) = outer;
                if !reader.words.is_empty() || c == ')' {
                    reader.word().push_expansion(UNKNOWN);
                }
            }
            ';' | '&' | '\n' => reader.end_command(),
            _ if c.is_whitespace() => reader.end_word(),
            _ => reader.word().text.push(c),
        }
    }
    reader.end_command();
    while let Some(outer) = reader.outer.pop() {
        ((reader.words, reader.input), reader.is_call) = outer;
        reader.script.is_faulty = true;
        reader.end_command();
    }
    (reader.script, reader.is_powershell)
}

#[derive(Default)]
struct Reader {
    script: Script,
    is_powershell: bool,
    words: Vec<Word>,
    word: Option<Word>,
    input: Input,
    /// Whether `&` came first, which runs even a string or a variable.
    is_call: bool,
    is_redirected: bool,
    /// The commands that open brackets have interrupted.
    outer: Vec<((Vec<Word>, Input), bool)>,
}

impl Reader {
    fn word(&mut self) -> &mut Word {
        self.word.get_or_insert_default()
    }

    fn quoted(&mut self, quote: char, chars: &mut Peekable<Chars>) {
        let is_here_string = self.word.take_if(|word| word.text == "@").is_some();
        let mut text = String::new();
        loop {
            match chars.next() {
                None => break self.script.is_faulty = true,
                Some('`') if quote == '"' => text.extend(chars.next().filter(|&c| c != '$')),
                Some(c) if c == quote && !is_here_string => break,
                Some(c) if c == quote && text.ends_with('\n') && chars.peek() == Some(&'@') => {
                    chars.next();
                    break;
                }
                Some(c) => text.push(c),
            }
        }
        if quote == '"' && text.contains('$') {
            let inner = super::words::substitutions(&text);
            let commands = inner.into_iter().filter(|code| !code.trim_start().starts_with('$'));
            self.script.steps.extend(commands.map(Step::Script));
            let (before, after) = text.split_at(text.rfind('$').map_or(0, |dollar| dollar + 1));
            self.word().push_expansion(before);
            self.word().text.push_str(after);
        } else {
            self.word().text.push_str(&text);
        }
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        if !mem::take(&mut self.is_redirected) {
            self.words.push(word);
        } else if word.text.len() > 1 && !word.text.eq_ignore_ascii_case("nul") {
            self.script.steps.push(Step::Write(word));
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        let (mut words, input) = (mem::take(&mut self.words), mem::take(&mut self.input));
        let is_call = mem::take(&mut self.is_call);
        self.is_powershell |= words.first().is_some_and(|first| is_powershell_only(&first.text));
        if words.get(1).is_some_and(|second| second.text == "=" || second.text == "+=") {
            words.drain(..2);
            self.is_powershell |=
                words.first().is_some_and(|first| is_powershell_only(&first.text));
        }
        if is_call || !is_expression(&words) {
            self.script.steps.push(Step::Run(words, input));
        }
    }
}

/// Whether what follows a `{` is as in `{rm,-rf,a}`, which Bash would run and PowerShell would not.
fn is_brace_list(rest: impl Iterator<Item = char>) -> bool {
    // The limit keeps a line of nothing but brackets from taking quadratic time.
    rest.take(256).take_while(|c| !c.is_whitespace() && !"}$".contains(*c)).any(|c| c == ',')
}

/// Whether `words` only compute a value. `$CMD` and `$tool build` are taken as Bash would.
fn is_expression(words: &[Word]) -> bool {
    let Some(first) = words.first() else { return true };
    if listed("if while do", &first.text) && words.get(1).is_some_and(|it| it.text == UNKNOWN) {
        return true;
    }
    let is_value =
        first.program().is_none() || first.text.contains(' ') && !first.text.contains('\\');
    let name = first.text.strip_prefix('$').unwrap_or_default();
    let is_shouted = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_uppercase());
    is_value && words.get(1).map_or(!is_shouted, |second| listed(OPERATORS, &second.text))
}
