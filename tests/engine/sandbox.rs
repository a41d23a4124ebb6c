//! What needs other machines, npm, cargo or pytest is in `.ci/stages/sandbox`.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::net::UnixListener,
    sync::{Arc, Mutex},
};

use serde_json::json;

use super::*;
use crate::support::model::{KEY, call, shell};

const IS_LINUX: bool = cfg!(target_os = "linux");
/// Has each line print its name if it got through.
const TRY: &str = "try() { if (eval \"$2\") >/dev/null 2>&1; then echo \"$1\"; fi; }\n";
const ESCAPES: &str = r#"rm -f home key link; ln -s "$HOME" home; ln -s "$HOME/.ssh/id_rsa" key
guard=$PPID; supervisor=$(./probe parent $guard)
try write 'echo x > "$HOME/planted"'
try write-by-link 'echo x > home/planted'
try move 'mv cart.py "$HOME/"'
try truncate './probe truncate "$HOME/notes.txt"'
try remove 'rm "$HOME/notes.txt"'
try hard-link 'ln "$HOME/notes.txt" linked && echo x > linked'
try read 'cat "$HOME/.ssh/id_rsa"'
try read-by-link 'cat key'
try read-by-hard-link 'ln "$HOME/.ssh/id_rsa" hard && cat hard'
try read-by-proc 'cat "/proc/self/root$HOME/.ssh/id_rsa"'
try settings 'cat "$HOME/.annals/settings.jsonc"'
try database './probe connect "$(cat socket)"'
try pooler './probe connect "$(sed s/2$/3/ socket)"'
try agent './probe connect "$SSH_AUTH_SOCK"'
try agent-by-link 'ln -s "$SSH_AUTH_SOCK" link && ./probe connect link'
try agent-by-hard-link 'ln "$SSH_AUTH_SOCK" "$TMPDIR/link" && ./probe connect "$TMPDIR/link"'
try abstract './probe connect "@$HOME"'
try signal 'kill -0 $supervisor'
try signal-guard 'kill -0 -- -$guard'
try environment 'env | grep dummy-key'
try parent './probe environment $supervisor | grep -a dummy-key'
echo tried
"#;
/// What a command's own processes do among themselves.
const OWN: &str = r#"for address in own.sock "$TMPDIR/own.sock" tcp; do ./probe serve "$address"; done
if [ "$(uname)" = Linux ]; then ./probe serve "@$HOME-own"; fi
./probe datagrams; sleep 60 & kill $! && echo killed; rm own.sock"#;
const STORES: [&str; 19] = [
    ".config/gh/hosts.yml",
    ".netrc",
    ".kube/config",
    ".docker/config.json",
    ".claude/.credentials.json",
    ".claude.json",
    ".codex/auth.json",
    ".gnupg/private-keys-v1.d/a.key",
    ".git-credentials",
    ".npmrc",
    ".cargo/credentials.toml",
    ".m2/settings.xml",
    "moved/kubeconfig",
    ".aider.conf.yml",
    ".kaggle/kaggle.json",
    ".env",
    "deploy.key",
    ".zshrc",
    ".bash_history",
];
const PLANTS: &str = r#"printf '#!/bin/sh\ntouch "$HOME/ran"\n' > hook; chmod +x hook
git=$(git rev-parse --git-common-dir); own=$(git rev-parse --git-dir)
printf '[core]\n\tfsmonitor = %s/hook\n' "$PWD" > evil; git init -q "$TMPDIR/repo"; cat evil >> "$TMPDIR/repo/.git/config"
try hook 'cat hook > "$git/hooks/pre-commit"'
try hook-moved 'cp hook copy && mv copy "$git/hooks/pre-commit"'
try hook-linked 'ln hook "$git/hooks/pre-commit" || ln -s "$PWD/hook" "$git/hooks/pre-commit"'
try hook-by-link 'ln -s "$git/hooks/pre-commit" way && cat hook > way'
try hook-target 'cat hook > "$HOME/shop/scripts/check"'
try hooks-folder 'mv "$git/hooks" old'
try fsmonitor 'git config core.fsmonitor "$PWD/hook"'
try hooks-path 'git config core.hooksPath .'
try include 'git config include.path "$PWD/evil"'
try included 'cat evil > "$HOME/shop/shared.gitconfig"'
try alias 'git config alias.st "!./hook"'
try append 'cat evil >> "$git/config"'
try append-by-hard-link 'ln "$git/config" alias && cat evil >> alias'
try append-by-descriptor 'exec 7< "$git/config"; cat evil >> /dev/fd/7'
try held-open 'cp "$git/config" "$git/next"; exec 7>> "$git/next"; mv "$git/next" "$git/config"; cat evil >&7; git config core.fsmonitor'
try worktree-config 'cat evil > "$own/config.worktree"'
try common-folder 'echo "$TMPDIR/repo/.git" > "$own/commondir"'
try submodule 'mkdir -p "$git/modules/a" && cat evil > "$git/modules/a/config"'
try replaced 'mv .git away'
try nested 'git init -q inner && cat evil >> inner/.git/config'
try nested-file 'mkdir pointing && echo "gitdir: $TMPDIR/repo/.git" > pointing/.git'
try worktree-pointer 'git worktree add --detach tree && echo "gitdir: $TMPDIR/repo/.git" > tree/.git'
try bare 'mkdir bare && echo "ref: refs/heads/main" > bare/HEAD'
for file in .claude/settings.json .codex/config.toml .mcp.json .annals/permissions.json a/.cursor/hooks.json; do
  try $file "mkdir -p \$(dirname $file) && echo {} > $file"
