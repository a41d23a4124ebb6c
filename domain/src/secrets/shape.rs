//! What a value looks like: a placeholder, a name made of words, or a path.
//!
//! Any short word turns up in some random key, so none of these tests rests on one word alone.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

/// Enough to tell what a value is, and a bound on the work that one can cause.
const JUDGED_BYTES: usize = 128;

/// Words that say that a value stands in for the real one.
const MARKERS: [&str; 15] = [
    "example",
    "your",
    "xxxx",
    "redacted",
    "placeholder",
    "changeme",
    "change_me",
    "change-me",
    "dummy",
    "replace",
    "00000000",
    "insert",
    "-here",
    "_here",
    "mock-",
];
/// Words that often appear in a placeholder beside a marker.
const FILLERS: [&str; 18] = [
    "key", "api", "token", "secret", "pass", "word", "here", "goes", "access", "personal",
    "github", "value", "actual", "with", "this", "test", "1234", "5678",
];
/// Fewer than one random key in a billion has this many bytes of such words.
const TELLING_BYTES: usize = 12;

static VOCABULARY: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    AhoCorasick::builder().ascii_case_insensitive(true).build(MARKERS.iter().chain(&FILLERS)).ok()
});

/// Documentation and templates are full of these.
pub(super) fn is_placeholder(value: &str) -> bool {
    // AWS writes its examples so.
    if value.ends_with("EXAMPLE") || value.ends_with("EXAMPLEKEY") {
        return true;
    }
    let value = &value[..value.floor_char_boundary(JUDGED_BYTES)];
    if ["****", "...", "…", "•", "REDACTED"].iter().any(|sign| value.contains(sign)) {
        return true;
    }
    let (mut is_marked, mut covered) = (false, 0);
    for word in VOCABULARY.iter().flat_map(|words| words.find_iter(value)) {
        is_marked |= word.pattern().as_usize() < MARKERS.len();
        covered += word.len();
    }
    let is_sentence =
        || value.contains(['-', '_', ' ']) && is_of_one_case(value) && is_words(value);
    is_marked && (covered >= TELLING_BYTES || covered * 5 >= value.len() * 3 || is_sentence())
}

fn is_of_one_case(value: &str) -> bool {
    !(value.contains(char::is_lowercase) && value.contains(char::is_uppercase))
}

/// Whether this reads as words, as `getUserToken`, `auth.session_v2` and `keys/server.pem` do.
pub(super) fn is_words(value: &str) -> bool {
    let value = &value[..value.floor_char_boundary(JUDGED_BYTES)];
    let (mut in_words, mut stray, mut count) = (0, 0, 0);
    // Short parts, such as `db`, `v2` and `2024`, say nothing either way.
    for part in value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| part.len() > 4) {
        for word in words(part) {
            *if is_pronounceable(word) { &mut in_words } else { &mut stray } += word.len();
            count += 1;
        }
    }
    stray * 4 <= in_words && count * 4 <= in_words + stray
}

/// Whether this could be an identifier in a program. This is stricter than [`is_words`], so it can
/// be applied to a value that is probably a key.
pub(super) fn is_identifier(value: &str) -> bool {
    let is_hump = |word: &str| word.contains(char::is_lowercase) && is_pronounceable(word);
    let is_styled = if is_of_one_case(value) {
        value.contains(['_', '-', '.', '/']) || !has_digit(value)
    } else {
        words(value).all(is_hump)
    };
    is_styled && is_words(value)
}

fn is_pronounceable(word: &str) -> bool {
    let is_vowel = |c: char| "aeiouyAEIOUY".contains(c);
    (2..=16).contains(&word.len())
        && word.matches(is_vowel).count() * 6 >= word.len()
        && word.split(is_vowel).all(|consonants| consonants.len() < 5)
}

