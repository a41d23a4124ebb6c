//! Dangers that a list of commands cannot express, because they are in a path, a variable or a
//! query.

use super::{
    Verdict,
    arguments::Arguments,
    exemptions::is_local,
    files::{Access, WorkingDirectory},
    shell::{Input, Word},
    syntax::listed,
};

pub type Danger = (Verdict, &'static str);

const CREDENTIALS: &str = ".aws/credentials .netrc .git-credentials .pgpass .pypirc etc/shadow \
    .docker/config.json .kube/config gh/hosts.yml .codex/auth.json .claude/.credentials.json";
const START_UP_FILES: &str = ".bashrc .bash_profile .profile .zshrc .zshenv .zprofile";
const SYSTEM_FOLDERS: &str = "bin boot etc lib sbin usr System";
const DISKS: [&str; 7] = ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk"];

/// The parts of `path` once `.`, `..` and doubled slashes are gone. `/` starts with an empty one.
fn parts(path: &str) -> Vec<&str> {
    let mut parts = Vec::from_iter(path.starts_with('/').then_some(""));
    for part in path.split(['/', '\\']) {
        match (part, parts.last()) {
            ("" | ".", _) | ("..", Some(&"")) => {}
            ("..", Some(&last)) if !["..", "~"].contains(&last) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts
}

/// The danger of a redirection by which the shell itself uses the network.
pub const REMOTE_SOCKET: &str = "/dev/tcp reaches another machine";

pub fn of_path(access: Access, path: &str) -> Option<Danger> {
    let (parts, writes) = (parts(path), access == Access::Write);
    let ends_with =
        |name: &str| name.rsplit('/').eq(parts.iter().rev().take(name.split('/').count()).copied());
    let why = match parts[..] {
        ["", "dev", "tcp" | "udp", host, ..] if !is_local(host) => REMOTE_SOCKET,
        [.., ".ssh", name] if !writes && name.ends_with(".pub") => return None,
        [.., ".ssh", "config" | "known_hosts"] if !writes => return None,
        [.., ".ssh"] | [.., ".ssh", _] => "touches SSH keys",
        _ if CREDENTIALS.split(' ').any(ends_with) => "touches a file of credentials",
        _ if !writes => return None,
        ["", "dev", name, ..] if DISKS.iter().any(|disk| name.starts_with(disk)) => {
            "writes straight to a disk"
        }
        ["", "usr", "src", ..] => return None,
        ["", folder, ..] if listed(SYSTEM_FOLDERS, folder) => "changes a system folder",
        ["~", name] | ["", "root", name] | ["", "home" | "Users", _, name]
            if listed(START_UP_FILES, name) =>
        {
            "changes a shell's start-up file"
        }
        _ if parts.contains(&".annals") => "changes files in the Annals home",
        _ => return None,
    };
    Some((Verdict::Ask, why))
}

pub fn of_variable(name: &str) -> Option<Danger> {
    listed("LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES BASH_ENV", name)
        .then_some((Verdict::Ask, "sets a variable that loads code into other programs"))
}

pub fn of_command(
    program: &str,
    words: &[Word],
    given: &Arguments,
    input: &Input,
    directory: &WorkingDirectory,
) -> Option<Danger> {
    let ask = |why| Some((Verdict::Ask, why));
    let takes_everything = || {
        let mut paths = given.operands.iter().map(|operand| directory.resolve(operand.word).0);
        given.has("--recursive") && paths.any(|path| is_everything(&path))
    };
    match program {
        "rm" if takes_everything() => {
            Some((Verdict::Deny, "rm -r deletes the root, a system or a home folder"))
        }
        "chmod" | "chgrp" if takes_everything() => {
            ask("changes who can use the root, a system or a home folder")
        }
        "kill" if words.len() > 1 && words.last().is_some_and(|last| last.text == "-1") => {
            ask("kill -1 ends every process")
        }
        "awk" | "gawk" if given.texts().any(|text| text.contains("system(")) => {
            ask("awk runs commands that are only known once it runs")
        }
        "psql" | "mysql" | "mariadb" | "sqlite3" | "duckdb" | "clickhouse-client" => {
            let fed = if let Input::Text(text) = input { text } else { "" };
            let mut texts = words.iter().map(|word| word.text.as_str()).chain([fed]);
            texts.any(destroys_data).then_some((Verdict::Ask, "SQL drops or empties a table"))
        }
        _ => None,
    }
}

fn is_everything(path: &str) -> bool {
    let parts = parts(path);
    match parts.strip_suffix(&["*"]).unwrap_or(&parts) {
        [""] | ["~"] | ["", "home" | "Users", _] => true,
        ["", folder] => listed(SYSTEM_FOLDERS, folder) || listed("home Users root var", folder),
        _ => false,
    }
}

fn destroys_data(sql: &str) -> bool {
    sql.to_ascii_lowercase().split(';').any(|statement| {
        let words = statement.split(|c: char| c.is_whitespace() || c == '=');
        matches!(
            Vec::from_iter(words.filter(|word| !word.is_empty()))[..],
            ["drop", "table" | "database" | "schema", ..]
                | [_, "drop", "table" | "database" | "schema", ..]
                | ["truncate", _, ..]
                | ["delete", "from", _]
        )
    })
}
