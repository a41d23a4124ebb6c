use annals_domain::{Action, Decider, Outcome, Usage, gate::Mode};

use super::*;

/// Each word is an entry: `L` (live) or `F` (from the file), its minute, its kind and a label.
fn merged(script: &str) -> String {
    let entries = script.split(' ').map(|word| {
        let [source, minute, kind, label] = Vec::from_iter(word.split(':'))[..] else { panic!() };
        let (call, outcome) = (label.to_owned(), TurnOutcome::Completed);
        let fact = match kind {
            "start" => {
                Fact::RunStarted { agent: call, mode: Mode::Build, heard: Default::default() }
            }
            "prompt" => Fact::PromptSubmitted,
            "say" => Fact::AssistantSpoke,
            "call" => {
                let (name, action) = (String::new(), Action::RunCommand);
                Fact::ToolCalled { call, name, action, within: None, response: None }
            }
            "result" => Fact::ToolFinished { call, outcome: Outcome::Ok, exit_code: None },
            "allow" => Fact::PermissionDecided { call, allowed: true, by: Decider::Rule },
            "usage" => Fact::UsageReported(Usage::default()),
            "end" => Fact::RunEnded { outcome, exit_code: None, crashed: false, abandoned: false },
            _ => Fact::RunEnded {
                outcome: TurnOutcome::Failed,
                exit_code: None,
                crashed: true,
                abandoned: false,
            },
        };
        let mut entry = Entry::example(minute.parse().unwrap(), fact, label);
        entry.place =
            Place { clock: entry.at, line: if source == "L" { Place::LIVE_LINE } else { 1 } };
        entry.audited = Some(format!("{source}:{kind}"));
        entry
    });
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_key(|entry| entry.place);
    Vec::from_iter(merge(entries).into_iter().filter_map(|entry| entry.audited)).join(" ")
}

const LIVE: &str = "L:10:start: L:10:prompt:go L:12:call:c L:12:allow:c L:13:result:c L:14:say:";
const FILED: &str = "F:11:prompt:go F:13:call:c F:13:allow:c F:13:result:c F:14:say: F:14:usage:";

#[test]
fn the_live_record_tells_a_run_until_it_ends_and_then_the_file() {
    assert_eq!(
        merged(&format!("{LIVE} {FILED}")),
        "L:start L:prompt L:call L:allow L:result F:usage L:say"
    );
    assert_eq!(
        merged(&format!("{LIVE} L:15:usage: L:15:end: {FILED} F:30:prompt:later")),
        "L:start L:prompt F:call L:allow F:result F:say F:usage L:end F:prompt"
    );
}

#[test]
fn a_file_that_lacks_results_or_dates_does_not_replace_or_repeat_them() {
    assert_eq!(
        merged(&format!("{LIVE} L:15:usage: L:15:end: F:0:prompt:go F:0:call:x F:0:say:")),
        "L:start L:prompt L:call L:allow L:result L:say L:usage L:end"
    );
}

#[test]
fn a_reply_that_was_cut_short_outlasts_the_file() {
    assert_eq!(
        merged(&format!("{LIVE} L:15:say: L:16:died: {FILED}")),
        "L:start L:prompt F:call L:allow F:result F:say F:usage L:say L:died"
    );
}
