//! Following the log as it grows.

use std::{future::poll_fn, sync::Arc, time::Duration};

use annals_domain::Position;
use tokio::sync::Notify;

use crate::{RecordedEvent, Result, Store};

/// Notifications reach every role, so they carry no data and only wake a subscriber.
pub(crate) const CHANNEL: &str = "annals_appended";
/// Covers notifications that were missed.
const POLL_INTERVAL: Duration = Duration::from_secs(10);
/// A pooler passes no notifications on, and would leave a backend listening for nobody.
const POOLED_POLL_INTERVAL: Duration = Duration::from_millis(200);
const MAX_BATCH: i64 = 1000;

/// Delivers every event after a position once, in order.
pub struct Subscription {
    store: Store,
    position: Position,
    wake: Arc<Notify>,
    listener: Option<tokio_postgres::Client>,
}

impl Subscription {
    /// Follows the log of `store` from after `position`.
    pub fn new(store: &Store, position: Position) -> Self {
        Self { store: store.clone(), position, wake: Arc::default(), listener: None }
    }
    /// The next events, waiting until there are any. After an error or a cancellation, calling it
    /// again carries on from the same place.
    pub async fn next(&mut self) -> Result<Vec<RecordedEvent>> {
        let through = self.head_once_ahead().await?.min(self.position + MAX_BATCH);
        let events = self.store.read(&self.store.client().await?, self.position, through).await?;
        self.position = through;
        Ok(events)
    }

    /// Like [`next`](Self::next), but skips the events, and returns the head of the log.
    pub async fn skip_ahead(&mut self) -> Result<Position> {
        self.position = self.head_once_ahead().await?;
        Ok(self.position)
    }

    async fn head_once_ahead(&mut self) -> Result<Position> {
        let listens = !self.store.may_be_pooled();
        let interval = if listens { POLL_INTERVAL } else { POOLED_POLL_INTERVAL };
        loop {
            // Listen before reading, or an append in between would go unannounced.
            if listens && self.listener.as_ref().is_none_or(tokio_postgres::Client::is_closed) {
                self.listener = Some(self.listen().await?);
            }
            let head = self.store.head().await?;
            if head > self.position {
                return Ok(head);
            }
            let _ = tokio::time::timeout(interval, self.wake.notified()).await;
        }
    }

    async fn listen(&self) -> Result<tokio_postgres::Client> {
        let endpoint = &self.store.endpoint;
        let (client, mut connection) = endpoint.config.connect(endpoint.tls.clone()).await?;
        let wake = Arc::clone(&self.wake);
        tokio::spawn(async move {
            while let Some(Ok(_)) = poll_fn(|context| connection.poll_message(context)).await {
                wake.notify_one();
            }
            drop(connection);
            wake.notify_one();
        });
        client.batch_execute(&format!("listen {CHANNEL}")).await?;
        Ok(client)
    }
}
