-- A session's rows are replaced in small parts, and only where they changed.

-- The lowest position whose entry is new or has changed; 0 if any may have.
alter table stale_sessions add since bigint not null default 0;

-- A key now leaves the table once it has its verdict.
alter table contested_keys add is_shared boolean not null default false;

-- The verdicts on the shared records of `holder` may change if `session`, which is the holder or the
-- session that it works for, names a parent or goes on until then.
create table verdict_dependencies (
    tenant uuid not null,
    session uuid not null,
    holder uuid not null,
    until timestamptz not null,
    primary key (tenant, session, holder)
);

alter table sessions
    -- New each time that the session is folded, so that a process can tell whether another has since.
    add fold_id uuid,
    add launched boolean not null default false;

alter table usage_rollups add part bigint not null default 0;
alter table diagnostic_marks add part bigint not null default 0, drop launched;

drop index usage_by_session, diagnostic_marks_by_session, audit_commands_by_session, audit_files_by_session;
create index usage_by_session on usage_rollups (tenant, session, part);
create index diagnostic_marks_by_session on diagnostic_marks (tenant, session, part);
create index audit_commands_by_session on audit_commands (tenant, session, step);
create index audit_files_by_session on audit_files (tenant, session, step);

-- Pages are computed again, with 64 steps each.
delete from timeline_pages;
create or replace view v1_steps with (security_invoker) as
select p.session, p.page * 64::bigint + s.number step, placed.at,
    facts.json ->> 'kind' kind, facts.json ->> 'name' tool, facts.json ->> 'call' call,
    facts.json ->> 'outcome' outcome, s.standing = 1 inherited,
    content.json ->> 'subject' subject, content.json ->> 'text' as text,
    (content.json -> 'input')::jsonb input, content.json -> 'whole' is not null is_preview,
    content.json is null or content.json -> 'withheld' is not null erased
from timeline_pages p,
    unnest(p.positions, p.stand_ins, p.standings) with ordinality s (position, stand_in, standing, number)
    join events placed on placed.position = s.position
    join events worded on worded.position = coalesce(s.stand_in, s.position)
    left join events cleaned on (cleaned.tenant, cleaned.position) = (worded.tenant, worded.replaced_by),
    lateral (select readable_json(case
        when worded.facts::text like '{"kind":"output_spilled"%' then placed.facts else worded.facts end::text)) facts (json),
    lateral (select readable_json(convert_from(coalesce(worded.content, cleaned.content), 'UTF8'))) content (json)
where placed.tenant = p.tenant and worded.tenant = p.tenant;
