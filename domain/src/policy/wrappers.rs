//! Programs that run the command in their arguments.

use super::{
    arguments::{Token, tokens},
    shell::{Word, joined},
    syntax::{KUBECTL, Syntax, listed},
};

/// Something that a command runs in turn.
pub enum InnerCommand {
    Command(Vec<Word>),
    /// A command that is run over files found, or lines read, as the line runs.
    ForEach(Vec<Word>),
    Bash(String),
    PowerShell(String),
    Assign(String, Word),
    /// Code that the line does not show, and why.
    Hidden(String),
}

/// How a wrapper's arguments lead up to its command.
#[derive(Clone, Copy, Default)]
struct Wrapper {
    /// The ways to write its subcommand, if it has any.
    subcommands: &'static [&'static str],
    /// The options that take a value.
    valued: &'static str,
    /// Those of them whose value is shell code.
    code: &'static str,
    /// The options with which it runs no command.
    idle: &'static str,
    /// The operands that come before the command.
    skip: usize,
    /// Whether it hands the command to a shell as one line.
    joins: bool,
}

const CONTAINER: &str = "-H --host --context -f --file -p --publish --project-name --profile \
    --env-file --project-directory -e --env -u --user -v --volume -w --workdir --name --network \
    --net --mount --platform --entrypoint -m --memory --cpus --gpus -l --label -h --hostname \
    --add-host --cap-add --cap-drop --device --restart --shm-size --tmpfs --ulimit --pull --pid \
    --ipc --security-opt --volumes-from --index";
const UV: &str = "--with --with-requirements --with-editable --from -p --python --project \
    --directory --package --extra --group --env-file --index";
const NODE: &str = "-p --package -c --call -C --dir --prefix --cwd --filter -F --workspace -w";

fn wrapper(program: &str) -> Option<Wrapper> {
    let plain = |valued| Wrapper { valued, ..Wrapper::default() };
    let after = |skip, valued| Wrapper { skip, ..plain(valued) };
    let under = |subcommands, valued| Wrapper { subcommands, ..plain(valued) };
    Some(match program {
        "nohup" | "setsid" | "builtin" | "busybox" | "unbuffer" | "chronic" | "coproc"
        | "noglob" | "pkexec" | "run0" | "winpty" | "cross-env" | "valgrind" | "corepack" => {
            plain("")
        }
        // Keywords get here after `time`, or from a line that was only salvaged.
        "!" | "{" | "if" | "then" | "elif" | "else" | "while" | "until" | "do" => plain(""),
        "command" => Wrapper { idle: "-v -V", ..plain("") },
        "env" => Wrapper {
            code: "-S --split-string",
            ..plain("-u --unset -C --chdir -a --argv0 -P -S --split-string")
        },
        "sudo" | "doas" => plain("-u --user -g --group -h -p -C -D -R -T -U"),
        "su" | "runuser" => Wrapper { code: "-c --command", ..after(1, "-c --command -s -g") },
        "gosu" | "su-exec" | "faketime" => after(1, "-f"),
        "sshpass" => plain("-f -d -p -P"),
        "proxychains" | "proxychains4" | "torsocks" => plain("-f"),
        "fakeroot" | "firejail" | "numactl" | "prlimit" | "setpriv" | "entr" => plain(""),
        "systemd-run" => plain("-u --unit -p --property -E --setenv"),
        "screen" => plain("-S -c"),
        "op" | "doppler" | "infisical" => {
            under(&["run"], "-p --project -c --config --env --env-file")
        }
        "aws-vault" => Wrapper { skip: 1, ..under(&["exec"], "-d --duration --region") },
        "exec" => plain("-a"),
        "time" => plain("-f --format -o --output"),
        "nice" => plain("-n --adjustment"),
        "ionice" => plain("-c --class -n --classdata"),
        "stdbuf" => plain("-i -o -e --input --output --error"),
        "caffeinate" => plain("-t -w"),
        "strace" | "ltrace" => plain("-e -o -p -s -E -P -u"),
        "unshare" | "nsenter" => plain("-t --target -S -G"),
        "xvfb-run" => plain("-n -s -e -f --server-args"),
        "dotenv" => plain("-e -f -v"),
        "wsl" => plain("-d --distribution -u --user --cd"),
        "timeout" | "gtimeout" => after(1, "-k --kill-after -s --signal"),
        "taskset" | "chrt" | "chroot" => after(1, ""),
        "flock" => Wrapper { code: "-c --command", ..after(1, "-c --command -w --timeout -E") },
        "script" => Wrapper { code: "-c --command", ..after(1, "-c --command") },
        "nix-shell" => Wrapper { code: "--run --command", ..after(usize::MAX, "--run --command") },
        "watch" => Wrapper { joins: true, ..plain("-n --interval") },
        "ssh" | "autossh" | "mosh" => {
            Wrapper { joins: true, ..after(1, "-b -c -D -E -F -i -J -l -L -o -p -R -S -W") }
        }
        "xargs" => plain(
            "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s --max-chars",
        ),
        "parallel" => Wrapper { joins: true, ..plain("-j --jobs -n -N -I -a --colsep") },
        "npx" | "bunx" | "pnpx" => Wrapper { code: "-c --call", ..plain(NODE) },
        "npm" | "bun" => Wrapper { code: "-c --call", ..under(&["exec", "x"], NODE) },
        "pnpm" | "yarn" => under(&["exec", "dlx"], "--package -C --dir --cwd --filter -F"),
        "uvx" => plain(UV),
        "uv" => under(&["run", "tool run"], UV),
        "poetry" | "pipenv" | "pdm" | "hatch" | "rye" | "pixi" | "pipx" => {
            under(&["run"], "-C --directory -e --spec")
        }
        "conda" | "mamba" | "micromamba" => under(&["run"], "-n --name -p --prefix --cwd"),
        "bundle" | "rbenv" | "pyenv" | "asdf" => under(&["exec"], ""),
        "direnv" => Wrapper { skip: 1, ..under(&["exec"], "") },
        "rustup" => Wrapper { skip: 1, ..under(&["run"], "") },
        "kubectl" => Wrapper { skip: 1, ..under(&["exec"], KUBECTL) },
        "docker" | "podman" | "docker-compose" => {
            let ways =
                &["exec", "run", "compose exec", "compose run", "container exec", "container run"];
            Wrapper { skip: 1, ..under(ways, CONTAINER) }
        }
        "git" => Wrapper {
            joins: true,
            ..under(&["bisect run", "submodule foreach"], Syntax::of("git").valued)
        },
        "tmux" => Wrapper {
            joins: true,
            ..under(&["new", "new-session", "new-window"], "-s -n -c -t -x -y")
        },
        _ => return None,
    })
}

