-- ANALYZE copies samples of a column into pg_statistic, where erasure could not reach them.
do $$
declare recorded record;
begin
    for recorded in
        select attrelid::regclass owner, attname from pg_attribute join pg_class on oid = attrelid
        where relnamespace = (select relnamespace from pg_class where oid = 'events'::regclass)
            and relkind = 'r' and attname not in ('kind', 'landmark', 'agent', 'format', 'projection')
            and (relname in ('shared_sessions', 'grants') and attname <> 'state'
                or exists (select from pg_attribute t where t.attrelid = pg_class.oid and t.attname = 'tenant'))
            and atttypid in ('text'::regtype, 'text[]'::regtype, 'bytea'::regtype, 'json'::regtype)
    loop
        execute format('alter table %s alter %I set statistics 0', recorded.owner, recorded.attname);
    end loop;
end $$;
