//! `annals import`, when it is given bundles.

use std::{
    fs::File,
    io::{BufReader, Read},
    path::{Path, PathBuf},
};

use annals_app::{
    bundles::{self, Bundle},
    format::{counted, short_id},
};

use crate::{
    context::Cli,
    error::{Error, Result},
    term::style::PLAIN,
};

/// Imports `paths` if they are bundles, and says whether they were.
pub async fn import(cli: &Cli, paths: &[PathBuf]) -> Result<bool> {
    let Some(first) = paths.iter().find(|path| is_bundle(path)) else { return Ok(false) };
    if let Some(other) = paths.iter().find(|path| !is_bundle(path)) {
        let (first, other) = (first.display(), other.display());
        return Err(Error::Usage(format!(
            "{first} is a bundle and {other} is not. Import them one after the other"
        )));
    }
    let (app, mut bundles) = (cli.open().await?, Vec::new());
    for path in paths {
        let failed = |problem: String| Error::Failed(format!("{}: {problem}", path.display()));
        let mut file = BufReader::new(File::open(path).map_err(|it| failed(it.to_string()))?);
        bundles.push(bundles::import(&app, &mut file).await.map_err(|it| failed(it.message))?);
    }
    let mut out = cli.output();
    if cli.options.json {
        let events: usize = bundles.iter().map(|bundle| bundle.events).sum();
        out.json(&serde_json::json!({ "files": paths.len(), "events": events, "problems": [], "bundles": bundles }))?;
        return Ok(true);
    }
    for Bundle { sessions, events, public_key, masked } in &bundles {
        let (name, events) = (short_id(sessions[0]), counted(events, "new event"));
        let masked = if *masked { ", with secrets masked" } else { "" };
        out.line(PLAIN, format!("Session {name}: {events}{masked}."))?;
        out.line(
            PLAIN,
            format!("The signature holds. Its sender can confirm the key: {public_key}"),
        )?;
    }
    out.finish()?;
    Ok(true)
}

fn is_bundle(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
        && bundles::is_bundle(&start)
}
