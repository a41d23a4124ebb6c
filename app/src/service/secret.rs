//! The secret from which the server's token and every browser's sign-in derive.

use std::{fs, io::ErrorKind};

use annals_config::{Paths, jsonc};

use super::cannot;
use crate::{Error, Result};

const FILE: &str = "sign-in-secret";

/// It outlasts the server, so that sign-ins do.
pub struct Secret([u8; 32]);

impl Secret {
    /// The home's secret as it is now. One that is missing or damaged is replaced, which only signs
    /// browsers out.
    pub fn load(paths: &Paths) -> Result<Self> {
        let file = super::file(paths, FILE);
        let read = || match fs::read(&file) {
            Ok(text) => {
                Ok(blake3::Hash::from_hex(text.trim_ascii()).ok().map(|it| Self(it.into())))
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(cannot("read", &file)(cause)),
        };
        if let Some(secret) = read()? {
            return Ok(secret);
        }
        let _lock = jsonc::lock(&super::file_to_write(paths, FILE)?)?;
        read()?.map_or_else(|| Self::replace(paths), Ok)
    }

    /// Signs every browser out and ends the server's token, at once.
    pub fn replace(paths: &Paths) -> Result<Self> {
        let (file, secret) = (super::file_to_write(paths, FILE)?, random()?);
        jsonc::publish(&file, &format!("{secret}\n"), 0o600).map_err(cannot("write", &file))?;
        Ok(Self(secret.into()))
    }

    /// 32 hexadecimal digits that only the secret's holder can compute from `purpose` and `text`.
    pub fn derive(&self, purpose: &str, text: &str) -> String {
        blake3::keyed_hash(&self.0, format!("{purpose}:{text}").as_bytes()).to_hex()[..32].into()
    }
}

/// 32 hexadecimal digits that nobody can guess.
pub fn random_hex() -> Result<String> {
    Ok(random()?.to_hex()[..32].into())
}

fn random() -> Result<blake3::Hash> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::failed(format!("the system gave no random numbers: {cause}")))?;
    Ok(bytes.into())
}
