-- Creates the role that reads the views, or brings it up to date. It changes only what is not so yet.
do $$
declare
    reader text := current_setting('annals.reader');
    -- What the migrations create. Anything else in the schema is someone else's.
    ours text[] := string_to_array(current_setting('annals.objects'), ',');
    here oid := (select relnamespace from pg_class where oid = 'sessions'::regclass);
    it record;
begin
    if (select relrowsecurity from pg_class where oid = 'sessions'::regclass) then
        raise 'this database belongs to a team server, whose views show each person only their own history';
    end if;
    if not exists (select from pg_roles where rolname = reader) then
        execute format('create role %I login noinherit connection limit 20', reader);
        -- So that the owner may end its connections.
        execute format('grant %I to current_user', reader);
    end if;
    execute format('alter role %I password %L', reader, nullif(current_setting('annals.password'), ''));
    execute format('alter role %I set default_transaction_read_only = on', reader);
    execute format('alter role %I set idle_in_transaction_session_timeout = ''1min''', reader);
    execute format('alter role %I set search_path = %s', reader, here::regnamespace);
    execute format('grant connect on database %I to %I', current_database(), reader);
    execute format('grant usage on schema %s to %I', here::regnamespace, reader);

    -- The views read the tables with their owner's rights, so the role needs none on the tables.
    for it in select oid::regclass name, relname like 'v1\_%' is_offered, reloptions from pg_class
        where relnamespace = here and relname = any(ours) and (relname like 'v1\_%' or relname = 'priced_usage')
    loop
        if it.reloptions is not null then
            execute format('alter view %s reset (security_invoker)', it.name);
        end if;
        if it.is_offered then
            execute format('grant select on %s to %I', it.name, reader);
        end if;
    end loop;

    -- Everyone may call a function unless that is revoked, and some of these write.
    for it in select oid::regprocedure name from pg_proc
        where pronamespace = here and proname = any(ours) and provolatile <> 'i'
    loop
        execute format('revoke all on function %s from public', it.name);
    end loop;

    -- The same goes for these, but an outside server may have other users who need them.
    if current_setting('annals.password') = '' then
        execute format('revoke temporary on database %I from public', current_database());
        execute format('revoke create on schema %s from public', here::regnamespace);
        for it in select oid::regprocedure name from pg_proc
            where proname ~ '^(lo_|lowrite$|pg_(try_)?advisory_|pg_logical_emit_message$)'
        loop
            execute format('revoke all on function %s from public', it.name);
        end loop;
    end if;
end $$;
