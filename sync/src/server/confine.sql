-- Puts every table under row-level security, and gives the serving role exactly what it needs.
-- It runs at each start, since roles are not part of a backup, and changes only what is not so yet.
do $$
declare
    serving text := current_setting('annals.serving_role');
    owning text := current_setting('annals.owning_role');
    -- What the migrations create. Anything else in the schema is someone else's.
    ours text[] := string_to_array(current_setting('annals.objects'), ',');
    here oid := (select relnamespace from pg_class where oid = 'people'::regclass);
    it record;
begin
    if not (has_schema_privilege(serving, here, 'usage') and has_schema_privilege(owning, here, 'usage')) then
        execute format('grant usage on schema %s to %I, %I', here::regnamespace, serving, owning);
    end if;

    for it in select oid, oid::regclass name, relkind = 'r' is_table, relrowsecurity, reloptions, pg_get_userbyid(relowner) owner
        from pg_class where relnamespace = here and relkind in ('r', 'v') and relname = any(ours)
    loop
        if it.owner <> owning then
            execute format('alter table %s owner to %I', it.name, owning);
        end if;
        -- `annals db url --read-only` turns this off in a person's own database.
        if not it.is_table and it.name::text ~ '(v1_\w+|priced_usage)$' and it.reloptions is null then
            execute format('alter view %s set (security_invoker)', it.name);
        end if;
        if it.is_table and not it.relrowsecurity then
            execute format('alter table %s enable row level security', it.name);
        end if;
        if it.is_table and exists (select from pg_attribute where attrelid = it.oid and attname = 'tenant')
            and not exists (select from pg_policy where polrelid = it.oid) then
            execute format('create policy readable on %s for select
                using (tenant = any((select readable_tenants())::uuid[]))', it.name);
        end if;
        execute format('revoke all on %s from public, %I', it.name, serving);
        if not it.is_table or exists (select from pg_policy where polrelid = it.oid) then
            execute format('grant select on %s to %I', it.name, serving);
        end if;
    end loop;

    for it in select oid::regprocedure name, prosecdef or provolatile = 'i' is_offered, pg_get_userbyid(proowner) owner
        from pg_proc where pronamespace = here and proname = any(ours)
    loop
        if it.owner <> owning then
            execute format('alter function %s owner to %I', it.name, owning);
        end if;
        execute format('revoke all on function %s from public, %I', it.name, serving);
        if it.is_offered then
            execute format('grant execute on function %s to %I', it.name, serving);
        end if;
    end loop;
end $$;
