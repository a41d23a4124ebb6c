//! A value that was recognised once is a secret wherever it occurs, with or without its context.

use std::{
    borrow::Cow,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use aho_corasick::{AhoCorasick, Input, MatchKind};

use super::{MASK, Secret, find_in, ordinary::is_ordinary, scan};
use crate::{
    Content, text,
    tombstones::{MIN_SECRET_BYTES, Tombstones},
};

/// Values are looked up by their last bytes, since many keys begin alike.
const TAIL_BYTES: usize = MIN_SECRET_BYTES;
/// A shorter value turns up by chance inside hashes and longer words.
const MIN_BYTES_INSIDE_A_WORD: usize = 10;
/// A cut line that ends in fewer of a secret's first bytes gives nothing away.
const MIN_CUT_BYTES: usize = 4;
/// The kind of a secret of which only a mark was kept.
const FORGOTTEN_KIND: &str = "forgotten secret";

/// What is known about a secret, apart from its value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretDescription {
    /// See [`Secret::id`].
    pub id: String,
    /// What it is, such as `GitHub token`.
    pub kind: String,
    /// What may be shown of it.
    pub masked: String,
}

/// The value of a secret, or one line of a private key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KnownValue {
    /// The text.
    pub value: String,
    /// The secret that it belongs to.
    pub secret: SecretDescription,
}

impl KnownValue {
    /// A value that is declared to be a secret of `kind`. `None` if it is too ordinary to search
    /// for.
    pub fn new(value: &str, kind: &str) -> Option<Self> {
        let id = super::id_of([value]);
        Self::of(value, SecretDescription { id, kind: kind.into(), masked: MASK.into() })
    }

    fn of(value: &str, secret: SecretDescription) -> Option<Self> {
        (!is_ordinary(value)).then(|| Self { value: value.into(), secret })
    }
}

/// One secret in one event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// The secret.
    pub secret: SecretDescription,
    /// The variable, field or option that it was given to.
    pub name: Option<String>,
    /// Whether it was recognised here by its form or context, rather than known from elsewhere.
    pub is_recognised: bool,
    /// Those of its values that are here, and that are looked for everywhere.
    pub values: BTreeSet<KnownValue>,
}

/// The secret values known in a log. The default knows none, and still finds those that can be
/// recognised.
#[derive(Debug, Default)]
pub struct KnownSecrets {
    /// The values that end in each of the searcher's patterns.
    by_tail: Vec<Vec<KnownValue>>,
    tails: Option<AhoCorasick>,
}

/// A stretch of text that is a secret.
struct Span<'a> {
    bytes: Range<usize>,
    kind: &'a str,
    masked: Cow<'a, str>,
}

impl FromIterator<KnownValue> for KnownSecrets {
    fn from_iter<I: IntoIterator<Item = KnownValue>>(values: I) -> Self {
        let mut by_tail = BTreeMap::<[u8; TAIL_BYTES], Vec<_>>::new();
        for known in BTreeSet::from_iter(values) {
            if let Some(&tail) = known.value.as_bytes().last_chunk() {
                by_tail.entry(tail).or_default().push(known);
            }
        }
        let mut builder = AhoCorasick::builder();
        let builder = builder.match_kind(MatchKind::LeftmostFirst);
        let tails = (!by_tail.is_empty()).then(|| builder.build(by_tail.keys()).ok()).flatten();
        Self { tails, by_tail: by_tail.into_values().collect() }
    }
}

impl KnownSecrets {
    /// The values that it knows.
    pub fn values(&self) -> impl Iterator<Item = &KnownValue> {
        self.by_tail.iter().flatten()
    }

    /// Whether `value` is one of them.
    pub fn contains(&self, value: &KnownValue) -> bool {
        self.repeats(&value.value).any(|(_, known)| known == value)
    }

    /// Whether any of them is in `content`, whose colour codes must have been dropped.
    pub fn occur_in(&self, content: &Content) -> bool {
        content.strings().into_iter().any(|text| self.repeats(text).next().is_some())
    }

