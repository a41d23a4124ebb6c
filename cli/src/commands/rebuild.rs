//! `annals rebuild`.

use std::time::Instant;

use annals_app::{
    App,
    database::{self, Projection},
    format::counted,
};

use crate::{context::Cli, error::Result};

pub async fn run(cli: &Cli, app: &App, only: Option<Projection>) -> Result {
    let started = Instant::now();
    let projections = only.map_or_else(|| Projection::ALL.to_vec(), |one| vec![one]);
    let events = database::rebuild(app, &projections).await?;
    let names = Vec::from_iter(projections.into_iter().map(Projection::name));
    let (all, seconds) = (counted(events, "event"), started.elapsed().as_secs_f64());
    let said = format!("Rebuilt {} from {all} in {seconds:.1} s.", names.join(", "));
    cli.say(&serde_json::json!({ "projections": names, "events": events }), said)
}
