-- Whether a session's start or end is only the time of its file.
alter table sessions add column times_approximate boolean not null default false;
