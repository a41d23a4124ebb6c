//! A run in the terminal: what it does, what it asks, and what is typed meanwhile.

use annals_agents::{
    Attendance, BRIEF_SUBJECT, FollowUp, RunOptions, RunRegistry, RunUpdate, RunWatcher,
};
use annals_app::{App, format, json, runs, workers::AgentTree};
use annals_domain::{Fact, SessionId, TurnOutcome};
use serde_json::json;

use super::{
    keyboard::{self, Keyboard},
    questions::Questions,
    transcript::Transcript,
};
use crate::{
    context::Cli,
    error::{Error, Result},
    stops::StopSignals,
    term::tell,
};

pub struct View<'a> {
    cli: &'a Cli,
    app: &'a App,
    runs: &'a RunRegistry,
    transcript: Transcript,
    keyboard: Keyboard,
    stops: StopSignals,
    questions: Questions,
    denied: usize,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Opening,
    /// A fork is copying the steps of its origin, which are not shown.
    Inheriting,
    Running,
}

impl<'a> View<'a> {
    pub async fn new(cli: &'a Cli, app: &'a App, keyboard: Keyboard) -> Result<Self> {
        let stops = StopSignals::listen()?;
        let (runs, masker) = (app.runs()?, runs::masker(app).await?);
        let (transcript, questions) = (Transcript::new(cli, masker), Questions::default());
        Ok(Self {
            cli,
            app,
            runs,
            transcript,
            keyboard,
            stops,
            questions,
            denied: 0,
            stage: Stage::Opening,
        })
    }

    /// `None` once the person has nothing more to say.
    pub async fn next_prompt(&mut self, is_follow_up: bool) -> Option<String> {
        loop {
            let is_asking = self.questions.is_asking();
            match is_follow_up {
                _ if is_asking => {}
                true => self.keyboard.prompt("\nFollow-up (Enter alone ends): "),
                false => self.keyboard.prompt("What should it do? "),
            }
            let typed = tokio::select! {
                typed = self.keyboard.message() => typed,
                () = self.stops.next() => return None,
            };
            if !is_asking {
                return typed.filter(|typed| !typed.is_empty());
            }
            self.questions.answer(self.runs, &mut self.keyboard, typed).await;
        }
    }

    /// Shows a run to its end. Whatever happens here, none of its processes is left behind.
    pub async fn follow(
        &mut self,
        mut watch: RunWatcher,
    ) -> Result<(Option<SessionId>, TurnOutcome)> {
        let (mut session, mut outcome, mut is_cancelled) = (None, TurnOutcome::Failed, false);
        // The run of a line that was typed just as this one ended.
        let mut next = None::<RunWatcher>;
        let is_there = keyboard::is_there();
        loop {
            let is_asking = self.questions.is_asking();
            let listens =
                is_asking || is_there && session.is_some() && !is_cancelled && next.is_none();
            let keyboard = &mut self.keyboard;
            let typing =
                async { if is_asking { keyboard.line().await } else { keyboard.unasked().await } };
            let update = tokio::select! {
                update = watch.next() => update,
                typed = typing, if listens => {
                    match is_asking {
                        true => self.questions.answer(self.runs, &mut self.keyboard, typed).await,
                        false => next = self.steer(session, typed).await,
                    }
                    continue;
                }
                () = self.stops.next() => {
                    if std::mem::replace(&mut is_cancelled, true) {
                        return Err(Error::AlreadyReported);
                    }
                    tell("\nStopping it…");
                    next.iter().chain([&watch]).for_each(RunWatcher::cancel);
                    continue;
                }
            };
            let shown = match update {
                Some(RunUpdate::Streamed(lines)) => self.transcript.stream(&lines),
                Some(RunUpdate::Worker(name, event)) => self.show(Some(&name), *event),
                Some(RunUpdate::Recorded(event)) => {
                    session = Some(event.session);
                    if let Fact::RunEnded { outcome: ended, .. } = event.fact {
                        outcome = ended;
                    }
                    self.show(None, *event)
                }
                Some(RunUpdate::Broken(error)) => return Err(Error::Failed(error.to_string())),
                None => {
                    let Some(next) = next.take() else { return Ok((session, outcome)) };
                    watch = next;
                    continue;
                }
            };
            // Nobody is reading any more, and the task is not done.
            if shown.is_err() {
                watch.cancel();
            }
        }
    }

