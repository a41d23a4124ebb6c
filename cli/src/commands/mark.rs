//! `annals star`, `unstar`, `rename`, `archive` and `unarchive`.

use annals_app::{App, format, json, sessions};
use annals_domain::curation::CurationChange;
use chrono::Utc;

use crate::{
    context::Cli,
    error::Result,
    term::style::{ID, PLAIN},
};

pub async fn run(cli: &Cli, app: &App, name: &str, change: CurationChange) -> Result {
    let (session, changed) = sessions::mark(app, name, std::slice::from_ref(&change)).await?;
    let done = match change {
        _ if !changed => "Nothing to change in",
        CurationChange::Star(true) => "Starred",
        CurationChange::Star(false) => "Unstarred",
        CurationChange::Archive(true) => "Archived",
        CurationChange::Archive(false) => "Brought back",
        CurationChange::Rename(_) => "Renamed",
    };
    let mut out = cli.output();
    if cli.options.json {
        return Ok(out.json(&json::Session::new(session, Utc::now()))?);
    }
    out.put(PLAIN, format!("{done} "))?.put(ID, format::short_id(session.id))?;
    out.line(PLAIN, format!("  {}", format::title(&session)))?;
    Ok(out.finish()?)
}
