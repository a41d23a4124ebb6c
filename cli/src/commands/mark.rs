//! `annals star`, `unstar`, `rename`, `archive` and `unarchive`.

use annals_app::{App, format, json, sessions};
use annals_domain::curation::Change;
use chrono::Utc;

use crate::{
    context::Cli,
    error::Result,
    term::style::{ID, PLAIN},
};

pub async fn run(cli: &Cli, app: &App, name: &str, change: Change) -> Result {
    let (session, changed) = sessions::mark(app, name, std::slice::from_ref(&change)).await?;
    let done = match change {
        _ if !changed => "Nothing to change in",
        Change::Star(true) => "Starred",
        Change::Star(false) => "Unstarred",
        Change::Archive(true) => "Archived",
        Change::Archive(false) => "Brought back",
        Change::Rename(_) => "Renamed",
    };
    let mut out = cli.output();
    if cli.options.json {
        return Ok(out.json(&json::Session::new(session, Utc::now()))?);
    }
    out.put(PLAIN, format!("{done} "))?.put(ID, format::short_id(session.id))?;
    out.line(PLAIN, format!("  {}", format::title(&session)))?;
    Ok(out.finish()?)
}
