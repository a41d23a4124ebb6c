//! Recognises a record that another machine sent with its secrets removed.
//!
//! Two machines that import the same file hold the same record, but each gets the other's without
//! its secrets. That is a repeat, and must not pass for an edit.

use std::collections::{BTreeMap, HashMap};

use annals_domain::Content;
use annals_eventstore::{Result, Store, sql::Transaction};

use super::verdict::Claim;

const MARKER_START: &str = "[redacted: ";

/// If a claim is another machine's claim with secrets removed, gives it that claim's fingerprint.
pub(super) async fn match_cleaned(
    store: &Store,
    db: &Transaction<'_>,
    claims: &mut [Claim],
) -> Result<()> {
    if claims.iter().all(|claim| claim.device == claims[0].device) {
        return Ok(());
    }
    // Earlier claims of a stream were amended, and must stay different from its last.
    let lasts = BTreeMap::from_iter(claims.iter().map(|claim| claim.stream).zip(0..claims.len()));
    let pairs = lasts
        .into_values()
        .flat_map(|index| (0..claims.len()).rev().map(move |other| (index, other)));
    let pairs =
        Vec::from_iter(pairs.filter(|&(index, other)| are_rivals(&claims[index], &claims[other])));
    if pairs.is_empty() {
        return Ok(());
    }

    let mut contents = HashMap::new();
    let positions =
        pairs.iter().flat_map(|&(index, other)| [index, other].map(|it| claims[it].position));
    let positions = Vec::from_iter(positions);
    for mut recorded in store.read_whole_in(db, &positions).await? {
        recorded.event.content.drop_colour();
        contents.insert(recorded.position, recorded.event.content);
    }
    for (index, other) in pairs {
        let (claim, other) = (&claims[index], &claims[other]);
        let both = contents.get(&claim.position).zip(contents.get(&other.position));
        if are_rivals(claim, other) && both.is_some_and(|(it, whole)| is_cleaned_from(it, whole)) {
            let (cleaned, whole) = (claim.fingerprint, other.fingerprint);
            for claim in claims.iter_mut().filter(|claim| claim.fingerprint == cleaned) {
                (claim.fingerprint, claim.lacks_secrets) = (whole, true);
            }
        }
    }
    Ok(())
}

/// Whether two machines report the same thing in different words.
fn are_rivals(one: &Claim, other: &Claim) -> bool {
    one.session == other.session
        && one.device != other.device
        && one.fingerprint != other.fingerprint
        && one.fact == other.fact
}

fn is_cleaned_from(cleaned: &Content, whole: &Content) -> bool {
    let images = |content: &Content| Vec::from_iter(content.blobs().map(|blob| blob.checksum));
    fits(&cleaned.subject, &whole.subject)
        && fits(&cleaned.text, &whole.text)
        && fits(&cleaned.input.to_string(), &whole.input.to_string())
        && images(cleaned) == images(whole)
}

/// Whether `whole` is `cleaned` with some text in place of each marker.
fn fits(cleaned: &str, whole: &str) -> bool {
    let mut pieces = cleaned.split(MARKER_START);
    let Some(rest) = pieces.next().and_then(|first| whole.strip_prefix(first)) else {
        return false;
    };
    let mut kept = pieces.map(|piece| piece.split_once(']').map_or(piece, |(_, after)| after));
    let Some(mut kept_last) = kept.next() else { return rest.is_empty() };
    let rest = kept.try_fold(rest, |rest, next| {
        rest.split_once(std::mem::replace(&mut kept_last, next)).map(|(_, after)| after)
    });
    rest.is_some_and(|rest| rest.ends_with(kept_last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_markers_may_differ() {
        for (cleaned, whole, expected) in [
            ("a [redacted: key] b", "a hunter22 b", true),
            ("[redacted: key], [redacted: key]", "one, two, three", true),
            ("a [redacted: key] b", "a [redacted: password] b", true),
            ("a [redacted: key] b", "a hunter22 c", false),
            ("a [redacted: key] b [redacted: key]", "a hunter22 c hunter33", false),
            ("a hunter22 b", "a [redacted: key] b", false),
            ("a", "a b", false),
        ] {
            assert_eq!(fits(cleaned, whole), expected, "{cleaned} / {whole}");
        }
    }
}
