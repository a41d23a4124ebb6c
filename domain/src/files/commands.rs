//! What a shell command could have done to a file, and the commits that one reports.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{FileAction, path};
use crate::{
    Outcome, paths,
    policy::{Invocation, ShellEdit, edits, invocations},
};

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
/// A line without any of these names no file that it changes, and need not be parsed.
const SIGNS_OF_WRITING: &[&str] =
    &[">", "tee ", " -i", "-pi", "--in-place", "cp ", "mv ", "\n+++ ", "*** Begin Patch"];
/// A line with one of these has a script or a formatter, which may change any file that it names.
const SIGNS_OF_REWRITING: &[&str] = &[
    ".write(",
    ".write_text(",
    ".writelines(",
    "writeFile",
    "--write",
    "--fix",
    "fmt ",
    "format ",
    "black ",
];
/// What precedes a file's name in a unified diff, and in the patches that OpenAI's models write.
const PATCH_HEADERS: [&str; 3] = ["+++ ", "*** Add File: ", "*** Update File: "];
/// What vendors call the argument that says where a command runs.
const FOLDER_FIELDS: &[&str] = &[
    "workdir",
    "cwd",
    "dir_path",
    "directory",
    "working_dir",
    "working_directory",
    "workingDirectory",
];
/// The most files that are taken from one line.
const MAX_FILES: usize = 200;
const GIT_COMMITTERS: &[&str] = &["commit", "cherry-pick", "revert"];

/// What a command may have done to a file, if anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommandEffect {
    /// Anything, as a test run or a script might.
    Unknown,
    /// It names the file as one to write, move or remove.
    Writes,
}

/// A parsed command line.
#[derive(Default)]
pub struct ShellCommand {
    /// `None` if the line could not be parsed.
    invocations: Option<Vec<Invocation>>,
    edits: Vec<ShellEdit>,
}

impl ShellCommand {
    /// Reads `line`. Nothing is run.
    pub fn parse(line: &str) -> Self {
        let may_edit =
            [">", "tee ", "rm ", "unlink ", "\n+++ "].iter().any(|sign| line.contains(sign));
        let edits = if may_edit { edits(line) } else { Vec::new() };
        Self { invocations: invocations(line), edits }
    }

    /// The folder that a tool's `input` tells it to run its command in.
    pub fn folder(input: &Value) -> Option<&str> {
        FOLDER_FIELDS.iter().find_map(|name| input[name].as_str().filter(|it| !it.is_empty()))
    }

    /// The files that `line` changes or may change, as far as it names them, from its own folder.
    pub fn named_files(line: &str) -> BTreeSet<String> {
        let quiet = line.replace("2>&1", "").replace(">/dev/null", "").replace("> /dev/null", "");
        let has = |signs: &[&str]| signs.iter().any(|sign| quiet.contains(sign));
        let rewrites = has(SIGNS_OF_REWRITING);
        if !rewrites && !has(SIGNS_OF_WRITING) {
            return BTreeSet::new();
        }
        let command = Self::parse(line);
        let mut files = Vec::from_iter(command.written_files(""));
        for step in command.steps("").filter(|step| !step.removes) {
            files.extend(step.targets.iter().map(|target| path::resolve(&step.folder, target)));
        }
        if let Some(step) = command.steps("").find(|step| step.applies_patch) {
            files.extend(patched_files(line).map(|file| path::resolve(&step.folder, file)));
        }
        // A file whose text is spelt out may mention others without running anything.
        if rewrites && command.edits.is_empty() && command.may_write() {
            let folder = command.steps("").last().map(|step| step.folder).unwrap_or_default();
            let words = line.split([' ', '\n', '\'', '"', ';']).filter(|word| is_file_name(word));
            files.extend(words.map(|word| path::resolve(&folder, word)));
        }
        files.retain(|file| !file.contains(EXPANSIONS) && !paths::is_device(file));
        files.into_iter().take(MAX_FILES).collect()
    }

    /// The files whose text it spells out, when run in `folder`.
    pub fn written_files(&self, folder: &str) -> impl Iterator<Item = String> {
        let writes = self.edits.iter().filter(|edit| edit.written.is_some());
        writes.map(move |edit| path::resolve(folder, &edit.path))
    }

    /// Its effect, when run in `folder`, on the file at the resolved path `file`.
    pub fn effect_on(&self, file: &str, folder: &str) -> Option<CommandEffect> {
        let unparsed = self.invocations.is_none().then_some(CommandEffect::Unknown);
        self.steps(folder).map(|step| step.effect_on(file)).fold(unparsed, Option::max)
    }

    /// What it did to `file`, in order, given that it ran in `folder` and ended with `outcome`.
    pub fn actions_on(&self, file: &str, folder: &str, outcome: Outcome) -> Vec<FileAction> {
        let edits = self.edits.iter().filter(|edit| path::resolve(folder, &edit.path) == file);
        let mut actions: Vec<_> = edits
            .map(|it| it.written.clone().map_or(FileAction::DELETED, FileAction::Wrote))
            .collect();
        let effects: Vec<_> = self.steps(folder).map(|step| step.effect_on(file)).collect();
        let writes = Some(CommandEffect::Writes);
        // With nothing after the write, it is the write that failed, or something before it.
        let was_not_reached = outcome == Outcome::Failed
            && (effects.last() == Some(&writes)
                || self.steps(folder).last().is_some_and(|step| step.applies_patch));
        if actions.is_empty() || was_not_reached {
            return Vec::from_iter(self.effect_on(file, folder).map(FileAction::Ran));
        }
        let unexplained =
            effects.iter().filter(|effect| **effect == writes).count() > actions.len();
        let afterwards = effects.iter().rev().take_while(|effect| **effect != writes);
        let is_doubtful = outcome != Outcome::Ok
            || self.invocations.is_none()
            || afterwards.flatten().next().is_some();
        let doubt = is_doubtful.then_some(CommandEffect::Unknown);
        actions.extend(if unexplained { writes } else { doubt }.map(FileAction::Ran));
        if effects.iter().flatten().next() == Some(&CommandEffect::Unknown) {
            actions.insert(0, FileAction::Ran(CommandEffect::Unknown));
        }
        actions
    }

