//! Which alerts have been raised, in a file that outlasts a restart.

use std::{collections::BTreeMap, path::PathBuf};

use annals_config::{Paths, jsonc, state_file};
use annals_domain::{RecordKey, Timestamp};
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::{Alert, NEWS_FOR};
use crate::Result;

const FIRST_RETRY_AFTER: TimeDelta = TimeDelta::seconds(2);

#[derive(Serialize, Deserialize)]
pub(super) struct SentAlerts {
    /// When alerts were first looked for in this home. What happened earlier raises none.
    watching_since: Timestamp,
    alerts: BTreeMap<RecordKey, SentAlert>,
    #[serde(skip)]
    is_saved: bool,
}

#[derive(Serialize, Deserialize)]
struct SentAlert {
    kept_until: Timestamp,
    raised_at: Timestamp,
    was_shown: bool,
    /// When it is next to be posted to the webhook, until that is done.
    post_at: Option<Timestamp>,
    /// Says whether the post that is under way is done with.
    #[serde(skip)]
    posting: Option<oneshot::Receiver<bool>>,
}

fn file(paths: &Paths) -> PathBuf {
    paths.home().join("alerts.json")
}

impl SentAlerts {
    pub fn load(paths: &Paths) -> Self {
        let new = || Self { watching_since: Utc::now(), alerts: BTreeMap::new(), is_saved: false };
        state_file::read(&file(paths)).unwrap_or_else(new)
    }

    pub fn watching_since(&self) -> Timestamp {
        self.watching_since
    }

    /// Notes that `alert` is being raised, and returns true, unless it has been already.
    pub fn add(&mut self, alert: &Alert, was_shown: bool) -> bool {
        self.insert(alert, was_shown, Some(Utc::now()))
    }

    /// Notes that `alert` is not wanted, so that it is not raised late either. Returns false.
    pub fn pass_over(&mut self, alert: &Alert) -> bool {
        self.insert(alert, false, None);
        false
    }

    fn insert(&mut self, alert: &Alert, was_shown: bool, post_at: Option<Timestamp>) -> bool {
        let is_new = self.alerts.get(&alert.id).is_none_or(|sent| sent.kept_until < Utc::now());
        if is_new {
            let sent = SentAlert {
                kept_until: alert.repeats_until,
                raised_at: Utc::now(),
                was_shown,
                post_at,
                posting: None,
            };
            self.alerts.insert(alert.id, sent);
            self.is_saved = false;
        }
        is_new
    }

    pub fn was_shown_since(&self, alert: &Alert, since: Timestamp) -> bool {
        self.alerts.get(&alert.id).is_some_and(|sent| sent.was_shown && sent.raised_at > since)
    }

    /// Where to say whether the post is done with, if `alert` is due to be posted.
    pub fn start_posting(&mut self, alert: &Alert) -> Option<oneshot::Sender<bool>> {
        let sent = self.alerts.get_mut(&alert.id)?;
        sent.post_at.filter(|at| *at <= Utc::now() && sent.posting.is_none())?;
        let (done, outcome) = oneshot::channel();
        sent.posting = Some(outcome);
        Some(done)
    }

    pub fn has_unposted(&self) -> bool {
        self.alerts.values().any(|sent| sent.post_at.is_some())
    }

    /// Takes in the outcomes of posts, and writes the file if anything has changed.
    pub fn save(&mut self, paths: &Paths) -> Result {
        let now = Utc::now();
        for sent in self.alerts.values_mut() {
            let age = now - sent.raised_at;
            let post_at = match sent.posting.as_mut().map(oneshot::Receiver::try_recv) {
                Some(Err(TryRecvError::Empty)) => continue,
                Some(Ok(true)) => None,
                // Each wait is as long as all those before it.
                Some(_) => Some(now + age.max(FIRST_RETRY_AFTER)),
                None => sent.post_at.filter(|_| age < NEWS_FOR),
            };
            self.is_saved &= post_at == sent.post_at;
            (sent.post_at, sent.posting) = (post_at, None);
        }
        if !self.is_saved {
            self.alerts.retain(|_, sent| now <= sent.kept_until);
            jsonc::replace(&file(paths), &serde_json::json!(self).to_string())?;
            self.is_saved = true;
        }
        Ok(())
    }
}
