//! What a shell command could have done to a file, and the commits that one reports.

use super::path;
use crate::policy::{Invocation, invocations};

/// Programs that change no file, unless their output is redirected.
const READERS: &[&str] = &[
    ":", "[", "basename", "cat", "cd", "cmp", "cut", "date", "df", "diff", "dirname", "du", "echo",
    "export", "false", "file", "grep", "head", "jq", "ls", "mkdir", "nl", "printf", "ps", "pwd",
    "readlink", "realpath", "rg", "set", "sleep", "stat", "tail", "test", "tr", "true", "wc",
    "which", "whoami",
];
/// `commit` is not among them: its hooks often format files.
const GIT_READERS: &[&str] = &[
    "add",
    "blame",
    "branch",
    "diff",
    "fetch",
    "grep",
    "log",
    "ls-files",
    "push",
    "remote",
    "rev-parse",
    "show",
    "status",
    "tag",
];
const GIT_COMMITTERS: &[&str] = &["commit", "cherry-pick", "revert"];

/// What a command may have done to a file, if anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommandEffect {
    /// Anything, as a test run or a script might.
    Unknown,
    /// It names the file as one to write, move or remove.
    Writes,
}

/// A parsed command line. It holds `None` if the line could not be parsed.
pub struct ShellCommand(Option<Vec<Invocation>>);

impl ShellCommand {
    /// Reads `line`. Nothing is run.
    pub fn parse(line: &str) -> Self {
        Self(invocations(line))
    }

    /// Its effect, when run in `folder`, on the file at the resolved path `file`.
    pub fn effect_on(&self, file: &str, folder: &str) -> Option<CommandEffect> {
        let Some(invocations) = &self.0 else { return Some(CommandEffect::Unknown) };
        let (mut folder, mut effect) = (folder.to_owned(), None);
        for Invocation { words, writes, .. } in invocations {
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            let (targets, only_those) = targets(&words);
            effect = effect.max((!only_those).then_some(CommandEffect::Unknown));
            for target in targets.into_iter().chain(writes.iter().map(String::as_str)) {
                let resolved = path::resolve(&folder, target);
                let is_open = target.contains(['*', '?', '[', '{', '$', '`', '~']);
                // The command may have run in another folder than the record says.
                let is_namesake = file.split('/').any(|part| part == path::name(&resolved));
                effect = effect.max(if resolved == file {
                    Some(CommandEffect::Writes)
                } else {
                    (is_open || is_namesake).then_some(CommandEffect::Unknown)
                });
            }
            if let ["cd", to] = words[..] {
                folder = path::resolve(&folder, to);
            }
        }
        effect
    }

    /// Whether it could change any file at all.
    pub fn may_write(&self) -> bool {
        self.0.as_ref().is_none_or(|invocations| {
            invocations.iter().any(|Invocation { words, writes, .. }| {
                let words: Vec<_> = words.iter().map(String::as_str).collect();
                let commits = git_command(&words).is_some_and(|(name, _)| name == "commit");
                !commits && targets(&words) != (Vec::new(), true)
                    || writes.iter().any(|it| !it.starts_with("/dev/"))
            })
        })
    }

    /// Whether `line` asks git to make a commit.
    pub fn may_commit(line: &str) -> bool {
        let commits = |invocation: &Invocation| {
            let words: Vec<_> = invocation.words.iter().map(String::as_str).collect();
            git_command(&words).is_some_and(|(name, _)| GIT_COMMITTERS.contains(&name))
        };
        GIT_COMMITTERS.iter().any(|name| line.contains(name))
            && invocations(line).is_none_or(|invocations| invocations.iter().any(commits))
    }
}

