//! Secrets given to a command: after a short flag, or as a literal on its standard input.
//!
//! Commands turn up in prose, logs and JSON, where they are no valid shell, so this splits words
//! by itself and does not use the policy's parser.

use std::ops::Range;

use super::{
    Secret,
    assigned::literal_password,
    names::{self, NameHint},
    run_end, shape, tokens,
};

/// How much of a command is read.
const MAX_COMMAND_BYTES: usize = 600;

/// Where the secret is, relative to its flag.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SecretPosition {
    /// `-p secret` or `-psecret`.
    Next,
    /// `-psecret` only: the next word would be a database.
    Joined,
    /// `-u user:secret`.
    AfterColon,
}

/// How a program's name starts, the flags by which it takes a secret, and where that is.
const PROGRAMS: &[(&str, &[&str], SecretPosition)] = &[
    ("sshpass", &["-p"], SecretPosition::Next),
    ("mysql", &["-p"], SecretPosition::Joined),
    ("mariadb", &["-p"], SecretPosition::Joined),
    ("curl", &["-u", "-su", "--user", "-U", "--proxy-user"], SecretPosition::AfterColon),
    ("openssl", &["-pass", "-passin", "-passout", "-password"], SecretPosition::AfterColon),
    ("docker login", &["-p"], SecretPosition::Next),
    ("podman login", &["-p"], SecretPosition::Next),
    ("registry login", &["-p"], SecretPosition::Next),
    ("az login", &["-p"], SecretPosition::Next),
    ("az acr login", &["-p"], SecretPosition::Next),
    ("oc login", &["-p"], SecretPosition::Next),
    ("cf login", &["-p"], SecretPosition::Next),
    ("twine upload", &["-p"], SecretPosition::Next),
    ("redis-cli", &["-a"], SecretPosition::Next),
    ("valkey-cli", &["-a"], SecretPosition::Next),
    ("mongo", &["-p"], SecretPosition::Next),
    ("sqlcmd", &["-P"], SecretPosition::Next),
    ("ldap", &["-w"], SecretPosition::Next),
    ("mosquitto_", &["-P"], SecretPosition::Next),
    ("ipmitool", &["-P"], SecretPosition::Next),
    ("unzip", &["-P"], SecretPosition::Next),
    ("zip", &["-P"], SecretPosition::Next),
    ("ssh-keygen", &["-N", "-P"], SecretPosition::Next),
];

/// Options and commands that read a password from standard input.
pub(super) const PASSWORD_READERS: [&str; 6] = [
    "--password-stdin",
    "--with-token",
    "--passphrase-fd",
    "--with-api-key",
    "sudo -S",
    "chpasswd",
];
/// Commands that store their standard input as a secret, under the name that follows.
pub(super) const SECRET_STORES: [&str; 6] = [
    "secret set",
    "secret put",
    "secret create",
    "secrets create",
    "secrets versions add",
    "env add",
];

pub(super) fn programs() -> impl Iterator<Item = &'static str> {
    PROGRAMS.iter().map(|program| program.0)
}

/// The secret among the arguments of the program whose name starts at `seen`.
pub(super) fn in_arguments(text: &str, seen: Range<usize>) -> Option<Secret> {
    let &(program, flags, place) = PROGRAMS.iter().find(|it| it.0 == &text[seen.clone()])?;
    let name_end = run_end(text, seen.end, 12, names::in_name);
    if !tokens::starts_a_word(&text.as_bytes()[..seen.start]) || !text[name_end..].starts_with(' ')
    {
        return None;
    }
    let words = arguments(text, name_end);
    let word = |index: usize| words.get(index).map_or("", |it| &text[it.clone()]);
    let has_user =
        (0..words.len()).any(|it| word(it).starts_with("-u") || word(it).starts_with("--user"));
    // What follows the options of `sshpass` is another command, where `-p` is a port.
    let own = if program == "sshpass" { 2 } else { words.len() };
    (0..own.min(words.len())).find_map(|index| {
        let flag = flags.iter().find(|flag| {
            word(index) == **flag || flag.len() == 2 && word(index).starts_with(**flag)
        })?;
        let value = match word(index).len() > flag.len() {
            true => unquoted(text, words[index].start + flag.len()..words[index].end),
            false if place == SecretPosition::Joined => return None,
            false => unquoted(text, words.get(index + 1)?.clone()),
        };
        let given = &text[value.clone()];
        // The name may be a container's or a folder's: `--name mysql -p3306:3306`, `mysql -print`.
        let is_port =
            !given.contains(char::is_alphabetic) && (given.contains(':') || given.len() < 6);
        let needs_a_user = program == "mongo"
            || place == SecretPosition::Joined
                && given.bytes().all(|byte| byte.is_ascii_lowercase());
        if is_port && place != SecretPosition::AfterColon
            || given.starts_with('-')
            || needs_a_user && !has_user
        {
            return None;
        }
        let secret = match place {
            SecretPosition::AfterColon => after_colon(text, value, program)?,
            SecretPosition::Next | SecretPosition::Joined => literal_password(text, value)?,
        };
        Some(secret.named(&format!("{} {flag}", &text[seen.start..name_end])))
    })
}

