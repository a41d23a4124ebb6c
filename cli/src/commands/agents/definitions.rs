//! The subcommands of `annals agents` that manage definitions. They need no database.

use std::path::Path;

use annals_agents::{
    Library,
    definitions::{DefinitionEntry, DefinitionField, SDE},
};
use annals_app::library::{self, DefinitionReport};
use serde_json::{Value, json};

use super::{check::print_check, refuse_agents};
use crate::{
    context::Cli,
    error::{Error, Result},
    term::{
        style::{FAINT, ID, PLAIN, STRONG},
        tell, warn,
    },
};

const FIELDS_HELP: &str = "Fields as `show` prints them, such as agentPolicy.autonomy=readonly. Commas separate a list, and FIELD= unsets";

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print an agent's definition, with all that it inherits
    Show {
        /// Its id or name
        name: String,
    },
    /// Define an agent of your own
    New {
        /// Its id, for `run --agent`
        id: String,
        /// The agent that it inherits from
        #[arg(long, value_name = "AGENT", default_value = SDE)]
        from: String,
        #[arg(value_name = "FIELD=VALUE", help = FIELDS_HELP, value_parser = assignment)]
        fields: Vec<(String, Value)>,
    },
    /// Change a built-in agent, or one of your own
    #[command(visible_alias = "edit")]
    Set {
        /// Its id or name
        name: String,
        #[arg(value_name = "FIELD=VALUE", help = FIELDS_HELP, value_parser = assignment, required = true)]
        fields: Vec<(String, Value)>,
    },
    /// Remove an agent of your own
    #[command(visible_alias = "delete")]
    Remove {
        /// Its id or name
        name: String,
    },
    /// Undo your changes to a built-in agent
    Reset {
        /// Its id or name
        name: String,
    },
    /// Copy other tools' agents to your own, so that they can be changed and used in any project
    Import {
        /// Names from `list`, files, or folders such as .claude
        #[arg(value_name = "SOURCE", required = true)]
        sources: Vec<String>,
    },
    /// Check the definitions, and give the file and line of each problem
    Check,
}

fn assignment(text: &str) -> Result<(String, Value), &'static str> {
    let (path, value) = text.split_once('=').ok_or("write FIELD=VALUE")?;
    Ok((path.trim().into(), DefinitionField(path.trim()).parse(value)))
}

fn borrowed(fields: &[(String, Value)]) -> Vec<(&str, Value)> {
    fields.iter().map(|(path, value)| (path.as_str(), value.clone())).collect()
}

pub fn run(cli: &Cli, command: Command) -> Result {
    let library = library::open(&cli.home, Path::new("."), None)?;
    let (catalogue, paths) = (&library.catalogue, &cli.home.paths);
    if !matches!(command, Command::Show { .. } | Command::Check) {
        refuse_agents("change agents' definitions")?;
    }
    let id_of = |name: &str| catalogue.get(name).map_or(name.into(), |it| it.id.clone());
    let (id, verb) = match command {
        Command::Show { name } => {
            // A file that cannot be read does not say whose it is, so any fault may be the reason.
            let entry = catalogue.require(&name);
            let refusal = entry.as_ref().err().map(ToString::to_string);
            let faults = catalogue.faults().iter().map(ToString::to_string);
            faults.filter(|fault| Some(fault) != refusal.as_ref()).for_each(warn);
            let entry = entry?;
            catalogue.warnings_of(&entry.definition.id).for_each(warn);
            return show(cli, &library, entry);
        }
        Command::Check => {
            let warnings = Vec::from_iter(catalogue.warnings().iter().map(ToString::to_string));
            return print_check(
                cli,
                (catalogue.all().count(), "agent"),
                catalogue.faults(),
                &warnings,
            );
        }
        Command::Import { sources } => return import(cli, &library, &sources),
        Command::Remove { name } => {
            catalogue.remove(paths, &name)?;
            let id = id_of(&name);
            return cli.say(&json!({ "removed": id }), format!("Removed `{id}`."));
        }
        Command::New { id, from, fields } => {
            library.define(&id, &from, &borrowed(&fields)).map(|()| (id, "Defined"))?
        }
        Command::Set { name, fields } => {
            catalogue.change(paths, &name, &borrowed(&fields))?;
            (id_of(&name), "Changed")
        }
        Command::Reset { name } => {
            catalogue.reset(paths, &name).map(|()| (id_of(&name), "Reset"))?
        }
    };
    let fresh = library.reopen()?.catalogue;
    fresh.warnings_of(&id).for_each(warn);
    let said = format!("{verb} `{id}`. `annals agents show {id}` prints it.");
    cli.say(&DefinitionReport::from(fresh.require(&id)?.clone()), said)
}

/// One that fails does not hold up the others.
fn import(cli: &Cli, library: &Library, sources: &[String]) -> Result {
    let (mut imported, mut failures, mut out) = (Vec::new(), 0, cli.output());
    for source in sources {
        let is_folder = Path::new(source).is_dir() && library.catalogue.get(source).is_none();
        let results = match is_folder {
            true => library.catalogue.import_folder(&cli.home.paths, Path::new(source)),
            false => vec![library.catalogue.import(&cli.home.paths, source)],
        };
        for result in results {
            match result {
                Ok(id) => imported.push(id),
                Err(error) => {
                    tell(format_args!("error: {error}"));
                    failures += 1;
                }
            }
        }
    }
    if cli.options.json {
        out.json(&json!({ "imported": imported }))?;
    } else {
        imported.iter().try_for_each(|id| out.line(PLAIN, format!("Imported `{id}`.")))?;
        out.finish()?;
    }
    if failures == 0 { Ok(()) } else { Err(Error::AlreadyReported) }
}

fn show(cli: &Cli, library: &Library, entry: &DefinitionEntry) -> Result {
    let mut out = cli.output().paged();
    if cli.options.json {
        return Ok(out.json(&DefinitionReport::from(entry.clone()))?);
    }
    let DefinitionEntry { definition, origin, file, .. } = entry;
    let place = file.as_ref().map(|file| format!(", {}", library.shorten(file)));
    let about = format!("  {}{}", origin.name(), place.unwrap_or_default());
    out.put(ID, &definition.id)?.line(FAINT, about)?;
    let mut rows = Vec::from_iter(entry.parent().map(|it| ("inheritsFrom".into(), it.into())));
    flatten(String::new(), serde_json::to_value(definition).unwrap_or_default(), &mut rows);
    rows.retain(|(path, _)| path != "id" && path != "soulContent");
    let width = rows.iter().map(|(path, _)| path.len()).max().unwrap_or_default();
    for (path, value) in rows {
        let is_own = entry.own(&path).is_some();
        out.put(if is_own { STRONG } else { FAINT }, path.as_str())?;
        let value = DefinitionField::print(&value).replace('\n', " ");
        let gap = if value.is_empty() { 0 } else { width + 2 - path.len() };
        out.put(PLAIN, " ".repeat(gap))?.line(PLAIN, value)?;
    }
    out.end_line()?;
    out.line(if entry.own("soulContent").is_some() { STRONG } else { FAINT }, "soulContent")?;
    out.line(PLAIN, &definition.soul_content)?;
    Ok(out.finish()?)
}

fn flatten(path: String, value: Value, rows: &mut Vec<(String, Value)>) {
    let Value::Object(fields) = value else { return rows.push((path, value)) };
    if fields.is_empty() && path.contains('.') {
        rows.push((path.clone(), true.into()));
    }
    for (name, value) in fields {
        flatten(if path.is_empty() { name } else { format!("{path}.{name}") }, value, rows);
    }
}
