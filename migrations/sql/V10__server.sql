-- The team server: people, organisations and devices. Empty on a person's own machine.
--
-- The serving role reads through the policies here and changes things through the functions marked
-- `security definer`, which find the caller from the token that the transaction presents.
-- sync/src/server/confine.sql turns the policies on, and grants that role no more than this.

-- What `from current` pins below. Temporary tables come last, so that none can stand in for ours.
select set_config('search_path', format('%I, pg_temp', current_schema()), true);

-- What its processes must agree on.
create table server_settings (
    name text primary key,
    value text not null
);

-- A person's id is the tenant of their synced history.
create table people (
    person uuid primary key,
    email text not null unique,
    name text not null
);

create table organisations (
    organisation uuid primary key default gen_random_uuid(),
    name text not null,
    -- The position and link of its newest event.
    head bigint not null default 0,
    link bytea not null default ''
);
create unique index organisations_by_name on organisations (lower(name));

create table members (
    organisation uuid not null references organisations,
    person uuid not null references people,
    role text not null check (role in ('owner', 'admin', 'member')),
    joined_at timestamptz not null default now(),
    primary key (organisation, person)
);
create index members_by_person on members (person);

-- An organisation's own log, a hash chain that is appended to here and not in Rust, so that no
-- change can be made without its event.
create table organisation_events (
    organisation uuid not null references organisations,
    position bigint not null,
    at timestamptz not null,
    kind text not null,
    -- Addresses, which still mean something once a person has left. No actor is the operator, or time.
    actor text,
    subject text,
    details jsonb not null,
    -- Who may see it; every member if null.
    parties uuid[],
    link bytea not null,
    primary key (organisation, position)
);
create index organisation_events_by_kind on organisation_events (organisation, kind, at);
create trigger append_only before update or delete or truncate on organisation_events
    execute function refuse_change();

-- Of every secret below, only its SHA-256 is stored.

create table invites (
    invite uuid primary key default gen_random_uuid(),
    organisation uuid not null references organisations,
    hash bytea not null unique,
    role text not null check (role in ('owner', 'admin', 'member')),
    -- The only address that may use it.
    email text,
    uses integer not null default 0,
    max_uses integer not null,
    -- Null for the operator's.
    created_by uuid,
    created_at timestamptz not null default now(),
    expires_at timestamptz not null,
    revoked_at timestamptz
);
create index invites_by_organisation on invites (organisation);

-- A sign-in under way: first a link, then, once that is opened, a code.
create table sign_ins (
    hash bytea primary key,
    is_code boolean not null,
    -- Nothing proved the address, so it must not open an account that has been made since.
    is_for_newcomer boolean not null default false,
    email text not null,
    name text not null default '',
    invite uuid references invites,
    -- PKCE's. A link that is handed over gets these from whoever opens it.
    challenge text,
    callback text,
    -- The device that asked for it, if one did.
    issued_by uuid,
    expires_at timestamptz not null
);
create index sign_ins_by_email on sign_ins (email);

create table devices (
    device uuid primary key default gen_random_uuid(),
    person uuid not null references people,
    hash bytea not null unique,
    name text not null,
    -- The id under which a machine records, and its key. Null for a browser.
    installation uuid,
    public_key text,
    created_at timestamptz not null default now(),
    seen_at timestamptz not null default now(),
    expires_at timestamptz,
    revoked_at timestamptz
);
create index devices_by_person on devices (person);

-- Each machine's last seal of each day, and any that showed its history to have been rewritten.
create table seals (
    person uuid not null references people,
    installation uuid not null,
    received_at timestamptz not null default now(),
    -- As `annals seal` prints it.
    seal text not null,
    fault text,
    primary key (person, installation, received_at)
);

-- The server turns the state into an HTTP status.
create function refuse(status integer, reason text) returns void language plpgsql as $$
begin
    raise exception '%', reason using errcode = 'AN' || status;
end $$;

-- Null unless the token is that of a live device of someone who belongs somewhere.
create function calling_device() returns uuid
language plpgsql stable security definer set search_path from current as $$
begin
    return (select device from devices d
        where hash = sha256(convert_to(current_setting('annals.token', true), 'UTF8'))
            and revoked_at is null and (expires_at is null or expires_at > now())
            and exists (select from members m where m.person = d.person));
end $$;

create function caller() returns uuid
language plpgsql stable security definer set search_path from current as $$
begin
    return (select person from devices where device = (select calling_device()));
end $$;

create function rank_of(role text) returns integer language sql immutable
return array_position(array['member', 'admin', 'owner'], role);

