//! `annals agents list`. It needs no database.

use annals_agents::Gating;

use crate::{
    app::{App, environment},
    error::Result,
    term::{
        Column, Table,
        style::{FAINT, GOOD, ID, PLAIN, WARN},
    },
};

pub async fn run(app: &App) -> Result {
    let agents = annals_agents::agents(&app.settings.agents)?;
    let (found, mut out) = (annals_agents::survey(&agents, &environment()).await, app.output());
    if app.options.json {
        return Ok(out.json(&found)?);
    }
    let mut table =
        Table::new(["Agent", "Version", "Via", "Gate", "To install or remove"].map(Column::text));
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
