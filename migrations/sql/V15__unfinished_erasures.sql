-- Erasures that were begun. A row stays until the text has left every file, so that any process
-- can finish what another began.
create table unfinished_erasures (
    tenant uuid not null,
    id uuid not null,
    -- 0 begun, 1 out of the log, 2 out of the database's files.
    stage smallint not null,
    -- The session to forget, or the marks of the secret. Neither, if the log has lost it already.
    session uuid,
    marks json,
    primary key (tenant, id)
);
alter table unfinished_erasures alter marks set statistics 0;

-- An earlier erasure may have been interrupted, and did not reach the rest of the home.
insert into unfinished_erasures (tenant, id, stage)
select tenant, gen_random_uuid(), 1 from tenants where is_local and last_erasure > 0;

-- An import looks here for the sessions that a renamed file may hold.
create index events_starting_sessions on events (tenant) where facts::text like '{"kind":"session_started"%';
