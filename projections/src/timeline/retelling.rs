//! A launched session is told twice: live by its runs, and by the history file of its CLI.
//!
//! Each run is paired with the file's turn for the same prompt, and one of the two tells what the
//! agent did. That is the file once the run is over, since it has more (refused commands, diffs,
//! sub-agents), unless it lacks results that were seen live. What only Annals knows always stays:
//! the prompt as typed, the gate's decisions, and how the run ended.

#[cfg(test)]
mod tests;

use std::{collections::HashSet, mem, ops::Range};

use annals_domain::{Fact, NoticeKind, Place, SessionId, TenantId, Timestamp, TurnOutcome};
use annals_eventstore::{
    Result,
    sql::{self, GenericClient, Transaction},
};
use chrono::TimeDelta;

use crate::ledger::Entry;

/// Some vendors date a prompt only to the minute.
const COARSEST_CLOCK: TimeDelta = TimeDelta::minutes(2);

/// Passes entries on, but holds a launched session's until it has them all.
pub(crate) struct Retelling {
    launched: HashSet<SessionId>,
    held: Vec<Entry>,
}

impl Retelling {
    pub async fn of(
        db: &Transaction<'_>,
        tenant: TenantId,
        sessions: &[SessionId],
    ) -> Result<Self> {
        Ok(Self { launched: launched(db, tenant, sessions).await?, held: Vec::new() })
    }

    /// What can be told, given the next `batch` of entries; `None` once there is no more of either.
    pub fn pass(&mut self, batch: Option<Vec<Entry>>) -> Option<Vec<Entry>> {
        if self.launched.is_empty() {
            return batch;
        }
        let Some(batch) = batch else {
            return (!self.held.is_empty()).then(|| retell(mem::take(&mut self.held)));
        };
        let mut told = Vec::new();
        for entry in batch {
            if self.held.last().is_some_and(|held| held.session != entry.session) {
                told.extend(retell(mem::take(&mut self.held)));
            }
            if self.launched.contains(&entry.session) { &mut self.held } else { &mut told }
                .push(entry);
        }
        Some(told)
    }
}

/// Those of `places`, each a session and a position, that the other telling stands in for.
pub(crate) async fn retold(
    db: &impl GenericClient,
    tenant: TenantId,
    places: &[(SessionId, i64)],
) -> Result<HashSet<i64>> {
    let sessions = Vec::from_iter(places.iter().map(|(session, _)| *session));
    let launched = launched(db, tenant, &sessions).await?;
    if launched.is_empty() {
        return Ok(HashSet::new());
    }
    let doubtful = places.iter().filter(|(session, _)| launched.contains(session));
    let positions = Vec::from_iter(doubtful.map(|(_, position)| *position));
    let shown = super::locate(db, tenant, &positions, Some(&Vec::from_iter(launched))).await?;
    Ok(positions.into_iter().filter(|position| !shown.contains_key(position)).collect())
}

async fn launched(
    db: &impl GenericClient,
    tenant: TenantId,
    sessions: &[SessionId],
) -> Result<HashSet<SessionId>> {
    let query = "select distinct session from ledger_notes
        where tenant = $1 and session = any($2) and landmark in ('run_started', 'run_ended')";
    Ok(sql::query(db, query, &[&tenant, &sessions]).await?.iter().map(|row| row.get(0)).collect())
}

struct Run {
    live: Vec<Entry>,
    /// The file's entries for the same prompt.
    filed: Vec<Entry>,
    start: Timestamp,
    end: Timestamp,
    outcome: Option<TurnOutcome>,
}

