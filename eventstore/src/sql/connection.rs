//! Pooled connections. On a server and in an outside database, every use of one is a transaction.
//!
//! Behind a pooler in transaction mode, only a transaction stays on one backend. So the role, the
//! caller's token and prepared statements all end with the transaction.

use std::{ops::Deref, sync::Arc};

use deadpool_postgres::{ClientWrapper, StatementCache, Transaction};
use futures_util::{FutureExt, future::try_join};
use tokio_postgres::{Error, IsolationLevel, Statement, types::Type};

/// What is set at the start of each such transaction.
#[derive(Clone, Default)]
pub(crate) struct TransactionSetup {
    pub may_be_pooled: bool,
    /// A quoted name.
    pub role: Option<Arc<str>>,
    pub token: Option<Arc<str>>,
}

impl TransactionSetup {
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
        // Sent as a parameter, because other connections of the same role can read a statement's
        // text.
        let present = async {
            let Some(token) = self.token.as_deref() else { return Ok(Vec::new()) };
            let set = "select set_config('annals.token', $1, true)";
            db.query_typed(set, &[(&token, Type::TEXT)]).await
        };
        try_join(db.batch_execute(&statements), present).await.map(drop)
    }
}

/// A connection from the pool. On a server or an outside database it starts in a read-only
/// transaction: writing needs a [`transaction`](Self::transaction), and after one has begun, so
/// does reading.
pub struct Client {
    /// Taken only by what consumes the client.
    connection: Option<deadpool_postgres::Client>,
    setup: Option<TransactionSetup>,
    is_in_transaction: bool,
}

impl Client {
    pub(crate) async fn new(
        connection: deadpool_postgres::Client,
        setup: Option<TransactionSetup>,
    ) -> Result<Self, Error> {
        let is_in_transaction = setup.is_some();
        let client = Self { connection: Some(connection), setup, is_in_transaction };
        if let Some(setup) = &client.setup {
            setup.enter(&client, &client.statement_cache, "begin read only;").await?;
        }
        Ok(client)
    }

    /// Begins a transaction.
    pub async fn transaction(&mut self) -> Result<Transaction<'_>, Error> {
        self.begin(false).await
    }

    /// Begins a read-only transaction that sees the database as it was at one moment.
    pub async fn snapshot(&mut self) -> Result<Transaction<'_>, Error> {
        self.begin(true).await
    }

    /// Prepares for a transaction that the caller begins by hand, and that ends when this is dropped.
    pub(crate) fn roll_back_on_drop(&mut self) {
        self.roll_back();
        self.is_in_transaction = true;
    }

    /// Takes the connection out of the pool, so that dropping it closes it.
    pub(crate) fn take(mut this: Self) -> ClientWrapper {
        this.roll_back();
        deadpool_postgres::Client::take(this.connection.take().expect(IS_HELD))
    }

    async fn begin(&mut self, is_snapshot: bool) -> Result<Transaction<'_>, Error> {
        self.roll_back();
        let mut builder = self.connection.as_mut().expect(IS_HELD).build_transaction();
        if is_snapshot {
            builder = builder.isolation_level(IsolationLevel::RepeatableRead).read_only(true);
        }
        let db = builder.start().await?;
        if let Some(setup) = &self.setup {
            setup.enter(db.client(), &db.statement_cache, "").await?;
        }
        Ok(db)
    }

    fn roll_back(&mut self) {
        if std::mem::take(&mut self.is_in_transaction) {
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
        self.roll_back();
    }
}

/// A [`Client`] or a [`Transaction`].
pub trait GenericClient: Sync {
    /// The driver's connection.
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
