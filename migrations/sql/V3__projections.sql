-- Read models. Everything here can be rebuilt from the log.

create table checkpoints (
    tenant uuid not null,
    projection text not null,
    version integer not null,
    position bigint not null,
    primary key (tenant, projection)
);

-- A narrow row per event, with a verdict on whether it counts.
create table ledger (
    tenant uuid not null,
    session uuid not null,
    key uuid not null,
    stream uuid not null,
    position bigint not null,
    at timestamptz not null,
    clock timestamptz not null,
    line bigint not null,
    fingerprint bigint not null,
    -- 0 own, 1 inherited, 2 another version of an own record, 3 a plain repeat.
    standing smallint not null default 0,
    -- The later event that amends or completes this one.
    stand_in bigint,
    -- The session that an inherited record belongs to.
    owner uuid,
    kind text not null,
    facts text not null,
    label text
);
create index ledger_by_session on ledger (tenant, session);
create index ledger_by_key on ledger (tenant, key);

-- Keys that await a verdict, and keys that several sessions hold, whose verdict can change.
create table contested_keys (
    tenant uuid not null,
    session uuid not null,
    key uuid not null,
    primary key (tenant, session, key)
);

-- Sessions whose timeline, usage and card are behind the ledger.
create table stale_sessions (
    tenant uuid not null,
    session uuid not null,
    primary key (tenant, session)
);

-- A session's steps in order, as positions in the log. Element n of each array is one step.
create table timeline_pages (
    tenant uuid not null,
    session uuid not null,
    page integer not null,
    positions bigint[] not null,
    stand_ins bigint[] not null,
    standings smallint[] not null,
    primary key (tenant, session, page)
);
alter table timeline_pages
    alter positions set storage plain,
    alter stand_ins set storage plain,
    alter standings set storage plain;

-- Use per quarter hour, the finest step by which time zones differ. Priced when queried.
create table usage_rollups (
    tenant uuid not null,
    session uuid not null,
    model text not null,
    fast boolean not null,
    branch text not null,
    first timestamptz not null,
    last timestamptz not null,
    -- Packed as in projections/src/usage/quarter.rs.
    quarters bytea not null
);
create index usage_by_session on usage_rollups (tenant, session);

create table sessions (
    tenant uuid not null,
    session uuid not null,
    agent text not null,
    source_id text not null,
    agent_version text,
    title text not null,
    title_is_own boolean not null,
    -- The repository, or else the folder in which the session began.
    project text,
    folder text,
    worktree text,
    -- Set if only the repository's name was recorded.
    repository_name text,
    branches text[] not null,
    models text[] not null,
    parent uuid,
    relation smallint,
    activity smallint not null,
    starred boolean not null,
    archived boolean not null,
    forgotten boolean not null,
    rewrites timestamptz[] not null,
    steps bigint not null,
    started_at timestamptz not null,
    updated_at timestamptz not null,
    primary key (tenant, session)
);
create index sessions_newest_first on sessions (tenant, updated_at desc, session desc);
create index sessions_by_parent on sessions (tenant, parent) where parent is not null;
create index sessions_to_place on sessions (tenant) where repository_name is not null;

-- A run of one session's events, with a Bloom filter of the four-byte strings in their text.
create table search_ranges (
    tenant uuid not null,
    session uuid not null,
    first bigint not null,
    last bigint not null,
    newest timestamptz not null,
    bits integer not null,
    -- Output from a side file, which may turn out to belong to a sub-agent's step.
    spilled boolean not null,
    filter bytea not null
);
alter table search_ranges alter filter set storage plain;
create index search_ranges_newest_first on search_ranges (tenant, newest desc);
