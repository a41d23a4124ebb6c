//! Runs a CLI briefly to read something about it, such as its version.

use std::{path::Path, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use crate::process::ProcessGroup;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: u64 = 1 << 20;

pub(crate) struct Probe {
    command: Command,
    input: String,
}

impl Probe {
    pub fn new(program: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(program);
        // Start outside any project, so that it loads no project's settings.
        command.args(arguments).current_dir("/");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        Self { command, input: String::new() }
    }

    /// Sends it `input`, and keeps its standard input open.
    pub fn given(mut self, input: String) -> Self {
        self.command.stdin(Stdio::piped());
        Self { input, ..self }
    }

    /// The first value that `pick` extracts from a line of its output.
    pub async fn find<T>(mut self, pick: impl Fn(&str) -> Option<T>) -> Option<T> {
        let ProcessGroup(child) = &mut ProcessGroup::spawn(&mut self.command).ok()?;
        let found = async {
            if let Some(stdin) = &mut child.stdin {
                stdin.write_all(self.input.as_bytes()).await.ok()?;
            }
            let mut lines = BufReader::new(child.stdout.take()?.take(MAX_ANSWER_BYTES)).lines();
            loop {
                if let Some(found) = pick(&lines.next_line().await.ok()??) {
                    return Some(found);
                }
            }
        };
        tokio::time::timeout(ANSWER_TIMEOUT, found).await.ok()?
    }
}
