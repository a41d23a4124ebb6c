//! Takes an alert to the desktop, a command or a webhook.

use std::{process::Stdio, sync::Arc, time::Duration};

use annals_config::{AlertSettings, Settings, is_loopback};
use reqwest::{StatusCode, Url, redirect::Policy};
use tokio::{io::AsyncWriteExt, process::Command, sync::oneshot};

use super::Alert;
use crate::{Home, http};

const TIMEOUT: Duration = Duration::from_secs(30);
/// More than this at once would only bury each other.
const MAX_ON_DESKTOP: usize = 5;

/// Shows the alerts and runs the command for each, in the background. Neither is tried again.
pub(super) fn on_this_machine(settings: &AlertSettings, alerts: &[&Alert], is_at_desk: bool) {
    let (settings, alerts) = (settings.clone(), Vec::from_iter(alerts.iter().copied().cloned()));
    tokio::spawn(async move {
        for alert in alerts.iter().filter(|_| settings.desktop && is_at_desk).take(MAX_ON_DESKTOP) {
            // A server without a desktop is no fault.
            let _ = desktop(alert).await;
        }
        for (alert, line) in alerts.iter().filter_map(|it| Some((it, settings.command.as_ref()?))) {
            if let Err(problem) = command(line, alert).await {
                tracing::warn!("alerts.command {problem}");
            }
        }
    });
}

/// Posts `alert` to the webhook, if there is one, and says whether that is `done` with.
pub(super) async fn post(
    settings: Settings,
    alert: Alert,
    home: Arc<Home>,
    done: oneshot::Sender<bool>,
) {
    let outcome = match &settings.alerts.webhook {
        Some(url) if !is_offline(&settings, url) => webhook(url, &alert).await,
        _ => Ok(()),
    };
    if let Err(failure) = &outcome {
        home.warn(format_args!("alerts.webhook {}", failure.problem));
    }
    let _ = done.send(outcome.err().is_none_or(|failure| !failure.may_pass));
}

/// Takes `alert` to each place in turn, and says what went wrong at each.
pub(super) async fn everywhere(
    settings: &Settings,
    alert: &Alert,
) -> Vec<(&'static str, Result<(), String>)> {
    let mut outcomes = Vec::new();
    if settings.alerts.desktop {
        outcomes.push(("desktop", desktop(alert).await));
    }
    if let Some(line) = &settings.alerts.command {
        outcomes.push(("command", command(line, alert).await));
    }
    if let Some(url) = &settings.alerts.webhook {
        let outcome = match is_offline(settings, url) {
            true => Err("is not used in offline mode".into()),
            false => webhook(url, alert).await.map_err(|failure| failure.problem),
        };
        outcomes.push(("webhook", outcome));
    }
    outcomes
}

fn is_offline(settings: &Settings, url: &Url) -> bool {
    settings.offline_mode && !is_loopback(url)
}

async fn desktop(Alert { title, body, .. }: &Alert) -> Result<(), String> {
    let mut notifier;
    if cfg!(target_os = "macos") {
        // As arguments, the texts cannot be taken for script.
        let show = "display notification (item 2 of argv) with title (item 1 of argv)";
        notifier = Command::new("osascript");
        notifier.args(["-e", "on run argv", "-e", show, "-e", "end run", "--", title, body]);
    } else {
        // Desktops read the body as markup, and notify-send expands its backslashes.
        let body = body
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('\\', r"\\");
        notifier = Command::new("notify-send");
        notifier.args(["--app-name=Annals", "--", title, &body]);
    }
    run(notifier, b"").await
}

async fn command(line: &str, alert: &Alert) -> Result<(), String> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]).env("ANNALS_ALERT_KIND", alert.kind.name());
    shell.env("ANNALS_ALERT_TITLE", &alert.title).env("ANNALS_ALERT_BODY", &alert.body);
    run(shell, format!("{}\n", serde_json::json!(alert)).as_bytes()).await
}

async fn run(mut program: Command, input: &[u8]) -> Result<(), String> {
    let name = program.as_std().get_program().to_string_lossy().into_owned();
    program.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = program.spawn().map_err(|cause| format!("could not start {name}: {cause}"))?;
    if let Some(mut stdin) = child.stdin.take() {
        // It need not read its input.
        let _ = stdin.write_all(input).await;
    }
    match tokio::time::timeout(TIMEOUT, child.wait()).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(format!("failed with {status}")),
        Ok(Err(cause)) => Err(format!("failed: {cause}")),
        Err(_) => Err(format!("was stopped after {} s", TIMEOUT.as_secs())),
    }
}

struct PostFailure {
    /// Without the address, which is often a secret.
    problem: String,
    may_pass: bool,
}

async fn webhook(url: &Url, alert: &Alert) -> Result<(), PostFailure> {
    let unreachable = |problem| PostFailure {
        problem: format!("could not be reached: {problem}"),
        may_pass: true,
    };
    let client =
        http::client_for(url, TIMEOUT).map_err(unreachable)?.redirect(Policy::none()).build();
    let sent = async { client?.post(url.clone()).json(alert).send().await }.await;
    match sent.map_err(|error| unreachable(http::cause(error.without_url())))?.status() {
        status if status.is_success() => Ok(()),
        status => Err(PostFailure {
            problem: format!("answered {status}"),
            may_pass: status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
        }),
    }
}
