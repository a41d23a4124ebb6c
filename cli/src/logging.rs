//! Where `tracing` goes.

use tracing::Level;

/// A server logs JSON lines from `info` up. Otherwise nothing is logged unless `ANNALS_LOG` asks.
pub fn start(as_json: bool) {
    let asked = crate::app::variable("ANNALS_LOG").and_then(|level| level.parse::<Level>().ok());
    let logger = tracing_subscriber::fmt().with_writer(std::io::stderr);
    match asked {
        _ if as_json => {
            logger.json().flatten_event(true).with_max_level(asked.unwrap_or(Level::INFO)).init();
        }
        Some(level) => logger.with_max_level(level).init(),
        None => {}
    }
}
