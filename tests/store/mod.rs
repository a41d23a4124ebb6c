//! The log and its read models, through the library where the command line cannot reach.

mod append;
mod append_only;
mod devices;
mod incremental;
mod projectors;
mod released;
mod subscribe;
mod unknown_events;
mod upgrades;

use annals_domain::{
    Content, DeviceId, Event, Fact, Position, RecordKey, SessionId, SourceId, StreamVersion,
    TenantId,
};
use annals_eventstore::{Append, RecordedEvent, Store, Stream, verify};
use uuid::Uuid;

const DEVICE: DeviceId = DeviceId(Uuid::from_u128(1));

fn stream(name: &str) -> Stream {
    Stream { device: DEVICE, source: SourceId::derive("test", name), revision: 1 }
}

fn session() -> SessionId {
    SessionId::derive("test", "session", None)
}

fn prompt(text: &str) -> Event {
    let at = "2026-03-02T10:00:00Z".parse().unwrap();
    Event::new(session(), RecordKey::derive(&[text]), at, Fact::PromptSubmitted)
        .with(Content::text(text))
}

/// An append of prompts under a new id.
fn prompts(stream_name: &str, version: i64, texts: &[&str]) -> Append {
    let events = texts.iter().copied().map(prompt).collect();
    Append {
        id: Uuid::new_v4(),
        stream: stream(stream_name),
        expected_version: StreamVersion(version),
        events,
    }
}

/// A handle that shares no commits with `store`, as another process's would not.
async fn other_writer(store: &Store) -> Store {
    store.for_tenant(store.tenant()).await.unwrap()
}

async fn new_tenant(store: &Store) -> Store {
    store.for_tenant(TenantId(Uuid::new_v4())).await.unwrap()
}

async fn whole_log(store: &Store) -> Vec<RecordedEvent> {
    store.read(&store.client().await.unwrap(), Position::ZERO, Position::MAX).await.unwrap()
}

fn texts(events: &[RecordedEvent]) -> Vec<&str> {
    events.iter().map(|recorded| recorded.event.content.text.as_str()).collect()
}

async fn assert_intact(store: &Store, events: u64) {
    let verification = verify::log(store).await.unwrap();
    assert!(verification.faults.is_empty(), "{verification:?}");
    assert_eq!(verification.events, events);
}
