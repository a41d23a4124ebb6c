//! Helpers for talking to PostgreSQL, shared with the read models.

mod connection;
mod copy;
mod rows;

use std::{error::Error, mem, pin::pin};

use bytes::{BufMut, BytesMut};
pub use deadpool_postgres::Transaction;
use futures_util::TryStreamExt;
use tokio_postgres::{
    Portal,
    types::{FromSql, IsNull, ToSql, Type, accepts, to_sql_checked},
};

pub(crate) use self::connection::TransactionSetup;
pub use self::{
    connection::{Client, GenericClient},
    copy::{CopyIn, RowFormat},
    rows::{Columns, Fields, FromRow, Rows},
};
use crate::Result;

const ROWS_PER_CHUNK: usize = 64;

/// The values of a statement's parameters, or of a row.
pub type Values<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Runs a query, preparing it once per connection.
pub async fn query(db: &impl GenericClient, sql: &str, values: Values<'_>) -> Result<Rows> {
    Ok(Rows(db.driver().query(&db.prepared(sql).await?, values).await?))
}

/// Runs a query that is planned for these values, and is not cached.
pub async fn query_uncached(
    db: &impl GenericClient,
    sql: &str,
    values: Values<'_>,
) -> Result<Rows> {
    Ok(Rows(db.driver().query(sql, values).await?))
}

/// Runs a query in one round trip, which is safe behind a pooler even outside a transaction.
pub(crate) async fn query_typed(
    db: &tokio_postgres::Client,
    sql: &str,
    values: &[(&(dyn ToSql + Sync), Type)],
) -> Result<Rows> {
    Ok(Rows(db.query_typed(sql, values).await?))
}

/// Fetches up to `count` more rows of a query that was bound to `portal`.
pub async fn fetch(db: &Transaction<'_>, portal: &Portal, count: i32) -> Result<Rows> {
    Ok(Rows(db.query_portal(portal, count).await?))
}

/// Like [`query`], but hands the rows over in chunks while the database finds the next ones.
pub async fn for_each_chunk(
    db: &impl GenericClient,
    sql: &str,
    values: Values<'_>,
    mut take: impl FnMut(Rows) -> Result<()>,
) -> Result<()> {
    let mut rows = pin!(db.driver().query_raw(&db.prepared(sql).await?, values.to_vec()).await?);
    let mut chunk = Rows::default();
    while let Some(row) = rows.try_next().await? {
        chunk.0.push(row);
        if chunk.len() == ROWS_PER_CHUNK {
            take(mem::take(&mut chunk))?;
        }
    }
    take(chunk)
}

/// Runs a statement, preparing it once per connection. Returns the number of rows changed.
pub async fn execute(db: &impl GenericClient, sql: &str, values: Values<'_>) -> Result<u64> {
    Ok(db.driver().execute(&db.prepared(sql).await?, values).await?)
}

/// The tables that have rows for each tenant, `tenants` last.
pub(crate) async fn tenant_tables(db: &tokio_postgres::Client) -> Result<Vec<String>> {
    let query = "select oid::regclass::text from pg_class
        where relnamespace = (select relnamespace from pg_class where oid = 'events'::regclass)
            and relkind = 'r' and exists (
                select from pg_attribute where attrelid = pg_class.oid and attname = 'tenant')
        order by relname = 'tenants', relname";
    query_typed(db, query, &[]).await?.column()
}

/// The exact bytes of a `json` value.
#[derive(Clone, Copy, Debug)]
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
