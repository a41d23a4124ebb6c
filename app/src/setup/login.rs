//! The text of the systemd unit and of the launchd agent.

use annals_sources::Environment;

use super::invocation::{Annals, HOME_VARIABLE};
use crate::service::manager::Manager;

/// A file that lacks this is the person's own.
pub(super) const SIGNATURE: &str = "Written by `annals setup`, which may replace it.";

/// What a service manager would not pass on, and Annals needs to find agents, their history and its
/// database. Models' keys are left out on purpose.
const VARIABLES: [&str; 18] = [
    "PATH",
    "TZ",
    "ANNALS_DATABASE_URL",
    "ANNALS_PG_BIN",
    "ANNALS_PG_MIRROR",
    "ANNALS_PG_SHA256",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "APPDATA",
    "LOCALAPPDATA",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "COPILOT_HOME",
    "KIRO_HOME",
    "OPENCODE_DB",
    "VSCODE_PORTABLE",
    "AIDER_CHAT_HISTORY_FILE",
];

/// The definition of the service called `name`.
pub(super) fn definition(
    manager: Manager,
    name: &str,
    annals: &Annals,
    environment: &Environment,
) -> String {
    let home = (!annals.is_default_home).then_some((HOME_VARIABLE, annals.home.as_str()));
    let carried = VARIABLES.into_iter().filter_map(|name| {
        let value = environment.variables.get(name)?.to_str()?;
        (!value.is_empty() && !value.contains(char::is_control)).then_some((name, value))
    });
    let (command, variables) = (command(manager, &annals.program), home.into_iter().chain(carried));
    match manager {
        Manager::Systemd => unit(&command, variables),
        Manager::Launchd => property_list(name, &command, variables),
    }
}

/// The line of the definition that runs `program`.
pub(super) fn command(manager: Manager, program: &str) -> String {
    match manager {
        // systemd runs no program that has these in its path, but passes them in an argument.
        Manager::Systemd if program.contains(['"', '\'', '\\', '$']) => {
            let program = systemd_word(program).replace('$', "$$");
            format!(r#"ExecStart=/bin/sh -c "exec \"$$0\" service run" {program}"#)
        }
        Manager::Systemd => format!("ExecStart={} service run", systemd_word(program)),
        Manager::Launchd => format!(
            "<array><string>{}</string><string>service</string><string>run</string></array>",
            xml_text(program)
        ),
    }
}

fn unit<'a>(command: &str, variables: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let line =
        |(name, value)| format!("Environment={}\n", systemd_word(&format!("{name}={value}")));
    let variables = String::from_iter(variables.map(line));
    format!(
        "# {SIGNATURE}
[Unit]
Description=Annals, the flight recorder for AI coding agents

[Service]
{command}
{variables}Restart=on-failure
RestartSec=1
# Other commands may be using the database, which stops by itself once it is idle.
KillMode=process

[Install]
WantedBy=default.target
"
    )
}

fn property_list<'a>(
    label: &str,
    command: &str,
    variables: impl Iterator<Item = (&'a str, &'a str)>,
) -> String {
    let line =
        |(name, value)| format!("    <key>{name}</key><string>{}</string>\n", xml_text(value));
    let variables = String::from_iter(variables.map(line));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {SIGNATURE} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{label}</string>
  <key>ProgramArguments</key>
  {command}
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
"#
    )
}

fn systemd_word(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

fn xml_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
