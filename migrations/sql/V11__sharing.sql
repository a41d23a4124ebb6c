-- What members share with an organisation: cards of sessions, and copies for one reader at a time.
-- A member's machine decides what leaves it. These rules only ever take more away.

select set_config('search_path', format('%I, pg_temp', current_schema()), true);

-- What a member last chose, on any of their machines. None of those shares more.
create table choices (
    organisation uuid not null,
    person uuid not null,
    access text not null default 'off' check (access in ('off', 'metadata_only', 'full_replay')),
    titles boolean not null default true,
    -- Access by session.
    overrides jsonb not null default '{}',
    primary key (organisation, person),
    foreign key (organisation, person) references members on delete cascade
);

create table shared_sessions (
    organisation uuid not null,
    person uuid not null,
    session uuid not null,
    -- The machine that sent it, and a digest by which it knows what it sent.
    installation uuid not null,
    digest text not null,
    access text not null,
    agent text not null,
    title text,
    project text not null,
    branch text,
    models text[] not null,
    status text not null,
    steps bigint not null,
    started_at timestamptz not null,
    updated_at timestamptz not null,
    -- By day and model, as in sync/src/wire/sharing.rs.
    days jsonb not null,
    first_day date,
    last_day date,
    primary key (organisation, person, session),
    foreign key (organisation, person) references members on delete cascade
);
create index shared_sessions_newest_first on shared_sessions (organisation, updated_at desc, session desc);

-- The cards' days added up, by day and again by month, so that no report reads many rows.
create table shared_totals (
    organisation uuid not null,
    person uuid not null,
    is_month boolean not null,
    period date not null,
    project text collate "C" not null,
    model text collate "C" not null,
    sessions bigint not null,
    prompts bigint not null,
    tool_calls bigint not null,
    input bigint not null,
    output bigint not null,
    cache_read bigint not null,
    cache_write bigint not null,
    risky_commands bigint not null,
    cost_usd float8 not null,
    is_partial boolean not null,
    foreign key (organisation, person) references members on delete cascade
);
create index shared_totals_by_period on shared_totals (organisation, is_month, period);
create index shared_totals_by_person on shared_totals (organisation, person, period);

-- A request for a replay or an offer of one, and what became of it.
create table grants (
    id uuid primary key default gen_random_uuid(),
    organisation uuid not null references organisations,
    owner uuid not null references people,
    reader uuid not null references people check (reader <> owner),
    session uuid not null,
    note text not null default '',
    was_requested boolean not null,
    -- Approved: the copy is not here yet, or is being replaced. Granted: it can be read.
    state text not null check (state in (
        'requested', 'approved', 'granted', 'denied', 'revoked', 'expired', 'withdrawn', 'replaced')),
    -- The tenant that holds the copy.
    copy uuid unique,
    -- The owner's sessions in it, and the id that the first has there.
    parts uuid[],
    replay uuid,
    -- The owner's signed statement of what the copy holds.
    certificate json,
    created_at timestamptz not null default now(),
    expires_at timestamptz,
    viewed_at timestamptz
);
create index grants_by_owner on grants (owner, session);
create index grants_by_reader on grants (reader);
create index grants_by_expiry on grants (expires_at) where state in ('approved', 'granted');

-- Copies that nobody can read any more, until the server has removed them.
create table dropped_copies (
    copy uuid primary key,
    dropped_at timestamptz not null default now(),
    -- 0 to be removed, 1 removed, 2 to be looked for once more.
    removals smallint not null default 0
);

-- The caller's own log, and the copies that they were given or gave.
create function readable_tenants() returns uuid[]
language plpgsql stable security definer set search_path from current as $$
declare me uuid := caller();
begin
    return array(select me where me is not null union all
        select copy from grants where (reader = me or owner = me) and state = 'granted'
            and (expires_at is null or expires_at > now()));
end $$;

create policy own on choices for select using (person = (select caller()));
create policy members on shared_sessions for select
    using (organisation = any((select callers_organisations('member'))::uuid[]));
create policy members on shared_totals for select
    using (organisation = any((select callers_organisations('member'))::uuid[]));
create policy parties on grants for select using ((select caller()) in (owner, reader)
    and organisation = any((select callers_organisations('member'))::uuid[]));

-- The serving role may call none of these helpers.

create function access_to(c choices, session uuid) returns text language sql stable
return coalesce(c.overrides ->> session::text, c.access, 'off');

create function note_grant(g grants, kind text, actor uuid) returns void language plpgsql as $$
begin
    perform note_event(g.organisation, kind, actor, case actor when g.reader then g.owner else g.reader end,
        jsonb_build_object('grant', g.id, 'session', g.session, 'owner', g.owner, 'expires_at', g.expires_at),
        array[g.owner, g.reader]);
