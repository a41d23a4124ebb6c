-- The devices that had written to this database itself when it was restored from a backup, and the
-- position of the last that each wrote. This device goes on with their runs and schedules. What
-- arrives from them afterwards is synced history like any other.
create table restored_devices (
    tenant uuid not null,
    device uuid not null,
    through bigint not null,
    primary key (tenant, device)
);

-- The events of one source that a device may act on: its own, and those that it took over.
create function own_events(owner uuid, this_device uuid, wanted_source uuid)
returns table ("position" bigint, facts json) language sql stable
begin atomic
    select e.position, e.facts
    from streams s left join restored_devices r using (tenant, device), lateral (
        -- The offset keeps the planner to the index of streams.
        select position, facts from events where (tenant, stream) = (s.tenant, s.stream) offset 0) e
    where (s.tenant, s.source) = (owner, wanted_source)
        -- The first test spares reading the streams of other devices at all.
        and (s.device = this_device or r.device is not null)
        and (s.device = this_device or e.position <= r.through);
end;