    /// Its programs and redirections in order, when run in `folder`.
    fn steps(&self, folder: &str) -> impl Iterator<Item = Step<'_>> {
        let mut folder = folder.to_owned();
        self.invocations.iter().flatten().map(move |Invocation { words, writes }| {
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            let (mut targets, only_those) = targets(&words);
            targets.extend(writes.iter().map(String::as_str));
            let removes = matches!(words[..], ["rm" | "unlink", ..] | ["git", "rm", ..]);
            let applies_patch =
                matches!(words[..], ["patch" | "apply_patch", ..] | ["git", "apply", ..]);
            let step = Step { folder: folder.clone(), targets, only_those, removes, applies_patch };
            if let ["cd", to] = words[..] {
                folder = path::resolve(&folder, to);
            }
            step
        })
    }

    /// Whether it could change a file in a way that its text does not spell out.
    pub fn may_write_unseen(&self) -> bool {
        let is_spelt_out = |target: &&str| {
            let is_exact = |edit: &ShellEdit| edit.written.as_ref().is_some_and(|it| it.is_exact);
            target.starts_with("/dev/")
                || self.edits.iter().any(|edit| is_exact(edit) && edit.path.ends_with(*target))
        };
        let is_seen = |step: Step| step.only_those && step.targets.iter().all(is_spelt_out);
        self.may_write() && (self.invocations.is_none() || !self.steps("").all(is_seen))
    }

    /// Whether it could change any file at all.
    fn may_write(&self) -> bool {
        self.invocations.as_ref().is_none_or(|invocations| {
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

/// One program or redirection of a line.
struct Step<'a> {
    folder: String,
    /// The files that it is told to change.
    targets: Vec<&'a str>,
    /// Whether it changes no others.
    only_those: bool,
    removes: bool,
    applies_patch: bool,
}

const EXPANSIONS: [char; 5] = ['*', '?', '{', '$', '`'];

impl Step<'_> {
    fn effect_on(&self, file: &str) -> Option<CommandEffect> {
        let effect = |target: &&str| {
            let resolved = path::resolve(&self.folder, target);
            let is_open = target.contains(EXPANSIONS) || target.contains(['[', '~']);
            // The command may have run in another folder than the record says.
            let is_namesake = file.split('/').any(|part| part == path::name(&resolved));
            if resolved == file {
                Some(CommandEffect::Writes)
            } else {
                (is_open || is_namesake).then_some(CommandEffect::Unknown)
            }
        };
        let others = (!self.only_those).then_some(CommandEffect::Unknown);
        self.targets.iter().map(effect).fold(others, Option::max)
    }
}

/// The files that the patches in `text` name.
fn patched_files(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let name = PATCH_HEADERS.iter().find_map(|header| line.strip_prefix(header))?;
        name.strip_prefix("b/").unwrap_or(name).split('\t').next()
    })
}

/// Whether `word` looks like the path of a file, with an extension.
fn is_file_name(word: &str) -> bool {
    let is_extension =
        |it: &str| (1..=6).contains(&it.len()) && it.starts_with(char::is_alphabetic);
    word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c))
        && path::name(word).rsplit_once('.').is_some_and(|(_, extension)| is_extension(extension))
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
    fn what_a_command_spells_out_is_as_certain_as_the_rest_of_it_allows() {
        use crate::files::testing::wrote;
        let actions =
            |line, outcome| ShellCommand::parse(line).actions_on("/shop/a", "/shop", outcome);
        let [may, did] = [CommandEffect::Unknown, CommandEffect::Writes].map(FileAction::Ran);
        let x = wrote("x\n", false);
        assert_eq!(actions("echo x > a; rm a; ls", Outcome::Ok), [x.clone(), FileAction::DELETED]);
        assert_eq!(actions("make && echo x > a", Outcome::Ok), [may.clone(), x.clone()]);
        assert_eq!(actions("echo x > a && make", Outcome::Failed), [x.clone(), may]);
        assert_eq!(actions("echo x > a; sed -i s/x/y/ a", Outcome::Ok), [x, did.clone()]);
        assert_eq!(actions("ls b && echo x > a", Outcome::Failed), [did]);
        assert_eq!(actions("echo x > b", Outcome::Ok), []);
        let patch = "git apply <<'E'\n--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+x\nE";
        assert!(actions(patch, Outcome::Ok).contains(&wrote("x\n", false)));
        assert_eq!(actions(patch, Outcome::Failed), [FileAction::Ran(CommandEffect::Unknown)]);
    }

    #[test]
    fn a_line_names_the_files_that_it_may_change() {
        for (line, files) in [
            ("cd src && make > ../log 2>/dev/null; cp a b; rm c", "log src/b"),
            ("python3 - <<'E'\nopen('src/a.py', 'w').write('1.5')\nE", "src/a.py"),
            ("npx prettier --write a.ts", "a.ts"),
            ("cd s && git apply <<'E'\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y\nE", "s/a.py"),
            ("grep -i '.write(' a.py 2>&1", ""),
        ] {
            assert_eq!(Vec::from_iter(ShellCommand::named_files(line)).join(" "), files, "{line}");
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
