//! Merges the two records of a launched session: the live one, and the history file of its CLI.
//!
//! Each run is paired with the file's turn for the same prompt, and only one of the two is shown.
//! Once the run is over that is the file, which has more (refused commands, diffs, sub-agents),
//! unless it lacks results that were seen live. What only Annals knows is always kept: the prompt
//! as typed, the gate's decisions, and how the run ended.

#[cfg(test)]
mod tests;

use std::{collections::HashSet, ops::Range};

use annals_domain::{
    Fact, NoticeKind, Place, Position, SessionId, TenantId, Timestamp, TurnOutcome,
};
use annals_eventstore::{
    Result,
    sql::{self, GenericClient},
};
use chrono::TimeDelta;

use crate::ledger::Entry;

/// Some vendors date a prompt only to the minute.
const COARSEST_CLOCK: TimeDelta = TimeDelta::minutes(2);

/// The positions among `places` that the merge hides, because the other record is shown instead.
pub(crate) async fn hidden_by_merge(
    db: &impl GenericClient,
    tenant: TenantId,
    places: &[(SessionId, Position)],
) -> Result<HashSet<Position>> {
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

/// Those of `sessions` that Annals has run.
pub(crate) async fn launched(
    db: &impl GenericClient,
    tenant: TenantId,
    sessions: &[SessionId],
) -> Result<HashSet<SessionId>> {
    let query = "select distinct session from ledger_notes
        where tenant = $1 and session = any($2) and landmark in ('run_started', 'run_ended')";
    Ok(HashSet::from_iter(sql::query(db, query, &[&tenant, &sessions]).await?.column()?))
}

struct Run {
    live: Vec<Entry>,
    /// The file's entries for the same prompt.
    imported: Vec<Entry>,
    start: Timestamp,
    end: Timestamp,
    outcome: Option<TurnOutcome>,
}

/// Whether this is a vendor's record of something that a run may also have recorded live.
pub(crate) fn is_work_from_file(entry: &Entry) -> bool {
    entry.place.line != Place::LIVE_LINE && topic(&entry.fact) != FactGroup::Other
}

/// Merges all the entries of one launched session.
pub(crate) fn merge(entries: Vec<Entry>) -> Vec<Entry> {
    if !entries.iter().any(is_work_from_file) {
        return entries;
    }
    let (mut runs, mut others, mut merged) = (Vec::<Run>::new(), Vec::new(), Vec::new());
    for entry in entries {
        let clock = entry.place.clock;
        if let Fact::RunStarted { .. } = entry.fact {
            let (live, imported, end) = (Vec::new(), Vec::new(), Timestamp::MAX_UTC);
            runs.push(Run { live, imported, start: clock, end, outcome: None });
        }
        match runs.last_mut().filter(|_| entry.place.line == Place::LIVE_LINE) {
            Some(run) => {
                if let Fact::RunEnded { outcome, .. } = entry.fact {
                    (run.end, run.outcome) = (clock, Some(outcome));
                }
                run.live.push(entry);
            }
            // A fork's copied steps come before its first run, and belong to no file.
            None if entry.place.line == Place::LIVE_LINE => merged.push(entry),
            None => others.push(entry),
        }
    }
    let owners = pair(&runs, &others);
    let mut unpaired = Vec::new();
    for (entry, owner) in others.into_iter().zip(owners) {
        owner.map_or(&mut unpaired, |run| &mut runs[run].imported).push(entry);
    }
    let mut unpaired = unpaired.into_iter().peekable();
    for run in runs {
        merged.extend(std::iter::from_fn(|| unpaired.next_if(|it| it.place.clock < run.start)));
        run.merge_into(&mut merged);
    }
    merged.extend(unpaired);
    merged
}

/// The run, if any, that each of the file's entries belongs to.
fn pair(runs: &[Run], imported: &[Entry]) -> Vec<Option<usize>> {
    let is_prompt = |entry: &Entry| entry.fact == Fact::PromptSubmitted;
    let prompts = Vec::from_iter((0..imported.len()).filter(|index| is_prompt(&imported[*index])));
    let mut owners = vec![None; imported.len()];
    let mut claim = |range: Range<usize>, run: usize| {
        owners[range].iter_mut().for_each(|owner| _ = owner.get_or_insert(run));
    };
    let during = |run: &Run| {
        imported.partition_point(|entry| entry.place.clock < run.start)
            ..imported.partition_point(|entry| entry.place.clock <= run.end)
    };
    // Matched first by the prompt, which in the file may have instructions appended, and then by
    // the clock.
    let mut next = 0;
    for (number, run) in runs.iter().enumerate() {
        let Some(typed) = run.live.iter().find(|entry| is_prompt(entry)) else { continue };
        let candidates =
            prompts[next..].iter().take_while(|it| imported[**it].place.clock <= run.end);
        let found = candidates.map(|index| &imported[*index]).position(|prompt| {
            let clock = prompt.place.clock;
            (clock == Timestamp::default() || run.start - clock <= COARSEST_CLOCK)
                && prompt.label.starts_with(&typed.label)
        });
        let Some(found) = found else { continue };
        next += found + 1;
        let turn = prompts[next - 1]..prompts.get(next).copied().unwrap_or(imported.len());
        claim(turn.start..turn.end.min(during(run).end), number);
    }
    runs.iter().enumerate().for_each(|(number, run)| claim(during(run), number));
    owners
}

/// What a live stream and a file may both record.
#[derive(Clone, Copy, PartialEq)]
enum FactGroup {
    Prompt,
    Work,
    Usage,
    Decision,
    End,
    /// Only one of them records it, or a repeat does no harm.
    Other,
}

fn topic(fact: &Fact) -> FactGroup {
    match fact {
        Fact::PromptSubmitted => FactGroup::Prompt,
        Fact::UsageReported(_) | Fact::ClosingUsageReported(_) => FactGroup::Usage,
        Fact::PermissionDecided { .. } => FactGroup::Decision,
        Fact::TurnEnded { .. } | Fact::RunEnded { .. } => FactGroup::End,
        Fact::NoticeGiven { notice: NoticeKind::Supervisor } => FactGroup::Other,
        Fact::FileSeen { .. } => FactGroup::Work,
        _ if fact.is_step() => FactGroup::Work,
        _ => FactGroup::Other,
    }
}

impl Run {
    fn merge_into(self, merged: &mut Vec<Entry>) {
        let Self { mut live, mut imported, outcome, .. } = self;
        let count = |entries: &[Entry], is: fn(&Fact) -> bool| {
            entries.iter().filter(|entry| is(&entry.fact)).count()
        };
        let is_result = |fact: &Fact| matches!(fact, Fact::ToolFinished { .. });
        let is_call = |fact: &Fact| matches!(fact, Fact::ToolCalled { .. });
        let file_wins = outcome.is_some()
            && count(&imported, |fact| topic(fact) == FactGroup::Work) > 0
            && count(&imported, is_result) >= count(&live, is_result)
            && count(&imported, is_call) >= count(&live, is_call);
        let has_tokens = |fact: &Fact| match fact {
            Fact::UsageReported(usage) => !usage.is_unrecorded(),
            other => topic(other) == FactGroup::Usage,
        };
        let file_counts = count(&imported, has_tokens) > 0;
        let only_live_counts = !file_counts && count(&live, has_tokens) > 0;
        // Codex and Copilot do not record a request that they retried.
        let is_api_error =
            |fact: &Fact| *fact == Fact::NoticeGiven { notice: NoticeKind::ApiError };
        let file_has_errors = count(&imported, is_api_error) > 0;
        let imported_replies = count(&imported, |fact| *fact == Fact::AssistantSpoke);
        // Few vendors write down a reply that was cut short.
        let lacks_replies = outcome != Some(TurnOutcome::Completed) || imported_replies == 0;

        imported.retain(|entry| match topic(&entry.fact) {
            FactGroup::Work | FactGroup::Decision => file_wins,
            FactGroup::Usage => !only_live_counts,
            FactGroup::Other => true,
            FactGroup::Prompt | FactGroup::End => false,
        });
        if file_wins {
            imported = with_decisions(imported, &mut live);
        }
        // The run opens with all that was recorded before its agent said anything.
        let opening = live
            .iter()
            .take_while(|it| matches!(topic(&it.fact), FactGroup::Prompt | FactGroup::Other));
        let opening = opening.take_while(|entry| entry.place.clock == self.start).count();
        merged.extend(live.drain(..opening));

        let (mut replies, mut imported) = (0, imported.into_iter().peekable());
        for entry in live {
            let topic = topic(&entry.fact);
            replies += usize::from(entry.fact == Fact::AssistantSpoke);
            let is_surplus = entry.fact == Fact::AssistantSpoke && replies > imported_replies;
            let is_kept = match topic {
                FactGroup::Work if is_api_error(&entry.fact) => !file_wins || !file_has_errors,
                FactGroup::Work => !file_wins || is_surplus && lacks_replies,
                FactGroup::Usage => !file_counts,
                _ => true,
            };
            if is_kept {
                let is_last = topic == FactGroup::End || is_surplus && file_wins;
                let is_earlier = |it: &Entry| is_last || it.place.clock <= entry.place.clock;
                merged.extend(std::iter::from_fn(|| imported.next_if(is_earlier)));
                merged.push(entry);
            }
        }
        merged.extend(imported);
    }
}

/// Moves each of the gate's decisions from `live` to just after the file's record of its call. The
/// vendor's own record of the decision is dropped, because it credits it to a person.
fn with_decisions(imported: Vec<Entry>, live: &mut Vec<Entry>) -> Vec<Entry> {
    fn call_of(entry: &Entry) -> Option<&String> {
        if let Fact::ToolCalled { call, .. } = &entry.fact { Some(call) } else { None }
    }
    let mut decisions: Vec<Option<Entry>> = vec![None; imported.len()];
    let mut undecided =
        Vec::from_iter((0..imported.len()).filter(|it| call_of(&imported[*it]).is_some()));
    let (mut calls, mut decided) = (Vec::<Entry>::new(), HashSet::new());
    live.retain_mut(|entry| {
        calls.extend(call_of(entry).map(|_| entry.clone()));
        let Fact::PermissionDecided { call, .. } = &mut entry.fact else { return true };
        let Some(seen) = calls.iter().rfind(|seen| call_of(seen) == Some(call)) else {
            return true;
        };
        // Codex gives the calls inside a script other ids in its file.
        let by_id = undecided.iter().position(|it| call_of(&imported[*it]) == Some(call));
        let is_alike = |it: &usize| seen.audited.is_some() && imported[*it].audited == seen.audited;
        let Some(found) = by_id.or_else(|| undecided.iter().position(is_alike)) else {
            return true;
        };
        let index = undecided.remove(found);
        *call = call_of(&imported[index]).cloned().unwrap_or_default();
        decided.insert(call.clone());
        decisions[index] = Some(Entry { place: imported[index].place, ..entry.clone() });
        false
    });
    let is_echo = |entry: &Entry| matches!(&entry.fact, Fact::PermissionDecided { call, .. } if decided.contains(call));
    let kept = imported.into_iter().zip(decisions).filter(|(entry, _)| !is_echo(entry));
    kept.flat_map(|(entry, decision)| [Some(entry), decision]).flatten().collect()
}
