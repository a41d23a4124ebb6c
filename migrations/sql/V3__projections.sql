-- Read models. Everything here can be rebuilt from the log.

create table checkpoints (
    tenant uuid not null,
    projection text not null,
    version integer not null,
    position bigint not null,
    primary key (tenant, projection)
);

-- What the ledger knows of an event beyond its facts. Most events have no row.
create table ledger_notes (
    tenant uuid not null,
    session uuid not null,
    position bigint not null,
    -- Of the content, once there is something to compare it with.
    fingerprint bigint,
    -- The later event that amends or completes this one.
    stand_in bigint,
    -- A digest of a change to a file, as in projections/src/diagnostics/symptoms.rs.
    edit bigint,
    -- The session that an inherited record belongs to.
    owner uuid,
    -- 0 own, 1 inherited, 2 another version of an own record, 3 a plain repeat, 4 superseded.
    standing smallint not null default 0,
    -- The kind, if it is one of the rare ones that are looked for across sessions.
    landmark text,
    label text,
    -- What the audit needs of a tool call, as in projections/src/audit/call.rs.
    audited text,
    primary key (tenant, session, position)
);
create index ledger_landmarks on ledger_notes (tenant, landmark, session) where landmark is not null;

-- Each event, with a verdict on whether it counts. Those past the ledger's checkpoint have none yet.
create view ledger with (security_invoker) as
select e.tenant, e.session, e.position, e.key, e.stream, e.at, e.clock, e.line,
    split_part(e.facts::text, '"', 4) kind, e.facts::text facts,
    coalesce(n.standing, 0::smallint) standing, n.stand_in, n.owner,
    n.fingerprint, n.label, n.audited, n.edit
from events e left join lateral (
    -- One by one: a join would be planned on statistics that an import or a rebuild outruns.
    select * from ledger_notes n where (n.tenant, n.session, n.position) = (e.tenant, e.session, e.position)
    limit 1) n on true
where n.standing is distinct from 4;

-- The entries of the rare kinds, found without going through the events.
create view landmarks with (security_invoker) as
select n.tenant, n.session, n.position, n.landmark kind, n.standing, n.label, e.at, e.facts::text facts
from ledger_notes n, lateral (
    select at, facts from events e where (e.tenant, e.position) = (n.tenant, n.position) limit 1) e
where n.landmark is not null;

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
-- Unpacking it would take a report longer than reading it.
alter table usage_rollups alter quarters set storage external;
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
    -- The same, before a sub-agent takes its parent's.
    own_project text,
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
