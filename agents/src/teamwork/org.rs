//! Orgs, which give a group of agents a lasting identity, and the files that their members share.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use annals_domain::{SessionId, text};
use annals_eventstore::Store;
pub use annals_projections::agents::AgentOrg;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    error::{Error, Result},
    util::disk,
};

/// LibrAgent's manifest is used if there is none of ours.
const MANIFESTS: [&str; 2] = [".annals/teamwork.json", ".libragent/teamwork.json"];
const MAX_FILE_BYTES: usize = 16 << 10;
const SCAFFOLD: [(&str, &str); 5] = [
    (
        "agents.md",
        "# How we work\n\n- Read MISSION.md and ROLES.md first.\n- Take a task by moving it in coordination/KANBAN.md.\n- When you stop, say in coordination/HANDOFF.md where things stand.\n",
    ),
    ("MISSION.md", "# Mission\n\nWhat this org is for, and how to tell when it is done.\n"),
    (
        "ROLES.md",
        "# Roles\n\n- Coordinator: splits the work, directs the members, and checks their results.\n",
    ),
    ("coordination/KANBAN.md", "# Board\n\n## To do\n\n## Doing\n\n## Done\n"),
    ("coordination/HANDOFF.md", "# Handoff\n\nThe newest note goes first.\n"),
];

/// The org that has this name, or whose id starts with it.
pub async fn named(store: &Store, name: &str) -> Result<Option<AgentOrg>> {
    annals_projections::catch_up(store).await?;
    let (name, orgs) = (name.trim().to_lowercase(), annals_projections::agents::orgs(store).await?);
    Ok(orgs.into_iter().find(|org| {
        org.name.to_lowercase() == name || name.len() >= 8 && org.id.to_string().starts_with(&name)
    }))
}

/// Writes the org's starter files that `folder` lacks, and returns their paths.
pub fn init(folder: &Path, name: &str, mission: Option<&str>) -> Result<Vec<PathBuf>> {
    let manifest = json!({
        "schemaVersion": 2,
        "teamName": name,
        "objective": mission.unwrap_or_default(),
        "executionSubstrate": {"mode": "org", "orgLineage": {"intended": true}},
    });
    let (manifest, mut written) = (format!("{manifest:#}\n"), Vec::new());
    let mission = mission.map(|mission| format!("# Mission\n\n{}\n", mission.trim()));
    let has_manifest = manifest_in(folder).is_some();
    for (file, text) in SCAFFOLD
        .into_iter()
        .chain([(MANIFESTS[0], manifest.as_str())].into_iter().filter(|_| !has_manifest))
    {
        let (text, file) = (
            mission.as_deref().filter(|_| file == "MISSION.md").unwrap_or(text),
            folder.join(file),
        );
        let write = || {
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::File::create_new(&file)?.write_all(text.as_bytes())
        };
        match write() {
            Ok(()) => written.push(file),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            Err(cause) => {
                return Err(Error::Refused(format!("cannot write {}: {cause}", file.display())));
            }
        }
    }
    Ok(written)
}

/// Writes this org and its root session into the manifest, if there is one.
pub(crate) fn update_manifest(
    workspace: &Path,
    (org, name): &(Uuid, String),
    root: SessionId,
) -> Result<(), String> {
    let Some(file) = manifest_in(workspace) else { return Ok(()) };
    let fault = |cause: &dyn std::fmt::Display| {
        format!("{} was not brought up to date: {cause}", file.display())
    };
    let text = disk::read_text(&file).map_err(|it| fault(&it))?;
    let before: Value =
        serde_json::from_str(annals_domain::text::without_bom(&text)).map_err(|it| fault(&it))?;
    let mut after = before.clone();
    let lineage = ["executionSubstrate", "orgLineage"]
        .into_iter()
        .try_fold(&mut after, |at, key| Some(at.as_object_mut()?.entry(key).or_insert(json!({}))));
    let lineage = lineage
        .and_then(Value::as_object_mut)
        .ok_or_else(|| fault(&"executionSubstrate.orgLineage is not an object"))?;
    lineage.extend(
        [("orgId", json!(org)), ("orgName", json!(name)), ("rootSessionId", json!(root))]
            .map(|(key, value)| (key.into(), value)),
    );
    if after == before {
        Ok(())
    } else {
        disk::write(&file, format!("{after:#}\n").as_bytes(), None).map_err(|it| fault(&it))
    }
}

/// The instructions for a member, with the current content of the org's files.
pub(crate) fn briefing(workspace: &Path, name: &str) -> String {
    let mut parts = vec![format!(
        "You belong to the org {name}. Start its members with `agent` and in_org: true. An idle member is reused, and reset: true clears its context. Follow these files, and keep the coordination files up to date."
    )];
    for (file, _) in SCAFFOLD {
        let text = disk::read_text(&workspace.join(file)).ok();
        parts.extend(text.map(|text| {
            format!(
                "# {file}\n{}",
                text::clip(annals_domain::text::without_bom(&text).trim(), MAX_FILE_BYTES)
            )
        }));
    }
    parts.join("\n\n")
}

fn manifest_in(folder: &Path) -> Option<PathBuf> {
    MANIFESTS.into_iter().map(|file| folder.join(file)).find(|file| file.is_file())
}