-- Those in which the caller is at least `lowest`.
create function callers_organisations(lowest text) returns uuid[]
language plpgsql stable security definer set search_path from current as $$
begin
    return array(select organisation from members
        where person = (select caller()) and rank_of(role) >= rank_of(lowest));
end $$;

create policy fellows on people for select using (person in (select person from members));
create policy own on organisations for select
    using (organisation = any((select callers_organisations('member'))::uuid[]));
create policy fellows on members for select
    using (organisation = any((select callers_organisations('member'))::uuid[]));
create policy concerned on organisation_events for select
    using (organisation = any((select callers_organisations('member'))::uuid[])
        and (parties is null or (select caller()) = any(parties)));
create policy admins on invites for select
    using (organisation = any((select callers_organisations('admin'))::uuid[]));
create policy own on devices for select using (person = (select caller()));
create policy own on seals for select using (person = (select caller()));

-- The serving role may call none of these helpers.

create function event_link(previous bytea, e organisation_events) returns bytea language sql stable
return sha256(previous || convert_to(jsonb_build_array(e.organisation, e.position,
    extract(epoch from e.at), e.kind, e.actor, e.subject, e.details, e.parties)::text, 'UTF8'));

create function note_event(
    place uuid, kind text, actor uuid, subject uuid, details jsonb, parties uuid[] default null)
returns void language plpgsql as $$
declare
    log organisations;
    e organisation_events;
begin
    select * into log from organisations where organisation = place for no key update;
    e := row(place, log.head + 1, now(), kind, (select email from people where person = actor),
        (select email from people where person = subject), jsonb_strip_nulls(details), parties, '');
    e.link := event_link(log.link, e);
    insert into organisation_events select e.*;
    update organisations set head = e.position, link = e.link where organisation = place;
end $$;

create function signed_in() returns uuid language plpgsql as $$
declare me uuid := caller();
begin
    if me is null then perform refuse(401, 'You are not signed in. Sign in again'); end if;
    return me;
end $$;

-- The caller's role. Changes to one organisation take turns from here on.
create function role_in(place uuid, lowest text) returns text language plpgsql as $$
declare
    me uuid := signed_in();
    held text;
begin
    perform from organisations where organisation = place
        and exists (select from members where organisation = place and person = me) for no key update;
    select role into held from members where organisation = place and person = me;
    if held is null then perform refuse(404, 'You belong to no such organisation'); end if;
    if rank_of(held) < rank_of(lowest) then
        perform refuse(403, 'That takes an ' || lowest || '. Ask one to do it');
    end if;
    return held;
end $$;

-- An admin manages members; only an owner manages admins and owners.
create function require_say_over(place uuid, role text) returns void language plpgsql as $$
begin
    perform role_in(place, case role when 'member' then 'admin' else 'owner' end);
end $$;

create function usable_invite(wanted uuid, address text) returns invites language plpgsql as $$
declare i invites;
begin
    perform from organisations where organisation = (select organisation from invites where invite = wanted)
        for no key update;
    select * into i from invites where invite = wanted;
    if i.invite is null then
        perform refuse(404, 'There is no such invite. Check that the link was copied whole');
    elsif i.revoked_at is not null or exists (
        select from organisation_events where organisation = i.organisation and kind = 'member_removed'
            and at >= i.created_at and subject = address) then
        perform refuse(410, 'This invite was revoked. Ask an admin for another');
    elsif i.expires_at <= now() then
        perform refuse(410, 'This invite has expired. Ask an admin for another');
    elsif i.uses >= i.max_uses then
        perform refuse(410, 'This invite has been used up. Ask an admin for another');
    elsif i.email <> address then
        perform refuse(403, 'This invite is for another address. Give the one that it was made for');
    end if;
    return i;
end $$;

create function admit(wanted uuid, newcomer uuid) returns uuid language plpgsql as $$
declare i invites := usable_invite(wanted, (select email from people where person = newcomer));
begin
    insert into members (organisation, person, role) values (i.organisation, newcomer, i.role)
        on conflict do nothing;
    if found then
        update invites set uses = uses + 1 where invite = wanted;
        -- Each start of a server without an owner printed one, perhaps into a log.
        update invites set revoked_at = now() where organisation = i.organisation
            and created_by is null and i.created_by is null and uses = 0;
        perform note_event(i.organisation, 'member_joined', newcomer, newcomer,
            jsonb_build_object('role', i.role, 'invite', wanted));
    end if;
    return i.organisation;
end $$;

