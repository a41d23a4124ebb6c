-- What the log offers to SQL outside the event store, which never names the log's tables. The views
-- have no content and no hashes. The planner inlines them, so the tables' indexes and row-level
-- security apply.

create view log_events with (security_invoker) as
    select tenant, position, session, key, at, clock, line, facts from events;

create view log_streams with (security_invoker) as
    select tenant, stream, device, revision from streams;

-- The position of each log's newest event, and whether an erasure from another log is unfinished.
create view log_heads with (security_invoker) as
    select tenant, head, exists (select from owed_erasures o where o.tenant = t.tenant) has_pending_erasures
    from tenants t;

-- When each file that was read for a session had last been changed.
create view log_sources with (security_invoker) as
    select tenant, session, modified from cursors;

-- The events of one source that a device may act on: its own, and those that it took over with a
-- restored backup. Unlike `own_events`, which it replaces, it gives the version of the facts.
create function log_history(owner uuid, this_device uuid, wanted_source uuid)
    returns table ("position" bigint, schema smallint, facts json) language sql stable
begin atomic
    select e.position, e.schema, e.facts
    from streams s left join restored_devices r using (tenant, device), lateral (
        -- The offset keeps the planner to the index of streams.
        select position, schema, facts from events where (tenant, stream) = (s.tenant, s.stream) offset 0) e
    where (s.tenant, s.source) = (owner, wanted_source)
        -- The first test spares reading the streams of other devices at all.
        and (s.device = this_device or r.device is not null)
        and (s.device = this_device or e.position <= r.through);
end;

drop function own_events;
