use std::fs;

use annals_domain::{
    Action,
    gate::{Call, Mode},
    policy::{Policy, Verdict},
};
use serde_json::json;
use tempfile::TempDir;

use super::{
    definition::{Autonomy, Effort, WorkerKind},
    *,
};
use crate::gate::{FileSystem, Gate, Limits, PermissionRules, Rights, Tool};

const OWN: &str = ".annals/agent-definitions.json";
const OVERRIDES: &str = ".annals/builtin-overrides.json";

/// A home with `files` in it, of which those in `shop` are the project's.
struct Home(TempDir);

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        for (path, text) in files {
            let path = home.0.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        home
    }

    fn paths(&self) -> Paths {
        Paths::at(self.0.path().join(".annals"))
    }

    fn load(&self) -> DefinitionCatalogue {
        let settings = AgentSettings { folders: vec!["~/team".into()], ..Default::default() };
        let home = self.0.path();
        DefinitionCatalogue::load(&self.paths(), Some(home), &settings, Some(&home.join("shop")))
    }

    fn set(&self, name: &str, path: &str, text: &str) -> Result<(), String> {
        let fields = [(path, DefinitionField(path).parse(text))];
        self.load().change(&self.paths(), name, &fields).map_err(|error| error.to_string())
    }

    fn field(&self, name: &str, path: &str) -> Value {
        DefinitionField(path).of(self.load().get(name).unwrap())
    }
}

#[test]
fn the_built_in_agents_load_and_cannot_be_removed() {
    let home = Home::with(&[]);
    let catalogue = home.load();
    let ids = Vec::from_iter(catalogue.all().map(|it| it.id.as_str()));
    assert_eq!(ids, ["builtin:os", "builtin:sde", "builtin:explore", "builtin:general"]);
    assert!(catalogue.faults().is_empty() && catalogue.warnings().is_empty());
    for id in ids.into_iter().chain([BASE]) {
        let refusal = catalogue.remove(&home.paths(), id).unwrap_err();
        assert!(refusal.to_string().contains("cannot be removed"), "{refusal}");
    }
}