    pub fn queued(&mut self, session: Option<SessionId>) -> Result {
        tell(
            "Queued. The built-in agent reads it between two steps; a vendor's agent reads it when its turn ends.",
        );
        Ok(self.transcript.json(&json!({"kind": "message_queued", "session": session}))?)
    }

    /// Waits for what goes on after a run, such as drawing memories from it. Ctrl-C skips that.
    pub async fn settle(&mut self) {
        tokio::select! {
            () = self.runs.wait_for_background_tasks() => {}
            () = self.stops.next() => {}
        }
    }

    /// Gives the totals, which by now have the CLI's own history in them.
    pub async fn sum_up(mut self, session: Option<SessionId>) -> Result {
        let Some(id) = session else { return Ok(()) };
        let tree = AgentTree::of(self.app, id).await?;
        let Some((root, workers)) = tree.members.split_first() else { return Ok(()) };
        let session = &root.session;
        let (short, totals, now) = (format::short_id(id), &session.totals, chrono::Utc::now());
        if self.cli.options.json {
            let result = json!({"kind": "result", "denied": self.denied, "session": json::Session::new(session.clone(), now)});
            // The exit status is the run's, whether or not anyone reads this.
            let _ = self.transcript.json(&result);
            return Ok(());
        }
        let mut figures =
            vec![format::status(session, now), format::counted(totals.tool_calls, "tool call")];
        figures.extend((self.denied > 0).then(|| format!("{} denied", self.denied)));
        if totals.tokens.total() > 0 {
            figures.extend([format!("{} tokens", format::tokens(totals)), format::cost(totals)]);
        }
        if !workers.is_empty() {
            let workers = format::counted(workers.len(), "worker");
            figures.push(format!("{} with its {workers}", format::cost(&tree.totals)));
        }
        tell(format_args!("\n{short} · {}", figures.join(" · ")));
        tell(format_args!(
            "`annals show {short}` replays it, and `annals run --resume {short}` continues it."
        ));
        Ok(())
    }

    fn show(&mut self, worker: Option<&str>, event: annals_domain::Event) -> std::io::Result<()> {
        let is_brief = matches!(event.fact, Fact::NoticeGiven { .. })
            && event.content.subject == BRIEF_SUBJECT;
        self.stage = match (self.stage, &event.fact) {
            (Stage::Opening, Fact::SessionLinked { .. }) => Stage::Inheriting,
            (_, Fact::RunStarted { .. }) => Stage::Running,
            (stage, _) => stage,
        };
        if is_brief || self.stage == Stage::Inheriting && event.fact.is_step() {
            return Ok(());
        }
        self.denied +=
            usize::from(matches!(event.fact, Fact::PermissionDecided { allowed: false, .. }));
        let shown = self.transcript.record(worker, event.clone());
        self.questions.notice(&mut self.keyboard, &self.transcript.masker, worker, &event);
        shown
    }

    async fn steer(&self, session: Option<SessionId>, typed: Option<String>) -> Option<RunWatcher> {
        let (session, typed) = (session?, typed.filter(|typed| !typed.is_empty())?);
        match self
            .runs
            .send(session, RunOptions::default(), typed, Attendance::Attended, true)
            .await
        {
            Ok(FollowUp::Started(watch)) => return Some(watch),
            Ok(FollowUp::Queued) => tell(
                "Queued. It is sent as soon as the agent can take it, unless you stop the run first.",
            ),
            Err(error) => tell(format_args!("warning: that was not sent: {error}")),
        }
        None
    }
}
