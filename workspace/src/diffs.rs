//! What commits changed, and the files that they hold.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{Child, ChildStdout},
};

use annals_domain::ChangeKind;

use crate::{Commit, Repository, git, tree::MAX_MEGABYTES};

/// What became of one file between two commits.
#[derive(Clone, Debug, PartialEq)]
pub struct ChangedFile {
    /// Its path from the top of the repository.
    pub path: String,
    /// Its path before, if it was renamed.
    pub old_path: Option<String>,
    /// Whether it was created, modified or deleted.
    pub change: ChangeKind,
    /// The name of its new contents, for a [`BlobReader`], if it has any.
    pub blob: Option<String>,
    /// Whether git does not compare it as text.
    pub is_binary: bool,
    /// The hunks of a unified diff.
    pub diff: String,
}

impl ChangedFile {
    /// A file of which nothing but the path is known yet.
    pub fn at(path: String) -> Self {
        let (change, diff) = (ChangeKind::Modified, String::new());
        Self { path, old_path: None, change, blob: None, is_binary: false, diff }
    }

    fn read_header(&mut self, line: &str) {
        if let Some(path) = line.strip_prefix("rename from ") {
            self.old_path = Some(unquoted(path));
        } else if let Some(path) = line.strip_prefix("rename to ") {
            self.path = unquoted(path);
        } else if line.starts_with("new file ") {
            self.change = ChangeKind::Created;
        } else if line.starts_with("deleted file ") {
            self.change = ChangeKind::Deleted;
        } else if let Some(blobs) = line.strip_prefix("index ") {
            let blob = blobs.split(['.', ' ']).nth(2);
            self.blob = blob.filter(|_| self.change != ChangeKind::Deleted).map(Into::into);
        } else if line.starts_with("Binary files ") {
            self.is_binary = true;
        }
    }
}

impl Repository {
    /// The files that each of `commits` changed and that are to be kept, each after its commit's
    /// hash. The diffs have no context, and a merge has none.
    pub fn changes_of(
        &self,
        commits: &[Commit],
        keep: impl FnMut(&ChangedFile) -> bool,
    ) -> Result<Vec<(String, ChangedFile)>, String> {
        let hashes = String::from_iter(commits.iter().flat_map(|it| [it.hash.as_str(), "\n"]));
        self.diff_tree(&hashes, "--unified=0", keep)
    }

    /// What differs in `head` from `base`, or else from its parent. Both are hashes.
    pub fn changes_between(
        &self,
        base: Option<&str>,
        head: &str,
    ) -> Result<Vec<ChangedFile>, String> {
        let pair = base.map_or(format!("{head}\n"), |base| format!("{head} {base}\n"));
        let changes = self.diff_tree(&pair, "--unified=3", |_| true)?;
        Ok(changes.into_iter().map(|(_, file)| file).collect())
    }

    fn diff_tree(
        &self,
        commits: &str,
        context: &str,
        keep: impl FnMut(&ChangedFile) -> bool,
    ) -> Result<Vec<(String, ChangedFile)>, String> {
        let options = "diff-tree --stdin --root -r --patch --find-renames --full-index --no-prefix \
            --no-ext-diff --no-textconv";
        let arguments = Vec::from_iter(options.split(' ').chain([context]));
        git::pipe(&self.root, &arguments, commits, |output| parse(output, keep))
    }

    /// Starts a process from which any number of files can be read.
    pub fn blobs(&self) -> Result<BlobReader, String> {
        let (git, output) = git::start(&self.root, &["cat-file", "--batch"])?;
        Ok(BlobReader { git, output })
    }
}

/// Reads what `git diff-tree --stdin --patch --no-prefix` prints.
fn parse(
    output: impl BufRead,
    mut keep: impl FnMut(&ChangedFile) -> bool,
) -> Vec<(String, ChangedFile)> {
    let (mut changes, mut commit) = (Vec::<(String, ChangedFile)>::new(), String::new());
    for line in output.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if let Some(paths) = line.strip_prefix("diff --git ") {
            changes.pop_if(|(_, file)| !keep(file));
            // The path is there twice, unless it was renamed, which a later line says.
            let path = paths.get(..paths.len() / 2).unwrap_or_default();
            changes.push((commit.clone(), ChangedFile::at(unquoted(path))));
        } else if !line.is_empty() && line.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            commit = line.into();
        } else if let Some((_, file)) = changes.last_mut() {
            if file.diff.is_empty() && !line.starts_with("@@") {
                file.read_header(&line);
            } else {
                file.diff.extend([&*line, "\n"]);
            }
        }
    }
    changes.pop_if(|(_, file)| !keep(file));
    changes
}

/// A path without the C-style quoting that git gives to control characters, `"` and `\`.
fn unquoted(path: &str) -> String {
    let Some(mut rest) = path.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return path.into();
    };
    let mut plain = String::new();
    while let Some((before, escape)) = rest.split_once('\\') {
        let octal = escape.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        let letter = escape.chars().next().unwrap_or('\\');
        let control = "abtnvfr".find(letter).map(|index| index as u8 + 7);
        plain.push_str(before);
        plain.push(octal.or(control).map_or(letter, char::from));
        rest = escape.get(if octal.is_some() { 3 } else { 1 }..).unwrap_or_default();
    }
    plain + rest
}

/// Reads files from a repository's commits.
pub struct BlobReader {
    git: Child,
    output: BufReader<ChildStdout>,
}

impl BlobReader {
    /// The file that `name` means, a hash or `COMMIT:PATH`, unless it is binary or too large.
    pub fn text(&mut self, name: &str) -> Option<String> {
        let input = self.git.stdin.as_mut().filter(|_| !name.contains(['\n', '\0']))?;
        input.write_all(format!("{name}\n").as_bytes()).ok()?;
        let mut header = String::new();
        self.output.read_line(&mut header).ok()?;
        let mut words = header.trim_end().rsplit(' ');
        let size: u64 = words.next()?.parse().ok()?;
        let mut body = self.output.by_ref().take(size + 1);
        if words.next() != Some("blob") || size > MAX_MEGABYTES << 20 {
            io::copy(&mut body, &mut io::sink()).ok()?;
            return None;
        }
        let mut bytes = Vec::new();
        body.read_to_end(&mut bytes).ok()?;
        bytes.pop();
        (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into())
    }
}

impl Drop for BlobReader {
    fn drop(&mut self) {
        let _ = self.git.kill();
        let _ = self.git.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_paths_are_read_and_lines_are_never_taken_for_headers() {
        let output = "a1\ndiff --git \"a\\tb \\\"\\001\" \"a\\tb \\\"\\001\"\nnew file mode 100644\n\
            index 00..b2\n--- /dev/null\n+++ x\n@@ -0,0 +1,2 @@\n+diff --git x x\n+++ y\n\
            c3\ndiff --git skipped skipped\ndiff --git é ne w\nrename from é\nrename to ne w\n";
        let changes = parse(output.as_bytes(), |file| file.path != "skipped");
        let created = ChangedFile {
            change: ChangeKind::Created,
            blob: Some("b2".into()),
            diff: "@@ -0,0 +1,2 @@\n+diff --git x x\n+++ y\n".into(),
            ..ChangedFile::at("a\tb \"\u{1}".into())
        };
        let renamed = ChangedFile { old_path: Some("é".into()), ..ChangedFile::at("ne w".into()) };
        assert_eq!(changes, [("a1".into(), created), ("c3".into(), renamed)]);
    }
}