/// The files that a program is told to change, and whether it changes no others.
fn targets<'a>(words: &[&'a str]) -> (Vec<&'a str>, bool) {
    let operands = |words: &[&'a str]| -> Vec<_> {
        words.iter().copied().filter(|word| !word.starts_with('-')).collect()
    };
    let Some((program, rest)) = words.split_first() else { return (Vec::new(), true) };
    let has = |flags: &[&str]| rest.iter().any(|word| flags.iter().any(|it| word.starts_with(it)));
    let has_short = |letter: char| {
        rest.iter().any(|it| it.starts_with('-') && !it.starts_with("--") && it.contains(letter))
    };
    match (*program, git_command(words)) {
        (_, Some(("checkout" | "restore" | "rm" | "mv", rest)))
            if !has(&["--staged", "--cached"]) =>
        {
            (operands(rest), false)
        }
        (_, Some((name, _))) => (Vec::new(), GIT_READERS.contains(&name) && !has(&["--output"])),
        // Without operands, these are being fed their files by another program.
        ("rm" | "mv" | "tee" | "truncate" | "unlink", _) => {
            (operands(rest), !operands(rest).is_empty())
        }
        ("cp", _) => (operands(rest).pop().into_iter().collect(), false),
        ("sed", _) if has(&["--in-place"]) || has_short('i') => (operands(rest), false),
        // Its other options take values, as in `-Mstrict`.
        ("perl", _) if has(&["-i", "-ni", "-pi", "-0pi"]) => (operands(rest), false),
        ("sed", _) => (Vec::new(), true),
        ("sort", _) => (Vec::new(), !has_short('o') && !has(&["--output"])),
        ("find", _) => (Vec::new(), !has(&["-delete", "-exec", "-ok", "-fprint", "-fls"])),
        (program, _) => (Vec::new(), READERS.contains(&program)),
    }
}

fn git_command<'w, 'a>(words: &'w [&'a str]) -> Option<(&'a str, &'w [&'a str])> {
    let mut rest = words.strip_prefix(&["git"])?;
    loop {
        rest = match rest {
            ["-C" | "-c" | "--git-dir" | "--work-tree", _, rest @ ..] => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            [name, rest @ ..] => return Some((name, rest)),
            [] => return None,
        };
    }
}

/// A commit as git announces it: `[main 1a2b3c4] Fix the total`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReportedCommit<'a> {
    /// The start of its hash.
    pub hash: &'a str,
    /// The branch it was made on.
    pub branch: &'a str,
    /// The first line of its message.
    pub subject: &'a str,
}

/// The commits that a command's `output` announces.
pub fn reported_commits(output: &str) -> impl Iterator<Item = ReportedCommit<'_>> {
    output.lines().filter_map(|line| {
        let (label, subject) = line.strip_prefix('[')?.split_once("] ")?;
        let (branch, hash) = label.rsplit_once(' ')?;
        let branch = branch.split_once(" (").map_or(branch, |(branch, _)| branch);
        let is_hex = hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        (is_hex && (7..=64).contains(&hash.len())).then_some(ReportedCommit {
            hash,
            branch,
            subject,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_judged_by_what_they_could_do_to_the_file() {
        let cases: [(_, &[&str]); 3] = [
            (
                None,
                &[
                    "git status && git -C . diff | head",
                    "sed -n 1,9p src/cart.py 2>/dev/null",
                    "rm -rf build",
                    "echo 'rm src/cart.py' > notes.txt",
                ],
            ),
            (
                Some(CommandEffect::Unknown),
                &[
                    "pytest -q",
                    "python src/cart.py",
                    "rm -r src",
                    "rm src/*.py",
                    "git stash",
                    "sort -uo src/cart.py src/cart.py",
                    "git diff --output=src/cart.py",
                    "find . -delete",
                    "echo 'unclosed",
                ],
            ),
            (
                Some(CommandEffect::Writes),
                &[
                    "sed -i 's/a/b/' src/cart.py",
                    "sed -nri 's/a/b/p' src/cart.py",
                    "cd src && echo x >> cart.py",
                    "git checkout -- ./src/cart.py",
                    "mv /shop/src/cart.py old.py",
                ],
            ),
        ];
        for (effect, lines) in cases {
            for line in lines {
                assert_eq!(
                    ShellCommand::parse(line).effect_on("/shop/src/cart.py", "/shop"),
                    effect,
                    "{line}"
                );
            }
        }
    }

    #[test]
    fn a_commit_is_recognised_in_a_command_and_its_output() {
        assert!(ShellCommand::may_commit("git add . && git -c user.name=x commit -qm 'Fix'"));
        assert!(!ShellCommand::may_commit("echo git commit; git log --grep commit"));
        let output = "[INFO] hooks\n[main (root-commit) 1a2b3c4] Fix [the] total\n 1 file changed";
        let commit = ReportedCommit { hash: "1a2b3c4", branch: "main", subject: "Fix [the] total" };
        assert_eq!(Vec::from_iter(reported_commits(output)), [commit]);
    }
}
