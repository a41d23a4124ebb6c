//! Connecting to the database and bringing its schema up to date.

use std::{sync::Arc, time::Duration};

use annals_cluster::Endpoint;
use annals_domain::TenantId;
use deadpool_postgres::{Manager, Pool};
use tokio_postgres::{Row, SimpleQueryMessage, error::SqlState};

use crate::{
    Error, Result,
    append::Queue,
    blockers::connection_name,
    connection::Enclosure,
    sql::{self, Client, GenericClient},
};

const MAX_CONNECTIONS: usize = 8;
const SERVER_PATIENCE: Duration = Duration::from_secs(30);
/// "annals" in ASCII: the advisory lock under which processes take turns to migrate.
const MIGRATION_LOCK: i64 = 0x616e_6e61_6c73;

/// One tenant's log. Clones are cheap and share connections.
#[derive(Clone)]
pub struct Store {
    pub(crate) endpoint: Arc<Endpoint>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) pool: Pool,
    pub(crate) tenant: TenantId,
    /// Set on a server, and wherever there may be a pooler.
    pub(crate) enclosure: Option<Enclosure>,
    pub(crate) is_on_server: bool,
    pub(crate) notice: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Store {
    /// Opens the local tenant's log, creating or migrating the schema if need be.
    pub async fn open(mut endpoint: Endpoint) -> Result<Self> {
        endpoint.config.application_name(connection_name(std::process::id()));
        let pool = pool(&endpoint)?;
        let mut db = pool.get().await?;
        let runner = annals_migrations::runner();
        let known =
            runner.get_migrations().iter().map(|migration| migration.version()).max().unwrap_or(0);
        let mut found = schema_and_tenant(&db).await?;
        if found.is_none_or(|(version, _)| version < known) {
            migrate(&pool, &mut db, runner).await?;
            found = schema_and_tenant(&db).await?;
        }
        match found {
            Some((found, _)) if found > known => Err(Error::Newer { found, known }),
            Some((_, tenant)) => Ok(Self {
                endpoint: endpoint.into(),
                queue: Arc::default(),
                pool,
                tenant,
                enclosure: None,
                is_on_server: false,
                notice: Arc::new(|_| {}),
            }),
            None => Err(Error::Damaged("the table of tenants".into())),
        }
    }

    /// The same in a database that may be behind a pooler in transaction mode.
    pub async fn open_outside(endpoint: Endpoint) -> Result<Self> {
        let enclosure = Some(Enclosure { may_be_pooled: true, ..Enclosure::default() });
        Ok(Self { enclosure, ..Self::open(endpoint).await? })
    }

    pub(crate) fn may_be_pooled(&self) -> bool {
        self.enclosure.as_ref().is_some_and(|enclosure| enclosure.may_be_pooled)
    }

    /// Whose log this is.
    pub fn tenant(&self) -> TenantId {
        self.tenant
    }

    /// A connection, for read models to keep their tables with.
    pub async fn client(&self) -> Result<Client> {
        // Requests that each hold one and want another would otherwise wait for ever.
        let patience = if self.is_on_server() { SERVER_PATIENCE } else { Duration::MAX };
        let waited = tokio::time::timeout(patience, self.pool.get()).await;
        let connection =
            waited.map_err(|_| Error::Unavailable("no connection came free".into()))??;
        Ok(Client::new(connection, self.enclosure.clone()).await?)
    }

    /// Runs one query on a connection from the pool.
    pub async fn query(&self, query: &str, values: sql::Values<'_>) -> Result<Vec<Row>> {
        sql::query(&self.client().await?, query, values).await
    }

    /// Runs one statement that changes something, and returns its rows.
    pub async fn write(&self, statement: &str, values: sql::Values<'_>) -> Result<Vec<Row>> {
        let mut client = self.client().await?;
        let db = client.transaction().await?;
        let rows = sql::query(&db, statement, values).await?;
        db.commit().await?;
        Ok(rows)
    }

    /// The position of the newest event; 0 in an empty log.
    pub async fn head(&self) -> Result<i64> {
        self.head_in(&self.client().await?).await
    }

    /// The same, on a connection that the caller already holds.
    pub async fn head_in(&self, db: &impl GenericClient) -> Result<i64> {
        let rows =
            sql::query(db, "select head from tenants where tenant = $1", &[&self.tenant]).await?;
        Ok(rows.first().map_or(0, |row| row.get(0)))
    }

    /// The bytes that the database takes, read models included.
    pub async fn size(&self) -> Result<i64> {
        Ok(self
            .client()
            .await?
            .query_one("select pg_database_size(current_database())", &[])
            .await?
            .get(0))
    }
}

pub(crate) fn pool(endpoint: &Endpoint) -> Result<Pool> {
    let manager = Manager::new(endpoint.config.clone(), endpoint.tls.clone());
    let pool = Pool::builder(manager).max_size(MAX_CONNECTIONS).build();
    pool.map_err(|error| Error::Database(error.to_string()))
}

/// `None` in a database that has no schema yet. One round trip: every command starts with it.
async fn schema_and_tenant(db: &tokio_postgres::Client) -> Result<Option<(i32, TenantId)>> {
    let query = "select (select max(version) from refinery_schema_history), tenant from tenants where is_local";
    match db.simple_query(query).await {
        Ok(messages) => Ok(messages.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((row.get(0)?.parse().ok()?, row.get(1)?.parse().ok()?))
            }
            _ => None,
        })),
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

async fn migrate(
    pool: &Pool,
    db: &mut tokio_postgres::Client,
    runner: refinery::Runner,
) -> Result<()> {
    // A transaction's lock, on a connection of its own: a pooler would strand a session's.
    let mut holder = pool.get().await?;
    let turn = holder.transaction().await?;
    turn.batch_execute(&format!("select pg_advisory_xact_lock({MIGRATION_LOCK})")).await?;
    let migrated = runner.set_grouped(true).run_async(db).await;
    turn.commit().await?;
    migrated.map(drop).map_err(|error| {
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Error::Migration(causes.last().map(ToString::to_string).unwrap_or_default())
    })
}
