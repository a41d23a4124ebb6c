//! Answering and cancelling a run from another terminal, and trusting a project's rules.

use std::{path::Path, time::Duration};

use annals_agents::{
    Answer, Error as RunError, Question, QuestionKind, RunRegistry,
    gate::{PermissionFiles, PermissionRule},
};
use annals_domain::{RecordKey, SessionId};
use annals_projections::sessions;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::{
    asking::{chosen, worded},
    keyboard::{self, Keyboard},
    real_folder, refuse_agents, runs,
};
use crate::{
    app::App,
    args::SESSION_HELP,
    error::{Error, Result},
    term::{
        format,
        style::{BAD, GOOD, PLAIN, WARN},
        tell,
    },
};

const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, Args)]
pub struct Answering {
    #[arg(help = SESSION_HELP)]
    session: String,
    /// Without one, the question is shown
    #[arg(ignore_case = true)]
    answer: Option<Word>,
    /// With `always`, the rule to store in place of the one on offer, such as 'run_shell(git clean *)'
    #[arg(long, requires = "answer")]
    rule: Option<PermissionRule>,
    /// Answer in words, or with an option's number. To a call or a plan, that is a no with its
    /// reason. With `deny`, or `allow` on a plan, the words go along with that answer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reply: Option<String>,
    /// Answer only if this is the id of the open question
    #[arg(long, value_name = "ID")]
    question: Option<RecordKey>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Word {
    Allow,
    Always,
    Deny,
}

#[derive(Debug, Args)]
pub struct Trusting {
    /// Trust them without asking
    #[arg(long, short)]
    yes: bool,
    /// Take back your trust in all of them, those that you stored yourself too
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
}

/// The session called `name`, which must be one that can be continued here.
pub async fn launched(app: &App, runs: &RunRegistry, name: &str) -> Result<SessionId> {
    let store = &runs.host().store;
    runs.recover().await?;
    if sessions::is_last(name) {
        crate::commands::import::before_change(app, store).await?;
    }
    let session = sessions::find(store, name).await?;
    match runs.state(session).await {
        Err(refusal @ RunError::ReadOnly) => {
            let advice =
                format::how_to_continue(&sessions::get(store, session, &app.prices()?).await?);
            Err(Error::Failed(format!("{refusal}. {advice}")))
        }
        state => Ok(state?.session),
    }
}

pub async fn answer(app: &App, given: Answering) -> Result {
    let database = app.open().await?;
    let runs = runs(app, &database.store)?;
    let session = launched(app, &runs, &given.session).await?;
    let (session, question) = open_question(&runs, session, given.question).await?;
    let wants = question.as_ref().map(|open| open.details.wants).unwrap_or_default();
    let (answer, done) = match (given.answer, given.rule, given.reply) {
        (None, _, None) => {
            annals_projections::catch_up(&database.store).await?;
            let masker = annals_projections::masker(&database.store, false).await?;
            let question = question.map(|it| format::masked_question(it, &masker));
            let said = question.as_ref().map_or("No question is open.".into(), worded);
            return app.say(&question, said);
        }
        (None, _, Some(words)) => {
            let words = question.as_ref().map_or(words.clone(), |open| chosen(open, words));
            (
                Answer::reply(words),
                if wants == QuestionKind::Reply { "Answered." } else { "Denied, with your words." },
            )
        }
        (Some(Word::Always), _, Some(_)) => {
            return Err(Error::Usage("--reply does not go with `always`".into()));
        }
        (Some(Word::Always), rule, _) => (Answer::Always(rule), "Allowed from now on."),
        (_, Some(_), _) => return Err(Error::Usage("--rule goes only with `always`".into())),
        (Some(Word::Allow), _, Some(words)) => {
            (Answer::ApproveWith(words), "Approved, with your words.")
        }
        (Some(Word::Deny), _, Some(words)) => (Answer::DenyWith(words), "Denied, with your words."),
        (Some(Word::Allow), ..) if wants == QuestionKind::Approval => (Answer::Allow, "Approved."),
        (Some(Word::Allow), ..) => (Answer::Allow, "Allowed."),
        (Some(Word::Deny), ..) => (Answer::Deny, "Denied."),
    };
    refuse_agents("answer a question")?;
    let allowed = match answer {
        Answer::Reply(_) => wants == QuestionKind::Reply,
        Answer::Deny | Answer::DenyWith(_) => false,
        _ => true,
    };
    runs.answer(session, given.question.or(question.map(|open| open.id)), answer).await?;
    app.say(&json!({"session": session, "allowed": allowed}), done)
}

/// The question of `root`, or else of one of its workers, and whose it is.
async fn open_question(
    runs: &RunRegistry,
    root: SessionId,
    id: Option<RecordKey>,
) -> Result<(SessionId, Option<Question>)> {
    let host = runs.host();
    let mut open = annals_api::crew::asking(&host.store, host.device, root).await?;
    open.retain(|state| id.is_none_or(|id| state.question.as_ref().is_some_and(|it| it.id == id)));
    if open.len() > 1 && open[0].session != root {
        let ids = Vec::from_iter(open.iter().map(|it| format::short_id(it.session))).join(", ");
        return Err(Error::Failed(format!(
            "several of its workers have a question. Name one: {ids}"
        )));
    }
    Ok(open.into_iter().next().map_or((root, None), |state| (state.session, state.question)))
}

/// Returns once the run has ended.
pub async fn cancel(app: &App, name: &str) -> Result {
    let database = app.open().await?;
    let runs = runs(app, &database.store)?;
    let session = launched(app, &runs, name).await?;
    runs.cancel(session).await?;
    let outcome = loop {
        runs.recover().await?;
        match runs.state(session).await?.outcome {
            Some(outcome) => break outcome,
            None => tokio::time::sleep(LOOK_EVERY).await,
        }
    };
    let said = format!("Stopped {}.", format::short_id(session));
    app.say(&json!({"session": session, "outcome": outcome}), said)
}

pub async fn trust(app: &App, given: &Trusting) -> Result {
    let root = annals_agents::project_root(&real_folder(Path::new("."))?);
    let (project, mut out) = (PermissionFiles { paths: &app.paths, root: &root }, app.output());
    let shown = project.load()?;
    let (allow, deny, untrusted) = (&shown.in_force.allow, &shown.in_force.deny, &shown.untrusted);
    if !app.options.json {
        for (style, standing, rules) in
            [(BAD, "deny", deny), (GOOD, "allow", allow), (WARN, "untrusted", untrusted)]
        {
            for rule in rules {
                out.put(style, format!("{standing:<10} "))?.line(PLAIN, rule.to_string())?;
            }
        }
        out.flush()?;
    }
    let mut is_agreed = given.yes;
    if !(is_agreed || given.revoke || untrusted.is_empty() || app.options.json)
        && keyboard::is_there()
    {
        let typed = Keyboard::default()
            .ask("Let agents do what the untrusted rules allow, unasked? [y/N] ")
            .await;
        is_agreed = typed.is_some_and(|word| ["y", "yes"].contains(&word.to_lowercase().as_str()));
    }
    if given.revoke {
        project.trust(&[])?;
        tell("None of this project's rules allows anything now.");
    } else if untrusted.is_empty() {
        tell(format_args!("Nothing in {} waits to be trusted.", root.display()));
    } else if is_agreed {
        refuse_agents("trust rules")?;
        // Those that were shown, even if the file has changed since.
        project.trust(&[&allow[..], untrusted].concat())?;
        tell(format_args!("Trusted {}.", format::counted(untrusted.len(), "rule")));
    } else {
        tell("Nothing was changed. `annals agents trust --yes` trusts them.");
    }
    if app.options.json {
        let now = project.load()?;
        let [allow, deny, untrusted] = [now.in_force.allow, now.in_force.deny, now.untrusted]
            .map(|rules| Vec::from_iter(rules.iter().map(PermissionRule::to_string)));
        out.json(&json!({"project": root, "allow": allow, "deny": deny, "untrusted": untrusted}))?;
    }
    Ok(())
}
