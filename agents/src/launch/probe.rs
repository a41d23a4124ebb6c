//! Asks a CLI about itself.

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
        // Outside any project, whose settings it would otherwise take up.
        command.args(arguments).current_dir("/");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        Self { command, input: String::new() }
    }

    /// Sends it `input`, and keeps its standard input open.
    pub fn given(mut self, input: String) -> Self {
        self.command.stdin(Stdio::piped());
        Self { input, ..self }
    }

    /// What `pick` makes of the first line that it makes anything of.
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
