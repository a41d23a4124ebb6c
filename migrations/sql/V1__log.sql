-- The log. Every key starts with the tenant, who is one person.

create table tenants (
    tenant uuid primary key,
    -- The last position in the tenant's log. Appends lock this row until they commit, so
    -- positions have no gaps and become visible in order.
    head bigint not null default 0,
    -- The position of the newest event that tells of an erasure.
    last_erasure bigint not null default 0,
    -- The person who uses this database without signing in.
    is_local boolean not null default false,
    -- Set by the transaction with which a server removes a whole log, such as a withdrawn copy.
    is_doomed boolean not null default false
);
create unique index one_local_tenant on tenants (is_local) where is_local;
insert into tenants (tenant, is_local) values (gen_random_uuid(), true);

create table streams (
    tenant uuid not null,
    stream uuid not null,
    device uuid not null,
    source uuid not null,
    revision integer not null,
    version bigint not null,
    link bytea not null,
    primary key (tenant, stream)
);
create index streams_by_source on streams (tenant, source);

create table events (
    tenant uuid not null,
    position bigint not null,
    stream uuid not null,
    version bigint not null,
    session uuid not null,
    key uuid not null,
    at timestamptz not null,
    clock timestamptz not null,
    line bigint not null,
    schema smallint not null,
    -- json and bytea keep the exact bytes that were hashed; jsonb would not.
    facts json not null,
    digest bytea not null,
    link bytea not null,
    -- Both null once erased. The content is UTF-8 JSON.
    salt bytea,
    content bytea,
    -- Once redacted, the position of the event that has the content less the secret.
    replaced_by bigint,
    primary key (tenant, position)
);
-- Equal keys share an entry, so this is a tenth of the size of an index of every version. To use it
-- for part of a stream, a query names `version / 32` too. A stream's row keeps its versions unique.
create index events_by_stream on events (tenant, stream, (version / 32));
create index events_by_session on events (tenant, session);
create index events_by_key on events (tenant, key);
create index events_by_replacement on events (tenant, replaced_by) where replaced_by is not null;
-- Compressed in the row: moving a value out of it costs an index entry. PostgreSQL would move the
-- small ones out before it compressed the content, so they say so too.
alter table events
    alter content set storage main,
    alter facts set storage main,
    alter digest set storage main,
    alter link set storage main;
-- It tries them all while the row is long, and gives up far sooner with lz4.
do $$ begin
    alter table events
        alter content set compression lz4,
        alter facts set compression lz4,
        alter digest set compression lz4,
        alter link set compression lz4;
exception when feature_not_supported then null;
end $$;

-- Images and long content, compressed with zstd and named in their event's content.
create table blobs (
    tenant uuid not null,
    position bigint not null,
    name text collate "C" not null,
    bytes bytea not null,
    primary key (tenant, position, name)
);
alter table blobs alter bytes set storage external;

-- Appends whose caller chose an id, so that a retry is recognised.
create table appends (
    tenant uuid not null,
    id uuid not null,
    position bigint not null,
    count bigint not null,
    primary key (tenant, id)
);

-- What was erased, to keep it from being stored again: 0 a session, 1 a record's key, 2 the key of
-- the event that describes a secret.
create table tombstones (
    tenant uuid not null,
    kind smallint not null,
    id uuid not null,
    position bigint not null,
    primary key (tenant, kind, id)
);

create function refuse_change() returns trigger language plpgsql as $$
begin
    raise exception '% on % refused: the log is append-only', tg_op, tg_table_name
        using errcode = 'restrict_violation';
end $$;

-- Whether this transaction has just appended an event that tells of an erasure. `annals verify`
-- checks that such events account for exactly what is gone.
create function is_erasing(owner uuid) returns boolean language sql stable
return exists (
    select from tenants t join events e on e.tenant = t.tenant and e.position = t.head
    where t.tenant = owner and t.last_erasure = t.head and e.xmin = pg_current_xact_id()::xid);

-- The one change an event allows: losing its content.
create function is_erasure(old events, new events) returns boolean language sql stable
return new.salt is null and new.content is null
    and (old.tenant, old.position, old.stream, old.version, old.session, old.key, old.at,
         old.clock, old.line, old.schema, old.facts::text, old.digest, old.link)
      = (new.tenant, new.position, new.stream, new.version, new.session, new.key, new.at,
         new.clock, new.line, new.schema, new.facts::text, new.digest, new.link)
    and is_erasing(old.tenant);

create function is_erased(blob blobs) returns boolean language sql stable
return exists (
    select from events e
    where e.tenant = blob.tenant and e.position = blob.position and e.content is null);

create function is_doomed(owner uuid) returns boolean language sql stable
return exists (select from tenants where tenant = owner and is_doomed and not is_local);

create trigger append_only before truncate on events execute function refuse_change();
create trigger erasure_only before update on events for each row
    when (not is_erasure(old, new)) execute function refuse_change();

create trigger append_only before update or truncate on blobs execute function refuse_change();
create trigger erasure_only before delete on blobs for each row
    when (not is_doomed(old.tenant) and not is_erased(old)) execute function refuse_change();

create trigger append_only before update or truncate on appends execute function refuse_change();
create trigger append_only before update or truncate on tombstones execute function refuse_change();

-- Every append changes these two tables, and PostgreSQL parses a `when` each time: keep them short.
create trigger append_only before update of tenant, stream, device, source, revision or truncate on streams
    execute function refuse_change();
create trigger forward_only before update on streams for each row
    when (new.version <= old.version) execute function refuse_change();

create trigger append_only before update of tenant, is_local or truncate on tenants
    execute function refuse_change();
create trigger forward_only before update of head on tenants for each row
    when (new.head < old.head) execute function refuse_change();

create trigger whole_only before delete on events for each row
    when (not is_doomed(old.tenant)) execute function refuse_change();
create trigger whole_only before delete on appends for each row
    when (not is_doomed(old.tenant)) execute function refuse_change();
create trigger whole_only before delete on tombstones for each row
    when (not is_doomed(old.tenant)) execute function refuse_change();
create trigger whole_only before delete on streams for each row
    when (not is_doomed(old.tenant)) execute function refuse_change();
create trigger whole_only before delete on tenants for each row
    when (not is_doomed(old.tenant)) execute function refuse_change();
