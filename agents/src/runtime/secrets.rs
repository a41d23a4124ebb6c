//! Secrets that the user typed for an agent. They are held only in this process's memory.

use std::{borrow::Cow, collections::HashMap};

use annals_domain::{
    Content, RecordKey, SessionId,
    tombstones::{MAX_SECRET_BYTES, MIN_SECRET_BYTES, SecretMark, Tombstones},
};
use annals_eventstore::Store;
use uuid::Uuid;
use zeroize::Zeroizing;

use crate::{
    error::{Error, Result},
    util::UnpoisonedMutex,
};

#[derive(Default)]
pub(crate) struct SecretVault {
    values: UnpoisonedMutex<HashMap<(SessionId, String), Zeroizing<String>>>,
    marks: UnpoisonedMutex<Tombstones>,
}

/// The placeholder that the model is given instead of the secret that answers `question`.
pub(crate) fn token(question: RecordKey) -> String {
    format!("{{{{annals:{}}}}}", &question.0.simple().to_string()[..12])
}

/// `value`, quoted so that dotenv readers and shells read it alike.
pub(crate) fn quoted(value: &str) -> Zeroizing<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:+=@,%".contains(c);
    let mut text = Zeroizing::new(String::with_capacity(value.len() * 2 + 2));
    if value.chars().all(is_plain) {
        text.push_str(value);
    } else if !value.contains('\'') {
        text.extend(["'", value, "'"]);
    } else {
        let escaped =
            value.chars().flat_map(|c| "\"\\$`".contains(c).then_some('\\').into_iter().chain([c]));
        text.extend(['"'].into_iter().chain(escaped).chain(['"']));
    }
    text
}

impl SecretVault {
    /// Holds a secret, and keeps it out of everything that this or any later process records.
    pub async fn keep(
        &self,
        store: &Store,
        session: SessionId,
        question: RecordKey,
        value: Zeroizing<String>,
    ) -> Result<()> {
        if !(MIN_SECRET_BYTES..=MAX_SECRET_BYTES / 2).contains(&value.len())
            || value.contains(char::is_control)
        {
            return Err(Error::Invalid(format!(
                "a secret must be one line of {MIN_SECRET_BYTES} to {} bytes, so that it can be kept out of the record. Put this one in the file yourself",
                MAX_SECRET_BYTES / 2
            )));
        }
        let written = quoted(&value);
        let forms = [
            value.as_str(),
            written.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(&value),
        ];
        annals_eventstore::import::withhold(store, &forms).await?;
        for mark in forms.iter().flat_map(|form| SecretMark::all(form, Uuid::nil())) {
            self.marks.lock().add_secret(mark);
        }
        self.values.lock().insert((session, token(question)), value);
        Ok(())
    }

    /// `text`, or the secret if it is a token. `None` for a token that is not this session's.
    pub fn resolve(&self, session: SessionId, text: &str) -> Option<Zeroizing<String>> {
        match text.contains("{{annals:") {
            true => self.values.lock().get(&(session, text.trim().into())).cloned(),
            false => Some(text.to_owned().into()),
        }
    }

    pub fn scrub_content(&self, content: &mut Content) {
        self.marks.lock().scrub_content(content);
    }

    pub fn scrub_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.marks.lock().scrub_text(text)
    }
}
