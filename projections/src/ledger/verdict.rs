//! Counting once: the rule that decides among the claims on one key.
//!
//! It looks only at the claims and their sessions, never at which was imported first.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
};

use annals_domain::{Accuracy, DeviceId, Fact, Place, Position, SessionId, StreamId};

use super::{
    Standing,
    owner::{self, Dependency, Lineage},
};

/// One event's claim on a key.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub position: Position,
    pub session: SessionId,
    pub stream: StreamId,
    pub revision: i32,
    pub device: Option<DeviceId>,
    pub place: Place,
    pub fact: Fact,
    pub fingerprint: i64,
    /// Whether it is another claim with secrets removed, and so has that claim's fingerprint.
    pub lacks_secrets: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Verdict {
    pub standing: Standing,
    /// The event whose facts or content this one takes, keeping its own place.
    pub stand_in: Option<Position>,
    /// The session that produced an inherited record.
    pub owner: Option<SessionId>,
}

/// What is decided of one key.
pub(super) struct Decision {
    /// One for each claim.
    pub verdicts: Vec<Verdict>,
    /// What could change the owner.
    pub dependencies: Vec<Dependency>,
}

/// A record as one stream has it. Its first claim gives its place, and its last claim its content.
struct RecordVersion<'a> {
    first: &'a Claim,
    last: &'a Claim,
}

impl Claim {
    fn is_same_record(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint && self.fact == other.fact
    }

    /// Orders reports of usage by their size, and then by how far they can be trusted.
    fn fullness(&self) -> Option<(u64, Reverse<Accuracy>)> {
        match &self.fact {
            Fact::UsageReported(usage) | Fact::ClosingUsageReported(usage) => {
                Some((usage.tokens.total(), Reverse(usage.accuracy)))
            }
            _ => None,
        }
    }

    fn spilled_bytes(&self) -> Option<u64> {
        match self.fact {
            Fact::OutputSpilled { bytes } => Some(bytes),
            _ => None,
        }
    }
}

/// Decides among `claims`, which share a key and are in the order of the log.
pub(super) fn decide(claims: &[Claim], lineages: &HashMap<SessionId, Lineage>) -> Decision {
    let Some(inputs) = unrelated_calls(claims, lineages) else {
        return decide_one(claims, lineages);
    };
    let (mut verdicts, mut dependencies) = (HashMap::new(), Vec::new());
    for input in BTreeSet::from_iter(inputs.values()) {
        let call =
            Vec::from_iter(claims.iter().filter(|it| inputs[&it.session] == *input).cloned());
        let decision = decide_one(&call, lineages);
        verdicts.extend(call.iter().map(|claim| claim.position).zip(decision.verdicts));
        dependencies.extend(decision.dependencies);
    }
    let verdicts = claims.iter().filter_map(|claim| verdicts.remove(&claim.position)).collect();
    Decision { verdicts, dependencies }
}

/// The input tokens that each session reports, if they show that a gateway gave different model
/// calls one id. Copies of a call agree on its input.
fn unrelated_calls(
    claims: &[Claim],
    lineages: &HashMap<SessionId, Lineage>,
) -> Option<HashMap<SessionId, u64>> {
    let mut inputs = HashMap::<_, u64>::new();
    for claim in claims {
        let Fact::UsageReported(usage) = &claim.fact else { return None };
        let input = inputs.entry(claim.session).or_default();
        *input = usage.tokens.context().max(*input);
    }
    let is_plain = inputs.iter().all(|(session, input)| {
        let parents = lineages.get(session).into_iter().flat_map(|lineage| &lineage.parents);
        *input > 0 && parents.filter_map(|parent| inputs.get(parent)).all(|it| it == input)
    });
    (is_plain && inputs.values().min() != inputs.values().max()).then_some(inputs)
}