    /// These secrets, plus the API `keys` that Annals holds.
    #[must_use]
    pub fn with_keys(&self, keys: &[String]) -> Self {
        let keys = keys.iter().map(|key| KnownValue {
            value: key.clone(),
            secret: SecretDescription {
                id: super::id_of([key.as_str()]),
                kind: "API key".into(),
                masked: MASK.into(),
            },
        });
        self.values().cloned().chain(keys).collect()
    }

    /// Each secret in `content`, once. Colour codes hide a secret from this, so
    /// [drop them](Content::drop_colour) first.
    pub fn sightings(&self, content: &Content) -> Vec<Sighting> {
        let mut by_id = BTreeMap::<String, Sighting>::new();
        let mut add = |seen: Sighting| match by_id.get_mut(&seen.secret.id) {
            Some(earlier) => {
                earlier.name = earlier.name.take().or(seen.name);
                earlier.values.extend(seen.values);
            }
            None => _ = by_id.insert(seen.secret.id.clone(), seen),
        };
        // Part of a recognised secret does not count as another secret, although keys can share a
        // line.
        let mut recognised = BTreeSet::new();
        for (found, text) in find_in(content) {
            let (id, masked) = (found.id(text), found.masked(text));
            let secret = SecretDescription { id, kind: found.kind.to_string(), masked };
            let values = found.values(text).filter_map(|it| KnownValue::of(it, secret.clone()));
            let values = values.collect();
            recognised.extend(found.values(text));
            add(Sighting { secret, name: found.name, is_recognised: true, values });
        }
        let repeats = content.strings().into_iter().flat_map(|text| self.repeats(text));
        for known in BTreeSet::from_iter(repeats.map(|(_, known)| known)) {
            if !recognised.contains(known.value.as_str()) {
                let (secret, values) = (known.secret.clone(), [known.clone()].into());
                add(Sighting { secret, name: None, is_recognised: false, values });
            }
        }
        by_id.into_values().collect()
    }

    /// The secrets in `content` that only the marks of `forgotten` ones recognise, and that are not
    /// among those `seen` in it already.
    pub fn forgotten_in(
        content: &Content,
        forgotten: &Tombstones,
        seen: &[Sighting],
    ) -> Vec<Sighting> {
        if !forgotten.has_secrets() {
            return Vec::new();
        }
        let marked = content
            .strings()
            .into_iter()
            .flat_map(|text| forgotten.find(text.as_bytes()).filter_map(|bytes| text.get(bytes)));
        let is_new =
            |value: &&str| seen.iter().flat_map(|it| &it.values).all(|it| it.value != *value);
        let known: Self =
            marked.filter(is_new).filter_map(|it| KnownValue::new(it, FORGOTTEN_KIND)).collect();
        let mut found = if known.occur_in(content) { known.sightings(content) } else { Vec::new() };
        found.retain(|it| !it.is_recognised);
        found
    }

