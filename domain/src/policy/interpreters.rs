//! Programs that run code: shells, other interpreters, and options such as `find -exec`.

use super::{
    arguments::{Arguments, Token, tokens},
    shell::{Input, PIPE_FILE, Word, joined},
    syntax::{Syntax, listed},
    wrappers::InnerCommand,
};

/// Variables whose value other programs run.
pub const COMMAND_VARIABLES: &str = "EDITOR VISUAL PAGER MANPAGER PROMPT_COMMAND GIT_EDITOR \
    GIT_SEQUENCE_EDITOR GIT_PAGER GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GIT_EXTERNAL_DIFF";
/// The last parts of the names of git's settings that it runs.
const GIT_COMMANDS: &str = "pager editor sshcommand fsmonitor askpass external textconv helper \
    command cmd program clean smudge";

/// The code that `program` runs when it is given `words`.
pub fn code(program: &str, words: &[Word], given: &Arguments, input: &Input) -> Vec<InnerCommand> {
    let scripts =
        |names| Vec::from_iter(given.values(names).map(|it| InnerCommand::Bash(it.text.clone())));
    let hidden = |why| InnerCommand::Hidden(format!("{program} {why}"));
    match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        _ if program == "." || program == "source" => {
            let file = words.first().filter(|file| is_stream(file));
            file.map_or_else(Vec::new, |file| {
                from_input(program, Some(file), input, Some(InnerCommand::Bash))
            })
        }
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" | "csh" | "tcsh" => {
            shell(program, words, input)
        }
        "eval" => vec![hidden("runs text as code"), InnerCommand::Bash(joined(words))],
        "iex" | "invoke-expression" => {
            vec![hidden("runs text as code"), InnerCommand::PowerShell(joined(words))]
        }
        "pwsh" | "powershell" => powershell(program, words, input),
        "cmd" => {
            let start = words.iter().position(|word| listed("/c /C /k /K //c", &word.text));
            Vec::from_iter(start.map(|start| InnerCommand::PowerShell(joined(&words[start + 1..]))))
        }
        "python" | "py" | "pypy" => interpreter(program, words, input, "-c -m -W -X", "-c -m"),
        "node" | "nodejs" => interpreter(program, words, input, "-e -p -r", "-e -p --eval --print"),
        "perl" | "ruby" => interpreter(program, words, input, "-e -E -I -M -r", "-e -E"),
        "php" => interpreter(program, words, input, "-r -d", "-r -l"),
        "trap" if given.operands.len() > 1 => {
            Vec::from_iter(given.texts().next().map(|code| InnerCommand::Bash(code.into())))
        }
        "alias" => {
            let values = given.texts().filter_map(|text| text.split_once('='));
            values.map(|(_, code)| InnerCommand::Bash(code.into())).collect()
        }
        "find" => executed(words, "-exec -execdir -ok -okdir"),
        "fd" | "fdfind" => executed(words, "-x -X --exec --exec-batch"),
        "rg" => scripts("--pre"),
        "tar" => scripts("--to-command --use-compress-program"),
        "git" => git(words, given),
        _ => Vec::new(),
    }
}

fn is_stream(file: &Word) -> bool {
    ["-", "/dev/stdin", "/dev/fd/0", PIPE_FILE].contains(&file.text.as_str())
}

/// What an interpreter runs when it takes its code from `file`, or else from its input.
fn from_input(
    program: &str,
    file: Option<&Word>,
    input: &Input,
    language: Option<fn(String) -> InnerCommand>,
) -> Vec<InnerCommand> {
    let piped = || vec![InnerCommand::Hidden(format!("{program} runs whatever is piped into it"))];
    match (file, input) {
        (Some(file), _) if file.text == PIPE_FILE => piped(),
        (Some(file), _) if !is_stream(file) => Vec::new(),
        (_, Input::Pipe) => piped(),
        (_, Input::Text(code)) => Vec::from_iter(language.map(|read| read(code.to_string()))),
        (_, Input::Other) => Vec::new(),
    }
}

