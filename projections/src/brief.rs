//! The brief of a session.

use annals_domain::{
    ChangeKind, Fact, StepNumber,
    brief::{Notes, Origin},
    pricing::PriceTable,
};
use annals_eventstore::{Result, Store};

use crate::{outline::outline, sessions::Session, timeline};

const STEPS_AT_ONCE: i64 = 512;

/// What another agent needs to carry `session` on from the step `through`, in at most `tokens`.
/// Secrets are always masked, since a brief is made to be sent to a model.
pub async fn brief(
    store: &Store,
    session: &Session,
    through: StepNumber,
    tokens: u32,
    prices: &PriceTable,
) -> Result<String> {
    let (masker, outline) =
        (crate::masker(store, false).await?, outline(store, session.id, prices).await?);
    let root = session.root().map(|root| format!("{}/", masker.text(root).trim_end_matches('/')));
    let relative =
        |path: &str| root.as_ref().and_then(|it| path.strip_prefix(it)).unwrap_or(path).to_owned();
    let mut notes = Notes::default();
    for (after, last) in StepNumber::ZERO.chunks(through, STEPS_AT_ONCE) {
        let places = timeline::refs(store, session.id, after + 1..=last).await?;
        for mut step in timeline::load(store, &places).await? {
            let is_read_whole = step.tests.is_some()
                || matches!(
                    step.fact,
                    Fact::PromptSubmitted | Fact::ContextCompacted | Fact::AssistantSpoke
                );
            if is_read_whole {
                step.load_whole(store).await?;
            }
            masker.content(&mut step.content);
            if let Fact::FileChanged { .. } = step.fact {
                step.content.subject = relative(&step.content.subject);
            }
            notes.apply(&step.fact, &step.content, step.tests);
            let unlisted = outline.get(step.place.step.0 as usize - 1).into_iter();
            for path in unlisted.flat_map(|it| it.written.iter().chain(&it.sub_agents_changed)) {
                notes.changed(&relative(path), ChangeKind::Modified);
            }
        }
    }
    let until = outline.get(through.0 as usize).map(|next| next.at);
    for commit in crate::files::commits(store, session.id, false).await? {
        if until.is_none_or(|until| commit.at < until) {
            notes.committed(&commit.hash, &commit.subject);
        }
    }
    let place = session.folder.iter().map(|it| format!(" in {it}"));
    let branch = session.branch.iter().map(|it| format!(", on the branch {it}"));
    let description: String =
        [session.agent.clone()].into_iter().chain(place).chain(branch).collect();
    Ok(notes
        .brief(&Origin { session: session.id, description: &masker.text(&description) }, tokens))
}
