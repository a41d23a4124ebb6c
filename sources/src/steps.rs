//! Emits the usual steps of a [`Record`]: prompts, tool calls, their results and file changes.

use annals_domain::{Action, Content, Decider, Fact, NoticeKind, Outcome, SessionId, TurnOutcome};

use crate::{
    change::Change,
    json::{self, Json},
    prompt_tags::PromptTags,
    record::Record,
    sink::Sink,
};

pub(crate) struct StepWriter<'s, 'a> {
    pub session: SessionId,
    pub sink: &'s mut Sink<'a>,
    record: Record,
}

impl<'s, 'a> StepWriter<'s, 'a> {
    /// `id` is the record's own, and may be empty.
    pub fn new(session: SessionId, id: &str, sink: &'s mut Sink<'a>) -> Self {
        Self { session, record: Record::new(session, id, sink), sink }
    }

    /// `which` distinguishes the event from others of its kind in the record.
    pub fn emit(&mut self, which: &str, fact: Fact, content: Content) {
        self.record.emit(which, fact, content, self.sink);
    }

    /// Emits `content`, unless it is blank.
    pub fn say(&mut self, which: &str, fact: Fact, content: Content) {
        if !content.text.trim().is_empty() || !content.images.is_empty() {
            self.emit(which, fact, content);
        }
    }

    pub fn notice(&mut self, which: &str, notice: NoticeKind, text: &str) {
        self.say(which, Fact::NoticeGiven { notice }, Content::text(text));
    }

    /// Emits the typed part of a prompt as `fact`, after a notice with the part that the vendor
    /// added.
    pub fn prompt(&mut self, fact: Fact, sent: Content, wrapping: &PromptTags) {
        let (added, typed) = wrapping.split(&sent.text);
        self.notice("", NoticeKind::Injected, &added);
        self.say("", fact, Content { text: typed.into(), images: sent.images, ..<_>::default() });
    }

    pub fn called(&mut self, call: &Call, response: Option<&str>) {
        let fact = Fact::ToolCalled {
            call: json::ident(call.id),
            name: json::ident(call.name),
            action: call.action,
            within: None,
            response: response.filter(|id| !id.is_empty()).map(json::ident),
        };
        let content = Content { input: call.input.into(), ..Content::subject(call.subject) };
        self.emit(call.id, fact, content);
    }

    /// A command with a non-zero exit code has failed, even if its vendor reports success.
    pub fn finished(&mut self, call: &str, outcome: Outcome, code: Option<i64>, output: Content) {
        let failed = outcome == Outcome::Ok && code.is_some_and(|code| code != 0);
        let outcome = if failed { Outcome::Failed } else { outcome };
        let fact = Fact::ToolFinished { call: json::ident(call), outcome, exit_code: code };
        self.emit(call, fact, output);
    }

    pub fn user_decided(&mut self, call: &str, allowed: bool) {
        let fact =
            Fact::PermissionDecided { call: json::ident(call), allowed, by: Decider::Person };
        self.emit(call, fact, Content::default());
    }

    pub fn changed(&mut self, call: &str, change: Change) {
        for (part, fact, content) in change.events(&json::ident(call)) {
            self.emit(&format!("{call}{part}"), fact, content);
        }
    }

    pub fn turn_ended(&mut self, outcome: TurnOutcome, error: &str) {
        self.record.end_turn(outcome, error, self.sink);
    }
}

pub(crate) struct Call<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub action: Action,
    pub subject: &'a str,
    pub input: &'a Json<'a>,
}
