//! Choosing skills and memories for a request beside the turn, which never waits for that.

use annals_domain::{Content, Fact, Usage, text};
use tokio_util::task::AbortOnDropHandle;

use super::Engine;
use crate::{providers, skills::SkillScope};

const MAX_SKILLS: usize = 3;
const MAX_MEMORIES: usize = 5;
const MAX_OFFERS: usize = 400;
const MAX_OFFER_CHARS: usize = 250;
const MAX_REQUEST_BYTES: usize = 4000;
const MAX_TOKENS: u64 = 1024;
const TASK: &str = "You choose what an agent should read before it works on a request. Reply with a JSON array of the numbers of the entries that clearly bear on the request, the most useful first. Reply [] if none does.";

pub(super) struct Prefetch {
    offers: Vec<PrefetchCandidate>,
    asked: AbortOnDropHandle<(Result<String, providers::ModelError>, Option<Usage>)>,
}

enum PrefetchCandidate {
    Skill(String),
    Memory(String),
}

/// What an inlined memory goes by.
fn title(memory: &str) -> String {
    format!("memory: {}", text::one_line(memory, 60))
}

impl Engine<'_> {
    /// With only Annals' own skills to choose from, it is not worth a request.
    pub(super) fn start_prefetch(&mut self) {
        let conversation = &self.record.conversation;
        let skills = self
            .defined
            .skills
            .visible()
            .filter(|it| it.scope != SkillScope::BuiltIn && !self.has_skill(it));
        let skills = skills.map(|it| {
            (
                PrefetchCandidate::Skill(it.name.clone()),
                format!("Skill {}: {}", it.name, it.description),
            )
        });
        let memories =
            self.memory.iter().flat_map(|memory| memory.entries()).rev().map(|entry| entry.text);
        let memories = memories.filter(|it| !conversation.inlined.contains(&title(it)));
        let memories =
            memories.map(|it| (PrefetchCandidate::Memory(it.clone()), format!("Memory: {it}")));
        let (offers, lines): (Vec<_>, Vec<_>) =
            skills.take(MAX_OFFERS).chain(memories.take(MAX_OFFERS)).unzip();
        if offers.is_empty() {
            return;
        }
        let lines = lines.iter().zip(1..).map(|(line, number)| {
            format!(
                "{number}. {}\n",
                text::one_line(&self.record.recorder.without_keys(line), MAX_OFFER_CHARS)
            )
        });
        let question = format!(
            "{}\nRequest:\n{}",
            String::from_iter(lines),
            text::clip(&conversation.request, MAX_REQUEST_BYTES)
        );
        let asked = tokio::spawn(self.defined.side.clone().aside(TASK, question, MAX_TOKENS));
        self.prefetch = Some(Prefetch { offers, asked: AbortOnDropHandle::new(asked) });
    }

    /// Counts what it used, if it has ended, and inlines its choice if that `is_wanted` still.
    pub(super) async fn take_prefetched(&mut self, is_wanted: bool) {
        let Some(Prefetch { offers, asked }) = self.prefetch.take_if(|it| it.asked.is_finished())
        else {
            return;
        };
        let Ok((reply, usage)) = asked.await else { return };
        self.count(usage);
        let numbers =
            providers::list_in::<usize>(&reply.ok().filter(|_| is_wanted).unwrap_or_default());
        let (skills, mut inlined, mut recalled) = (&self.defined.skills, 0, 0);
        for offer in numbers.into_iter().filter_map(|number| offers.get(number.checked_sub(1)?)) {
            match offer {
                PrefetchCandidate::Skill(name) if inlined < MAX_SKILLS => {
                    if let Some(skill) = skills.get(name).filter(|it| !self.has_skill(it)) {
                        self.inline(skill);
                        inlined += 1;
                    }
                }
                PrefetchCandidate::Memory(text)
                    if recalled < MAX_MEMORIES
                        && !self.record.conversation.inlined.contains(&title(text)) =>
                {
                    self.record.inject(&title(text), text);
                    recalled += 1;
                }
                _ => {}
            }
        }
    }

    pub(super) fn count(&mut self, usage: Option<Usage>) {
        if let Some(usage) = usage {
            self.family.spend(&usage);
            self.record.add(Fact::UsageReported(usage), Content::default());
        }
    }
}
