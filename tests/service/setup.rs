//! `annals setup` on agents' settings, as people keep them. `.ci/stages/setup` has the real agents
//! load them.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use serde_json::{Value, json};

use super::{machine, run_as, script, snapshot};
use crate::support::{Home, assert_has};

const AGENTS: &str = "setup --hooks --statusline --mcp --yes";
const CLAUDE: &str = ".claude/settings.json";
const ANNALS: &str = env!("CARGO_BIN_EXE_annals");

fn read(home: &Home, file: &str) -> String {
    fs::read_to_string(home.path(file)).unwrap()
}

fn json(home: &Home, file: &str) -> Value {
    let text = read(home, file);
    let document = annals_config::jsonc::Document::parse(file.as_ref(), &text).unwrap();
    document.root().unwrap().to_json()
}

fn edit(home: &Home, file: &str, from: &str, to: &str) {
    assert!(read(home, file).contains(from), "{}", read(home, file));
    home.write(file, read(home, file).replacen(from, to, 1));
}

/// Each connection of an agent as `PART AGENT`, with its problem if it is connected.
fn connections(home: &Home) -> Vec<(String, Value)> {
    let all = home.run("doctor --json").json()["connections"].take();
    let connected = all.as_array().unwrap().iter().filter(|it| it["connected"] == true);
    let name = |it: &Value| format!("{} {}", it["part"], it["agent"]).replace('"', "");
    connected.map(|it| (name(it), it["problem"].clone())).collect()
}

#[test]
fn it_only_shows_until_asked_and_connects_only_the_agents_that_are_installed() {
    let home = machine(&["claude", "gemini"]);
    home.write(
        ".claude.json",
        "{\n  \"key\": \"sk-ant-api03-Zk3vQ9xLm2Wd8RtY5uHn1BcE7aPs4GjO\"\n}",
    );
    let before = snapshot(&home);
    let shown = home.ok("setup").prints("hook claude-code").says("Add --yes");
    shown.prints("no systemd or launchd").never_mentions("Zk3vQ9xLm2Wd8").never_mentions("codex");
    assert_has(&home.json("setup --mcp")[0], json!({"part": "mcp", "applied": false}));
    home.run("setup --service --yes").exits(1);
    assert_eq!(snapshot(&home), before);
    home.ok("doctor").prints("annals setup");

    let (running, mut console) = home.at_keyboard("setup");
    for answer in ["y", "n", ""] {
        console.answer("Make this change?", answer);
    }
    running.finish().exits(0).prints("folders that you trust");
    assert_eq!(
        connections(&home),
        ["hooks claude-code", "hooks gemini"].map(|it| (it.into(), Value::Null))
    );
    let (claude, gemini) = (json(&home, CLAUDE), json(&home, ".gemini/settings.json"));
    let hook = |agent, timeout| json!([{"type": "command", "command": format!("{ANNALS} hook {agent}"), "timeout": timeout}]);
    assert_eq!(claude["hooks"]["Stop"], json!([{"hooks": hook("claude-code", 5)}]));
    assert_eq!(claude["hooks"]["PermissionRequest"][0]["hooks"], hook("claude-code", 86_400));
    assert_eq!(
        gemini["hooks"]["BeforeTool"],
        json!([{"matcher": "*", "hooks": hook("gemini", 5000)}])
    );
    assert_eq!([&claude, &gemini].map(|it| it["hooks"].as_object().unwrap().len()), [7, 6]);

    home.ok("setup --undo --yes");
    assert_eq!(snapshot(&home), before);
}

