//! `annals cat`.

use std::env;

use annals_app::{
    App,
    files::{self, Certainty, FileVersionQuery},
    format, sessions,
};
use annals_domain::StepNumber;

use crate::{
    args::SESSION_HELP,
    context::Cli,
    error::{Error, Result},
    term::{style::PLAIN, tell, tell_if_masked},
};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[arg(help = SESSION_HELP)]
    session: String,
    /// The file's path, or the end of it
    file: String,
    /// As it was after this step, and not the last; 0 is before the first
    #[arg(long, value_name = "N")]
    step: Option<u32>,
    /// Do not mask secrets
    #[arg(long)]
    reveal: bool,
}

pub async fn run(cli: &Cli, app: &App, given: &Arguments) -> Result {
    let session = &given.session;
    let here = env::current_dir().ok();
    let wanted = FileVersionQuery {
        file: &given.file,
        here: here.as_deref().and_then(|folder| folder.to_str()),
        step: given.step.map(|step| StepNumber(step.into())),
        reveal: given.reveal,
    };
    let version = files::version(app, session, wanted).await?;
    if cli.options.json {
        cli.output().json(&version)?;
    } else if let Some(text) = &version.text {
        super::print(cli, [(PLAIN, text.as_str())])?;
    }
    tell_if_masked(version.masked);

    let (path, step, reason) = (&version.path, version.step, version.reason.unwrap_or_default());
    if version.certainty == Certainty::Unconfirmed {
        tell(format_args!("warning: not confirmed: {reason}."));
    }
    if version.certainty == Certainty::Unknown {
        let id = format::short_id(sessions::find(app, session).await?);
        let mut message = format!("the record cannot give {path} at step {step}: {reason}.");
        if let Some(known) = version.last_known_step {
            let command = cli.home.command(&format!("cat {id} {} --step {known}", given.file));
            message += &format!("\n{command} gives it as last known.");
        }
        if !version.changes.is_empty() {
            message += &format!(
                "\n{} gives the changes that were recorded.",
                cli.home.command(&format!("diff {id}"))
            );
        }
        return Err(Error::Failed(message));
    }
    version.text.map(drop).ok_or_else(|| {
        Error::Failed(format!("{path} does not exist at step {step}. Choose another with --step"))
    })
}
