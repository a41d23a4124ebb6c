//! A command while it runs, and what came of it.

use std::{
    fmt, fs,
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::eventually;

/// Arguments: a string that is split at spaces, or an array that is taken as it stands.
pub trait Args {
    fn words(&self) -> Vec<&str>;
}

impl Args for &str {
    fn words(&self) -> Vec<&str> {
        self.split_whitespace().collect()
    }
}

impl Args for String {
    fn words(&self) -> Vec<&str> {
        self.split_whitespace().collect()
    }
}

impl<const N: usize> Args for [&str; N] {
    fn words(&self) -> Vec<&str> {
        self.to_vec()
    }
}

impl Args for Vec<&str> {
    fn words(&self) -> Vec<&str> {
        self.clone()
    }
}

/// A process that is killed when dropped. It writes to files, which never fill up as pipes do.
pub struct Running {
    child: Child,
    args: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: Command) -> Self {
        Self::redirected(command, |_| {})
    }

    /// Starts `command` after `redirect` has sent some of its output elsewhere.
    pub fn redirected(mut command: Command, redirect: impl FnOnce(&mut Command)) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::null());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        redirect(&mut command);
        let args = format!("{:?}", Vec::from_iter(command.get_args()));
        Self { child: command.spawn().unwrap(), args, stdout, stderr }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits until `text` is on stdout or stderr.
    #[track_caller]
    pub fn await_output(&mut self, text: &str) {
        eventually(&format!("{} prints {text:?}", self.args), || {
            let (ended, run) = (self.has_ended(), self.so_far());
            let printed = run.stdout.contains(text) || run.stderr.contains(text);
            assert!(printed || !ended, "ended without printing {text:?}: {run}");
            printed
        });
    }

    #[track_caller]
    pub fn finish(mut self) -> Run {
        eventually(&format!("{} ends", self.args), || self.has_ended());
        self.so_far()
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        let pid = rustix::process::Pid::from_child(&self.child);
        rustix::process::kill_process(pid, signal).unwrap();
    }

    /// Asks it to stop, as a service manager does.
    pub fn terminate(self) -> Run {
        self.signal(rustix::process::Signal::TERM);
        self.finish()
    }

    /// Ends it as `kill -9` does.
    pub fn kill(mut self) -> Run {
        self.child.kill().unwrap();
        self.finish()
    }

    pub fn so_far(&mut self) -> Run {
        let code = self.child.try_wait().unwrap().and_then(|status| status.code());
        let [stdout, stderr] = [&self.stdout, &self.stderr]
            .map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned());
        Run { args: self.args.clone(), code, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Run {
    args: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "{text:?} is not on stdout: {self}");
        self
    }

    /// Asserts that `text` is on stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not on stderr: {self}");
        self
    }

    #[track_caller]
    pub fn never_mentions(self, text: &str) -> Self {
        let mentions = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!mentions, "{text:?} is in the output: {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("stdout is not JSON ({error}): {self}"),
        }
    }

    /// The lines of stdout, with one space between words, so that padding does not matter.
    pub fn rows(&self) -> Vec<String> {
        let squeezed = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
        self.stdout.lines().map(squeezed).collect()
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { args, code, stdout, stderr } = self;
        write!(
            f,
            "annals {args} gave {code:?}\n-- stdout\n{stdout:.4000}\n-- stderr\n{stderr:.4000}"
        )
    }
}
