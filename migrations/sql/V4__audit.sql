-- Erasure of originals, and the read models of the audit.

create trigger append_only before truncate on originals execute function refuse_change();
create trigger erasure_only before update or delete on originals for each row
    when (not is_erasing(old.tenant)) execute function refuse_change();

-- Outcomes and deciders are numbered as in projections/src/audit/mod.rs.
create table audit_commands (
    tenant uuid not null,
    session uuid not null,
    at timestamptz not null,
    step bigint not null,
    -- The event that has the command.
    position bigint not null,
    prompt_step bigint,
    outcome smallint not null,
    decider smallint,
    -- By the default policy. A person's own is applied when queried.
    risky boolean not null,
    is_cut boolean not null,
    exit_code bigint,
    command text not null,
    programs text[] not null
);
create index audit_commands_by_session on audit_commands (tenant, session);
create index audit_commands_newest_first on audit_commands (tenant, at desc);

create table audit_files (
    tenant uuid not null,
    session uuid not null,
    at timestamptz not null,
    step bigint not null,
    prompt_step bigint,
    outcome smallint not null,
    decider smallint,
    access smallint not null,
    by_command boolean not null,
    -- Of the folder in which this session began; a sub-agent also has its parent's.
    outside boolean not null,
    sensitive text,
    path text not null
);
create index audit_files_by_session on audit_files (tenant, session);
create index audit_files_newest_first on audit_files (tenant, at desc);

create function is_outside(outside boolean, path text, project text) returns boolean language sql immutable
return outside and not coalesce(starts_with(path || '/', rtrim(project, '/') || '/'), false);

create table audit_prompts (
    tenant uuid not null,
    session uuid not null,
    step bigint not null,
    prompt text not null,
    primary key (tenant, session, step)
);

-- An event that holds a secret. The secret itself is not copied here.
create table secret_sightings (
    tenant uuid not null,
    session uuid not null,
    key uuid not null,
    position bigint not null,
    at timestamptz not null,
    secret text not null,
    kind text not null,
    masked text not null
);
create index secret_sightings_by_session on secret_sightings (tenant, session);
