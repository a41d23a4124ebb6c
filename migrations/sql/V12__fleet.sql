-- Diagnostic snapshots that members' machines sent, for their organisations' admins. They name no
-- person and no device.

select set_config('search_path', format('%I, pg_temp', current_schema()), true);

create table fleet_snapshots (
    organisation uuid not null references organisations,
    install uuid not null,
    id uuid not null,
    -- Only the day, which is hard to match with what else a member did.
    received_on date not null default current_date,
    number bigint generated always as identity,
    envelope json not null,
    primary key (organisation, install, id)
);

create policy admins on fleet_snapshots for select
    using (organisation = any((select callers_organisations('admin'))::uuid[]));

create function file_snapshot(install uuid, id uuid, envelope json) returns void
language plpgsql security definer set search_path from current as $$
begin
    perform signed_in();
    insert into fleet_snapshots (organisation, install, id, envelope)
        select unnest(callers_organisations('member')), install, id, envelope on conflict do nothing;
end $$;
