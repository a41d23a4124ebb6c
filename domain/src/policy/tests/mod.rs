//! Commands are only ever classified here, never run. In the tables, `⏎` is a line end.

mod properties;

use super::{Verdict::*, *};

fn everyday() -> Vec<String> {
    include_str!("everyday.txt").lines().map(|line| line.replace('⏎', "\n")).collect()
}

/// Each command with its verdict, and a part of its reason.
fn risky() -> Vec<(String, Verdict, &'static str)> {
    let row = |line: &'static str| {
        let (verdict, rest) = line.split_once("  ").unwrap();
        let (command, reason) = rest.split_once("  =>  ").unwrap();
        let verdict = Verdict::ALL.into_iter().find(|it| it.name() == verdict).unwrap();
        (command.replace('⏎', "\n"), verdict, reason)
    };
    include_str!("risky.txt").lines().map(row).collect()
}

fn classify(command: &str) -> Classification {
    Policy::default().classify(command)
}

fn with(rules: &[(Verdict, &str)]) -> Policy {
    let mut policy = Policy::default();
    rules.iter().for_each(|(verdict, text)| policy.add(Rule::new(*verdict, text).unwrap()));
    policy
}

#[test]
fn no_everyday_command_asks() {
    assert!(everyday().len() >= 200);
    let judged = everyday().into_iter().map(|command| (classify(&command), command));
    let flagged = judged.filter(|(found, _)| found.verdict != Allow || !found.reasons.is_empty());
    let flagged = Vec::from_iter(flagged.map(|(found, command)| (command, found.reasons)));
    assert!(flagged.is_empty(), "{flagged:#?}");
}

