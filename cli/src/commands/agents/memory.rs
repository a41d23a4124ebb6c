//! `annals memory`.

use std::{
    fs,
    path::{Path, PathBuf},
    process,
};

use annals_agents::{memory::Memory, project_root};
use annals_api::unattended::{Origin, remembered};
use serde_json::json;

use super::{real_folder, refuse_agents};
use crate::{
    app::{App, variable},
    error::{Error, Result},
    term::{
        format,
        style::{FAINT, PLAIN, STRONG},
        tell,
    },
};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The project, if not the one around this folder
    #[arg(short = 'C', long, global = true)]
    folder: Option<PathBuf>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Show each memory, with the session and step that it came from
    List,
    /// Print the path of the Markdown file that holds them
    Path,
    /// Open that file in $VISUAL or $EDITOR
    Edit,
}

pub async fn run(app: &App, Arguments { command, folder }: Arguments) -> Result {
    let real = real_folder(folder.as_deref().unwrap_or(Path::new(".")))?;
    let memory = Memory::of(&app.paths, &project_root(&real));
    let (file, mut out) = (memory.file(), app.output());
    match command.unwrap_or(Command::List) {
        Command::List => return list(app, &memory).await,
        Command::Edit => edit(app, &file)?,
        Command::Path if !app.options.json => out.line(PLAIN, file.to_string_lossy())?,
        Command::Path => {}
    }
    if app.options.json {
        return Ok(
            out.json(&json!({"path": file.to_string_lossy(), "entries": memory.entries().len()}))?
        );
    }
    Ok(out.finish()?)
}

async fn list(app: &App, memory: &Memory) -> Result {
    let database = app.open().await?;
    annals_projections::catch_up(&database.store).await?;
    let (entries, mut out) = (remembered(&database.store, memory).await?, app.output().paged());
    if app.options.json {
        return Ok(out.json(&entries)?);
    }
    let place = |it: &Origin| match it.step {
        Some(step) => format!("{} step {step}", format::short_id(it.session)),
        None => format::short_id(it.session),
    };
    for entry in &entries {
        let places = Vec::from_iter(entry.sources.iter().map(place)).join(", ");
        out.put(PLAIN, format!("- {}", entry.text))?
            .line(FAINT, format!("  ({})", if places.is_empty() { "your own" } else { &places }))?;
    }
    let state = memory.state();
    if !state.is_empty() {
        out.line(STRONG, "\nWhere things stand")?;
        out.line(PLAIN, annals_projections::known_secrets(&database.store).await?.mask(&state))?;
    }
    out.finish()?;
    if entries.is_empty() {
        tell(
            "Nothing is remembered of this project yet. `annals memory edit` adds to it: each line that starts with `- ` is one memory.",
        );
    }
    Ok(())
}

fn edit(app: &App, file: &Path) -> Result {
    refuse_agents("edit the memory")?;
    app.paths.create()?;
    file.parent().map(fs::create_dir_all).transpose().map_err(|cause| {
        Error::Failed(format!("cannot make the folder of {}: {cause}", file.display()))
    })?;
    let editor = variable("VISUAL").or(variable("EDITOR")).unwrap_or_else(|| "vi".into());
    let fault = match editing(&editor).arg(file).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(cause) => cause.to_string(),
    };
    Err(Error::Failed(format!(
        "the editor `{editor}` failed ({fault}). Set EDITOR, or open {} yourself",
        file.display()
    )))
}

/// By way of the shell, as git does, so that the variable can hold options and quotes.
#[cfg(unix)]
fn editing(editor: &str) -> process::Command {
    let mut command = process::Command::new("/bin/sh");
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]);
    command
}

#[cfg(not(unix))]
fn editing(editor: &str) -> process::Command {
    process::Command::new(editor)
}
