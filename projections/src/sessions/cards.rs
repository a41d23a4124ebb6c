//! Folds one session's entries into its card.

use std::collections::BTreeSet;

use annals_domain::{
    Decider, Fact, NoticeKind, Relation, SessionId, Timestamp, TitleOrigin, TurnOutcome, Usage,
    curation::Curation,
};
use annals_eventstore::{
    Result,
    sql::{CopyIn, Values},
};

use super::{
    card_writer::Placement, projects::WorkingFolder, status::RUNNING_FOR, waiting::Questions,
};
use crate::{Standing, ledger::Entry};

const FORGOTTEN_TITLE: &str = "(forgotten)";

/// What a session was last doing. Whether it still is depends on the time of asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Activity {
    #[default]
    Nothing,
    Working,
    /// Older formats do not record the end of a turn, so a reply may have been it.
    Replying,
    Completed,
    Interrupted,
    Failed,
    /// Annals is running it, here or on another machine, and will record the end.
    Supervised,
}

impl Activity {
    pub const ALL: [Self; 7] = [
        Self::Nothing,
        Self::Working,
        Self::Replying,
        Self::Completed,
        Self::Interrupted,
        Self::Failed,
        Self::Supervised,
    ];

    pub fn from_stored(stored: i16) -> Self {
        Self::ALL.into_iter().find(|activity| *activity as i16 == stored).unwrap_or_default()
    }
}

/// Where a title came from, from the least to the most preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum TitleSource {
    Command,
    InheritedPrompt,
    Message,
    Prompt,
    Given(TitleOrigin),
}

#[derive(Clone)]
struct Start {
    agent: String,
    source_id: String,
    agent_version: Option<String>,
    at: Timestamp,
}

#[derive(Clone, Default)]
pub(crate) struct Card {
    start: Option<Start>,
    title: Option<(TitleSource, String)>,
    marks: Curation,
    forgotten: bool,
    place: WorkingFolder,
    /// The latest last.
    branches: Vec<String>,
    models: BTreeSet<String>,
    link: Option<(Relation, SessionId)>,
    inherited_from: Option<SessionId>,
    activity: Activity,
    /// Whether the person's last turn was completed, and the tool has begun one of its own since.
    is_tools_turn: bool,
    questions: Questions,
    turn_started_at: Option<Timestamp>,
    launched: bool,
    rewrites: Vec<Timestamp>,
    steps: i64,
    span: Option<(Timestamp, Timestamp)>,
    /// The times that steps got from their file.
    file_times: BTreeSet<Timestamp>,
}

impl Card {
    pub fn apply(&mut self, entry: &Entry) {
        let Entry { fact, label, at, .. } = entry;
        let is_own = entry.standing != Standing::Inherited;
        self.marks.apply(fact, label);
        if fact.is_step() {
            self.steps += 1;
            self.inherited_from = entry.owner.or(self.inherited_from);
        }
        if is_own {
            self.questions.apply(entry, self.activity == Activity::Supervised);
        }
        if is_own && shows_life(fact) {
            self.span =
                Some(self.span.map_or((*at, *at), |(first, last)| (first.min(*at), last.max(*at))));
        }
        match fact {
            Fact::NoticeGiven { notice: NoticeKind::Injected } => {
                self.is_tools_turn |= self.activity == Activity::Completed;
            }
            Fact::PromptSubmitted
            | Fact::MessageReceived
            | Fact::CommandTyped
            | Fact::RunStarted { .. } => {
                (self.is_tools_turn, self.turn_started_at) = (false, Some(*at));
            }
            _ => {}
        }
        if self.activity != Activity::Supervised || matches!(fact, Fact::RunEnded { .. }) {
            self.activity = activity(fact).unwrap_or(self.activity);
        }

        match fact {
            Fact::SessionStarted { agent, source_id, agent_version } if self.start.is_none() => {
                let (agent, source_id, agent_version) =
                    (agent.clone(), source_id.clone(), agent_version.clone());
                self.start = Some(Start { agent, source_id, agent_version, at: *at });
            }
            // Of equal links the last is the nearest, because a fork's copy starts at the oldest
            // ancestor.
            &Fact::SessionLinked { parent, relation }
                if self.link.is_none_or(|(known, _)| known <= relation) =>
            {
                self.link = Some((relation, parent));
            }
            // Until it is continued, a copy is as old as its original.
            Fact::TurnImported => self.start.iter_mut().for_each(|it| it.at = it.at.min(*at)),
            Fact::ContentErased { .. } => self.forgotten = true,
            Fact::RunStarted { .. } => self.launched |= entry.standing == Standing::Own,
            Fact::DatedByFile => _ = self.file_times.insert(*at),
            Fact::SourceRewritten => self.rewrites.push(*at),
            Fact::UsageReported(Usage { model, .. }) | Fact::ModelNamed { model }
                if is_own && !model.is_empty() && !self.models.contains(model) =>
            {
                self.models.insert(model.clone());
            }
            _ if label.is_empty() => {}
            Fact::FolderEntered => self.place.enter(label),
            Fact::RepositoryFound => self.place.find_repository(label),
            Fact::BranchEntered => {
                self.branches.retain(|branch| branch != label);
                self.branches.push(label.clone());
            }
            Fact::SessionTitled { origin: TitleOrigin::Person } => {}
            Fact::SessionTitled { origin } => self.offer_title(TitleSource::Given(*origin), label),
            Fact::PromptSubmitted if is_own => self.offer_title(TitleSource::Prompt, label),
            Fact::MessageReceived if is_own => self.offer_title(TitleSource::Message, label),
            Fact::PromptSubmitted | Fact::MessageReceived => {
                self.offer_title(TitleSource::InheritedPrompt, label);
            }
            Fact::CommandTyped => self.offer_title(TitleSource::Command, label),
            _ => {}
        }
    }

