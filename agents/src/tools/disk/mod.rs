//! Files at paths that hold no link.

#[cfg(not(unix))]
mod plain;
#[cfg(unix)]
mod unix;

use std::{
    io::{self, Read},
    path::Path,
};

#[cfg(not(unix))]
use plain as system;
pub(crate) use system::{remove, write};
#[cfg(unix)]
use unix as system;

pub(crate) const MAX_FILE_BYTES: u64 = 16 << 20;

pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = system::open(path)?;
    match file.metadata()? {
        found if found.is_dir() => return Err(io::Error::other("it is a folder")),
        found if !found.is_file() => return Err(io::Error::other("it is no ordinary file")),
        found if found.len() > MAX_FILE_BYTES => {
            return Err(io::Error::other(format!("it is over {} MB", MAX_FILE_BYTES >> 20)));
        }
        _ => {}
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let text = String::from_utf8(read(path)?).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text"))
}
