//! A collector on the loopback address, which keeps what it is sent and answers as it is told.

use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use serde_json::Value;

use crate::support::Home;

/// In place of a status: the connection is closed without an answer.
pub const HANG_UP: u16 = 0;

#[derive(Clone)]
pub struct Upload {
    pub head: String,
    pub body: String,
    pub status: u16,
}

#[derive(Default)]
struct Log {
    answers: VecDeque<u16>,
    connections: usize,
    uploads: Vec<Upload>,
}

pub struct Collector {
    pub url: String,
    log: Arc<Mutex<Log>>,
}

impl Collector {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (url, log) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
        let collector = Self { url, log: Arc::clone(&log) };
        std::thread::spawn(move || {
            listener.incoming().for_each(|socket| answer(&socket.unwrap(), &log))
        });
        collector
    }

    /// One that `home` has named, having gone online.
    pub fn of(home: &Home) -> Self {
        let collector = Self::start();
        home.ok(["settings", "set", "diagnostics.collector", &collector.url]);
        home.ok("settings set privacy.offlineMode false");
        collector
    }

    /// The next answers; after them, 204.
    pub fn answers(&self, statuses: &[u16]) {
        self.log.lock().unwrap().answers.extend(statuses);
    }

    pub fn connections(&self) -> usize {
        self.log.lock().unwrap().connections
    }

    pub fn uploads(&self) -> Vec<Upload> {
        self.log.lock().unwrap().uploads.clone()
    }

    /// The bodies that it said it had taken.
    pub fn taken(&self) -> Vec<Value> {
        let taken = self.uploads().into_iter().filter(|upload| upload.status == 204);
        taken.map(|upload| serde_json::from_str(&upload.body).unwrap()).collect()
    }
}

fn answer(mut socket: &TcpStream, log: &Mutex<Log>) {
    log.lock().unwrap().connections += 1;
    let mut request = BufReader::new(socket);
    let head = Vec::from_iter(
        (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
    );
    let Some(length) = head.iter().find_map(|line| line.strip_prefix("content-length: ")) else {
        return;
    };
    let mut body = String::new();
    request.take(length.parse().unwrap()).read_to_string(&mut body).unwrap();

    let mut log = log.lock().unwrap();
    let status = log.answers.pop_front().unwrap_or(204);
    log.uploads.push(Upload { head: head.join("\n"), body, status });
    if status != HANG_UP {
        let rest = "location: /elsewhere\r\ncontent-length: 0\r\nconnection: close";
        let _ = write!(socket, "HTTP/1.1 {status} So\r\n{rest}\r\n\r\n");
    }
}
