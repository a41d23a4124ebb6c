//! `annals memory`.

use std::{
    fs,
    path::{Path, PathBuf},
    process,
};

use annals_agents::{memory::Memory, project_root};
use annals_app::{format, memory, variable};
use serde_json::json;

use super::{real_folder, refuse_agents};
use crate::{
    context::Cli,
    error::{Error, Result},
    term::{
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

pub async fn run(cli: &Cli, Arguments { command, folder }: Arguments) -> Result {
    let real = real_folder(folder.as_deref().unwrap_or(Path::new(".")))?;
    let memory = Memory::of(&cli.home.paths, &project_root(&real));
    let (file, mut out) = (memory.file(), cli.output());
    match command.unwrap_or(Command::List) {
        Command::List => return list(cli, &memory).await,
        Command::Edit => edit(cli, &file)?,
        Command::Path if !cli.options.json => out.line(PLAIN, file.to_string_lossy())?,
        Command::Path => {}
    }
    if cli.options.json {
        return Ok(
            out.json(&json!({"path": file.to_string_lossy(), "entries": memory.entries().len()}))?
        );
    }
    Ok(out.finish()?)
}

async fn list(cli: &Cli, memory: &Memory) -> Result {
    let (entries, state) = memory::read(&cli.open().await?, memory).await?;
    let mut out = cli.output().paged();
    if cli.options.json {
        return Ok(out.json(&entries)?);
    }
    let place = |it: &memory::MemorySource| match it.step {
        Some(step) => format!("{} step {step}", format::short_id(it.session)),
        None => format::short_id(it.session),
    };
    for entry in &entries {
        let places = Vec::from_iter(entry.sources.iter().map(place)).join(", ");
        out.put(PLAIN, format!("- {}", entry.text))?
            .line(FAINT, format!("  ({})", if places.is_empty() { "your own" } else { &places }))?;
    }
    if !state.is_empty() {
        out.line(STRONG, "\nWhere things stand")?;
        out.line(PLAIN, state)?;
    }
    out.finish()?;
    if entries.is_empty() {
        tell(
            "Nothing is remembered of this project yet. `annals memory edit` adds to it: each line that starts with `- ` is one memory.",
        );
    }
    Ok(())
}

fn edit(cli: &Cli, file: &Path) -> Result {
    refuse_agents("edit the memory")?;
    cli.home.paths.create()?;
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
fn editing(editor: &str) -> process::Command {
    let mut command = process::Command::new("/bin/sh");
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]);
    command
}
