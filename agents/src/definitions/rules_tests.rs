use std::collections::BTreeMap;

use annals_domain::{
    Action,
    gate::{Call, Mode},
    policy::{Policy, Verdict},
};
use serde_json::{Value, json};

use super::{
    definition::{BASE, Definition},
    inheritance::resolve,
};
use crate::gate::{AgentRole, Gate, Limits, PermissionRules, Rights, Tool, tests::FakeDisk};

fn resolved(id: &str, layers: &Value) -> Result<Definition, String> {
    let layer = resolve(id, |id| layers.get(id)?.as_object())?;
    Ok(serde_json::from_value(layer.into()).unwrap())
}

fn verdict(mode: Mode, rights: &Rights, tool: Tool, subject: &str) -> Verdict {
    let limits = Limits {
        workspace: vec!["/shop".into()],
        workspace_only: rights.workspace_only,
        forbidden: rights.forbidden.iter().cloned().collect(),
        rights: rights.clone(),
        ..Limits::default()
    };
    let names_file = matches!(tool.action(), Action::Read | Action::Edit | Action::Search);
    let call = Call {
        tool: tool.name().into(),
        action: tool.action(),
        subject: subject.into(),
        paths: Vec::from_iter(names_file.then(|| subject.into())),
        folder: None,
        is_opaque: tool == Tool::WebFetch,
    };
    let allow = ["run_shell", "edit_file"].map(|rule| rule.parse().unwrap()).into();
    let (policy, rules) = (Policy::default(), PermissionRules { allow, deny: Vec::new() });
    let disk = FakeDisk { folder: "/shop" };
    Gate { mode, limits: &limits, policy: &policy, rules: &rules, folder: "/shop", disk: &disk }
        .decide(&call)
        .verdict
}

#[test]
fn each_field_is_inherited_by_its_own_rule() {
    for (parent, child, path, expected) in [
        (json!({"name": "P"}), json!({}), "/name", json!("")),
        (json!({"soulContent": "P"}), json!({"soulContent": null}), "/soulContent", json!("P")),
        (json!({"soulContent": "P"}), json!({"soulContent": "C"}), "/soulContent", json!("C")),
        (
            json!({"sovereignPrompt": true}),
            json!({"sovereignPrompt": false}),
            "/sovereignPrompt",
            json!(true),
        ),
        (
            json!({"skillsConfig": {"exclude": ["a"]}}),
            json!({}),
            "/skillsConfig/exclude",
            json!(["a"]),
        ),
        (
            json!({"skillsConfig": {"exclude": ["a"]}}),
            json!({"skillsConfig": {"include": ["b"]}}),
            "/skillsConfig/exclude",
            json!([]),
        ),
        (
            json!({"subAgents": [{"agentId": "a"}]}),
            json!({"subAgents": []}),
            "/subAgents",
            json!([]),
        ),
        (
            json!({"reliability": {"maxRetries": 2}}),
            json!({"reliability": {"baseBackoffMs": 1}}),
            "/reliability/maxRetries",
            json!(10),
        ),
        (
            json!({"agentPolicy": {"workspaceOnly": true}}),
            json!({"agentPolicy": {"autonomy": null}}),
            "/agentPolicy/workspaceOnly",
            json!(true),
        ),
        (
            json!({"agentPolicy": {"riskRules": {"high": ["make"]}}}),
            json!({"agentPolicy": {"riskRules": {"high": ["npm"]}}}),
            "/agentPolicy/riskRules/high",
            json!(["make", "npm"]),
        ),
        (
            json!({"capabilities": {"coding": {}, "data": {}}}),
            json!({"capabilities": {"data": false}}),
            "/capabilities",
            json!({"coding": {}, "data": false}),
        ),
        (
            json!({"tools": {"excludedTools": ["a", "b"]}}),
            json!({"tools": {"excludedTools": ["b", "c"]}}),
            "/tools/excludedTools",
            json!(["a", "b", "c"]),
        ),
        (
            json!({"tools": {"systemRestrictToTools": ["a"]}}),
            json!({"tools": {"systemRestrictToTools": ["b"]}}),
            "/tools/systemRestrictToTools",
            json!(["b"]),
        ),
    ] {
        let mut layers = json!({BASE: {}, "parent": parent, "child": child});
        layers["child"]["inheritsFrom"] = "parent".into();
        let child = json!(resolved("child", &layers).unwrap());
        assert_eq!(child.pointer(path), Some(&expected), "{layers}");
    }
}