end $$;

create function drop_copy(wanted uuid) returns void language plpgsql as $$
declare dropped uuid := (select copy from grants where id = wanted for update);
begin
    insert into dropped_copies select dropped where dropped is not null;
    update grants set copy = null, certificate = null, state = 'approved' where id = wanted;
end $$;

create function end_grant(wanted uuid, ending text, actor uuid) returns void language plpgsql as $$
declare g grants;
begin
    perform from organisations where organisation = (select organisation from grants where id = wanted)
        for no key update;
    select * into g from grants where id = wanted and state in ('requested', 'approved', 'granted');
    if found then
        perform drop_copy(wanted);
        update grants set state = ending where id = wanted;
        perform note_grant(g, 'replay_' || ending, actor);
    end if;
end $$;

-- Computes a member's totals again, from the month of `since` on.
create function add_up(place uuid, member uuid, since date) returns void language plpgsql as $$
declare month date := date_trunc('month', since::timestamp);
begin
    delete from shared_totals where organisation = place and person = member and period >= month;
    insert into shared_totals
    select place, member, is_month, period, project, model, sum(sessions), sum(prompts), sum(tool_calls),
        sum(input), sum(output), sum(cache_read), sum(cache_write), sum(risky_commands), sum(cost_usd),
        bool_or(is_partial)
    from shared_sessions s,
        jsonb_to_recordset(s.days) d (day date, model text, sessions bigint, prompts bigint, tool_calls bigint,
            input bigint, output bigint, cache_read bigint, cache_write bigint, risky_commands bigint,
            cost_usd float8, is_partial boolean),
        lateral (values (false, day), (true, date_trunc('month', day::timestamp)::date)) p (is_month, period)
    where organisation = place and person = member and last_day >= month and day >= month
    group by is_month, period, project, model;
end $$;

-- Takes cards away, with their totals, requests and copies.
create function withdraw(place uuid, member uuid, gone uuid[]) returns void language plpgsql as $$
declare since date;
begin
    perform end_grant(id, 'withdrawn', member) from grants
        where organisation = place and owner = member and session = any(gone);
    with deleted as (
        delete from shared_sessions where organisation = place and person = member and session = any(gone)
        returning first_day)
    select min(first_day) into since from deleted;
    perform add_up(place, member, since) where since is not null;
end $$;

-- A member's own log has lost content. Until their machine sends cleaned ones, so do cards and copies.
create function recall(member uuid, forgotten uuid[], touched uuid[]) returns void language plpgsql as $$
declare place uuid;
begin
    for place in select organisation from members where person = member order by 1 loop
        perform from organisations where organisation = place for no key update;
        perform withdraw(place, member, forgotten);
        update shared_sessions set title = null, branch = null, digest = ''
            where organisation = place and person = member and session = any(touched);
        perform drop_copy(id) from grants
            where organisation = place and owner = member and copy is not null and parts && touched;
    end loop;
end $$;

-- One that the caller is a party to.
create function callers_grant(wanted uuid) returns grants language plpgsql as $$
declare
    me uuid := signed_in();
    g grants;
begin
    select * into g from grants where id = wanted and me in (owner, reader);
    if not found then perform refuse(404, 'You have no such request or grant'); end if;
    perform role_in(g.organisation, 'member');
    select * into g from grants where id = wanted;
    return g;
end $$;

create function require_replayable(place uuid, member uuid, wanted uuid) returns void language plpgsql as $$
declare level text := (
    select access from shared_sessions where organisation = place and person = member and session = wanted);
begin
    if level is null then perform refuse(404, 'That session is not shared with this organisation'); end if;
    if level <> 'full_replay' then
        perform refuse(403, 'Its owner shares only that session''s figures, so it has no replay');
    end if;
end $$;

-- What the serving role may do.

-- What is null stays as it is. A session with a null override goes back to following `new_access`.
create function choose(place uuid, new_access text, new_titles boolean, one_session uuid, override text)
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

    perform withdraw(place, me, array(select session from shared_sessions
        where organisation = place and person = me and access_to(c, session) = 'off'));
    perform end_grant(id, 'withdrawn', me) from grants
        where organisation = place and owner = me and access_to(c, session) <> 'full_replay';
    update shared_sessions set access = 'metadata_only', digest = '' where organisation = place and person = me
        and access = 'full_replay' and access_to(c, session) = 'metadata_only';
    update shared_sessions set title = null, digest = ''
        where organisation = place and person = me and title is not null and not c.titles;
end $$;

create function publish(place uuid, cards jsonb, withdrawn uuid[]) returns void
language plpgsql security definer set search_path from current as $$
declare
    me uuid := signed_in();
    machine uuid := (select installation from devices where device = (select calling_device()));
    sent uuid[] := array(select (card ->> 'session')::uuid from jsonb_array_elements(cards) card);
    c choices;
    since date;
