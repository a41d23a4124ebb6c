//! Connecting to the database and bringing its schema up to date.

use std::sync::Arc;

use annals_cluster::Endpoint;
use annals_domain::{DeviceId, TenantId};
use deadpool_postgres::{Manager, Pool};
use tokio_postgres::{SimpleQueryMessage, error::SqlState};

use crate::{
    Error, Result,
    append::Queue,
    sql::{self, Client, GenericClient},
};

const MAX_CONNECTIONS: usize = 8;
/// "annals" in ASCII: the advisory lock under which processes take turns to migrate.
const MIGRATION_LOCK: i64 = 0x616e_6e61_6c73;

/// One tenant's log. Clones are cheap and share connections.
#[derive(Clone)]
pub struct Store {
    pub(crate) endpoint: Arc<Endpoint>,
    pub(crate) queue: Arc<Queue>,
    pool: Pool,
    tenant: TenantId,
}

/// The right to import on one device. It ends when dropped, or when the process dies.
pub struct ImportLock {
    device: DeviceId,
    _connection: deadpool_postgres::ClientWrapper,
}

impl ImportLock {
    /// The device that it is for.
    pub fn device(&self) -> DeviceId {
        self.device
    }
}

impl Store {
    /// Opens the local tenant's log, creating or migrating the schema if need be.
    pub async fn open(endpoint: Endpoint) -> Result<Self> {
        let manager = Manager::new(endpoint.config.clone(), endpoint.tls.clone());
        let pool = Pool::builder(manager).max_size(MAX_CONNECTIONS).build();
        let pool = pool.map_err(|error| Error::Database(error.to_string()))?;

        let mut db = pool.get().await?;
        let runner = annals_migrations::runner();
        let known =
            runner.get_migrations().iter().map(|migration| migration.version()).max().unwrap_or(0);
        let mut found = schema_and_tenant(&db).await?;
        if found.is_none_or(|(version, _)| version < known) {
            migrate(&mut db, runner).await?;
            found = schema_and_tenant(&db).await?;
        }
        match found {
            Some((found, _)) if found > known => Err(Error::Newer { found, known }),
            Some((_, tenant)) => {
                Ok(Self { endpoint: endpoint.into(), queue: Arc::default(), pool, tenant })
            }
            None => Err(Error::Damaged("the table of tenants".into())),
        }
    }

    /// The log of another tenant in the same database, which is created if it is new.
    pub async fn for_tenant(&self, tenant: TenantId) -> Result<Self> {
        let create = "insert into tenants (tenant) values ($1) on conflict do nothing";
        sql::execute(&self.client().await?, create, &[&tenant]).await?;
        Ok(Self { tenant, queue: Arc::default(), ..self.clone() })
    }

    /// Whose log this is.
    pub fn tenant(&self) -> TenantId {
        self.tenant
    }

    /// A connection, for read models to keep their tables with.
    pub async fn client(&self) -> Result<Client> {
        Ok(self.pool.get().await?)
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

    /// Takes the device's import lock, however long another process has it.
    pub async fn await_import_lock(&self, device: DeviceId) -> Result<ImportLock> {
        let lock = self.lock_import(device, || true).await?;
        lock.ok_or_else(|| Error::Unavailable("the import lock was not granted".into()))
    }

    /// Takes the device's import lock. If another process has it, `on_busy` says whether to wait.
    pub async fn lock_import(
        &self,
        device: DeviceId,
        on_busy: impl FnOnce() -> bool,
    ) -> Result<Option<ImportLock>> {
        // Out of the pool, so that dropping the lock closes the connection and frees it.
        let connection = Client::take(self.client().await?);
        let key = (self.tenant.0.as_u64_pair().1 ^ device.0.as_u64_pair().1).cast_signed();
        if !connection
            .query_one("select pg_try_advisory_lock($1)", &[&key])
            .await?
            .get::<_, bool>(0)
        {
            if !on_busy() {
                return Ok(None);
            }
            connection.execute("select pg_advisory_lock($1)", &[&key]).await?;
        }
        Ok(Some(ImportLock { device, _connection: connection }))
    }
}

/// `None` in a database that has no schema yet. One round trip: every command starts with it.
async fn schema_and_tenant(db: &Client) -> Result<Option<(i32, TenantId)>> {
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

async fn migrate(db: &mut Client, runner: refinery::Runner) -> Result<()> {
    db.execute("select pg_advisory_lock($1)", &[&MIGRATION_LOCK]).await?;
    let migrated = runner.set_grouped(true).run_async::<tokio_postgres::Client>(db).await;
    db.execute("select pg_advisory_unlock($1)", &[&MIGRATION_LOCK]).await?;
    migrated.map(drop).map_err(|error| {
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Error::Migration(causes.last().map(ToString::to_string).unwrap_or_default())
    })
}
