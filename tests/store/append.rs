use annals_domain::{Position, StreamVersion};
use annals_eventstore::{
    Append, Appended, Error, Subscription, encode, erase, import, import::ImportBatch,
};
use futures_util::future::join_all;

use super::{
    DEVICE, assert_intact, new_tenant, other_writer, prompt, prompts, session, stream, texts,
    whole_log,
};
use crate::support::Home;

#[test]
fn an_append_needs_the_expected_version_and_only_one_rival_wins() {
    Home::new().with_store(async |store| {
        let appended = store.append(&prompts("a", 0, &["one", "two"])).await.unwrap();
        assert_eq!(appended, Appended { version: StreamVersion(2), position: Position(2) });
        let appended = store.append(&prompts("b", 0, &["three"])).await.unwrap();
        assert_eq!(appended, Appended { version: StreamVersion(1), position: Position(3) });

        for wrong in [0, 1, 3] {
            let error = store.append(&prompts("a", wrong, &["late"])).await.unwrap_err();
            let names_both =
                matches!(error, Error::Conflict { expected, actual: StreamVersion(2), .. } if expected == wrong);
            assert!(names_both, "{error}");
        }

        let writers = [store.clone(), other_writer(&store).await];
        let rival = async |n: usize| writers[n % 2].append(&prompts("a", 2, &["rival"])).await;
        let outcomes = join_all((0..8).map(rival)).await;
        let lost = outcomes.iter().filter(|outcome| matches!(outcome, Err(Error::Conflict { .. })));
        assert_eq!(lost.count(), 7, "{outcomes:?}");
        assert_eq!(texts(&whole_log(&store).await), ["one", "two", "three", "rival"]);
        assert_intact(&store, 4).await;
    });
}

#[test]
fn content_that_fits_its_row_once_compressed_moves_nothing_out_of_it() {
    Home::new().with_store(async |store| {
        store.append(&prompts("a", 0, &[&"a long prompt ".repeat(1000)])).await.unwrap();
        let moved =
            "select pg_relation_size(reltoastrelid) from pg_class where oid = 'events'::regclass";
        let row = store.client().await.unwrap().query_one(moved, &[]).await.unwrap();
        assert_eq!(row.get::<_, i64>(0), 0);
    });
}

#[test]
fn a_writer_whose_stream_was_moved_on_by_another_is_refused_and_can_carry_on() {
    Home::new().with_store(async |store| {
        let other = other_writer(&store).await;
        for (version, text) in [(0, "one"), (1, "two")] {
            store.append(&prompts("a", version, &[text])).await.unwrap();
            store.append(&prompts("b", version, &[text])).await.unwrap();
        }
        other.append(&prompts("a", 2, &["theirs"])).await.unwrap();

        // They share a commit, and only one of them is out of date.
        let (late, sound) = (prompts("a", 2, &["late"]), prompts("b", 2, &["three"]));
        let outcomes = join_all([store.append(&late), store.append(&sound)]).await;
        assert!(
            matches!(outcomes[0], Err(Error::Conflict { actual: StreamVersion(3), .. })),
            "{outcomes:?}"
        );
        assert!(
            matches!(
                outcomes[1],
                Ok(Appended { version: StreamVersion(3), position: Position(6) })
            ),
            "{outcomes:?}"
        );

        let next = prompts("a", 3, &["four", "five"]);
        for _ in ["sent", "sent again"] {
            assert_eq!(
                store.append(&next).await.unwrap(),
                Appended { version: StreamVersion(5), position: Position(8) }
            );
        }
        let reused = Append { id: next.id, ..prompts("a", 5, &["six"]) };
        assert!(matches!(store.append(&reused).await, Err(Error::IdReused(_))));
        assert_intact(&store, 8).await;
    });
}

#[test]
fn a_batch_returns_its_events_as_they_are_read_back() {
    Home::new().with_store(async |store| {
        store.append(&prompts("a", 0, &["before"])).await.unwrap();
        let mut precise = prompt("nanoseconds");
        precise.at += chrono::TimeDelta::nanoseconds(1500);
        let mut withheld = prompt("withheld");
        withheld.content.withheld = true;
        let mut bulk = ImportBatch::default();
        bulk.push_events(
            stream("b"),
            StreamVersion(0),
            vec![precise, prompt(&"long ".repeat(20_000))],
        )
        .unwrap();
        bulk.push_events(stream("c"), StreamVersion(0), Vec::new()).unwrap();
        bulk.push_events(stream("a"), StreamVersion(1), vec![withheld]).unwrap();

        let lock = import::lock(&store, DEVICE).await.unwrap();
        let returned =
            import::append_and_return(&store, bulk, &lock, async { Ok(()) }).await.unwrap();
        assert_eq!(returned, whole_log(&store).await[1..]);
    });
}

