//! Where `tracing` goes.

use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{Layer, layer::SubscriberExt, util::SubscriberInitExt};

/// A server logs JSON lines from `info` up. Otherwise nothing is logged unless `ANNALS_LOG` asks.
/// Operations are counted either way.
pub fn start(as_json: bool) {
    let asked = annals_app::variable("ANNALS_LOG").and_then(|level| level.parse::<Level>().ok());
    let level = LevelFilter::from(asked.or(as_json.then_some(Level::INFO)));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let lines = if as_json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
    let counting = annals_diagnostics::counting_layer();
    tracing_subscriber::registry().with(lines.with_filter(level)).with(counting).init();
}
