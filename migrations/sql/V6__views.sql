-- Views for people's own queries. Their names and columns stay, whatever becomes of the tables
-- under them; docs/sql.md describes them.

create view v1_sessions with (security_invoker) as
select session, source_id, agent, agent_version, title, project, folder, branches, models, parent,
    (array['continuation', 'fork', 'sub_agent'])[relation + 1] relation,
    starred, archived, forgotten, steps, started_at, updated_at
from sessions;

-- One `\u0000` would make every JSON operator fail, so it becomes U+FFFD.
create function readable_json(written text) returns json language sql immutable strict
return regexp_replace(written, '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g')::json;

create view v1_steps with (security_invoker) as
select p.session, p.page * 256::bigint + s.number step, placed.at,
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

create view v1_commands with (security_invoker) as
select a.session, a.step, a.at, a.command, a.is_cut, a.programs, a.risky,
    (array['ok', 'failed', 'refused', 'interrupted', 'unknown'])[a.outcome + 1] outcome, a.exit_code,
    (array['person', 'rule'])[a.decider + 1] decided_by, a.prompt_step, p.prompt
from audit_commands a
left join audit_prompts p on (p.tenant, p.session, p.step) = (a.tenant, a.session, a.prompt_step);

create view v1_files with (security_invoker) as
select a.session, a.step, a.at, a.path, (array['read', 'write', 'create', 'delete'])[a.access + 1] access,
    a.by_command, is_outside(a.outside, a.path, s.project) outside_workspace, a.sensitive,
    (array['ok', 'failed', 'refused', 'interrupted', 'unknown'])[a.outcome + 1] outcome,
    (array['person', 'rule'])[a.decider + 1] decided_by, a.prompt_step, p.prompt
from audit_files a join sessions s using (tenant, session)
left join audit_prompts p on (p.tenant, p.session, p.step) = (a.tenant, a.session, a.prompt_step);

create view v1_secrets with (security_invoker) as
select distinct session, at, secret id, kind, masked from secret_sightings;

-- Little-endian number `field` of quarter `quarter`, as in projections/src/usage/quarter.rs.
create function packed_number(quarters bytea, quarter integer, field integer) returns numeric
language sql immutable strict
return (select trunc(sum(get_byte(quarters, (quarter * 12 + field) * 8 + place) * 256::numeric ^ place))
    from generate_series(0, 7) place);

create view v1_usage with (security_invoker) as
select session, to_timestamp(packed_number(quarters, q, 0)) quarter_hour, nullif(model, '') model,
    nullif(branch, '') branch, packed_number(quarters, q, 2) model_calls,
    packed_number(quarters, q, 3) prompts, packed_number(quarters, q, 4) tool_calls,
    packed_number(quarters, q, 6) input, packed_number(quarters, q, 7) output,
    packed_number(quarters, q, 8) cache_read, packed_number(quarters, q, 9) cache_write
from usage_rollups, generate_series(0, length(quarters) / (12 * 8) - 1) q;