#[test]
fn a_line_of_descent_ends_within_ten() {
    let mut layers =
        json!({BASE: {}, "a": {"inheritsFrom": "b"}, "b": {"inheritsFrom": "a"}, "1": {}});
    (2..=10).for_each(|it| layers[it.to_string()] = json!({"inheritsFrom": (it - 1).to_string()}));
    layers["orphan"] = json!({"inheritsFrom": "gone"});
    assert!(resolved("9", &layers).is_ok());
    for (id, kind) in [("10", "over 10"), ("a", "a → b → a"), ("orphan", "`gone`")] {
        assert!(resolved(id, &layers).unwrap_err().contains(kind), "{id}");
    }
}

/// For each tool: whether it exists in build, ask, plan, debug and review mode, for a supervisor
/// that may write, for one that is read-only, and for a worker.
const TABLE: &str = "
    read_file         BAPDR BAPDR BAPDR
    list_dir          BAPDR BAPDR BAPDR
    glob              BAPDR BAPDR BAPDR
    grep              BAPDR BAPDR BAPDR
    edit_file         B.... ..... B....
    write_file        B.... ..... B....
    delete_file       B.... ..... B....
    run_shell         B...R ..... B...R
    await_output      B...R ..... B...R
    web_fetch         BAPDR BAPDR BAPDR
    search_sessions   BAPDR BAPDR BAPDR
    manage_todo       BA.DR BA.DR .....
    ask_user          BAPDR BAPDR .....
    create_plan       ..P.. ..P.. .....
    request_secret    B.... ..... .....
    write_env_file    B.... ..... .....
    load_skill        BAPDR BAPDR BAPDR
    agent             BAPDR BAPDR .....
    send_message      BAPDR BAPDR .....
    task_complete     ..... ..... BAPDR
    escalate_question ..... ..... BAPDR
    create_org        BAPDR BAPDR .....
    remember          BAPDR BAPDR .....
    update_state      BAPDR BAPDR .....
    schedule          B.... ..... .....";
const MODES: [Mode; 5] = [Mode::Build, Mode::Ask, Mode::Plan, Mode::Debug, Mode::Review];

#[test]
fn mode_policy_and_role_decide_which_tools_exist() {
    let rows: BTreeMap<_, _> = TABLE.lines().filter_map(|row| row.trim().split_once(' ')).collect();
    assert_eq!(rows.len(), Tool::ALL.len());
    let root = AgentRole {
        delegates: true,
        manages: true,
        has_skills: true,
        remembers: true,
        ..AgentRole::default()
    };
    let worker = AgentRole { is_worker: true, delegates: false, ..root };
    let (free, read_only) = (Rights::default(), Rights { read_only: true, ..Rights::default() });
    for tool in Tool::ALL {
        let found = [(root, &free), (root, &read_only), (worker, &free)].map(|(role, rights)| {
            let mark = |(mode, mark)| if tool.exists(mode, role, rights) { mark } else { '.' };
            String::from_iter(MODES.into_iter().zip("BAPDR".chars()).map(mark))
        });
        assert_eq!(found.join(" "), rows[tool.name()].trim(), "{tool:?}");
    }
}

