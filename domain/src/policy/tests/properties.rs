//! What must hold of any command.

use fastrand::Rng;

use super::{Verdict::*, classify, everyday, risky, with};

/// `@` is the command as it stands, and `%` the command in quotes.
const SURROUNDINGS: &[&str] = &[
    "(\n@\n)",
    "{\n@\n}",
    "if true; then\n@\nfi",
    "for a in b; do\n@\ndone",
    "f() {\n@\n}; f",
    "echo \"$(\n@\n)\"",
    "a=$(\n@\n)",
    "cat <(\n@\n)",
    "bash -c %",
    "/bin/sh -euo pipefail -c % name",
    "zsh -lc %",
    "eval %",
    "bash <<< %",
    "echo % | sh",
    "watch -n 1 %",
    "flock lock -c %",
    "ssh -p 22 host %",
    "trap % EXIT",
    "git rebase --exec % main",
];

const PREFIXES: &[&str] = &[
    "env -i -u A B=c",
    "A=b",
    "xargs -0 -n 1",
    "timeout -s KILL 5",
    "nohup",
    "nice -n 5",
    "time",
    "command",
    "exec",
    "stdbuf -oL",
    "setsid",
    "sudo -u a",
    "uv run --with a",
    "npx -y",
    "docker exec -it -u root box",
    "kubectl -n a exec pod --",
    "find . -exec",
];

fn commands() -> Vec<String> {
    risky().into_iter().map(|(command, ..)| command).chain(everyday()).collect()
}

fn quoted(command: &str) -> String {
    format!("'{}'", command.replace('\'', r"'\''"))
}

fn wrapped(rng: &mut Rng, command: &str) -> String {
    if rng.bool() {
        return format!("{} sh -c {}", rng.choice(PREFIXES).unwrap(), quoted(command));
    }
    let surrounding = rng.choice(SURROUNDINGS).unwrap();
    match surrounding.contains('@') {
        true => surrounding.replace('@', command),
        false => surrounding.replace('%', &quoted(command)),
    }
}

#[track_caller]
fn assert_no_lower(line: &str, part: &str) {
    let (whole, alone) = (classify(line), classify(part));
    assert!(whole.verdict >= alone.verdict, "{line:?} is {whole:?}\nbut {part:?} is {alone:?}");
}

#[test]
fn wrapping_never_lowers_a_verdict() {
    let mut rng = Rng::with_seed(1);
    for (command, ..) in risky() {
        for _ in 0..8 {
            let mut line = command.clone();
            for _ in 0..3 {
                let outer = wrapped(&mut rng, &line);
                assert_no_lower(&outer, &line);
                line = outer;
            }
        }
    }
}

#[test]
fn a_prefix_never_lowers_a_verdict() {
    for command in ["shutdown now", "rm -rf /", "git -C a push", "curl example.com", "$CMD a"] {
        for (outer, inner) in PREFIXES.iter().flat_map(|a| PREFIXES.iter().map(move |b| (a, b))) {
            // Only a shell reads an assignment; other wrappers would fail to find that program.
            if *inner != "A=b" {
                assert_no_lower(&format!("{outer} {inner} {command}"), command);
            }
        }
    }
}

#[test]
fn chaining_never_lowers_a_verdict() {
    let (mut rng, commands, risky) = (Rng::with_seed(2), commands(), risky());
    for _ in 0..4000 {
        let mut pair = [rng.choice(&commands).unwrap(), &rng.choice(&risky).unwrap().0];
        rng.shuffle(&mut pair);
        let [first, second] = pair;
        // After a comment or a here-document, only a new line starts a command.
        let links = if first.contains(['#', '\n']) { 1 } else { 6 };
        let link = ["\n", "; ", " && ", " || ", " | ", " & "][rng.usize(..links)];
        let line = format!("{first}{link}{second}");
        pair.iter().for_each(|part| assert_no_lower(&line, part));
    }
}