#[test]
fn risky_commands_get_their_verdict_and_reason() {
    let wrong = Vec::from_iter(risky().into_iter().filter_map(|(command, verdict, reason)| {
        let found = classify(&command);
        let is_right =
            found.verdict == verdict && found.reasons.iter().any(|it| it.contains(reason));
        (!is_right).then(|| format!("{command:?}: {:?}", found.reasons))
    }));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn reasons_come_once_each_and_the_gravest_first() {
    assert_eq!(
        classify("git push -f; git push --force; sudo rm -rf a").reasons,
        [
            "sudo runs a command as root",
            "git push --force overwrites a remote's history",
            "rm -rf deletes whole folders"
        ]
    );
}

#[test]
fn what_cannot_be_parsed_asks_and_is_still_searched() {
    assert_eq!(classify("echo 'open").reasons, ["cannot be parsed as a shell command"]);
    assert_eq!(classify("sudo ls; echo \"(((").verdict, Deny);
    assert_eq!(classify("Get-Date; echo 'open").verdict, Ask);
}

#[test]
fn blank_lines_marks_and_line_ends_change_nothing() {
    assert_eq!(classify(" \n").verdict, Allow);
    assert_eq!(
        classify("\u{feff}cat <<A\r\nx\r\nA\r\ngit push\r\n"),
        classify("cat <<A\nx\nA\ngit push")
    );
}

#[test]
fn programs_include_wrappers_and_what_they_run() {
    let found = classify("A=1 timeout 5 /bin/BASH -c 'make | tee log' && echo $(Git.exe status)");
    assert_eq!(found.programs, ["bash", "echo", "git", "make", "tee", "timeout"]);
}

#[test]
fn invocations_come_in_order() {
    let found = invocations("cd a && env /bin/git commit -m 'b c' > $log").unwrap();
    let found = Vec::from_iter(found.iter().map(|it| it.words.join(",") + &it.writes.concat()));
    assert_eq!(found, ["cd,a", "env,/bin/git,commit,-m,b c", "git,commit,-m,b c", "$log"]);
    assert_eq!(invocations("ls 'open"), None);
}

#[test]
fn files_are_named_only_where_the_text_tells() {
    for (command, reads, writes) in [
        ("head -n 5 a b > c 2>&1 < d", "a b d", "c"),
        ("cd src && sed -n 1,5p a.rs /etc/hosts $HOME/b", "src/a.rs /etc/hosts ~/b", ""),
        ("(cd x; cat a); cat b; bash -c 'cd y'; cat c", "x/a b c", ""),
        ("cd $dir && cat a /b $c *.rs 2>/dev/null", "/b", ""),
        ("sed -i.bak -e s/a/b/ a; sed -i '' s/a/b/ b", "", "a b"),
        ("grep -A 3 word a; rg -g '*.rs' -e word b -", "a b", ""),
        ("cp a b c; mv d e; chmod +x f; rm g", "a b", "c d e f g"),
        ("cat > a <<EOF\ncat b\nEOF", "", "a"),
        ("docker exec db cat a; ssh host 'rm b'; python c/d.py; env -C e cat f", "", ""),
        ("Get-Content -Path .\\a.txt -Tail 5", ".\\a.txt", ""),
    ] {
        let found = classify(command);
        assert_eq!([found.reads.join(" "), found.writes.join(" ")], [reads, writes], "{command}");
    }
}

#[test]
fn own_rules_match_as_the_built_in_ones_do() {
    let policy = with(&[(Deny, "git push -f"), (Ask, "make deploy-*"), (Deny, "kubectl -n prod")]);
    for (command, verdict) in [
        ("git -C a push origin +main", Deny),
        ("git push", Ask),
        ("env make -j4 build deploy-eu", Ask),
        ("make build", Allow),
        ("kubectl get pods --namespace=prod", Deny),
        ("kubectl get pods -n dev", Allow),
    ] {
        assert_eq!(policy.classify(command).verdict, verdict, "{command}");
    }
    assert_eq!(policy.classify("make deploy-eu").reasons, ["make deploy-* is on your ask list"]);
    assert_eq!(policy.programs(), ["git", "kubectl", "make"]);
}

#[test]
fn the_allow_list_lifts_one_exact_command_and_never_a_denial() {
    let rules = ["rm -rf build", "git push origin *", "sudo ls", "ssh box *"];
    let policy = with(&rules.map(|rule| (Allow, rule)));
    for (command, verdict) in [
        ("cd web && rm -rf 'build'", Allow),
        ("rm -rf build src", Ask),
        ("./rm -rf build", Ask),
        ("git push origin topic", Allow),
        ("git push origin topic; git clean -f", Ask),
        ("git push origin $(reboot)", Ask),
        ("ssh box ls", Allow),
        ("ssh box reboot", Ask),
        ("sudo ls", Deny),
    ] {
        assert_eq!(policy.classify(command).verdict, verdict, "{command}");
    }
    assert!(policy.programs().is_empty());
}

#[test]
fn a_rule_against_emptying_a_folder_holds_however_it_is_named() {
    let policy = with(&[(Verdict::Deny, "rm -rf data/*")]);
    let is_denied = |command| policy.classify(command).verdict == Verdict::Deny;
    for command in [
        "rm -rf data",
        "rm -r ./data/",
        "cd data && rm -rf *",
        "cd data; rm -rf old",
        "rm -rf /srv/shop/data/*",
    ] {
        assert!(is_denied(command), "{command}");
    }
    for command in ["rm -rf database", "rm -rf metadata/*", "cd src && rm -rf *", "rm data/one.tmp"]
    {
        assert!(!is_denied(command), "{command}");
    }
}

#[test]
fn removing_a_rule_leaves_the_narrower_ones() {
    let mut policy = Policy::default();
    policy.remove(Rule::new(Ask, "git  push").unwrap().built_in().unwrap());
    assert_eq!(policy.classify("git push").verdict, Allow);
    assert_eq!(policy.classify("git push -f").verdict, Ask);
}

#[test]
fn every_built_in_rule_can_be_named_and_matches_itself() {
    for rule in Policy::default().rules() {
        let text = rule.to_string();
        assert_eq!(Rule::new(Ask, &text).unwrap().built_in(), Some(rule));
        if rule.except().is_none() {
            assert_eq!(classify(&text).verdict, rule.verdict(), "{text}");
        }
    }
}

#[test]
fn only_one_plain_command_is_a_rule() {
    for text in ["", "a | b", "a; b", "a > b", "a $b", "a 'b", "A=1 b"] {
        assert_eq!(Rule::new(Ask, text), Err(RuleError::NotOneCommand), "{text}");
    }
    assert_eq!(Rule::new(Ask, "git* push"), Err(RuleError::NoProgram));
    assert_eq!(Rule::new(Ask, &"a ".repeat(61)), Err(RuleError::TooLong));
}

#[test]
fn what_a_line_removes_is_named_and_a_placeholder_is_not() {
    for (line, removes) in [
        ("find build -name '*.o' -exec rm {} +", "build/**/*.o"),
        ("ls | xargs -I{} rm {}; ls | xargs -I% rm %", ""),
        ("git clean -fd gen; git clean -nd; cd web; git clean -fdx", "gen web/**/*"),
        ("git -C /srv/other rm x.txt; git -C \"$d\" rm y.txt", "/srv/other/x.txt"),
        ("git worktree remove --force ../wt; git worktree add ../new", "../wt"),
        ("mv a b", "a"),
    ] {
        assert_eq!(Policy::default().classify(line).removes.join(" "), removes, "{line}");
    }
    assert_eq!(Policy::default().classify("mv a b").alters, ["b"]);
}
