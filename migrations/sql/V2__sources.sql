-- How far each source has been read, and what it said. Committed with the events read.

create table cursors (
    tenant uuid not null,
    -- The stream that first read this revision of the source. The originals are filed under it.
    origin uuid not null,
    -- The stream that carries on: the origin, until a newer reader supersedes it.
    stream uuid not null,
    -- The session that the source is about, if it is about one.
    session uuid,
    format text not null,
    reader_version integer not null,
    name text not null,
    modified timestamptz not null,
    consumed bigint not null,
    lines bigint not null,
    digest bytea not null,
    parts integer not null,
    state bytea not null,
    notes text not null,
    -- Reading cannot carry on from here.
    erased boolean not null default false,
    -- The originals stop short, at something erased or excluded.
    partial boolean not null default false,
    primary key (tenant, origin)
);

-- The vendor's own bytes, in zstd frames.
create table originals (
    tenant uuid not null,
    origin uuid not null,
    part integer not null,
    digest bytea not null,
    bytes bytea not null,
    primary key (tenant, origin, part)
);
alter table originals alter bytes set storage external;

-- Files as last seen, so that an unchanged one is not opened again.
create table files (
    tenant uuid not null,
    device uuid not null,
    -- A digest of the path, which may be too long for an index and need not be text.
    id uuid not null,
    path text not null,
    stamp text,
    origin uuid,
    consumed bigint not null,
    problem text,
    primary key (tenant, device, id)
);

-- Whether a session is in an excluded project, so that its side files can be judged without it.
create table screenings (
    tenant uuid not null,
    -- A digest of the exclusions that it was judged by.
    rules text not null,
    session uuid not null,
    excluded boolean not null,
    primary key (tenant, rules, session)
);
