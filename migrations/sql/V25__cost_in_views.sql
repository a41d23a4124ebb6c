-- Cost and status in the views.

-- A copy of the price table's entries for the recorded models. Rates are in picodollars.
create table model_prices (
    tenant uuid not null,
    model text not null,
    -- Of the prices that apply to a call, that with the highest rank is charged.
    rank integer not null,
    since date not null,
    band smallint not null,
    fast boolean not null,
    -- The part of each day, in UTC. It may pass midnight.
    starts time not null,
    ends time not null,
    input bigint not null,
    output bigint not null,
    cache_read bigint not null,
    cache_write bigint not null,
    cache_write_1h bigint not null,
    web_search bigint not null,
    primary key (tenant, model, rank)
);
alter table model_prices alter model set statistics 0;

-- Each quarter hour of a roll-up, priced as in domain/src/pricing/table.rs.
create view priced_usage with (security_invoker) as
select u.tenant, u.session, u.model, u.branch, n.*,
    n.input + n.output + n.cache_read + n.cache_write + n.web_searches > 0 is_used,
    (select case when p.fast = u.fast then trim_scale(0.000000000001 * (
            n.input * p.input + n.output * p.output + n.cache_read * p.cache_read
            + greatest(n.cache_write - n.cache_write_1h, 0) * p.cache_write
            + least(n.cache_write, n.cache_write_1h) * p.cache_write_1h + n.web_searches * p.web_search)) end
        from model_prices p, lateral (select n.quarter_hour at time zone 'UTC') utc (at)
        where (p.tenant, p.model) = (u.tenant, u.model) and p.since <= utc.at::date and p.band <= n.band
            and (u.fast or not p.fast)
            and (p.starts <= p.ends) = (utc.at::time >= least(p.starts, p.ends) and utc.at::time < greatest(p.starts, p.ends))
        order by p.rank desc limit 1) cost_usd
from usage_rollups u, generate_series(0, length(quarters) / (12 * 8) - 1) q, lateral (
    select to_timestamp(packed_number(quarters, q, 0)) quarter_hour, packed_number(quarters, q, 1) band,
        packed_number(quarters, q, 2) model_calls, packed_number(quarters, q, 3) prompts,
        packed_number(quarters, q, 4) tool_calls, packed_number(quarters, q, 5) certainty,
        packed_number(quarters, q, 6) input, packed_number(quarters, q, 7) output,
        packed_number(quarters, q, 8) cache_read, packed_number(quarters, q, 9) cache_write,
        packed_number(quarters, q, 10) cache_write_1h, packed_number(quarters, q, 11) web_searches
    -- The offset has each number unpacked once, and not wherever it is used.
    offset 0) n;

create or replace view v1_usage with (security_invoker) as
select session, quarter_hour, nullif(model, '') model, nullif(branch, '') branch, model_calls, prompts,
    tool_calls, input, output, cache_read, cache_write, case when is_used then cost_usd end cost_usd
from priced_usage;

-- The status is as in projections/src/sessions/status.rs, and activities are numbered as in cards.rs.
create or replace view v1_sessions with (security_invoker) as
select session, source_id, agent, agent_version, title, project, folder, branches, models, parent,
    (array['continuation', 'fork', 'sub_agent'])[relation + 1] relation,
    starred, archived, forgotten, steps, started_at, updated_at,
    case when waits then 'waiting'
        when activity in (1, 2) and abs(extract(epoch from now() - updated_at)) < 600 then 'running'
        else (array['empty', 'interrupted', 'completed', 'completed', 'interrupted', 'failed', 'running'])[activity + 1]
    end status,
    case when waits then waiting_for end waiting_for,
    (select case when bool_or(is_used and cost_usd is null) then null
            when bool_or(is_used) then sum(cost_usd)
            when coalesce(max(certainty), 0) = 0 then 0 end
        from priced_usage u where (u.tenant, u.session) = (s.tenant, s.session)) cost_usd,
    (with recursive family (session) as (
            select s.session
            union
            select c.session from family f join sessions c on (c.tenant, c.parent, c.relation) = (s.tenant, f.session, 2))
        select case when bool_or(is_used and cost_usd is null) then null
            when bool_or(is_used) then sum(cost_usd)
            when coalesce(max(certainty), 0) = 0 then 0 end
        from priced_usage u where u.tenant = s.tenant and u.session = any(array(table family))) total_cost_usd
from sessions s, lateral (select waiting_for is not null and coalesce(waiting_until > now(), true)) w (waits);
