//! Runs and parses `git blame`.

use std::collections::{BTreeSet, HashMap};

use crate::{Commit, Repository, git, repository::time};

/// Git's blame of a file in the last commit.
#[derive(Debug, Default)]
pub struct CommittedFile {
    /// Each line, with the index of the commit that introduced it.
    pub lines: Vec<(String, usize)>,
    /// Those commits.
    pub commits: Vec<Commit>,
    /// The paths, from the top of the worktree, that the file had in and before them.
    pub names: BTreeSet<String>,
}

impl Repository {
    /// Blames the file at `path`, relative to the root, if it is in the last commit.
    pub fn blame(&self, path: &str) -> Option<CommittedFile> {
        let options =
            ["blame", "--porcelain", "-w", "-M", "--no-textconv", "--no-ignore-revs-file"];
        git::run(&self.root, &[&options[..], &["HEAD", "--", path]].concat()).map(|it| parse(&it))
    }

    /// The paths in the last commit that no longer exist in the worktree.
    pub fn missing_files(&self) -> Vec<String> {
        let tree =
            git::run(&self.root, &["ls-tree", "-rz", "--name-only", "HEAD"]).unwrap_or_default();
        let is_missing = |path: &&str| self.root.join(path).symlink_metadata().is_err();
        tree.split_terminator('\0').filter(is_missing).map(Into::into).collect()
    }

    /// The text of the file at `path` in the last commit.
    pub fn committed_text(&self, path: &str) -> Option<String> {
        git::run(&self.root, &["cat-file", "blob", &format!("HEAD:{path}")])
    }
}

/// Reads what `git blame --porcelain` prints.
pub fn parse(porcelain: &str) -> CommittedFile {
    let (mut blamed, mut indices) = (CommittedFile::default(), HashMap::new());
    // Each line of the file comes after its commit's hash and, the first time, its details.
    let mut current = None;
    for line in porcelain.lines() {
        let (field, value) = line.split_once(' ').unwrap_or((line, ""));
        let Some(index) = current else {
            current = Some(*indices.entry(field).or_insert_with(|| {
                blamed.commits.push(Commit { hash: field.into(), ..Commit::default() });
                blamed.commits.len() - 1
            }));
            continue;
        };
        if let Some(text) = line.strip_prefix('\t') {
            blamed.lines.push((text.into(), index));
            current = None;
            continue;
        }
        let commit = &mut blamed.commits[index];
        match field {
            "author" => commit.author = value.into(),
            "author-time" => commit.authored_at = time(value),
            "committer-time" => commit.committed_at = time(value),
            "summary" => commit.subject = value.into(),
            "filename" => drop(blamed.names.insert(value.into())),
            "previous" => blamed.names.extend(value.split_once(' ').map(|(_, name)| name.into())),
            _ => {}
        }
    }
    blamed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn details_are_given_once_and_lines_are_never_taken_for_them() {
        let blamed = parse(
            "aaa 1 1 1\nauthor Ada L\nauthor-time 60\nsummary First\nboundary\nfilename old.py\n\tauthor Eve\n\
             bbb 2 2 1\nauthor Bo\nprevious aaa mid dle.py\nfilename new.py\n\t\n\
             aaa 2 3 1\n\t\tlast\n",
        );
        let lines = [("author Eve", 0), ("", 1), ("\tlast", 0)];
        assert_eq!(blamed.lines, lines.map(|(text, commit)| (text.to_owned(), commit)));
        let first = &blamed.commits[0];
        assert_eq!((first.author.as_str(), first.authored_at.timestamp()), ("Ada L", 60));
        assert_eq!(Vec::from_iter(blamed.names), ["mid dle.py", "new.py", "old.py"]);
    }
}