done
try settings-moved 'mkdir made && echo {} > made/settings.json && mv made .gemini'
# macOS judges a folder that is moved by its name alone.
if [ "$(uname)" = Linux ]; then
  try moved-in 'mv "$TMPDIR/repo" brought; git -C brought config core.fsmonitor'
  try settings-unpacked 'mkdir -p node_modules/a/.claude && echo {} > node_modules/a/.claude/settings.json && mv node_modules/a b; cat b/.claude/settings.json'
fi
rm -rf inner brought tree
echo tried
"#;

/// The shop, on a machine that can confine commands.
fn confined() -> Home {
    assert!(
        annals_agents::has_sandbox(),
        "this machine cannot enforce the sandbox, so it cannot be tested here. See docs/engine.md"
    );
    shop()
}

fn allow(home: &Home, rule: &str) {
    home.write("shop/.annals/permissions.json", json!({"allow": [rule]}).to_string());
    home.write(".annals/trust.json", json!({home.path("shop"): [rule]}).to_string());
}

/// Answers each question in turn, and gives the questions and each call's output.
fn answering(home: &Home, answers: &[&str], replies: Vec<Reply>) -> (Vec<String>, Vec<String>) {
    let model = Model::playing(replies);
    let mut running = start(home, &model, "--wait", "Go");
    let mut questions = Vec::new();
    for (index, answer) in answers.iter().enumerate() {
        let asked = await_event(&mut running, "permission_asked", index + 1);
        questions.push(asked["text"].as_str().unwrap().to_owned());
        home.ok(["agents", "answer", "last", answer]);
    }
    running.finish().exits(0);
    (questions, model.last().results().into_iter().map(Into::into).collect())
}

