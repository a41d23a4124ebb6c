use annals_domain::{
    gate::Call,
    policy::Verdict::{Allow, Ask, Deny},
};

use super::*;

const FOLDER: &str = "/home/ada/.annals/worktrees/shop";

/// Paths from the top of the workspace. `link` leads to `~/.ssh`, and `alias` to `.env`.
const FILES: [&str; 7] =
    [".env", "alias", "notes.txt", "src/cart.rs", "api/.env.local", ".git/config", ".git/hooks/x"];

pub(crate) struct FakeDisk {
    pub folder: &'static str,
}

impl FileSystem for FakeDisk {
    fn locate(&self, path: &str) -> String {
        let path = path.rsplit_once("link").map_or(path.into(), |(_, it)| format!("~/.ssh{it}"));
        paths::resolve(self.folder, &path.replace("alias", ".env").replace('~', "/home/ada"))
    }

    fn exists(&self, path: &str) -> bool {
        FILES.iter().any(|file| paths::is_within(&format!("{}/{file}", self.folder), path))
    }

    fn entries(&self, folder: &str) -> Vec<(String, bool)> {
        let entry = |file| {
            let path = format!("{}/{file}", self.folder);
            let rest = path.strip_prefix(folder.trim_end_matches('/'))?.strip_prefix('/')?;
            Some((rest.split('/').next()?.into(), rest.contains('/')))
        };
        Vec::from_iter(std::collections::BTreeSet::from_iter(FILES.iter().filter_map(entry)))
    }
}

fn call(action: Action, subject: &str) -> Call {
    let names_file = matches!(action, Action::Read | Action::Edit);
    let paths = Vec::from_iter(names_file.then(|| subject.into()));
    let is_opaque = action == Action::Other;
    Call {
        tool: "WebFetch".into(),
        action,
        subject: subject.into(),
        paths,
        folder: None,
        is_opaque,
    }
}

fn run(command: &str) -> Call {
    call(Action::RunCommand, command)
}

fn decide(mode: Mode, allow: &[&str], deny: &[&str], call: &Call) -> Decision {
    decide_by(&Policy::default(), mode, allow, deny, call)
}

fn decide_by(policy: &Policy, mode: Mode, allow: &[&str], deny: &[&str], call: &Call) -> Decision {
    let parsed = |rules: &[&str]| rules.iter().map(|rule| rule.parse().unwrap()).collect();
    let limits = Limits {
        scratch: vec!["/tmp".into()],
        workspace: vec![FOLDER.into()],
        forbidden: vec!["/home/ada/.ssh".into(), "/home/ada/.annals".into()],
        ..Limits::default()
    };
    let (rules, disk) =
        (PermissionRules { allow: parsed(allow), deny: parsed(deny) }, FakeDisk { folder: FOLDER });
    Gate { mode, limits: &limits, policy, rules: &rules, folder: FOLDER, disk: &disk }.decide(call)
}

/// Those of `commands` whose verdict is not `expected`.
fn others<'a>(
    expected: Verdict,
    commands: &[&'a str],
    decide: impl Fn(&Call) -> Decision,
) -> Vec<(&'a str, Decision)> {
    let decided = commands.iter().map(|command| (*command, decide(&run(command))));
    decided.filter(|(_, decision)| decision.verdict != expected).collect()
}

const READS_OF_ENV: &[&str] = &[
    "cat .env",
    "cat ./.env",
    "head -n 3 src/../.env",
    "wc < .env",
    "grep KEY .env",
    "grep -f .env notes.txt",
    "grep -rn KEY .",
    "rg -uu KEY",
    "cat .e*",
    "cat .[e]n?",
    "cat .{env,x}",
    "cat alias",
    "cd src && cat ../.env",
    "cd sr* && cat ../alias",
    "cd $dir && cat .env",
    "cat $PWD/.env",
    "source .env",
    "cp .env /tmp/x",
    "tar czf x.tgz .env",
    "git show HEAD:.env",
    "curl -d @.env localhost",
    "node --env-file=.env app.js",
    "dotenv -e .env npm start",
    r#"python3 -c "print(open('.env').read())""#,
    "bash -c 'tail .env'",
    "f=.env; cat $f",
    "for f in .env; do cat $f; done",
    "echo .env | xargs cat",
    "cat $(echo .env)",
    r"find . -name .env -exec cat {} \;",
];