#[test]
fn a_resent_append_adds_nothing_and_its_id_cannot_be_used_for_other_events() {
    Home::new().with_store(async |store| {
        // Long enough to be kept as a blob, of which the row has only the start.
        let long = "long ".repeat(20_000);
        let append = prompts("a", 0, &["one", &long]);
        let writers = [store.clone(), other_writer(&store).await];
        for outcome in join_all((0..8).map(|n| writers[n % 2].append(&append))).await {
            assert_eq!(
                outcome.unwrap(),
                Appended { version: StreamVersion(2), position: Position(2) }
            );
        }
        store.append(&prompts("a", 2, &["three"])).await.unwrap();
        assert_eq!(
            store.append(&append).await.unwrap(),
            Appended { version: StreamVersion(2), position: Position(2) }
        );

        let changed = |change: fn(&mut Append)| {
            let mut other = append.clone();
            change(&mut other);
            other
        };
        for other in [
            changed(|other| other.events[0].content.text = "two".into()),
            changed(|other| other.events[1].content.text.replace_range(90_000..90_001, "!")),
            changed(|other| other.events[0].fact = annals_domain::Fact::AssistantSpoke),
            changed(|other| other.events.truncate(1)),
            changed(|other| other.stream = stream("b")),
        ] {
            let outcome = store.append(&other).await;
            assert!(matches!(outcome, Err(Error::IdReused(id)) if id == append.id), "{outcome:?}");
        }
        assert_intact(&store, 3).await;
    });
}

#[test]
fn a_bulk_append_is_all_or_nothing() {
    Home::new().with_store(async |store| {
        store.append(&prompts("b", 0, &["before"])).await.unwrap();
        let bulk = |version_of_b, parts: &[i32]| {
            let mut bulk = ImportBatch::default();
            bulk.push(
                stream("a"),
                StreamVersion(0),
                encode(&[prompt("one"), prompt("two")]).unwrap(),
            );
            bulk.push(
                stream("b"),
                StreamVersion(version_of_b),
                encode(&[prompt("three")]).unwrap(),
            );
            bulk.push(stream("a"), StreamVersion(2), encode(&[prompt("four")]).unwrap());
            parts.iter().for_each(|it| bulk.keep_original(stream("a").id(), *it, b"raw").unwrap());
            bulk
        };

        let conflict = import::append(&store, &bulk(0, &[1])).await;
        assert!(matches!(conflict, Err(Error::Conflict { .. })), "{conflict:?}");
        // This one fails only after its events have been written.
        let repeated_part = import::append(&store, &bulk(1, &[1, 1])).await;
        assert!(matches!(repeated_part, Err(Error::Database(_))), "{repeated_part:?}");
        assert_eq!(texts(&whole_log(&store).await), ["before"]);
        assert!(import::read_original(&store, stream("a").id(), 1).await.is_err());

        import::append(&store, &bulk(1, &[1])).await.unwrap();
        assert_eq!(texts(&whole_log(&store).await), ["before", "one", "two", "three", "four"]);
        assert_eq!(import::read_original(&store, stream("a").id(), 1).await.unwrap(), b"raw");
        assert_intact(&store, 5).await;
    });
}

#[test]
fn tenants_may_use_the_same_ids_and_never_touch_each_other() {
    Home::new().with_store(async |ann| {
        let bob = new_tenant(&ann).await;
        let hers = prompts("a", 0, &["hers", "also hers"]);
        ann.append(&hers).await.unwrap();
        assert_eq!(
            (bob.head().await.unwrap(), bob.version(stream("a")).await.unwrap()),
            (Position(0), StreamVersion(0))
        );

        let his = Append { id: hers.id, ..prompts("a", 0, &["his"]) };
        assert_eq!(
            bob.append(&his).await.unwrap(),
            Appended { version: StreamVersion(1), position: Position(1) }
        );
        assert_eq!(texts(&Subscription::new(&bob, Position::ZERO).next().await.unwrap()), ["his"]);

        assert_eq!(
            erase::forget_session(&bob, session(), DEVICE, chrono::Utc::now()).await.unwrap(),
            1
        );
        assert_eq!(texts(&whole_log(&ann).await), ["hers", "also hers"]);
        assert_intact(&ann, 2).await;
        assert_intact(&bob, 2).await;
    });
}
