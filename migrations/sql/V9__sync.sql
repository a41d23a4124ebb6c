-- What a log keeps in order to be copied to and from others.

-- Events that came from another log and tell of an erasure, which may reach further in this one.
create table owed_erasures (
    tenant uuid not null,
    position bigint not null,
    primary key (tenant, position)
);

-- How far this log and a person's log on a server have been exchanged. It is here and not in a
-- file so that it goes back with the log when a backup is restored.
create table sync_progress (
    tenant uuid not null,
    person uuid not null,
    progress json not null,
    primary key (tenant, person)
);
