//! The subcommands of `annals skills` that change something.

use std::path::Path;

use annals_agents::{
    Library,
    library::{InstalledSkill, SkillSource},
    skills::{SkillScope, SkillStatus, Skills},
};
use annals_app::library;
use serde_json::{Value, json};

use super::Change;
use crate::{
    commands::agents::refuse_agents,
    context::Cli,
    error::{Error, Result},
    term::{self, style::PLAIN, tell, warn},
};

/// What was done to one skill, for a person and for a program.
type Done = (String, Value);

pub fn run(cli: &Cli, library: &Library, change: Change) -> Result {
    let scope_of_new = |scope: Option<SkillScope>| scope.unwrap_or(library.usual_scope());
    // An agent can write into its project anyway.
    if !matches!(change, Change::New { scope, .. } if scope_of_new(scope) == SkillScope::Project) {
        refuse_agents("change which skills there are")?;
    }
    let placed = |verb: &str, name: &str, folder: &Path| {
        caution(library, name, folder);
        let said = format!("{verb} {}.", library.shorten(folder));
        (said, json!({ "name": name, "folder": folder.to_string_lossy() }))
    };
    let (said, json) = match change {
        Change::New { name, description, scope } => {
            let description = description.unwrap_or_default();
            let folder = library.create(&name, &description, scope_of_new(scope))?;
            let (said, json) = placed("Created", &name, &folder);
            (said + " Write its instructions in the SKILL.md there.", json)
        }
        Change::Enable { name, scope } => switch(library, &name, true, scope)?,
        Change::Disable { name, scope } => switch(library, &name, false, scope)?,
        Change::Move { name, to } => placed("Moved it to", &name, &library.relocate(&name, to)?),
        Change::Remove { name, yes } => {
            let folder = library.own_folder(&name)?;
            let question = format!("Delete {} and all that is in it?", folder.display());
            term::confirm(yes, &question, "nothing was removed")?;
            library.remove(&name)?;
            (format!("Removed {}.", library.shorten(&folder)), json!({ "removed": name }))
        }
        Change::Install { source, skill, reference, name, scope, force } => {
            let mut source = SkillSource::parse(&source, Path::new("."))?;
            source.skill = skill.or(source.skill);
            source.reference = reference.or(source.reference);
            let installed = library.install(&source, name.as_deref(), scope, force)?;
            let (said, json) = fetched(library, "Installed", &installed);
            let advice = format!("Read it before use: `annals skills show {}`.", installed.name);
            (format!("{said} {advice}"), json)
        }
        Change::Update { names, force } => {
            let names = if names.is_empty() { library.installed() } else { names };
            if names.is_empty() {
                tell("No skill was installed from a repository, so none is updated.");
            }
            let update = |name: &String| {
                let updated = library.update(name, force).map_err(|it| format!("{name}: {it}"))?;
                Ok(fetched(library, "Updated", &updated))
            };
            return several(cli, names.iter().map(update));
        }
        Change::Import { source, scope, force } => {
            let (skills, faults) = match library.skill(&source) {
                Err(_) if Path::new(&source).exists() => {
                    let found = Skills::at(Path::new(&source))?;
                    let faults = found.faults().iter().map(|fault| Err(fault.to_string()));
                    (found.all().to_vec(), faults.collect())
                }
                named => (vec![named?], Vec::new()),
            };
            let copies = skills.iter().map(|skill| match library.import(skill, scope, force) {
                Ok(folder) => Ok(placed("Copied it to", &skill.name, &folder)),
                Err(error) => Err(format!("{}: {error}", skill.name)),
            });
            return several(cli, copies.chain(faults));
        }
    };
    cli.say(&json, said)
}

fn switch(library: &Library, name: &str, is_on: bool, scope: Option<SkillScope>) -> Result<Done> {
    library.switch(name, is_on, scope)?;
    let skill = library.skill(name)?;
    let said = match skill.status {
        SkillStatus::Disabled if is_on => "is still switched off in the other list".into(),
        SkillStatus::Disabled => "is switched off".into(),
        SkillStatus::Ready => "is switched on".into(),
        status => format!("is switched on, but {}", status.name()),
    };
    Ok((format!("`{}` {said}.", skill.name), json!({ "name": skill.name, "status": skill.status })))
}

fn fetched(library: &Library, verb: &str, installed: &InstalledSkill) -> Done {
    let InstalledSkill { name, folder, changed, receipt } = installed;
    let said = match changed {
        true => {
            caution(library, name, folder);
            format!("{verb} {} at {}.", library.shorten(folder), receipt.short_commit())
        }
        false => format!("`{name}` is up to date."),
    };
    (said, serde_json::to_value(installed).unwrap_or_default())
}

/// Says what would surprise a person about the skill that is now in `folder`.
fn caution(library: &Library, name: &str, folder: &Path) {
    let Ok(skill) = library.skill(name) else { return };
    if skill.folder.as_deref() != Some(folder) {
        return tell(format_args!("warning: the `{name}` in {} comes first", skill.source));
    }
    skill.warnings.iter().for_each(warn);
    if skill.is_always_on {
        tell(format_args!("warning: `{name}` is always on, so it is in every context"));
    }
    if skill.status != SkillStatus::Ready {
        tell(format_args!("warning: `{name}`: {}", library::skill_status(&skill)));
    }
}

/// One that fails does not hold up the others.
fn several(cli: &Cli, results: impl Iterator<Item = Result<Done, String>>) -> Result {
    let (mut out, mut all, mut outcome) = (cli.output(), Vec::new(), Ok(()));
    for result in results {
        match result {
            Ok((_, json)) if cli.options.json => all.push(json),
            Ok((said, _)) => out.line(PLAIN, said).and_then(|()| out.flush())?,
            Err(error) => {
                tell(format_args!("error: {error}"));
                outcome = Err(Error::AlreadyReported);
            }
        }
    }
    if cli.options.json {
        out.json(&all)?;
    }
    outcome
}
