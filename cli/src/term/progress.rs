//! The progress bars of an import and of a download.

use std::time::Duration;

use annals_app::{
    format::counted,
    history::{ImportStage, LARGE_IMPORT_BYTES, Progress, ProgressListener},
};
use annals_cluster::DownloadListener;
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

pub fn download_progress() -> DownloadListener {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    bar.set_style(style("{spinner} {decimal_bytes}"));
    Box::new(move |bytes, total| {
        if let (None, Some(total)) = (bar.length(), total) {
            bar.set_length(total);
            bar.set_style(style("{wide_bar} {decimal_bytes} of {decimal_total_bytes}  {eta} left"));
        }
        bar.set_position(bytes);
    })
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}
