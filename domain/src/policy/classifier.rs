//! Checks everything that a line runs against the rules. The strictest finding is the verdict.

use std::{borrow::Cow, cmp::Reverse, collections::BTreeSet, mem};

use super::{
    Classification, Invocation, Policy, Rule, Verdict,
    arguments::Arguments,
    dangers,
    files::{self, Access, Certainty, FileUse, Search, WorkingDirectory},
    git_config, interpreters,
    mentions::{self, Mention},
    rule_match::RuleMatch,
    shell::{Input, Script, Step, UNKNOWN, Word, bash, joined, powershell},
    syntax::listed,
    wrappers::{self, InnerCommand},
};
use crate::{paths, patterns, text};

const MAX_BYTES: usize = 1 << 20;
/// How many wrappers and nested scripts deep a command is still found.
const MAX_DEPTH: usize = 32;
const MAX_REASONS: usize = 12;
const MAX_FILES: usize = 50;
const MAX_USES: usize = 20_000;
/// Programs that name a path without opening it.
const NAMERS: &str = "echo printf ls test [ stat file cd pushd mkdir find git ssh-add test-path";

pub fn classify(policy: &Policy, line: &str) -> Classification {
    Classifier::new(policy).read(line).into()
}

pub fn inspect(policy: &Policy, line: &str) -> (Classification, Vec<FileUse>) {
    let mut classifier =
        Classifier { uses: Some(Uses::default()), ..Classifier::new(policy) }.read(line);
    let Uses { mut named, printed, has_hidden_operand } =
        classifier.uses.take().unwrap_or_default();
    if has_hidden_operand {
        named.extend(printed);
    }
    (classifier.into(), named.into_iter().collect())
}

pub fn invocations(line: &str) -> Option<Vec<Invocation>> {
    Classifier { invocations: Some(Vec::new()), ..Classifier::new(&Policy::default()) }
        .read(line)
        .invocations
}

impl From<Classifier<'_>> for Classification {
    fn from(
        Classifier {
            mut findings,
            rules,
            opens_socket,
            programs,
            reads,
            writes,
            removes,
            alters,
            ..
        }: Classifier,
    ) -> Self {
        findings.sort_by_key(|(verdict, _)| Reverse(*verdict));
        Self {
            verdict: findings.first().map_or(Verdict::Allow, |(verdict, _)| *verdict),
            reasons: findings.into_iter().map(|(_, reason)| reason).collect(),
            programs: programs.into_iter().collect(),
            rules: rules.into_iter().cloned().collect(),
            opens_socket,
            reads,
            writes,
            removes,
            alters,
        }
    }
}

/// The files of a line, for the gate.
#[derive(Default)]
struct Uses {
    named: BTreeSet<FileUse>,
    /// File names that a command prints. They count if another command reads files that its text
    /// does not name.
    printed: Vec<FileUse>,
    has_hidden_operand: bool,
}

/// The context in which a command appears in the line.
#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: usize,
    /// In a container, or on another machine.
    is_elsewhere: bool,
    /// In a parse that may be of the wrong shell language, where only obvious dangers count.
    is_guess: bool,
    /// Under `xargs` or `find -exec`.
    is_repeated: bool,
}

struct Classifier<'a> {
    policy: &'a Policy,
    findings: Vec<(Verdict, String)>,
    rules: Vec<&'a Rule>,
    opens_socket: bool,
    programs: BTreeSet<String>,
    reads: Vec<String>,
    writes: Vec<String>,
    removes: Vec<String>,
    alters: Vec<String>,
    /// Whether the files being noted are the operands of a program such as `rm`.
    is_removing: bool,
    directory: WorkingDirectory,
    bytes_left: usize,
    /// Collected only on request, and dropped if some code cannot be parsed.
    invocations: Option<Vec<Invocation>>,
    /// Collected only on request. Otherwise files are judged here, by their names.
    uses: Option<Uses>,
}