    /// Of two titles from the same source, keeps the first prompt but the last given title.
    fn offer_title(&mut self, source: TitleSource, title: &str) {
        let wins = |known: TitleSource| {
            known < source || known == source && matches!(source, TitleSource::Given(_))
        };
        if self.title.as_ref().is_none_or(|(known, _)| wins(*known)) {
            self.title = Some((source, title.into()));
        }
    }

    fn title(&self) -> &str {
        self.marks
            .title
            .as_deref()
            .or(self.forgotten.then_some(FORGOTTEN_TITLE))
            .or(self.title.as_ref().map(|(_, title)| title.as_str()))
            .unwrap_or_default()
    }

    fn has_approximate_times(&self) -> bool {
        self.span.is_some_and(|(first, last)| {
            self.file_times.contains(&first) || self.file_times.contains(&last)
        })
    }

    /// A file with a recent time may only have been copied, so its turn counts as open only if the
    /// file was seen to grow.
    fn last_activity(&self) -> Activity {
        let may_be_copy = self.span.is_some_and(|(_, last)| {
            self.file_times.contains(&last)
                && self.file_times.range(last - RUNNING_FOR..last).next().is_none()
        });
        // Nothing that the person asked for is left undone if a turn of the tool's own stops short.
        let activity = match self.activity {
            Activity::Interrupted if self.is_tools_turn => Activity::Completed,
            Activity::Working if self.is_tools_turn => Activity::Replying,
            activity => activity,
        };
        match activity {
            // What a forgotten session goes on to do is not recorded.
            Activity::Working if may_be_copy || self.forgotten => Activity::Interrupted,
            Activity::Replying if may_be_copy || self.forgotten => Activity::Completed,
            activity => activity,
        }
    }

    /// A copy that does not say where it came from is linked by the rows it shares.
    fn parent(&self) -> Option<(Relation, SessionId)> {
        self.link.or(self.inherited_from.map(|owner| (Relation::Fork, owner)))
    }
}

fn shows_life(fact: &Fact) -> bool {
    fact.is_step()
        || matches!(
            fact,
            Fact::UsageReported(_)
                | Fact::TurnEnded { .. }
                | Fact::PermissionAsked { .. }
                | Fact::QuestionAsked { .. }
                | Fact::QuestionSettled { by: Decider::Person, .. }
        )
}

fn activity(fact: &Fact) -> Option<Activity> {
    match fact {
        Fact::PromptSubmitted
        | Fact::MessageReceived
        | Fact::ReasoningNoted
        | Fact::ToolCalled { .. } => Some(Activity::Working),
        Fact::AssistantSpoke => Some(Activity::Replying),
        Fact::RunStarted { .. } => Some(Activity::Supervised),
        // The agent's process ended while it was asking.
        Fact::QuestionSettled { by: Decider::Rule, .. } => Some(Activity::Interrupted),
        Fact::TurnEnded { outcome } | Fact::RunEnded { outcome, .. } => Some(match outcome {
            TurnOutcome::Completed => Activity::Completed,
            TurnOutcome::Interrupted => Activity::Interrupted,
            TurnOutcome::Failed => Activity::Failed,
        }),
        _ => None,
    }
}

impl Card {
    /// The first four are not the card's own to give.
    pub(super) const COLUMNS: &str = "tenant, session, fold_id, project, own_project, repository_name, parent, relation,
        agent, source_id, agent_version, title, title_is_own, folder, worktree, branches, models, activity, launched,
        starred, archived, forgotten, rewrites, steps, started_at, updated_at, times_approximate,
        waiting_for, waiting_since, waiting_until, unanswered, turn_started_at";

    /// A session that was only mentioned, by an index or a parent, has no card.
    pub(super) fn has_started(&self) -> bool {
        self.start.is_some()
    }

    pub(super) fn placement(&self) -> Placement {
        let (relation, parent) = self.parent().unzip();
        Placement {
            own_project: self.place.project().map(Into::into),
            repository_name: self.place.repository_name().map(Into::into),
            parent,
            relation: relation.map(|it| it as i16),
        }
    }

