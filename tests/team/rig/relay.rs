//! Stands where a load balancer would. It keeps what machines send, and can lose or repeat it.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    LoseRequest,
    LoseResponse,
    Repeat,
}

type Mischief = Box<dyn FnMut(&str) -> Option<Fault> + Send>;

#[derive(Default)]
struct State {
    backends: Vec<SocketAddr>,
    turn: usize,
    /// Each request's head and body.
    seen: Vec<(String, Vec<u8>)>,
    mischief: Option<Mischief>,
}

pub struct Relay {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::clone(&relay.state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || pass_on(client, &state));
            }
        });
        relay
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn add(&self, backend: SocketAddr) {
        self.state.lock().unwrap().backends.push(backend);
    }

    pub fn remove_oldest(&self) {
        self.state.lock().unwrap().backends.remove(0);
    }

    pub fn a_backend(&self) -> SocketAddr {
        self.state.lock().unwrap().next_backend().unwrap()
    }

    /// `mischief` is given each request's head.
    pub fn meddle(&self, mischief: impl FnMut(&str) -> Option<Fault> + Send + 'static) {
        self.state.lock().unwrap().mischief = Some(Box::new(mischief));
    }

    pub fn requests(&self) -> usize {
        self.state.lock().unwrap().seen.len()
    }

    /// Whether any request so far held `text`, as it stands or once decompressed.
    pub fn has_carried(&self, text: &str) -> bool {
        self.state
            .lock()
            .unwrap()
            .seen
            .iter()
            .any(|(head, body)| head.contains(text) || holds(body, text))
    }
}

/// Looks into every zstd frame, and every frame in those.
fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
        || memchr::memmem::find_iter(bytes, b"\x28\xb5\x2f\xfd").any(|start| {
            let mut plain = Vec::new();
            let _ =
                zstd::Decoder::new(&bytes[start..]).unwrap().single_frame().read_to_end(&mut plain);
            holds(&plain, text)
        })
}

impl State {
    fn next_backend(&mut self) -> Option<SocketAddr> {
        self.turn += 1;
        self.backends.get(self.turn % self.backends.len().max(1)).copied()
    }
}

/// One request a connection.
fn pass_on(mut client: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = String::from_iter(lines.map(|line| line + "\r\n"));
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;

    let mut held = state.lock().unwrap();
    held.seen.push((head.clone(), body.clone()));
    let fault = held.mischief.as_mut().and_then(|mischief| mischief(&head));
    let backend = held.next_backend().filter(|_| fault != Some(Fault::LoseRequest));
    let backend = backend.ok_or(io::ErrorKind::ConnectionRefused)?;
    drop(held);

    let request = [head.as_bytes(), b"connection: close\r\n\r\n", &body].concat();
    let send = || {
        TcpStream::connect(backend)
            .and_then(|mut server| server.write_all(&request).map(|()| server))
    };
    // The repeat runs beside the original.
    let (mut server, _twin) = (send()?, (fault == Some(Fault::Repeat)).then(send));
    let mut response = Vec::new();
    server.read_to_end(&mut response)?;
    if fault == Some(Fault::LoseResponse) { Ok(()) } else { client.write_all(&response) }
}
