//! `annals verify` and `annals seal`.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use annals_app::{
    App,
    format::{self, count, counted},
    proof::{self, Seal, Verified},
};

use crate::{
    context::Cli,
    error::{Error, Result},
    term::{
        style::{BAD, GOOD, PLAIN},
        tell,
    },
};

/// Room for a million streams.
const MAX_SEAL_BYTES: u64 = 256 << 20;

pub async fn run(cli: &Cli, app: &App, seal_files: &[PathBuf]) -> Result {
    let seals = seal_files.iter().map(|file| read_seal(file)).collect::<Result<Vec<_>>>()?;
    let verdict = proof::verify(app, &seals).await?;
    let Verified { ok, events, erased, streams, faults } = &verdict;

    let mut out = cli.output();
    let checked = format!("{} in {}", counted(events, "event"), counted(streams, "stream"));
    let written = if cli.options.json {
        out.json(&verdict)
    } else if *ok {
        let erased = match erased {
            0 => String::new(),
            some => format!(", {} of them with erased content", count(some)),
        };
        let sealed = seals.iter().map(|seal| {
            let (events, at) =
                (counted(seal.events(), "event"), format::minute(seal.at, cli.home.zone));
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
        if seal.public_key != cli.home.public_key()? {
            let (file, signer) = (file.display(), &seal.public_key);
            tell(format_args!(
                "note: {file} was not signed on this device, but by the key {signer:.64}."
            ));
        }
    }
    // A closed pipe must not turn a fault into success.
    if verdict.ok { Ok(written?) } else { Err(Error::AlreadyReported) }
}

pub async fn seal(cli: &Cli, app: &App) -> Result {
    let seal = proof::seal(app).await?;
    cli.output().json(&seal)?;
    tell(format_args!(
        "Sealed {}. Keep this away from the database, and check with {}.",
        counted(seal.events(), "event"),
        cli.home.command("verify --seal FILE"),
    ));
    Ok(())
}

pub(super) fn read_seal(file: &Path) -> Result<Seal> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(MAX_SEAL_BYTES).read_to_end(&mut bytes))
        .map_err(|cause| {
            Error::Failed(format!("cannot read {}: {cause}. Check the path", file.display()))
        })?;
    Seal::parse(&annals_domain::text::decode(&bytes))
        .map_err(|problem| Error::Failed(format!("{}: {problem}", file.display())))
}