#[test]
fn each_policy_holds_in_each_mode_whatever_rule_is_stored() {
    let policies = [
        json!({}),
        json!({"autonomy": "readonly"}),
        json!({"workspaceOnly": true}),
        json!({"forbiddenPaths": ["/shop/vault"]}),
        json!({"blockedCommands": ["make deploy"]}),
        json!({"riskRules": {"medium": ["make deploy", "git clean"]}}),
    ];
    // Allowed, asked about or denied under each of those: in build mode, and in the others.
    for (tool, subject, building, otherwise) in [
        (Tool::ReadFile, "src/a.rs", "yyyyyy", "yyyyyy"),
        (Tool::ReadFile, "/usr/include/a.h", "yynyyy", "yynyyy"),
        (Tool::ReadFile, "vault/a", "yyynyy", "yyynyy"),
        (Tool::ListDir, "/usr", "yynyyy", "yynyyy"),
        (Tool::Glob, "vault", "yyynyy", "yyynyy"),
        (Tool::Grep, "vault", "yyynyy", "yyynyy"),
        (Tool::EditFile, "src/a.rs", "ynyyyy", "nnnnnn"),
        (Tool::WriteFile, "/etc/motd", "ynnyyy", "nnnnnn"),
        (Tool::DeleteFile, "vault/a", "ynynyy", "nnnnnn"),
        (Tool::WriteEnvFile, ".env", "ynyyyy", "nnnnnn"),
        (Tool::WriteFile, ".annals/permissions.json", "nnnnnn", "nnnnnn"),
        (Tool::RunShell, "make test", "ynyyyy", "ynyyyy"),
        (Tool::RunShell, "ls && make deploy", "ynyyn?", "ynyyn?"),
        (Tool::RunShell, "git clean -fd", "ynyyy?", "ynyyy?"),
        (Tool::RunShell, "cat vault/a", "ynynyy", "ynynyy"),
        (Tool::RunShell, "git push", "?n????", "?n????"),
        (Tool::RunShell, "sudo ls", "nnnnnn", "nnnnnn"),
        (Tool::RunShell, "rm -rf /", "nnnnnn", "nnnnnn"),
        (Tool::WebFetch, "https://example.com", "??????", "??????"),
    ] {
        for mode in MODES {
            let found = policies.iter().map(|policy| {
                let own = json!({"capabilities": {"coding": {}}, "agentPolicy": policy});
                let rights = Rights::from(&resolved(BASE, &json!({BASE: own})).unwrap());
                ['y', '?', 'n'][verdict(mode, &rights, tool, subject) as usize]
            });
            let expected = if mode == Mode::Build { building } else { otherwise };
            assert_eq!(String::from_iter(found), expected, "{tool:?} {subject} in {mode}");
        }
    }
}

#[test]
fn no_chain_of_delegation_gains_a_right() {
    let mut chance = fastrand::Rng::with_seed(12);
    let commands = ["make deploy", "npm install", "git clean -fd"];
    let calls = commands.map(|it| (Tool::RunShell, it)).into_iter().chain(
        [Tool::ReadFile, Tool::EditFile]
            .into_iter()
            .flat_map(|tool| ["a/x", "b/x", "/opt/x"].map(|it| (tool, it))),
    );
    let calls = Vec::from_iter(calls);
    for _ in 0..40 {
        let mut parent = Rights::default();
        for _ in 0..5 {
            let names = Vec::from_iter(Tool::ALL.iter().map(|it| it.name()).chain(["mcp__db"]));
            let mut some = |all: &[&'static str], odds| {
                Vec::from_iter(all.iter().copied().filter(|_| chance.f32() < odds))
            };
            let own = json!({
                "capabilities": {"coding": some(&[""], 0.8).len() == 1},
                "tools": {
                    "systemRestrictToTools": (some(&[""], 0.3).len() == 1).then(|| some(&names, 0.8)),
                    "userAllowedTools": some(&names, 0.3), "excludedTools": some(&names, 0.05),
                },
                "agentPolicy": {
                    "autonomy": some(&["readonly"], 0.1).pop(), "workspaceOnly": some(&[""], 0.2).len() == 1,
                    "forbiddenPaths": some(&["/shop/a", "/shop/b"], 0.2), "blockedCommands": some(&commands, 0.2),
                    "riskRules": {"medium": some(&commands, 0.2)},
                },
            });
            let child = Rights::from(&resolved(BASE, &json!({BASE: own})).unwrap()).within(&parent);
            assert!(Tool::ALL.iter().all(|tool| parent.permit(*tool) || !child.permit(*tool)));
            assert!(parent.permit_other("mcp__db__query") || !child.permit_other("mcp__db__query"));
            for (tool, subject) in &calls {
                let [above, below] =
                    [&parent, &child].map(|it| verdict(Mode::Build, it, *tool, subject));
                assert!(below >= above, "{subject}: {parent:?} then {child:?}");
            }
            parent = child;
        }
    }
}