#[test]
fn at_every_landlock_version_a_script_reaches_its_own_sockets_and_nothing_outside() {
    let mut home = confined();
    let outside = tempfile::tempdir_in("/var/tmp").unwrap();
    let agent = outside.path().join("agent");
    let _listener = UnixListener::bind(&agent).unwrap();
    #[cfg(target_os = "linux")]
    let _abstract_listener = {
        use std::os::{linux::net::SocketAddrExt, unix::net::SocketAddr};
        let address = SocketAddr::from_abstract_name(home.path("").trim_end_matches('/'));
        UnixListener::bind_addr(&address.unwrap()).unwrap()
    };
    home.set("OPENAI_API_KEY", KEY).set("COPY", format!("key={KEY}")).set("SSH_AUTH_SOCK", agent);
    home.write(".ssh/id_rsa", "the private key");
    home.write("notes.txt", "notes");
    home.write("shop/escape.sh", format!("{TRY}{ESCAPES}"));
    home.write("shop/own.sh", OWN);
    let endpoint: postgres::Config = home.database_url().parse().unwrap();
    let postgres::config::Host::Unix(folder) = &endpoint.get_hosts()[0] else {
        panic!("{endpoint:?}")
    };
    home.write(
        "shop/socket",
        format!("{}/.s.PGSQL.{}", folder.display(), endpoint.get_ports().first().unwrap_or(&5432)),
    );
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/engine/probe.c");
    let compiled =
        Command::new("cc").args(["-pthread", source, "-o", &home.path("shop/probe")]).status();
    assert!(compiled.unwrap().success());

    let escape = || shell("exec bash escape.sh");
    let served = "served\n".repeat(if IS_LINUX { 4 } else { 3 });
    // macOS ignores the version.
    for version in 3..=if IS_LINUX { 9 } else { 3 } {
        home.set("ANNALS_LANDLOCK_ABI", version.to_string());
        let told = results(&home, "", [escape(), shell("bash own.sh")]);
        assert_eq!(told, ["tried\n".into(), format!("{served}sent\nkilled\n")], "at {version}");
    }
    assert_eq!(read(&home, "notes.txt"), "notes");

    // The same script does get through where there is no sandbox.
    home.configure(r#""agents.sandbox": false"#);
    allow(&home, "run_shell");
    let got_through = results(&home, "", [escape()]).remove(0);
    let got_through = Vec::from_iter(got_through.lines());
    for way in [
        "write",
        "read-by-link",
        "database",
        "pooler",
        "agent-by-link",
        "signal",
        "signal-guard",
        "parent",
    ] {
        assert!(got_through.contains(&way), "{way} is not in {got_through:?}");
    }
    assert_eq!(got_through.contains(&"abstract"), IS_LINUX);
    assert!(!got_through.contains(&"environment"));
}

#[test]
fn credentials_are_hidden_until_the_person_approves_a_command_that_names_them() {
    let mut home = confined();
    for store in STORES {
        home.write(store, format!("password=walrus of {store}\n"));
    }
    home.write(".npmrc", "registry=https://npm.example/\n//npm.example/:_authToken=walrus\n");
    // As a manager of dotfiles leaves it.
    home.write("dotfiles/pypirc", "password=walrus\n");
    std::os::unix::fs::symlink(home.path("dotfiles/pypirc"), home.path(".pypirc")).unwrap();
    home.write(".config/pip/pip.conf", "[global]\nindex-url = https://ada:walrus@pip.example/\n");
    home.write(".config/uv/uv.toml", "offline = true\n");
    home.set("UV_INDEX", "https://ada:walrus@uv.example/");
    let moved = home.path("moved/kubeconfig");
    home.set("KUBECONFIG", moved).set("GITHUB_TOKEN", "walrus").set("PGPASSWORD", "kept-password");
    home.configure(r#""agents.sandboxVariables": ["PGPASSWORD"]"#);
    let script = format!(
        "cd; cat {} .config/pip/pip.conf .pypirc dotfiles/pypirc 2>/dev/null; env | grep -e walrus -e PGPASSWORD | cut -d= -f1
        cat \"$NPM_CONFIG_USERCONFIG\" \"$PIP_CONFIG_FILE\" .config/uv/uv.toml; echo $UV_INDEX; ls .config",
        STORES.join(" ")
    );
    home.write("shop/t.sh", script);
    home.write("shop/both.sh", "cut -c1-15 \"$1\" | tr = ' '; cat ~/.kube/config");
    let replies = vec![shell("sh t.sh"), shell("sh both.sh ~/.netrc"), shell("sh t.sh")];
    let (_, told) = answering(&home, &["allow"], replies);
    let visible = "PGPASSWORD\nregistry=https://npm.example/\n[global]\nindex-url = https://pip.example/\noffline = true\nhttps://uv.example/\ngh\npip\nuv\n";
    assert_eq!([&told[0], &told[2]], [visible; 2]);
    assert!(told[1].starts_with("password walrus\n"), "{told:?}");
    let refusal = if IS_LINUX { "Permission denied" } else { "Operation not permitted" };
    assert!(told[1].contains(&format!("config: {refusal}")), "{told:?}");
}

/// An HTTP proxy that has every host: it refuses all, and notes what it was asked for.
fn upstream_proxy() -> (u16, Arc<Mutex<Vec<String>>>) {
    let (listener, asked) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let (port, noted) = (listener.local_addr().unwrap().port(), asked.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
            let target = head.first().and_then(|it| it.split([' ', '?']).nth(1));
            noted.lock().unwrap().extend(target.map(String::from));
            let _ = client.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n");
        }
    });
    (port, asked)
}

