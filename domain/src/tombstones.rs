//! Tombstones: what an erasure leaves behind, so that the erased text is not stored again.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::Range,
    sync::LazyLock,
};

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Content, Event, RecordKey, SessionId, text};

/// The text that replaces an erased secret.
pub const REDACTED: &str = "[redacted]";
/// A shorter text turns up by chance, and erasing it everywhere would only do damage.
pub const MIN_SECRET_BYTES: usize = 6;
/// Longer than any line of a key.
pub const MAX_SECRET_BYTES: usize = 8192;

/// A terminal's colour code, as it is or escaped in JSON to any depth.
#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static COLOUR_CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\x1b|\\+u001[bB])\[[0-9;]*[mK]").unwrap());

/// Recognises an erased secret without holding it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretMark {
    /// Random.
    salt: Uuid,
    /// The secret's digest, keyed with the salt.
    digest: String,
    length: usize,
    /// A 16-bit hash of the secret's first bytes, so that the digest is computed at few places.
    anchor: u16,
}

impl SecretMark {
    /// A mark for each way in which `secret` may be written in a vendor's file: as it is, in a
    /// JSON string, and in JSON inside such a string. None if it is too short.
    pub fn all(secret: &str, salt: Uuid) -> Vec<Self> {
        let once = escapings(secret);
        let twice = once.iter().flat_map(|escaped| escapings(escaped));
        let mut forms: Vec<_> = twice.chain(once.clone()).chain([secret.into()]).collect();
        forms.sort();
        forms.dedup();
        let mark = |form: &String| {
            let anchor = anchor(form.as_bytes().first_chunk()?);
            Some(Self { salt, digest: digest(salt, form.as_bytes()), length: form.len(), anchor })
        };
        forms.iter().filter(|_| secret.len() >= MIN_SECRET_BYTES).filter_map(mark).collect()
    }

    fn starts(&self, bytes: &[u8]) -> bool {
        bytes.get(..self.length).is_some_and(|start| digest(self.salt, start) == self.digest)
    }
}

/// `text` as JavaScript, PHP, Python and Go would each write it inside a JSON string.
fn escapings(text: &str) -> [String; 4] {
    let quoted = serde_json::Value::from(text).to_string();
    let plain = &quoted[1..quoted.len() - 1];
    let by_number = |is_escaped: fn(char) -> bool| {
        let escape = |c: char| match is_escaped(c) {
            true => {
                c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
            }
            false => c.to_string(),
        };
        plain.chars().map(escape).collect()
    };
    let (ascii, html) = (by_number(|c| !c.is_ascii()), by_number(|c| "<>&".contains(c)));
    [plain.into(), plain.replace('/', "\\/"), ascii, html]
}

fn digest(salt: Uuid, secret: &[u8]) -> String {
    let key = blake3::derive_key("annals secret mark", salt.as_bytes());
    blake3::keyed_hash(&key, secret).to_hex()[..32].into()
}

