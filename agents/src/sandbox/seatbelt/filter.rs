//! The conditions of a Seatbelt profile, and how they are written.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

/// A condition on a file. The kernel resolves links before it applies one.
#[derive(Clone)]
pub(super) enum Filter {
    Is(PathBuf),
    /// The path, and all that is beneath it.
    Within(PathBuf),
    /// What follows the path matches the pattern, which has no quote or backslash.
    Beneath(PathBuf, String),
    /// The kind of file, as Seatbelt names it.
    Kind(&'static str),
    Not(Box<Filter>),
    All(Vec<Filter>),
    Any(Vec<Filter>),
}

impl Filter {
    pub fn within_any<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self::Any(paths.into_iter().cloned().map(Self::Within).collect())
    }

    pub fn is_any<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        Self::Any(paths.into_iter().map(|it| Self::Is(it.into())).collect())
    }

    pub fn and(self, other: Self) -> Self {
        Self::All(vec![self, other])
    }

    pub fn or(self, other: Self) -> Self {
        Self::Any(vec![self, other])
    }

    pub fn except(self, other: Self) -> Self {
        self.and(Self::Not(other.into()))
    }
}

/// A filter as text. The language has no way to write an empty list.
enum Written {
    Constant(bool),
    Text(String),
}

/// A profile's text, and the paths that it refers to. No path is ever part of the text, so none can
/// be taken for a rule.
#[derive(Default)]
pub(super) struct Profile {
    pub text: String,
    /// The value of the parameter `P0`, then `P1`, and so on.
    pub paths: Vec<PathBuf>,
}

impl Profile {
    /// Adds a rule that names no path.
    pub fn add(&mut self, rule: &str) {
        let _ = writeln!(self.text, "{rule}");
    }

    /// Adds a rule that starts with `action`, such as `allow file-read*`.
    pub fn add_for(&mut self, action: &str, filter: &Filter) {
        match self.write(filter) {
            Written::Constant(false) => {}
            Written::Constant(true) => self.add(&format!("({action})")),
            Written::Text(filter) => self.add(&format!("({action} {filter})")),
        }
    }

    /// The expression that stands for `path`.
    pub fn parameter(&mut self, path: &Path) -> String {
        let known = self.paths.iter().position(|it| it == path);
        let index = known.unwrap_or_else(|| {
            // Seatbelt refuses a path with a slash at its end.
            self.paths.push(path.components().collect());
            self.paths.len() - 1
        });
        format!("(param \"P{index}\")")
    }

    fn write(&mut self, filter: &Filter) -> Written {
        Written::Text(match filter {
            Filter::Is(path) => format!("(literal {})", self.parameter(path)),
            Filter::Within(path) => format!("(subpath {})", self.parameter(path)),
            Filter::Beneath(path, rest) if path.parent().is_none() => {
                format!("(regex \"^{rest}$\")")
            }
            Filter::Beneath(path, rest) => {
                let start = self.parameter(path);
                format!("(regex (string-append \"^\" (regex-quote {start}) \"{rest}$\"))")
            }
            Filter::Kind(kind) => format!("(vnode-type {kind})"),
            Filter::Not(inner) => match self.write(inner) {
                Written::Constant(holds) => return Written::Constant(!holds),
                Written::Text(inner) => format!("(require-not {inner})"),
            },
            Filter::All(parts) => return self.combine("require-all", true, parts),
            Filter::Any(parts) => return self.combine("require-any", false, parts),
        })
    }

    fn combine(&mut self, name: &str, when_empty: bool, parts: &[Filter]) -> Written {
        let mut texts = Vec::new();
        for part in parts {
            match self.write(part) {
                Written::Constant(holds) if holds == when_empty => {}
                Written::Text(text) => texts.push(text),
                decisive => return decisive,
            }
        }
        match texts.len() {
            0 => Written::Constant(when_empty),
            1 => Written::Text(texts.remove(0)),
            _ => Written::Text(format!("({name} {})", texts.join(" "))),
        }
    }
}
