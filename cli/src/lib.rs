//! The command line: it parses arguments, calls `annals_app` and prints the result.

mod args;
mod browser;
mod commands;
mod context;
mod error;
mod fast_path;
mod logging;
mod stops;
mod term;

use std::process::ExitCode;

use tokio::runtime::Builder;

use crate::error::Error;

/// Runs the command that the process was started with.
pub fn main(pages: &'static dyn annals_api::Pages) -> ExitCode {
    if let Some(status) = fast_path::run() {
        return status;
    }
    let arguments = args::parse();
    logging::start(commands::team::logs_as_json(&arguments));
    annals_cluster::install_cryptography();
    let mut runtime = match commands::is_one_task(&arguments) {
        true => Builder::new_current_thread(),
        false => Builder::new_multi_thread(),
    };
    let runtime = runtime.worker_threads(2).enable_all().build();
    let failed = |cause| Error::Failed(format!("cannot start: {cause}"));
    let outcome = runtime.map_err(failed).and_then(|runtime| {
        let outcome = runtime.block_on(commands::run(arguments, pages));
        // After a failure, reading threads may still be in the middle of a large file.
        runtime.shutdown_background();
        outcome
    });
    outcome.map_or_else(Error::report, |()| ExitCode::SUCCESS)
}
