//! Where an installed skill came from. This is kept in the skill's folder, and so moves with it.

use std::{fs, io, path::Path};

use annals_config::Error;
use annals_domain::Timestamp;
use serde::{Deserialize, Serialize};

use super::folder::RECEIPT;
use crate::definitions::frontmatter;

/// The origin of an installed skill.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstallReceipt {
    /// The repository.
    pub url: String,
    /// The branch, tag or commit that was asked for, if one was.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// The skill's folder in the repository.
    pub path: String,
    /// The commit that it was taken from.
    pub commit: String,
    /// A hash of the paths and contents of its files.
    pub hash: String,
    /// When it was installed.
    pub installed_at: Timestamp,
}

impl InstallReceipt {
    pub(crate) fn read(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join(RECEIPT);
        if !path.symlink_metadata().is_ok_and(|it| it.is_file()) {
            return Ok(None);
        }
        serde_json::from_str(&frontmatter::read(&path)?).map_err(|cause| {
            let problem = "this cannot be read; install the skill again with --force".into();
            Error::Invalid { path, line: cause.line().max(1), problem }
        })
    }

    pub(crate) fn write(&self, folder: &Path) -> io::Result<()> {
        fs::write(folder.join(RECEIPT), serde_json::to_string_pretty(self)? + "\n")
    }

    /// The abbreviated commit id.
    pub fn short_commit(&self) -> &str {
        annals_domain::text::clip(&self.commit, 10)
    }
}
