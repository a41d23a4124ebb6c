-- A secret that was recognised once is looked for everywhere.

-- It is computed again, with the new columns.
delete from secret_sightings;
alter table secret_sightings
    -- 0 recognised there, 1 known from elsewhere, 2 noted by Annals, which counts as no sighting.
    add found_by smallint not null default 0,
    -- The variable, field or option that it was given to.
    add name text;
create unique index secret_sightings_by_position on secret_sightings (tenant, position, secret);

-- The values to look for, by the session in which each was recognised, so that they go when it does.
create table secret_values (
    tenant uuid not null,
    session uuid not null,
    digest uuid not null,
    value bytea not null,
    secret text not null,
    kind text not null,
    masked text not null,
    -- The position in the log at which it became known; null if it was known already.
    learned_at bigint,
    -- Whether the log up to there has yet to be searched for it.
    is_pending boolean not null,
    primary key (tenant, session, digest)
);

-- Findings that the person took off the list. They are not events, and stay in this database: with a
-- secret's id, a team server could test guesses at a weak password.
create table dismissed_secrets (
    tenant uuid not null,
    secret text not null,
    primary key (tenant, secret)
);

alter table secret_sightings alter name set statistics 0;
alter table secret_values alter value set statistics 0, alter digest set statistics 0,
    alter secret set statistics 0, alter masked set statistics 0;
alter table dismissed_secrets alter secret set statistics 0;
