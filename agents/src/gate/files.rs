//! Finds the files that a call uses, through links, globs and searches.

use annals_domain::{
    paths, patterns,
    policy::{Access, Certainty, FileUse, Search},
};

use super::limits::Limits;

/// The most folder entries that are examined for one call.
const MAX_ENTRIES: usize = 200_000;
/// Folders of dependencies and build output. Keys in them are samples, not secrets.
const NOT_SEARCHED: [&str; 5] = [".git", "node_modules", "target", ".venv", "venv"];

/// The gate's view of the file system.
pub trait FileSystem {
    /// The absolute path that `path` leads to, with links resolved.
    fn locate(&self, path: &str) -> String;
    /// Whether anything is at the absolute `path`.
    fn exists(&self, path: &str) -> bool;
    /// The names in `folder`, each with whether it is a real folder rather than a link or a file.
    fn entries(&self, folder: &str) -> Vec<(String, bool)>;
}

/// A file or folder that a call uses.
pub(super) struct UsedFile {
    /// Where it is, with links resolved.
    pub real: String,
    /// The absolute path by which the call named it, which may be a link.
    pub named: String,
    pub access: Access,
    pub certainty: Certainty,
    pub is_permitted: bool,
    /// Whether it was guessed from a plain word, as `vault` is from `npm run vault`.
    pub is_unlikely: bool,
}

impl UsedFile {
    pub fn is_written(&self) -> bool {
        self.access == Access::Write && self.certainty == Certainty::Exact
    }
}

pub(super) struct FileFinder<'a> {
    disk: &'a dyn FileSystem,
    limits: &'a Limits,
    /// Whether a rule restricts the file at a path.
    is_restricted: &'a dyn Fn(&str) -> bool,
    /// Where relative paths start.
    start: String,
    entries_left: usize,
    pub files: Vec<UsedFile>,
    pub is_complete: bool,
}

impl<'a> FileFinder<'a> {
    pub fn new(
        disk: &'a dyn FileSystem,
        limits: &'a Limits,
        is_restricted: &'a dyn Fn(&str) -> bool,
        folder: Option<&str>,
    ) -> Self {
        let (start, files) = (disk.locate(folder.unwrap_or(".")), Vec::new());
        let entries_left = MAX_ENTRIES;
        Self { disk, limits, is_restricted, start, entries_left, files, is_complete: true }
    }

    /// Adds the file that a file tool was given.
    pub fn add_path(&mut self, path: &str, access: Access) {
        let certainty = Certainty::Exact;
        let used =
            FileUse { path: path.into(), access, certainty, search: None, is_permitted: false };
        self.add(&self.absolute(path), &used);
    }

    /// Adds the files to which a shell could expand one word of a command.
    pub fn add_word(&mut self, used: &FileUse) {
        let words = patterns::expand_braces(&used.path);
        self.is_complete &= words.is_some() || used.certainty == Certainty::Guess;
        for word in words.unwrap_or_default() {
            let path = self.absolute(&word);
            // A glob that matches nothing stays as it is.
            self.add(&path, used);
            if patterns::is_glob(&word) {
                self.matches(&path).iter().for_each(|found| self.add(found, used));
            }
        }
    }

    fn absolute(&self, path: &str) -> String {
        match path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some(rest) => format!("{}{rest}", self.disk.locate("~")),
            None if path.starts_with('/') => path.into(),
            None => format!("{}/{path}", self.start),
        }
    }

    fn add(&mut self, path: &str, used: &FileUse) {
        let named = paths::resolve("", path);
        if paths::is_device(&named) {
            return;
        }
        let (real, is_guess) = (self.disk.locate(path), used.certainty == Certainty::Guess);
        let could_be_made = || {
            let folder = real.rsplit_once('/').filter(|_| used.path.contains('/'));
            used.access == Access::Write && folder.is_some_and(|(it, _)| self.disk.exists(it))
        };
        if is_guess && !self.disk.exists(&real) && !could_be_made() {
            return;
        }
        if let Some(search) = &used.search {
            self.add_searched(&real, search, used);
        }
        let FileUse { access, certainty, is_permitted, .. } = *used;
        let is_unlikely = is_guess && !used.path.contains(['/', '.']);
        self.files.push(UsedFile { real, named, access, certainty, is_permitted, is_unlikely });
    }

    fn matches(&mut self, glob: &str) -> Vec<String> {
        let mut found = vec![String::new()];
        for part in glob.split('/').filter(|part| !part.is_empty()) {
            let mut next = Vec::new();
            for folder in &found {
                if !patterns::is_glob(part) {
                    next.push(format!("{folder}/{part}"));
                    continue;
                }
                let names = self.entries(&format!("{folder}/")).into_iter().map(|(name, _)| name);
                let names = names.filter(|it| it == part || patterns::could_expand_to(part, it));
                next.extend(names.map(|name| format!("{folder}/{name}")));
            }
            found = next;
        }
        found.retain(|path| self.disk.exists(path));
        found
    }

    /// Adds the files under `top` that are forbidden, secret or restricted.
    fn add_searched(&mut self, top: &str, search: &Search, used: &FileUse) {
        let (used, mut folders) = (FileUse { search: None, ..used.clone() }, vec![top.to_owned()]);
        while let Some(folder) = folders.pop() {
            for (name, is_folder) in self.entries(&folder) {
                let path = format!("{}/{name}", folder.trim_end_matches('/'));
                if search.skips(&name, is_folder) || NOT_SEARCHED.contains(&name.as_str()) {
                    continue;
                }
                if self.limits.forbidden.contains(&path) {
                    self.add(&path, &used);
                } else if is_folder {
                    folders.push(path);
                } else if paths::holds_secrets(&path) || (self.is_restricted)(&path) {
                    self.add(&path, &used);
                }
            }
        }
    }

    fn entries(&mut self, folder: &str) -> Vec<(String, bool)> {
        if self.entries_left == 0 {
            self.is_complete = false;
            return Vec::new();
        }
        let entries = self.disk.entries(folder);
        self.entries_left = self.entries_left.saturating_sub(entries.len() + 1);
        entries
    }
}
