//! Manual pages and completions, made from the definitions of the arguments.

use std::{fs, path::PathBuf};

use clap::{
    Command, CommandFactory,
    builder::{Resettable, Str},
};

use crate::{
    args::Arguments,
    error::{Error, Result},
    term::{Output, style::PLAIN},
};

pub(super) fn completions(shell: clap_complete::Shell, mut out: Output) -> Result {
    let mut script = Vec::new();
    // Names are borrowed for good, and the process is about to end.
    let all = Box::leak(Box::new(Arguments::command()));
    clap_complete::generate(shell, &mut visible(all), "annals", &mut script);
    out.put(PLAIN, String::from_utf8_lossy(&script))?;
    Ok(out.finish()?)
}

/// `command` without those that only Annals itself runs, which the generator would offer too.
fn visible(command: &'static Command) -> Command {
    let subcommands = command.get_subcommands().filter(|it| !it.is_hide_set()).map(visible);
    Command::new(command.get_name())
        .version(Resettable::from(command.get_version().map(Str::from)))
        .about(command.get_about().cloned().unwrap_or_default())
        .visible_aliases(command.get_visible_aliases())
        .args(command.get_arguments())
        .groups(command.get_groups())
        .subcommands(subcommands)
}

pub(super) fn man(folder: Option<PathBuf>, mut out: Output) -> Result {
    let mut text = Vec::new();
    match folder {
        None => clap_mangen::Man::new(Arguments::command()).render(&mut text)?,
        Some(folder) => {
            let written = fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Arguments::command(), &folder));
            written.map_err(|cause| {
                Error::Failed(format!(
                    "cannot write to {}: {cause}. Choose another folder",
                    folder.display()
                ))
            })?;
        }
    }
    out.put(PLAIN, String::from_utf8_lossy(&text))?;
    Ok(out.finish()?)
}
