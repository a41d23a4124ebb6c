//! `annals limits`.

use annals_app::{
    App,
    limits::{self, ESTIMATE_NOTE, Limit, NONE_KNOWN, Pace},
};
use chrono::Utc;

use crate::{
    context::Cli,
    error::Result,
    term::{
        Column, Table,
        style::{BAD, FAINT, PLAIN, Style, WARN},
        tell,
    },
};

pub async fn run(cli: &Cli, app: &App) -> Result {
    let limits = limits::latest(app).await?;
    if cli.options.json {
        return Ok(cli.output().json(&limits)?);
    }
    if limits.is_empty() {
        tell(NONE_KNOWN);
        return Ok(());
    }
    let (now, zone) = (Utc::now(), app.zone());
    let mut table =
        Table::new(["agent", "window", "used", "resets", "pace", "seen"].map(Column::text));
    for limit in &limits {
        let cells = [
            limit.agent.clone(),
            limit.window(),
            limit.used(),
            limit.resets(now, zone),
            limit.outlook(now, zone).unwrap_or_else(|| "-".into()),
            limit.age(now),
        ];
        table.row(cells.map(|text| (style(limit), text)));
    }
    table.print(cli.output())?;
    if limits.iter().any(|limit| limit.estimated) {
        tell(format_args!("{ESTIMATE_NOTE} `annals usage --by block` lists earlier ones."));
    }
    Ok(())
}

fn style(limit: &Limit) -> Style {
    match limit.pace {
        Pace::UsedUp => BAD,
        Pace::RunsOut(_) => WARN,
        _ if limit.is_nearly_used() => WARN,
        _ if limit.has_reset => FAINT,
        _ => PLAIN,
    }
}
