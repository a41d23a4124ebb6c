//! The loop that finishes erasures which other processes left, or other machines asked for.

use std::time::Duration;

use annals_api::erasure::Eraser;

use crate::commands::erase::tell_of_leftovers;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(60);

pub async fn finish_erasures(eraser: Eraser) {
    let mut pause = LOOK_EVERY;
    loop {
        let has_failed = match eraser.finish_leftovers().await {
            Ok(None) => false,
            Ok(Some(erased)) => {
                if erased.reclaimed || pause == LOOK_EVERY {
                    tell_of_leftovers(&erased);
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