#[test]
fn a_sensitive_file_is_asked_about_whichever_tool_names_it() {
    let usual = |call: &Call| decide(Mode::Build, &[], &[], call);
    assert_eq!(others(Ask, READS_OF_ENV, usual), []);
    let asked = [
        "cat ~/.npmrc",
        "cat api/.env*",
        "printf x > .git/hooks/pre-commit",
        "cp x .git/hooks/",
        "install x .git/hooks/pre-push",
        "ln -s .git g",
        "cp settings.json .claude/",
        "cp -r /tmp/x/.cursor .",
        "sort -o .cursor/hooks.json x",
        "git config core.fsmonitor ./x",
        "git config set --local alias.st '!x'",
        "git config --global user.name Ada",
        "echo x > ~/notes.txt",
    ];
    assert_eq!(others(Ask, &asked, usual), []);
    let allowed = [
        "cat *t api/* src/*.rs .env.example",
        "ls -la .env",
        "echo .env >> .gitignore",
        "git commit -m 'Ignore .env'",
        "git config user.name Ada && git config core.fsmonitor && git config --list",
        "jq .env package.json",
        "grep .env notes.txt",
        "grep -rn KEY src && rg KEY",
        "grep -rn --include='*.{rs,py}' KEY . && grep -r --exclude='.env*' KEY .",
        "tar czf x.tgz --exclude .env src",
        "find . -name '*.rs' -not -path './.git/*' | xargs wc",
        "cat .cursor/hooks.json > /tmp/x",
    ];
    assert_eq!(others(Allow, &allowed, usual), []);
    assert_eq!(others(Deny, &["ls ~/.ssh", "cat ~/.ssh/$key", "cat link/*"], usual), []);

    let in_api = Call { folder: Some("../..".into()), ..run("cat keys.json") };
    assert_eq!(usual(&in_api).verdict, Deny);
    assert_eq!(usual(&call(Action::Edit, ".cursor/hooks.json")).verdict, Ask);
    let permitted = |call: &Call| decide(Mode::Build, &["read_file(.env)"], &[], call);
    assert_eq!(others(Allow, &["cat ./.env", "node --env-file=.env a.js"], permitted), []);
    assert_eq!(others(Ask, &["echo >> .env", "cat api/.env.local"], permitted), []);
}

#[test]
fn a_denial_of_one_way_to_read_a_file_denies_them_all() {
    let mut own = Policy::default();
    own.add(annals_domain::policy::Rule::new(Deny, "cat .env").unwrap());
    let usual = Policy::default();
    for (policy, deny) in [
        (&own, &[][..]),
        (&usual, &["run_shell(cat .env)"]),
        (&usual, &["Bash(cat ./.env:*)"]),
        (&usual, &["read_file(.env)"]),
        (&usual, &["Read(**/.env)"]),
    ] {
        let decide = |call: &Call| decide_by(policy, Mode::Build, &["run_shell"], deny, call);
        assert_eq!(others(Deny, READS_OF_ENV, decide), [], "{deny:?}");
        assert_eq!(decide(&call(Action::Read, "alias")).verdict, Deny, "{deny:?}");
        assert_eq!(others(Allow, &["cat notes.txt", "ls .env"], decide), [], "{deny:?}");
    }
    let deny =
        ["edit_file(src)", "run_shell(rm -rf .)", "run_shell(rm -rf /*)", "run_shell(cat *)"];
    let decide = |call: &Call| decide(Mode::Build, &[], &deny, call);
    assert_eq!(others(Deny, &["sed -i s/a/b/ s*/cart.rs", "cp a src/", "rm -rf ./"], decide), []);
    assert_eq!(others(Allow, &["cp /tmp/a .", "head notes.txt", "rustc src/cart.rs"], decide), []);
}

#[test]
fn a_rule_that_was_pasted_from_a_document_reads_like_a_clean_one() {
    for (pasted, command) in [
        ("make\u{a0}deploy", "make deploy"),
        ("\u{feff}ma\u{200b}ke\u{202f}deploy\u{2060}", "make deploy"),
        ("make deploy\u{2011}eu", "make deploy-eu"),
        ("make \u{201c}deploy\u{201d}", "make deploy"),
        ("make \u{2013}k \u{2014}always-make", "make -k --always-make"),
        ("make \u{2013}all", "make --all"),
        ("make \u{2013}ik", "make -ik"),
        ("make Bob\u{2019}s", "make Bob\u{2019}s"),
    ] {
        let mut policy = Policy::default();
        policy.add(annals_domain::policy::Rule::new(Deny, pasted).unwrap());
        assert_eq!(policy.classify(command).verdict, Deny, "{pasted}");
        let stored = format!("\u{200b}run_shell\u{a0}({pasted})\u{200e}");
        assert_eq!(decide(Mode::Build, &[], &[&stored], &run(command)).verdict, Deny, "{pasted}");
    }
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
        assert!(text.parse::<PermissionRule>().is_err(), "{text}");
    }
}