fn retell(entries: Vec<Entry>) -> Vec<Entry> {
    let (mut runs, mut others, mut told) = (Vec::<Run>::new(), Vec::new(), Vec::new());
    for entry in entries {
        let clock = entry.place.clock;
        if let Fact::RunStarted { .. } = entry.fact {
            let (live, filed, end) = (Vec::new(), Vec::new(), Timestamp::MAX_UTC);
            runs.push(Run { live, filed, start: clock, end, outcome: None });
        }
        match runs.last_mut().filter(|_| entry.place.line == Place::LIVE_LINE) {
            Some(run) => {
                if let Fact::RunEnded { outcome, .. } = entry.fact {
                    (run.end, run.outcome) = (clock, Some(outcome));
                }
                run.live.push(entry);
            }
            // What a fork starts with comes before its first run, and is from no file of its own.
            None if entry.place.line == Place::LIVE_LINE => told.push(entry),
            None => others.push(entry),
        }
    }
    let owners = pair(&runs, &others);
    let mut unpaired = Vec::new();
    for (entry, owner) in others.into_iter().zip(owners) {
        owner.map_or(&mut unpaired, |run| &mut runs[run].filed).push(entry);
    }
    let mut unpaired = unpaired.into_iter().peekable();
    for run in runs {
        told.extend(std::iter::from_fn(|| unpaired.next_if(|it| it.place.clock < run.start)));
        run.tell(&mut told);
    }
    told.extend(unpaired);
    told
}

/// The run, if any, that each of the file's entries belongs to.
fn pair(runs: &[Run], filed: &[Entry]) -> Vec<Option<usize>> {
    let is_prompt = |entry: &Entry| entry.fact == Fact::PromptSubmitted;
    let prompts = Vec::from_iter((0..filed.len()).filter(|index| is_prompt(&filed[*index])));
    let mut owners = vec![None; filed.len()];
    let mut claim = |range: Range<usize>, run: usize| {
        owners[range].iter_mut().for_each(|owner| _ = owner.get_or_insert(run));
    };
    let during = |run: &Run| {
        filed.partition_point(|entry| entry.place.clock < run.start)
            ..filed.partition_point(|entry| entry.place.clock <= run.end)
    };
    // First by the prompt, to which the CLI was given any instruction after it, then by the clock.
    let mut next = 0;
    for (number, run) in runs.iter().enumerate() {
        let Some(typed) = run.live.iter().find(|entry| is_prompt(entry)) else { continue };
        let candidates = prompts[next..].iter().take_while(|it| filed[**it].place.clock <= run.end);
        let found = candidates.map(|index| &filed[*index]).position(|prompt| {
            let clock = prompt.place.clock;
            (clock == Timestamp::default() || run.start - clock <= COARSEST_CLOCK)
                && prompt.label.starts_with(&typed.label)
        });
        let Some(found) = found else { continue };
        next += found + 1;
        let turn = prompts[next - 1]..prompts.get(next).copied().unwrap_or(filed.len());
        claim(turn.start..turn.end.min(during(run).end), number);
    }
    runs.iter().enumerate().for_each(|(number, run)| claim(during(run), number));
    owners
}

/// What a live stream and a file may both tell.
#[derive(Clone, Copy, PartialEq)]
enum Topic {
    Prompt,
    Work,
    Usage,
    Decision,
    End,
    /// Only one of them tells it, or a repeat does no harm.
    Aside,
}

fn topic(fact: &Fact) -> Topic {
    match fact {
        Fact::PromptSubmitted => Topic::Prompt,
        Fact::UsageReported(_) | Fact::ClosingUsageReported(_) => Topic::Usage,
        Fact::PermissionDecided { .. } => Topic::Decision,
        Fact::TurnEnded { .. } | Fact::RunEnded { .. } => Topic::End,
        Fact::NoticeGiven { notice: NoticeKind::Supervisor } => Topic::Aside,
        Fact::FileSeen { .. } => Topic::Work,
        _ if fact.is_step() => Topic::Work,
        _ => Topic::Aside,
    }
}

