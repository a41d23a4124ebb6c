//! Reads Markdown files with YAML frontmatter: skills, rules and agent definitions.

use std::{
    fs,
    path::{Path, PathBuf},
};

use annals_config::{
    Error,
    spelling::{self, ProtectedKey},
};
use annals_domain::paths::sensitivity;
use serde_json::{Map, Value};

use crate::error::Result;

/// The size limit for such a file. A model could not read one that is much larger.
pub const MAX_BYTES: u64 = 1 << 20;

/// Keys whose values often hold unquoted colons and stars, which vendors accept.
const PROSE: [&str; 7] =
    ["name", "description", "globs", "compatibility", "license", "argument-hint", "when_to_use"];

/// The text of `file`, without a byte order mark and with `\n` line endings.
pub fn read(file: &Path) -> Result<String, Error> {
    let failed = |cause| Error::io("read", file, cause);
    // Opening a pipe would wait for ever.
    let metadata = fs::metadata(file).map_err(failed)?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        let problem =
            "this is not a regular file, or it is over 1 MB; move the details to separate files";
        return Err(Error::invalid(file, 1, problem));
    }
    let bytes = fs::read(file).map_err(failed)?;
    let text = annals_domain::text::decode_strict(&bytes)
        .map_err(|error| Error::invalid(file, error.line, error.to_string()))?;
    Ok(with_plain_lines(&text))
}

/// `text` with `\n` line endings.
pub fn with_plain_lines(text: &str) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() }
}

/// Resolves the links in `path`, and refuses one that leaves `workspace` or leads to a secret,
/// since anyone who wrote to the workspace could have made it. `workspace` must already be
/// resolved.
pub fn confined(workspace: &Path, path: &Path) -> Result<PathBuf, Error> {
    let real = path.canonicalize().map_err(|cause| Error::io("follow", path, cause))?;
    let is_secret = |inner: &Path| sensitivity(&format!("/{}", inner.display())).is_some();
    match real.strip_prefix(workspace) {
        Ok(inner) if real == path || !is_secret(inner) && !inner.starts_with(".git") => Ok(real),
        _ => {
            let problem = "this link leaves the workspace or leads to a secret, so it is not followed; put a copy in its place";
            Err(Error::invalid(path, 1, problem))
        }
    }
}

/// The sorted entries of `folder`, or none if it does not exist.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(found.map(|entry| entry.path()));
    paths.sort();
    paths
}

/// Whether the last part of `path` is `name`, in any case.
pub fn is_called(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

/// Whether `path` ends in one of `extensions`, in any case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

/// A Markdown file, split into frontmatter and body.
#[derive(Debug)]
pub struct MarkdownFile<'a> {
    path: &'a Path,
    /// The text up to the end of the YAML. It starts where the file does, so line numbers agree.
    head: &'a str,
    /// The fields of the frontmatter.
    pub fields: Map<String, Value>,
    /// The text after the frontmatter.
    pub body: &'a str,
}

impl<'a> MarkdownFile<'a> {
    /// Parses `text`, as [`read`] returns it. A file without frontmatter is all body.
    pub fn parse(path: &'a Path, text: &'a str) -> Result<Self, Error> {
        let mut page = Self { path, head: "", fields: Map::new(), body: text.trim() };
        let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some((*end - line.len(), *end, line.trim_end()))
        });
        let Some((_, _, "---")) = lines.find(|(_, _, line)| !line.is_empty()) else {
            return Ok(page);
        };
        let (start, end, _) =
            lines.find(|(_, _, line)| matches!(*line, "---" | "...")).ok_or_else(|| {
                Error::invalid(path, 1, "the frontmatter never ends; close it with ---")
            })?;
        (page.head, page.body) = (&text[..start], text[end..].trim());
        page.fields = match yaml(page.head).or_else(|_| yaml(&with_text_quoted(page.head))) {
            Ok(Value::Object(fields)) => fields,
            Ok(Value::Null) => Map::new(),
            Ok(_) => return Err(Error::invalid(path, 2, "write the frontmatter as `key: value`")),
            Err((line, cause)) => {
                let problem = format!("{cause}; correct the YAML, or put the value in quotes");
                return Err(Error::invalid(path, line, problem));
            }
        };
        Ok(page)
    }

    /// Whether the file has frontmatter at all.
    pub fn has_frontmatter(&self) -> bool {
        !self.head.is_empty()
    }

    /// The line number of `key`, or 1 if it is missing.
    pub fn line(&self, key: &str) -> usize {
        1 + self.head.lines().position(|line| value_of(line, key).is_some()).unwrap_or_default()
    }

    /// An error that names the file, and the line of `key`.
    pub fn error(&self, key: &str, problem: &str) -> Error {
        Error::invalid(self.path, self.line(key), format!("{key}: {problem}"))
    }

    /// Refuses any key that looks like a misspelling of one of `keys`.
    pub fn check_spelling(&self, keys: &[ProtectedKey]) -> Result<(), Error> {
        let mut others = self.fields.keys().filter(|name| keys.iter().all(|it| it.key != *name));
        match others.find_map(|name| Some((name, spelling::meant(name, keys)?))) {
            Some((name, meant)) => {
                Err(self.error(name, &format!("this has no effect. Did you mean `{meant}`?")))
            }
            None => Ok(()),
        }
    }

    /// A value as text, unless it is missing or blank.
    pub fn text(&self, key: &str) -> Result<Option<String>, Error> {
        let written = || self.head.lines().find_map(|line| value_of(line, key));
        let text = match self.fields.get(key) {
            None | Some(Value::Null) => "",
            Some(Value::String(text)) => text,
            Some(Value::Object(_)) => return Err(self.error(key, "write text, in quotes")),
            // Use the text as written, since version 1.10 is not 1.1 and `[WIP]` is not a list.
            Some(_) => written().and_then(|it| it.split(" #").next()).unwrap_or_default(),
        };
        Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    /// A list of names, written as a YAML list or separated by commas.
    pub fn list(&self, key: &str) -> Result<Option<Vec<String>>, Error> {
        let names = |value| names(value).ok_or_else(|| self.error(key, "write a list: [a, b]"));
        self.fields.get(key).filter(|value| !value.is_null()).map(names).transpose()
    }

    /// A value as true or false.
    pub fn flag(&self, key: &str) -> Result<Option<bool>, Error> {
        match self.text(key)?.map(|text| text.to_lowercase()).as_deref() {
            None => Ok(None),
            Some("true" | "yes" | "on") => Ok(Some(true)),
            Some("false" | "no" | "off") => Ok(Some(false)),
            Some(_) => Err(self.error(key, "write true or false")),
        }
    }
}

