//! The files that a person writes.

#![no_main]

use std::{fs, path::Path};

use annals_config::{
    Paths, Settings,
    agents::{AgentSettings, Catalogue, Project, Teams, mcp_servers},
    authored::Page,
};

const FILES: [&str; 9] = [
    "settings.jsonc",
    "policy.json",
    "prices.json",
    "teams.json",
    "mcp.json",
    "agent-definitions.json",
    "builtin-overrides.json",
    "trust.json",
    "permissions.json",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let paths = Paths::at(folder.path().join(".annals"));
    paths.create().unwrap();
    let files = FILES.map(|name| paths.home().join(name));
    for file in files.into_iter().chain([paths.policy_file(), paths.prices_file()]) {
        fs::write(file, input).unwrap();
    }
    let _ = Settings::load_with_all_faults(&paths);
    let _ = (annals_config::load_policy(&paths), annals_config::load_prices(&paths));
    let _ = (mcp_servers(&paths), Project { paths: &paths, root: folder.path() }.load());
    Teams::load(&paths, None);
    Catalogue::load(&paths, None, &AgentSettings::default(), None);
    if let Ok(page) = Page::parse(Path::new("SKILL.md"), &String::from_utf8_lossy(input)) {
        for key in page.fields.keys() {
            let _ = (page.text(key), page.list(key), page.flag(key));
        }
    }
});
