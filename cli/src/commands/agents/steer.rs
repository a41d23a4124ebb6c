//! Answering and cancelling a run from another terminal, and trusting a project's rules.

use std::{path::Path, time::Duration};

use annals_agents::{
    Answer, Question, QuestionKind,
    gate::{PermissionFiles, PermissionRule},
};
use annals_app::{
    App, format, questions,
    runs::{self, AnswerKind},
};
use annals_domain::{RecordKey, SessionId};
use clap::Args;
use serde_json::json;

use super::{
    keyboard::{self, Keyboard},
    questions::{chosen, worded},
    real_folder, refuse_agents,
};
use crate::{
    args::SESSION_HELP,
    context::Cli,
    error::{Error, Result},
    term::{
        style::{BAD, GOOD, PLAIN, WARN},
        tell,
    },
};

const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, Args)]
pub struct AnswerArguments {
    #[arg(help = SESSION_HELP)]
    session: String,
    /// The answer. If left out, the question is shown
    #[arg(ignore_case = true)]
    answer: Option<AnswerKind>,
    /// With `always`, the rule to store in place of the one on offer, such as 'run_shell(git clean *)'
    #[arg(long, requires = "answer")]
    rule: Option<PermissionRule>,
    /// Answer in words, or with an option's number. For a call or a plan, this rejects it and tells
    /// the agent why. With `deny`, or `allow` on a plan, the words are sent with that answer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reply: Option<String>,
    /// Answer only if this is the id of the open question
    #[arg(long, value_name = "ID")]
    question: Option<RecordKey>,
}

#[derive(Debug, Args)]
pub struct TrustArguments {
    /// Trust them without asking
    #[arg(long, short)]
    yes: bool,
    /// Stop trusting all of them, including those that you stored yourself
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
}

pub async fn answer(cli: &Cli, given: AnswerArguments) -> Result {
    let app = &cli.open().await?;
    let session = questions::answerable(app, &given.session).await?;
    let (session, question) = open_question(app, session, given.question).await?;
    let wants = question.as_ref().map(|open| open.details.wants).unwrap_or_default();
    let answer = match (given.answer, given.reply) {
        (None, None) => {
            return cli
                .say(&question, question.as_ref().map_or("No question is open.".into(), worded));
        }
        (None, Some(words)) => {
            // An option is sent as the agent wrote it, and not masked.
            let unmasked = app.runs()?.state(session).await.ok().and_then(|run| run.question);
            let asked = unmasked.or(question.clone());
            Answer::reply(asked.map_or(words.clone(), |asked| chosen(&asked, words)))
        }
        (Some(kind), words) => kind.with(given.rule, words)?,
    };
    let done = match &answer {
        Answer::Reply(_) if wants == QuestionKind::Reply => "Answered.",
        Answer::Reply(_) | Answer::DenyWith(_) => "Denied, with your words.",
        Answer::Always(_) => "Allowed from now on.",
        Answer::ApproveWith(_) => "Approved, with your words.",
        Answer::Allow if wants == QuestionKind::Approval => "Approved.",
        Answer::Allow => "Allowed.",
        Answer::Deny => "Denied.",
    };
    refuse_agents("answer a question")?;
    let allowed = match answer {
        Answer::Reply(_) => wants == QuestionKind::Reply,
        Answer::Deny | Answer::DenyWith(_) => false,
        _ => true,
    };
    let open =
        question.ok_or(annals_agents::Error::NoSuchQuestion).map_err(annals_app::Error::from)?;
    questions::answer(app, session, open.id, answer).await?;
    cli.say(&json!({"session": session, "allowed": allowed}), done)
}

/// The question of `root`, or else of one of its workers, and whose it is.
async fn open_question(
    app: &App,
    root: SessionId,
    id: Option<RecordKey>,
) -> Result<(SessionId, Option<Question>)> {
    let mut open = questions::under(app, root).await?;
    open.retain(|asked| id.is_none_or(|id| asked.question.id == id));
    if open.len() > 1 && open[0].session != root {
        let ids = Vec::from_iter(open.iter().map(|it| format::short_id(it.session))).join(", ");
        return Err(Error::Failed(format!(
            "several of its workers have a question. Name one: {ids}"
        )));
    }
    Ok(open.into_iter().next().map_or((root, None), |asked| (asked.session, Some(asked.question))))
}

/// Returns once the run has ended.
pub async fn cancel(cli: &Cli, name: &str) -> Result {
    let app = &cli.open().await?;
    let runs = app.runs()?;
    let session = runs::launched(app, name).await?;
    runs.cancel(session).await?;
    let outcome = loop {
        runs.recover().await?;
        match runs.state(session).await?.outcome {
            Some(outcome) => break outcome,
            None => tokio::time::sleep(LOOK_EVERY).await,
        }
    };
    let said = format!("Stopped {}.", format::short_id(session));
    cli.say(&json!({"session": session, "outcome": outcome}), said)
}

pub async fn trust(cli: &Cli, given: &TrustArguments) -> Result {
    let root = annals_agents::project_root(&real_folder(Path::new("."))?);
    let (project, mut out) =
        (PermissionFiles { paths: &cli.home.paths, root: &root }, cli.output());
    let shown = project.load()?;
    let (allow, deny, untrusted) = (&shown.in_force.allow, &shown.in_force.deny, &shown.untrusted);
    if !cli.options.json {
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
    if !(is_agreed || given.revoke || untrusted.is_empty() || cli.options.json)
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
    if cli.options.json {
        let now = project.load()?;
        let [allow, deny, untrusted] = [now.in_force.allow, now.in_force.deny, now.untrusted]
            .map(|rules| Vec::from_iter(rules.iter().map(PermissionRule::to_string)));
        out.json(&json!({"project": root, "allow": allow, "deny": deny, "untrusted": untrusted}))?;
    }
    Ok(())
}