    /// Writes its row, after the values of the `first` columns.
    pub(super) async fn write(&self, copy: &mut CopyIn, first: Values<'_>) -> Result<()> {
        let Some(start) = &self.start else { return Ok(()) };
        let (started_at, updated_at) = self.span.unwrap_or((start.at, start.at));
        let Placement { own_project, repository_name, parent, relation } = self.placement();
        let waiting = self.questions.waiting().filter(|_| !self.forgotten);
        let own: Values = &[
            &own_project,
            &repository_name,
            &parent,
            &relation,
            &start.agent,
            &start.source_id,
            &start.agent_version,
            &self.title(),
            &self.marks.title.is_some(),
            &self.place.folder,
            &self.place.worktree(),
            &self.branches,
            &Vec::from_iter(&self.models),
            &(self.last_activity() as i16),
            &self.launched,
            &self.marks.starred,
            &self.marks.archived,
            &self.forgotten,
            &self.rewrites,
            &self.steps,
            &started_at,
            &updated_at,
            &self.has_approximate_times(),
            &waiting.map(|it| it.kind.name()),
            &waiting.map(|it| it.since),
            &waiting.and_then(|it| it.until),
            &self.questions.unanswered.map(|it| it.name()),
            &self.turn_started_at,
        ];
        copy.row(&[first, own].concat()).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(entries: &[Entry]) -> Card {
        let mut card = Card::default();
        entries.iter().for_each(|entry| card.apply(entry));
        card
    }

    fn titled(origin: TitleOrigin, title: &str) -> Entry {
        Entry::example(0, Fact::SessionTitled { origin }, title)
    }

    #[test]
    fn a_persons_title_outranks_a_generated_one_which_outranks_the_first_prompt() {
        let mut entries = vec![Entry::example(0, Fact::CommandTyped, "/clear")];
        let mut then = |entry| {
            entries.push(entry);
            card(&entries).title().to_owned()
        };
        assert_eq!(then(Entry::example(1, Fact::PromptSubmitted, "first")), "first");
        assert_eq!(then(Entry::example(2, Fact::PromptSubmitted, "second")), "first");
        assert_eq!(then(titled(TitleOrigin::Generated, "draft")), "draft");
        assert_eq!(then(titled(TitleOrigin::Person, "mine")), "mine");
        assert_eq!(then(titled(TitleOrigin::Generated, "final")), "mine");
        assert_eq!(then(titled(TitleOrigin::Person, "")), "final");
    }

    #[test]
    fn a_sub_agent_is_titled_by_its_own_task_and_not_by_what_it_inherited() {
        let copied = Entry::example(1, Fact::MessageReceived, "the parent's task");
        let copied = Entry { standing: Standing::Inherited, ..copied };
        let own = Entry::example(2, Fact::MessageReceived, "its own");
        assert_eq!(card(&[copied, own]).title(), "its own");
    }

    #[test]
    fn a_model_is_listed_without_any_tokens() {
        let named = Entry::example(1, Fact::ModelNamed { model: "m".into() }, "");
        assert_eq!(Vec::from_iter(card(&[named]).models), ["m"]);
    }

    #[test]
    fn a_turn_dated_by_its_file_is_open_only_if_the_file_was_seen_to_grow() {
        let seen_at = |minutes: &[i64]| {
            let facts = [Fact::DatedByFile, Fact::PromptSubmitted];
            let entries =
                minutes.iter().flat_map(|&at| facts.clone().map(|it| Entry::example(at, it, "")));
            card(&Vec::from_iter(entries))
        };
        assert!(seen_at(&[1]).has_approximate_times());
        assert_eq!(seen_at(&[1]).last_activity(), Activity::Interrupted);
        assert_eq!(seen_at(&[1, 2]).last_activity(), Activity::Working);
        assert_eq!(seen_at(&[1, 60]).last_activity(), Activity::Interrupted);
    }

    #[test]
    fn an_unmarked_copy_is_a_fork_that_starts_with_its_own_first_step() {
        let original = SessionId::derive("claude-code", "original", None);
        let copied = Entry {
            standing: Standing::Inherited,
            owner: Some(original),
            ..Entry::example(1, Fact::PromptSubmitted, "old")
        };
        let own = Entry::example(9, Fact::PromptSubmitted, "new");
        let card = card(&[copied, own.clone()]);
        assert_eq!(card.parent(), Some((Relation::Fork, original)));
        assert_eq!((card.title(), card.span, card.steps), ("new", Some((own.at, own.at)), 2));
    }

    #[test]
    fn only_a_turn_that_the_person_began_leaves_a_session_interrupted() {
        let [done, stopped] = [TurnOutcome::Completed, TurnOutcome::Interrupted]
            .map(|outcome| Fact::TurnEnded { outcome });
        let (asked, told) =
            (Fact::PromptSubmitted, Fact::NoticeGiven { notice: NoticeKind::Injected });
        let after = |facts: &[&Fact]| {
            card(&Vec::from_iter(facts.iter().map(|&it| Entry::example(0, it.clone(), ""))))
                .last_activity()
        };
        assert_eq!(after(&[&asked, &done, &told, &stopped]), Activity::Completed);
        assert_eq!(after(&[&asked, &done, &told, &asked, &stopped]), Activity::Interrupted);
        assert_eq!(after(&[&asked, &told, &stopped]), Activity::Interrupted);
    }
}
