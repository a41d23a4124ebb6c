//! Reads JSON with comments, keeping each value's place so that errors can name it.

use std::{
    collections::HashSet,
    fmt::Display,
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
    str::FromStr,
};

use annals_domain::text;
use jsonc_parser::{
    CollectOptions, ParseOptions,
    ast::Value,
    common::Ranged,
    cst::{CstInputValue, CstRootNode},
};
use tempfile::NamedTempFile;

use crate::Error;

/// What editors accept as JSONC. The parser's default is looser, and would hide typing mistakes.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// The text of `path`, which is empty if there is no such file.
pub fn read(path: &Path) -> Result<String, Error> {
    let bytes = match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        result => result.map_err(|cause| Error::io("read", path, cause))?,
    };
    let decoded = text::decode_strict(&bytes).map(String::from);
    decoded.map_err(|error| Error::invalid(path, error.line, error.to_string()))
}

/// Like [`read`], but fails if the file was saved as `.json`, where its protections would be
/// ignored.
pub fn read_protective(path: &Path) -> Result<String, Error> {
    let misnamed = path.with_extension("json");
    if misnamed.is_file() {
        let problem = format!("this file is not read; move its content to {}", path.display());
        return Err(Error::invalid(&misnamed, 1, problem));
    }
    read(path)
}

/// Takes the lock that makes concurrent edits of `file` run in turn.
pub fn lock(file: &Path) -> Result<File, Error> {
    let path = file.with_extension("lock");
    let lock = File::create(&path).and_then(|lock| lock.lock().map(|()| lock));
    lock.map_err(|cause| Error::io("lock", &path, cause))
}

/// Replaces `file` atomically. If it is a symlink, as dotfiles often are, its target is replaced.
pub fn replace(file: &Path, text: &str) -> Result<(), Error> {
    let target = file.canonicalize().unwrap_or_else(|_| file.into());
    publish(&target, text, 0o600).map_err(|cause| Error::io("write", file, cause))
}

/// Atomically and durably replaces whatever is at `file` with a file that holds `text`.
pub fn publish(file: &Path, text: &str, mode: u32) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    // The temporary file is private to its owner from the start.
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    draft.as_file().sync_all()?;
    draft.persist(file).map_err(|refusal| refusal.error)?;
    File::open(folder)?.sync_all()
}

/// Parses `text`, which came from `file`, into a tree that keeps comments and layout when edited.
pub fn editable(file: &Path, text: &str) -> Result<CstRootNode, Error> {
    CstRootNode::parse(text::without_bom(text), &ParseOptions::default())
        .map_err(|error| Error::invalid(file, error.line_display(), error.kind().to_string()))
}

/// The line, from 1, that holds the byte at `offset`.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

/// A parsed file.
pub struct Document<'a> {
    path: &'a Path,
    text: &'a str,
    root: Option<Value<'a>>,
}

impl<'a> Document<'a> {
    /// Parses `text`, which errors will say came from `path`.
    pub fn parse(path: &'a Path, text: &'a str) -> Result<Self, Error> {
        let text = text::without_bom(text);
        match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &JSONC) {
            Ok(parsed) => Ok(Self { path, text, root: parsed.value }),
            Err(error) => {
                let problem = format!(
                    "{} at column {}; write JSON, with comments and trailing commas if you like",
                    error.kind(),
                    error.column_display()
                );
                Err(Error::invalid(path, error.line_display(), problem))
            }
        }
    }

    /// The outermost value, unless the file holds only space and comments.
    pub fn root(&self) -> Option<Field<'_>> {
        self.root.as_ref().map(|value| Field { document: self, owner: "", name: "", value })
    }

    /// The fields of the outermost object; none if the file holds only space and comments.
    pub fn fields(&self) -> Result<Vec<Field<'_>>, Error> {
        self.root().map_or(Ok(Vec::new()), Field::fields)
    }
}

/// A value with its key and its position in the file.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    document: &'a Document<'a>,
    /// The name of the object that holds it.
    owner: &'a str,
    /// Its key.
    pub name: &'a str,
    value: &'a Value<'a>,
}

