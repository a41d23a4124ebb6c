//! Carries a CLI's pre-call hook to the run's socket, and the gate's answer back.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    path::Path,
};

use annals_ingest::MAX_LINE_BYTES;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use super::{
    ProcessEvent,
    hook_call::{HookCall, HookReply},
};

/// Runs as the hook: sends the call on standard input to `socket`, and returns the answer to print.
pub fn run_hook(socket: &Path) -> io::Result<String> {
    let (mut supervisor, mut answer) =
        (std::os::unix::net::UnixStream::connect(socket)?, String::new());
    io::copy(&mut io::stdin(), &mut supervisor)?;
    supervisor.flush()?;
    supervisor.shutdown(Shutdown::Write)?;
    match supervisor.read_to_string(&mut answer)? {
        0 => Err(io::Error::other("the gate gave no answer")),
        _ => Ok(answer),
    }
}

pub(super) async fn serve(listener: UnixListener, events: mpsc::Sender<ProcessEvent>) {
    let mut calls = JoinSet::new();
    while let Ok((connection, _)) = listener.accept().await {
        while calls.try_join_next().is_some() {}
        calls.spawn(answer(connection, events.clone()));
    }
}

async fn answer(mut connection: UnixStream, events: mpsc::Sender<ProcessEvent>) -> Option<()> {
    let (mut payload, (reply, answer)) = (Vec::new(), oneshot::channel());
    (&mut connection).take(MAX_LINE_BYTES as u64).read_to_end(&mut payload).await.ok()?;
    events.send(ProcessEvent::Hook(HookCall { payload, reply: HookReply(reply) })).await.ok()?;
    connection.write_all(answer.await.ok()?.as_bytes()).await.ok()
}
