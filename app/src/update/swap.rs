//! Putting a new program in the old one's place, whole or not at all.

use std::{
    ffi::OsStr,
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use flate2::bufread::GzDecoder;
use semver::Version;
use tokio::process::Command;

/// One name for every attempt, so that the next clears what a killed one left.
const UNFINISHED: &str = ".annals-update";

/// The sole right to replace a program.
pub(super) struct Swap<'a> {
    program: &'a Path,
    /// It holds the lock.
    folder: File,
    unfinished: PathBuf,
}

impl<'a> Swap<'a> {
    /// Fails before anything is downloaded if the program's folder is not ours to write in.
    pub fn begin(program: &'a Path) -> Result<Self, String> {
        let unfinished = program.with_file_name(UNFINISHED);
        let path = program.parent().unwrap_or(program);
        let cannot_write = |cause: io::Error| {
            format!("{} cannot be written: {cause}. Update as its owner", path.display())
        };
        let folder = File::open(path).map_err(cannot_write)?;
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            return Err("another update is under way".into());
        }
        let _ = fs::remove_file(&unfinished);
        File::create_new(&unfinished).map_err(cannot_write)?;
        Ok(Self { program, folder, unfinished })
    }

    /// Takes the program from a verified `archive`, once it has proved to run here.
    pub async fn finish(self, archive: &[u8], version: &Version) -> Result<(), String> {
        let cannot = |action| move |cause| format!("the new program cannot be {action}: {cause}");
        self.unpack(archive).map_err(cannot("unpacked"))?;
        let trial = Command::new(&self.unfinished).arg("--version").stdin(Stdio::null()).output();
        let trial = trial.await.map_err(cannot("run"))?;
        if String::from_utf8_lossy(&trial.stdout).trim() != format!("annals {version}") {
            let said = [trial.stdout, trial.stderr].concat();
            let said = String::from_utf8_lossy(&said);
            return Err(format!(
                "the new program does not run here as that version: {}",
                said.trim()
            ));
        }
        fs::rename(&self.unfinished, self.program).map_err(cannot("put in place"))?;
        // If this is lost, so is only the update.
        let _ = self.folder.sync_all();
        Ok(())
    }

    fn unpack(&self, archive: &[u8]) -> io::Result<()> {
        for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
            let mut entry = entry?;
            if entry.path()?.iter().skip(1).eq([OsStr::new("annals")]) {
                let mut file = File::create(&self.unfinished)?;
                io::copy(&mut entry, &mut file)?;
                file.set_permissions(self.program.metadata()?.permissions())?;
                return file.sync_all();
            }
        }
        Err(io::Error::other("the archive does not hold it"))
    }
}

impl Drop for Swap<'_> {
    fn drop(&mut self) {
        // It is gone if all went well.
        let _ = fs::remove_file(&self.unfinished);
    }
}
