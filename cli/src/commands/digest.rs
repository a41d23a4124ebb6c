//! `annals digest`.

use annals_app::{App, Filters, digest::digest};
use clap::{Args, ValueEnum};

use crate::{
    context::Cli,
    error::Result,
    term::{
        style::{FAINT, ID, PLAIN, STRONG},
        tell,
    },
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// How to write it
    #[arg(long, short, ignore_case = true, default_value = "text")]
    format: TextFormat,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum TextFormat {
    /// For a terminal
    Text,
    /// To paste elsewhere
    #[value(alias = "md")]
    Markdown,
}

pub async fn run(cli: &Cli, app: &App, given: &Arguments) -> Result {
    let (digest, zone) = (digest(app, &given.filters).await?, cli.home.zone);
    if cli.options.json {
        return Ok(cli.output().json(&digest)?);
    }
    if digest.projects.is_empty() {
        tell(format_args!(
            "No session was active from {}. Try an earlier --since.",
            digest.period(zone)
        ));
        return Ok(());
    }
    let mut out = cli.output().paged();
    if given.format == TextFormat::Markdown {
        out.put(PLAIN, digest.markdown(zone))?;
        return Ok(out.finish()?);
    }
    out.put(STRONG, digest.period(zone))?.line(FAINT, format!("  {}", digest.cost.summary()))?;
    for project in &digest.projects {
        out.put(STRONG, format!("\n{}", project.name))?
            .line(FAINT, format!("  {}", project.summary()))?;
        for (heading, lines) in project.lists() {
            out.line(FAINT, format!("  {heading}"))?;
            for (id, line) in lines {
                out.put(ID, format!("    {id:8}  "))?.line(PLAIN, line)?;
            }
        }
    }
    Ok(out.finish()?)
}
