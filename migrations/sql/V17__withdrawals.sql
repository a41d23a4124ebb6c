-- A member can withdraw on any of their devices what another has shared. Each machine learns of it
-- from the list of their changes, however long it was away.

select set_config('search_path', format('%I, pg_temp', current_schema()), true);

create table sharing_changes (
    person uuid not null references people,
    organisation uuid not null references organisations,
    -- Microseconds since 1970, so that numbers still rise after a backup has been restored.
    number bigint not null,
    -- The machine on which it was made. Null for a browser, or the server itself.
    installation uuid,
    -- Either a choice, as in domain/src/team/choices.rs, or the tags of what was withdrawn.
    choice jsonb,
    tags uuid[] not null,
    primary key (person, organisation, number)
);

-- The tag of the allowed workspace that let a card out. Teammates have no need of it.
create table card_workspaces (
    person uuid not null,
    organisation uuid not null,
    session uuid not null,
    workspace uuid not null,
    primary key (organisation, person, session),
    foreign key (organisation, person, session) references shared_sessions on delete cascade
);

create policy own on sharing_changes for select using (person = (select caller()));
create policy own on card_workspaces for select using (person = (select caller()));

-- The serving role may call none of these helpers.

-- The same as `tag` in sync/src/wire/overview.rs.
create function tag_of(member uuid, name text) returns uuid language sql stable
return encode(substr(sha256(convert_to(member::text || name, 'UTF8')), 1, 16), 'hex')::uuid;

create function calling_machine() returns uuid language plpgsql stable as $$
begin
    return (select installation from devices where device = (select calling_device()));
end $$;

-- The organisation is locked, so changes are numbered in the order in which they commit.
create function note_change(place uuid, member uuid, machine uuid, made jsonb, withdrawn uuid[])
returns void language plpgsql as $$
begin
    insert into sharing_changes
    select member, place, greatest((extract(epoch from now()) * 1000000)::bigint, max(number) + 1),
        machine, made, withdrawn
    from sharing_changes where person = member and organisation = place;
end $$;

-- A machine that was away while its owner left and joined again must not carry on as before.
create function note_leaving() returns trigger language plpgsql as $$
begin
    perform note_change(old.organisation, old.person, null, '{"access": "off"}', '{}');
    return null;
end $$;
create trigger leaving after delete on members for each row execute function note_leaving();

-- A member's own log has lost content. Until their machine sends cleaned ones, so do cards and copies.
create or replace function recall(member uuid, forgotten uuid[], touched uuid[]) returns void language plpgsql as $$
declare
    place uuid;
    tags uuid[];
begin
    for place in select organisation from members where person = member order by 1 loop
        perform from organisations where organisation = place for no key update;
        -- A machine that does not sync may still have the session.
        tags := array(select tag_of(member, session::text) from shared_sessions
            where organisation = place and person = member and session = any(forgotten));
        perform note_change(place, member, null, null, tags) where tags <> '{}';
        perform withdraw(place, member, forgotten);
        update shared_sessions set title = null, branch = null, digest = ''
            where organisation = place and person = member and session = any(touched);
        perform drop_copy(id) from grants
            where organisation = place and owner = member and copy is not null and parts && touched;
    end loop;
end $$;

-- What the serving role may do.

-- What is null stays as it is. A session with a null override goes back to following `new_access`.
create or replace function choose(place uuid, new_access text, new_titles boolean, one_session uuid, override text)
returns void language plpgsql security definer set search_path from current as $$
declare
    me uuid := signed_in();
    c choices;
begin
    perform role_in(place, 'member');
    if override not in ('off', 'metadata_only', 'full_replay') then perform refuse(400, 'There is no such access'); end if;
    insert into choices (organisation, person) values (place, me) on conflict do nothing;
    update choices set access = coalesce(new_access, access), titles = coalesce(new_titles, titles),
        overrides = case when one_session is null then overrides
            else jsonb_strip_nulls(overrides || jsonb_build_object(one_session, override)) end
        where organisation = place and person = me returning * into c;
    perform note_change(place, me, calling_machine(), jsonb_build_object(kind, value), '{}')
        from (values ('access', to_jsonb(new_access)), ('titles', to_jsonb(new_titles)),
            ('override', case when one_session is not null then jsonb_build_array(one_session, override) end)
        ) made (kind, value) where value is not null;

    perform withdraw(place, me, array(select session from shared_sessions
        where organisation = place and person = me and access_to(c, session) = 'off'));
    perform end_grant(id, 'withdrawn', me) from grants
        where organisation = place and owner = me and access_to(c, session) <> 'full_replay';
    update shared_sessions set access = 'metadata_only', digest = '' where organisation = place and person = me
        and access = 'full_replay' and access_to(c, session) = 'metadata_only';
    update shared_sessions set title = null, digest = ''
        where organisation = place and person = me and title is not null and not c.titles;