impl<'a> Classifier<'a> {
    fn new(policy: &'a Policy) -> Self {
        Self {
            policy,
            findings: Vec::new(),
            rules: Vec::new(),
            opens_socket: false,
            programs: BTreeSet::new(),
            reads: Vec::new(),
            writes: Vec::new(),
            removes: Vec::new(),
            alters: Vec::new(),
            is_removing: false,
            directory: WorkingDirectory::START,
            bytes_left: 64 << 10,
            invocations: None,
            uses: None,
        }
    }

    fn read(mut self, line: &str) -> Self {
        let line = crate::text::without_bom(line);
        let start = text::clip(line, MAX_BYTES);
        let start: Cow<str> =
            if start.contains('\r') { start.replace("\r\n", "\n").into() } else { start.into() };
        // Nested code is read once for each layer around it.
        self.bytes_left += 8 * start.len();
        if line.len() > MAX_BYTES {
            self.give_up("is over 1 MB, so only its start was read");
        }
        self.bash(&start, Nesting::default(), &Input::Other);
        self
    }

    fn give_up(&mut self, why: &str) {
        self.find(Verdict::Ask, why);
        self.invocations = None;
    }

    fn find_rule(&mut self, rule: &'a Rule) {
        self.find(rule.verdict(), format!("{rule} {}", rule.why()));
        if !self.rules.contains(&rule) {
            self.rules.push(rule);
        }
    }

