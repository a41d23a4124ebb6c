//! The questions of a run and its workers, put at the keyboard one at a time.

use std::collections::VecDeque;

use annals_agents::{Answer, Error, Question, QuestionKind, RunRegistry, gate::PermissionRule};
use annals_app::{format, runs};
use annals_domain::{Event, Fact, SessionId, secrets::Masker};

use super::keyboard::{self, HiddenInput, Keyboard};
use crate::term::tell;

/// The first is the one at the keyboard.
#[derive(Default)]
pub struct Questions {
    open: VecDeque<OpenQuestion>,
    hidden_input: Option<HiddenInput>,
}

struct OpenQuestion {
    session: SessionId,
    worker: Option<String>,
    call: String,
    question: Question,
    /// How it reads, with its secrets masked.
    wording: String,
    /// A secret that is no longer wanted keeps the keyboard until Enter, or the rest of it would be
    /// shown, and sent as a message.
    has_lapsed: bool,
}

/// A question whose secrets are masked, for a terminal.
pub fn worded(question: &Question) -> String {
    let Question { subject, reasons, details, .. } = question.clone();
    let (heading, body) = match details.wants {
        _ if details.tool.is_empty() && details.is_terminal_only => {
            ("The agent needs you.".into(), reasons)
        }
        QuestionKind::Permission => {
            (format!("Allow {}?", details.tool), format!("{subject}\n{reasons}"))
        }
        QuestionKind::Approval => ("Approve this plan?".into(), format!("{subject}\n\n{reasons}")),
        QuestionKind::Secret => (format!("The agent asks for the secret {subject}."), reasons),
        QuestionKind::Reply => {
            let options =
                details.options.iter().zip(1..).map(|(it, number)| format!("\n{number}. {it}"));
            ("The agent asks:".into(), reasons + &String::from_iter(options))
        }
    };
    let place = if details.is_terminal_only { "\nAnswer in the agent's own terminal." } else { "" };
    format!("{heading}\n  {}{place}", body.trim().replace('\n', "\n  "))
}

/// The option that `words` give the number of, or else those words.
pub fn chosen(question: &Question, words: String) -> String {
    let index = words.trim().parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    index.and_then(|index| question.details.options.get(index)).cloned().unwrap_or(words)
}

impl Questions {
    pub fn is_asking(&self) -> bool {
        !self.open.is_empty()
    }

    /// Puts the question that `event` asks, or withdraws those that it settles.
    pub fn notice(
        &mut self,
        keyboard: &mut Keyboard,
        masker: &Masker,
        worker: Option<&str>,
        event: &Event,
    ) {
        match (&event.fact, Question::of(event)) {
            (Fact::PermissionAsked { call } | Fact::QuestionAsked { call }, Some(question)) => {
                let (session, worker, call) = (event.session, worker.map(Into::into), call.clone());
                let wording = worded(&runs::masked_question(question.clone(), masker));
                let asked =
                    OpenQuestion { session, worker, call, question, wording, has_lapsed: false };
                if !keyboard::is_there() {
                    return asked.refer();
                }
                self.open.push_back(asked);
                if self.open.len() == 1 {
                    self.put(keyboard);
                }
            }
            (Fact::PermissionDecided { call, .. } | Fact::QuestionSettled { call, .. }, _) => {
                self.withdraw(keyboard, |it| it.session == event.session && it.call == *call);
            }
            (Fact::RunEnded { .. }, _) => self.withdraw(keyboard, |it| it.session == event.session),
            _ => {}
        }
    }

    /// Takes what was `typed` as the answer, or asks again. `None` is the end of input.
    pub async fn answer(
        &mut self,
        runs: &RunRegistry,
        keyboard: &mut Keyboard,
        typed: Option<String>,
    ) {
        let Some(OpenQuestion { session, question, has_lapsed, .. }) = self.open.front() else {
            return;
        };
        if !has_lapsed {
            let Some(answer) = understand(question, typed) else { return self.prompt(keyboard) };
            if let Err(error) = runs.answer(*session, Some(question.id), answer).await {
                tell(format_args!("warning: {error}"));
                if matches!(error, Error::Invalid(_)) {
                    return self.prompt(keyboard);
                }
            }
        }
        self.open.pop_front();
        self.put(keyboard);
    }

