-- Launched agents.

-- Finds the sessions that Annals ran, and the runs that have not ended.
create index ledger_runs on ledger (tenant, session) where kind in ('run_started', 'run_ended');

-- Finds the uses of skills, the members of agents' orgs, and questions that may still wait.
create index ledger_agents on ledger (tenant, kind, at)
    where kind in ('skill_loaded', 'org_joined', 'question_asked');

-- Salted marks of the keys and secrets that agents were given, by which those are kept out of the
-- log. They are not events, and stay on this machine.
create table withheld_keys (
    tenant uuid not null,
    mark text not null,
    primary key (tenant, mark)
);
