//! Recognises Windows' drives under WSL, which pass on neither notifications nor locks.

use std::path::Path;

/// The types of file system that WSL 2 and WSL 1 report: 9P and DrvFs.
const TYPES: [i128; 2] = [0x0102_1997, 0x5346_4846];

pub(crate) fn holds(path: &Path) -> bool {
    cfg!(target_os = "linux")
        && rustix::fs::statfs(path).is_ok_and(|it| TYPES.contains(&it.f_type.into()))
}