    fn withdraw(&mut self, keyboard: &mut Keyboard, is_settled: impl Fn(&OpenQuestion) -> bool) {
        let Some(mut first) = self.open.pop_front() else { return };
        self.open.retain(|it| !is_settled(it));
        if is_settled(&first) && !first.has_lapsed {
            tell("\nIt was answered elsewhere, or has lapsed.");
            if first.question.details.wants != QuestionKind::Secret {
                keyboard.prompt("");
                return self.put(keyboard);
            }
            keyboard.prompt("Press Enter to go on. ");
            first.has_lapsed = true;
        }
        self.open.push_front(first);
    }

    fn put(&mut self, keyboard: &mut Keyboard) {
        self.hidden_input = None;
        let Some(asked) = self.open.front() else { return };
        asked.show();
        if asked.question.details.wants == QuestionKind::Secret {
            self.hidden_input = HiddenInput::begin();
        }
        self.prompt(keyboard);
    }

    fn prompt(&self, keyboard: &mut Keyboard) {
        let Some(OpenQuestion { question, .. }) = self.open.front() else { return };
        keyboard.prompt(&match question.details.wants {
            QuestionKind::Permission => {
                let rules = offered(question)
                    .map(|rule| format!(", [a]lways {rule}, all of the [t]ool {}", rule.widened()));
                format!("[y]es, [n]o{}: ", rules.unwrap_or_default())
            }
            QuestionKind::Approval => "[y]es, [n]o, or what to change: ".into(),
            QuestionKind::Reply if question.details.options.is_empty() => {
                "Your answer (Ctrl-D skips): ".into()
            }
            QuestionKind::Reply => "A number, or your own words (Ctrl-D skips): ".into(),
            QuestionKind::Secret if self.hidden_input.is_none() => {
                "Its value, which is shown here but not recorded: ".into()
            }
            QuestionKind::Secret => {
                "Its value, which is neither shown nor recorded (Ctrl-D refuses): ".into()
            }
        });
    }
}

impl OpenQuestion {
    fn show(&self) {
        let who = self.worker.as_ref().map(|name| format!("[{name}] ")).unwrap_or_default();
        tell(format_args!("\n{who}{}", self.wording));
    }

    /// Says where it can be answered when there is no keyboard.
    fn refer(&self) {
        self.show();
        let command = format!("annals agents answer {}", format::short_id(self.session));
        tell(match self.question.details.wants {
            QuestionKind::Permission => {
                format!("Answer on the pages, or with `{command} allow|always|deny`.")
            }
            QuestionKind::Approval => format!(
                "Answer on the pages, or with `{command} allow|deny` or `{command} --reply CHANGES`."
            ),
            QuestionKind::Reply => {
                format!("Answer on the pages, or with `{command} --reply TEXT`.")
            }
            QuestionKind::Secret => format!(
                "A secret can only be typed where its run was started, and this has no terminal. `{command} deny` goes on without it."
            ),
        });
    }
}

fn understand(question: &Question, typed: Option<String>) -> Option<Answer> {
    let Some(typed) = typed else { return Some(Answer::Deny) };
    match question.details.wants {
        _ if typed.is_empty() => None,
        QuestionKind::Secret => Some(Answer::reply(typed)),
        QuestionKind::Reply => Some(Answer::reply(chosen(question, typed))),
        wants => match (typed.to_lowercase().as_str(), offered(question)) {
            ("y" | "yes" | "allow" | "approve", _) => Some(Answer::Allow),
            ("n" | "no" | "deny", _) => Some(Answer::Deny),
            ("a" | "always", Some(_)) => Some(Answer::Always(None)),
            ("t" | "tool", Some(rule)) => Some(Answer::Always(Some(rule.widened()))),
            _ => (wants == QuestionKind::Approval).then(|| Answer::reply(typed)),
        },
    }
}

fn offered(question: &Question) -> Option<PermissionRule> {
    question.details.rule.as_ref()?.parse().ok()
}
