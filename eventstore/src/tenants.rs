//! Creating and removing the logs of a server, which has one for each person and each shared copy.

use annals_domain::TenantId;

use crate::{
    Result, Store,
    sql::{self, Transaction},
};

/// Creates an empty log for `tenant`, unless it has one.
pub async fn create(db: &Transaction<'_>, tenant: TenantId) -> Result<()> {
    let insert = "insert into tenants (tenant) values ($1) on conflict do nothing";
    sql::execute(db, insert, &[&tenant]).await.map(drop)
}

/// Removes the tenant of `store` and all its rows. The database refuses this for the local tenant.
pub async fn remove(store: &Store) -> Result<()> {
    remove_rows(store, false).await
}

/// Like [`remove`], but leaves the tenant an empty log.
pub async fn clear(store: &Store) -> Result<()> {
    remove_rows(store, true).await
}

async fn remove_rows(store: &Store, starts_again: bool) -> Result<()> {
    let (tenant, mut client) = (store.tenant(), store.client().await?);
    let db = client.transaction().await?;
    // The read models take these locks, and so cannot write rows after the log is gone.
    let lock = "select from checkpoints where tenant = $1 order by projection for update";
    db.execute(lock, &[&tenant]).await?;
    db.execute("update tenants set is_doomed = true where tenant = $1", &[&tenant]).await?;
    for table in sql::tenant_tables(db.client()).await? {
        db.execute(&format!("delete from {table} where tenant = $1"), &[&tenant]).await?;
    }
    if starts_again {
        create(&db, tenant).await?;
    }
    Ok(db.commit().await?)
}
