use annals_domain::Position;
use annals_eventstore::{Error, RecordedEvent, Store, Subscription};
use futures_util::future::join_all;

use super::{assert_intact, other_writer, prompts, texts, whole_log};
use crate::support::{Home, eventually_async};

/// The next `count` events, or more if a batch goes past them.
async fn receive(subscription: &mut Subscription, count: usize) -> Vec<RecordedEvent> {
    let mut received = Vec::new();
    while received.len() < count {
        received.extend(subscription.next().await.unwrap());
    }
    received
}

fn positions(events: &[RecordedEvent]) -> Vec<i64> {
    events.iter().map(|event| event.position.0).collect()
}

/// The process of the one connection that meets `condition`, once there is one.
async fn connection(store: &Store, condition: &str) -> i32 {
    let query = format!("select pid from pg_stat_activity where {condition}");
    let (db, mut found) = (store.client().await.unwrap(), None);
    eventually_async(condition, async || {
        found = db.query_opt(&query, &[]).await.unwrap();
        found.is_some()
    })
    .await;
    found.unwrap().get(0)
}

async fn terminate(store: &Store, pid: i32) {
    let (db, wait_for_its_end) =
        (store.client().await.unwrap(), "select pg_terminate_backend($1, 60000)");
    assert!(db.query_one(wait_for_its_end, &[&pid]).await.unwrap().get::<_, bool>(0));
}

#[test]
fn concurrent_writers_leave_no_gaps_and_a_subscriber_gets_each_event_once_in_order() {
    const WRITERS: usize = 6;
    const APPENDS: usize = 25;
    const EVENTS: usize = WRITERS * APPENDS * 2;
    Home::new().with_store(async |store| {
        let handles = [store.clone(), other_writer(&store).await, other_writer(&store).await];
        let write = async |writer: usize| {
            for version in (0..APPENDS as i64).map(|append| append * 2) {
                let [first, second] = [1, 2].map(|n| format!("{writer}/{}", version + n));
                let append = prompts(&writer.to_string(), version, &[&first, &second]);
                handles[writer % handles.len()].append(&append).await.unwrap();
            }
        };
        let mut subscription = Subscription::new(&store, Position(0));
        let (received, _) =
            tokio::join!(receive(&mut subscription, EVENTS), join_all((0..WRITERS).map(write)));

        assert_eq!(positions(&received), Vec::from_iter(1..=EVENTS as i64));
        assert_eq!(received, whole_log(&store).await);
        for writer in 0..WRITERS {
            let mut own = texts(&received);
            own.retain(|text| text.starts_with(&format!("{writer}/")));
            assert_eq!(own, Vec::from_iter((1..=APPENDS * 2).map(|n| format!("{writer}/{n}"))));
        }
        assert_eq!(
            receive(&mut Subscription::new(&store, Position(290)), 10).await,
            received[290..]
        );
        assert_intact(&store, EVENTS as u64).await;
    });
}

#[test]
fn a_subscriber_that_loses_its_listening_connection_misses_nothing_and_listens_again() {
    const LISTENING: &str = "query like 'listen %'";
    Home::new().with_store(async |store| {
        let mut subscription = Subscription::new(&store, Position(0));
        for (version, text) in (0..).zip(["one", "two", "three"]) {
            let disturb = async {
                terminate(&store, connection(&store, LISTENING).await).await;
                store.append(&prompts("a", version, &[text])).await.unwrap();
            };
            let next = async {
                // Losing the connection while setting it up may be reported, once.
                match subscription.next().await {
                    Err(Error::Unavailable(_)) => subscription.next().await,
                    other => other,
                }
            };
            let (received, ()) = tokio::join!(next, disturb);
            assert_eq!(texts(&received.unwrap()), [text]);
        }
    });
}

#[test]
fn nothing_overtakes_a_stalled_append_and_an_aborted_one_leaves_no_gap() {
    Home::new().with_store(async |local| {
        for aborts in [false, true] {
            let store = super::new_tenant(&local).await;
            let (first, second) = (prompts("a", 0, &["first"]), prompts("b", 0, &["second"]));
            let (mut subscription, rival) =
                (Subscription::new(&store, Position(0)), other_writer(&store).await);

            // The first append takes the log's head and then waits for this lock.
            let mut db = store.client().await.unwrap();
            let obstacle = db.transaction().await.unwrap();
            obstacle.batch_execute("lock table events in share mode").await.unwrap();
            let follow = async {
                connection(&store, "wait_event = 'relation'").await;
                rival.append(&second).await.unwrap()
            };
            let release = async {
                connection(&store, "wait_event = 'transactionid'").await;
                assert_eq!(store.head().await.unwrap(), 0);
                if aborts {
                    terminate(&store, connection(&store, "wait_event = 'relation'").await).await;
                }
                obstacle.rollback().await.unwrap();
            };
            let lead = async {
                let outcome = store.append(&first).await;
                assert_eq!(outcome.is_err(), aborts, "{outcome:?}");
                // Or the resend would race the rival for the freed head, and either might win.
                eventually_async("a commit", async || {
                    store.head().await.is_ok_and(|head| head > 0)
                })
                .await;
                // Its sender cannot know whether it was written, and so sends it again.
                store.append(&first).await.unwrap();
            };
            let (received, ..) = tokio::join!(receive(&mut subscription, 2), lead, follow, release);

            let order = if aborts { ["second", "first"] } else { ["first", "second"] };
            assert_eq!((texts(&received), positions(&received)), (order.into(), vec![1, 2]));
            assert_intact(&store, 2).await;
        }
    });
}
