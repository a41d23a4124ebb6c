//! A run in the terminal: its events as they are committed, and its questions.

use std::io;

use annals_agents::{Answer, Question, Runs, Update, Watch};
use annals_api::wire;
use annals_domain::{Event, Fact, NoticeKind, SessionId, StreamId, TurnOutcome, gate::Rule};
use annals_projections::{
    Standing, sessions,
    timeline::{Step, StepRef},
};
use serde_json::json;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{
    keyboard::{self, Keyboard},
    steer,
};
use crate::{
    app::App,
    commands::show::replay::Replay,
    error::{Error, Result},
    term::{Output, format, tell},
};

pub struct View<'a> {
    app: &'a App,
    runs: &'a Runs,
    out: Output,
    replay: Replay,
    keyboard: Keyboard,
    interrupts: Signal,
    terminations: Signal,
    /// The question at the keyboard.
    question: Option<Question>,
    denied: usize,
}

impl<'a> View<'a> {
    pub fn new(app: &'a App, runs: &'a Runs, keyboard: Keyboard) -> Result<Self> {
        let (interrupts, terminations) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (out, replay) = (app.output(), Replay::live(app.zone));
        Ok(Self {
            app,
            runs,
            out,
            replay,
            keyboard,
            interrupts,
            terminations,
            question: None,
            denied: 0,
        })
    }

    /// `None` once the person has nothing more to say.
    pub async fn next_prompt(&mut self, is_follow_up: bool) -> Option<String> {
        self.keyboard.prompt(if is_follow_up {
            "\nFollow-up (Enter alone ends): "
        } else {
            "What should it do? "
        });
        tokio::select! {
            typed = self.keyboard.line() => typed.filter(|typed| !typed.is_empty()),
            _ = self.interrupts.recv() => None,
            _ = self.terminations.recv() => None,
        }
    }

    /// Shows a run to its end. Whatever happens here, none of its processes is left behind.
    pub async fn follow(&mut self, mut watch: Watch) -> Result<(Option<SessionId>, TurnOutcome)> {
        let (mut session, mut outcome, mut is_cancelled) = (None, TurnOutcome::Failed, false);
        loop {
            let is_asking = self.question.is_some();
            let update = tokio::select! {
                update = watch.next() => update,
                typed = self.keyboard.line(), if is_asking => {
                    self.answer(session, typed).await;
                    continue;
                }
                () = async { tokio::select! { _ = self.interrupts.recv() => {}, _ = self.terminations.recv() => {} } } => {
                    if std::mem::replace(&mut is_cancelled, true) {
                        return Err(Error::FaultFound);
                    }
                    tell("\nStopping it…");
                    watch.cancel();
                    continue;
                }
            };
            let event = match update {
                Some(Update::Recorded(event)) => event,
                Some(Update::Broken(error)) => return Err(Error::Failed(error.to_string())),
                None => return Ok((session, outcome)),
            };
            session = Some(event.session);
            if let Fact::RunEnded { outcome: ended, .. } = event.fact {
                outcome = ended;
            }
            // Nobody is reading any more, and the task is not done.
            if self.show(*event).is_err() {
                watch.cancel();
            }
        }
    }

    pub fn queued(&mut self, session: Option<SessionId>) -> Result {
        tell("Queued. The process that runs the session will send it once the turn ends.");
        if self.app.options.json {
            self.out
                .put_json(&json!({"kind": "message_queued", "session": session}))?
                .end_line()?;
        }
        Ok(self.out.flush()?)
    }

    /// Gives the totals, which by now have the CLI's own history in them.
    pub async fn sum_up(mut self, session: Option<SessionId>) -> Result {
        let Some(id) = session else { return Ok(()) };
        let session = sessions::get(&self.runs.host().store, id, &self.app.prices()?).await?;
        let (short, totals, now) = (format::short_id(id), &session.totals, chrono::Utc::now());
        if self.app.options.json {
            let result = json!({"kind": "result", "denied": self.denied, "session": wire::Session::new(session, now)});
            // The exit status is the run's, whether or not anyone reads this.
            let _ = self
                .out
                .put_json(&result)
                .and_then(|out| out.end_line())
                .and_then(|()| self.out.flush());
            return Ok(());
        }
        let mut figures = vec![
            format::variant(&session.status(now)),
            format::counted(totals.tool_calls, "tool call"),
        ];
        figures.extend((self.denied > 0).then(|| format!("{} denied", self.denied)));
        if totals.tokens.total() > 0 {
            figures.extend([format!("{} tokens", format::tokens(totals)), format::cost(totals)]);
        }
        tell(format_args!("\n{short} · {}", figures.join(" · ")));
        tell(format_args!(
            "`annals show {short}` replays it, and `annals run --resume {short}` continues it."
        ));
        Ok(())
    }

    fn show(&mut self, event: Event) -> io::Result<()> {
        let asked = Question::of(&event);
        match &event.fact {
            Fact::PermissionDecided { allowed, .. } => {
                self.denied += usize::from(!allowed);
                self.question
                    .take()
                    .inspect(|_| tell("\nIt was answered elsewhere, or has lapsed."));
            }
            Fact::NoticeGiven { notice: NoticeKind::Supervisor }
                if event.content.subject.is_empty() =>
            {
                tell(format_args!("note: {}", annals_domain::secrets::mask(&event.content.text)));
            }
            _ => {}
        }
        let session = event.session;
        if self.app.options.json {
            self.out.put_json(&wire::RunEvent::from(event))?.end_line()?;
        } else if event.fact.is_step()
            && event.fact != (Fact::NoticeGiven { notice: NoticeKind::Supervisor })
        {
            let place =
                StepRef { step: 0, position: 0, content_position: 0, standing: Standing::Own };
            let Event { at, fact, content, .. } = event;
            let mut step = Step {
                place,
                stream: StreamId(session.0),
                version: 0,
                at,
                fact,
                content,
                erased: false,
            };
            format::mask(&mut step);
            self.replay.write(&mut self.out, &step)?;
        }
        self.out.flush()?;
        if let Some(question) = asked {
            tell(format_args!("\n{}", steer::worded(&question)));
            match keyboard::is_there() {
                true => self.ask(question),
                false => tell(format_args!(
                    "Answer on the pages, or with `annals agents answer {} allow|always|deny`.",
                    format::short_id(session)
                )),
            }
        }
        Ok(())
    }

    fn ask(&mut self, question: Question) {
        let rules = offered(&question)
            .map(|rule| format!(", [a]lways {rule}, all of the [t]ool {}", rule.widened()));
        self.keyboard.prompt(&format!("[y]es, [n]o{}: ", rules.unwrap_or_default()));
        self.question = Some(question);
    }

    async fn answer(&mut self, session: Option<SessionId>, typed: Option<String>) {
        let (Some(session), Some(question)) = (session, self.question.take()) else { return };
        let answer = match (typed.map(|word| word.to_lowercase()).as_deref(), offered(&question)) {
            (Some("y" | "yes" | "allow"), _) => Answer::Allow,
            (Some("n" | "no" | "deny") | None, _) => Answer::Deny,
            (Some("a" | "always"), Some(_)) => Answer::Always(None),
            (Some("t" | "tool"), Some(rule)) => Answer::Always(Some(rule.widened())),
            _ => return self.ask(question),
        };
        if let Err(error) = self.runs.answer(session, Some(question.id), answer).await {
            tell(format_args!("warning: {error}"));
        }
    }
}

fn offered(question: &Question) -> Option<Rule> {
    question.terms.rule.as_ref()?.parse().ok()
}