/// Decides among claims that are all about one record.
fn decide_one(claims: &[Claim], lineages: &HashMap<SessionId, Lineage>) -> Decision {
    let mut by_session = HashMap::<SessionId, Vec<&Claim>>::new();
    for claim in claims.iter().filter(|claim| claim.spilled_bytes().is_none()) {
        by_session.entry(claim.session).or_default().push(claim);
    }
    let versions: HashMap<_, _> =
        by_session.iter().map(|(session, claims)| (*session, versions(claims))).collect();
    let written =
        versions.iter().filter_map(|(session, it)| Some((*session, it.first()?.first.place.clock)));
    let (owner, dependencies) = owner::decide(&written.collect(), lineages);
    let fullest = largest_usage(claims).or_else(|| side_file(claims));

    let mut verdicts = HashMap::new();
    for (&session, versions) in &versions {
        for (index, RecordVersion { first, last }) in versions.iter().enumerate() {
            let standing = match (Some(session) == owner, index) {
                (_, 1..) if fullest.is_some() => continue,
                (true, 0) => Standing::Own,
                (true, _) => Standing::Revised,
                (false, _) => Standing::Inherited,
            };
            let wording = fullest.unwrap_or(last);
            let stand_in = (!wording.is_same_record(first)).then_some(wording.position);
            verdicts.insert(
                first.position,
                Verdict { standing, stand_in, owner: owner.filter(|owner| *owner != session) },
            );
        }
    }
    let repeat = Verdict { standing: Standing::Repeat, stand_in: None, owner: None };
    let verdict = |claim: &Claim| verdicts.get(&claim.position).copied().unwrap_or(repeat);
    Decision { verdicts: claims.iter().map(verdict).collect(), dependencies }
}

/// Output grows while a response streams, so the largest figure is the final one.
fn largest_usage(claims: &[Claim]) -> Option<&Claim> {
    let reports = claims.iter().filter(|claim| claim.fullness().is_some());
    reports.max_by_key(|claim| (claim.fullness(), Reverse(claim.position)))
}

/// The side file as far as it grew before any edit, on the machine that saw the most of it.
fn side_file(claims: &[Claim]) -> Option<&Claim> {
    let spills = claims.iter().filter(|claim| claim.spilled_bytes().is_some());
    let latest: HashMap<_, _> = spills.map(|claim| (claim.stream, claim)).collect();
    let fullest = latest
        .values()
        .min_by_key(|claim| (claim.revision, Reverse(claim.spilled_bytes()), claim.position))?;
    let same = latest.values().filter(|claim| claim.is_same_record(fullest));
    same.min_by_key(|claim| (claim.lacks_secrets, claim.revision, claim.position)).copied()
}

/// The distinct versions of a record in one session, the earliest revision's first.
fn versions<'a>(claims: &[&'a Claim]) -> Vec<RecordVersion<'a>> {
    let mut by_stream = HashMap::<StreamId, RecordVersion>::new();
    for &claim in claims {
        by_stream.entry(claim.stream).or_insert(RecordVersion { first: claim, last: claim }).last =
            claim;
    }
    // A stream that ends before an amendment that another stream has seen adds nothing.
    let is_outdated = |version: &RecordVersion| {
        claims.iter().any(|claim| {
            claim.is_same_record(version.last)
                && !claim.is_same_record(by_stream[&claim.stream].last)
        })
    };
    let mut ranked: Vec<_> =
        by_stream.values().map(|version| (is_outdated(version), version)).collect();
    ranked.sort_by_key(|(outdated, RecordVersion { first, .. })| {
        (*outdated, first.revision, first.place, first.position)
    });

    let mut distinct: Vec<RecordVersion> = Vec::new();
    for (outdated, &RecordVersion { first, last }) in ranked {
        match distinct.iter().position(|known| known.last.is_same_record(last)) {
            // This machine's own text is shown, and not another's copy of it without the secrets.
            Some(same) if distinct[same].last.lacks_secrets && !last.lacks_secrets => {
                distinct[same] = RecordVersion { first, last };
            }
            None if distinct.is_empty() || !outdated => {
                distinct.push(RecordVersion { first, last })
            }
            _ => {}
        }
    }
    distinct
}

#[cfg(test)]
mod tests {
    use annals_domain::{Tokens, Usage};
    use uuid::Uuid;

    use super::{Standing::*, *};

