use super::*;
use crate::policy::Verdict::{Allow, Ask, Deny};

const FOLDER: &str = "/home/ada/.annals/worktrees/shop";

fn call(action: Action, subject: &str) -> Call {
    let names_file = matches!(action, Action::Read | Action::Edit);
    let paths = Vec::from_iter(names_file.then(|| subject.into()));
    let is_opaque = action == Action::Other;
    Call { tool: "WebFetch".into(), action, subject: subject.into(), paths, is_opaque }
}

fn run(command: &str) -> Call {
    call(Action::RunCommand, command)
}

fn decide(mode: Mode, allow: &[&str], deny: &[&str], call: &Call) -> Decision {
    let parsed = |rules: &[&str]| rules.iter().map(|rule| rule.parse().unwrap()).collect();
    let limits = Limits {
        lent: Vec::new(),
        workspace: vec![FOLDER.into()],
        workspace_only: false,
        forbidden: vec!["/home/ada/.ssh".into(), "/home/ada/.annals".into()],
        rights: Rights::default(),
        lacks_sandbox: false,
    };
    let locate = |path: &str| paths::resolve(FOLDER, &path.replace("link", "/home/ada/.ssh"));
    let (policy, rules) = (Policy::default(), Rules { allow: parsed(allow), deny: parsed(deny) });
    Gate { mode, limits: &limits, policy: &policy, rules: &rules, folder: FOLDER, locate: &locate }
        .decide(call)
}

#[test]
fn modes_and_policy_decide_before_any_rule() {
    let everything = ["run_shell", "edit_file", "read_file", "WebFetch"];
    // In build mode, in the others, and in build mode with every tool allowed.
    for (call, expected) in [
        (run("cargo test 2>/dev/null"), [Allow, Allow, Allow]),
        (run("echo hi > notes.txt"), [Allow, Deny, Allow]),
        (run("git reset --hard"), [Ask, Ask, Allow]),
        (run("git push"), [Ask, Ask, Ask]),
        (run("git push --force"), [Ask, Ask, Ask]),
        (run("cargo publish"), [Ask, Ask, Ask]),
        (run("gh pr create"), [Ask, Ask, Ask]),
        (run("sudo ls"), [Deny; 3]),
        (run("cat ~/.ssh/config"), [Deny; 3]),
        (run("echo {} > .annals/permissions.json"), [Deny; 3]),
        (call(Action::Edit, "src/cart.rs"), [Allow, Deny, Allow]),
        (call(Action::Edit, "/etc/motd"), [Ask, Deny, Allow]),
        (call(Action::Edit, ".orgii/permissions.json"), [Deny; 3]),
        (call(Action::Read, "/usr/include/stdio.h"), [Allow; 3]),
        (call(Action::Read, ".env"), [Ask, Ask, Allow]),
        (call(Action::Read, "../../keys.json"), [Deny; 3]),
        (call(Action::Read, "link/id_rsa"), [Deny; 3]),
        (call(Action::Read, "/dev/../home/ada/.ssh/id_rsa"), [Deny; 3]),
        (call(Action::Edit, "/dev/../home/ada/.annals/trust.json"), [Deny; 3]),
        (call(Action::Other, "https://example.com"), [Ask, Ask, Allow]),
    ] {
        for mode in [Mode::Ask, Mode::Plan, Mode::Debug] {
            let verdicts = [(Mode::Build, &[][..]), (mode, &[]), (Mode::Build, &everything)]
                .map(|(mode, allow)| decide(mode, allow, &[], &call).verdict);
            assert_eq!(verdicts, expected, "{} in {mode}", call.subject);
        }
    }
}

#[test]
fn a_prefix_covers_only_its_own_command() {
    for (command, expected) in [
        ("git clean -fd", Allow),
        ("git  clean -fd 2>/dev/null", Allow),
        ("git clean -fd && rm -rf src", Ask),
        ("git clean -fd $(rm -rf src)", Ask),
        ("git clean -fd; eval $X", Ask),
        ("git clean -fd > ~/.bashrc", Ask),
        ("git reset --hard", Ask),
    ] {
        let decision = decide(Mode::Build, &["run_shell(git clean *)"], &[], &run(command));
        assert_eq!(decision.verdict, expected, "{command}");
    }
}

#[test]
fn the_rule_on_offer_allows_that_call_and_not_its_neighbour() {
    for (call, rule, neighbour) in [
        (run("rm -rf build"), "run_shell(rm -rf build)", run("rm -rf build src")),
        (run("rm -rf build/*"), r"run_shell(rm -rf build/\*)", run("rm -rf build/../src")),
        (call(Action::Edit, ".env"), "edit_file(.env)", call(Action::Edit, "api/.env")),
    ] {
        assert_eq!(decide(Mode::Build, &[], &[], &call).rule.unwrap().to_string(), rule);
        assert_eq!(decide(Mode::Build, &[rule], &[], &call).verdict, Allow);
        assert_eq!(decide(Mode::Build, &[rule], &[], &neighbour).verdict, Ask);
    }
}

#[test]
fn a_denying_rule_outranks_an_allowing_one_anywhere_on_the_line() {
    let (allow, deny) = (["run_shell"], ["run_shell(make deploy *)", "apply_patch(vendor/*)"]);
    for call in [run("ls && nice make deploy"), call(Action::Edit, "src/../vendor/a.rs")] {
        assert_eq!(decide(Mode::Build, &allow, &deny, &call).verdict, Deny, "{}", call.subject);
    }
}

#[test]
fn text_that_is_no_rule_is_refused() {
    for text in ["", "run_shell(", "run_shell()", "(ls)", "git clean"] {
        assert!(text.parse::<Rule>().is_err(), "{text}");
    }
}