/// Whether what `program` runs sees other files than those of this machine.
pub fn runs_elsewhere(program: &str) -> bool {
    listed("ssh autossh mosh docker podman docker-compose kubectl chroot wsl", program)
}

/// What `program` runs when it is given `words`.
pub fn unwrap(program: &str, words: &[Word]) -> Vec<InnerCommand> {
    if let Some(subcommand) = program.strip_prefix("git-") {
        return vec![InnerCommand::Command(
            [&["git", subcommand].map(Word::literal), words].concat(),
        )];
    }
    let Some(wrapper) = wrapper(program) else { return Vec::new() };
    let (mut inner, mut skip) = (Vec::new(), wrapper.skip);
    let (mut subcommand, mut is_named) = (String::new(), wrapper.subcommands.is_empty());
    for token in tokens(words, Syntax::valued(wrapper.valued)) {
        let index = match token {
            Token::Option(name, _) if listed(wrapper.idle, &name) => break,
            Token::Option(name, Some(code)) if listed(wrapper.code, &name) => {
                // What follows `env -S` adds to the command that it begins.
                let split = words.iter().position(|it| program == "env" && it.text == "-S");
                if let Some(split) = split {
                    return vec![InnerCommand::Bash(joined(&words[split + 1..]))];
                }
                inner.push(InnerCommand::Bash(code.text));
                continue;
            }
            Token::Option(..) => continue,
            Token::Operand(index) => index,
        };
        let (word, rest) = (&words[index], &words[index..]);
        if !is_named {
            subcommand.push_str(&word.text);
            is_named = wrapper.subcommands.contains(&subcommand.as_str());
            subcommand.push(' ');
            if !is_named && !wrapper.subcommands.iter().any(|way| way.starts_with(&subcommand)) {
                break;
            }
        } else if word.text == "-" {
            // An option, to `env` and `su`.
        } else if skip > 0 {
            skip -= 1;
        } else if let Some(assignment) = assignment(word).filter(|_| !wrapper.joins) {
            inner.push(assignment);
        } else {
            inner.push(command(program, wrapper, rest));
            break;
        }
    }
    inner
}

fn command(program: &str, wrapper: Wrapper, words: &[Word]) -> InnerCommand {
    let mut words = words.to_vec();
    if program == "xargs" {
        words.push(Word::unknown());
        return InnerCommand::ForEach(words);
    }
    if wrapper.joins {
        return InnerCommand::Bash(joined(&words));
    }
    // A package to run may carry its version, as in `rimraf@5`.
    if let Some(at) = words[0].text.rfind('@').filter(|&at| at > 0 && words[0].is_literal())
        && !words[0].text[at..].contains('/')
    {
        words[0].text.truncate(at);
    }
    InnerCommand::Command(words)
}

/// `word` as `NAME=value`.
pub fn assignment(word: &Word) -> Option<InnerCommand> {
    let (name, _) = word.text.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| InnerCommand::Assign(name.into(), word.tail(name.len() + 1)))
}
