//! A command's arguments as options and operands, whatever their order and spelling.

use std::collections::VecDeque;

use super::{
    shell::Word,
    syntax::{Syntax, listed},
};

pub enum Token {
    Option(String, Option<Word>),
    /// An operand, by its place among the words.
    Operand(usize),
}

/// Lazily splits `words` into options and operands.
pub fn tokens(words: &[Word], syntax: Syntax) -> impl Iterator<Item = Token> {
    let (mut next, mut ended, mut ready) = (0, false, VecDeque::new());
    std::iter::from_fn(move || {
        while ready.is_empty() {
            let word = words.get(next)?;
            next += 1;
            let text = word.text.as_str();
            let mut value_of = |name: &str| {
                let value = words.get(next).filter(|_| listed(syntax.valued, name));
                next += usize::from(value.is_some());
                value.cloned()
            };
            if ended || !text.starts_with('-') || text == "-" {
                return Some(Token::Operand(next - 1));
            } else if text == "--" {
                ended = true;
            } else if text.starts_with("--") || syntax.has_word_options {
                let name = text.split('=').next().unwrap_or(text);
                let attached = (name.len() < text.len()).then(|| word.tail(name.len() + 1));
                let name =
                    if syntax.ignores_case { name.to_ascii_lowercase() } else { name.into() };
                let value = attached.or_else(|| value_of(&name));
                return Some(Token::Option(name, value));
            } else {
                for (index, letter) in text.char_indices().skip(1) {
                    let (name, end) = (format!("-{letter}"), index + letter.len_utf8());
                    if end < text.len() && listed(syntax.valued, &name) {
                        ready.push_back(Token::Option(name, Some(word.tail(end))));
                        break;
                    }
                    let value = value_of(&name);
                    ready.push_back(Token::Option(name, value));
                }
            }
        }
        ready.pop_front()
    })
}

pub struct Operand<'a> {
    pub word: &'a Word,
    /// Whether it follows an option that might take a value.
    pub may_be_value: bool,
    /// Whether it follows `--`, after which git takes only paths.
    pub follows_separator: bool,
}

pub struct Arguments<'a> {
    pub syntax: Syntax,
    pub options: Vec<(String, Option<Word>)>,
    pub operands: Vec<Operand<'a>>,
}

impl<'a> Arguments<'a> {
    pub fn parse(program: &str, words: &'a [Word]) -> Self {
        let mut syntax = Syntax::of(program);
        // In PowerShell `rm` is `Remove-Item`, and the `r` in `-Force` means nothing.
        if program == "rm" && words.iter().any(|word| listed("-Force -Recurse -Path", &word.text)) {
            let synonyms = &["--recursive -recurse -r -rf -fr", "--force -force"];
            syntax = Syntax { synonyms, ..Syntax::of("remove-item") };
        }
        let mut arguments = Self { syntax, options: Vec::new(), operands: Vec::new() };
        let mut may_be_value = false;
        let dashes = words.iter().position(|word| word.text == "--");
        for token in tokens(words, syntax) {
            match token {
                Token::Option(name, value) => {
                    may_be_value = value.is_none() && program != "git";
                    let name = syntax.canonical(&name).map_or(name, Into::into);
                    arguments.options.push((name, value));
                }
                // The toolchain, as in `cargo +nightly`.
                Token::Operand(0) if program == "cargo" && words[0].text.starts_with('+') => {}
                Token::Operand(index) => {
                    let follows_separator = dashes.is_some_and(|dashes| dashes < index);
                    arguments.operands.push(Operand {
                        word: &words[index],
                        may_be_value,
                        follows_separator,
                    });
                    may_be_value = false;
                }
            }
        }
        arguments.add_implied_options(program);
        arguments
    }

    /// Adds the options that other options or operands imply.
    fn add_implied_options(&mut self, program: &str) {
        let has_refspec = |sign| self.texts().any(|text| text.len() > 1 && text.starts_with(sign));
        let implied: &[(bool, &str)] = match (program, self.texts().next()) {
            ("git", Some("push")) => {
                &[(has_refspec('+'), "--force"), (has_refspec(':'), "--delete")]
            }
            ("git", Some("branch")) => &[(self.has("-D"), "--force"), (self.has("-D"), "--delete")],
            ("git", Some("switch")) => &[(self.has("--discard-changes"), "--force")],
            _ => &[],
        };
        let implied =
            Vec::from_iter(implied.iter().filter(|it| it.0).map(|it| (it.1.into(), None)));
        if !implied.is_empty() {
            self.options.retain(|(name, _)| name != "-D");
            self.options.extend(implied);
        }
    }

    /// Whether any of `names`, separated by spaces, is among the options.
    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| listed(names, name))
    }

    /// The values given to any of `names`.
    pub fn values(&self, names: &'static str) -> impl Iterator<Item = &Word> {
        let named = self.options.iter().filter(move |(name, _)| listed(names, name));
        named.filter_map(|(_, value)| value.as_ref())
    }

    /// The operands' text.
    pub fn texts(&self) -> impl Iterator<Item = &'a str> {
        self.operands.iter().map(|operand| operand.word.text.as_str())
    }
}
