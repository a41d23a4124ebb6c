//! Helpers for talking to PostgreSQL, shared with the read models.

use std::{error::Error, pin::Pin};

use bytes::{BufMut, BytesMut};
pub use deadpool_postgres::Transaction;
use tokio_postgres::{
    Row,
    binary_copy::BinaryCopyInWriter,
    types::{FromSql, IsNull, ToSql, Type, accepts, to_sql_checked},
};

use crate::Result;
pub use crate::connection::{Client, GenericClient};

/// The values of a statement's parameters, or of a row.
pub type Values<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Runs a query, preparing it once per connection.
pub async fn query(db: &impl GenericClient, sql: &str, values: Values<'_>) -> Result<Vec<Row>> {
    Ok(db.driver().query(&db.prepared(sql).await?, values).await?)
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

/// A binary `COPY` into one table.
pub struct CopyIn(Pin<Box<BinaryCopyInWriter>>);

impl CopyIn {
    /// Starts copying into `columns`, a comma-separated list, of `table`.
    pub async fn start(db: &Transaction<'_>, table: &str, columns: &str) -> Result<Self> {
        let shape = db.prepare_cached(&format!("select {columns} from {table}")).await?;
        let types: Vec<_> = shape.columns().iter().map(|column| column.type_().clone()).collect();
        let copy =
            db.prepare_cached(&format!("copy {table} ({columns}) from stdin binary")).await?;
        Ok(Self(Box::pin(BinaryCopyInWriter::new(db.copy_in(&copy).await?, &types))))
    }

    /// Adds a row.
    pub async fn row(&mut self, values: Values<'_>) -> Result<()> {
        Ok(self.0.as_mut().write(values).await?)
    }

    /// Ends the copy. Dropping it instead aborts the transaction.
    pub async fn finish(mut self) -> Result<()> {
        self.0.as_mut().finish().await?;
        Ok(())
    }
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
