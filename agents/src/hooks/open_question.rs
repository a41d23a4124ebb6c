//! A question that an agent has open, kept as a file until it is settled.
//!
//! Whoever removes the file has settled the question, so it has one answer: the first. A hook that
//! can still pass an answer on holds the file's lock. The file holds no recorded text.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    time::{Duration, Instant},
};

use annals_config::Paths;
use annals_domain::{Content, Decider, Fact, RecordKey, SessionId, Timestamp, WaitingFor};
use annals_sources::hooks::SessionStatus;
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{agent_process::AgentProcess, folder, inbox::Message};
use crate::{
    journal::{QuestionDetails, QuestionKind},
    payload::Payload,
};

const FOLDER: &str = "questions";
/// Claude Code shows some dialogs only once its hooks have ended.
const DIALOG_APPEARS_WITHIN: TimeDelta = TimeDelta::seconds(2);
const HOOK_TAKES_ANSWER_WITHIN: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(super) struct OpenQuestion {
    pub id: RecordKey,
    pub asked_at: Timestamp,
    pub asker: Asker,
}

/// Who asks, and about which call.
#[derive(Serialize, Deserialize)]
pub(super) struct Asker {
    pub session: SessionId,
    /// That session, or a sub-agent of it.
    pub caller: SessionId,
    /// Empty if the agent did not say.
    pub call: String,
    pub process: AgentProcess,
    /// The file in which that process says whether it is waiting.
    pub status_file: Option<PathBuf>,
}

/// What the person answered in Annals.
#[derive(Serialize, Deserialize)]
pub(super) struct GivenAnswer {
    pub allowed: bool,
    pub words: String,
}

impl Asker {
    pub fn status(&self) -> Option<SessionStatus> {
        SessionStatus::read(&fs::read(self.status_file.as_ref()?).ok()?)
    }

    /// Whether the agent says that it has a dialog open.
    pub fn shows_dialog(&self) -> bool {
        self.status().is_some_and(|status| status.waiting_for.is_some())
    }
}

impl OpenQuestion {
    /// Records the question. It can be answered in Annals for as long as the lock is kept.
    pub fn ask(
        paths: &Paths,
        asker: Asker,
        wants: WaitingFor,
        details: QuestionDetails,
        content: Content,
    ) -> io::Result<(Self, File)> {
        let call = asker.call.clone();
        let (fact, wants) = match wants {
            WaitingFor::Permission => (Fact::PermissionAsked { call }, QuestionKind::Permission),
            WaitingFor::Question => (Fact::QuestionAsked { call }, QuestionKind::Reply),
            WaitingFor::Plan => (Fact::QuestionAsked { call }, QuestionKind::Approval),
        };
        let content = QuestionDetails { wants, ..details }.attach_to(content);
        let message = Message::new(asker.session, fact, content);
        let question = Self { id: message.key, asked_at: message.at, asker };
        let draft = folder::draft(&question.file(paths), &question)?;
        draft.as_file().lock()?;
        let lock = draft.persist(question.file(paths))?;
        message.post(paths)?;
        Ok((question, lock))
    }

    /// All that are open, the oldest first.
    pub fn all(paths: &Paths) -> Vec<Self> {
        let files = folder::list(&folder::named(paths, FOLDER));
        let mut all = Vec::<Self>::from_iter(files.iter().filter_map(|file| folder::read(file)));
        all.sort_by_key(|question| question.asked_at);
        all
    }

    pub fn is_open(&self, paths: &Paths) -> bool {
        self.file(paths).exists()
    }

    /// Whether a hook is waiting to pass an answer on.
    pub fn can_be_answered(&self, paths: &Paths) -> bool {
        folder::is_locked(&self.file(paths))
    }

    /// Whether the agent says that it has stopped waiting.
    pub fn was_answered_in_terminal(&self) -> bool {
        self.asker.status().filter(|it| it.waiting_for.is_none()).is_some_and(|status| {
            self.age() > DIALOG_APPEARS_WITHIN
                && (status.is_in_terminal || status.since > self.asked_at)
        })
    }

    pub fn age(&self) -> TimeDelta {
        Utc::now() - self.asked_at
    }

    /// Records that it is over, and returns true, unless someone else has.
    pub fn settle(&self, paths: &Paths, by: Decider) -> io::Result<bool> {
        match fs::remove_file(self.file(paths)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            removed => removed?,
        }
        let _ = fs::remove_file(self.answer_file(paths));
        let fact = Fact::QuestionSettled { call: self.asker.call.clone(), by };
        // A sub-agent ends with the process that it runs in.
        if by == Decider::Rule && self.asker.caller != self.asker.session {
            Message::new(self.asker.caller, fact.clone(), Content::default()).post(paths)?;
        }
        Message::new(self.asker.session, fact, Content::default()).post(paths)?;
        Ok(true)
    }

    /// Leaves `answer` for the hook, and waits for the hook to end. Fails if another answer is there.
    pub async fn offer(&self, paths: &Paths, answer: &GivenAnswer) -> io::Result<()> {
        let (lock, file) = (File::open(self.file(paths))?, self.answer_file(paths));
        folder::draft(&file, answer)?.persist_noclobber(&file)?;
        let offered = Instant::now();
        while lock.try_lock_shared().is_err() && offered.elapsed() < HOOK_TAKES_ANSWER_WITHIN {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        // An answer that was reported as not taken must not be taken later.
        let _ = fs::remove_file(file);
        Ok(())
    }

    pub fn offered(&self, paths: &Paths) -> Option<GivenAnswer> {
        folder::read(&self.answer_file(paths))
    }

    /// The key of the decision that the hook records if it passes an answer on.
    pub fn decision_key(&self) -> RecordKey {
        RecordKey::derive(&["decision", &self.id.to_string()])
    }

    fn file(&self, paths: &Paths) -> PathBuf {
        folder::named(paths, FOLDER).join(format!("{}.json", self.id))
    }

    fn answer_file(&self, paths: &Paths) -> PathBuf {
        self.file(paths).with_extension("answer")
    }
}