#[test]
fn undo_gives_back_every_byte_mode_and_link_in_any_order() {
    let settings = [
        "",
        "{}",
        "// Later.",
        "{\"model\":\"opus\",\"hooks\":{},\"mcpServers\":{},\"n\":1.50}",
        "\u{feff}// Mine.\r\n{\r\n\t\"model\": \"caf\\u00e9 é\", // Why.\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [ ],\r\n\t},\r\n}",
        "{\n    /* A */ \"statusLine\": {\"type\": \"command\", \"command\": \"echo '\\u00e9' \\\"$PWD\\\"\", \"padding\": 0},\n    \"hooks\": {\"PreToolUse\": [{\"matcher\": \"Bash\", \"hooks\": [{\"type\": \"command\", \"command\": \"lint\"}]}]}\n}\n\n",
    ];
    let configs = [
        "",
        "# Mine.\r\nmodel = 'o3'   # Why.\r\n\r\n[mcp_servers.docs]\r\n\tcommand = \"docs\"\r\n# The end",
        "\u{feff}mcp_servers = { docs = { command = 'docs' } }\nhooks.Stop = [{ hooks = [{ type = 'command', command = 'say' }] }]",
        "mcp_servers.docs.command = 'docs'\nwhen = 2026-01-01\n",
        "[[hooks.PreToolUse]]\nmatcher = 'Bash'\n[[hooks.PreToolUse.hooks]]\ntype = 'command'\ncommand = 'lint'\n\n[tui]\nx = 1\r\n",
        "[mcp_servers]\n",
    ];
    for (turn, (settings, config)) in settings.into_iter().zip(configs).enumerate() {
        let home = machine(&["claude"]);
        for (file, text) in [
            ("dotfiles/claude", settings),
            (".gemini/settings.json", settings),
            (".codex/config.toml", config),
        ] {
            home.write(file, text);
            fs::set_permissions(home.path(file), fs::Permissions::from_mode(0o664)).unwrap();
        }
        fs::create_dir(home.path(".claude")).unwrap();
        symlink("../dotfiles/claude", home.path(CLAUDE)).unwrap();
        symlink("dotfiles/not/yet.json", home.path(".claude.json")).unwrap();
        let before = snapshot(&home);

        home.ok(AGENTS).prints("type /hooks");
        let connected = snapshot(&home);
        assert!(
            before.iter().all(|(path, (mode, _))| connected[path].0 == *mode),
            "{connected:#?}"
        );
        assert_eq!(fs::exists(home.path(".codex/hooks.json")).unwrap(), !config.contains("hooks"));
        let written = read(&home, "dotfiles/claude");
        for kept in ["// Mine.", "// Why.", "/* A */", "1.50", "caf\\u00e9", "\"lint\"", "\u{feff}"]
        {
            assert_eq!(written.contains(kept), settings.contains(kept), "{kept}: {written}");
        }
        if settings.contains('\r') {
            assert_eq!(written.matches('\n').count(), written.matches("\r\n").count());
        }
        assert!(!home.ok(AGENTS).stdout.contains("Changed"));
        assert_eq!(snapshot(&home), connected);

        let mut parts = ["hooks", "statusline", "mcp"];
        parts.rotate_left(turn % 3);
        for part in parts {
            home.ok(format!("setup --undo --yes --{part}")).prints("Changed");
        }
        assert_eq!(snapshot(&home), before, "{settings:?} {config:?}");
        assert!(!fs::exists(home.path(".annals/setup.json")).unwrap());
    }
}

#[test]
fn after_others_have_changed_a_file_undo_removes_only_our_entries() {
    let mut home = machine(&["claude", "codex"]);
    let line = json!({"type": "command", "command": "echo 'it'\\''s' \"$HOME\"", "padding": 1});
    home.write("work/settings.json", format!("{{\n  // Mine.\n  \"statusLine\": {line}\n}}\n"));
    home.write("cx/config.toml", "model = 'o3'\n");
    let (claude, codex) = (home.path("work"), home.path("cx"));
    home.set("CLAUDE_CONFIG_DIR", claude).set("CODEX_HOME", codex);
    home.ok(AGENTS).prints("settings.json, which is not plain JSON at line 2");
    home.ok("doctor").prints("claude-code ignores all of");
    assert!(!fs::exists(home.path(".claude.json")).unwrap());

    edit(&home, "work/settings.json", "// Mine.", "// Mine.\n  \"model\": \"opus\", // New.");
    edit(
        &home,
        "work/settings.json",
        "\"Stop\": [",
        "\"Stop\": [{\"hooks\": [{\"command\": \"say\"}]},",
    );
    edit(&home, "work/.claude.json", "{", "{\"numStartups\": 3,");
    edit(&home, "cx/config.toml", "[mcp_servers.annals]", "# Mine.\n[mcp_servers.annals]");
    home.write("cx/config.toml", read(&home, "cx/config.toml") + "[tui]\nx = 1\n");
    edit(&home, "cx/hooks.json", "{", "{ ");
    home.unset("CLAUDE_CONFIG_DIR");
    home.ok("setup --undo --yes");

    let hooks = json!({"Stop": [{"hooks": [{"command": "say"}]}]});
    assert_eq!(
        json(&home, "work/settings.json"),
        json!({"model": "opus", "statusLine": line, "hooks": hooks})
    );
    assert!(read(&home, "work/settings.json").contains("// Mine.\n  \"model\": \"opus\", // New."));
    assert_eq!(json(&home, "work/.claude.json"), json!({"numStartups": 3}));
    assert_eq!(read(&home, "cx/config.toml"), "model = 'o3'\n[tui]\nx = 1\n\n# Mine.\n");
    assert!(!fs::exists(home.path("cx/hooks.json")).unwrap());
}

