//! `annals verify` and `annals seal`.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use annals_api::custody::Verified;
use annals_eventstore::{DeviceKey, Seal, Store};
use chrono::Utc;

use crate::{
    app::App,
    error::{Error, Result},
    term::{
        format::{self, count, counted},
        style::{BAD, GOOD, PLAIN},
        tell,
    },
};

/// Room for a million streams.
const MAX_SEAL_BYTES: u64 = 256 << 20;

pub async fn run(app: &App, store: &Store, seal_files: &[PathBuf]) -> Result {
    let seals = seal_files.iter().map(|file| read_seal(file)).collect::<Result<Vec<_>>>()?;
    let verdict = Verified::check(store, &seals).await?;
    let Verified { ok, events, erased, streams, faults } = &verdict;

    let mut out = app.output();
    let checked = format!("{} in {}", counted(events, "event"), counted(streams, "stream"));
    let written = if app.options.json {
        out.json(&verdict)
    } else if *ok {
        let erased = match erased {
            0 => String::new(),
            some => format!(", {} of them with erased content", count(some)),
        };
        let sealed = seals.iter().map(|seal| {
            let (events, at) = (counted(seal.events(), "event"), format::minute(seal.at, app.zone));
            format!("\nIt holds the {events} sealed at {at}.")
        });
        out.put(GOOD, "The log is intact")
            .and_then(|out| {
                out.line(PLAIN, format!(": {checked}{erased}.{}", String::from_iter(sealed)))
            })
            .and_then(|()| out.finish())
    } else {
        let lines: String = faults.iter().map(|fault| format!("{fault}\n")).collect();
        let found = counted(faults.len(), "fault");
        let advice = format!(
            "{found} among {checked}. `annals db restore FILE --replace` goes back to a backup."
        );
        out.put(BAD, lines).and_then(|out| out.line(PLAIN, advice)).and_then(|()| out.finish())
    };
    for (seal, file) in seals.iter().zip(seal_files) {
        if seal.public_key != key(app)?.public() {
            let (file, signer) = (file.display(), &seal.public_key);
            tell(format_args!(
                "note: {file} was not signed on this device, but by the key {signer:.64}."
            ));
        }
    }
    // A closed pipe must not turn a fault into success.
    if verdict.ok { Ok(written?) } else { Err(Error::FaultFound) }
}

pub async fn seal(app: &App, store: &Store) -> Result {
    if !store.verify().await?.faults.is_empty() {
        let verify = app.command("verify");
        return Err(Error::Failed(format!(
            "the log has faults, so it was not sealed. {verify} lists them"
        )));
    }
    let seal = store.seal(app.device()?, &key(app)?, Utc::now()).await?;
    app.output().json(&seal)?;
    tell(format_args!(
        "Sealed {}. Keep this away from the database, and check with {}.",
        counted(seal.events(), "event"),
        app.command("verify --seal FILE"),
    ));
    Ok(())
}

pub fn key(app: &App) -> Result<DeviceKey> {
    Ok(DeviceKey::new(&annals_config::device_key(&app.paths)?))
}

fn read_seal(file: &Path) -> Result<Seal> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(MAX_SEAL_BYTES).read_to_end(&mut bytes))
        .map_err(|cause| {
            Error::Failed(format!("cannot read {}: {cause}. Check the path", file.display()))
        })?;
    Seal::parse(&annals_domain::text::decode(&bytes))
        .map_err(|problem| Error::Failed(format!("{}: {problem}", file.display())))
}
