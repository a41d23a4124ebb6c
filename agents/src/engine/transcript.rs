//! Records the built-in agent's events, and applies each to its conversation as it will be stored.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    path::{Path, PathBuf},
};

use annals_domain::{
    ChangeKind, Content, Event, Fact, Moment, NoticeKind, RecordKey, SessionId,
    files::{SameAs, unified},
};
use annals_eventstore::Result;
use annals_workspace::{FileChange, FileContent};

use crate::{
    conversation::Conversation, gate::Limits, journal, payload::DeliveredMessages,
    supervisor::Recorder, tools::ToolOutput,
};

pub(super) struct Transcript<'a> {
    pub recorder: &'a mut Recorder,
    pub conversation: Conversation,
    limits: &'a Limits,
    /// A hash of the last recorded content of each file, to avoid recording it again.
    seen: HashMap<PathBuf, u64>,
    hasher: RandomState,
}

impl<'a> Transcript<'a> {
    pub fn new(recorder: &'a mut Recorder, conversation: Conversation, limits: &'a Limits) -> Self {
        Self { recorder, conversation, limits, seen: HashMap::new(), hasher: RandomState::new() }
    }

    pub fn add(&mut self, fact: Fact, content: Content) -> RecordKey {
        self.recorder.tick();
        self.adopt(journal::live_event(
            SessionId(uuid::Uuid::nil()),
            self.recorder.clock(),
            fact,
            content,
        ))
    }

    pub fn adopt(&mut self, event: Event) -> RecordKey {
        let Event { fact, content, at, key, .. } = self.recorder.adopt(event);
        self.conversation.apply(fact, content, *at);
        *key
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.recorder.commit().await
    }

    /// Records a notice for the user.
    pub fn note(&mut self, text: impl Into<String>) {
        self.add(Fact::NoticeGiven { notice: NoticeKind::Supervisor }, Content::text(text));
    }

    /// Adds a notice for the model to the conversation.
    pub fn inject(&mut self, about: &str, text: &str) {
        self.add(
            Fact::NoticeGiven { notice: NoticeKind::Injected },
            Content { text: text.into(), ..Content::subject(about) },
        );
    }

    /// Sets a section of the system prompt.
    pub fn set_instructions(&mut self, section: &str, text: &str) {
        let text = self.recorder.without_keys(text.trim());
        if self.conversation.instructions.get(section).map_or("", String::as_str) != text {
            self.add(
                Fact::NoticeGiven { notice: NoticeKind::Instructions },
                Content { text, ..Content::subject(section) },
            );
        }
    }

    pub fn finish(
        &mut self,
        call: &str,
        ToolOutput { outcome, text, images, exit_code, read, changes, watched, warnings, message }: ToolOutput,
    ) {
        let read =
            read.filter(|file| !self.is_private(file)).inspect(|file| _ = self.see(file, &text));

        self.add(
            Fact::ToolFinished { call: call.into(), outcome, exit_code },
            DeliveredMessages::mark(
                Content { images, ..Content::text(text) },
                Vec::from_iter(message),
            ),
        );
        if let Some(file) = read {
            self.add(
                Fact::FileSeen { call: call.into(), moment: Moment::After },
                SameAs::Output.content(&file.to_string_lossy()),
            );
        }
        self.changes(call, changes, watched);
        warnings.into_iter().for_each(|warning| self.note(warning));
    }

    /// Records file changes, attributed to the `watched` command if there is one, or else to
    /// `call`.
    pub fn changes(&mut self, call: &str, changes: Vec<FileChange>, watched: Option<String>) {
        for change in changes {
            self.change(watched.as_deref().unwrap_or(call), change);
        }
        if let Some(call) = watched {
            self.add(Fact::ChangesWatched { call }, Content::default());
        }
    }

    fn change(&mut self, call: &str, FileChange { path, before, after, is_from_git }: FileChange) {
        let change = match (&before, &after) {
            (FileContent::Absent, _) => ChangeKind::Created,
            (_, FileContent::Absent) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        let (subject, is_private) = (path.to_string_lossy(), self.is_private(&path));
        let [old, new] = [before, after].map(|side| match side {
            FileContent::Absent => Some(String::new()),
            FileContent::Text(text) if !is_private => Some(text),
            _ => None,
        });
        let seen = |moment| Fact::FileSeen { call: call.into(), moment };
        let whole = |text: &String| Content { text: text.clone(), ..Content::subject(&*subject) };
        // What git checked out is recorded as seen, not changed, so the agent is not credited with
        // it.
        if let Some(new) = new.as_ref().filter(|_| is_from_git && change != ChangeKind::Deleted) {
            self.see(&path, new);
            self.add(seen(Moment::After), whole(new));
            return;
        }
        if let Some(old) = old.as_ref().filter(|_| change != ChangeKind::Created) {
            let content =
                if self.see(&path, old) { SameAs::Last.content(&subject) } else { whole(old) };
            self.add(seen(Moment::Before), content);
        }
        let diff = old.as_ref().zip(new.as_ref()).map(|(old, new)| unified(old, new));
        self.add(Fact::FileChanged { call: call.into(), change }, whole(&diff.unwrap_or_default()));
        self.seen.remove(&path);
        if let Some(new) = new.filter(|_| change != ChangeKind::Deleted) {
            self.see(&path, &new);
            if old.is_none() {
                self.add(seen(Moment::After), whole(&new));
            }
        }
    }

    /// Remembers that `file` holds `text`, and says whether that was already known.
    fn see(&mut self, file: &Path, text: &str) -> bool {
        let hash = self.hasher.hash_one(text);
        self.seen.insert(file.into(), hash) == Some(hash)
    }

    fn is_private(&self, file: &Path) -> bool {
        self.limits.keeps_private(&file.to_string_lossy())
    }
}
