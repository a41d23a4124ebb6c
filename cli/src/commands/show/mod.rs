//! `annals show`.

mod follow;
mod heading;
pub(super) mod replay;

use annals_api::{settled::Settled, wire};
use annals_eventstore::Store;
use annals_projections::{
    agents,
    sessions::Session,
    timeline::{self, StepRef},
};

use self::replay::Replay;
use crate::{
    app::App,
    args::Show,
    error::{Error, Result},
    term::{Output, format, style::PLAIN, tell_if_masked},
};

const STEPS_AT_ONCE: usize = 500;

/// Where steps go, and in what form.
struct Printer {
    out: Output,
    form: Form,
    reveal: bool,
    has_masked: bool,
    session: Session,
}

enum Form {
    Text(Replay),
    JsonArray { is_empty: bool },
    JsonLines,
}

pub async fn run(app: &App, store: &Store, show: &Show) -> Result {
    let session = app.session(store, &show.session).await?;
    let id = session.id;
    let range = show.step.clone().unwrap_or(1..=i64::MAX);
    let refs = timeline::refs(store, id, range.clone()).await?;
    if refs.is_empty() && show.step.is_some() && !show.follow {
        let steps = format::counted(session.steps, "step");
        return Err(Error::Failed(format!(
            "there is no step {}: the session has {steps}",
            range.start()
        )));
    }

    let mut out = if show.follow { app.output() } else { app.output().paged() };
    let form = match (app.options.json, show.follow) {
        (true, true) => Form::JsonLines,
        (true, false) => Form::JsonArray { is_empty: true },
        (false, _) => {
            let org = agents::org_of(store, id).await?.map(|(_, name)| name);
            heading::write(app, &mut out, &session, org.as_deref())?;
            Form::Text(Replay::new(app.zone, show.full || show.step.is_some()))
        }
    };
    let mut printer =
        Printer { out, form, reveal: show.reveal, has_masked: false, session: session.clone() };
    printer.print(store, &refs).await?;
    if show.follow {
        return follow::run(app, store, &session, range, &refs, &mut printer).await;
    }
    if let Form::JsonArray { is_empty } = printer.form {
        printer.out.line(PLAIN, if is_empty { "[]" } else { "]" })?;
    }
    printer.out.finish()?;
    tell_if_masked(printer.has_masked);
    Ok(())
}

impl Printer {
    async fn print(&mut self, store: &Store, refs: &[StepRef]) -> Result {
        let settled = Settled::load(store, &self.session).await?;
        let masker = annals_projections::masker(store, self.reveal).await?;
        if let Form::Text(replay) = &mut self.form {
            replay.settled = settled.clone();
        }
        for refs in refs.chunks(STEPS_AT_ONCE) {
            for mut step in timeline::load(store, refs).await? {
                if !matches!(&self.form, Form::Text(replay) if replay.shortens(&step.fact)) {
                    step.load_whole(store).await?;
                }
                match &mut self.form {
                    Form::Text(replay) => {
                        self.has_masked |= masker.content(&mut step.content);
                        replay.write(&mut self.out, &step)?;
                    }
                    Form::JsonLines => self
                        .out
                        .put_json(&wire::Step::new(step, &masker).settled(&settled))?
                        .end_line()?,
                    Form::JsonArray { is_empty } => {
                        self.out
                            .put(PLAIN, if std::mem::take(is_empty) { "[" } else { ",\n" })?
                            .put_json(&wire::Step::new(step, &masker).settled(&settled))?;
                    }
                }
            }
        }
        Ok(self.out.flush()?)
    }
}
