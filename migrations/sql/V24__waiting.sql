-- What a session waits for, what it went without, and when its last turn began.
alter table sessions
    add waiting_for text,
    add waiting_since timestamptz,
    add waiting_until timestamptz,
    add unanswered text,
    add turn_started_at timestamptz;

-- No text column has planner statistics, which erasure could not reach.
alter table sessions
    alter waiting_for set statistics 0,
    alter unanswered set statistics 0;

create index sessions_waiting on sessions (tenant) where waiting_for is not null;