/// The names in a list or in a comma-separated string. Commas within brackets do not separate.
pub fn names(value: &Value) -> Option<Vec<String>> {
    let mut depth = 0;
    let separates = |c| {
        depth += i32::from(matches!(c, '(' | '{')) - i32::from(matches!(c, ')' | '}'));
        c == ',' && depth <= 0
    };
    let names: Vec<&str> = match value {
        Value::String(text) => text.split(separates).collect(),
        Value::Array(items) => items.iter().map(Value::as_str).collect::<Option<_>>()?,
        _ => return None,
    };
    Some(names.into_iter().map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect())
}

fn value_of<'l>(line: &'l str, key: &str) -> Option<&'l str> {
    line.strip_prefix(key)?.trim_start().strip_prefix(':').map(str::trim)
}

fn yaml(text: &str) -> Result<Value, (usize, String)> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line() as usize);
        let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let cause = cause.split(" at line ").next().unwrap_or_default();
        (line.clamp(1, text.lines().count().max(1)), cause.into())
    })
}

/// `head` with quotes added around free text that is not valid YAML. Line numbers do not change.
fn with_text_quoted(head: &str) -> String {
    let lines = Vec::from_iter(head.lines());
    let continues = |line: &str| line.is_empty() || line.starts_with([' ', '\t']);
    let entries = lines.chunk_by(|_, next| continues(next)).map(|entry| {
        let written = entry.join("\n") + "\n";
        let prose = PROSE.iter().find_map(|key| Some((key, value_of(entry[0], key)?)));
        let Some((key, start)) = prose else { return written };
        let text = entry[1..].iter().fold(start.to_owned(), |text, it| text + " " + it.trim());
        let is_open = |(open, close)| text.strip_prefix(open).is_some_and(|it| !it.contains(close));
        let is_broken = [('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')].into_iter().any(is_open);
        if is_broken || start.starts_with(['|', '>']) || yaml(&written).is_ok() {
            return written;
        }
        format!("{key}: {}{}", Value::from(text.trim()), "\n".repeat(entry.len()))
    });
    entries.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn description(text: &str) -> Result<Option<String>, String> {
        let page = MarkdownFile::parse(Path::new("f"), text);
        page.and_then(|page| page.text("description")).map_err(|error| error.to_string())
    }

    #[test]
    fn descriptions_read_as_people_write_them() {
        for (written, expected) in [
            ("Use when: tests fail", "Use when: tests fail"),
            ("Use when: tests\n  fail: twice", "Use when: tests fail: twice"),
            (">\n  one\n  two: three", "one two: three"),
            ("|-\n  one\n  two", "one\ntwo"),
            ("\n  one\n  two", "one two"),
            ("\"a: \\\"b\\\"\"", "a: \"b\""),
            ("\"Quoted\" and more", "\"Quoted\" and more"),
            ("[beta] Ships it", "[beta] Ships it"),
            ("`make` builds: all", "`make` builds: all"),
            ("no", "no"),
            ("1.10", "1.10"),
        ] {
            let text = format!("\n--- \nname: a\ndescription: {written}\nalways: true\n---\nBody");
            assert_eq!(description(&text), Ok(Some(expected.into())), "{written}");
        }
    }

    #[test]
    fn a_fault_names_its_line_even_after_prose_was_mended() {
        for (text, expected) in [
            ("---\ndescription: a: b\n  c\nbins: a: b\n---\n", "f:4: "),
            ("---\nname: a\nname: b\n---\n", "f:3: "),
            ("---\nname: a\ndescription: \"open\n---\n", "f:3: "),
            ("---\nname: a\ndescription:\n  a: b\n---\n", "f:3: description: write text"),
            ("---\nname: a\n", "f:1: the frontmatter never ends"),
            ("---\n- a\n---\n", "f:2: write the frontmatter as"),
        ] {
            let message = description(text).unwrap_err();
            assert!(message.starts_with(expected), "{text:?}: {message}");
        }
    }

    #[test]
    fn empty_or_missing_frontmatter_leaves_the_body() {
        for text in ["---\n---\nBody\n", "---\n# nothing\n---\n\nBody", "Body"] {
            assert_eq!(MarkdownFile::parse(Path::new("f"), text).unwrap().body, "Body");
        }
    }
}
