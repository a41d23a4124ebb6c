//! `annals agents list`. It needs no database.

use std::path::Path;

use annals_agents::{Gating, RunOptions, has_model, has_sandbox};
use annals_app::{environment, library};
use annals_config::agents::Keys;
use annals_domain::text;
use serde_json::json;

use crate::{
    context::Cli,
    error::Result,
    term::{
        Column, Table,
        style::{FAINT, GOOD, ID, PLAIN, WARN},
        warn,
    },
};

pub async fn run(cli: &Cli) -> Result {
    let agents = annals_agents::cli_agents(&cli.home.settings.agents)?;
    let (found, mut out) =
        (annals_agents::find_installations(&agents, &environment()).await, cli.output());
    let library = library::open(&cli.home, Path::new("."), None)?;
    library.catalogue.faults().iter().for_each(warn);
    let (settings, accounts) = (&cli.home.settings.agents, Keys(&cli.home.paths).load()?);
    let has_model = has_model(settings, &accounts, &environment(), &RunOptions::default());
    if cli.options.json {
        let defined = library.catalogue.entries().map(|entry| {
            let (it, file) =
                (&entry.definition, entry.file.as_ref().map(|it| it.to_string_lossy()));
            json!({
                "name": it.id, "title": it.name, "installed": true,
                "description": it.description, "origin": entry.origin, "file": file,
                "has_model": has_model || it.selected_model_id.is_some(), "sandbox": has_sandbox() && settings.engine.sandbox,
            })
        });
        return Ok(out.json(&Vec::from_iter(found.iter().map(|it| json!(it)).chain(defined)))?);
    }
    let mut defined = Table::new([
        Column::text("Agent"),
        Column::text("From").shrinks_to(24),
        Column::text("Description").shrinks_to(20),
    ]);
    for entry in library.catalogue.entries() {
        let from = match &entry.file {
            Some(file) if !entry.origin.is_editable() => library.shorten(file),
            _ => entry.origin.name().into(),
        };
        let description = text::one_line(&entry.definition.description, 100);
        defined.row([(ID, entry.definition.id.clone()), (PLAIN, from), (FAINT, description)]);
    }
    defined.write(&mut out)?;
    let (style, model) = match &settings.engine.model {
        Some(model) => (GOOD, format!("The built-in agents use the model {model}.")),
        None if has_model => (GOOD, "The built-in agents have a provider's key, and use its default model.".into()),
        None => (WARN, "The built-in agents have no model. Run `annals keys add`, set a provider's key, or give --model ollama/NAME.".into()),
    };
    out.end_line()?;
    out.line(style, model)?;
    match (has_sandbox(), settings.engine.sandbox) {
        (true, true) if cfg!(target_os = "macos") => out.line(GOOD, "Their commands run in a sandbox (Seatbelt).")?,
        (true, true) => out.line(GOOD, "Their commands run in a sandbox (Landlock).")?,
        (true, false) => out.line(WARN, "Their commands run with no sandbox, since agents.sandbox is false.")?,
        (false, _) => out.line(WARN, "There is no sandbox on this machine: a command that can run code asks first, and can then do all that you can.")?,
    }
    out.end_line()?;
    let mut table =
        Table::new(["Program", "Version", "Via", "Gate", "To install or remove"].map(Column::text));
    for agent in found {
        let (version, command) = match agent.installed {
            true => ((GOOD, agent.version.unwrap_or_else(|| "installed".into())), agent.uninstall),
            false => ((FAINT, "not installed".into()), agent.install.map(Into::into)),
        };
        let gate = match agent.gating {
            Gating::Hook => (PLAIN, "hook".into()),
            Gating::Acp => (PLAIN, "ACP".into()),
            Gating::PreApproved => (WARN, "none".into()),
        };
        let via = agent.installed_via.unwrap_or_default().into();
        table.row([
            (ID, agent.name),
            version,
            (PLAIN, via),
            gate,
            (FAINT, command.unwrap_or_default()),
        ]);
    }
    table.write(&mut out)?;
    Ok(out.finish()?)
}
