//! `appends URL TASKS SECONDS` prints how many single durable appends a second the log takes.

use std::{
    error::Error,
    time::{Duration, Instant, SystemTime},
};

use annals_domain::{
    Content, DeviceId, Event, Fact, RecordKey, SessionId, SourceId, StreamVersion,
};
use annals_eventstore::{Append, Result, Store, Stream};
use tokio::task::JoinSet;
use uuid::Uuid;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, url, tasks, seconds] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: appends URL TASKS SECONDS".into());
    };
    let (tasks, seconds): (usize, f64) = (tasks.parse()?, seconds.parse()?);
    annals_cluster::install_cryptography();
    // As `annals` runs.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    runtime.block_on(async {
        let store = Store::open(annals_cluster::outside::parse(url)?).await?;
        let (before, started) = (store.head().await?, Instant::now());
        let end = started + Duration::from_secs_f64(seconds);
        let writers = JoinSet::from_iter((0..tasks).map(|_| write(store.clone(), end)));
        writers.join_all().await.into_iter().collect::<Result<()>>()?;
        let elapsed = started.elapsed().as_secs_f64();
        println!("{:.0}", (store.head().await? - before) as f64 / elapsed);
        Ok(())
    })
}

/// Appends to a stream of its own, and waits for each commit.
async fn write(store: Store, end: Instant) -> Result<()> {
    let name = Uuid::new_v4().to_string();
    let source = SourceId::derive("bench", &name);
    let stream = Stream { device: DeviceId(Uuid::nil()), source, revision: 1 };
    let (session, mut expected_version) =
        (SessionId::derive("bench", &name, None), StreamVersion::ZERO);
    while Instant::now() < end {
        let key = RecordKey::derive(&[&name, &expected_version.to_string()]);
        let event = Event {
            content: Content::text("word ".repeat(40)),
            ..Event::new(session, key, SystemTime::now().into(), Fact::AssistantSpoke)
        };
        let append = Append { id: key.0, stream, expected_version, events: vec![event] };
        expected_version = store.append(&append).await?.version;
    }
    Ok(())
}
