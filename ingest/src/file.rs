//! A history file on disk.

use std::{
    fs::{File, Metadata},
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use annals_domain::{SourceId, Timestamp};
use annals_sources::{DatabaseError, Extractor, Files, Source};
use encoding_rs_io::DecodeReaderBytes;
use uuid::Uuid;

use crate::{MAX_LINE_BYTES, growing::GrowingFiles, sqlite::Sqlite, stamp};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// The resolution of file times. A file younger than this can change without changing its stamp.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// A file that some reader understands.
#[derive(Clone)]
pub struct HistoryFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its format and name.
    pub source: Source,
    /// Its length in bytes.
    pub size: u64,
    /// When it, or a file that is read with it, last changed.
    pub modified: Timestamp,
    /// Changes whenever the file does. `None` if the file is too new for that to be certain.
    pub(crate) stamp: Option<String>,
    /// Set if a watcher found it, and will find it again when it is due to be hashed whole.
    pub(crate) growing: Option<Arc<GrowingFiles>>,
}

impl HistoryFile {
    pub(crate) fn new(path: PathBuf, source: Source, metadata: &Metadata) -> Self {
        let (mut stamp, companions) = match source.format.extractor {
            Some(Extractor::Sqlite(_)) => {
                (stamp::of_database(&path), vec![stamp::companion_path(&path, "-wal")])
            }
            Some(Extractor::Tree { companions, .. }) => {
                (stamp::of_file(metadata), companions(&path, &Disk))
            }
            None => (stamp::of_file(metadata), Vec::new()),
        };
        let mut modified = stamp::modified(metadata);
        for companion in companions.iter().filter_map(|companion| companion.metadata().ok()) {
            stamp = blake3::hash((stamp + &stamp::brief(&companion)).as_bytes()).to_string();
            modified = modified.max(stamp::modified(&companion));
        }
        let age = (SystemTime::UNIX_EPOCH + modified).elapsed();
        let is_fresh = age.is_ok_and(|age| age < CLOCK_TICK);
        // A newer reader may extract rows that an older one left out of the originals.
        if source.format.extractor.is_some() && source.format.version > 1 {
            stamp = format!("{stamp} v{}", source.format.version);
        }
        Self {
            path,
            source,
            size: metadata.len(),
            // Archives and images often give their files a fixed time, such as 1970 or 1980.
            modified: Timestamp::from_timestamp_micros(modified.as_micros() as i64)
                .filter(annals_sources::is_plausible)
                .or(Timestamp::from_timestamp(metadata.ctime(), 0))
                .unwrap_or_default(),
            stamp: (!is_fresh).then_some(stamp),
            growing: None,
        }
    }

    pub(crate) fn id(&self) -> Uuid {
        digest(&[self.path.as_os_str().as_encoded_bytes()])
    }

    /// Each conversation in a database is tracked under its own id, like a file.
    pub(crate) fn id_of_conversation(&self, id: &str) -> Uuid {
        digest(&[self.path.as_os_str().as_encoded_bytes(), b"\0", id.as_bytes()])
    }

    /// Any two databases of a format may hold the same conversation, so they count as one source.
    pub(crate) fn source_id(&self) -> SourceId {
        let Source { format, name } = &self.source;
        SourceId::derive(format.name, if format.is_sqlite() { "" } else { name })
    }

    /// Whether this is a database that another program has locked.
    pub(crate) fn is_locked(&self) -> bool {
        let Some(Extractor::Sqlite(queries)) = self.source.format.extractor else { return false };
        matches!(Sqlite::open(&self.path, queries, Duration::ZERO), Err(DatabaseError::Locked))
    }
}

fn digest(parts: &[&[u8]]) -> Uuid {
    let (mut hasher, mut id) = (blake3::Hasher::new(), [0; 16]);
    parts.iter().for_each(|part| _ = hasher.update(part));
    hasher.finalize_xof().fill(&mut id);
    Uuid::from_bytes(id)
}

/// Gives readers access to the real file system.
pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> Option<String> {
        // Opening a named pipe would block.
        path.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_LINE_BYTES as u64)?;
        let (position, mut bytes) = (AtomicU64::default(), Vec::new());
        open(path, &position).ok()?.take(MAX_LINE_BYTES as u64).read_to_end(&mut bytes).ok()?;
        Some(annals_domain::text::decode(&bytes).into())
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut names = Vec::from_iter(entries.flat_map(|entry| entry.file_name().into_string()));
        names.sort();
        names
    }
}

/// Opens a history file, decompressing zstd and transcoding UTF-16 to UTF-8. Other bytes pass
/// through unchanged, including a UTF-8 byte order mark, because cursors count them. `position`
/// tracks how much of the file on disk has been read.
pub(crate) fn open<'a>(path: &Path, position: &'a AtomicU64) -> io::Result<Box<dyn Read + 'a>> {
    let mut file = BufReader::new(CountingFile { file: File::open(path)?, position });
    Ok(match file.fill_buf()? {
        start if start.starts_with(&ZSTD_MAGIC) => Box::new(zstd::Decoder::with_buffer(file)?),
        start if is_utf16(start) => Box::new(DecodeReaderBytes::new(file)),
        _ => Box::new(file),
    })
}

/// Whether [`open`] gives the file's bytes as they are.
pub(crate) fn is_plain(path: &Path) -> io::Result<bool> {
    stamp::head(path, ZSTD_MAGIC.len() as u64).map(|start| start != ZSTD_MAGIC && !is_utf16(&start))
}

/// Reads on in a plain `file`, of which `skipped` bytes count as read.
pub(crate) fn read_on(file: File, skipped: u64, position: &AtomicU64) -> Box<dyn Read + '_> {
    position.fetch_add(skipped, Ordering::Relaxed);
    Box::new(CountingFile { file, position })
}

fn is_utf16(start: &[u8]) -> bool {
    matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

struct CountingFile<'a> {
    file: File,
    position: &'a AtomicU64,
}

impl Read for CountingFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        self.position.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}
