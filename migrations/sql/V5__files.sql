-- What sessions did to files. Rows point into the log, and the ledger says which of them count.

-- A change to a file, or a sighting of the whole of it.
create table file_touches (
    tenant uuid not null,
    session uuid not null,
    key uuid not null,
    position bigint not null,
    is_change boolean not null,
    -- Absolute wherever the session's folder is known.
    path text collate "C" not null,
    moved_from text collate "C"
);
create index file_touches_by_session on file_touches (tenant, session);
create index file_touches_by_path on file_touches (tenant, path);
-- Finds the same file in other worktrees by the end of its path.
create index file_changes_by_ending on file_touches (tenant, reverse(path)) where is_change;

-- A command that asked git to make a commit.
create table commit_calls (
    tenant uuid not null,
    session uuid not null,
    key uuid not null,
    position bigint not null,
    at timestamptz not null
);
create index commit_calls_by_session on commit_calls (tenant, session);
create index commit_calls_by_time on commit_calls (tenant, at);
