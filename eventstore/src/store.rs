//! [`Store`]: connecting to the database and bringing its schema up to date.

use std::{sync::Arc, time::Duration};

use annals_cluster::Endpoint;
use annals_domain::{Position, TenantId};
use deadpool_postgres::{Manager, Pool};
use tokio_postgres::{SimpleQueryMessage, error::SqlState};

use crate::{
    Error, Result,
    append::AppendQueue,
    blockers::connection_name,
    sql::{self, Client, GenericClient, Rows, TransactionSetup},
    tenants,
};

const MAX_CONNECTIONS: usize = 8;
const MAX_WAIT_FOR_CONNECTION: Duration = Duration::from_secs(30);
/// "annals" in ASCII: the advisory lock under which processes take turns to migrate.
const MIGRATION_LOCK: i64 = 0x616e_6e61_6c73;

/// What lies between a server and PostgreSQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Nothing.
    Direct,
    /// Possibly a pooler in transaction mode.
    MaybePooled,
}

/// One tenant's log. Clones are cheap and share connections.
#[derive(Clone)]
pub struct Store {
    pub(crate) endpoint: Arc<Endpoint>,
    pub(crate) queue: Arc<AppendQueue>,
    pub(crate) pool: Pool,
    pub(crate) tenant: TenantId,
    /// Set on a server, and wherever there may be a pooler.
    pub(crate) setup: Option<TransactionSetup>,
    pub(crate) is_on_server: bool,
    pub(crate) notice: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Store {
    /// Opens the local tenant's log, creating or migrating the schema if need be.
    pub async fn open(mut endpoint: Endpoint) -> Result<Self> {
        endpoint.config.application_name(connection_name(std::process::id()));
        let pool = pool(&endpoint)?;
        let mut db = pool.get().await?;
        let known = annals_migrations::NEWEST;
        let mut found = schema_and_tenant(&db).await?;
        if found.is_none_or(|(version, _)| version < known) {
            migrate(&pool, &mut db).await?;
            found = schema_and_tenant(&db).await?;
        }
        match found {
            Some((found, _)) if found > known => Err(Error::Newer { found, known }),
            Some((_, tenant)) => Ok(Self {
                endpoint: endpoint.into(),
                queue: Arc::default(),
                pool,
                tenant,
                setup: None,
                is_on_server: false,
                notice: Arc::new(|_| {}),
            }),
            None => Err(Error::Damaged("the table of tenants".into())),
        }
    }

    /// Like [`Self::open`], for a database that may be behind a pooler in transaction mode.
    pub async fn open_outside(endpoint: Endpoint) -> Result<Self> {
        let setup = Some(TransactionSetup { may_be_pooled: true, ..TransactionSetup::default() });
        Ok(Self { setup, ..Self::open(endpoint).await? })
    }

    /// Opens a server's database as its owner, creating or migrating the schema if need be.
    pub async fn open_for_server(endpoint: Endpoint, route: Route) -> Result<Self> {
        let may_be_pooled = route == Route::MaybePooled;
        let setup = Some(TransactionSetup { may_be_pooled, ..TransactionSetup::default() });
        Ok(Self { setup, is_on_server: true, ..Self::open(endpoint).await? })
    }

    /// The same log through other credentials, with connections of its own.
    pub fn with_endpoint(&self, endpoint: Endpoint) -> Result<Self> {
        Ok(Self { pool: pool(&endpoint)?, endpoint: endpoint.into(), ..self.of(self.tenant()) })
    }

    /// The same log, with every transaction running as `role`.
    #[must_use]
    pub fn with_role(mut self, role: &str) -> Self {
        let quoted = format!("\"{}\"", role.replace('"', "\"\""));
        self.setup.get_or_insert_default().role = Some(quoted.into());
        self
    }

    /// The same log, with every transaction presenting `token` to row-level security.
    #[must_use]
    pub fn with_token(&self, token: &str) -> Self {
        let mut store = self.clone();
        store.setup.get_or_insert_default().token = Some(token.into());
        store
    }

    /// Calls `notice` with a line for the user when this process waits long for another, or
    /// disconnects one.
    #[must_use]
    pub fn on_notice(self, notice: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { notice: Arc::new(notice), ..self }
    }

    /// The log of another tenant in the same database.
    #[must_use]
    pub fn of(&self, tenant: TenantId) -> Self {
        Self { tenant, queue: Arc::default(), ..self.clone() }
    }

    /// Like [`Self::of`], but creates the log if it is new.
    pub async fn for_tenant(&self, tenant: TenantId) -> Result<Self> {
        let mut client = self.client().await?;
        let db = client.transaction().await?;
        tenants::create(&db, tenant).await?;
        db.commit().await?;
        Ok(self.of(tenant))
    }

    /// Whether this log is on a team server, where recorded paths mean nothing and nobody imports.
    pub fn is_on_server(&self) -> bool {
        self.is_on_server
    }

    pub(crate) fn may_be_pooled(&self) -> bool {
        self.setup.as_ref().is_some_and(|setup| setup.may_be_pooled)
    }

    /// Whose log this is.
    pub fn tenant(&self) -> TenantId {
        self.tenant
    }

    /// A connection, which the read models also use for their own tables.
    pub async fn client(&self) -> Result<Client> {
        // Requests that each hold one connection and want another would otherwise wait for ever.
        let max_wait = if self.is_on_server() { MAX_WAIT_FOR_CONNECTION } else { Duration::MAX };
        let waited = tokio::time::timeout(max_wait, self.pool.get()).await;
        let connection =
            waited.map_err(|_| Error::Unavailable("no connection came free".into()))??;
        Ok(Client::new(connection, self.setup.clone()).await?)
    }

    /// Runs one query on a connection from the pool.
    pub async fn query(&self, query: &str, values: sql::Values<'_>) -> Result<Rows> {
        sql::query(&self.client().await?, query, values).await
    }

    /// Runs one statement that changes something, and returns its rows.
    pub async fn write(&self, statement: &str, values: sql::Values<'_>) -> Result<Rows> {
        let mut client = self.client().await?;
        let db = client.transaction().await?;
        let rows = sql::query(&db, statement, values).await?;
        db.commit().await?;
        Ok(rows)
    }

    /// The position of the newest event; 0 in an empty log.
    pub async fn head(&self) -> Result<Position> {
        self.head_in(&self.client().await?).await
    }

    /// Like [`Self::head`], on a connection that the caller already holds.
    pub async fn head_in(&self, db: &impl GenericClient) -> Result<Position> {
        let rows =
            sql::query(db, "select head from tenants where tenant = $1", &[&self.tenant]).await?;
        Ok(rows.first_value()?.unwrap_or_default())
    }

    /// The bytes that the database takes, read models included.
    pub async fn size(&self) -> Result<i64> {
        self.query("select pg_database_size(current_database())", &[]).await?.value()
    }
}

fn pool(endpoint: &Endpoint) -> Result<Pool> {
    let manager = Manager::new(endpoint.config.clone(), endpoint.tls.clone());
    let pool = Pool::builder(manager).max_size(MAX_CONNECTIONS).build();
    pool.map_err(|error| Error::Database(error.to_string()))
}

/// The schema's version and the local tenant, or `None` if there is no schema yet. Every command
/// starts with this, so it takes one round trip.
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

async fn migrate(pool: &Pool, db: &mut tokio_postgres::Client) -> Result<()> {
    // The lock belongs to a transaction on its own connection, since a pooler would strand a
    // session lock.
    let mut holder = pool.get().await?;
    let turn = holder.transaction().await?;
    turn.batch_execute(&format!("select pg_advisory_xact_lock({MIGRATION_LOCK})")).await?;
    let migrated = annals_migrations::runner().set_grouped(true).run_async(db).await;
    turn.commit().await?;
    migrated.map(drop).map_err(|error| {
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Error::Migration(causes.last().map(ToString::to_string).unwrap_or_default())
    })
}