    fn session(number: u128) -> SessionId {
        SessionId(Uuid::from_u128(number))
    }

    /// Each claim is (session, stream, fact, content); positions count from 1.
    fn decide_all(
        claims: &[(u128, u128, Fact, i64)],
        parents: &[(u128, u128)],
    ) -> Vec<(Standing, Option<i64>)> {
        let claims = Vec::from_iter(claims.iter().zip((1..).map(Position)).map(
            |((of, stream, fact, fingerprint), position)| Claim {
                position,
                session: session(*of),
                stream: StreamId(Uuid::from_u128(*stream)),
                revision: *stream as i32,
                device: None,
                place: Place::default(),
                lacks_secrets: false,
                fact: fact.clone(),
                fingerprint: *fingerprint,
            },
        ));
        let lineage = |parent| Lineage { parents: vec![session(parent)], ..Lineage::default() };
        let lineages =
            parents.iter().map(|&(child, parent)| (session(child), lineage(parent))).collect();
        decide(&claims, &lineages)
            .verdicts
            .iter()
            .map(|verdict| (verdict.standing, verdict.stand_in.map(|it| it.0)))
            .collect()
    }

    fn usage(output: u64) -> Fact {
        Fact::UsageReported(Usage {
            tokens: Tokens { output, ..Tokens::default() },
            ..Usage::default()
        })
    }

    const PROMPT: Fact = Fact::PromptSubmitted;

    #[test]
    fn the_parent_owns_a_copied_record_whichever_came_first() {
        assert_eq!(
            decide_all(&[(1, 1, PROMPT, 0), (2, 2, PROMPT, 0)], &[(1, 2)]),
            [(Inherited, None), (Own, None)]
        );
        assert_eq!(
            decide_all(&[(2, 2, PROMPT, 0), (1, 1, PROMPT, 0)], &[(1, 2)]),
            [(Own, None), (Inherited, None)]
        );
    }

    #[test]
    fn a_fork_owns_what_its_missing_parent_cannot() {
        assert_eq!(decide_all(&[(1, 1, PROMPT, 0)], &[(1, 2)]), [(Own, None)]);
    }

    #[test]
    fn usage_counts_once_at_its_largest_even_if_only_a_copy_has_that() {
        let claims =
            [(1, 1, usage(1), 0), (1, 1, usage(5), 0), (2, 2, usage(90), 0), (1, 3, usage(2), 0)];
        assert_eq!(
            decide_all(&claims, &[(2, 1)]),
            [(Own, Some(3)), (Repeat, None), (Inherited, None), (Repeat, None)]
        );
    }

    #[test]
    fn a_later_event_of_the_same_stream_amends() {
        let claims = [(1, 1, PROMPT, 7), (1, 2, PROMPT, 7), (1, 2, PROMPT, 8)];
        assert_eq!(decide_all(&claims, &[]), [(Repeat, None), (Own, Some(3)), (Repeat, None)]);
    }

    #[test]
    fn an_edit_in_a_new_revision_is_shown_beside_the_original() {
        let claims = [(1, 1, PROMPT, 7), (1, 2, PROMPT, 8), (1, 3, PROMPT, 8)];
        assert_eq!(decide_all(&claims, &[]), [(Own, None), (Revised, None), (Repeat, None)]);
    }

    #[test]
    fn a_side_file_completes_the_result_in_any_session() {
        let claims = [(1, 1, Fact::OutputSpilled { bytes: 9 }, 1), (2, 2, PROMPT, 2)];
        assert_eq!(decide_all(&claims, &[]), [(Repeat, None), (Own, Some(1))]);
    }

    #[test]
    fn calls_of_unrelated_sessions_that_were_sent_different_input_each_count() {
        let sent = |input| {
            Fact::UsageReported(Usage::of_call("m".into(), Tokens { input, ..Tokens::default() }))
        };
        let claims = [(1, 1, sent(10), 0), (2, 2, sent(20), 0), (3, 3, sent(20), 0)];
        assert_eq!(decide_all(&claims, &[(3, 2)]), [(Own, None), (Own, None), (Inherited, None)]);
    }
}
