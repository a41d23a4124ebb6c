//! The logs of a server: many tenants, a role that owns them and a role that serves them.

use annals_cluster::Endpoint;
use annals_domain::TenantId;

use crate::{Result, Store, connection::Enclosure, sql};

/// What lies between a server and PostgreSQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Nothing.
    Direct,
    /// Possibly a pooler in transaction mode.
    MaybePooled,
}

impl Store {
    /// Opens a server's database as its owner, creating or migrating the schema if need be.
    pub async fn open_for_server(endpoint: Endpoint, route: Route) -> Result<Self> {
        let may_be_pooled = route == Route::MaybePooled;
        let enclosure = Some(Enclosure { may_be_pooled, ..Enclosure::default() });
        Ok(Self { enclosure, is_on_server: true, ..Self::open(endpoint).await? })
    }

    /// The same database through other credentials, with connections of its own.
    pub fn through(&self, endpoint: Endpoint) -> Result<Self> {
        let pool = crate::store::pool(&endpoint)?;
        Ok(Self { pool, endpoint: endpoint.into(), ..self.of(self.tenant()) })
    }

    /// The same, but every transaction takes on `role`.
    #[must_use]
    pub fn acting_as(mut self, role: &str) -> Self {
        let quoted = format!("\"{}\"", role.replace('"', "\"\""));
        self.enclosure.get_or_insert_default().role = Some(quoted.into());
        self
    }

    /// The same, but every transaction presents `token`, which row-level security resolves.
    #[must_use]
    pub fn presenting(&self, token: &str) -> Self {
        let mut store = self.clone();
        store.enclosure.get_or_insert_default().token = Some(token.into());
        store
    }

    /// The log of another tenant in the same database.
    #[must_use]
    pub fn of(&self, tenant: TenantId) -> Self {
        Self { tenant, queue: Default::default(), ..self.clone() }
    }

    /// The same, created if it is new.
    pub async fn for_tenant(&self, tenant: TenantId) -> Result<Self> {
        let create = "insert into tenants (tenant) values ($1) on conflict do nothing";
        self.write(create, &[&tenant]).await?;
        Ok(self.of(tenant))
    }

    /// Whether this is a server's, where recorded paths mean nothing and nobody imports.
    pub fn is_on_server(&self) -> bool {
        self.is_on_server
    }

    /// Removes this tenant and all its rows. The database refuses that for the local one.
    pub async fn dispose(&self) -> Result<()> {
        self.remove_rows(false).await
    }

    /// The same, but leaves it an empty log.
    pub async fn empty(&self) -> Result<()> {
        self.remove_rows(true).await
    }

    async fn remove_rows(&self, starts_again: bool) -> Result<()> {
        let (tenant, mut client) = (self.tenant(), self.client().await?);
        let db = client.transaction().await?;
        // Projecting takes these locks, and must not write rows after they are gone.
        db.execute(
            "select from checkpoints where tenant = $1 order by projection for update",
            &[&tenant],
        )
        .await?;
        db.execute("update tenants set is_doomed = true where tenant = $1", &[&tenant]).await?;
        for table in sql::tenants_tables(db.client()).await? {
            db.execute(&format!("delete from {table} where tenant = $1"), &[&tenant]).await?;
        }
        db.execute("insert into tenants (tenant) select $1 where $2", &[&tenant, &starts_again])
            .await?;
        Ok(db.commit().await?)
    }
}
