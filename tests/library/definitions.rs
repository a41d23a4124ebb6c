//! `annals agents` with definitions.

use serde_json::json;

use super::{named, read};
use crate::support::{Home, assert_has};

const OWN: &str = ".annals/agent-definitions.json";

#[test]
fn an_agent_is_defined_changed_inherited_from_and_removed() {
    let home = Home::new();
    home.ok("agents new careful agentPolicy.blockedCommands=make skillsConfig.exclude=pdf");
    home.ok("agents new heir --from careful").prints("Defined `heir`");
    home.ok(["agents", "set", "careful", "description=Looks \x1b[2J twice", "maxTokens=900"]);
    let heir = home.json("agents show heir");
    assert_has(
        &heir,
        json!({"origin": "custom", "maxTokens": 900, "capabilities": {"coding": true}}),
    );
    assert_eq!(heir["agentPolicy"]["blockedCommands"], json!(["make"]));
    assert!(home.ok("agents show heir").rows().contains(&"skillsConfig.exclude pdf".into()));
    home.ok("agents list").prints("twice").never_mentions("\x1b");
    assert_has(&named(&home.json("agents list"), "heir"), json!({"origin": "custom"}));

    home.ok("agents set heir tools.excludedTools=run_shel").says("has no tool `run_shel`");
    for (command, code, message) in [
        ("new heir", 1, "already has that name"),
        ("new codex", 1, "names a vendor's program"),
        ("new Bad/Name", 1, "lower-case letters"),
        ("new orphan --from nobody", 1, "no agent is called `nobody`"),
        ("set heir temperature", 2, "write FIELD=VALUE"),
        ("set careful inheritsFrom=heir", 1, "circular"),
        ("remove careful", 1, "`heir` inherits from it"),
        ("remove sde", 1, "cannot be removed"),
        ("reset heir", 1, "not built in"),
    ] {
        home.run(format!("agents {command}")).exits(code).says(message);
    }
    home.ok("agents delete heir");
    home.ok("agents remove careful");
    home.run("agents show careful").exits(1).says("annals agents list");

    home.ok("agents set base execTimeout=7");
    assert_eq!(home.json("agents set explore agentPolicy.autonomy=full")["execTimeout"], 7);
    assert!(read(&home, ".annals/builtin-overrides.json").contains("builtin:explore"));
    assert_eq!(home.json("agents reset explore")["agentPolicy"]["autonomy"], "readonly");
}

#[test]
fn other_tools_agents_are_read_in_place_and_imported_to_be_changed() {
    let home = Home::new();
    let original = "---\nname: reviewer\ndescription: Reviews\ntools: Read\n---\nBe strict.";
    home.write(".claude/agents/reviewer.md", original);
    home.run("agents set reviewer maxTokens=5").exits(1).says("annals agents import reviewer");
    home.ok("agents import reviewer");
    let changed = home.json("agents set reviewer maxTokens=5");
    assert_has(&changed, json!({"origin": "custom", "soulContent": "Be strict."}));
    assert_eq!(read(&home, ".claude/agents/reviewer.md"), original);

    home.write("other/.codex/agents/broken.toml", "name = \"broken\"\nmodel =");
    home.write("other/.codex/agents/fixer.toml", "developer_instructions = \"Fix it.\"");
    home.run("agents import other/.codex")
        .exits(1)
        .says("broken.toml:2")
        .prints("Imported `fixer`");
    assert_eq!(home.json("agents show fixer")["soulContent"], "Fix it.");
}

#[test]
fn a_faulty_file_is_named_and_never_written_over_and_no_agent_changes_a_definition() {
    let mut home = Home::new();
    home.ok("agents check").prints("4 agents loaded, 0 faults");
    home.write(OWN, "[\n{\"id\": \"a\", \"inheritsFrom\": \"a\"},\n{\"id\": \"b\"}]");
    let check = home.run("agents check --json").exits(1).json();
    assert_has(&check["faults"][0], json!({"path": home.path(OWN), "line": 2}));
    home.run("agents show a").exits(1).says("agent-definitions.json:2");
    home.ok("agents list").says("circular").prints("\nb ");
    home.ok("agents remove a");
    home.ok("agents check");

    home.write(OWN, "[\n{\"id\" \"b\"}]");
    home.run("agents new c").exits(1).says("agent-definitions.json:2");
    home.run("agents show b").exits(1).says("agent-definitions.json:2");
    home.write(".codex/agents/torn.toml", "name = \"torn\"\nmodel =");
    home.run("agents show torn").exits(1).says("torn.toml:2");
    assert_eq!(read(&home, OWN), "[\n{\"id\" \"b\"}]");

    home.set(annals_agents::RUN_VARIABLE, "1");
    for command in ["agents set explore agentPolicy.autonomy=full", "skills enable create-skill"] {
        home.run(command).exits(1).says("an agent may not");
    }
    home.ok("agents show explore");
}
