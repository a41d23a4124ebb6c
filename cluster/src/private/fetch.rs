//! Downloading one large file.

use std::error::Error;
use std::io::{Read, Write};
use std::time::Duration;

use reqwest::Url;
use reqwest::blocking::Client;
use ring::digest::{Context, SHA256};

use super::blocking::off_runtime;
use crate::error::with_causes;
use crate::tls;

/// The longest wait for any one answer or read, not for the whole download.
const STALL_LIMIT: Duration = Duration::from_secs(30);
/// Keeps a server that never stops from filling the disk.
const MAX_BYTES: u64 = 1 << 30;

/// Is told how many bytes have arrived, and how many there are if the server says. It is dropped
/// when the download ends.
pub type DownloadListener = Box<dyn FnMut(u64, Option<u64>) + Send>;

/// Writes what is at `url` to `file`, and returns its SHA-256 in lower-case hexadecimal. The error
/// is a reason to show to the user.
pub(super) fn fetch(
    url: &str,
    file: &mut (impl Write + Send),
    progress: DownloadListener,
) -> Result<String, String> {
    off_runtime(|| copy(url, file, progress).map_err(|error| with_causes(&*error)))
}

fn copy(
    url: &str,
    file: &mut dyn Write,
    mut progress: DownloadListener,
) -> Result<String, Box<dyn Error>> {
    let mut response = client_for(&url.parse()?)?.get(url).send()?.error_for_status()?;
    let (mut received, total) = (0, response.content_length());
    let mut digest = Context::new(&SHA256);
    let mut buffer = vec![0; 1 << 16];
    loop {
        progress(received, total);
        if total.unwrap_or(received) > MAX_BYTES {
            return Err("the file is larger than 1 GB".into());
        }
        let length = response.read(&mut buffer)?;
        if length == 0 {
            return Ok(digest.finish().as_ref().iter().map(|b| format!("{b:02x}")).collect());
        }
        digest.update(&buffer[..length]);
        file.write_all(&buffer[..length])?;
        received += length as u64;
    }
}

fn client_for(url: &Url) -> reqwest::Result<Client> {
    tls::install_cryptography();
    let builder = Client::builder()
        .user_agent(concat!("annals/", env!("CARGO_PKG_VERSION")))
        .timeout(STALL_LIMIT);
    // A proxy from the environment would look for a local server on its own machine.
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    if is_local { builder.no_proxy() } else { builder }.build()
}