#[test]
fn commands_reach_an_oddly_named_program_and_home_and_follow_a_move() {
    let mut home = machine(&["claude", "codex"]);
    let (folder, data) = ("it's \"100%\" $HOME", home.path("my 'data' $X"));
    home.write(CLAUDE, r#"{"statusLine": {"type": "command", "command": "echo \"it's\""}}"#);
    fs::create_dir(home.path(folder)).unwrap();
    let (before, program) = (snapshot(&home), home.path(&format!("{folder}/annals")));
    symlink(ANNALS, &program).unwrap();
    home.set("ANNALS_HOME", &data);
    run_as(&home, &program, AGENTS).exits(0);
    let server = json!({"command": program, "args": ["mcp"], "env": {"ANNALS_HOME": data}});
    assert_eq!(json(&home, ".claude.json")["mcpServers"]["annals"], server);

    fs::remove_file(&program).unwrap();
    script(&home, &format!("{folder}/annals"), r#"printf '%s|' "$ANNALS_HOME" "$@""#);
    let settings = json(&home, CLAUDE);
    for (entry, arguments) in [
        (&settings["statusLine"], "statusline|--wrap|echo \"it's\"|"),
        (&settings["hooks"]["Stop"][0]["hooks"][0], "hook|claude-code|"),
    ] {
        let output = Command::new("/bin/sh")
            .env_clear()
            .arg("-c")
            .arg(entry["command"].as_str().unwrap())
            .output();
        assert_eq!(
            String::from_utf8(output.unwrap().stdout).unwrap(),
            format!("{data}|{arguments}")
        );
    }

    fs::remove_file(&program).unwrap();
    home.ok("doctor").prints("which is gone. Run `annals setup --hooks`");
    home.ok(AGENTS);
    assert!(!read(&home, CLAUDE).contains("100%"));
    assert_eq!(read(&home, CLAUDE).matches("hook claude-code").count(), 7);
    assert_eq!(read(&home, CLAUDE).matches("--wrap").count(), 1);
    let broken = Vec::from_iter(connections(&home).into_iter().filter(|it| !it.1.is_null()));
    assert!(
        matches!(&broken[..], [(name, why)] if name == "hooks codex" && why.to_string().contains("trust")),
        "{broken:?}"
    );
    assert!(!read(&home, ".codex/config.toml").contains("trust"));

    home.ok("setup --undo --yes");
    home.ok("db stop");
    fs::remove_dir_all(&data).unwrap();
    home.unset("ANNALS_HOME");
    assert_eq!(snapshot(&home), before);
}

#[test]
fn what_cannot_be_edited_safely_is_left_alone_with_the_reason() {
    let home = machine(&["claude"]);
    let cases: [(&str, &[u8], &str); 8] = [
        (CLAUDE, b"{\n  \"model\": opus\n}", "settings.json:2"),
        (CLAUDE, b"{\"a\": \"caf\xe9\"}", "not UTF-8"),
        (CLAUDE, b"[]", "write an object"),
        (CLAUDE, b"{\"hooks\": [], \"statusLine\": 3}", "`hooks` is not an object"),
        (CLAUDE, b"{\"hooks\": {}, \"hooks\": {}}", "given twice"),
        (
            ".gemini/settings.json",
            b"{\"hooks\": {\"AfterTool\": {}}, \"mcpServers\": 1}",
            "is not a list",
        ),
        (".claude.json", b"{\"mcpServers\": {\"annals\": {\"url\": \"x\"}}}", "another MCP server"),
        (".codex/config.toml", b"a = 1\n[broken", "config.toml:2"),
    ];
    for (file, bytes, reason) in cases {
        home.write(file, bytes);
        let before = snapshot(&home);
        home.run(AGENTS).exits(1).says("left alone").says(reason).prints("Changed");
        assert_eq!(fs::read(home.path(file)).unwrap(), bytes);
        home.ok("setup --undo --yes");
        assert_eq!(snapshot(&home), before);
        fs::remove_file(home.path(file)).unwrap();
    }
    home.write(CLAUDE, "{}");
    fs::set_permissions(home.path(CLAUDE), fs::Permissions::from_mode(0o444)).unwrap();
    home.run("setup --statusline --yes").exits(1).says("read-only");
}

#[test]
fn what_the_person_connected_by_hand_stays_as_it_is() {
    let home = machine(&["claude"]);
    let server =
        json!({"mcpServers": {"annals": {"command": ANNALS, "args": ["mcp", "--reveal"]}}});
    home.write(".claude.json", server.to_string());
    let line = json!({"type": "command", "command": "annals statusline"});
    home.write(CLAUDE, json!({"statusLine": line, "disableAllHooks": true}).to_string());
    let before = snapshot(&home);
    home.ok("setup --mcp --statusline --yes").prints("already set up");
    assert_eq!(snapshot(&home), before);
    home.ok("setup --hooks --yes").prints("turns all hooks off");
    home.ok("doctor").prints("turns all hooks off");
    home.ok("setup --undo --yes");
    assert_eq!(snapshot(&home), before);
}
