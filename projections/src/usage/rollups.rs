//! Sums one session's own records into roll-ups.

use std::collections::{BTreeMap, VecDeque};

use annals_domain::{Fact, Timestamp, Tokens, Usage, pricing::ContextBand};

use super::{
    Certainty, NamedModels,
    quarter::{QuarterUsage, UsageSums},
};
use crate::{
    Standing,
    ledger::Entry,
    recompute::{SessionFold, SessionRows, Table},
};

/// How far back the call that a parent's closing report is about may lie.
const RECENT_CALLS: usize = 8;
/// The last row is written again for each new call.
const QUARTERS_IN_A_ROW: usize = 16;
const ROLLUPS: Table = Table {
    name: "usage_rollups",
    part: "part",
    columns: "model, fast, branch, first, last, quarters",
};

/// The start of the quarter hour that `at` is in: the finest step of a usage report.
pub fn quarter_of(at: Timestamp) -> Timestamp {
    let seconds = at.timestamp();
    Timestamp::from_timestamp(seconds - seconds.rem_euclid(15 * 60), 0).unwrap_or(at)
}

/// What a call's price depends on, other than its date.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct PriceKey {
    model: String,
    fast: bool,
    band: ContextBand,
}

/// The quarter hour and the branch.
type QuarterAndBranch = (Timestamp, String);

#[derive(Clone, Default)]
pub(crate) struct UsageFold {
    branch: String,
    sums: BTreeMap<(QuarterAndBranch, PriceKey), UsageSums>,
    /// Prompts and tool calls name no model; they go to that of the next call, or else the last.
    awaiting_model: BTreeMap<QuarterAndBranch, (i64, i64)>,
    recent: RecentCalls<(QuarterAndBranch, PriceKey)>,
    named: NamedModels,
    /// When a model first answered, which must have used tokens.
    answered: Option<QuarterAndBranch>,
    /// When a call began whose tokens have not been reported since.
    awaited: Option<QuarterAndBranch>,
}

/// The last few model calls, newest first, one of which a parent's closing report may be about.
#[derive(Clone, Default)]
pub(crate) struct RecentCalls<T>(VecDeque<(T, Tokens)>);

impl<T> RecentCalls<T> {
    pub fn push(&mut self, call: T, tokens: Tokens) {
        self.0.truncate(RECENT_CALLS - 1);
        self.0.push_front((call, tokens));
    }

    /// The call that had the same input, and the output tokens that it lacks. If there is none,
    /// nothing is added, because every fork of the parent holds the same report.
    pub fn close(&mut self, closing: Tokens) -> Option<(&T, u64)> {
        let same_input = |tokens: Tokens| Tokens { output: closing.output, ..tokens } == closing;
        let (call, tokens) = self.0.iter_mut().find(|(_, tokens)| same_input(*tokens))?;
        let missing = closing.output.saturating_sub(tokens.output);
        tokens.output += missing;
        Some((call, missing))
    }
}

impl UsageFold {
    fn call(&mut self, slot: QuarterAndBranch, usage: &Usage) {
        let price_key = PriceKey {
            model: usage.model.clone(),
            fast: usage.fast,
            band: ContextBand::of(usage.tokens.context()),
        };
        self.assign_model(&price_key);
        self.awaited = None;
        let sums = self.sums.entry((slot.clone(), price_key.clone())).or_default();
        sums.calls += i64::from(!usage.is_unrecorded());
        sums.tokens += usage.tokens;
        sums.cache_write_1h += usage.cache_write_1h;
        sums.web_searches += usage.web_searches;
        sums.certainty = sums.certainty.max(usage.accuracy.into());
        self.recent.push((slot, price_key), usage.tokens);
    }

    fn close(&mut self, closing: Tokens) {
        if let Some((call, missing)) = self.recent.close(closing) {
            self.sums.entry(call.clone()).or_default().tokens.output += missing;
        }
    }

    /// Marks use that was not recorded as unknown, so that it does not look like zero.
    fn mark_unknown(&mut self) {
        let is_counted = self.sums.values().any(|sums| sums.tokens.total() > 0);
        let Some(answered) = self.answered.take().filter(|_| !is_counted) else { return };
        if self.sums.is_empty() {
            self.sums.insert((answered, PriceKey::default()), UsageSums::default());
        }
        self.sums.values_mut().for_each(|sums| sums.certainty = Certainty::Unknown);
    }