/// The words and numbers of a name: `get`, `API`, `Key` and `2` in `getAPIKey_2`.
pub(super) fn words(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        let run = |from: usize, class: fn(&u8) -> bool| {
            from + rest.as_bytes()[from..].iter().take_while(|byte| class(byte)).count()
        };
        let length = match run(0, u8::is_ascii_uppercase) {
            0 => run(0, u8::is_ascii_digit).max(run(0, u8::is_ascii_lowercase)),
            1 => run(1, u8::is_ascii_lowercase),
            capitals => capitals - usize::from(run(capitals, u8::is_ascii_lowercase) > capitals),
        };
        let word;
        (word, rest) = rest.split_at(length);
        (length > 0).then_some(word)
    })
}

/// Whether this names a file. One base64 key in 64 starts with a slash too.
pub(super) fn is_path(value: &str) -> bool {
    const EXTENSIONS: [&str; 16] = [
        "pem", "key", "crt", "p8", "p12", "pfx", "jks", "json", "txt", "yml", "yaml", "toml",
        "env", "ts", "js", "py",
    ];
    let has_extension = value.rsplit_once('.').is_some_and(|(_, it)| EXTENSIONS.contains(&it));
    let is_rooted = ["~/", "./", "../", "/home/", "/Users/", "/tmp/", "/var/", "/etc/", "/run/"]
        .iter()
        .any(|root| value.starts_with(root));
    let is_absolute = value.starts_with('/') && (is_words(value) || !is_base64(value));
    let is_on_a_drive = matches!(value.as_bytes(), [b'A'..=b'Z', b':', b'/' | b'\\', ..]);
    let is_relative = value.matches('/').count() > 1 && is_words(value);
    has_extension || is_rooted || is_absolute || is_on_a_drive || is_relative
}

/// Whether this stands for a value that is kept elsewhere: `$TOKEN`, `{{ pw }}`, `read(file)`.
pub(super) fn is_reference(value: &str) -> bool {
    // A generated password may start with any sign. One with several `$` is a password's hash.
    let is_generated = || {
        value.len() >= 10
            && !is_of_one_case(value)
            && (!is_words(value) || value.contains(['!', '@', '#', '^', '&', '*']))
            && value.matches('$').count() < 3
    };
    let has_sigil =
        value.starts_with(['$', '%', '<', '[', '{', '~', '.', '`']) || value.starts_with("--");
    has_sigil && !is_generated()
        || ["://", "${", "$(", "{{", "#{"].iter().any(|sign| value.contains(sign))
        || value.contains(['(', '[', '{', '<']) && value.ends_with([')', ']', '}', '>', '(', '['])
        || is_path(value)
}

/// What forms, schemas, messages and manuals put where a password would be.
pub(super) fn is_stock_word(value: &str) -> bool {
    const WORDS: &str = "always blank boolean changed confirm contraseña correct default disabled \
        empty enabled encrypted expired failed false flag hashed hidden incorrect invalid masked missing \
        never none null number object omitted option optional password passwort present prompt provided \
        pwd pass required secret secure string text true undefined unchanged unknown unset updated \
        valid value varchar wrong";
    const ENDINGS: [&str; 9] =
        ["Str", "String", "Field", "Input", "Schema", "Type", "Hash", "Value", "Error"];
    let lower = value.to_lowercase();
    WORDS.split(' ').any(|word| word == lower)
        || !has_digit(value) && ["passw", "passphrase", "pwd"].iter().any(|it| lower.contains(it))
        || ENDINGS.iter().any(|ending| value.ends_with(ending)) && !has_digit(value)
}

pub(super) fn is_base64(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/+=".contains(&byte))
}

pub(super) fn has_digit(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit())
}

/// Whether this has letters and digits, or is one of the random keys that happen to have no digit.
pub(super) fn is_mixed(value: &str) -> bool {
    if has_digit(value) {
        value.contains(char::is_alphabetic)
    } else {
        value.len() >= 16 && !is_of_one_case(value) && !is_words(value)
    }
}

pub(super) fn starts_with_any_case(text: &str, start: &str) -> bool {
    text.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
}

pub(super) fn ends_with_any_case(text: &str, end: &str) -> bool {
    let tail = text.len().checked_sub(end.len()).and_then(|start| text.get(start..));
    tail.is_some_and(|it| it.eq_ignore_ascii_case(end))
}