    fn find(&mut self, verdict: Verdict, reason: impl Into<String>) {
        let finding = (verdict, reason.into());
        let alike = self.findings.iter().filter(|(other, _)| *other == verdict).count();
        if alike < MAX_REASONS && !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    /// The context one level deeper, unless parsing `bytes` there would exceed a limit.
    fn descend(&mut self, nesting: Nesting, bytes: usize) -> Option<Nesting> {
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
        if nesting.depth == MAX_DEPTH || self.bytes_left == 0 {
            self.give_up("is nested too deeply to be read");
            return None;
        }
        Some(Nesting { depth: nesting.depth + 1, ..nesting })
    }

    /// Judges code as Bash, unless it looks like PowerShell. Agents do not say which they used.
    fn bash(&mut self, code: &str, nesting: Nesting, input: &Input) {
        let Some(nesting) = self.descend(nesting, code.len()) else { return };
        let guess = Nesting { is_guess: true, ..nesting };
        let script = bash::read(code);
        let is_foreign = script.is_faulty
            || script.programs().any(|word| powershell::is_powershell_only(&word.text));
        let is_doubtful = is_foreign || script.programs().any(|word| !word.is_literal());
        match is_doubtful.then(|| powershell::read(code)) {
            Some((other, true)) => {
                self.script(script, guess, input);
                self.script(other, nesting, input);
            }
            Some((other, false)) if is_foreign => {
                self.script(script, nesting, input);
                self.script(other, guess, input);
            }
            _ => self.script(script, nesting, input),
        }
    }

    fn script(&mut self, script: Script, nesting: Nesting, inherited: &Input) {
        if script.is_faulty && !nesting.is_guess {
            self.give_up("cannot be parsed as a shell command");
        }
        let mut outer = vec![self.directory.clone()];
        // The previous command's output, if its text shows it, as in `echo reboot | sh`.
        let mut written = None;
        for step in script.steps {
            match step {
                Step::Run(words, input) => {
                    let input = if input == Input::Other { inherited } else { &input };
                    if let Some(text) = written.take().filter(|_| *input == Input::Pipe) {
                        self.command(&words, &text, Nesting { is_guess: true, ..nesting });
                    }
                    self.command(&words, input, nesting);
                    written = output(&words, input);
                }
                Step::Assign(name, value) => self.assign(&name, &value, nesting),
                Step::Read(file) => self.file(Access::Read, &file, nesting, false),
                Step::Write(file) => {
                    self.file(Access::Write, &file, nesting, false);
                    if let Some(invocations) =
                        self.invocations.as_mut().filter(|_| !nesting.is_guess)
                    {
                        invocations.push(Invocation { words: Vec::new(), writes: vec![file.text] });
                    }
                }
                Step::Script(code) => self.bash(&code, nesting, &Input::Other),
                Step::Enter => outer.push(self.directory.clone()),
                Step::Leave => self.directory = outer.pop().unwrap_or(WorkingDirectory::UNKNOWN),
                Step::ForkBomb => self.find(Verdict::Deny, "is a fork bomb"),
            }
        }
        self.directory = outer.into_iter().next().unwrap_or(WorkingDirectory::UNKNOWN);
    }

    fn assign(&mut self, name: &str, value: &Word, nesting: Nesting) {
        if let Some((verdict, why)) = dangers::of_variable(name) {
            self.find(verdict, why);
        } else if listed(interpreters::COMMAND_VARIABLES, name) {
            self.bash(&value.text, nesting, &Input::Other);
        } else if self.uses.is_some() {
            self.mention(mentions::in_word(value), nesting, false);
        }
    }

    fn file(&mut self, access: Access, word: &Word, nesting: Nesting, is_permitted: bool) {
        let (path, is_known) = self.directory.resolve(word);
        if let Some((verdict, why)) = dangers::of_path(access, &path).filter(|_| !is_permitted) {
            self.opens_socket |= why == dangers::REMOTE_SOCKET;
            self.find(verdict, why);
        }
        let files = if access == Access::Read { &mut self.reads } else { &mut self.writes };
        let is_file = !["", "-"].contains(&word.text.as_str()) && !path.starts_with("/dev/");
        let is_exact = is_known && files::is_plain(&path);
        let is_certain = is_exact && !nesting.is_elsewhere && !nesting.is_guess;
        if is_file && is_certain {
            list(files, &path);
            if access == Access::Write && !self.is_removing {
                list(&mut self.alters, &path);
            }
        }
        if let Some(uses) = self.uses.as_mut().filter(|_| !nesting.is_guess) {
            let is_hidden = nesting.is_repeated || word.text.starts_with(UNKNOWN);
            uses.has_hidden_operand |= is_hidden && access == Access::Read;
        }
        let used = self.file_use(word, access, Certainty::Exact);
        self.note(FileUse { is_permitted, ..used }, nesting);
    }

    fn file_use(&self, word: &Word, access: Access, certainty: Certainty) -> FileUse {
        let (path, is_known) = self.directory.resolve(word);
        let certainty = if is_known { certainty } else { certainty.max(Certainty::Partial) };
        FileUse { path, access, certainty, search: None, is_permitted: false }
    }

    fn mention(&mut self, mentions: Vec<Mention>, nesting: Nesting, is_permitted: bool) {
        for (word, access, certainty) in mentions {
            self.note(FileUse { is_permitted, ..self.file_use(&word, access, certainty) }, nesting);
        }
    }

    /// Hands `used` to the gate, or else judges it by its name.
    fn note(&mut self, mut used: FileUse, nesting: Nesting) {
        if nesting.is_guess {
            used.certainty = Certainty::Guess;
        }
        match self.uses.as_mut().filter(|_| !nesting.is_elsewhere) {
            _ if used.path.is_empty() || used.path.len() > files::MAX_PATH_BYTES => {}
            Some(uses) if uses.named.len() < MAX_USES => _ = uses.named.insert(used),
            Some(_) => self.find(Verdict::Ask, "names more files than can be checked"),
            None if used.certainty == Certainty::Guess || used.access == Access::List => {}
            None => self.judge_name(&used),
        }
    }

    fn judge_name(&mut self, FileUse { path, access, is_permitted, .. }: &FileUse) {
        let policy = self.policy;
        for path in patterns::expand_braces(path).unwrap_or_default() {
            let path = paths::resolve("", path.trim_end_matches('*'));
            let covers = |(kind, pattern): &(Access, String)| {
                kind == access && patterns::fits_path(pattern, &path)
            };
            for rule in policy.restrictions().filter(|rule| rule.files().any(covers)) {
                if rule.verdict() == Verdict::Deny || !is_permitted {
                    self.find_rule(rule);
                }
            }
            let (verb, sensitivity) = match access {
                Access::Write => ("changes", paths::sensitivity_to_change(&path)),
                _ => ("reads", paths::sensitivity(&path)),
            };
            let is_unreported = || !is_permitted && dangers::of_path(*access, &path).is_none();
            if let Some(what) = sensitivity.filter(|_| is_unreported()) {
                self.find(Verdict::Ask, format!("{verb} a sensitive file: {what}"));
            }
        }
    }

    /// Notes the files that a command uses besides its plain operands.
    fn further_files(
        &mut self,
        (program, words, given): (&str, &[Word], &Arguments),
        nesting: Nesting,
        is_permitted: bool,
    ) {
        if program == "git"
            && let Some((file, is_harmless)) = git_config::change(given)
        {
            let change = (Word::literal(file), Access::Write, Certainty::Exact);
            self.mention(vec![change], nesting, is_permitted || is_harmless);
        }
        if self.uses.is_none() {
            return;
        }
        self.mention(mentions::in_command(program, words, given), nesting, is_permitted);
        if let Some(search) = Search::by(program, given) {
            let (named, here) = (files::named(program, given), Word::literal("."));
            let mut folders = Vec::from_iter(named.into_iter().flatten().map(|(_, word)| word));
            folders.extend(folders.is_empty().then_some(&here));
            for folder in folders {
                let used = self.file_use(folder, Access::Read, Certainty::Exact);
                self.note(FileUse { search: Some(search.clone()), is_permitted, ..used }, nesting);
            }
        }
        for name in mentions::printed(program, words) {
            let used = self.file_use(&name, Access::Read, Certainty::Guess);
            if let Some(uses) = self.uses.as_mut().filter(|it| it.printed.len() < MAX_USES) {
                uses.printed.push(used);
            }
        }
    }

    /// A user's rule against emptying a folder holds however the folder is named.
    fn judge_removals(&mut self, given: &Arguments, is_permitted: bool) {
        let policy = self.policy;
        for operand in &given.operands {
            let (path, _) = self.directory.resolve(operand.word);
            for rule in policy.restrictions().filter(|rule| rule.is_about_emptying(&path)) {
                if rule.verdict() == Verdict::Deny || !is_permitted {
                    self.find_rule(rule);
                }
            }
        }
    }

    fn command(&mut self, words: &[Word], input: &Input, nesting: Nesting) {
        let Some((first, rest)) = words.split_first() else { return };
        let bytes = words.iter().map(|word| word.text.len() + 1).sum();
        let Some(nesting) = self.descend(nesting, bytes) else { return };
        let Some(program) = first.program() else {
            if !nesting.is_guess {
                self.give_up("runs a program that is only known once the line runs");
            }
            return;
        };
        let given = Arguments::parse(&program, rest);
        let RuleMatch { rule, doubt, is_permitted } =
            RuleMatch::of(self.policy, &program, words, &given, nesting.is_repeated);
        if let Some(rule) = rule {
            self.find_rule(rule);
        }
        if program == "rm" && given.has("--recursive") {
            self.judge_removals(&given, is_permitted);
        }
        if let Some(doubt) = doubt {
            self.find(Verdict::Ask, doubt);
        }
        if let Some((verdict, why)) =
            dangers::of_command(&program, rest, &given, input, &self.directory)
            && (verdict == Verdict::Deny || !is_permitted)
        {
            self.find(verdict, why);
        }

        let mut inner = wrappers::unwrap(&program, rest);
        inner.extend(interpreters::code(&program, rest, &given, input));
        if let Some(invocations) = self.invocations.as_mut().filter(|_| !nesting.is_guess) {
            let words = [program.clone()].into_iter().chain(rest.iter().map(|it| it.text.clone()));
            invocations.push(Invocation { words: words.collect(), writes: Vec::new() });
        }
        let removed = files::removed(&program, rest, &given);
        for (path, is_known) in removed.iter().map(|file| self.directory.resolve(file)) {
            // The operand of a repeated command, such as `{}`, stands for names that are not given.
            let is_name = !path.is_empty() && !nesting.is_repeated && !path.contains("{}");
            if is_known && is_name && !nesting.is_elsewhere && !nesting.is_guess {
                list(&mut self.removes, &path);
            }
        }
        if let Some(files) = files::named(&program, &given) {
            let last = files.len().saturating_sub(1);
            for (index, (access, file)) in files.into_iter().enumerate() {
                self.is_removing = !removed.is_empty() && (program != "mv" || index < last);
                self.file(access, file, nesting, is_permitted);
            }
            self.is_removing = false;
        } else if inner.is_empty() && !listed(NAMERS, &program) {
            // Any other program may open what looks like a path.
            let paths =
                rest.iter().filter(|word| word.text.contains('/') && !word.text.contains(' '));
            let guess = Nesting { is_guess: true, ..nesting };
            paths.for_each(|path| self.file(Access::Read, path, guess, is_permitted));
        }
        let handed_on = inner.iter().find_map(|inner| match inner {
            InnerCommand::Command(words) => Some(words.len()),
            InnerCommand::ForEach(words) if program == "xargs" => Some(words.len() - 1),
            InnerCommand::Bash(_) | InnerCommand::PowerShell(_) if program != "git" => {
                Some(rest.len())
            }
            _ => None,
        });
        let own = &rest[..rest.len().saturating_sub(handed_on.unwrap_or(0))];
        self.further_files((&program, own, &given), nesting, is_permitted);
        self.directory.follow(&program, &given);

        let is_elsewhere = nesting.is_elsewhere || wrappers::runs_elsewhere(&program);
        // These options change the directory before the inner command runs.
        let moves = given.has("-C --chdir --directory --cwd --dir --prefix -execdir");
        let directory = (moves && !inner.is_empty())
            .then(|| mem::replace(&mut self.directory, WorkingDirectory::UNKNOWN));
        for inner in inner {
            self.inner(inner, input, Nesting { is_elsewhere, ..nesting }, is_permitted);
        }
        if let Some(directory) = directory {
            self.directory = directory;
        }
        self.programs.insert(program);
    }

    fn inner(&mut self, inner: InnerCommand, input: &Input, nesting: Nesting, is_permitted: bool) {
        match inner {
            InnerCommand::Command(words) => self.command(&words, input, nesting),
            InnerCommand::ForEach(words) => {
                self.command(&words, &Input::Other, Nesting { is_repeated: true, ..nesting });
            }
            // The text on standard input may be this same code, which must not be fed to itself.
            InnerCommand::Bash(code) if matches!(input, Input::Text(text) if **text == code) => {
                self.bash(&code, nesting, &Input::Other);
            }
            InnerCommand::Bash(code) => self.bash(&code, nesting, input),
            InnerCommand::PowerShell(code) => {
                if let Some(nesting) = self.descend(nesting, code.len()) {
                    self.script(powershell::read(&code).0, nesting, &Input::Other);
                }
            }
            InnerCommand::Assign(name, value) => self.assign(&name, &value, nesting),
            InnerCommand::Hidden(_) if is_permitted => {}
            InnerCommand::Hidden(why) => self.find(Verdict::Ask, why),
        }
    }
}

fn list(files: &mut Vec<String>, path: &str) {
    if files.len() < MAX_FILES && !files.iter().any(|listed| listed == path) {
        files.push(path.into());
    }
}

/// What a command prints, if it merely repeats text from the line.
fn output(words: &[Word], input: &Input) -> Option<Input> {
    let (first, rest) = words.split_first()?;
    match (first.text.as_str(), input) {
        ("echo" | "printf", _) => {
            let start = rest.iter().take_while(|word| word.text.starts_with(['-', '%'])).count();
            Some(Input::Text(joined(&rest[start..]).replace("\\n", "\n").into()))
        }
        ("cat", Input::Text(_)) => Some(input.clone()),
        _ => None,
    }
}