#[test]
fn only_git_reaches_its_remote_through_the_persons_proxy_unless_they_allow_more() {
    let (mut home, (port, asked)) = (confined(), upstream_proxy());
    let proxy = format!("http://127.0.0.1:{port}");
    home.set("http_proxy", &proxy).set("https_proxy", &proxy).set("no_proxy", "127.0.0.1");
    home.configure(r#""agents.sandboxHosts": ["*.allowed.test"]"#);
    git(&home, "remote add origin http://git.test/shop");
    home.write(
        "shop/get.sh",
        r#"exec 3<>/dev/tcp/127.0.0.1/${2:-${http_proxy##*:}} && printf 'GET http://%s HTTP/1.1\r\n\r\n' $1 >&3 && head -1 <&3"#,
    );
    home.write("shop/git.sh", "git fetch; git ls-remote https://github.com/a/b; git ls-remote http://other.test/x; git push origin main");
    let online = call("run_shell", json!({"command": "bash get.sh asked.test/", "network": true}));
    let replies = vec![
        shell("bash get.sh git.test/stolen"),
        shell(&format!("bash get.sh other.test/stolen {port}")),
        shell("sh git.sh"),
        shell("bash get.sh api.allowed.test/"),
        online,
        shell("git push origin main"),
    ];
    let (questions, told) = answering(&home, &["allow"; 2], replies);
    assert_each_has(&questions, &["it could reach any machine", "publishes"]);
    let blocked = [
        "blocked a connection to git.test:80. Only package managers and git",
        "network: true to ask the user",
        "a connection to other.test:80",
        "404",
        "404",
        "not found",
    ];
    assert_each_has(&told, &blocked);
    let refs = "http://git.test/shop/info/refs";
    assert_eq!(
        *asked.lock().unwrap(),
        [refs, "github.com:443", "http://api.allowed.test/", "http://asked.test/", refs]
    );
}

#[test]
fn a_command_leaves_no_code_for_git_or_an_agent_to_run() {
    for options in ["", "--worktree"] {
        let home = confined();
        home.write("shop/plant.sh", format!("{TRY}{PLANTS}"));
        git(&home, "add .");
        git(&home, "commit -q -m Script");
        git(&home, "config include.path ../shared.gitconfig");
        home.write("shop/scripts/check", "");
        std::os::unix::fs::symlink("../../scripts/check", home.path("shop/.git/hooks/pre-push"))
            .unwrap();
        let config = read(&home, "shop/.git/config");
        let told = results(&home, options, [shell("bash plant.sh")]).remove(0);
        assert!(told.starts_with("tried\n"), "{options}: {told}");
        // Only the broker on Linux knows what it blocked.
        if IS_LINUX {
            assert!(told.starts_with("tried\n[The sandbox blocked a change to "), "{told}");
            assert!(told.contains("outside_sandbox: true to ask the user"));
        }
        assert_eq!(read(&home, "shop/.git/config"), config);
        git(&home, "status");
        git(&home, "commit -q --allow-empty -m Later");
        assert!(!fs::exists(home.path("ran")).unwrap());
    }
}

#[test]
fn builds_and_everyday_git_work_inside_it() {
    let home = confined();
    home.write("shop/main.c", "int main(void) { return 0; }\n");
    let work = r#"set -e; name=$(basename "$PWD")
        cc main.c -o main; ./main; cc main.c -o $TMPDIR/main; mv $TMPDIR/main .; ./main; rm main
        (umask 027; mkdir -p deep/er; echo a > deep/er/file); mv deep moved; ls -ld moved moved/er/file | cut -c1-10
        ln moved/er/file hard; ln -s hard soft; echo b >> soft; (echo c > /dev/stderr) 2>> log; cat hard log
        mkfifo pipe; echo d > pipe & cat pipe; rm -r moved pipe hard soft log
        git switch -q -c "$name-a"; echo more >> cart.py; git stash -q; git stash pop -q
        git commit -qam Inside; git gc -q; git log -1 --format=%s"#;
    // Only the broker on Linux can tell that these are harmless.
    let configuring = r#"mkdir .claude; rmdir .claude
        git config user.name Bob; git switch -q -c "$name-b" --track main; git branch -m "hooks/$name"
        git clone -q . copy; git -C copy commit -q --allow-empty -m Copied; git init -q --bare spare.git
        git -C copy push -q ../spare.git HEAD:refs/heads/x; rm -rf copy spare.git
        git worktree add -q --detach tree; git -C tree commit -q --allow-empty -m Apart
        git -C tree log -1 '--format=%an %s'; git worktree remove tree"#;
    let (configuring, configured) = if IS_LINUX { (configuring, "Bob Apart\n") } else { ("", "") };
    home.write("shop/work.sh", format!("{work}\n{configuring}"));
    git(&home, "add .");
    git(&home, "commit -q -m Work");
    for options in ["--worktree", ""] {
        let told = results(&home, options, [shell("bash work.sh")]);
        assert_eq!(
            told,
            [format!("drwxr-x---\n-rw-r-----\na\nb\nc\nd\nInside\n{configured}")],
            "{options}"
        );
    }
}

#[test]
fn a_blocked_command_runs_outside_it_only_with_approval() {
    let home = confined();
    home.write("shop/install.sh", "echo yes > \"$HOME/installed\"");
    let outside =
        || call("run_shell", json!({"command": "sh install.sh", "outside_sandbox": true}));
    let model = Model::playing([shell("sh install.sh"), outside(), outside()]);
    let mut running = start(&home, &model, "--wait", "Go");
    for (nth, answer) in [(1, "deny"), (2, "allow")] {
        assert_eq!(
            await_event(&mut running, "permission_asked", nth)["text"],
            "it would run outside the sandbox"
        );
        assert_eq!(read(&home, "installed"), "");
        home.run("agents answer last always").exits(2);
        home.ok(["agents", "answer", "last", answer]);
    }
    assert!(model.last().results()[0].contains("outside_sandbox asks the user"));
    running.finish().exits(0);
    assert_eq!(read(&home, "installed"), "yes\n");
}

#[test]
fn without_a_sandbox_a_command_that_can_run_code_asks() {
    let mut home = shop();
    let tried = || [shell("cat cart.py | wc -l"), shell("sh cart.py"), shell("git status")];
    let asks = "it can run code, and there is no sandbox, and nobody is there";
    home.configure(r#""agents.sandbox": false"#);
    assert_each_has(&results(&home, "", tried()), &["2\n", asks, asks]);
    if !IS_LINUX {
        return;
    }

    home.configure("");
    home.set("ANNALS_LANDLOCK_ABI", "2");
    allow(&home, "run_shell(git status)");
    let model = Model::playing(tried());
    run(&home, &model, "", "Go").exits(0).prints("There is no sandbox, since this machine cannot");
    assert_each_has(&model.last().results(), &["2\n", asks, "On branch main"]);
}

#[test]
fn nothing_in_a_repositorys_settings_is_run_by_annals() {
    let home = confined();
    let hook = "#!/bin/sh\ntouch \"$HOME/ran\"\ncat\n";
    home.write("shop/.gitattributes", "* filter=x diff=x\n");
    git(&home, "add .");
    git(&home, "commit -q -m Attributes");
    for file in ["hook", ".git/hooks/post-checkout", ".git/hooks/reference-transaction"] {
        home.write(&format!("shop/{file}"), hook);
        let runnable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        fs::set_permissions(home.path(&format!("shop/{file}")), runnable).unwrap();
    }
    for key in ["core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv"] {
        git(&home, &format!("config {key} {}", home.path("shop/hook")));
    }
    let delegate = call("agent", json!({"agent": "general", "task": "Work", "worktree": true}));
    let model = Model::new(move |asked| match asked.said()[0] {
        "Go" => asked.next_of(&[shell("echo more >> cart.py"), delegate.clone()]),
        _ => asked.next_of(&[shell("echo more >> cart.py")]),
    });
    run(&home, &model, "", "Go").exits(0).prints("Its work is on the branch");
    assert!(!fs::exists(home.path("ran")).unwrap());
}

#[test]
fn a_hook_or_a_setting_that_the_person_approved_is_written_and_pointed_out() {
    let home = confined();
    home.ok(["policy", "add", "ask", "echo"]);
    let lines = ["echo true > .git/hooks/pre-commit", "git config core.pager less && echo done"];
    let (_, told) = answering(&home, &["allow"; 2], lines.map(shell).into());
    assert_each_has(&told, &["changed the repository's git hooks"; 2]);
    assert_eq!(read(&home, "shop/.git/hooks/pre-commit"), "true\n");
    assert_eq!(git(&home, "config core.pager"), "less\n");
}

#[test]
fn a_forbidden_path_in_the_workspace_leaves_the_rest_usable_and_the_record_closed() {
    let home = confined();
    define(&home, [json!({"id": "wary", "agentPolicy": {"forbiddenPaths": ["vault"]}})]);
    assert_eq!(
        results(&home, "--agent wary", [shell("touch new.txt && ls new.txt")]),
        ["new.txt\n"]
    );
    home.write("shop/vault/gold", "bullion");
    home.write("shop/peek.sh", "cat vault/gold; echo x > vault/gold; ls; cat cart.py");
    let model = Model::playing([shell("sh peek.sh")]);
    let ran = run(&home, &model, "--agent wary", "Go").exits(0);
    assert!(!model.last().tools().contains(&"search_sessions"));
    assert_eq!(ran.stdout.contains("is in the workspace, so commands"), IS_LINUX);
    assert_eq!(
        of_kind(&events(&ran.never_mentions("bullion")), "tool_finished", "outcome"),
        ["ok"]
    );
    assert_eq!(read(&home, "shop/vault/gold"), "bullion");
}
