//! Helpers for talking to PostgreSQL, shared with the read models.

use std::{error::Error, pin::pin};

use bytes::{BufMut, BytesMut};
pub use deadpool_postgres::Transaction;
use futures_util::TryStreamExt;
use tokio_postgres::{
    Row,
    types::{FromSql, IsNull, ToSql, Type, accepts, to_sql_checked},
};

use crate::Result;
pub(crate) use crate::import_lock::{BEGIN_HOLDING_LOCKS, is_true};
pub use crate::{
    connection::{Client, GenericClient},
    copy::CopyIn,
};

/// The values of a statement's parameters, or of a row.
pub type Values<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Runs a query, preparing it once per connection.
pub async fn query(db: &impl GenericClient, sql: &str, values: Values<'_>) -> Result<Vec<Row>> {
    Ok(db.driver().query(&db.prepared(sql).await?, values).await?)
}

/// Like [`query`], but hands over each row as it arrives, while the database finds the next.
pub async fn for_each_row(
    db: &impl GenericClient,
    sql: &str,
    values: Values<'_>,
    mut take: impl FnMut(&Row),
) -> Result<()> {
    let mut rows = pin!(db.driver().query_raw(&db.prepared(sql).await?, values.to_vec()).await?);
    while let Some(row) = rows.try_next().await? {
        take(&row);
    }
    Ok(())
}

/// Runs a statement, preparing it once per connection. Returns the number of rows changed.
pub async fn execute(db: &impl GenericClient, sql: &str, values: Values<'_>) -> Result<u64> {
    Ok(db.driver().execute(&db.prepared(sql).await?, values).await?)
}

/// The tables that have rows for each tenant, `tenants` last.
pub(crate) async fn tenants_tables(db: &tokio_postgres::Client) -> Result<Vec<String>> {
    let query = "select oid::regclass::text from pg_class
        where relnamespace = (select relnamespace from pg_class where oid = 'events'::regclass)
            and relkind = 'r' and exists (
                select from pg_attribute where attrelid = pg_class.oid and attname = 'tenant')
        order by relname = 'tenants', relname";
    Ok(db.query_typed(query, &[]).await?.iter().map(|row| row.get(0)).collect())
}

/// The exact bytes of a `json` value.
#[derive(Debug)]
pub(crate) struct JsonBytes<'a>(pub &'a [u8]);

type ConversionError = Box<dyn Error + Sync + Send>;

impl ToSql for JsonBytes<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, ConversionError> {
        out.put_slice(self.0);
        Ok(IsNull::No)
    }

    accepts!(JSON);
    to_sql_checked!();
}

impl<'a> FromSql<'a> for JsonBytes<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, ConversionError> {
        Ok(Self(raw))
    }

    accepts!(JSON);
}
