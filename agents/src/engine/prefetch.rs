//! Picks relevant skills and memories in the background. The turn never waits for this.

use annals_domain::{Usage, text};
use tokio_util::task::AbortOnDropHandle;

use super::agent::RunningAgent;
use crate::{providers, skills::SkillScope};

const MAX_SKILLS: usize = 3;
const MAX_MEMORIES: usize = 5;
const MAX_CANDIDATES: usize = 400;
const MAX_CANDIDATE_CHARS: usize = 250;
const MAX_REQUEST_BYTES: usize = 4000;
const MAX_TOKENS: u64 = 1024;
const TASK: &str = "You choose what an agent should read before it works on a request. Reply with a JSON array of the numbers of the entries that are clearly relevant to the request, the most useful first. Reply [] if none is.";

pub(super) struct Prefetch {
    candidates: Vec<PrefetchCandidate>,
    selection: AbortOnDropHandle<(Result<String, providers::ModelError>, Option<Usage>)>,
}

enum PrefetchCandidate {
    Skill(String),
    Memory(String),
}

/// The subject under which a memory is added to the context.
fn title(memory: &str) -> String {
    format!("memory: {}", text::one_line(memory, 60))
}

impl Prefetch {
    /// Returns `None` if there are only built-in skills to choose from, which is not worth a
    /// request.
    pub fn start(agent: &RunningAgent) -> Option<Self> {
        let conversation = &agent.transcript.conversation;
        let skills = agent
            .built_in
            .skills
            .visible()
            .filter(|it| it.scope != SkillScope::BuiltIn && !agent.has_skill(it));
        let skills = skills.map(|it| {
            (
                PrefetchCandidate::Skill(it.name.clone()),
                format!("Skill {}: {}", it.name, it.description),
            )
        });
        let memories =
            agent.memory.iter().flat_map(|memory| memory.entries()).rev().map(|entry| entry.text);
        let memories = memories.filter(|it| !conversation.inlined.contains(&title(it)));
        let memories =
            memories.map(|it| (PrefetchCandidate::Memory(it.clone()), format!("Memory: {it}")));
        let (candidates, lines): (Vec<_>, Vec<_>) =
            skills.take(MAX_CANDIDATES).chain(memories.take(MAX_CANDIDATES)).unzip();
        if candidates.is_empty() {
            return None;
        }
        let lines = lines.iter().zip(1..).map(|(line, number)| {
            format!(
                "{number}. {}\n",
                text::one_line(&agent.transcript.recorder.without_keys(line), MAX_CANDIDATE_CHARS)
            )
        });
        let question = format!(
            "{}\nRequest:\n{}",
            String::from_iter(lines),
            text::clip(&conversation.request, MAX_REQUEST_BYTES)
        );
        let selection =
            tokio::spawn(agent.built_in.helper_model.clone().ask_once(TASK, question, MAX_TOKENS));
        Some(Self { candidates, selection: AbortOnDropHandle::new(selection) })
    }

    pub fn is_finished(&self) -> bool {
        self.selection.is_finished()
    }

    /// Counts the request's usage, and adds what it chose to the context if that `is_wanted`.
    pub async fn finish(self, agent: &mut RunningAgent<'_>, is_wanted: bool) {
        let Self { candidates, selection } = self;
        let Ok((reply, usage)) = selection.await else { return };
        agent.count_usage(usage);
        let numbers = providers::parse_json_list::<usize>(
            &reply.ok().filter(|_| is_wanted).unwrap_or_default(),
        );
        let (skills, mut inlined, mut recalled) = (&agent.built_in.skills, 0, 0);
        for candidate in
            numbers.into_iter().filter_map(|number| candidates.get(number.checked_sub(1)?))
        {
            match candidate {
                PrefetchCandidate::Skill(name) if inlined < MAX_SKILLS => {
                    if let Some(skill) = skills.get(name).filter(|it| !agent.has_skill(it)) {
                        agent.load_skill(skill);
                        inlined += 1;
                    }
                }
                PrefetchCandidate::Memory(text)
                    if recalled < MAX_MEMORIES
                        && !agent.transcript.conversation.inlined.contains(&title(text)) =>
                {
                    agent.transcript.inject(&title(text), text);
                    recalled += 1;
                }
                _ => {}
            }
        }
    }
}
