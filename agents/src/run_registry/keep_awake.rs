//! Keeps the machine from sleeping.

use std::process::Stdio;

use annals_sources::Environment;
use tokio::process::{Child, Command};

/// The machine stays awake until the child is dropped or Annals dies. Either closes the input of
/// `cat`, which the inhibitor waits for.
pub(crate) fn inhibit_sleep(environment: &Environment) -> Result<Child, String> {
    let (program, options) = match cfg!(target_os = "macos") {
        true => ("caffeinate", &["-i"][..]),
        false => (
            "systemd-inhibit",
            &["--what=idle:sleep", "--who=Annals", "--why=An agent is working"][..],
        ),
    };
    let mut command = Command::new(program);
    command.args(options).arg("cat").env_clear().envs(&environment.variables);
    let started = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    started.map_err(|cause| {
        format!("The machine is not kept awake: {program} could not be started ({cause}).")
    })
}
