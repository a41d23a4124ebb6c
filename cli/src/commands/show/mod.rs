//! `annals show`.

mod heading;
pub(super) mod text;

use std::collections::HashSet;

use annals_app::{
    App, format, json, sessions,
    steps::{Follower, Replay, StepRef},
    workers,
};
use annals_domain::StepNumber;

use self::text::StepWriter;
use crate::{
    args::Show,
    context::Cli,
    error::{Error, Result},
    term::{Output, style::PLAIN, tell, tell_if_masked},
};

const STEPS_AT_ONCE: usize = 500;

/// Where steps go, and in what form.
struct Printer {
    out: Output,
    form: Form,
    has_masked: bool,
}

enum Form {
    Text(StepWriter),
    JsonArray { is_empty: bool },
    JsonLines,
}

pub async fn run(cli: &Cli, app: &App, show: &Show) -> Result {
    let session = sessions::get(app, &show.session).await?;
    let id = session.id;
    let range = show.step.clone().unwrap_or(StepNumber(1)..=StepNumber::MAX);
    let replay = Replay::open(app, id, show.reveal).await?;
    let refs = replay.refs(range.clone()).await?;
    if refs.is_empty() && show.step.is_some() && !show.follow {
        let steps = format::counted(session.steps, "step");
        return Err(Error::Failed(format!(
            "there is no step {}: the session has {steps}",
            range.start()
        )));
    }

    let mut out = if show.follow { cli.output() } else { cli.output().paged() };
    let form = match (cli.options.json, show.follow) {
        (true, true) => Form::JsonLines,
        (true, false) => Form::JsonArray { is_empty: true },
        (false, _) => {
            let org = workers::org_of(app, id).await?.map(|(_, name)| name);
            heading::write(cli, &mut out, &session, org.as_deref())?;
            Form::Text(StepWriter::new(cli.home.zone, show.full || show.step.is_some()))
        }
    };
    let mut printer = Printer { out, form, has_masked: false };
    printer.print(&replay, &refs).await?;
    if show.follow {
        // An amended step comes again, since its content has a new position.
        let mut shown = HashSet::<_>::from_iter(refs.iter().map(|step| step.content_position));
        let mut follower = Follower::new(app, &session).await?;
        tell("Following. Ctrl-C stops.");
        loop {
            let replay = Replay::open(app, id, show.reveal).await?;
            let mut new = replay.refs(range.clone()).await?;
            new.retain(|step| shown.insert(step.content_position));
            printer.print(&replay, &new).await?;
            follower.changed().await?;
        }
    }
    if let Form::JsonArray { is_empty } = printer.form {
        printer.out.line(PLAIN, if is_empty { "[]" } else { "]" })?;
    }
    printer.out.finish()?;
    tell_if_masked(printer.has_masked);
    Ok(())
}

impl Printer {
    async fn print(&mut self, replay: &Replay, refs: &[StepRef]) -> Result {
        if let Form::Text(writer) = &mut self.form {
            writer.answers = replay.answers.clone();
        }
        for refs in refs.chunks(STEPS_AT_ONCE) {
            for mut it in replay.load(refs).await? {
                if !matches!(&self.form, Form::Text(writer) if writer.shortens(&it.step.fact)) {
                    it.masked |= replay.complete(&mut it.step).await?;
                }
                match &mut self.form {
                    Form::Text(writer) => {
                        self.has_masked |= it.masked;
                        writer.write(&mut self.out, None, &it.step)?;
                    }
                    Form::JsonLines => {
                        self.out.put_json(&json::Step::new(it, &replay.answers))?.end_line()?
                    }
                    Form::JsonArray { is_empty } => {
                        self.out.put(PLAIN, if std::mem::take(is_empty) { "[" } else { ",\n" })?;
                        self.out.put_json(&json::Step::new(it, &replay.answers))?;
                    }
                }
            }
        }
        Ok(self.out.flush()?)
    }
}
