//! Lends short commands a connection that has been used before.
//!
//! A new backend spends most of a quick command on starting and on filling its caches. So the watcher
//! listens beside the server, keeps a few backends, and passes each client's messages to one of them
//! unchanged. Afterwards it resets the backend, or closes it if there is any doubt. A client that it
//! refuses connects to the server itself.

use std::{
    io::{self, BufReader, BufWriter, Read, Write},
    net::Shutdown,
    os::unix::{
        fs::MetadataExt,
        net::{UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use bytes::BytesMut;
use postgres_protocol::{
    escape::escape_literal,
    message::{
        backend::{ERROR_RESPONSE_TAG, READY_FOR_QUERY_TAG},
        frontend,
    },
};

use super::{
    external_paths, files,
    layout::{POOLER_SOCKET, SOCKET, ServerLayout},
    lease::{DATABASE, OWNER},
};
use crate::{Error, error::IoContext};

const MAX_SPARE: usize = 4;
/// A backend that takes longer is busy with something that its client no longer wants.
const RESET_LIMIT: Duration = Duration::from_millis(200);
const ANSWER_LIMIT: Duration = Duration::from_millis(500);
const RESET: [&str; 2] = ["rollback", "discard all"];
const MAX_STARTUP_BYTES: usize = 10_000;
const BUFFER_BYTES: usize = 64 << 10;
/// `AuthenticationOk`, and `ReadyForQuery` outside a transaction.
const WELCOME: &[u8] = b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I";
const QUERY_TAG: u8 = b'Q';
const SYNC_TAG: u8 = b'S';
const TERMINATE_TAG: u8 = b'X';

pub(super) struct Pooler {
    socket_dir: PathBuf,
    /// Of that folder. The home may be renamed, and another server be started in its place.
    inode: u64,
    /// The most recently used last.
    spare: Mutex<Vec<UnixStream>>,
}

impl Pooler {
    /// Serves clients on threads of its own, until the process ends.
    pub fn start(layout: &ServerLayout) -> Result<Arc<Self>, Error> {
        let socket_dir = external_paths::socket_dir(layout)?;
        let inode = socket_dir.metadata().context("read", &socket_dir)?.ino();
        let socket = socket_dir.join(POOLER_SOCKET);
        files::remove(&socket)?;
        let listener = UnixListener::bind(&socket).context("create", &socket)?;
        files::set_mode(&socket, 0o700)?;
        let pooler = Arc::new(Self { socket_dir, inode, spare: Mutex::default() });
        let shared = Arc::clone(&pooler);
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let pooler = Arc::clone(&shared);
                // On any failure the client finds its connection closed.
                thread::spawn(move || pooler.serve(&client));
            }
        });
        Ok(pooler)
    }

    /// Closes the connections that are not lent out.
    pub fn close_spare(&self) {
        self.spare().clear();
    }

    /// Runs a statement on a connection of its own.
    pub fn run(&self, statement: &str) -> io::Result<()> {
        ask(&self.connect()?, |message| frontend::query(statement, message))
    }

    fn serve(&self, mut client: &UnixStream) -> io::Result<()> {
        let name = escape_literal(&application_name(client)?);
        let rename = |backend: UnixStream| {
            let set = format!("set application_name = {name}");
            ask(&backend, |message| frontend::query(&set, message)).map(|()| backend)
        };
        let spare = std::iter::from_fn(|| self.spare().pop()).find_map(|it| rename(it).ok());
        let backend = spare.map_or_else(|| rename(self.connect()?), Ok)?;
        client.write_all(WELCOME)?;
        if relay(client, &backend)
            && let mut spare = self.spare()
            && spare.len() < MAX_SPARE
        {
            spare.push(backend);
        }
        Ok(())
    }

    fn connect(&self) -> io::Result<UnixStream> {
        let backend = UnixStream::connect(self.socket_dir.join(SOCKET))?;
        if self.socket_dir.metadata()?.ino() != self.inode {
            return Err(io::ErrorKind::NotFound.into());
        }
        let parameters = [("user", OWNER), ("database", DATABASE), ("client_encoding", "UTF8")];
        ask(&backend, |message| frontend::startup_message(parameters, message))?;
        Ok(backend)
    }

    fn spare(&self) -> MutexGuard<'_, Vec<UnixStream>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether the pooler in `socket_dir` is at work. A suspended one would accept a client and never answer.
pub(super) fn answers(socket_dir: &Path) -> bool {
    let hangs_up = |mut pooler: UnixStream| {
        pooler.set_read_timeout(Some(ANSWER_LIMIT))?;
        pooler.shutdown(Shutdown::Write)?;
        pooler.read(&mut [0])
    };
    UnixStream::connect(socket_dir.join(POOLER_SOCKET)).and_then(hangs_up).is_ok()
}

/// Reads a client's first message. Only Annals connects here, always as the owner.
fn application_name(mut client: &UnixStream) -> io::Result<String> {
    let mut length = [0; 4];
    client.read_exact(&mut length)?;
    let mut body = vec![0; (u32::from_be_bytes(length) as usize).clamp(8, MAX_STARTUP_BYTES) - 4];
    client.read_exact(&mut body)?;
    let mut words = body[4..].split(|byte| *byte == 0);
    let name = words.find(|word| word == b"application_name").and_then(|_| words.next());
    Ok(String::from_utf8_lossy(name.unwrap_or_default()).into())
}

/// Sends the message that `write` makes, and reads the whole answer.
fn ask(
    mut backend: &UnixStream,
    write: impl FnOnce(&mut BytesMut) -> io::Result<()>,
) -> io::Result<()> {
    let mut message = BytesMut::new();
    write(&mut message)?;
    backend.write_all(&message)?;
    let mut answer = BufReader::new(backend);
    loop {
        match read_message(&mut answer, &mut Vec::new())? {
            READY_FOR_QUERY_TAG => return Ok(()),
            ERROR_RESPONSE_TAG => return Err(io::Error::other("the server refused")),
            _ => {}
        }
    }
}

/// Replaces `message` with the next one, and returns its tag.
fn read_message(input: &mut impl Read, message: &mut Vec<u8>) -> io::Result<u8> {
    let mut head = [0; 5];
    input.read_exact(&mut head)?;
    let [tag, length @ ..] = head;
    message.clear();
    message.extend(head);
    message.resize(head.len() + (u32::from_be_bytes(length) as usize).saturating_sub(4), 0);
    input.read_exact(&mut message[head.len()..]).map(|()| tag)
}

/// Passes messages both ways until the client leaves. Returns whether the backend is as good as new.
fn relay(client: &UnixStream, backend: &UnixStream) -> bool {
    // Every request ends with an answer that the backend is ready. This says which one is the last.
    let last_answer = AtomicUsize::new(usize::MAX);
    let (report, reported) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = report.send(pass_answers(backend, client, &last_answer));
            let _ = client.shutdown(Shutdown::Both);
        });
        let reset = || {
            let (requests, mut resets) = (pass_requests(client, backend)?, BytesMut::new());
            RESET.into_iter().try_for_each(|reset| frontend::query(reset, &mut resets))?;
            last_answer.store(requests + RESET.len(), Ordering::SeqCst);
            { backend }.write_all(&resets)?;
            reported.recv_timeout(RESET_LIMIT).map_err(io::Error::other)?
        };
        reset().inspect_err(|_| _ = backend.shutdown(Shutdown::Both)).is_ok()
    })
}

