//! Manual pages and completions, made from the definitions of the arguments.

use std::{fs, path::PathBuf};

use clap::CommandFactory;

use crate::{
    args::Arguments,
    error::{Error, Result},
    term::{Output, style::PLAIN},
};

pub(super) fn completions(shell: clap_complete::Shell, mut out: Output) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "annals", &mut script);
    out.put(PLAIN, String::from_utf8_lossy(&script))?;
    Ok(out.finish()?)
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
