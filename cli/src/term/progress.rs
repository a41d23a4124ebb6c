//! The progress bar of an import.

use std::time::Duration;

use annals_app::{
    format::counted,
    history::{ImportStage, LARGE_IMPORT_BYTES, Progress, ProgressListener},
};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

pub fn import_progress() -> ProgressListener {
    let bar = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
    Box::new(move |stage| match stage {
        ImportStage::Reading(progress) => show_progress(&bar, progress),
        ImportStage::Indexing => bar.set_style(style("{spinner} Indexing…")),
    })
}

fn show_progress(bar: &ProgressBar, Progress { bytes, total_bytes, events }: Progress) {
    if bar.length().is_none() && total_bytes >= LARGE_IMPORT_BYTES {
        bar.set_length(total_bytes);
        bar.set_style(style(
            "Importing {wide_bar} {percent:>3}%  {decimal_bytes_per_sec}  {eta} left  {msg}",
        ));
        bar.set_draw_target(ProgressDrawTarget::stderr());
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar.set_message(counted(events, "event"));
    bar.set_position(bytes);
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}
