//! Normalises rules and paths that were pasted from a document with typographic spaces, quotes or
//! dashes.

/// What the writer of `text` may have meant, the likeliest first and `text` itself last.
///
/// A word processor turns both `-` and `--` into a dash, so `–rf` and `–force` have two readings.
pub fn readings(text: &str) -> Vec<String> {
    if text.is_ascii() {
        return vec![text.trim().into()];
    }
    let plain = String::from_iter(text.chars().filter_map(plain_character));
    let with_hyphens = |is_long: fn(usize) -> bool| {
        let words = plain.trim().split(' ').map(|word| match word.strip_prefix(is_dash) {
            Some(name) => {
                let letters = name.split('=').next().unwrap_or(name).chars().count();
                let is_long = letters > 1 && !name.starts_with('-') && is_long(letters);
                format!("{}{name}", if is_long { "--" } else { "-" })
            }
            None => word.into(),
        });
        Vec::from_iter(words).join(" ").replace(is_dash, "-")
    };
    let mut readings = vec![
        with_hyphens(|letters| letters > 3),
        with_hyphens(|letters| letters <= 3),
        text.trim().into(),
    ];
    readings.dedup();
    readings
}

/// Whether `c` is invisible, such as a soft hyphen, a zero-width space or a direction mark.
pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}')
}

fn is_dash(c: char) -> bool {
    matches!(c, '\u{2012}'..='\u{2015}' | '\u{2212}')
}

/// The keyboard character that `c` looks like, or `None` if it is invisible.
fn plain_character(c: char) -> Option<char> {
    match c {
        _ if is_invisible(c) => None,
        '\u{2018}'..='\u{201b}' => Some('\''),
        '\u{201c}'..='\u{201f}' => Some('"'),
        '\u{2010}' | '\u{2011}' => Some('-'),
        _ if c.is_whitespace() && !c.is_ascii() => Some(' '),
        _ => Some(c),
    }
}
