//! The files that a person writes: settings, definitions and skills. The first line of an input
//! names the file.

#![no_main]

use std::{env, fs, path::Path};

use annals_agents::{
    definitions::{DefinitionCatalogue, Teams},
    gate::PermissionFiles,
    mcp_servers, rule_files,
    skills::{Skill, SkillSwitches},
};
use annals_config::{
    Paths, Settings,
    agents::{AgentSettings, Keys},
    change_settings, load_policy, load_prices, team, written_settings,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(end) = input.iter().position(|byte| *byte == b'\n') else { return };
    let (Ok(name), text) = (str::from_utf8(&input[..end]), &input[end + 1..]) else { return };
    let Some(read) = reader(name) else { return };
    let root = env::temp_dir().join(format!("annals-fuzz-{}", std::process::id()));
    let paths = Paths::at(root.join(".annals"));
    let file = paths.home().join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, text).unwrap();
    read(&paths, &root);
    fs::remove_file(file).unwrap();
});

/// What reads the file `name` of Annals' home, which is also the `.annals` of a project.
fn reader(name: &str) -> Option<fn(&Paths, &Path)> {
    Some(match name {
        "settings.jsonc" => settings,
        "policy.jsonc" => |paths, _| drop(load_policy(paths)),
        "prices.jsonc" => |paths, _| drop(load_prices(paths)),
        "teams.json" => |paths, _| drop(Teams::load(paths, None)),
        "team.json" => |paths, _| drop(team::load(paths)),
        "keys.json" => |paths, _| drop(Keys(paths).load()),
        "mcp.json" => |paths, _| drop(mcp_servers(paths)),
        "skills.json" => |paths, _| drop(SkillSwitches::of(paths, None).disabled()),
        "permissions.json" | "trust.json" => {
            |paths, root| drop(PermissionFiles { paths, root }.load())
        }
        "agent-definitions.json" | "builtin-overrides.json" | "agents/a.md" | "agents/a.toml" => {
            |paths, _| drop(DefinitionCatalogue::load(paths, None, &AgentSettings::default(), None))
        }
        "rules/a.mdc" => |_, root| drop(rule_files(root, root, &Default::default())),
        "SKILL.md" => |paths, _| {
            let file = paths.home().join("SKILL.md");
            drop(Skill::parse("a", &file, &String::from_utf8_lossy(&fs::read(&file).unwrap())));
        },
        _ => return None,
    })
}

fn settings(paths: &Paths, _: &Path) {
    let _ = (Settings::load_with_all_faults(paths), written_settings(paths));
    let changes = [("privacy.offlineMode", true.into()), ("import.extraFolders", ["/a"].into())];
    if change_settings(paths, &changes).is_ok() {
        let written = written_settings(paths).expect("an edit leaves the file readable");
        assert!(written.iter().any(|it| it.key == "privacy.offlineMode" && it.value == true));
    }
}
