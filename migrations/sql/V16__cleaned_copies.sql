-- Sync sends an event that holds a secret without its content, and a cleaned copy in its place.

-- The ids of the secrets that sync has removed from every event that was found to hold them.
create table cleaned_secrets (
    tenant uuid not null,
    secret text not null,
    primary key (tenant, secret)
);
alter table cleaned_secrets alter secret set statistics 0;

-- As before, and the transaction that stores an event without content may point it at its cleaned
-- copy. Nothing is erased by that.
create or replace function is_erasure(old events, new events) returns boolean language sql stable
return new.salt is null and new.content is null
    and (old.tenant, old.position, old.stream, old.version, old.session, old.key, old.at,
         old.clock, old.line, old.schema, old.facts::text, old.digest, old.link)
      = (new.tenant, new.position, new.stream, new.version, new.session, new.key, new.at,
         new.clock, new.line, new.schema, new.facts::text, new.digest, new.link)
    and (is_erasing(old.tenant) or old.content is null and exists (
        select from events e
        where e.tenant = old.tenant and e.position = old.position and e.xmin = pg_current_xact_id()::xid));
