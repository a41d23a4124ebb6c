-- Launched agents.

-- Finds the sessions that Annals ran, and the runs that have not ended.
create index ledger_runs on ledger (tenant, session) where kind in ('run_started', 'run_ended');

-- Salted marks of the API keys that agents were given, by which imports keep those keys out of the
-- log. They are not events, and stay on this machine.
create table withheld_keys (
    tenant uuid not null,
    mark text not null,
    primary key (tenant, mark)
);