    /// `text` with a mask in place of each secret. It keeps its lines.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.replace("", text, mask)
    }

    /// Masks every string in `content`. Returns whether there were any secrets.
    pub fn mask_content(&self, content: &mut Content) -> bool {
        content.rewrite(&|name, text| self.replace(name, text, mask))
    }

    /// `text` with a marker in place of each secret. Unlike a mask, that leaves no hint of it.
    pub fn remove<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.replace("", text, marker)
    }

    /// Removes the secrets from every string in `content`. Returns whether there were any.
    pub fn remove_from_content(&self, content: &mut Content) -> bool {
        content.rewrite(&|name, text| self.replace(name, text, marker))
    }

    /// Like [`Self::remove`], for a line that may have been cut short with `…` in the middle of a
    /// secret.
    pub fn remove_from_cut_line(&self, line: &str) -> String {
        let clean = self.remove(line);
        let Some(kept) = clean.strip_suffix('…') else { return clean.into() };
        let begins_a_secret = |&at: &usize| {
            kept.len() - at >= MIN_CUT_BYTES
                && self.values().any(|known| known.value.starts_with(&kept[at..]))
        };
        let cut = kept.char_indices().map(|(at, _)| at).find(begins_a_secret);
        format!("{}…", &kept[..cut.unwrap_or(kept.len())])
    }

    /// `name` is that of the argument whose value `written` is, if it is one.
    fn replace<'a>(
        &self,
        name: &str,
        written: &'a str,
        replacement: fn(&Span) -> String,
    ) -> Cow<'a, str> {
        // Colour codes can fall inside a secret or its name, and are dropped when it is shown.
        let text = text::without_colour(written);
        let spans = self.spans(name, &text);
        if spans.is_empty() {
            return written.into();
        }
        let (mut clean, mut copied) = (String::new(), 0);
        for span in &spans {
            clean += &text[copied..span.bytes.start];
            clean += &replacement(span);
            copied = span.bytes.end;
        }
        (clean + &text[copied..]).into()
    }

    /// The secrets in `text`, in order. Those that overlap are joined.
    fn spans<'a>(&'a self, name: &str, text: &'a str) -> Vec<Span<'a>> {
        let found = scan::find_in_field(name, text);
        let pieces = |secret: Secret| {
            let (kind, masked) = (secret.kind, Cow::from(secret.masked(text)));
            secret.pieces.into_iter().map(move |bytes| Span { bytes, kind, masked: masked.clone() })
        };
        let repeats = self.repeats(text).map(|(bytes, KnownValue { secret, .. })| Span {
            bytes,
            kind: &secret.kind,
            masked: secret.masked.as_str().into(),
        });
        let mut spans = Vec::from_iter(found.into_iter().flat_map(pieces).chain(repeats));
        spans.sort_by_key(|span| (span.bytes.start, Reverse(span.bytes.end)));
        spans.dedup_by(|next, kept| {
            let overlaps = next.bytes.start < kept.bytes.end;
            if overlaps {
                kept.bytes.end = kept.bytes.end.max(next.bytes.end);
            }
            overlaps
        });
        spans
    }

    /// Every occurrence of a known value in `text`.
    fn repeats<'a>(&'a self, text: &str) -> impl Iterator<Item = (Range<usize>, &'a KnownValue)> {
        let bytes = text.as_bytes();
        let tail_from = |from| self.tails.as_ref()?.find(Input::new(bytes).range(from..));
        let tails = std::iter::successors(tail_from(0), move |tail| tail_from(tail.start() + 1));
        tails.flat_map(move |tail| {
            let (through, after) = bytes.split_at(tail.end());
            self.by_tail[tail.pattern()].iter().filter_map(move |known| {
                let before = through.strip_suffix(known.value.as_bytes())?;
                (known.value.len() >= MIN_BYTES_INSIDE_A_WORD || stands_alone(before, after))
                    .then_some((before.len()..through.len(), known))
            })
        })
    }
}

/// Whether the text between `before` and `after` is a word, or the value of a short option.
fn stands_alone(before: &[u8], after: &[u8]) -> bool {
    let starts = matches!(before, [.., b'-' | b'\\', _])
        || !before.last().is_some_and(u8::is_ascii_alphanumeric);
    starts && !after.first().is_some_and(u8::is_ascii_alphanumeric)
}

fn mask(span: &Span) -> String {
    span.masked.to_string()
}

fn marker(span: &Span) -> String {
    format!("[redacted: {}]", span.kind)
}

/// Masks secrets in what is shown to the user, unless they asked to see them.
#[derive(Clone, Debug)]
pub enum Masker {
    /// Masks these, and whatever can be recognised.
    Masking(Arc<KnownSecrets>),
    /// Masks nothing.
    Revealing,
}

impl Default for Masker {
    fn default() -> Self {
        Self::Masking(Arc::default())
    }
}

impl Masker {
    /// Longer than the part of a key that could pass unrecognised.
    const MAX_CUT_WORD_BYTES: usize = 256;

    /// Whether it masks nothing.
    pub fn reveals(&self) -> bool {
        matches!(self, Self::Revealing)
    }

