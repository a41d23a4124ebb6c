use annals_domain::{
    Action, ChangeKind, Content, Decider, Event, Fact, NoticeKind, Outcome, RecordKey, SessionId,
    Timestamp, TurnOutcome,
};

use super::{analyzer::SessionAnalyzer, figures::FiguresBuilder, sample::Sample, *};
use crate::{Standing, ledger::Entry};

/// A session's entries, a minute apart.
#[derive(Default)]
struct Script(Vec<Entry>);

impl Script {
    fn then(mut self, fact: Fact, label: &str) -> Self {
        self.0.push(Entry::example(self.0.len() as i64, fact, label));
        self
    }

    fn last(mut self, change: impl FnOnce(&mut Entry)) -> Self {
        change(self.0.last_mut().unwrap());
        self
    }

    fn prompt(self) -> Self {
        self.then(Fact::PromptSubmitted, "")
    }

    fn reply(self) -> Self {
        self.then(Fact::AssistantSpoke, "")
    }

    fn error(self, text: &str) -> Self {
        self.then(Fact::NoticeGiven { notice: NoticeKind::ApiError }, text)
    }

    fn end(self, outcome: TurnOutcome, text: &str) -> Self {
        self.then(Fact::TurnEnded { outcome }, text)
    }

    fn call(self, command: &str) -> Self {
        let (call, name) = ("1".into(), "sh".into());
        let fact = Fact::ToolCalled {
            call,
            name,
            action: Action::RunCommand,
            within: None,
            response: None,
        };
        self.then(fact, "").last(|entry| entry.audited = Some(format!(r#"{{"s":"{command}"}}"#)))
    }

    fn result(self, outcome: Outcome) -> Self {
        self.then(Fact::ToolFinished { call: "1".into(), outcome, exit_code: None }, "")
    }

    fn edit(self, diff: &str) -> Self {
        let fact = Fact::FileChanged { call: "1".into(), change: ChangeKind::Modified };
        let event =
            Event::new(session(), RecordKey::derive(&[]), Timestamp::default(), fact.clone());
        let digest = edit_digest(&event.with(Content::text(format!("@@ @@\n{diff}"))));
        self.then(fact, "cart.py").last(|entry| entry.edit = digest)
    }

    /// The figures, and each symptom's kind, step and count.
    fn observed(&self) -> (Figures, Vec<(FindingKind, i64, i32)>) {
        let (mut analyzer, mut tally) = (SessionAnalyzer::default(), FiguresBuilder::default());
        self.0.iter().for_each(|entry| analyzer.apply(entry));
        let (pages, symptoms) = analyzer.finish();
        for row in pages.iter().flat_map(|page| analyzer.pack(page).into_values()) {
            Sample::unpack(&row.samples).for_each(|sample| tally.add(sample.kind));
        }
        let symptoms = symptoms.iter().map(|it| (it.kind, it.location.step.0, it.times));
        (tally.finish(None), symptoms.collect())
    }
}

fn session() -> SessionId {
    SessionId::derive("a", "b", None)
}

fn asked() -> Script {
    Script::default().prompt()
}

#[test]
fn an_error_is_retried_only_if_the_agent_goes_on_by_itself_and_counts_once_if_told_twice() {
    use TurnOutcome::{Failed, Interrupted};
    let crash =
        Fact::RunEnded { outcome: Failed, exit_code: None, crashed: true, abandoned: false };
    for (number, (script, errors, retries, ended_at)) in [
        (asked().error("529").error("500").reply(), 2, 2, None),
        (asked().error("529").end(Failed, "400"), 2, 1, Some(3)),
        (asked().error("400").end(Failed, "400"), 1, 0, Some(2)),
        (asked().end(Failed, "400").prompt().end(Failed, "400"), 2, 0, Some(4)),
        (asked().end(Failed, "400").prompt().reply(), 1, 0, None),
        (asked().end(Failed, "Killed").then(crash, ""), 0, 0, Some(2)),
        (asked().error("529").end(Interrupted, ""), 1, 0, None),
    ]
    .into_iter()
    .enumerate()
    {
        let (figures, symptoms) = script.observed();
        let ended = Vec::from_iter(ended_at.map(|step| (FindingKind::EndedOnError, step, 1)));
        assert_eq!(
            (figures.api_errors, figures.retries, symptoms),
            (errors, retries, ended),
            "{number}"
        );
    }
}

#[test]
fn a_reply_ends_a_turn_where_the_format_does_not_and_a_queued_prompt_does_not() {
    let script = asked().reply().prompt().call("ls").prompt().result(Outcome::Ok);
    let turns = script.end(TurnOutcome::Interrupted, "").prompt().observed().0.turns;
    assert_eq!(turns, Turns { total: 3, completed: 1, failed: 0, interrupted: 1 });
}

#[test]
fn only_own_calls_count_and_only_those_that_ran_have_a_duration() {
    let refusal = Fact::PermissionDecided { call: "1".into(), allowed: false, by: Decider::Person };
    let inherited = |entry: &mut Entry| entry.standing = Standing::Inherited;
    let script = asked().call("old").last(inherited).result(Outcome::Failed).last(inherited);
    let script = script.call("rm").then(refusal, "").result(Outcome::Failed);
    let calls = script.call("ls").reply().result(Outcome::Ok).call("hang").observed().0.tool_calls;
    assert_eq!(
        [calls.total, calls.ok, calls.failed, calls.refused, calls.unknown],
        [3, 1, 0, 1, 1]
    );
    assert_eq!(calls.durations.total_ms, 120_000);
}

#[test]
fn a_command_is_noticed_at_its_third_failure_without_a_success() {
    let run = |runs: &[(&str, Outcome)]| {
        let script =
            runs.iter().fold(asked(), |script, (it, ended)| script.call(it).result(*ended));
        script.observed().1
    };
    let (fails, passes) = (("make", Outcome::Failed), ("make", Outcome::Ok));
    assert_eq!(run(&[fails, fails, passes, fails, ("make all", Outcome::Failed), fails]), []);
    assert_eq!(
        run(&[passes, fails, ("ls", Outcome::Ok), fails, fails, passes]),
        [(FindingKind::RepeatedFailure, 4, 3)]
    );
}

#[test]
fn a_file_is_noticed_once_two_edits_have_undone_others() {
    let edit =
        |diffs: &[&str]| diffs.iter().fold(asked(), |script, it| script.edit(it)).observed().1;
    let found = |step| [(FindingKind::BackAndForth, step, 2)];
    assert_eq!(edit(&["-a\n+b", "-b\n+c", "-c\n+d", "+debug", "-debug"]), []);
    assert_eq!(edit(&["-a\n+b", "+new", " context\n-b\n+a", "-a\n+b"]), found(4));
    assert_eq!(edit(&["-a\n+b", "-b\n+c", "-c\n+a", "-a\n+b"]), found(4));
}

#[test]
fn an_outlier_stands_far_from_enough_others_and_costs_something() {
    let fence = |costs: &[f64]| findings::median_and_fence(costs.into()).map(|(_, fence)| fence);
    assert_eq!(fence(&[1.0, 1.0, 1.0, 90.0]), None);
    assert_eq!(fence(&[90.0, 1.0, 2.0, 3.0, 4.0]), Some(10.0));
    assert_eq!(fence(&[2.0; 9]), Some(6.0));
    assert_eq!(fence(&[0.01; 9]), Some(1.0));
}
