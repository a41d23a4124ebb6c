-- An original mostly repeats the content of the events that were read from it, and is compressed with
-- that content as its prefix. All three are null if it has none.
alter table originals add stream uuid, add after_version bigint, add through_version bigint;
create index originals_by_events on originals (tenant, stream, through_version) where stream is not null;

create index cursors_by_stream on cursors (tenant, stream);

-- A reader's state is written again for every line, and pglz is slow.
do $$ begin
    alter table cursors alter state set compression lz4;
exception when feature_not_supported then null;
end $$;
