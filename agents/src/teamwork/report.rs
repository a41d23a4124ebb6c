//! Turns a worker's run into a report for its manager.

use annals_domain::{Event, Fact, Outcome, TurnOutcome};
use serde::Deserialize;

use crate::gate::Tool;

/// The lines with which a CLI worker, which has none of our tools, reports and sends messages.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ReplySignals {
    /// The text after `task_complete:`.
    pub summary: Option<String>,
    /// The text after `escalate_question:`.
    pub question: Option<String>,
    /// The name and the text of each `send_message(NAME):`.
    pub messages: Vec<(String, String)>,
}

impl ReplySignals {
    /// The instruction that explains these lines to a CLI. Pages look for this text in recorded
    /// prompts.
    pub const INSTRUCTION: &str = "You work for another agent, which reads only your last reply. End that with a line `task_complete: SUMMARY`, or, if you cannot go on without an answer, `escalate_question: QUESTION`.";
    /// The further instruction for a CLI that is in a team.
    pub const TEAM_INSTRUCTION: &str =
        "To message a member, put a line `send_message(NAME): TEXT` before it.";

    /// Finds the signals in `reply`. Each runs from its line to the next signal.
    pub fn in_reply(reply: &str) -> Self {
        let mut found: Vec<(&str, String)> = Vec::new();
        for line in reply.lines() {
            let head = line.trim_start_matches(['`', '*', ' ']).split_once(':');
            let is_signal = |(name, _): &(&str, &str)| {
                ["task_complete", "escalate_question"].contains(name) || recipient(name).is_some()
            };
            match (head.filter(is_signal), found.last_mut()) {
                (Some((name, text)), _) => found.push((name, text.into())),
                (None, Some((_, text))) => text.extend(["\n", line]),
                (None, None) => {}
            }
        }
        let mut signals = Self::default();
        for (name, text) in found {
            let text = text.trim_matches(['`', '*', ' ', '\n']).to_owned();
            match (name, recipient(name)) {
                (_, Some(to)) => signals.messages.push((to.into(), text)),
                ("task_complete", _) => signals.summary = Some(text),
                _ => signals.question = Some(text),
            }
        }
        signals
    }
}

fn recipient(head: &str) -> Option<&str> {
    head.strip_prefix("send_message(")?.strip_suffix(')')
}

/// A worker's report on a run that has ended.
#[derive(Debug, PartialEq, Eq)]
pub struct WorkerReport {
    /// The text for its manager.
    pub text: String,
    /// Messages for other agents, each with the recipient's name.
    pub messages: Vec<(String, String)>,
}

/// The arguments of `task_complete` and `escalate_question`.
#[derive(Deserialize)]
pub(crate) struct SignOffArgs {
    pub summary: Option<String>,
    pub question: Option<String>,
}

impl WorkerReport {
    /// Builds the report from the events of one run alone, so that it can be built again after a
    /// crash.
    pub fn of<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let (mut reply, mut ending, mut called, mut signals) =
            ("", None, None, ReplySignals::default());
        for Event { fact, content, .. } in events {
            match fact {
                Fact::AssistantSpoke => reply = &content.text,
                Fact::ToolCalled { call, name, .. } => {
                    called = Tool::named(name)
                        .map(|tool| (call, tool, &content.input))
                        .filter(|(_, tool, _)| {
                            matches!(tool, Tool::TaskComplete | Tool::EscalateQuestion)
                        })
                        .or(called);
                }
                Fact::ToolFinished { call, outcome: Outcome::Ok, .. } => {
                    let Some((_, _, input)) = called.filter(|(id, ..)| *id == call) else {
                        continue;
                    };
                    // The call succeeded, so its arguments were sound.
                    let Ok(SignOffArgs { summary, question }) = SignOffArgs::deserialize(input)
                    else {
                        continue;
                    };
                    signals = ReplySignals { summary, question, messages: Vec::new() };
                }
                Fact::TurnEnded { outcome } => ending = Some((*outcome, &content.text)),
                _ => {}
            }
        }
        let is_by_tool = signals != ReplySignals::default();
        let ReplySignals { summary, question, messages } =
            if is_by_tool { signals } else { ReplySignals::in_reply(reply) };
        let words =
            if reply.is_empty() { String::new() } else { format!("\nIts last reply:\n{reply}") };
        let text = match (ending, question, summary) {
            (Some((TurnOutcome::Failed, why)), ..) => format!("It failed: {why}{words}"),
            (Some((TurnOutcome::Interrupted, why)), ..) => format!("It was stopped: {why}{words}"),
            (_, Some(question), _) => format!("Question: {question}\nAnswer it with send_message."),
            (.., Some(summary)) if is_by_tool => format!("Task complete: {summary}"),
            (.., Some(_)) => format!("Task complete. Its reply:\n{reply}"),
            _ => format!("It ended its turn without task_complete.{words}"),
        };
        Self { text, messages }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clis_signals_are_found_however_it_dresses_them() {
        let reply =
            "Done.\r\n`send_message(Ada): see\nthe diff`\n**escalate_question:** Which port?\n";
        let messages = vec![("Ada".into(), "see\nthe diff".into())];
        assert_eq!(
            ReplySignals::in_reply(reply),
            ReplySignals { summary: None, question: Some("Which port?".into()), messages }
        );
        assert_eq!(
            ReplySignals::in_reply("I will say task_complete: later"),
            ReplySignals::default()
        );
    }
}
