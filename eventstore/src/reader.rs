//! The role through which other programs read the SQL views.

use tokio_postgres::Client;

use crate::{Result, Store, sql};

/// The role's name, as SQL. A server's roles are shared by all its databases.
pub(crate) const NAME: &str =
    "('annals_reader' || coalesce('_' || nullif(current_database(), 'postgres'), ''))::name";

/// Creates the role if need be, and returns its name. Only the private database needs no `password`.
pub async fn provide_reader(store: &Store, password: Option<&str>) -> Result<String> {
    let mut client = store.client().await?;
    let db = client.transaction().await?;
    // Two changes to one role at once would conflict.
    sql::query(&db, "select from tenants where tenant = $1 for update", &[&store.tenant()]).await?;
    let settings = format!(
        "select set_config('annals.reader', {NAME}, true), set_config('annals.objects', $1, true),
            set_config('annals.password', $2, true)"
    );
    let values: sql::Values =
        &[&annals_migrations::objects().join(","), &password.unwrap_or_default()];
    let (name, ..) = sql::query(&db, &settings, values).await?.one::<(String, String, String)>()?;
    db.batch_execute(include_str!("reader.sql")).await?;
    db.commit().await?;
    Ok(name)
}

/// Ends the role's transactions, which would keep erased rows on disk.
pub(crate) async fn end_transactions(db: &Client) -> Result<()> {
    let end = format!(
        "select pg_terminate_backend(pid) from pg_stat_activity
        where usename = {NAME} and datname = current_database() and xact_start is not null"
    );
    Ok(db.batch_execute(&end).await?)
}