begin
    perform role_in(place, 'member');
    if machine is null then perform refuse(403, 'Only a machine shares sessions'); end if;
    select * into c from choices where organisation = place and person = me;
    perform withdraw(place, me, withdrawn);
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
        where access_to(c, session) <> 'off' and access in ('metadata_only', 'full_replay')
        on conflict (organisation, person, session) do update set
            (installation, digest, access, agent, title, project, branch, models, status, steps, started_at,
                updated_at, days, first_day, last_day)
            = (machine, excluded.digest, excluded.access, excluded.agent, excluded.title, excluded.project,
                excluded.branch, excluded.models, excluded.status, excluded.steps, excluded.started_at,
                excluded.updated_at, excluded.days, excluded.first_day, excluded.last_day)
        returning first_day)
    select least(since, min(first_day)) into since from stored;
    perform add_up(place, me, since) where since is not null;
end $$;

create function request_replay(place uuid, whose uuid, wanted uuid, reason text) returns uuid
language plpgsql security definer set search_path from current as $$
declare
    me uuid := signed_in();
    g grants;
begin
    perform role_in(place, 'member');
    if whose = me then perform refuse(400, 'That session is your own'); end if;
    perform require_replayable(place, whose, wanted);
    select * into g from grants where organisation = place and owner = whose and reader = me
        and session = wanted and state = 'requested';
    if not found then
        insert into grants (organisation, owner, reader, session, note, was_requested, state)
            values (place, whose, me, wanted, left(reason, 500), true, 'requested') returning * into g;
        perform note_grant(g, 'replay_requested', me);
    end if;
    return g.id;
end $$;

-- Approves a request, or if there is none makes an offer. Nobody can name an owner other than
-- themselves. The copy is uploaded next.
create function approve_replay(place uuid, wanted uuid, for_whom uuid, hours integer) returns uuid
language plpgsql security definer set search_path from current as $$
declare
    me uuid := signed_in();
    g grants;
begin
    perform role_in(place, 'member');
    perform require_replayable(place, me, wanted);
    if for_whom = me or not exists (select from members where organisation = place and person = for_whom) then
        perform refuse(404, 'That is not a fellow member');
    end if;
    if hours not between 1 and 24 * 3660 then perform refuse(400, 'A grant lasts from an hour to ten years, or for good'); end if;
    select * into g from grants where organisation = place and owner = me and reader = for_whom
        and session = wanted and state = 'requested';
    if not found then
        insert into grants (organisation, owner, reader, session, was_requested, state)
            values (place, me, for_whom, wanted, false, 'approved') returning * into g;
    end if;
    perform end_grant(id, 'replaced', me) from grants
        where organisation = place and owner = me and reader = for_whom and session = wanted and id <> g.id;
    update grants set state = 'approved', expires_at = now() + hours * interval '1 hour'
        where id = g.id returning * into g;
    perform note_grant(g, case when g.was_requested then 'replay_approved' else 'replay_offered' end, me);
    return g.id;
end $$;

-- Drops any earlier copy, and returns the tenant for a new one, which holds `sessions`.
create function begin_copy(wanted uuid, sessions uuid[]) returns uuid
language plpgsql security definer set search_path from current as $$
declare
    g grants := callers_grant(wanted);
    made uuid := gen_random_uuid();
begin
    if g.owner <> caller() or g.state not in ('approved', 'granted') or g.expires_at <= now() then
        perform refuse(403, 'A replay is uploaded only by its owner, and only while it is approved');
    end if;
    perform drop_copy(wanted);
    insert into tenants (tenant) values (made);
    update grants set copy = made, parts = sessions where id = wanted;
    return made;
end $$;

-- The owner denies a request or revokes a grant; the reader gives either up.
create function end_replay(wanted uuid) returns void
language plpgsql security definer set search_path from current as $$
declare g grants := callers_grant(wanted);
begin
    if g.state not in ('requested', 'approved', 'granted') then
        perform refuse(409, 'That has already ended: it was ' || g.state);
    end if;
    perform end_grant(wanted, case when g.reader = caller() then 'withdrawn'
        when g.state = 'requested' then 'denied' else 'revoked' end, caller());
end $$;

-- Reading a replay takes many requests, so those within ten minutes are one view.
create function note_view(wanted uuid) returns void
language plpgsql security definer set search_path from current as $$
declare g grants := callers_grant(wanted);
begin
    update grants set viewed_at = now() where id = wanted and reader = caller() and state = 'granted'
        and (viewed_at is null or viewed_at < now() - interval '10 minutes');
    if found then perform note_grant(g, 'replay_viewed', g.reader); end if;
end $$;