fn after_colon(text: &str, pair: Range<usize>, program: &str) -> Option<Secret> {
    let (user, password) = text[pair.clone()].split_once(':')?;
    // OpenSSL also takes `env:NAME` and `file:path`.
    if program == "openssl" && user != "pass" {
        return None;
    }
    // Some services take a key as the user, with no password.
    if password.is_empty() && shape::is_mixed(user) && user.len() >= 20 {
        return literal_password(text, pair.start..pair.end - 1);
    }
    literal_password(text, pair.end - password.len()..pair.end)
}

/// The literal that is fed to one of [`PASSWORD_READERS`].
pub(super) fn read_as_password(text: &str, reader: Range<usize>) -> Option<Secret> {
    let name = PASSWORD_READERS.iter().find(|it| **it == &text[reader.clone()])?;
    let value = standard_input(text, &reader, &arguments(text, reader.end), &[])?;
    let secret = match *name {
        "chpasswd" => after_colon(text, value, name)?,
        _ => literal_password(text, value)?,
    };
    Some(secret.named(name))
}

/// The literal that is fed to one of [`SECRET_STORES`].
pub(super) fn stored(text: &str, store: Range<usize>) -> Option<Secret> {
    let words = arguments(text, store.end);
    let value = standard_input(text, &store, &words, &["-b", "--body", "--value"])?;
    let name = words.first().map_or("", |word| &text[unquoted(text, word.clone())]);
    let (holds, given) = (NameHint::of(name), &text[value.clone()]);
    // Regions, user names and the like are kept in the same stores.
    let is_random = given.len() >= 16 && shape::is_mixed(given) && !shape::is_words(given);
    if holds.is_none() && (!is_random || names::is_about_a_secret(name)) {
        return None;
    }
    let mut secret = literal_password(text, value)?;
    if secret.public == 0 {
        secret.kind = holds.unwrap_or(NameHint::Token).kind();
    }
    let secret = secret.named(&text[store]);
    Some(if name.starts_with('-') { secret } else { secret.named(name) })
}

/// What a command is given by `<<<`, by one of `flags`, or by `echo` or `printf` before a pipe.
fn standard_input(
    text: &str,
    command: &Range<usize>,
    words: &[Range<usize>],
    flags: &[&str],
) -> Option<Range<usize>> {
    let gives_next = |word: &str| word == "<<<" || flags.contains(&word);
    if let Some(pair) = words.windows(2).find(|pair| gives_next(&text[pair[0].clone()])) {
        return Some(unquoted(text, pair[1].clone()));
    }
    let near = text.ceil_char_boundary(command.start.saturating_sub(MAX_COMMAND_BYTES));
    let (producer, consumer) = text[near..command.start].rsplit_once('|')?;
    if consumer.trim_start().replace("\\\n", "").contains(['\n', ';', '&']) {
        return None;
    }
    let printer =
        ["echo ", "printf "].iter().filter_map(|it| Some(producer.rfind(it)? + it.len())).max()?;
    let printed = arguments(text, near + printer).pop()?;
    let is_piped =
        text.get(printed.end..near + producer.len())?.trim_matches([' ', '\\', '\n']).is_empty();
    let value = unquoted(text, printed);
    let length = text[value.clone()].trim_end_matches("\\n").len();
    is_piped.then_some(value.start..value.start + length)
}

/// The words from `from` to the end of the command, with their quotes.
fn arguments(text: &str, from: usize) -> Vec<Range<usize>> {
    let bytes = &text.as_bytes()[..text.floor_char_boundary(from + MAX_COMMAND_BYTES)];
    let (mut words, mut at) = (Vec::new(), from);
    loop {
        while let Some(gap) =
            [" ", "\t", "\\\n"].iter().find(|it| bytes[at..].starts_with(it.as_bytes()))
        {
            at += gap.len();
        }
        let start = at;
        while let Some(length) = part_of_word(&bytes[at..], at - start) {
            at += length;
        }
        if at == start {
            return words;
        }
        words.push(start..at);
    }
}

/// How many bytes of `rest` continue a word of which `read` bytes have been read.
fn part_of_word(rest: &[u8], read: usize) -> Option<usize> {
    match rest {
        // Further into a word, a quote more likely closes a string that holds the whole command.
        [quote @ (b'"' | b'\''), inside @ ..] | [b'\\', quote @ b'"', inside @ ..] if read <= 2 => {
            let closing =
                inside.iter().take_while(|byte| **byte != b'\n').position(|byte| byte == quote)?;
            Some(rest.len() - inside.len() + closing + 1)
        }
        [byte, ..] if *byte > b' ' && !b"\"'`\\|;&)".contains(byte) => Some(1),
        _ => None,
    }
}

fn unquoted(text: &str, word: Range<usize>) -> Range<usize> {
    let inside = |quote: &&str| {
        let length = text[word.clone()].strip_prefix(*quote)?.strip_suffix(*quote)?.len();
        Some(word.start + quote.len()..word.start + quote.len() + length)
    };
    ["'", "\"", "\\\""].iter().find_map(inside).unwrap_or(word)
}