end $$;

-- Takes away the caller's cards whose workspace, project or session has one of the tags.
create function withdraw_tagged(place uuid, wanted uuid[]) returns void
language plpgsql security definer set search_path from current as $$
declare me uuid := signed_in();
begin
    perform role_in(place, 'member');
    perform note_change(place, me, calling_machine(), null, wanted);
    perform withdraw(place, me, array(
        select session from shared_sessions left join card_workspaces using (organisation, person, session),
            unnest(array[workspace, tag_of(me, project), tag_of(me, session::text)]) tag
        where organisation = place and person = me and tag in (select unnest(wanted))));
end $$;

drop function publish;
-- `heard` is the last change that the machine has applied. Cards that a later one withdrew stay out.
create function publish(place uuid, cards jsonb, withdrawn uuid[], heard bigint) returns void
language plpgsql security definer set search_path from current as $$
declare
    me uuid := signed_in();
    machine uuid := calling_machine();
    unheard uuid[];
    sent uuid[];
    c choices;
    since date;
begin
    perform role_in(place, 'member');
    if machine is null then perform refuse(403, 'Only a machine shares sessions'); end if;
    select * into c from choices where organisation = place and person = me;
    perform withdraw(place, me, withdrawn);
    unheard := array(select unnest(tags) from sharing_changes where person = me and organisation = place
        and number > heard and installation is distinct from machine);
    sent := array(
        select session from jsonb_to_recordset(cards) card (session uuid, project text, workspace uuid, access text)
        where access_to(c, session) <> 'off' and access in ('metadata_only', 'full_replay')
            and not array[workspace, tag_of(me, project), tag_of(me, session::text)] && unheard);
    select min(first_day) into since from shared_sessions
        where organisation = place and person = me and session = any(sent);

    with stored as (
        insert into shared_sessions
        select place, me, session, machine, digest,
            case access_to(c, session) when 'full_replay' then access else 'metadata_only' end,
            agent, case when c.titles then title end, project, branch, models, status, steps, started_at,
            updated_at, days, span.*
        from jsonb_populate_recordset(null::shared_sessions, cards) card,
            lateral (select min(day), max(day) from jsonb_to_recordset(card.days) d (day date)) span
        where session = any(sent)
        on conflict (organisation, person, session) do update set
            (installation, digest, access, agent, title, project, branch, models, status, steps, started_at,
                updated_at, days, first_day, last_day)
            = (machine, excluded.digest, excluded.access, excluded.agent, excluded.title, excluded.project,
                excluded.branch, excluded.models, excluded.status, excluded.steps, excluded.started_at,
                excluded.updated_at, excluded.days, excluded.first_day, excluded.last_day)
        returning first_day)
    select least(since, min(first_day)) into since from stored;
    delete from card_workspaces where organisation = place and person = me and session = any(sent);
    insert into card_workspaces
        select me, place, session, workspace from jsonb_to_recordset(cards) card (session uuid, workspace uuid)
        where session = any(sent) and workspace is not null;
    perform add_up(place, me, since) where since is not null;
end $$;

-- Unlike `approve_replay`, it makes no offer in place of a request that has ended.
create function approve_request(wanted uuid, hours integer) returns uuid
language plpgsql security definer set search_path from current as $$
declare g grants := callers_grant(wanted);
begin
    if g.owner <> caller() then perform refuse(403, 'Only the owner of a session approves a request for it'); end if;
    if g.state <> 'requested' then
        perform refuse(409, 'That request is no longer waiting: it was ' || g.state || '. Nothing was sent');
    end if;
    return approve_replay(g.organisation, g.session, g.reader, hours);
end $$;