impl<'a> Field<'a> {
    /// An error that names this field's file, line and key.
    pub fn error(self, problem: impl Display) -> Error {
        let problem = match (self.owner, self.name) {
            ("", "") => problem.to_string(),
            ("", name) => format!("{name:?}: {problem}"),
            (owner, name) => format!("{name:?} in {owner:?}: {problem}"),
        };
        self.error_at(self.line(), problem)
    }

    /// An error on another line of its file.
    pub fn error_at(self, line: usize, problem: String) -> Error {
        Error::invalid(self.document.path, line, problem)
    }

    /// The line on which its value starts.
    pub fn line(self) -> usize {
        line_at(self.document.text.as_bytes(), self.value.start())
    }

    /// The fields of an object.
    pub fn fields(self) -> Result<Vec<Self>, Error> {
        let object = self.value.as_object();
        let object = object.ok_or_else(|| self.error(r#"write an object: { "key": value }"#))?;
        let mut seen = HashSet::with_capacity(object.properties.len());
        let fields = object.properties.iter().map(|property| {
            let name = property.name.as_str();
            let field = Self { owner: self.name, name, value: &property.value, ..self };
            if seen.insert(name) { Ok(field) } else { Err(field.error("given twice; keep one")) }
        });
        fields.collect()
    }

    /// The elements of an array, or else the value itself.
    pub fn one_or_many(self) -> Vec<Self> {
        match self.value.as_array() {
            Some(array) => array.elements.iter().map(|value| Self { value, ..self }).collect(),
            None => vec![self],
        }
    }

    /// The value as plain JSON.
    pub fn to_json(self) -> serde_json::Value {
        let inner = |value| Self { value, ..self }.to_json();
        match self.value {
            Value::NullKeyword(_) => serde_json::Value::Null,
            Value::BooleanLit(flag) => flag.value.into(),
            Value::NumberLit(number) => number.value.parse().unwrap_or_default(),
            Value::StringLit(text) => text.value.as_ref().into(),
            Value::Array(array) => array.elements.iter().map(inner).collect(),
            Value::Object(object) => {
                object.properties.iter().map(|it| (it.name.as_str(), inner(&it.value))).collect()
            }
        }
    }

    /// Whether the value is `null`.
    pub fn is_null(self) -> bool {
        self.value.as_null_keyword().is_some()
    }

    /// The value as a boolean.
    pub fn boolean(self) -> Result<bool, Error> {
        let literal = self.value.as_boolean_lit();
        literal.map(|it| it.value).ok_or_else(|| self.error("write true or false, without quotes"))
    }

    /// The value as a number, which the error describes as `expected`.
    pub fn number<T: FromStr>(self, expected: &str) -> Result<T, Error> {
        let number = self.value.as_number_lit().and_then(|literal| literal.value.parse().ok());
        number.ok_or_else(|| self.error(format_args!("write {expected}, without quotes")))
    }

    /// The value of a string, parsed. The error describes it as `expected`.
    pub fn string<T: FromStr>(self, expected: &str) -> Result<T, Error> {
        let parsed = self.value.as_string_lit().and_then(|literal| literal.value.parse().ok());
        parsed.ok_or_else(|| self.error(format_args!("write {expected}")))
    }
}

/// Converts `value` for insertion into an [`editable`] file.
pub fn input(value: &serde_json::Value) -> CstInputValue {
    use serde_json::Value;
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_encoding_is_reported_with_its_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, b"{\n// caf\xe9\n}").unwrap();
        let message = read(file.path()).unwrap_err().to_string();
        assert!(message.contains(":2: this is not UTF-8"), "{message}");
    }

    #[test]
    fn an_unreadable_file_is_not_taken_for_a_missing_one() {
        let dir = tempfile::tempdir().unwrap();
        assert!(matches!(read(dir.path()), Err(Error::Io { .. })));
    }

    #[test]
    fn absurd_nesting_is_refused() {
        assert!(Document::parse(Path::new("f"), &"[".repeat(100_000)).is_err());
    }
}