    fn assign_model(&mut self, price_key: &PriceKey) {
        for (slot, (prompts, tool_calls)) in std::mem::take(&mut self.awaiting_model) {
            let sums = self.sums.entry((slot, price_key.clone())).or_default();
            sums.prompts += prompts;
            sums.tool_calls += tool_calls;
        }
    }

    /// Gives everything to the models that were only named, and each of those a row.
    fn assign_named_models(&mut self) {
        let key = |model: &str| PriceKey { model: model.into(), ..PriceKey::default() };
        for (slot, (prompts, tool_calls)) in std::mem::take(&mut self.awaiting_model) {
            let price_key = key(self.named.at(slot.0));
            self.sums.insert(
                (slot, price_key),
                UsageSums { prompts, tool_calls, ..UsageSums::default() },
            );
        }
        let Some((answered, branch)) = &self.answered else { return };
        for (quarter, model) in self.named.iter() {
            if !self.sums.keys().any(|(_, known)| known.model == *model) {
                let slot = (*quarter.max(answered), branch.clone());
                self.sums.insert((slot, key(model)), UsageSums::default());
            }
        }
    }

    fn slot(&self, entry: &Entry) -> QuarterAndBranch {
        (quarter_of(entry.at), self.branch.clone())
    }

    fn into_sums(mut self) -> BTreeMap<(QuarterAndBranch, PriceKey), UsageSums> {
        let last = self.recent.0.pop_front().map(|((_, price_key), _)| price_key);
        match &last {
            Some(last) => self.assign_model(last),
            None => self.assign_named_models(),
        }
        if let Some(slot) = self.awaited.take() {
            let named = || PriceKey { model: self.named.at(slot.0).into(), ..PriceKey::default() };
            let last = last.unwrap_or_else(named);
            self.sums.entry((slot, last)).or_default().certainty = Certainty::Incomplete;
        }
        self.mark_unknown();
        self.sums
    }
}

impl SessionFold for UsageFold {
    const TABLES: &[Table] = &[ROLLUPS];

    fn apply(&mut self, entry: &Entry) {
        let is_answer = matches!(
            entry.fact,
            Fact::AssistantSpoke | Fact::ReasoningNoted | Fact::ToolCalled { .. }
        );
        if is_answer && entry.standing == Standing::Own && self.answered.is_none() {
            self.answered = Some(self.slot(entry));
        }
        match &entry.fact {
            Fact::BranchEntered => self.branch.clone_from(&entry.label),
            _ if entry.standing != Standing::Own => {}
            Fact::UsageReported(usage) => self.call(self.slot(entry), usage),
            Fact::ClosingUsageReported(usage) => self.close(usage.tokens),
            Fact::ModelNamed { model } => self.named.push(entry.at, model),
            Fact::UsageAwaited => self.awaited = Some(self.slot(entry)),
            Fact::PromptSubmitted => {
                self.awaiting_model.entry(self.slot(entry)).or_default().0 += 1
            }
            fact if fact.is_tool_call() => {
                self.awaiting_model.entry(self.slot(entry)).or_default().1 += 1
            }
            _ => {}
        }
    }

    /// None: vendors' times run backwards, so a later entry can add to any quarter.
    fn take_settled(&mut self, _: &mut SessionRows) {}

