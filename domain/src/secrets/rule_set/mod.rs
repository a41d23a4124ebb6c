//! Tokens of some hundreds of services, by the rules of [Betterleaks], which follows gitleaks.
//! `refresh.py` writes `rules.tsv`, and its header holds their licence.
//!
//! Their entropy thresholds are not used: those dismiss some real keys by chance.
//!
//! [Betterleaks]: https://github.com/betterleaks/betterleaks

#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use regex::bytes::{Regex, RegexBuilder};

use super::{MAX_SECRET_BYTES, Secret, names, run_end, shape, tokens};

/// How far from its keyword a token may start.
const REACH_BYTES: usize = 96;

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rows = include_str!("rules.tsv").lines().filter(|line| !line.starts_with('#'));
    rows.filter_map(Rule::parse).collect()
});

#[derive(Clone, Copy, PartialEq, Eq)]
enum KnownBy {
    /// Its prefix and its length.
    Form,
    /// Its prefix, after which the length varies.
    Prefix,
    /// The name that it is given to, such as `datadog_key`.
    Name,
}

struct Rule {
    kind: &'static str,
    known_by: KnownBy,
    /// Separated by commas.
    keywords: &'static str,
    /// The group that holds the token. Where there is no such group, the whole match does.
    group: usize,
    pattern: &'static str,
    /// Compiled on first use, since compiling every rule would take longer than most commands do.
    compiled: OnceLock<Option<Regex>>,
}

/// The keywords of the tokens that have a form of their own, each with the number of its rule.
pub(super) fn keywords() -> impl Iterator<Item = (&'static str, usize)> {
    let rules = RULES.iter().enumerate().filter(|(_, rule)| rule.known_by != KnownBy::Name);
    rules.flat_map(|(number, rule)| rule.keywords.split(',').map(move |word| (word, number)))
}

/// For each rule, the parts of a text that are near its keywords. They are joined where they
/// overlap, so that a rule reads no byte twice.
#[derive(Default)]
pub(super) struct Windows(BTreeMap<usize, Vec<Range<usize>>>);

impl Windows {
    /// Notes that a keyword of the rule `number` is in `text`. Keywords must come in order.
    pub(super) fn add(&mut self, text: &str, number: usize, keyword: Range<usize>) {
        let start = keyword.start.saturating_sub(REACH_BYTES);
        let reach = text.len().min(keyword.end + REACH_BYTES);
        let word_end = || run_end(text, reach, MAX_SECRET_BYTES, |byte| byte.is_ascii_graphic());
        // A window ends at a space, unless there is none for a long way.
        let is_cut_near = |end: usize| {
            end < reach + MAX_SECRET_BYTES / 2
                && text.as_bytes().get(end).is_some_and(u8::is_ascii_graphic)
        };
        let windows = self.0.entry(number).or_default();
        match windows.last_mut() {
            Some(last) if reach <= last.end && !is_cut_near(last.end) => {}
            Some(last) if start <= last.end => last.end = last.end.max(word_end()),
            _ => windows.push(start..word_end()),
        }
    }

    /// Notes the rules that know a token by its name, if their keyword is in or just before the
    /// name that has one of [`names::ENDINGS`] at `ending`. Most of those keywords are ordinary
    /// words, such as `cursor`, so they are sought only where the value could be a token.
    pub(super) fn add_named(&mut self, text: &str, ending: Range<usize>) {
        let from = run_end(text, ending.end, 16, |byte| b" \t\"'`\\=:>".contains(&byte));
        let to = run_end(text, from, 64, |it| it.is_ascii_alphanumeric() || b"_-+/.".contains(&it));
        let value = &text[from..to];
        if from == ending.end
            || value.len() < 12
            || !shape::is_mixed(value)
            || shape::is_identifier(value)
        {
            return;
        }
        let near = text.ceil_char_boundary(ending.start.saturating_sub(REACH_BYTES / 2));
        let name = text[near..to].to_ascii_lowercase();
        for (number, rule) in RULES.iter().enumerate() {
            if rule.known_by == KnownBy::Name
                && rule.keywords.split(',').any(|word| name.contains(word))
            {
                self.add(text, number, ending.clone());
            }
        }
    }

    /// The tokens in these windows.
    pub(super) fn search(self, text: &str) -> Vec<Secret> {
        let mut found = Vec::new();
        for (number, windows) in self.0 {
            found.extend(windows.into_iter().flat_map(|it| RULES[number].search(text, it)));
        }
        found
    }
}

impl Rule {
    fn parse(row: &'static str) -> Option<Self> {
        let mut columns = row.splitn(5, '\t');
        Some(Self {
            kind: columns.next()?,
            known_by: match columns.next()? {
                "form" => KnownBy::Form,
                "prefix" => KnownBy::Prefix,
                _ => KnownBy::Name,
            },
            keywords: columns.next()?,
            group: columns.next()?.parse().ok()?,
            pattern: columns.next()?,
            compiled: OnceLock::new(),
        })
    }

    fn regex(&self) -> Option<&Regex> {
        let compile = || RegexBuilder::new(self.pattern).unicode(false).build().ok();
        self.compiled.get_or_init(compile).as_ref()
    }

    fn search(&self, text: &str, window: Range<usize>) -> impl Iterator<Item = Secret> {
        let (bytes, offset) = (&text.as_bytes()[window.clone()], window.start);
        let matches = self.regex().into_iter().flat_map(move |regex| regex.captures_iter(bytes));
        matches.filter_map(move |groups| {
            let whole = groups.get(0)?;
            let token = groups.get(self.group).unwrap_or(whole);
            let name = text.get(offset + whole.start()..offset + token.start())?;
            let is_meant = self.known_by != KnownBy::Name
                || names::mentions_a_secret(name) && !names::is_about_a_secret(name);
            self.judge(text, offset + token.start()..offset + token.end()).filter(|_| is_meant)
        })
    }

    fn judge(&self, text: &str, matched: Range<usize>) -> Option<Secret> {
        let (before, after) = (&text.as_bytes()[..matched.start], &text.as_bytes()[matched.end..]);
        if !tokens::starts_a_word(before) {
            return None;
        }
        // Issuers lengthen their tokens, and some expressions do not say where one ends.
        let token = matched.start..run_end(text, matched.end, 2 * REACH_BYTES, names::in_name);
        let value = text.get(token.clone()).filter(|value| value.is_ascii())?;
        let is_prefix = |word: &&str| shape::starts_with_any_case(value, word);
        let public = self.keywords.split(',').find(is_prefix).map_or(0, str::len);
        // A prefix of three or four letters turns up by chance in any image.
        let is_in_base64 = public > 0
            && value[..public].bytes().all(|byte| byte.is_ascii_alphanumeric())
            && !value.contains(['.', ':', '~'])
            && (matches!(before, [.., b'+' | b'/' | b'-' | b'_'])
                || matches!(after, [b'+' | b'/', ..]));
        let body = &value[public..];
        let is_exact = self.known_by == KnownBy::Form && public > 0;
        let is_a_name = !is_exact && shape::is_identifier(body);
        (!is_in_base64 && !shape::is_placeholder(body) && !is_a_name).then(|| {
            Secret::new(self.kind, token, public).named(names::before(text, matched.start))
        })
    }
}
