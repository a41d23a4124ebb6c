//! The commands that an agent runs again and again, and waits for. They start before the tree of
//! commands, the async runtime and the settings, which would take longer than they do.

use std::{env, process::ExitCode};

use clap::{Args, Command};

use crate::{
    commands::{hook, statusline},
    error::Error,
};

/// Runs the process's command, if it is one of these.
pub fn run() -> Option<ExitCode> {
    match env::args_os().nth(1)?.to_str()? {
        "statusline" => statusline::run(&arguments()?),
        "hook" => {
            return Some(
                hook::run(&arguments()?).map_or_else(Error::report, |()| ExitCode::SUCCESS),
            );
        }
        _ => return None,
    }
    Some(ExitCode::SUCCESS)
}

/// The command's own arguments. Help, global options and mistakes are left to the whole tree.
fn arguments<T: Args>() -> Option<T> {
    let matches = T::augment_args(Command::new("")).try_get_matches_from(env::args_os().skip(1));
    T::from_arg_matches(&matches.ok()?).ok()
}
