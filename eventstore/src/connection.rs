//! Connections, and the transactions that enclose their every use on a server and in
//! an outside database.
//!
//! Behind a pooler in transaction mode, only a transaction keeps to one backend. So there
//! nothing outlives one: not the role, not the caller's token, not a prepared statement.

use std::{ops::Deref, sync::Arc};

use deadpool_postgres::{ClientWrapper, StatementCache, Transaction};
use futures_util::{FutureExt, future::try_join};
use tokio_postgres::{Error, IsolationLevel, Statement, types::Type};

/// How each such transaction begins.
#[derive(Clone, Default)]
pub(crate) struct Enclosure {
    pub may_be_pooled: bool,
    /// A quoted name.
    pub role: Option<Arc<str>>,
    pub token: Option<Arc<str>>,
}

impl Enclosure {
    async fn enter(
        &self,
        db: &tokio_postgres::Client,
        cache: &StatementCache,
        opening: &str,
    ) -> Result<(), Error> {
        let mut statements = opening.to_owned();
        if self.may_be_pooled {
            cache.clear();
            statements += "deallocate all;";
        }
        if let Some(role) = &self.role {
            statements += &format!("set local role {role};");
        }
        // As a parameter: other connections of the same role can read a statement's text.
        let present = async {
            let Some(token) = self.token.as_deref() else { return Ok(Vec::new()) };
            let set = "select set_config('annals.token', $1, true)";
            db.query_typed(set, &[(&token, Type::TEXT)]).await
        };
        try_join(db.batch_execute(&statements), present).await.map(drop)
    }
}

/// A connection from the pool. Where it is enclosed, writing takes a [`transaction`](Self::transaction),
/// and once one has begun, so does reading.
pub struct Client {
    /// Taken only by what consumes the client.
    connection: Option<deadpool_postgres::Client>,
    enclosure: Option<Enclosure>,
    is_enclosed: bool,
}

impl Client {
    pub(crate) async fn new(
        connection: deadpool_postgres::Client,
        enclosure: Option<Enclosure>,
    ) -> Result<Self, Error> {
        let is_enclosed = enclosure.is_some();
        let client = Self { connection: Some(connection), enclosure, is_enclosed };
        if let Some(enclosure) = &client.enclosure {
            enclosure.enter(&client, &client.statement_cache, "begin read only;").await?;
        }
        Ok(client)
    }

    /// Begins a transaction.
    pub async fn transaction(&mut self) -> Result<Transaction<'_>, Error> {
        self.begin(false).await
    }

    /// Begins one that only reads, and sees the database as it was at one moment.
    pub async fn snapshot(&mut self) -> Result<Transaction<'_>, Error> {
        self.begin(true).await
    }

    /// Takes the connection out of the pool, so that dropping it closes it.
    pub fn take(mut this: Self) -> ClientWrapper {
        this.leave();
        deadpool_postgres::Client::take(this.connection.take().expect(IS_HELD))
    }

    async fn begin(&mut self, is_snapshot: bool) -> Result<Transaction<'_>, Error> {
        self.leave();
        let mut builder = self.connection.as_mut().expect(IS_HELD).build_transaction();
        if is_snapshot {
            builder = builder.isolation_level(IsolationLevel::RepeatableRead).read_only(true);
        }
        let db = builder.start().await?;
        if let Some(enclosure) = &self.enclosure {
            enclosure.enter(db.client(), &db.statement_cache, "").await?;
        }
        Ok(db)
    }

    fn leave(&mut self) {
        if std::mem::take(&mut self.is_enclosed) {
            // One poll queues the statement ahead of the connection's next use.
            self.batch_execute("rollback").now_or_never();
        }
    }
}

const IS_HELD: &str = "a client holds its connection until it is consumed";

impl Deref for Client {
    type Target = ClientWrapper;

    fn deref(&self) -> &ClientWrapper {
        self.connection.as_ref().expect(IS_HELD)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.leave();
    }
}

/// A [`Client`] or a [`Transaction`].
pub trait GenericClient: Sync {
    /// The connection under it.
    fn driver(&self) -> &tokio_postgres::Client;

    /// Prepares a statement, once for as long as the connection can keep it.
    fn prepared(&self, sql: &str) -> impl Future<Output = Result<Statement, Error>> + Send;
}

impl GenericClient for Client {
    fn driver(&self) -> &tokio_postgres::Client {
        self
    }

    async fn prepared(&self, sql: &str) -> Result<Statement, Error> {
        self.prepare_cached(sql).await
    }
}

impl GenericClient for Transaction<'_> {
    fn driver(&self) -> &tokio_postgres::Client {
        self.client()
    }

    async fn prepared(&self, sql: &str) -> Result<Statement, Error> {
        self.prepare_cached(sql).await
    }
}
