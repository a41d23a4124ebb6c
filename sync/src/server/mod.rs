//! The team server's rules. It keeps no state outside PostgreSQL, so any number can run.
//!
//! A [`Caller`] holds only the serving role. The [`TeamServer`] also holds the owner's, with which it signs
//! people in, copies their events in once they are known, and projects.

mod actions;
mod caller;
mod mail;
mod operator;
mod reports;
mod roles;
mod sign_in;
mod upkeep;
mod uploads;

use annals_cluster::Endpoint;
use annals_domain::DeviceId;
use annals_eventstore::{Route, Store, sql};
pub use caller::Caller;
pub use mail::Mailer;
pub use operator::IntegrityFault;
use serde::de::DeserializeOwned;
use tokio_postgres::types::Json;
use uuid::Uuid;

use crate::Result;

/// Where the server's PostgreSQL is.
pub struct Database {
    /// As the role that owns the tables, or a superuser.
    pub owner: Endpoint,
    /// As the serving role, unless the server is to make one.
    pub serving: Option<Endpoint>,
    /// What may lie between.
    pub route: Route,
}

/// The server.
pub struct TeamServer {
    owner: Store,
    serving: Store,
    /// The origin at which people reach it.
    pub url: String,
    mailer: Option<Mailer>,
    /// The device as which this process appends. It is new at each start, so that neither another
    /// process nor a restored backup can fork its streams.
    pub device: DeviceId,
}

impl TeamServer {
    /// Migrates, sets the roles and row-level security up, and checks that the serving role is
    /// subject to it.
    pub async fn open(database: Database, url: String, mailer: Option<Mailer>) -> Result<Self> {
        let (owner, serving) = roles::set_up(database).await?;
        Ok(Self { owner, serving, url, mailer, device: DeviceId(Uuid::new_v4()) })
    }

    /// Whether both roles can reach the database.
    pub async fn check(&self) -> Result<()> {
        self.owner.head().await?;
        self.serving.head().await?;
        Ok(())
    }

    /// Whether links can be mailed.
    pub fn can_mail(&self) -> bool {
        self.mailer.is_some()
    }

    /// The caller's own log, to append to.
    pub fn log_of(&self, caller: &Caller) -> Store {
        self.owner.of(caller.me.person)
    }

    fn link(&self, kind: &str, secret: &str) -> String {
        format!("{}/signin#{kind}={secret}", self.url)
    }
}

/// The rows of `query`, by their columns' names.
async fn rows<T: DeserializeOwned>(
    store: &Store,
    query: &str,
    values: sql::Values<'_>,
) -> Result<Vec<T>> {
    // Planned afresh each time: which filters are null decides the plan.
    let query = format!("select to_json(r) from ({query}) r");
    let rows = sql::query_uncached(&store.client().await?, &query, values).await?;
    Ok(rows.column()?.into_iter().map(|Json(row)| row).collect())
}
