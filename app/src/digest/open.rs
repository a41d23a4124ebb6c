//! What sessions have left unfinished.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use annals_domain::{
    Fact, SessionId, StepNumber, Timestamp, test_runs::TestResult, text, todos::Todos,
};
use annals_projections::{
    files,
    outline::{OutlineStep, outline},
    sessions::{Session, Status},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Result, format, steps::Replay};

const MAX_DETAIL_CHARS: usize = 200;

/// Something that a session left unfinished.
#[derive(Serialize, ToSchema)]
pub struct OpenItem {
    /// What sort of thing.
    pub kind: OpenKind,
    /// The session.
    #[schema(value_type = Uuid)]
    pub session: SessionId,
    /// Its title.
    pub title: String,
    /// The same in words, with the files or the to-dos.
    pub detail: String,
}

/// A way of being unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OpenKind {
    /// The session needs the person, or ended without the answer.
    Waiting,
    /// Its last turn ended in an error.
    Failed,
    /// The last tests that were run in its folder failed.
    TestsFailing,
    /// Files that it was the last to change differ from the last commit.
    Uncommitted,
    /// Its to-do list has open items.
    Todos,
}

/// What `sessions`, which are of one project and the earliest first, have left open.
pub(super) async fn items(
    app: &App,
    sessions: &[Session],
    now: Timestamp,
) -> Result<Vec<OpenItem>> {
    let (mut items, mut last_tests, mut last_changers) =
        (Vec::new(), HashMap::new(), HashMap::new());
    let mut add = |kind, session: &Session, detail: &str| {
        let (title, detail) =
            (format::title(session).into(), text::one_line(detail, MAX_DETAIL_CHARS));
        items.push(OpenItem { kind, session: session.id, title, detail });
    };
    for session in sessions.iter().filter(|it| !it.forgotten && !it.marks.archived) {
        let status = session.status(now);
        if status == Status::Waiting || session.unanswered(now).is_some() {
            add(OpenKind::Waiting, session, &format::status(session, now));
        } else if status == Status::Failed {
            add(OpenKind::Failed, session, "failed");
        }
        let steps = outline(&app.log, session.id, app.prices()?).await?;
        let todos = todos(app, session.id, &steps).await?;
        if let open @ [_, ..] = Vec::from_iter(todos.open()).as_slice() {
            add(
                OpenKind::Todos,
                session,
                &format!("{}: {}", format::counted(open.len(), "open to-do"), open.join("; ")),
            );
        }
        if let Some((at, result)) = steps.iter().rev().find_map(|step| Some((step.at, step.tests?)))
        {
            let last = last_tests.entry(session.root()).or_insert((at, result, session));
            if last.0 <= at {
                *last = (at, result, session);
            }
        }
        if let Some(root) = session.root() {
            last_changers
                .extend(changed(&steps).map(|path| ((root, Path::new(root).join(path)), session)));
        }
    }
    for (_, _, session) in
        last_tests.into_values().filter(|(_, result, _)| *result == TestResult::Failed)
    {
        add(OpenKind::TestsFailing, session, "tests failed when last run");
    }
    let roots = BTreeSet::from_iter(last_changers.keys().map(|(root, _)| *root));
    let uncommitted =
        files::uncommitted(&app.log, roots.into_iter().map(Into::into).collect()).await;
    for session in sessions {
        let own = last_changers
            .iter()
            .filter(|((_, path), by)| by.id == session.id && uncommitted.contains(path));
        let names =
            BTreeSet::from_iter(own.filter_map(|((root, path), _)| {
                Some(format::relative(path.to_str()?, Some(root)))
            }));
        if !names.is_empty() {
            let count = format::counted(names.len(), "uncommitted file");
            add(
                OpenKind::Uncommitted,
                session,
                &format!("{count}: {}", Vec::from_iter(names).join(", ")),
            );
        }
    }
    items.sort_by_key(|item| (item.kind, sessions.iter().position(|it| it.id == item.session)));
    Ok(items)
}

fn changed(steps: &[OutlineStep]) -> impl Iterator<Item = &String> {
    steps.iter().flat_map(|step| {
        let by_tool = matches!(step.fact, Fact::FileChanged { .. }).then_some(&step.label);
        by_tool.into_iter().chain(&step.written).chain(&step.sub_agents_changed)
    })
}

async fn todos(app: &App, session: SessionId, steps: &[OutlineStep]) -> Result<Todos> {
    let keeps_list = |step: &OutlineStep| matches!(&step.fact, Fact::ToolCalled { name, .. } if Todos::is_kept_by(name));
    let mut todos = Todos::default();
    if !steps.iter().any(keeps_list) {
        return Ok(todos);
    }
    let replay = Replay::open(app, session, false).await?;
    let mut places = replay.refs(StepNumber(1)..=StepNumber(steps.len() as i64)).await?;
    places.retain(|place| steps.get(place.step.0 as usize - 1).is_some_and(keeps_list));
    for loaded in replay.load(&places).await? {
        if let Fact::ToolCalled { name, .. } = &loaded.step.fact {
            todos.apply(name, &loaded.step.content.input);
        }
    }
    Ok(todos)
}
