//! Running a command on a pseudo-terminal, where it colours, pages and draws progress.

use std::{
    fs::File,
    io::{Read, Write},
    os::fd::OwnedFd,
    sync::{Arc, Mutex},
};

use rustix::{
    fs::{Mode, OFlags},
    io::{FdFlags, fcntl_setfd},
    pty::{self, OpenptFlags},
};

use super::{Home, Running, eventually, run::Args};

/// A person at a command's keyboard, who sees its stderr.
pub struct Console {
    keys: File,
    shown: Arc<Mutex<String>>,
    /// How much of that they have read.
    read: usize,
}

impl Console {
    /// Waits for `prompt`, and then types a line.
    #[track_caller]
    pub fn answer(&mut self, prompt: &str, line: &str) {
        self.await_text(prompt);
        self.type_line(line);
    }

    #[track_caller]
    pub fn await_text(&mut self, text: &str) {
        eventually(text, || self.shown()[self.read..].contains(text));
        self.read += self.shown()[self.read..].find(text).unwrap() + text.len();
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.keys, "{line}").unwrap();
    }

    pub fn paste(&mut self, text: &str) {
        self.keys.write_all(text.as_bytes()).unwrap();
    }

    /// All that has been on the screen, with what was echoed.
    pub fn shown(&self) -> String {
        self.shown.lock().unwrap().clone()
    }
}

/// The screen's end, and the command's.
fn open() -> (OwnedFd, OwnedFd) {
    let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    fcntl_setfd(&screen, FdFlags::CLOEXEC).unwrap();
    pty::grantpt(&screen).unwrap();
    pty::unlockpt(&screen).unwrap();
    let name = pty::ptsname(&screen, Vec::new()).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = rustix::fs::open(name, flags, Mode::empty()).unwrap();
    (screen, device)
}

impl Home {
    /// Starts a command that can ask a person things. Its stdout still goes to a file.
    pub fn at_keyboard(&self, args: impl Args) -> (Running, Console) {
        let (screen, device) = open();
        let running = Running::redirected(self.command(args), |command| {
            command.stdin(device.try_clone().unwrap()).stderr(device);
        });
        let console = Console { keys: screen.into(), shown: Arc::default(), read: 0 };
        let (mut screen, shown) = (console.keys.try_clone().unwrap(), console.shown.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut chunk) {
                *shown.lock().unwrap() += &String::from_utf8_lossy(&chunk[..length]);
            }
        });
        (running, console)
    }

    /// What a command that must succeed sends to the terminal, through stdout and stderr.
    pub fn on_terminal(&self, args: impl Args) -> String {
        let (screen, device) = open();
        let running = Running::redirected(self.command(args), |command| {
            command.env("TERM", "xterm").stdout(device.try_clone().unwrap()).stderr(device);
        });
        let reader = std::thread::spawn(move || {
            let mut shown = Vec::new();
            // Linux reports the end of a terminal's output as an error.
            let _ = File::from(screen).read_to_end(&mut shown);
            shown
        });
        running.finish().exits(0);
        String::from_utf8(reader.join().unwrap()).unwrap()
    }
}
