//! Recognises the paths of vendors' git worktrees, which identify a worktree's repository even
//! after it has been removed.

/// A worktree, known by its path alone.
#[derive(Debug, PartialEq, Eq)]
pub struct Worktree<'a> {
    /// Its top folder.
    pub root: &'a str,
    /// The repository's folder, or only its name if the path gives no more.
    pub repository: &'a str,
}

/// The worktree that `folder`, a path from any system, is in.
pub fn containing(folder: &str) -> Option<Worktree<'_>> {
    let parts: Vec<_> = folder.split(['/', '\\']).collect();
    // The first `count` parts, as they were written.
    let start = |count: usize| {
        let length: usize = parts[..count].iter().map(|part| part.len() + 1).sum();
        &folder[..length.saturating_sub(1)]
    };
    (0..parts.len()).find_map(|at| {
        let (depth, repository) = match parts[at..] {
            [".claude" | ".gemini", "worktrees", _, ..] => (3, start(at)),
            [".codex", "worktrees", _, name, ..]
            | [".cursor" | ".windsurf", "worktrees", name, _, ..] => (4, name),
            // `REPO/.worktrees/X` and `REPO.worktrees/X` are common conventions, not any vendor's.
            [".worktrees", _, ..] => (2, start(at)),
            [_, _, ..] => (2, start(at + 1).strip_suffix(".worktrees")?),
            _ => return None,
        };
        (!repository.is_empty() && !parts[at + depth - 1].is_empty())
            .then(|| Worktree { root: start(at + depth), repository })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_convention_names_its_repository() {
        for (root, repository) in [
            ("/w/shop/.claude/worktrees/fix", "/w/shop"),
            (r"C:\w\shöp\.gemini\worktrees\fix", r"C:\w\shöp"),
            ("/h/.codex/worktrees/a1b2/shop", "shop"),
            ("/h/.cursor/worktrees/shop/xyz", "shop"),
            ("/w/shop/.worktrees/fix", "/w/shop"),
            ("/w/shop.worktrees/fix", "/w/shop"),
        ] {
            assert_eq!(containing(root), Some(Worktree { root, repository }));
            assert_eq!(containing(&format!("{root}/src")), Some(Worktree { root, repository }));
        }
    }

    #[test]
    fn other_folders_are_no_worktrees() {
        let near = ["/w/worktrees/x", "/w/.claude/worktrees/", "/h/.codex/worktrees/a1b2"];
        for folder in near.into_iter().chain(["", "/", ".worktrees/x"]) {
            assert_eq!(containing(folder), None, "{folder}");
        }
    }
}
