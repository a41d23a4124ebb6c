-- Launched agents.

-- Salted marks of the keys and secrets that agents were given, by which those are kept out of the
-- log. They are not events, and stay on this machine.
create table withheld_keys (
    tenant uuid not null,
    mark text not null,
    primary key (tenant, mark)
);
