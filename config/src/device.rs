//! The id of this installation, and the key with which it signs.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::Path,
};

use annals_domain::DeviceId;
use tempfile::NamedTempFile;
use uuid::Uuid;

use crate::{Error, Paths};

/// The device's id, generated on first use. Commands that race get the same one.
pub fn device_id(paths: &Paths) -> Result<DeviceId, Error> {
    let file = paths.device_file();
    let bytes = read_or_publish(paths, &file, || Ok(Uuid::new_v4().to_string()))?;
    // A damaged id is not replaced, because a new id would record every source a second time.
    Uuid::try_parse_ascii(bytes.trim_ascii()).map(DeviceId).map_err(|_| {
        let problem = "this is not a device id. Restore the file from a backup, or delete it to \
                       record as a new device";
        Error::invalid(&file, 1, problem)
    })
}

/// The seed of the key with which this device signs seals and bundles, generated on first use.
pub fn device_key(paths: &Paths) -> Result<[u8; 32], Error> {
    let file = paths.device_key_file();
    let draw = || {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|cause| io::Error::other(cause.to_string()))?;
        Ok(hex::encode(seed))
    };
    hex::FromHex::from_hex(read_or_publish(paths, &file, draw)?.trim_ascii()).map_err(|_| {
        let problem = "this is not a key. Restore the file from a backup, or delete it to sign with \
                       a new one; earlier seals still verify";
        Error::invalid(&file, 1, problem)
    })
}

fn read_or_publish(
    paths: &Paths,
    file: &Path,
    draw: impl FnOnce() -> io::Result<String>,
) -> Result<Vec<u8>, Error> {
    if !file.exists() {
        paths.create()?;
        let published = draw().and_then(|line| publish(paths.home(), file, &line));
        published.map_err(|cause| Error::io("create", file, cause))?;
    }
    fs::read(file).map_err(|cause| Error::io("read", file, cause))
}

/// Creates the file atomically, readable only by its owner. If another command created it first,
/// that file is kept.
fn publish(dir: &Path, file: &Path, line: &str) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(dir)?;
    writeln!(draft, "{line}")?;
    draft.as_file().sync_all()?;
    if let Err(refusal) = draft.persist_noclobber(file)
        && refusal.error.kind() != ErrorKind::AlreadyExists
    {
        return Err(refusal.error);
    }
    // The name survives a power cut only once its folder is flushed.
    File::open(dir)?.sync_all()
}

#[cfg(test)]
mod tests {
    use std::{sync::Barrier, thread};

    use super::*;

    #[test]
    fn racing_commands_agree_and_leave_one_file() {
        let dir = tempfile::tempdir().unwrap();
        let paths = Paths::at(dir.path().join("annals"));
        let start = Barrier::new(8);
        let race = || {
            start.wait();
            device_id(&paths).unwrap()
        };
        let ids = thread::scope(|scope| {
            [race; 8].map(|race| scope.spawn(race)).map(|thread| thread.join().unwrap())
        });
        assert_eq!(ids, [device_id(&paths).unwrap(); 8]);
        assert_eq!(fs::read_dir(paths.home()).unwrap().count(), 1);
    }

    #[test]
    fn the_loser_of_a_race_keeps_the_winners_id() {
        let dir = tempfile::tempdir().unwrap();
        let paths = Paths::at(dir.path());
        let winner = device_id(&paths).unwrap();
        publish(paths.home(), &paths.device_file(), &Uuid::nil().to_string()).unwrap();
        assert_eq!(device_id(&paths).unwrap(), winner);
        assert_ne!(device_id(&paths.demo()).unwrap(), winner);
    }

    #[test]
    fn a_damaged_id_is_reported_and_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        let paths = Paths::at(dir.path());
        fs::write(paths.device_file(), "oops").unwrap();
        let message = device_id(&paths).unwrap_err().to_string();
        assert!(message.contains("device-id:1: this is not a device id"), "{message}");
        assert_eq!(fs::read(paths.device_file()).unwrap(), b"oops");
    }
}