fn shell(program: &str, words: &[Word], input: &Input) -> Vec<InnerCommand> {
    // `+e` and `+o name` are options too.
    let signed = |word: &Word| match word.text.strip_prefix('+') {
        Some(letters) => Word::literal(format!("-{letters}")),
        None => word.clone(),
    };
    let options = Vec::from_iter(words.iter().map(signed));
    let (mut has_code, mut reads_input, mut rest) = (false, false, &words[..0]);
    for token in tokens(&options, Syntax::valued("-o -O --rcfile --init-file")) {
        match token {
            Token::Option(name, _) if listed("--version --help", &name) => return Vec::new(),
            Token::Option(name, _) => {
                has_code |= listed("-c --command", &name);
                reads_input |= name == "-s";
            }
            Token::Operand(index) => {
                rest = &words[index..];
                break;
            }
        }
    }
    match rest.first() {
        Some(code) if has_code => vec![InnerCommand::Bash(code.text.clone())],
        file => from_input(program, file.filter(|_| !reads_input), input, Some(InnerCommand::Bash)),
    }
}

fn powershell(program: &str, words: &[Word], input: &Input) -> Vec<InnerCommand> {
    let valued = "-executionpolicy -ep -windowstyle -workingdirectory -outputformat -inputformat";
    let syntax = Syntax { valued, ..Syntax::of("remove-item") };
    for token in tokens(words, syntax) {
        match token {
            Token::Option(name, _) if "-file".starts_with(&name) => return Vec::new(),
            Token::Option(name, _) if "-encodedcommand".starts_with(&name) || name == "-ec" => {
                return vec![InnerCommand::Hidden(format!("{program} runs encoded code"))];
            }
            Token::Operand(index) if words[index].text != "-" => {
                return vec![InnerCommand::PowerShell(joined(&words[index..]))];
            }
            _ => {}
        }
    }
    from_input(program, None, input, Some(InnerCommand::PowerShell))
}

/// Code in other languages is not read; only where it comes from matters.
fn interpreter(
    program: &str,
    words: &[Word],
    input: &Input,
    valued: &'static str,
    inline: &str,
) -> Vec<InnerCommand> {
    for token in tokens(words, Syntax::valued(valued)) {
        match token {
            Token::Option(name, Some(module)) if name == "-m" => {
                let end = words.iter().position(|word| word.text.ends_with(&module.text));
                let rest = words.iter().skip(end.map_or(words.len(), |end| end + 1)).cloned();
                return vec![InnerCommand::Command([module].into_iter().chain(rest).collect())];
            }
            Token::Option(name, _) if listed(inline, &name) || name == "--version" => {
                return Vec::new();
            }
            Token::Option(..) => {}
            Token::Operand(index) => return from_input(program, words.get(index), input, None),
        }
    }
    from_input(program, None, input, None)
}

/// The commands that follow any of `options`, each up to its `;` or `{} +`.
fn executed(mut words: &[Word], options: &str) -> Vec<InnerCommand> {
    let mut inner = Vec::new();
    while let Some(start) = words.iter().position(|word| listed(options, &word.text)) {
        words = &words[start + 1..];
        let ends = |&index: &usize| match words[index].text.as_str() {
            "+" => index > 0 && words[index - 1].text == "{}",
            text => text == ";",
        };
        let end = (0..words.len()).find(ends).unwrap_or(words.len());
        inner.push(InnerCommand::ForEach(words[..end].to_vec()));
        words = &words[end..];
    }
    inner
}

fn git(words: &[Word], given: &Arguments) -> Vec<InnerCommand> {
    let mut inner = Vec::new();
    for setting in given.values("-c") {
        let Some((name, value)) = setting.text.split_once('=') else { continue };
        let name = name.to_ascii_lowercase();
        let is_alias = name.starts_with("alias.");
        match value.strip_prefix('!') {
            Some(code) => inner.push(InnerCommand::Bash(code.into())),
            None if is_alias => inner.push(InnerCommand::Bash(format!("git {value}"))),
            None if listed(GIT_COMMANDS, name.rsplit('.').next().unwrap_or_default()) => {
                inner.push(InnerCommand::Bash(value.into()));
            }
            None => {}
        }
    }
    if given.texts().next().is_some_and(|subcommand| listed("rebase difftool", subcommand)) {
        const RUNS: &str = "-x --exec --extcmd";
        inner.extend(tokens(words, Syntax::valued(RUNS)).filter_map(|token| match token {
            Token::Option(name, Some(code)) if listed(RUNS, &name) => {
                Some(InnerCommand::Bash(code.text))
            }
            _ => None,
        }));
    }
    inner
}
