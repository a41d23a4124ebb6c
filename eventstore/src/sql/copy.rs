//! Binary `COPY`, in large frames.
//!
//! The driver's own writer hands every 4 kB to the connection's task, and an import would spend
//! more time on those hand-overs than on its rows.

use std::pin::Pin;

use bytes::{BufMut, Bytes, BytesMut};
use futures_util::SinkExt;
use tokio_postgres::{CopyInSink, Statement, types::IsNull};

use crate::{
    Error, Result,
    sql::{Transaction, Values},
};

const FRAME_BYTES: usize = 256 << 10;
/// The signature, no flags and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

/// A binary `COPY` into one table.
pub struct CopyIn {
    sink: Pin<Box<CopyInSink<Bytes>>>,
    /// A statement that gives the types of the columns.
    shape: Statement,
    frame: BytesMut,
}

impl CopyIn {
    /// Starts copying into `columns`, a comma-separated list, of `table`.
    pub async fn start(db: &Transaction<'_>, table: &str, columns: &str) -> Result<Self> {
        let shape = db.prepare_cached(&format!("select {columns} from {table}")).await?;
        let copy =
            db.prepare_cached(&format!("copy {table} ({columns}) from stdin binary")).await?;
        Ok(Self { sink: Box::pin(db.copy_in(&copy).await?), shape, frame: HEADER.into() })
    }

    /// Adds a row.
    pub async fn row(&mut self, values: Values<'_>) -> Result<()> {
        let Self { sink, shape, frame } = self;
        assert_eq!(values.len(), shape.columns().len(), "a value for each column");
        frame.put_i16(values.len() as i16);
        for (value, column) in values.iter().zip(shape.columns()) {
            frame.put_i32(-1);
            let start = frame.len();
            let written = value.to_sql_checked(column.type_(), frame);
            if let IsNull::No = written.map_err(|error| Error::Encoding(error.to_string()))? {
                let length = i32::try_from(frame.len() - start).map_err(Error::encoding)?;
                frame[start - size_of::<i32>()..start].copy_from_slice(&length.to_be_bytes());
            }
        }
        if frame.len() >= FRAME_BYTES {
            let full = std::mem::replace(frame, BytesMut::with_capacity(FRAME_BYTES * 5 / 4));
            sink.send(full.freeze()).await?;
        }
        Ok(())
    }

    /// Ends the copy. Dropping it instead aborts the transaction.
    pub async fn finish(mut self) -> Result<()> {
        self.frame.put_i16(-1);
        self.sink.feed(self.frame.freeze()).await?;
        self.sink.as_mut().finish().await?;
        Ok(())
    }
}
