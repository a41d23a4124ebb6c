-- The words of a stretch of one session, as hashes. Packed as in projections/src/search/word_index.rs.
create table search_words (
    tenant uuid not null,
    session uuid not null,
    -- The position from which the entries count theirs.
    first bigint not null,
    -- Output from a side file, which may turn out to belong to a sub-agent's step.
    spilled boolean not null,
    entries bytea not null
);
-- Hashes do not compress, and erasure could not reach planner statistics.
alter table search_words
    alter entries set storage external,
    alter entries set statistics 0;
create index search_words_by_session on search_words (tenant, session, first);