impl Run {
    fn tell(self, told: &mut Vec<Entry>) {
        let Self { mut live, mut filed, outcome, .. } = self;
        let count = |entries: &[Entry], is: fn(&Fact) -> bool| {
            entries.iter().filter(|entry| is(&entry.fact)).count()
        };
        let is_result = |fact: &Fact| matches!(fact, Fact::ToolFinished { .. });
        let is_call = |fact: &Fact| matches!(fact, Fact::ToolCalled { .. });
        let file_tells = outcome.is_some()
            && count(&filed, |fact| topic(fact) == Topic::Work) > 0
            && count(&filed, is_result) >= count(&live, is_result)
            && count(&filed, is_call) >= count(&live, is_call);
        let file_counts = count(&filed, |fact| topic(fact) == Topic::Usage) > 0;
        // Codex and Copilot write down no request that they tried again.
        let is_api_error =
            |fact: &Fact| *fact == Fact::NoticeGiven { notice: NoticeKind::ApiError };
        let file_has_errors = count(&filed, is_api_error) > 0;
        let filed_replies = count(&filed, |fact| *fact == Fact::AssistantSpoke);
        // Few vendors write down a reply that was cut short.
        let lacks_replies = outcome != Some(TurnOutcome::Completed) || filed_replies == 0;

        filed.retain(|entry| match topic(&entry.fact) {
            Topic::Work | Topic::Decision => file_tells,
            Topic::Usage | Topic::Aside => true,
            Topic::Prompt | Topic::End => false,
        });
        if file_tells {
            filed = with_decisions(filed, &mut live);
        }
        // The run opens with all that was recorded before its agent said anything.
        let opening =
            live.iter().take_while(|it| matches!(topic(&it.fact), Topic::Prompt | Topic::Aside));
        let opening = opening.take_while(|entry| entry.place.clock == self.start).count();
        told.extend(live.drain(..opening));

        let (mut replies, mut filed) = (0, filed.into_iter().peekable());
        for entry in live {
            let topic = topic(&entry.fact);
            replies += usize::from(entry.fact == Fact::AssistantSpoke);
            let is_surplus = entry.fact == Fact::AssistantSpoke && replies > filed_replies;
            let is_told = match topic {
                Topic::Work if is_api_error(&entry.fact) => !file_tells || !file_has_errors,
                Topic::Work => !file_tells || is_surplus && lacks_replies,
                Topic::Usage => !file_counts,
                _ => true,
            };
            if is_told {
                let is_last = topic == Topic::End || is_surplus && file_tells;
                let is_earlier = |it: &Entry| is_last || it.place.clock <= entry.place.clock;
                told.extend(std::iter::from_fn(|| filed.next_if(is_earlier)));
                told.push(entry);
            }
        }
        told.extend(filed);
    }
}

/// Moves each of the gate's decisions from `live` to behind the file's own record of its call. A
/// vendor that was told the answer takes it for a person's, so its account of it goes.
fn with_decisions(filed: Vec<Entry>, live: &mut Vec<Entry>) -> Vec<Entry> {
    fn call_of(entry: &Entry) -> Option<&String> {
        if let Fact::ToolCalled { call, .. } = &entry.fact { Some(call) } else { None }
    }
    let mut decisions: Vec<Option<Entry>> = vec![None; filed.len()];
    let mut undecided =
        Vec::from_iter((0..filed.len()).filter(|it| call_of(&filed[*it]).is_some()));
    let (mut calls, mut decided) = (Vec::<Entry>::new(), HashSet::new());
    live.retain_mut(|entry| {
        calls.extend(call_of(entry).map(|_| entry.clone()));
        let Fact::PermissionDecided { call, .. } = &mut entry.fact else { return true };
        let Some(seen) = calls.iter().rfind(|seen| call_of(seen) == Some(call)) else {
            return true;
        };
        // Codex gives the calls inside a script other ids in its file.
        let by_id = undecided.iter().position(|it| call_of(&filed[*it]) == Some(call));
        let is_alike = |it: &usize| seen.audited.is_some() && filed[*it].audited == seen.audited;
        let Some(found) = by_id.or_else(|| undecided.iter().position(is_alike)) else {
            return true;
        };
        let index = undecided.remove(found);
        *call = call_of(&filed[index]).cloned().unwrap_or_default();
        decided.insert(call.clone());
        decisions[index] = Some(Entry { place: filed[index].place, ..entry.clone() });
        false
    });
    let is_echo = |entry: &Entry| matches!(&entry.fact, Fact::PermissionDecided { call, .. } if decided.contains(call));
    let kept = filed.into_iter().zip(decisions).filter(|(entry, _)| !is_echo(entry));
    kept.flat_map(|(entry, decision)| [Some(entry), decision]).flatten().collect()
}
