//! `annals forget` and `annals redact`.

use std::io::{self, IsTerminal, Read};

use annals_api::erasure::{Erased, ServerCopy};
use annals_eventstore::{Erasure, Store};
use annals_projections::{
    erasure::{self, Reach, SecretError},
    sessions,
};
use clap::Args;

use crate::{
    app::App,
    args::SESSION_HELP,
    error::{Error, Result},
    stops::Stops,
    term::{
        format::{self, counted},
        style::{FAINT, PLAIN},
        tell, warn,
    },
};

const MAX_INPUT_BYTES: u64 = 64 << 10;

#[derive(Debug, Args)]
pub struct Forget {
    #[arg(help = SESSION_HELP)]
    session: String,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

#[derive(Debug, Args)]
pub struct Redact {
    /// The id that `annals audit secrets` lists, or the secret itself. Left out, the secret is read
    /// from standard input, which keeps it out of your shell's history
    secret: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub async fn forget(app: &App, store: &Store, Forget { session, yes }: &Forget) -> Result {
    let session = app.session(store, session).await?;
    let Reach { sessions: family, forks } = erasure::reach(store, session.id).await?;
    let name = format::short_id(session.id);
    let with = match family.len() - 1 {
        0 => String::new(),
        sub_agents => format!(" and its {}", counted(sub_agents, "sub-agent")),
    };
    if !yes {
        let title = format::title(&session);
        tell(format_args!("This erases everything written in session {name}{with}: {title}"));
        for fork in sessions::cards(store, &forks).await? {
            let (name, title) = (format::short_id(fork.id), format::title(&fork));
            tell(format_args!("  and what session {name} inherited from it: {title}"));
        }
        confirm()?;
    }
    let erased = erase(app, store, &Erasure::Session(session.id)).await?;
    let mut said = match erased.events {
        0 => format!("Session {name} was already forgotten."),
        events => format!("Forgot session {name}{with}: {} erased.", counted(events, "event")),
    };
    for fork in &erased.forks {
        said += &format!("\nSession {} lost what it had inherited.", format::short_id(*fork));
    }
    report(app, &said, &erased)
}

pub async fn redact(app: &App, store: &Store, Redact { secret, yes }: &Redact) -> Result {
    let (given, may_be_id) = match secret.as_deref() {
        None | Some("-") => (read_secret()?, false),
        Some(given) => (given.into(), true),
    };
    let pieces = erasure::pieces(store, &given, may_be_id).await.map_err(|error| match error {
        SecretError::Store(error) => error.into(),
        refusal => Error::Usage(refusal.to_string()),
    })?;
    if !yes {
        let found = store.find_secret(app.device()?, &pieces).await?;
        tell(format_args!(
            "It is in {} of {}, and in {}. This erases it there, and keeps it from being stored again.",
            counted(found.events, "event"),
            counted(found.sessions.len(), "session"),
            counted(found.originals, "kept file"),
        ));
        confirm()?;
    }
    let erased = erase(app, store, &store.erasure_of(&pieces).await?).await?;
    let said = match erased.events {
        0 => "No event holds it, and it will be kept out from now on.".into(),
        events => {
            let sessions = counted(erased.sessions.len(), "session");
            format!("Erased it from {} of {sessions}.", counted(events, "event"))
        }
    };
    report(app, &said, &erased)
}

fn read_secret() -> Result<String> {
    let (stdin, mut secret) = (io::stdin(), String::new());
    let read = if stdin.is_terminal() {
        tell("The secret:");
        stdin.read_line(&mut secret)
    } else {
        stdin.take(MAX_INPUT_BYTES).read_to_string(&mut secret)
    };
    read.map_err(|cause| {
        Error::Usage(format!("cannot read the secret: {cause}. Give it as text"))
    })?;
    Ok(secret)
}

fn confirm() -> Result {
    crate::term::confirm(false, "It cannot be undone. Go ahead?", "nothing was erased")
}

async fn erase(app: &App, store: &Store, erasure: &Erasure) -> Result<Erased> {
    const LATER: &str = "The next annals command finishes the erasure";
    let eraser = app.eraser(store)?;
    let begun = eraser.begin(erasure).await?;
    let mut stops = Stops::listen()?;
    tokio::select! {
        erased = begun.finish() => erased.map_err(|error| Error::Failed(format!("{error}. {LATER}"))),
        () = stops.next() => Err(Error::Failed(format!("interrupted. {LATER}"))),
    }
}

/// Finishes the erasures that were left unfinished. A failure is told, and stops no other command.
pub async fn finish_leftovers(app: &App, store: &Store) {
    let finished = async {
        // Every command comes through here, and nearly always finds nothing.
        if store.unfinished_erasures().await?.is_empty() {
            return Ok(None);
        }
        Ok::<_, Error>(app.eraser(store)?.finish_leftovers().await?)
    };
    match finished.await {
        Ok(erased) => erased.iter().for_each(tell_of_leftovers),
        Err(Error::Failed(cause) | Error::Usage(cause)) => {
            warn(format!("an erasure is not finished: {cause}"));
        }
        Err(_) => {}
    }
}

pub fn tell_of_leftovers(erased: &Erased) {
    tell(match erased.reclaimed {
        true => "Finished an erasure that was begun earlier.",
        false => "An erasure that was begun earlier is not finished.",
    });
    tell_what_remains(erased);
}

fn tell_what_remains(erased: &Erased) {
    erased.warning.iter().for_each(warn);
    match &erased.server {
        Some(ServerCopy { erased: true, message }) => tell(message),
        Some(ServerCopy { erased: false, message }) => warn(message),
        None => {}
    }
}

fn report(app: &App, said: &str, erased: &Erased) -> Result {
    let mut out = app.output();
    if app.options.json {
        out.json(erased)?;
    } else {
        out.line(PLAIN, said)?;
        if !erased.vendor_files.is_empty() {
            out.line(PLAIN, "The agents' own files still hold it. Annals leaves them to you:")?;
            erased.vendor_files.iter().try_for_each(|path| out.line(PLAIN, format!("  {path}")))?;
        }
        out.line(FAINT, "Backups and exports made earlier are not changed.")?;
        out.finish()?;
    }
    tell_what_remains(erased);
    if erased.reclaimed { Ok(()) } else { Err(Error::FaultFound) }
}