    /// `text` as it may be shown. Shorten it afterwards: half a secret is not recognised.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self {
            Self::Masking(known) => known.mask(text),
            Self::Revealing => text.into(),
        }
    }

    /// Masks `content` for display. Returns whether it held any secret.
    pub fn content(&self, content: &mut Content) -> bool {
        let Self::Masking(known) = self else { return false };
        // A preview may end inside a secret.
        if content.whole.is_some() {
            let last_word = content.text.rsplit(char::is_whitespace).next().map_or(0, str::len);
            let kept = content.text.len() - last_word.min(Self::MAX_CUT_WORD_BYTES);
            content.text.truncate(content.text.floor_char_boundary(kept));
        }
        known.mask_content(content)
    }

    /// From now on also masks what is recognised in `content`, which is not in the record yet.
    pub fn learn(&mut self, content: &Content) {
        let Self::Masking(known) = self else { return };
        let mut content = content.clone();
        content.drop_colour();
        let seen = known.sightings(&content).into_iter().flat_map(|seen| seen.values);
        let new = Vec::from_iter(seen.filter(|value| !known.contains(value)));
        if !new.is_empty() {
            *known = Arc::new(known.values().cloned().chain(new).collect());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(text: &str) -> KnownSecrets {
        let seen = KnownSecrets::default().sightings(&Content::text(text));
        seen.into_iter().flat_map(|seen| seen.values).collect()
    }

    #[test]
    fn a_value_is_masked_wherever_it_is_repeated() {
        let known = knowing("MYSQL_PASSWORD=Winter2024x\nOLD_PASSWORD=abc123\nPGPASSWORD=postgres");
        for (written, shown) in [
            ("tool -pWinter2024x, Winter2024xWinter2024x", "tool -p#, ##"),
            ("try Win\x1b[1mter2024x", "try #"),
            (r"abc123 -pabc123 a\nabc123", r"# -p# a\n#"),
            ("commit 9abc123f, abc1234", "commit 9abc123f, abc1234"),
            ("psql -U postgres; PGPASSWORD=postgres", "psql -U postgres; PGPASSWORD=#"),
        ] {
            assert_eq!(known.mask(written), shown.replace('#', MASK));
        }
    }

    #[test]
    fn secrets_that_overlap_leave_nothing_between_them() {
        let known = knowing("A_PASSWORD=first-9-middle\nB_PASSWORD=middle-7-last");
        assert_eq!(known.remove("(first-9-middle-7-last)"), "([redacted: password])");
    }

    #[test]
    fn a_stored_key_goes_too_even_from_a_line_that_was_cut() {
        let known = knowing("DB_PASSWORD=tr0ub4dor-x9").with_keys(&["own-provider-key".into()]);
        assert_eq!(
            known.remove("tr0ub4dor-x9 or own-provider-key"),
            "[redacted: password] or [redacted: API key]"
        );
        assert_eq!(known.remove_from_cut_line("log in with own-prov…"), "log in with …");
        assert_eq!(known.remove_from_cut_line("log in to…"), "log in to…");
    }

    #[test]
    fn an_event_is_one_sighting_of_each_of_its_secrets() {
        let known = knowing("DB_PASSWORD=tr0ub4dor-x9");
        let how = |text| {
            let seen = known.sightings(&Content::text(text));
            Vec::from_iter(seen.iter().map(|seen| seen.is_recognised))
        };
        assert_eq!(how("tr0ub4dor-x9, again tr0ub4dor-x9"), [false]);
        assert_eq!(how("tr0ub4dor-x9 is DB_PASSWORD=tr0ub4dor-x9"), [true]);
    }

    #[test]
    fn a_masker_learns_from_what_it_is_shown() {
        let mut masker = Masker::default();
        masker.learn(&Content::text("DB_PASSWORD=\x1b[1mtr0ub4dor-x9"));
        assert_eq!(masker.text("use tr0ub4dor-x9"), format!("use {MASK}"));
    }

    #[test]
    fn a_mark_finds_a_forgotten_value_where_the_value_itself_would_be_found() {
        let mut forgotten = Tombstones::default();
        for mark in crate::tombstones::SecretMark::all("abc123", uuid::Uuid::nil()) {
            forgotten.add_secret(mark);
        }
        let found = |text| {
            let content = Content::text(text);
            let seen = KnownSecrets::default().sightings(&content);
            KnownSecrets::forgotten_in(&content, &forgotten, &seen).len()
        };
        assert_eq!(
            ["try abc123, abc123", "commit 9abc123f", "DB_PASSWORD=abc123"].map(found),
            [1, 0, 0]
        );
    }
}