    fn finish(self, rows: &mut SessionRows) {
        let mut series = BTreeMap::<_, Vec<_>>::new();
        for (((start, branch), PriceKey { model, fast, band }), sums) in self.into_sums() {
            series.entry((model, fast, branch)).or_default().push(QuarterUsage {
                start,
                band,
                sums,
            });
        }
        for ((model, fast, branch), quarters) in &series {
            for (part, quarters) in (0_i64..).zip(quarters.chunks(QUARTERS_IN_A_ROW)) {
                let (first, last) = (quarters[0].start, quarters[quarters.len() - 1].start);
                let mut packed = Vec::new();
                quarters.iter().for_each(|quarter| quarter.pack(&mut packed));
                rows.add(&ROLLUPS, part, &[model, fast, branch, &first, &last, &packed]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(model: &str, input: u64, output: u64) -> Usage {
        Usage {
            model: model.into(),
            tokens: Tokens { input, output, ..Tokens::default() },
            ..Usage::default()
        }
    }

    /// Rows of (minute, branch, model, prompts, output).
    fn roll_up(entries: &[Entry]) -> Vec<(i64, String, String, i64, u64)> {
        let mut rollups = UsageFold::default();
        entries.iter().for_each(|entry| rollups.apply(entry));
        let rows = rollups.into_sums().into_iter();
        rows.map(|(((quarter, branch), price_key), sums)| {
            (quarter.timestamp() / 60, branch, price_key.model, sums.prompts, sums.tokens.output)
        })
        .collect()
    }

    #[test]
    fn use_is_split_by_quarter_branch_and_model_and_inherited_use_is_left_out() {
        let rows = roll_up(&[
            Entry::example(0, Fact::BranchEntered, "main"),
            Entry {
                standing: Standing::Inherited,
                ..Entry::example(1, Fact::UsageReported(usage("a", 1, 900)), "")
            },
            Entry::example(14, Fact::PromptSubmitted, ""),
            Entry::example(15, Fact::UsageReported(usage("a", 1, 5)), ""),
            Entry::example(16, Fact::BranchEntered, "fix"),
            Entry::example(17, Fact::UsageReported(usage("b", 1, 7)), ""),
            Entry::example(18, Fact::PromptSubmitted, ""),
        ]);
        let row = |minute, branch: &str, model: &str, prompts, output| {
            (minute, branch.into(), model.into(), prompts, output)
        };
        assert_eq!(
            rows,
            [row(0, "main", "a", 1, 0), row(15, "fix", "b", 1, 7), row(15, "main", "a", 0, 5)]
        );
    }

    #[test]
    fn use_is_unknown_once_a_model_answers_without_a_count() {
        let certainties = |facts: &[Fact]| {
            let mut rollups = UsageFold::default();
            facts.iter().for_each(|fact| rollups.apply(&Entry::example(0, fact.clone(), "")));
            Vec::from_iter(rollups.into_sums().values().map(|sums| sums.certainty))
        };
        let reported = |output| Fact::UsageReported(usage("a", 0, output));
        assert_eq!(certainties(&[Fact::PromptSubmitted]), [Certainty::Exact]);
        assert_eq!(certainties(&[Fact::AssistantSpoke]), [Certainty::Unknown]);
        assert_eq!(certainties(&[Fact::AssistantSpoke, reported(0)]), [Certainty::Unknown]);
        assert_eq!(certainties(&[Fact::AssistantSpoke, reported(1)]), [Certainty::Exact]);
        let unrecorded = || Fact::UsageReported(Usage::unrecorded("a".into()));
        assert_eq!(certainties(&[Fact::AssistantSpoke, unrecorded()]), [Certainty::Unknown]);
        assert_eq!(certainties(&[reported(1), unrecorded()]), [Certainty::Incomplete]);
    }

    #[test]
    fn a_closing_report_only_completes_the_call_it_is_about() {
        let output = |closings: &[(u64, u64)]| {
            let mut entries = vec![Entry::example(0, Fact::UsageReported(usage("a", 10, 1)), "")];
            entries.extend(closings.iter().map(|&(input, output)| {
                Entry::example(1, Fact::ClosingUsageReported(usage("", input, output)), "")
            }));
            roll_up(&entries)[0].4
        };
        assert_eq!(output(&[(10, 5108)]), 5108);
        assert_eq!(output(&[(10, 5108), (10, 5108)]), 5108);
        assert_eq!(output(&[(11, 5108)]), 1);
    }

    #[test]
    fn a_session_without_tokens_has_a_row_for_each_model_that_it_names() {
        let named = |minute, model: &str| {
            Entry::example(minute, Fact::ModelNamed { model: model.into() }, "")
        };
        let rows = roll_up(&[
            Entry::example(0, Fact::PromptSubmitted, ""),
            named(1, "a"),
            Entry::example(2, Fact::AssistantSpoke, ""),
            named(20, "b"),
        ]);
        assert_eq!(rows, [(0, "".into(), "a".into(), 1, 0), (15, "".into(), "b".into(), 0, 0)]);
    }
}
