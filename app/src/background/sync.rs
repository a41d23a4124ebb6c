//! Syncs for as long as `annals` serves.

use std::time::{Duration, Instant};

use annals_diagnostics::Monitor;
use annals_sync::{
    Error,
    client::{self, SyncScope},
};

use crate::{
    App,
    format::{counted, has_ended},
    sharing,
};

/// How often to look whether there is anything to send.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const SIGNED_OUT_PAUSE: Duration = Duration::from_secs(3);
/// How often to ask the server for what other machines have sent.
const ASK_EVERY: Duration = Duration::from_secs(10);
/// Cards also change by the clock, and by choices made elsewhere.
const SHARE_EVERY: Duration = Duration::from_secs(60);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(300);

pub(super) async fn keep_syncing(app: App, monitor: Monitor) {
    let Ok(client) = sharing::client_of(&app) else { return };
    let (mut synced, mut asked, mut shared) = (None, Instant::now(), Instant::now());
    let (mut retry, mut complaint, mut waiting) = (None::<Duration>, None, 0);
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let Ok(account) = client::account(&app.home.paths) else {
            tokio::time::sleep(SIGNED_OUT_PAUSE).await;
            continue;
        };
        let state = (account, app.log.head().await.ok());
        let has_changed = synced.as_ref() != Some(&state);
        // A new token or a new choice ends the wait; new history does not.
        let is_news = synced.as_ref().is_none_or(|(account, _)| *account != state.0)
            || has_changed && retry.is_none();
        if !is_news && asked.elapsed() < retry.unwrap_or(ASK_EVERY) {
            continue;
        }
        monitor.wait_below_soft_limit().await;
        let is_due = has_changed || retry.is_some() || shared.elapsed() > SHARE_EVERY;
        let started = Instant::now();
        let effort = if is_due { SyncScope::Sharing } else { SyncScope::History };
        let has_failed = |outcome: &Result<_, _>| !matches!(outcome, Ok(_) | Err(Error::Offline));
        match annals_diagnostics::measured_request("sync", client.round(effort, |_| ()), has_failed)
            .await
        {
            Ok(round) => {
                if std::mem::replace(&mut waiting, round.waiting) < round.waiting {
                    app.home.notice(format_args!(
                        "{} for a replay to answer, on the Sharing page or with `annals requests`.",
                        counted(waiting, "request")
                    ));
                }
                if !round.ended.is_empty() {
                    app.home.notice(has_ended(&round.ended));
                }
                (retry, complaint) = (None, None);
                shared = if is_due { started } else { shared };
            }
            Err(Error::Offline | Error::NotSignedIn) => retry = Some(ASK_EVERY),
            Err(error) => {
                let longer = if error.is_transient() {
                    retry.map_or(FIRST_RETRY, |last| last * 2)
                } else {
                    LAST_RETRY
                };
                // Unevenly, so that machines do not all come back to a server at the same moment.
                retry = Some(longer.min(LAST_RETRY).mul_f64(1.0 - fastrand::f64() / 4.0));
                if complaint.replace(error.to_string()) != complaint {
                    app.home.notice(format_args!(
                        "warning: sync failed, and will be tried again: {error}"
                    ));
                }
            }
        }
        (synced, asked) = (Some(state), Instant::now());
        // A busy agent must not keep a large history's cards being made again all the time.
        tokio::time::sleep((started.elapsed() * 4).min(ASK_EVERY)).await;
    }
}
