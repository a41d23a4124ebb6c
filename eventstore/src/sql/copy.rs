//! Binary `COPY`, in large frames.
//!
//! The driver's own writer hands every 4 kB to the connection's task, and an import would spend
//! more time on those hand-overs than on its rows.

use std::pin::Pin;

use bytes::{BufMut, Bytes, BytesMut};
use futures_util::SinkExt;
use tokio_postgres::{
    CopyInSink, Row, Statement,
    types::{FromSql, IsNull, Type},
};

use crate::{
    Error, Result,
    sql::{ConversionError, Rows, Transaction, Values},
};

const FRAME_BYTES: usize = 256 << 10;
const USUAL_ROW_BYTES: usize = 512;
/// The signature, no flags and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

/// The types of some columns of a table, by which rows are encoded for them.
pub struct RowFormat(Statement);

/// A binary `COPY` into one table.
pub struct CopyIn {
    sink: Pin<Box<CopyInSink<Bytes>>>,
    format: RowFormat,
    frame: BytesMut,
}

impl RowFormat {
    /// The format of `columns`, a comma-separated list, of `table`.
    pub async fn of(db: &Transaction<'_>, table: &str, columns: &str) -> Result<Self> {
        Ok(Self(db.prepare_cached(&format!("select {columns} from {table}")).await?))
    }

    /// Encodes a row for [`CopyIn::finish_with`].
    pub fn encode(&self, values: Values<'_>) -> Result<BytesMut> {
        let mut row = BytesMut::with_capacity(USUAL_ROW_BYTES);
        self.append(values, &mut row).map(|()| row)
    }

    fn append(&self, values: Values<'_>, frame: &mut BytesMut) -> Result<()> {
        assert_eq!(values.len(), self.0.columns().len(), "a value for each column");
        frame.put_i16(values.len() as i16);
        for (value, column) in values.iter().zip(self.0.columns()) {
            frame.put_i32(-1);
            let start = frame.len();
            let written = value.to_sql_checked(column.type_(), frame);
            if let IsNull::No = written.map_err(|error| Error::Encoding(error.to_string()))? {
                let length = i32::try_from(frame.len() - start).map_err(Error::encoding)?;
                frame[start - size_of::<i32>()..start].copy_from_slice(&length.to_be_bytes());
            }
        }
        Ok(())
    }
}

impl Rows {
    /// The first two values of each row, and the rest as [`RowFormat::encode`] would give them.
    pub fn encoded_after<'a, A: FromSql<'a>, B: FromSql<'a>>(
        &'a self,
    ) -> Result<Vec<(A, B, Vec<u8>)>> {
        let encode = |row: &'a Row| {
            let mut encoded = Vec::from((row.len() as i16 - 2).to_be_bytes());
            for index in 2..row.len() {
                let value = row.try_get::<_, Option<RawValue>>(index)?.map(|it| it.0);
                encoded.put_i32(value.map_or(-1, |bytes| bytes.len() as i32));
                encoded.put_slice(value.unwrap_or_default());
            }
            Ok((row.try_get(0)?, row.try_get(1)?, encoded))
        };
        self.0.iter().map(encode).collect()
    }
}

/// A value of any type, as the database sent it.
struct RawValue<'a>(&'a [u8]);

impl<'a> FromSql<'a> for RawValue<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, ConversionError> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl CopyIn {
    /// Starts copying into `columns`, a comma-separated list, of `table`.
    pub async fn start(db: &Transaction<'_>, table: &str, columns: &str) -> Result<Self> {
        let format = RowFormat::of(db, table, columns).await?;
        let copy =
            db.prepare_cached(&format!("copy {table} ({columns}) from stdin binary")).await?;
        Ok(Self { sink: Box::pin(db.copy_in(&copy).await?), format, frame: HEADER.into() })
    }

    /// Adds a row.
    pub async fn row(&mut self, values: Values<'_>) -> Result<()> {
        let Self { sink, format, frame } = self;
        format.append(values, frame)?;
        if frame.len() >= FRAME_BYTES {
            let full = std::mem::replace(frame, BytesMut::with_capacity(FRAME_BYTES * 5 / 4));
            sink.send(full.freeze()).await?;
        }
        Ok(())
    }

    /// Adds rows that are encoded already, and ends the copy.
    pub async fn finish_with(mut self, rows: &[u8]) -> Result<()> {
        self.frame.put_slice(rows);
        self.finish().await
    }

    /// Ends the copy. Dropping it instead aborts the transaction.
    pub async fn finish(mut self) -> Result<()> {
        self.frame.put_i16(-1);
        self.sink.feed(self.frame.freeze()).await?;
        self.sink.as_mut().finish().await?;
        Ok(())
    }
}
