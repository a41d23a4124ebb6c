//! The server's two roles, and the check that one of them is confined.

use annals_eventstore::{
    Store,
    sql::{self, Transaction},
};

use super::Database;
use crate::{Error, Result, secret};

/// "confine" in ASCII: the advisory lock under which processes take turns at this.
const SETUP_LOCK: i64 = 0x63_6f6e_6669_6e65;

/// What would let a role past row-level security, in it or in any role that it can become.
const PRIVILEGES: &str = "select case
        when rolsuper then 'is a superuser'
        when rolbypassrls then 'has BYPASSRLS'
        when rolcreaterole then 'has CREATEROLE'
        when rolreplication then 'has REPLICATION'
        when oid = (select relowner from pg_class where oid = 'people'::regclass) then 'owns the tables'
        when rolname in ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
            then 'can reach the server''s files'
        end, rolname::text
    from pg_roles where pg_has_role($1::name, oid, 'member') order by rolname <> $1";

/// The store as its owner, and as the serving role.
pub(super) async fn set_up(
    Database { owner: endpoint, serving, route }: Database,
) -> Result<(Store, Store)> {
    let store = Store::open_for_server(endpoint.clone(), route).await?;
    let mut client = store.client().await?;
    let db = client.transaction().await?;
    db.batch_execute(&format!("select pg_advisory_xact_lock({SETUP_LOCK})")).await?;
    let who = "select current_user::text, current_setting('is_superuser')::boolean,
        case current_database() when 'postgres' then 'annals' else left(current_database(), 50) end";
    let (mut owning, is_superuser, prefix): (String, bool, String) =
        sql::query(&db, who, &[]).await?.one()?;
    // Functions run with their owner's rights, so that must not be a superuser.
    if is_superuser {
        owning = format!("{prefix}_owner");
        create_role(&db, &owning, None).await?;
    }
    let serving = match serving {
        Some(given) => given,
        None => {
            let mut made = endpoint;
            made.config.user(format!("{prefix}_serving")).password(password(&db).await?);
            made
        }
    };
    let role = serving
        .config
        .get_user()
        .ok_or_else(|| Error::invalid("the serving URL names no user"))?
        .to_owned();
    let password = String::from_utf8_lossy(serving.config.get_password().unwrap_or_default());
    create_role(&db, &role, Some(&password)).await?;
    refuse_privileged_role(&db, &role).await?;

    let set = "select set_config('annals.serving_role', $1, true), set_config('annals.owning_role', $2, true),
        set_config('annals.objects', $3, true)";
    db.execute(set, &[&role, &owning, &annals_migrations::objects().join(",")]).await?;
    db.batch_execute(include_str!("confine.sql")).await?;
    refuse_privileged_role(&db, &role).await?;
    db.commit().await?;
    drop(client);

    let confined = store.with_endpoint(serving)?;
    let unusable = |cause| {
        Error::invalid(format!(
            "cannot serve as the role {role}: {cause}. Let it log in, or give a role of your own with --serving-url"
        ))
    };
    // A pooler can log in as someone other than whom the URL names.
    let db = confined.client().await.map_err(unusable)?;
    let actual: String = sql::query(&db, "select session_user::text", &[]).await?.value()?;
    if actual != role {
        return Err(Error::invalid(format!(
            "the serving URL names {role}, but connects as {actual}. Have the pooler keep the user"
        )));
    }
    drop(db);
    Ok((store.with_role(&owning), confined))
}

/// The serving role's password, which is the same for every process of the server.
async fn password(db: &Transaction<'_>) -> Result<String> {
    let query = "insert into server_settings values ('serving password', $1)
        on conflict (name) do update set name = excluded.name returning value";
    Ok(sql::query(db, query, &[&secret::generate()?]).await?.value()?)
}

/// Creates the role if it is new. With a password, it can log in.
async fn create_role(db: &Transaction<'_>, name: &str, password: Option<&str>) -> Result<()> {
    // Through settings, so that the password is in no statement that could be logged.
    let set = "select set_config('annals.role', $1, true), set_config('annals.password', $2, true)
        where not exists (select from pg_roles where rolname = $1)";
    if db.execute(set, &[&name, &password.unwrap_or_default()]).await? == 0 {
        return Ok(());
    }
    let login = if password.is_some() { "login" } else { "nologin" };
    let create = format!(
        "do $$ begin execute format('create role %I {login} password %L',
            current_setting('annals.role'), nullif(current_setting('annals.password'), '')); end $$"
    );
    db.batch_execute(&create).await.map_err(|cause| {
        let cause = annals_eventstore::Error::from(cause);
        Error::invalid(format!(
            "cannot create the role {name}: {cause}. Create a role that can only log in, and give it with --serving-url"
        ))
    })
}

async fn refuse_privileged_role(db: &Transaction<'_>, role: &str) -> Result<()> {
    for (power, holder) in
        sql::query(db, PRIVILEGES, &[&role]).await?.all::<(Option<&str>, &str)>()?
    {
        if let Some(power) = power {
            let how = if holder == role {
                power.into()
            } else {
                format!("can become {holder}, which {power}")
            };
            return Err(Error::invalid(format!(
                "refusing to serve through the role {role}: it {how}, and so bypasses row-level security. \
                Give --serving-url a role that can only log in, or leave it out to have one made"
            )));
        }
    }
    Ok(())
}