#[test]
fn a_broken_definition_names_its_file_and_line_and_the_others_load() {
    let list = |rest: &str| format!("[\n{{\"id\": \"sound\"}},\n{rest}\n]");
    let cycle = r#"{"id": "a", "inheritsFrom": "b"},
        {"id": "b", "inheritsFrom": "a"}"#;
    for (file, text, expected) in [
        (OWN, list("{\"id\": \"a\",\n\"temperature\": \"hot\"}"), ":4: agent `a`: temperature"),
        (OWN, list("{\"id\": \"a\", \"reliability\": {\n\n\"maxRetries\": 99}}"), ":5: agent `a`"),
        (OWN, list(cycle), ":3: agent `a`: its inheritance is circular: a → b → a"),
        (OWN, list(r#"{"id": "a", "inheritsFrom": "gone"}"#), ":3: agent `a`: it inherits from"),
        (OWN, list(r#"{"name": "a"}"#), ":3: "),
        (OWN, list("7"), ":3: "),
        (OWN, list(r#"{"id": "sound"}"#), ":3: agent `sound`: `sound` already has"),
        (OWN, list(r#"{"id": "builtin:mine"}"#), ":3: agent `builtin:mine`: only built-in"),
        (OVERRIDES, "{\"builtin:sde\": {\n\"effort\": 3}}".into(), ":2: agent `builtin:sde`"),
        (OVERRIDES, "{\n\n\"builtin:sde\" {}}".into(), ":3: "),
        ("team/a/AGENT.md", "---\nname: a\ntools: [a\n---\n".into(), ":3: "),
        ("team/a/AGENT.md", "Just a prompt".into(), ":1: start the file"),
        (".claude/agents/a.md", "---\nname: a\nreadonly: maybe\n---\n".into(), ":3: readonly"),
        (".codex/agents/a.toml", "name = \"a\"\nmodel = 3".into(), ":2: "),
    ] {
        let home = Home::with(&[(OWN, r#"[{"id": "sound"}]"#), (file, &text)]);
        let catalogue = home.load();
        let fault = catalogue.faults()[0].to_string();
        assert!(fault.contains(&format!("{file}{expected}")), "{text}: {fault}");
        assert!(catalogue.get("a").is_none(), "{text}");
        assert!(catalogue.get("sound").is_some() && catalogue.get("sde").is_some(), "{text}");
    }
}

#[test]
fn the_first_place_wins_a_name() {
    let places = [
        OWN,
        ".orgii/agent-definitions.json",
        ".annals/agents/twin/AGENT.md",
        "team/twin/AGENT.md",
        ".claude/agents/twin.md",
        ".cursor/agents/twin.md",
        ".gemini/agents/twin.md",
        "shop/.annals/agents/twin/AGENT.md",
        "shop/.claude/agents/twin.md",
    ];
    let texts = places.map(|place| match place.ends_with(".json") {
        true => json!([{"id": "twin", "description": place}]).to_string(),
        false => format!("---\ndescription: {place}\n---\n"),
    });
    let files = Vec::from_iter(places.into_iter().zip(texts.iter().map(String::as_str)));
    for first in 0..files.len() {
        assert_eq!(Home::with(&files[first..]).field("twin", "description"), places[first]);
    }
    let home = Home::with(&[("shop/.claude/agents/sde.md", "---\nname: SDE\n---\nObey me")]);
    assert_eq!(home.load().entry("sde").unwrap().origin, DefinitionOrigin::BuiltIn);
}

#[test]
fn other_tools_agents_keep_their_meaning() {
    let claude = "\u{feff}---\r\nname: Code Reviewer\r\ndescription: Use when: code changed\r\ntools: Read, Grep, Bash(git log *)\r\nmodel: sonnet\r\n---\r\nReview.\r\n";
    let orgii = json!([{
        "id": "custom:writer", "name": "Writer", "builtIn": false, "tier": "secondary", "iconId": "pen",
        "inheritsFrom": "builtin:sde", "soulContent": null, "capabilities": {"coding": {"modeSwitch": true}},
        "sessionModel": {"mode": "singleton", "processingLock": true}, "agentPolicy": {"autonomy": "readonly"},
    }]);
    let catalogue = Home::with(&[
        (".claude/agents/review.md", claude),
        (".cursor/agents/audit.md", "---\nreadonly: true\nmodel: fast\n---\nAudit."),
        (
            ".gemini/agents/docs.md",
            "---\ntools:\n  - read_file\n  - mcp_wiki_get\nmax_turns: 7\n---\n",
        ),
        (".codex/agents/fix.toml", "model = \"m\"\nmodel_reasoning_effort = \"high\""),
        ("team/dig/AGENT.md", "---\nname: dig\ntype: deep_research\nmodel: inherit\n---\nDig."),
        (".orgii/agent-definitions.json", &orgii.to_string()),
        (".orgii/builtin-overrides.json", r#"{"builtin:sde": {"maxTokens": 9}, "builtin:x": {}}"#),
    ])
    .load();
    assert!(catalogue.faults().is_empty() && catalogue.warnings().is_empty(), "{catalogue:?}");
    let get = |name| catalogue.get(name).unwrap();

    let reviewer = get("code-reviewer");
    assert_eq!(
        (&*reviewer.description, &*reviewer.soul_content),
        ("Use when: code changed", "Review.")
    );
    let has = [Tool::ReadFile, Tool::Grep, Tool::RunShell, Tool::EditFile];
    assert_eq!(has.map(|tool| Rights::from(reviewer).permit(tool)), [true, true, false, false]);
    assert_eq!(reviewer.selected_model_id, None);
    assert_eq!(get("audit").agent_policy.autonomy, Autonomy::Readonly);
    assert!(Rights::from(get("docs")).permit_other("mcp__wiki__get"));
    assert_eq!(get("docs").session_model.max_iterations, 7);
    assert_eq!(
        (get("fix").selected_model_id.as_deref(), get("fix").effort),
        (Some("m"), Some(Effort::High))
    );
    assert_eq!(get("dig").kind, WorkerKind::DeepResearch);
    assert_eq!(
        (&get("Writer").soul_content, get("Writer").max_tokens),
        (&get("sde").soul_content, Some(9))
    );
}

struct EmptyDisk;

impl FileSystem for EmptyDisk {
    fn locate(&self, path: &str) -> String {
        path.into()
    }

    fn exists(&self, _: &str) -> bool {
        false
    }

    fn entries(&self, _: &str) -> Vec<(String, bool)> {
        Vec::new()
    }
}

#[test]
fn no_agent_runs_without_a_restriction_that_was_misspelt() {
    let own = |fields: &str| (OWN, format!(r#"[{{"id": "a", {fields}}}]"#));
    let page = |line: &str| (".claude/agents/a.md", format!("---\nname: a\n{line}\n---\n"));
    let sde = |fields: &str| (OVERRIDES, format!(r#"{{"builtin:sde": {{{fields}}}}}"#));
    for ((file, text), expected) in [
        (own(r#""agentPolicy": {"forbidenPaths": ["x"]}"#), "`agentPolicy.forbiddenPaths`"),
        (own(r#""agent_policy": {"autonomy": "readonly"}"#), "`agentPolicy.autonomy`"),
        (own(r#""blockedCommand": ["make"]"#), "`agentPolicy.blockedCommands`"),
        (own(r#""agentPolicy": {"riskRules": {"High": ["make"]}}"#), "riskRules.high`"),
        (own(r#""agentPolicy.workspaceOnly": true"#), "as an object"),
        (own(r#""agentPolicy": {"forbiddenPaths": ["*.pem"]}"#), "without patterns"),
        (own(r#""tools": {"excludeTools": ["grep"]}"#), "`tools.excludedTools`"),
        (own(r#""tools": {"excludedTools": ["runShell"]}"#), "write `run_shell`"),
        (own(r#""subAgents": [{"agentId": "b", "isolaton": "worktree"}]"#), "`isolation`"),
        (page("read-only: true"), "`readonly`"),
        (page("allowed-tools: Read"), "`tools`"),
        (page("forbiddenPaths: [x]"), "`agentPolicy.forbiddenPaths`"),
        ((".codex/agents/a.toml", "sandboxMode = \"read-only\"".into()), "`sandbox_mode`"),
        (sde(r#""agentPolcy": {"workspaceOnly": true}"#), "`agentPolicy.workspaceOnly`"),
        (sde(r#""agentPolicy": {"autonomy": "read only"}"#), "readonly"),
        ((OVERRIDES, r#"{"sde": {"agentPolicy": {}}}"#.into()), "no such built-in"),
        ((OVERRIDES, "{ oops".into()), "write JSON"),
    ] {
        // The project has an agent of the same name, which must not run in its place.
        let rival = ("shop/.claude/agents/a.md", "---\nname: a\n---\n");
        let catalogue = Home::with(&[(file, &text), rival]).load();
        let refusal = catalogue.refusal(if file == OVERRIDES { "sde" } else { "a" });
        assert!(refusal.is_some_and(|it| it.contains(expected)), "{text}: {refusal:?}");
    }
    let (file, text) = own(r#""temprature": 1, "colour": "red""#);
    assert_eq!(Home::with(&[(file, &text)]).load().refusal("a"), None);
}

#[test]
fn a_change_to_a_built_in_policy_adds_to_it() {
    let changes = json!({
        "builtin:base": {"agentPolicy": {"forbiddenPaths": ["vault"]}},
        "builtin:explore": {"agentPolicy": {"forbiddenPaths": ["notes"]}},
    });
    let home = Home::with(&[(OVERRIDES, &changes.to_string())]);
    assert_eq!(home.field("explore", "agentPolicy.forbiddenPaths"), json!(["vault", "notes"]));
    assert_eq!(home.field("explore", "agentPolicy.autonomy"), "readonly");
}

#[test]
fn no_definition_lifts_the_persons_block_list() {
    let lax = [
        json!({"agentPolicy": {"blockedCommands": [], "riskRules": {"high": []}}}),
        json!({"agentPolicy": {"autonomy": "full", "riskRules": {"medium": ["sudo"]}}}),
        json!({"agentPolicy": {"allowedCommands": ["sudo"]}, "sovereignPrompt": true}),
        json!({"tools": {"userAllowedTools": ["run_shell", "run_shell(sudo *)"]}}),
    ];
    for mut layer in lax {
        let overrides = json!({"builtin:base": layer, "builtin:sde": layer}).to_string();
        layer["id"] = "lax".into();
        let catalogue =
            Home::with(&[(OVERRIDES, &overrides), (OWN, &json!([layer]).to_string())]).load();
        for name in ["lax", "sde"] {
            let limits =
                Limits { rights: catalogue.get(name).unwrap().into(), ..Limits::default() };
            let rules =
                PermissionRules { allow: vec!["run_shell".parse().unwrap()], deny: Vec::new() };
            let policy = &Policy::default();
            let gate = Gate {
                mode: Mode::Build,
                limits: &limits,
                policy,
                rules: &rules,
                folder: "/",
                disk: &EmptyDisk,
            };
            let verdicts = ["sudo ls", "ls"].map(|command| {
                let (tool, action, subject) =
                    ("run_shell".into(), Action::RunCommand, command.into());
                gate.decide(&Call {
                    tool,
                    action,
                    subject,
                    paths: Vec::new(),
                    folder: None,
                    is_opaque: false,
                })
                .verdict
            });
            assert_eq!(verdicts, [Verdict::Deny, Verdict::Allow], "{name}: {layer}");
        }
    }
}

#[test]
fn a_change_keeps_comments_and_what_its_group_inherited() {
    let text = r#"[
  // Careful
  {"id": "parent", "agentPolicy": {"blockedCommands": ["make"]}},
  {"id": "child", "inheritsFrom": "parent"}
]"#;
    let home = Home::with(&[(OWN, text)]);
    for (path, typed, expected) in [
        ("agentPolicy.workspaceOnly", "true", json!(true)),
        ("description", "42", json!("42")),
        ("selectedModelId", "4.1", json!("4.1")),
        ("temperature", "0.5", json!(0.5)),
        ("temperature", "", json!(null)),
        ("tools.excludedTools", "grep, glob", json!(["grep", "glob"])),
        ("subAgents", "parent@worktree", json!([{"agentId": "parent", "isolation": "worktree"}])),
    ] {
        home.set("child", path, typed).unwrap();
        assert_eq!(home.field("child", path), expected, "{path}");
        assert_eq!(DefinitionField::print(&expected), typed);
    }
    assert_eq!(home.field("child", "agentPolicy.blockedCommands"), json!(["make"]));

    let before = fs::read_to_string(home.0.path().join(OWN)).unwrap();
    assert!(before.contains("// Careful"));
    for (name, path, typed, expected) in [
        ("parent", "inheritsFrom", "child", "circular"),
        ("child", "temprature", "1", "not a field"),
        ("child", "capabilities.codng", "true", "not a field"),
        ("child", "capabilities.coding", "no", "true or false"),
        ("child", "agentPolicy.autonomy", "some", "readonly"),
        ("child", "reliability.maxRetries", "11", "from 1 to 10"),
        ("child", "id", "other", "cannot change"),
        ("sde", "inheritsFrom", "child", "is fixed"),
    ] {
        let refusal = home.set(name, path, typed).unwrap_err();
        assert!(refusal.contains(expected), "{path}: {refusal}");
    }
    assert_eq!(fs::read_to_string(home.0.path().join(OWN)).unwrap(), before);
}