fn anchor(&[a, b, c, d, e, f]: &[u8; MIN_SECRET_BYTES]) -> u16 {
    (u64::from_le_bytes([a, b, c, d, e, f, 0, 0]).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16
}

/// Everything that was erased from one log.
#[derive(Clone, Debug, Default)]
pub struct Tombstones {
    /// The sessions that were forgotten.
    pub sessions: HashSet<SessionId>,
    /// Their records, of which a fork may bring copies.
    pub keys: HashSet<RecordKey>,
    /// The marks for each anchor, the longest first.
    secrets: HashMap<u16, Vec<SecretMark>>,
    /// Whether `secrets` has each anchor. This is checked at every byte, so it is a plain table.
    anchors: Vec<bool>,
}

impl Tombstones {
    /// Adds an erased secret.
    pub fn add_secret(&mut self, mark: SecretMark) {
        self.anchors.resize(1 << u16::BITS, false);
        self.anchors[usize::from(mark.anchor)] = true;
        let marks = self.secrets.entry(mark.anchor).or_default();
        marks.insert(marks.partition_point(|known| known.length > mark.length), mark);
    }

    /// Whether any secret was erased.
    pub fn has_secrets(&self) -> bool {
        !self.secrets.is_empty()
    }

    /// Whether `event` is of a forgotten session, or is a copy of one of its records.
    pub fn covers(&self, event: &Event) -> bool {
        self.sessions.contains(&event.session) || self.keys.contains(&event.key)
    }

    /// Removes from `event` whatever was erased.
    pub fn clean(&self, event: &mut Event) {
        if self.covers(event) {
            event.content = Content { withheld: true, ..Content::default() };
        }
        self.scrub_content(&mut event.content);
    }

    /// Replaces erased secrets in everything that was written, and says whether there were any.
    pub fn scrub_content(&self, content: &mut Content) -> bool {
        self.has_secrets() && content.rewrite(&|_, text| self.scrub_text(text))
    }

    /// `text` with erased secrets replaced.
    pub fn scrub_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // Colour codes can fall inside a secret, and are dropped when it is shown.
        match self.replace(text::without_colour(text).as_bytes(), |_, _| REDACTED.into()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }

    /// A vendor's bytes with erased secrets replaced. JSON stays JSON.
    pub fn scrub<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let scrubbed = self.scrub_as_written(bytes);
        if !self.has_secrets() || !COLOUR_CODE.is_match(&scrubbed) {
            return scrubbed;
        }
        // `grep --color` puts codes inside a secret. A line that hides one so loses its colours.
        let lines = scrubbed.split_inclusive(|byte| *byte == b'\n').map(|line| {
            match self.scrub_as_written(&COLOUR_CODE.replace_all(line, b"")) {
                Cow::Owned(clean) => Cow::Owned(clean),
                Cow::Borrowed(_) => Cow::Borrowed(line),
            }
        });
        let lines = Vec::from_iter(lines);
        if lines.iter().any(|line| matches!(line, Cow::Owned(_))) {
            lines.concat().into()
        } else {
            scrubbed
        }
    }

    fn scrub_as_written<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.replace(bytes, |before, secret| match secret {
            // The secret may be part of a JSON number, which must stay one.
            _ if secret.iter().all(u8::is_ascii_digit) => {
                vec![if secret[0] == b'9' { b'8' } else { b'9' }; secret.len()]
            }
            // Its first byte follows a backslash, and must stay to keep the escape valid.
            [first, ..] if before.iter().rev().take_while(|&&b| b == b'\\').count() % 2 == 1 => {
                [&[*first], REDACTED.as_bytes()].concat()
            }
            _ => REDACTED.into(),
        })
    }

    /// Where the erased secrets are in `bytes`, in order and without overlap.
    pub fn find(&self, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let starts = if self.has_secrets() { bytes } else { &[] }.array_windows().map(anchor);
        let candidates = starts.enumerate().filter(|(_, it)| self.anchors[usize::from(*it)]);
        let mut end = 0;
        candidates.filter_map(move |(at, anchor)| {
            let marks = self.secrets.get(&anchor).filter(|_| at >= end)?;
            end = at + marks.iter().find(|mark| mark.starts(&bytes[at..]))?.length;
            Some(at..end)
        })
    }

    /// Replaces each secret with what `stand_in` returns for the bytes before it and the secret.
    fn replace<'a>(
        &self,
        bytes: &'a [u8],
        stand_in: impl Fn(&[u8], &[u8]) -> Vec<u8>,
    ) -> Cow<'a, [u8]> {
        let (mut clean, mut copied) = (Vec::new(), 0);
        for secret in self.find(bytes) {
            clean.extend(&bytes[copied..secret.start]);
            clean.extend(stand_in(&bytes[copied..secret.start], &bytes[secret.clone()]));
            copied = secret.end;
        }
        if copied == 0 { bytes.into() } else { [&clean, &bytes[copied..]].concat().into() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn erased(secret: &str) -> Tombstones {
        let mut tombstones = Tombstones::default();
        SecretMark::all(secret, Uuid::from_u128(1))
            .into_iter()
            .for_each(|it| tombstones.add_secret(it));
        tombstones
    }

    #[test]
    fn a_secret_is_found_at_any_depth_of_json() {
        let secret = "pä/ss\"w&rd";
        let line = |secret| json!({"a": secret, "b": json!({"c": secret}).to_string()}).to_string();
        assert_eq!(*erased(secret).scrub(line(secret).as_bytes()), *line(REDACTED).as_bytes());
        for written in [r#"p\u00e4/ss\"w&rd"#, r#"pä\/ss\"w&rd"#, r#"pä/ss\"w\u0026rd"#] {
            assert_eq!(*erased(secret).scrub(written.as_bytes()), *REDACTED.as_bytes());
        }
    }

    #[test]
    fn colour_codes_do_not_hide_a_secret_in_a_vendors_file() {
        let line = |text: &str| format!("{}\n", json!({"a": text, "b": json!([text]).to_string()}));
        let (coloured, other) =
            (line("\x1b[01;31m\x1b[Khun\x1b[m\x1b[Kter2!"), line("\x1b[1mhunter3"));
        let file = coloured + &other;
        let expected = line("[redacted]!") + &other;
        assert_eq!(*erased("hunter2").scrub(file.as_bytes()), *expected.as_bytes());
        assert!(matches!(erased("hunter2").scrub(other.as_bytes()), Cow::Borrowed(_)));
    }

    #[test]
    fn only_the_secret_goes() {
        let scrubbed = erased("hunter2").scrub_text("hunter2hunter2 hunter3 é hunter");
        assert_eq!(scrubbed, "[redacted][redacted] hunter3 é hunter");
        assert_eq!(*erased("nothing1").scrub(br#""a\nothing1""#), *br#""a\n[redacted]""#);
        assert_eq!(*erased("123456").scrub(br#"{"n":1234567}"#), *br#"{"n":9999997}"#);
        assert_eq!(erased("hunter2").scrub_text("\x1b[1mhun\x1b[m\x1b[Kter2!"), "[redacted]!");
        assert!(SecretMark::all("a\"\"\"", Uuid::nil()).is_empty());
    }

    /// Stored logs hold these marks, so they must go on matching.
    #[test]
    fn marks_are_pinned() {
        let marks = json!(SecretMark::all("hunter2", Uuid::nil()));
        assert_eq!(
            (&marks[0]["digest"], &marks[0]["anchor"]),
            (&json!("18e3d50c2554b078258b7b20cdf5527f"), &json!(24625))
        );
    }
}
