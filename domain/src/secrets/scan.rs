//! Scans a text once for every keyword that may be near a secret, and runs that keyword's detector.

use std::{
    cmp::Reverse,
    ops::Range,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{
    MAX_SECRET_BYTES, Secret,
    assigned::{self, ValueSyntax, is_secret},
    commands,
    names::{self, NameHint},
    private_key, rule_set, stated, tokens,
};

/// Only this much of each keyword is indexed, because every command builds the automaton as it
/// starts.
const INDEXED_BYTES: usize = 6;
const BYTES_BEFORE_A_DFA: usize = 500_000;

/// Given a text and the position of a keyword in it, finds the secret there.
type Detector = fn(&str, Range<usize>) -> Option<Secret>;

#[derive(Clone, Copy)]
enum KeywordAction {
    Detector(Detector),
    /// The end of a name, which may be one that a rule knows.
    Name,
    /// The number of a rule in the rule set.
    Rule(usize),
}

static KEYWORDS: LazyLock<Vec<(&str, KeywordAction)>> = LazyLock::new(|| {
    let with =
        |detector: Detector| move |word: &'static str| (word, KeywordAction::Detector(detector));
    (tokens::prefixes().map(with(tokens::issued)))
        .chain([tokens::TELEGRAM].map(with(tokens::telegram)))
        .chain(names::ENDINGS.map(with(assigned::after_name)))
        .chain(names::ENDINGS.map(|word| (word, KeywordAction::Name)))
        .chain(["bearer ", "basic ", ": token "].map(with(assigned::after_scheme)))
        .chain(["://"].map(with(assigned::in_url)))
        .chain([":5432:", ":*:"].map(with(assigned::in_pgpass)))
        .chain(commands::programs().map(with(commands::in_arguments)))
        .chain(commands::PASSWORD_READERS.map(with(commands::read_as_password)))
        .chain(commands::SECRET_STORES.map(with(commands::stored)))
        .chain(stated::SUBJECTS.map(with(stated::after_subject)))
        .chain(["-----BEGIN "].map(with(private_key::after_armour)))
        .chain(["-----END "].map(with(private_key::before_armour)))
        .chain(rule_set::keywords().map(|(word, number)| (word, KeywordAction::Rule(number))))
        .collect()
});

/// The automaton for the keywords, with which `bytes` more are about to be scanned.
///
/// A DFA scans twice as fast as an NFA, but takes some milliseconds to build, which is longer than
/// most commands spend scanning. So a process switches to it after scanning a good deal.
fn automaton(bytes: usize) -> Option<&'static AhoCorasick> {
    static READ: AtomicUsize = AtomicUsize::new(0);
    static NFA: LazyLock<Option<AhoCorasick>> =
        LazyLock::new(|| build(AhoCorasickKind::ContiguousNFA));
    static DFA: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| build(AhoCorasickKind::DFA));
    let is_worth_it = READ.load(Ordering::Relaxed) >= BYTES_BEFORE_A_DFA
        || READ.fetch_add(bytes, Ordering::Relaxed) + bytes >= BYTES_BEFORE_A_DFA;
    if is_worth_it { DFA.as_ref() } else { NFA.as_ref() }
}

fn build(kind: AhoCorasickKind) -> Option<AhoCorasick> {
    let starts = KEYWORDS.iter().map(|(word, _)| &word[..word.len().min(INDEXED_BYTES)]);
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).prefilter(false).dense_depth(1).kind(Some(kind));
    builder.build(starts).ok()
}

/// The secrets in `text`, in order.
pub fn find(text: &str) -> Vec<Secret> {
    let Some(automaton) = automaton(text.len()) else { return Vec::new() };
    let (mut found, mut windows) = (Vec::new(), rule_set::Windows::default());
    // What lies within a secret needs no second look.
    let mut furthest = 0..0;
    for start in automaton.find_overlapping_iter(text) {
        let (word, lead) = KEYWORDS[start.pattern().as_usize()];
        let seen = start.start()..start.start() + word.len();
        if !text.get(seen.clone()).is_some_and(|it| it.eq_ignore_ascii_case(word)) {
            continue;
        }
        match lead {
            KeywordAction::Rule(number) => windows.add(text, number, seen),
            KeywordAction::Name => windows.add_named(text, seen),
            KeywordAction::Detector(_)
                if furthest.start < seen.start && seen.start < furthest.end => {}
            KeywordAction::Detector(detect) => {
                let Some(secret) = detect(text, seen) else { continue };
                if secret.span().end > furthest.end {
                    furthest = secret.span();
                }
                found.push(secret);
            }
        }
    }
    found.extend(windows.search(text));
    without_overlaps(found).into_iter().map(|secret| secret.without_leak(text)).collect()
}

/// Merges secrets that were found in the same place, without leaving out any of their bytes.
fn without_overlaps(mut found: Vec<Secret>) -> Vec<Secret> {
    // At the same position, a secret known by its issuer is more informative. The sort is stable,
    // so our own detectors come before the rule set.
    found.sort_by_key(|it| (it.span().start, Reverse(it.span().end), it.public == 0));
    let mut secrets: Vec<Secret> = Vec::with_capacity(found.len());
    for mut secret in found {
        if let Some(last) = secrets.last_mut() {
            if last.span() == secret.span() && last.name.is_none() {
                last.name = secret.name.take();
            }
            let taken = last.span().end;
            let across =
                secret.pieces.iter().find(|piece| piece.start < taken && taken < piece.end);
            if let Some((piece, across)) = last.pieces.last_mut().zip(across) {
                (piece.end, last.public) = (across.end, 0);
            }
            secret.pieces.retain(|piece| piece.start >= taken);
        }
        if !secret.pieces.is_empty() {
            secrets.push(secret);
        }
    }
    secrets
}

/// The whole of `text`, if it is the secret value of a field called `name`.
fn in_field(name: &str, text: &str) -> Option<Secret> {
    let holds = NameHint::of(name)?;
    if text.len() > MAX_SECRET_BYTES || text.contains(char::is_whitespace) {
        return None;
    }
    let whole = 0..text.len();
    // A token is of the same kind here as anywhere else.
    let secret = find(text).into_iter().find(|it| it.pieces.first() == Some(&whole));
    let secret = secret.or_else(|| {
        (tokens::starting_at(text, 0).is_none()
            && is_secret(name, holds, text, ValueSyntax::Literal))
        .then(|| Secret::new(holds.kind(), whole, 0))
    })?;
    Some(secret.named(name).without_leak(text))
}

/// The secrets in `text`, which is the value of a field called `name`.
pub(super) fn find_in_field(name: &str, text: &str) -> Vec<Secret> {
    in_field(name, text).map_or_else(|| find(text), |whole| vec![whole])
}
