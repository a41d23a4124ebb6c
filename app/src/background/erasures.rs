//! The loop that finishes erasures which other processes left, or other machines asked for.

use std::time::Duration;

use crate::{
    App,
    erasure::{self, Eraser},
};

const LOOK_EVERY: Duration = Duration::from_secs(5);
const MAX_PAUSE: Duration = Duration::from_secs(60);

pub(super) async fn keep_finishing(app: App, eraser: Eraser) {
    let mut pause = LOOK_EVERY;
    loop {
        let has_failed = match eraser.finish_leftovers().await {
            Ok(None) => false,
            Ok(Some(erased)) => {
                if erased.reclaimed || pause == LOOK_EVERY {
                    erasure::report_interrupted(&app.home, &erased);
                }
                !erased.reclaimed
            }
            // A database that is away is the projector's to report.
            Err(error) => {
                tracing::info!(%error, "unfinished erasures could not be finished");
                true
            }
        };
        pause = if has_failed { MAX_PAUSE.min(pause * 2) } else { LOOK_EVERY };
        tokio::time::sleep(pause).await;
    }
}
