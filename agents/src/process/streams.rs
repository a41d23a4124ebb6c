//! Reads and writes a CLI's standard streams, with bounded memory whatever the CLI does.

use std::time::Duration;

use annals_ingest::MAX_LINE_BYTES;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{ChildStderr, ChildStdin, ChildStdout},
    sync::{mpsc, watch},
};

use super::ProcessEvent;

const CHUNK_BYTES: usize = 64 << 10;
const STDERR_KEPT_BYTES: usize = 2 << 10;
const MAX_STDERR_BYTES: usize = 64 << 20;
/// Something that escaped the guard could hold a pipe open for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn stdin(mut pipe: ChildStdin, mut texts: mpsc::UnboundedReceiver<String>) {
    while let Some(text) = texts.recv().await
        && pipe.write_all(text.as_bytes()).await.is_ok()
    {}
}

pub(super) async fn stdout(
    mut pipe: ChildStdout,
    mut gone: watch::Receiver<bool>,
    events: &mpsc::Sender<ProcessEvent>,
) {
    let (mut chunk, mut line, mut is_overlong) = (vec![0; CHUNK_BYTES], Vec::new(), false);
    while let Some(bytes) = read(&mut pipe, &mut chunk, &mut gone).await {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n').filter(|_| !is_overlong) {
            line.extend(piece);
            lines.extend(piece.ends_with(b"\n").then(|| std::mem::take(&mut line)));
        }
        if !lines.is_empty() {
            let _ = events.send(ProcessEvent::Lines(lines)).await;
        }
        if line.len() > MAX_LINE_BYTES {
            (line, is_overlong) = (Vec::new(), true);
            let fault = format!("printed a line of over {} MB", MAX_LINE_BYTES >> 20);
            let _ = events.send(ProcessEvent::Misbehaved(fault)).await;
        }
    }
    if !line.is_empty() {
        let _ = events.send(ProcessEvent::Lines(vec![line])).await;
    }
}

/// Returns the last lines.
pub(super) async fn stderr(
    mut pipe: ChildStderr,
    mut gone: watch::Receiver<bool>,
    events: &mpsc::Sender<ProcessEvent>,
) -> String {
    let (mut chunk, mut tail, mut total) = (vec![0; CHUNK_BYTES], Vec::new(), 0_usize);
    while let Some(bytes) = read(&mut pipe, &mut chunk, &mut gone).await {
        tail.extend(&bytes[bytes.len().saturating_sub(STDERR_KEPT_BYTES)..]);
        tail.drain(..tail.len().saturating_sub(STDERR_KEPT_BYTES));
        let before = total;
        total = before.saturating_add(bytes.len());
        if before <= MAX_STDERR_BYTES && total > MAX_STDERR_BYTES {
            let fault = format!("wrote over {} MB to stderr", MAX_STDERR_BYTES >> 20);
            let _ = events.send(ProcessEvent::Misbehaved(fault)).await;
        }
    }
    let tail = String::from_utf8_lossy(&tail);
    // The cut may have fallen inside a key, whose other half would not be recognised.
    let whole = if total > STDERR_KEPT_BYTES {
        tail.split_once(char::is_whitespace).unwrap_or_default().1
    } else {
        &tail
    };
    annals_domain::text::without_colour(whole.trim()).into()
}

async fn read<'a>(
    pipe: &mut (impl AsyncRead + Unpin),
    chunk: &'a mut [u8],
    gone: &mut watch::Receiver<bool>,
) -> Option<&'a [u8]> {
    let too_late = async {
        let _ = gone.wait_for(|is_gone| *is_gone).await;
        tokio::time::sleep(DRAIN_TIMEOUT).await;
    };
    let length = tokio::select! {
        biased;
        length = pipe.read(chunk) => length.ok()?,
        () = too_late => 0,
    };
    (length > 0).then(|| &chunk[..length])
}
