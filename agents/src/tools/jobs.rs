//! Buffers the output of commands, and tracks those that run in the background.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use annals_domain::{Outcome, text};
use futures_util::future::BoxFuture;
use serde::Deserialize;
use tokio::{sync::Mutex, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use super::output::{ToolOutput, ToolResult};
use crate::util::UnpoisonedMutex;

/// How much is kept of the start of an output, and again of its end.
const KEPT_BYTES: usize = 512 << 10;
const MAX_LINE_BYTES: usize = 128 << 10;
const MAX_RUNNING: usize = 16;

/// Output that has not been read yet. Only whole lines are dropped, so that no secret is cut in
/// two.
#[derive(Default)]
pub(super) struct OutputBuffer {
    head: String,
    tail: VecDeque<String>,
    tail_bytes: usize,
    left_out: usize,
}

#[derive(Default)]
pub(crate) struct Jobs(UnpoisonedMutex<BTreeMap<usize, Arc<Job>>>);

struct Job {
    buffer: Arc<UnpoisonedMutex<OutputBuffer>>,
    stop: CancellationToken,
    /// `None` once its result has been taken.
    task: Mutex<Option<JoinHandle<ToolOutput>>>,
}

#[derive(Deserialize)]
pub(super) struct AwaitArgs {
    pub job: usize,
    timeout_seconds: Option<u64>,
    #[serde(default)]
    stop: bool,
}

impl OutputBuffer {
    pub fn extend(&mut self, lines: Vec<Vec<u8>>, clip: impl Fn(&str, usize) -> String) {
        for line in lines {
            let line = clip(
                &text::without_nul(&text::without_colour(&String::from_utf8_lossy(&line))),
                MAX_LINE_BYTES,
            );
            if self.head.len() < KEPT_BYTES {
                self.head += &line;
                continue;
            }
            self.tail_bytes += line.len();
            self.tail.push_back(line);
            while self.tail_bytes > KEPT_BYTES
                && let Some(oldest) = self.tail.pop_front()
            {
                (self.tail_bytes, self.left_out) =
                    (self.tail_bytes - oldest.len(), self.left_out + 1);
            }
        }
    }

    pub fn take(&mut self) -> String {
        let Self { mut head, tail, left_out, .. } = std::mem::take(self);
        head.extend(
            (left_out > 0)
                .then(|| format!("[… {left_out} lines left out …]\n"))
                .into_iter()
                .chain(tail),
        );
        head
    }
}

impl Jobs {
    pub(super) fn start(
        &self,
        stop: CancellationToken,
        run: impl FnOnce(
            Arc<UnpoisonedMutex<OutputBuffer>>,
            CancellationToken,
        ) -> BoxFuture<'static, ToolOutput>,
    ) -> ToolResult {
        let mut jobs = self.0.lock();
        if jobs.values().filter(|job| !job.stop.is_cancelled()).count() >= MAX_RUNNING {
            return Err(format!(
                "{MAX_RUNNING} jobs are running already. Stop one with await_output."
            )
            .into());
        }
        let (number, buffer) = (jobs.len() + 1, Arc::<UnpoisonedMutex<OutputBuffer>>::default());
        let (running, its_stop) = (run(buffer.clone(), stop.clone()), stop.clone());
        let task = tokio::spawn(async move {
            let _marks_it_ended = its_stop.drop_guard();
            running.await
        });
        jobs.insert(number, Arc::new(Job { buffer, stop, task: Mutex::new(Some(task)) }));
        Ok(ToolOutput::ok(format!("Started job {number}.")))
    }

    /// The tool `await_output`.
    pub(super) async fn wait(
        &self,
        AwaitArgs { job: number, timeout_seconds, stop }: AwaitArgs,
    ) -> ToolResult {
        let job = self.0.lock().get(&number).cloned();
        let job = job.ok_or_else(|| {
            format!("There is no job {number}. Jobs end with the turn that started them.")
        })?;
        if stop {
            job.stop.cancel();
        }
        let timeout = Duration::from_secs(timeout_seconds.filter(|_| !stop).unwrap_or(30));
        Ok(match tokio::time::timeout(timeout, job.result()).await {
            Ok(Some(output)) if stop => ToolOutput { outcome: Outcome::Ok, ..output },
            Ok(Some(output)) => {
                ToolOutput { text: format!("{}\n[Job {number} has ended.]", output.text), ..output }
            }
            Ok(None) => ToolOutput::ok(format!(
                "Job {number} has ended, and its output was already returned."
            )),
            Err(_) => ToolOutput::ok(format!(
                "{}\n[Job {number} is still running.]",
                job.buffer.lock().take()
            )),
        })
    }

    /// Stops all jobs, and returns the results that nobody waited for.
    pub async fn close(&self) -> Vec<ToolOutput> {
        let (jobs, mut outputs) = (std::mem::take(&mut *self.0.lock()), Vec::new());
        jobs.values().for_each(|job| job.stop.cancel());
        for job in jobs.values() {
            outputs.extend(job.result().await);
        }
        outputs
    }
}

impl Job {
    async fn result(&self) -> Option<ToolOutput> {
        let mut task = self.task.lock().await;
        let output = task.as_mut()?.await;
        *task = None;
        output.ok()
    }
}
