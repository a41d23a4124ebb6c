-- The read model of diagnostics.

-- What a session did with one model on one branch, and how it went.
create table diagnostic_marks (
    tenant uuid not null,
    session uuid not null,
    first timestamptz not null,
    last timestamptz not null,
    launched boolean not null,
    model text not null,
    branch text not null,
    -- The tools and languages that the marks refer to.
    names text[] not null,
    -- Packed as in projections/src/diagnostics/mark.rs.
    marks bytea not null
);
create index diagnostic_marks_by_session on diagnostic_marks (tenant, session);

-- A step that is worth a look. Kinds are numbered as in projections/src/diagnostics/findings.rs.
create table diagnostic_findings (
    tenant uuid not null,
    session uuid not null,
    at timestamptz not null,
    step bigint not null,
    times integer not null,
    kind smallint not null,
    model text not null,
    branch text not null,
    subject text not null
);
create index diagnostic_findings_by_session on diagnostic_findings (tenant, session);

alter table diagnostic_marks
    alter model set statistics 0,
    alter branch set statistics 0,
    alter names set statistics 0,
    alter marks set statistics 0;
alter table diagnostic_findings
    alter model set statistics 0,
    alter branch set statistics 0,
    alter subject set statistics 0;
