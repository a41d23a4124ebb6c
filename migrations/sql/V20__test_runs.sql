-- A command whose output has a test runner's summary.
create table test_runs (
    tenant uuid not null,
    session uuid not null,
    -- The step of the command.
    step bigint not null,
    -- The event that has its result.
    position bigint not null,
    passed boolean not null
);
create index test_runs_by_step on test_runs (tenant, session, step);

-- The kind of scratch folder that the file is in. Such a file is not marked as outside.
alter table audit_files add scratch text;
alter table audit_files alter scratch set statistics 0;
