//! The `annals` command.

/// An import allocates on one thread and frees on another, at which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    annals_cli::main(&annals_web::Web)
}
