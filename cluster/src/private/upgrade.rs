//! Moving the data to another major version of PostgreSQL.
//!
//! It is piped from the old server into a new one, and compared. `pg_upgrade` would be quicker, but
//! it starts servers of its own, which as root could not reach the home.

use std::{
    io::{Seek, Write},
    path::Path,
    process::{Command, Stdio},
    thread,
};

use postgres::{Client, NoTls};

use super::{
    Cluster,
    backup::{complaint, run},
    binaries::{self, Binaries},
    blocking::off_runtime,
    files,
    lease::{Address, ClientsLock, OWNER},
    postmaster::Postmaster,
    staging::StagingServer,
};
use crate::{
    Endpoint, Error,
    error::{IoContext, with_causes},
};

/// An upgrade whose programs have been found. Nothing has changed yet.
pub struct Upgrade {
    /// With the programs that open the present data.
    old: Cluster,
    new: Binaries,
    from: u32,
}

/// Why the copy cannot be used.
struct Failure(String);

impl From<postgres::Error> for Failure {
    fn from(error: postgres::Error) -> Self {
        Self(with_causes(&error))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

impl Cluster {
    /// Finds or downloads the programs for a move to the major version `to`, by default the newest
    /// on this machine. `old_programs` is where those of the present version are.
    ///
    /// Returns `None` if `to` is not given and there is no newer version.
    pub fn plan_upgrade(
        &self,
        to: Option<u32>,
        old_programs: Option<&Path>,
    ) -> Result<Option<Upgrade>, Error> {
        self.recover()?;
        let from = self.layout.data_version()?.ok_or(Error::NothingToUpgrade)?;
        // The copy would be on another disk, and the old data would outlive the link.
        if self.layout.data().is_symlink() {
            return Err(Error::LinkedData { data: self.layout.data() });
        }
        let new = match to {
            Some(to) if to < from => return Err(Error::Downgrade { from, to }),
            Some(to) => self.finder.provide_version(to, &*self.notice)?,
            None => match self.finder.newest()?.filter(|newest| newest.major > from) {
                Some(newest) => newest,
                // There may be nothing that opens the data, which this reports.
                None => return self.programs().map(|_| None),
            },
        };
        let old = match old_programs {
            Some(dir) => self.clone().binaries(dir),
            None => Self { finder: self.finder.for_older_data(), ..self.clone() },
        };
        // A server goes on running after its package is removed, and that is enough.
        if !Postmaster::is_ready(&self.layout)? {
            old.programs().map_err(|error| match (error, old_programs) {
                (Error::VersionMismatch { reason, install, .. }, None) => {
                    Error::OldVersionMissing { needed: from, reason, install }
                }
                (Error::VersionMismatch { found, .. }, Some(dir)) => {
                    let reason = format!("they are version {found}");
                    Error::UnusableOldBinaries { dir: dir.to_owned(), needed: from, reason }
                }
                (Error::UnusableBinaries { dir, reason }, Some(_)) => {
                    Error::UnusableOldBinaries { dir, needed: from, reason }
                }
                (other, _) => other,
            })?;
        }
        Ok(Some(Upgrade { old, new, from }))
    }
}

impl Upgrade {
    /// The major versions before and after.
    pub fn versions(&self) -> (u32, u32) {
        (self.from, self.new.major)
    }

    /// Copies every database and role, and makes the copy the store if all its rows are the same
    /// and `verify` accepts it. Only then is the old data removed, since it would keep whatever is
    /// erased later. Leaves the server stopped. No lease may be alive, in this process or another.
    ///
    /// `verify` is called on a thread that has no async runtime.
    pub fn run(
        &self,
        verify: impl FnOnce(Endpoint) -> Result<(), String> + Send,
    ) -> Result<(), Error> {
        let old = &self.old;
        let _alone = ClientsLock::exclusive(&old.layout)?;
        let _control = old.layout.lock_control()?;
        // Another upgrade may have come first.
        old.recover_locked()?;
        if old.layout.data_version()? != Some(self.from) {
            return Err(Error::InUse);
        }
        self.check_free_space()?;
        old.start_server_locked()?;
        off_runtime(|| {
            let copied = self.copy(verify);
            let (staging, mut readers) =
                copied.map_err(|Failure(reason)| Error::UpgradeFailed { reason })?;
            // A writer that waits for our locks must not get them as the server stops.
            if let Some(client) = readers.first_mut() {
                let _ = client.batch_execute(DISCONNECT_WAITING);
            }
            old.finder.remember(&self.new);
            staging.replace_and_remove(old)
        })
    }

    fn check_free_space(&self) -> Result<(), Error> {
        let layout = &self.old.layout;
        let disk = rustix::fs::statvfs(layout.root()).context("inspect", layout.root())?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize) / 1_000_000;
        let needed = files::size_of_tree(&layout.data().join("base")).div_ceil(1_000_000);
        if free < needed { Err(Error::NoRoom { needed, free }) } else { Ok(()) }
    }

    /// Also returns the connections that keep the old data from changing.
    fn copy(
        &self,
        verify: impl FnOnce(Endpoint) -> Result<(), String>,
    ) -> Result<(StagingServer, Vec<Client>), Failure> {
        let (notice, source) = (&self.old.notice, Address::of(&self.old.layout)?);
        let databases = column(&mut connect(&source)?, DATABASES)?;
        let readers = databases.iter().map(|name| freeze(&source.of_database(name)));
        let mut readers = readers.collect::<Result<Vec<_>, _>>()?;

        notice(&format!("Copying the data from PostgreSQL {} to {}…", self.from, self.new.major));
        let staging = StagingServer::start(&self.old, &self.new)?;
        let target = staging.address()?;
        self.copy_roles(&source, &target)?;
        for name in &databases {
            self.copy_database(&source.of_database(name), &target)?;
        }

        notice("Checking the copy…");
        for (name, reader) in databases.iter().zip(&mut readers) {
            let mut copy = connect(&target.of_database(name))?;
            close_built_in_functions(reader, &mut copy)?;
            // A dump has no statistics for the planner.
            copy.batch_execute("ANALYZE")?;
            for table in column(reader, TABLES)? {
                if digest(reader, &table)? != digest(&mut copy, &table)? {
                    return Err(Failure(format!("the copy of {table} has different rows")));
                }
            }
        }
        verify(target.endpoint()).map_err(Failure)?;
        Ok((staging, readers))
    }

    fn copy_roles(&self, source: &Address, target: &Address) -> Result<(), Failure> {
        let mut dump = self.program("pg_dumpall", source);
        let roles = run(dump.arg("--roles-only"))?.map_err(Failure)?;
        // `initdb` has made that one.
        let roles = roles.replacen(&format!("\nCREATE ROLE {OWNER};\n"), "\n", 1);
        let folder = self.old.layout.root();
        let mut script = tempfile::tempfile_in(folder).context("write in", folder)?;
        let written = script.write_all(roles.as_bytes()).and_then(|()| script.rewind());
        written.context("write in", folder)?;
        let mut psql = self.program("psql", target);
        run(psql.args(["--no-psqlrc", "--set=ON_ERROR_STOP=1"]).stdin(script))?.map_err(Failure)?;
        Ok(())
    }

    fn copy_database(&self, source: &Address, target: &Address) -> Result<(), Failure> {
        let mut dump = self.program("pg_dump", source);
        // It would wait for ever behind anyone who waits for our own locks.
        dump.args(["--format=custom", "--compress=0", "--create", "--lock-wait-timeout=60s"]);
        // See `close_built_in_functions`.
        dump.arg("--exclude-schema=pg_catalog");
        let spawned =
            dump.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut dump = spawned.context("run", dump.get_program())?;
        let pipe = dump.stdout.take().map_or_else(Stdio::null, Stdio::from);
        let dumped = thread::spawn(|| dump.wait_with_output());

        // Creating the database afresh is what carries its own grants and settings over.
        let mut restore = self.program("pg_restore", &target.of_database("template1"));
        restore.args(["--format=custom", "--create", "--clean", "--if-exists", "--exit-on-error"]);
        let restored = run(restore.stdin(pipe));
        // Closes our end of the pipe, on which `pg_dump` would block.
        drop(restore);
        let dumped = dumped.join().expect("waiting does not panic").context("run", "pg_dump")?;
        // When either fails, so does the other.
        let dump_failure = (!dumped.status.success()).then(|| complaint(&dumped));
        let failures = Vec::from_iter(restored?.err().into_iter().chain(dump_failure));
        if failures.is_empty() { Ok(()) } else { Err(Failure(failures.join("; "))) }
    }

    /// One of the new version's clients, which can also read an older server.
    fn program(&self, name: &str, server: &Address) -> Command {
        let mut command = binaries::command(&self.new.dir.join(name));
        command.args(["--no-password", "--dbname", &server.url()]);
        command
    }
}

const DATABASES: &str =
    "SELECT datname::text FROM pg_database WHERE datname NOT IN ('template0', 'template1')";
const TABLES: &str = "SELECT format('%I.%I', nspname, relname)
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'r' AND relpersistence <> 't' AND nspname NOT IN ('pg_catalog', 'information_schema')";
const DISCONNECT_WAITING: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted";

/// A connection that keeps all writers out of a database's tables while it lives. Annals' own are
/// kept out already, but anyone may have been given the URL.
fn freeze(database: &Address) -> Result<Client, Failure> {
    let mut client = connect(database)?;
    client.batch_execute("BEGIN; SET lock_timeout = '10s'")?;
    for table in column(&mut client, TABLES)? {
        client.batch_execute(&format!("LOCK TABLE ONLY {table} IN SHARE MODE")).map_err(
            |error| {
                Failure(format!(
                    "another connection is writing to {table}: {}",
                    with_causes(&error)
                ))
            },
        )?;
    }
    Ok(client)
}

/// Denies the public those of PostgreSQL's own functions that it was denied in the old database, as
/// it is for the read-only role. A dump would name their arguments, which differ between versions.
fn close_built_in_functions(old: &mut Client, copy: &mut Client) -> Result<(), postgres::Error> {
    let closed = "SELECT proname::text FROM pg_proc p
        WHERE pronamespace = 'pg_catalog'::regnamespace
        AND NOT has_function_privilege('public', oid, 'execute')
        AND NOT EXISTS (SELECT FROM pg_init_privs WHERE (classoid, objoid) = (p.tableoid, p.oid))";
    let revoke = "SELECT format('REVOKE ALL ON FUNCTION %s FROM public', oid::regprocedure)
        FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND proname::text = any($1)";
    let statements = copy.query(revoke, &[&column(old, closed)?])?;
    statements.iter().try_for_each(|row| copy.batch_execute(row.try_get(0)?))
}

/// The number of rows, and a hash of them all that does not depend on their order.
fn digest(client: &mut Client, table: &str) -> Result<Vec<String>, postgres::Error> {
    let hash = "sum(hashtextextended(row(t.*)::text COLLATE \"C\", 0))";
    column(client, &format!("SELECT concat(count(*), ' ', {hash}) FROM ONLY {table} t"))
}

fn column(client: &mut Client, query: &str) -> Result<Vec<String>, postgres::Error> {
    client.query(query, &[])?.iter().map(|row| row.try_get(0)).collect()
}

fn connect(address: &Address) -> Result<Client, postgres::Error> {
    postgres::Config::from(address.config()).connect(NoTls)
}