/// Returns how many requests the client made. Fails if it left in the middle of one, which must then
/// not be completed by the reset.
fn pass_requests(client: &UnixStream, backend: &UnixStream) -> io::Result<usize> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, client);
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, backend);
    let (mut message, mut requests, mut is_between_requests) = (Vec::new(), 0, true);
    while let Ok(tag) = read_message(&mut input, &mut message)
        && tag != TERMINATE_TAG
    {
        is_between_requests = matches!(tag, QUERY_TAG | SYNC_TAG);
        requests += usize::from(is_between_requests);
        output.write_all(&message)?;
        if input.buffer().is_empty() {
            output.flush()?;
        }
    }
    output.flush()?;
    if is_between_requests { Ok(requests) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Fails if the backend ends, or if it reports an error for the last request.
fn pass_answers(backend: &UnixStream, client: &UnixStream, last: &AtomicUsize) -> io::Result<()> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, backend);
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, client);
    let (mut message, mut answers) = (Vec::new(), 0);
    while answers < last.load(Ordering::SeqCst) {
        match read_message(&mut input, &mut message)? {
            READY_FOR_QUERY_TAG => answers += 1,
            ERROR_RESPONSE_TAG if answers + 1 == last.load(Ordering::SeqCst) => {
                return Err(io::Error::other("the backend could not be reset"));
            }
            _ => {}
        }
        // The client may be gone, and the backend must still be read to the end.
        let _ = output.write_all(&message);
        if input.buffer().is_empty() {
            let _ = output.flush();
        }
    }
    Ok(())
}
