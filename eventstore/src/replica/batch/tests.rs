use annals_domain::Content;

use super::*;

fn batch() -> Batch {
    let stream = Stream::of_device(DeviceId(uuid::Uuid::nil()));
    let event = |text: &str| {
        let (session, key) = (SessionId::derive("a", "s", None), RecordKey::derive(&[text]));
        let event = Event::new(session, key, Timestamp::default(), Fact::PromptSubmitted);
        (stream, event.with(Content::text(text)))
    };
    Batch::chain(&[event("one"), event("two"), event(&"long ".repeat(9000))]).unwrap().0.remove(0)
}

type Spoil = fn(&mut Batch);

fn verdict(spoil: Spoil) -> Result<usize, String> {
    let mut batch = batch();
    spoil(&mut batch);
    Batch::unpack(&batch.pack().unwrap()).map(|it| it.events()).map_err(|it| it.to_string())
}

#[test]
fn any_change_is_refused() {
    assert_eq!(verdict(|_| {}), Ok(3));
    let cases: [(Spoil, &str); 12] = [
        (|it| it.events.swap(0, 1), "changed, reordered or removed"),
        (|it| drop(it.events.pop()), "changed, reordered or removed"),
        (|it| it.events[0].line += 1, "changed, reordered or removed"),
        (|it| it.runs[0].after += 1, "changed, reordered or removed"),
        (|it| it.events[0].content.as_mut().unwrap().1[9] = b'x', "content was changed"),
        (|it| it.events[2].blobs[0].1[20] ^= 1, "long text was changed"),
        (|it| it.events[2].blobs.clear(), "long text was removed"),
        (|it| it.events[2].content = None, "a blob was added"),
        (|it| it.events[0].run = 7, "has no stream"),
        (|it| it.events[0].schema += 1, "changed, reordered or removed"),
        (|it| *it.events[0].facts = br#"{"kind":"novel",}"#.into(), "impossible facts"),
        (|it| *it.events[0].facts = br#"{"kind":"content_erased"}"#.into(), "a newer Annals"),
    ];
    for (spoil, reason) in cases {
        let said = verdict(spoil).unwrap_err();
        assert!(said.contains(reason), "{said}");
    }
}

#[test]
fn a_small_batch_cannot_unpack_into_a_huge_one() {
    let zeros = io::repeat(0).take(Batch::MAX_BYTES as u64 + 9);
    let bomb = [MAGIC, &zstd::encode_all(zeros, 1).unwrap()].concat();
    assert!(matches!(Batch::unpack(&bomb), Err(BatchError::Oversized(_))));
}

#[test]
fn a_batch_follows_on_only_once() {
    let (checked, mut heads) = (Batch::unpack(&batch().pack().unwrap()).unwrap(), Vec::new());
    assert!(checked.follows(&mut heads));
    assert_eq!(heads[0].version, 3);
    assert!(!checked.follows(&mut heads));
}