/// The audit relies on this to judge most lines only once.
#[test]
fn a_policy_is_stricter_only_about_the_programs_that_it_names() {
    let policy = with(&[(Deny, "cat"), (Ask, "pytest -q"), (Ask, "go vet"), (Allow, "git push")]);
    let (mut rng, mut stricter) = (Rng::with_seed(3), 0);
    for command in commands() {
        let line = wrapped(&mut rng, &command);
        let by_default = classify(&line);
        if policy.classify(&line).verdict > by_default.verdict {
            assert!(policy.programs().iter().any(|it| by_default.programs.contains(it)), "{line}");
            stricter += 1;
        }
    }
    assert!(stricter > 10);
}

#[test]
fn damaged_commands_get_a_verdict_with_a_reason() {
    let (mut rng, commands) = (Rng::with_seed(4), commands());
    let noise = Vec::from_iter("'\"`$(){}[]<>|&;\\#=-*@\n\r\t\0 é購\u{10ffff}".chars());
    for _ in 0..5000 {
        let mut chars = Vec::from_iter(rng.choice(&commands).unwrap().chars());
        chars.extend(rng.choice(&commands).unwrap().chars().skip(rng.usize(..20)));
        for _ in 0..rng.usize(1..6) {
            let at = rng.usize(..=chars.len());
            let end = chars.len().min(at + rng.usize(..3));
            chars.splice(at..end, rng.choice(&noise).copied());
        }
        let found = classify(&String::from_iter(chars));
        assert_eq!(found.verdict == Allow, found.reasons.is_empty());
    }
}

/// Work that grew with the square of these, or a stack that grew with them, would not get through.
#[test]
fn huge_and_deep_lines_are_judged() {
    let openers = [
        "(",
        "$(",
        "\"$(",
        "${a:-",
        "{ ",
        "`",
        "((",
        "[[ ",
        "a | ",
        "a && ",
        "<(",
        "cat <<A ",
        "cat <<A\n$(",
        "env ",
        "eval ",
        "find -exec ",
        "echo a | sh -c ",
        "if a; then ",
        "cd a; ",
        "a=(",
        "'",
        "\\",
        "{1..購",
        "a >b ",
        "Get-A (",
    ];
    for opener in openers {
        let line = format!("sudo a\n{}", opener.repeat(10_000 / opener.len()));
        assert_eq!(classify(&line).verdict, Deny, "{opener}");
    }
    assert_eq!(classify(&"a | ".repeat(12_500)).verdict, Ask);
    let nested = format!("{}sudo a{}", "$(".repeat(5000), ")".repeat(5000));
    assert_eq!(classify(&nested).verdict, Deny);
}

#[test]
fn a_line_past_a_limit_asks_and_one_within_it_is_read() {
    let document = |lines| format!("cat > a <<'EOF'\n{}EOF", "sudo make install\n".repeat(lines));
    assert_eq!(classify(&document(50_000)).verdict, Allow);
    assert_eq!(classify(&format!("{}ls", "ls -l && ".repeat(3000))).verdict, Allow);
    assert_eq!(classify(&format!("{}ls", "ls -l | ".repeat(50))).verdict, Allow);
    let stream = format!("cat > a <<'EOF'\n{}EOF", "out << a | b;\n".repeat(12_000));
    assert_eq!(classify(&stream).verdict, Allow);
    assert_eq!(classify(&"cat <<A\na\nA\n".repeat(501)).verdict, Ask);
    let long = format!("echo {}", "a".repeat(1 << 20));
    assert_eq!(classify(&long).reasons, ["is over 1 MB, so only its start was read"]);
    assert_eq!(classify(&format!("{}ls", "env ".repeat(30))).verdict, Allow);
    assert_eq!(
        classify(&format!("{}ls", "env ".repeat(40))).reasons,
        ["is nested too deeply to be read"]
    );
}
