/// The server's settings. They go on its command line, so a new release can change them.
pub(super) const SETTINGS: &[&str] = &[
    // No network, and a socket that only its owner can reach. A relative directory avoids both the
    // length limit on a socket's path and the need for quoting.
    "listen_addresses=",
    "port=5432",
    "unix_socket_directories=.",
    "unix_socket_permissions=0700",
    // An acknowledged commit survives a power cut.
    "fsync=on",
    "synchronous_commit=on",
    "full_page_writes=on",
    // On macOS, `fsync` leaves data in the drive's cache. This applies to the data files too.
    #[cfg(target_os = "macos")]
    "wal_sync_method=fsync_writethrough",
    // One way to recover from any crash: the next command starts the server and waits for it. A
    // server that restarted itself would look ready while it refused connections.
    "restart_after_crash=off",
    // Bulk loads, and no replicas.
    "wal_level=minimal",
    "max_wal_senders=0",
    "max_logical_replication_workers=0",
    "wal_buffers=16MB",
    // After a checkpoint, the first change to each page logs all of it.
    "wal_compression=on",
    // Most of a batch is then on disk by the time that it commits.
    "wal_writer_delay=10ms",
    // The default rate of writing, with a fifth of the wake-ups.
    "bgwriter_delay=1s",
    "bgwriter_lru_maxpages=500",
    "max_wal_size=1GB",
    "min_wal_size=32MB",
    "checkpoint_timeout=15min",
    // Filling each new segment with zeros would write the log twice during an import.
    "wal_init_zero=off",
    // A recycled segment would keep erased content until it happened to be overwritten.
    "wal_recycle=off",
    "max_connections=100",
    "shared_buffers=256MB",
    "work_mem=32MB",
    "maintenance_work_mem=128MB",
    "random_page_cost=1.1",
    // Queries are short: compiling them or starting workers costs more than it saves.
    "jit=off",
    "max_parallel_workers_per_gather=0",
    "max_parallel_maintenance_workers=0",
    // Containers have a small /dev/shm, and a killed server would leave files in it.
    "dynamic_shared_memory_type=mmap",
    // Errors, their details and their statements quote recorded text, which erasure could not
    // reach in a log. `log` ranks above `error` here.
    "log_min_messages=log",
    "log_min_error_statement=panic",
    "log_error_verbosity=terse",
    "log_checkpoints=off",
    "logging_collector=off",
    "update_process_title=off",
    "timezone=UTC",
];
