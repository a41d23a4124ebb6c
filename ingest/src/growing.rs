//! Spares a watcher from hashing all of a long file again for each line that is added to it.
//!
//! A file that has grown, and still ends as it did, is taken to be unchanged before that. It is hashed
//! whole a little later, so an edit further up is only noticed late, never missed.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Seek, SeekFrom},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use crate::{chunks::ConsumedPrefix, file};

/// A shorter file is hashed in well under a millisecond.
const MIN_BYTES: u64 = 1 << 20;
const ENDING_BYTES: usize = 4 << 10;
const MIN_TRUST: Duration = Duration::from_secs(10);
/// A longer file is trusted for longer, so that hashing takes the same small share of the time.
const BYTES_PER_SECOND_OF_TRUST: u64 = 1 << 20;

/// The long files that were read lately.
#[derive(Default)]
pub(crate) struct GrowingFiles(Mutex<HashMap<PathBuf, GrowingFile>>);

struct GrowingFile {
    inode: u64,
    read: ConsumedPrefix,
    ending: Vec<u8>,
    trusted_until: Instant,
    /// Whether it was read on without being hashed whole.
    needs_check: bool,
}

impl GrowingFiles {
    /// The file, positioned after the `length` bytes with this `digest`, if it is trusted to begin
    /// with them.
    pub fn open_after(
        &self,
        path: &Path,
        length: u64,
        digest: &[u8],
    ) -> Option<(File, ConsumedPrefix)> {
        let mut files = self.files();
        let known = files.get_mut(path).filter(|it| Instant::now() < it.trusted_until)?;
        let mut file = File::open(path).ok()?;
        let metadata = file.metadata().ok()?;
        let has_only_grown = (known.read.bytes, known.read.digest().as_slice()) == (length, digest)
            && metadata.ino() == known.inode
            && metadata.len() > length
            && ending(&file, length).ok()? == known.ending;
        has_only_grown.then(|| file.seek(SeekFrom::Start(length)))?.ok()?;
        known.needs_check = true;
        Some((file, known.read.clone()))
    }

    /// Notes how far a file has been `read`, and whether that was from its start.
    pub fn note(
        &self,
        path: &Path,
        read: &ConsumedPrefix,
        was_hashed_whole: bool,
    ) -> io::Result<()> {
        if read.bytes < MIN_BYTES || !file::is_plain(path)? {
            return Ok(());
        }
        let file = File::open(path)?;
        let (inode, ending) = (file.metadata()?.ino(), ending(&file, read.bytes)?);
        let trust = MIN_TRUST.max(Duration::from_secs(read.bytes / BYTES_PER_SECOND_OF_TRUST));
        let mut files = self.files();
        let trusted_until = match files.get(path) {
            _ if was_hashed_whole => Instant::now() + trust,
            Some(known) => known.trusted_until,
            None => Instant::now(),
        };
        let (read, needs_check) = (read.clone(), !was_hashed_whole);
        files.insert(path.into(), GrowingFile { inode, read, ending, trusted_until, needs_check });
        Ok(())
    }

    /// Forgets the files that are no longer trusted, and returns those that must now be hashed whole.
    pub fn take_due(&self) -> Vec<PathBuf> {
        let (mut files, now) = (self.files(), Instant::now());
        let expired = files.extract_if(|_, known| known.trusted_until <= now);
        expired.filter_map(|(path, known)| known.needs_check.then_some(path)).collect()
    }

    fn files(&self) -> MutexGuard<'_, HashMap<PathBuf, GrowingFile>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The bytes just before `offset`, which is at least [`MIN_BYTES`].
fn ending(file: &File, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; ENDING_BYTES];
    file.read_exact_at(&mut bytes, offset - ENDING_BYTES as u64).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Read};

    use annals_sources::Layout;

    use super::*;
    use crate::chunks::Chunks;

    #[test]
    fn only_a_file_that_grew_in_place_and_ends_as_it_did_is_read_on() {
        let (folder, start) = (tempfile::tempdir().unwrap(), "{}\n".repeat(400_000));
        let (path, growing) = (folder.path().join("log"), GrowingFiles::default());
        let mut chunks = Chunks::new(start.as_bytes(), Layout::Lines);
        while chunks.next().unwrap().is_some() {}
        let read = chunks.consumed;
        fs::write(&path, &start).unwrap();
        growing.note(&path, &read, true).unwrap();
        let rest = |digest: &[u8]| {
            let ((mut file, _), mut rest) =
                (growing.open_after(&path, read.bytes, digest)?, String::new());
            file.read_to_string(&mut rest).ok().map(|_| rest)
        };

        assert_eq!(rest(&read.digest()), None, "touched, but no longer");
        fs::write(&path, format!("{}[]\nmore", &start[3..])).unwrap();
        assert_eq!(rest(&read.digest()), None, "edited near the end");
        fs::write(&path, format!("{start}more")).unwrap();
        assert_eq!(rest(&[0; 32]), None, "another revision");
        assert_eq!(rest(&read.digest()).as_deref(), Some("more"));
        fs::write(folder.path().join("new"), format!("{start}more")).unwrap();
        fs::rename(folder.path().join("new"), &path).unwrap();
        assert_eq!(rest(&read.digest()), None, "replaced");
    }
}