create function add_invite(
    place uuid, inviter uuid, secret_hash bytea, given_role text, address text, times integer, hours integer)
returns uuid language plpgsql as $$
declare made uuid;
begin
    if times not between 1 and 10000 or hours not between 1 and 24 * 366 then
        perform refuse(400, 'An invite serves 1 to 10,000 people, for an hour to a year');
    end if;
    insert into invites (organisation, hash, role, email, max_uses, created_by, expires_at)
        values (place, secret_hash, given_role, address, times, inviter, now() + hours * interval '1 hour')
        returning invite into made;
    perform note_event(place, 'invite_created', inviter, null,
        jsonb_build_object('invite', made, 'role', given_role, 'uses', times));
    return made;
end $$;

-- The role of someone who is about to lose it.
create function role_at_stake(place uuid, whom uuid) returns text language plpgsql as $$
declare held text := (select role from members where organisation = place and person = whom);
begin
    if held is null then perform refuse(404, 'That is not a member'); end if;
    if whom <> caller() then perform require_say_over(place, held); end if;
    if held = 'owner' and not exists (
        select from members where organisation = place and role = 'owner' and person <> whom) then
        perform refuse(409, 'An organisation needs an owner. Make someone else one first');
    end if;
    -- What they handed out must not outlast their right to.
    update invites set revoked_at = now()
        where organisation = place and created_by = whom and revoked_at is null and uses < max_uses;
    return held;
end $$;

-- What the serving role may do.

create function note_seen() returns void
language plpgsql security definer set search_path from current as $$
begin
    update devices set seen_at = now() where device = (select calling_device());
end $$;

create function link_device(secret_hash bytea) returns void
language plpgsql security definer set search_path from current as $$
declare me uuid := signed_in();
begin
    insert into sign_ins (hash, is_code, email, issued_by, expires_at)
        select secret_hash, false, email, calling_device(), now() + interval '15 minutes'
        from people where person = me;
end $$;

create function revoke_device(wanted uuid) returns void
language plpgsql security definer set search_path from current as $$
declare me uuid := signed_in();
begin
    update devices set revoked_at = coalesce(revoked_at, now()) where device = wanted and person = me;
    if not found then perform refuse(404, 'You have no such device'); end if;
    delete from sign_ins where issued_by = wanted;
end $$;

create function create_invite(
    place uuid, secret_hash bytea, given_role text, address text, times integer, hours integer)
returns uuid language plpgsql security definer set search_path from current as $$
begin
    perform require_say_over(place, given_role);
    return add_invite(place, caller(), secret_hash, given_role, address, times, hours);
end $$;

create function revoke_invite(place uuid, wanted uuid) returns void
language plpgsql security definer set search_path from current as $$
begin
    perform role_in(place, 'admin');
    update invites set revoked_at = coalesce(revoked_at, now()) where organisation = place and invite = wanted;
    if not found then perform refuse(404, 'There is no such invite'); end if;
    perform note_event(place, 'invite_revoked', caller(), null, jsonb_build_object('invite', wanted));
end $$;

-- It takes the secret, not its hash, which admins can read.
create function accept_invite(secret text) returns uuid
language plpgsql security definer set search_path from current as $$
declare me uuid := signed_in();
begin
    return admit((select invite from invites where hash = sha256(convert_to(secret, 'UTF8'))), me);
end $$;

create function set_role(place uuid, whom uuid, new_role text) returns void
language plpgsql security definer set search_path from current as $$
declare
    me uuid := signed_in();
    held text;
begin
    perform require_say_over(place, new_role);
    held := (select role from members where organisation = place and person = whom);
    if held = new_role then return; end if;
    if held is null or rank_of(new_role) < rank_of(held) then perform role_at_stake(place, whom); end if;
    update members set role = new_role where organisation = place and person = whom;
    perform note_event(place, 'role_changed', me, whom, jsonb_build_object('role', new_role));
end $$;

create function remove_member(place uuid, whom uuid) returns void
language plpgsql security definer set search_path from current as $$
declare me uuid := signed_in();
begin
    perform role_in(place, 'member');
    perform role_at_stake(place, whom);
    perform end_grant(id, 'withdrawn', me) from grants where organisation = place and whom in (owner, reader);
    delete from members where organisation = place and person = whom;
    if not exists (select from members where person = whom) then
        update devices set revoked_at = now() where person = whom and revoked_at is null;
        delete from sign_ins where email = (select email from people where person = whom);
    end if;
    perform note_event(place, case whom when me then 'member_left' else 'member_removed' end, me, whom, '{}');
end $$;
