//! Just enough HTTP. It sends exactly the headers that it is given, which real clients will not,
//! and speaks version 1.0, in which a body is simply the rest of the connection.

use std::{
    fmt,
    io::{BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpStream},
    time::Instant,
};

use serde_json::Value;

use super::wait::DEADLINE;

#[derive(Clone)]
pub struct Request {
    port: u16,
    line: String,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

impl Request {
    /// To `port` of the loopback address, whatever the headers come to say.
    pub fn new(port: u16, method: &str, target: &str) -> Self {
        let headers = vec![("host", format!("127.0.0.1:{port}"))];
        Self { port, line: format!("{method} {target}"), headers, body: Vec::new() }
    }

    pub fn with(self, header: &'static str, value: impl ToString) -> Self {
        let mut request = self.without(header);
        request.headers.push((header, value.to_string()));
        request
    }

    pub fn without(mut self, header: &str) -> Self {
        self.headers.retain(|(name, _)| *name != header);
        self
    }

    /// With a body that is said to be JSON.
    pub fn body(self, body: impl ToString) -> Self {
        self.bytes(body.to_string().into_bytes()).with("content-type", "application/json")
    }

    pub fn bytes(self, body: Vec<u8>) -> Self {
        let request = self.with("content-length", body.len());
        Self { body, ..request }
    }

    /// The whole response, or only the head of one that never ends.
    pub fn send(self) -> Response {
        let (mut response, mut rest) = self.open();
        if response.header("content-type") != Some("text/event-stream") {
            // A server that has left some of the request unread ends with a reset.
            let _ = rest.read_to_end(&mut response.body);
        }
        response
    }

    #[track_caller]
    pub fn events(self) -> Events {
        let (response, rest) = self.open();
        assert_eq!(response.is(200).header("content-type"), Some("text/event-stream"));
        Events(rest)
    }

    fn open(self) -> (Response, BufReader<TcpStream>) {
        let Self { port, line, headers, body } = self;
        let headers = String::from_iter(headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")));
        let head = format!("{line} HTTP/1.0\r\n{headers}\r\n");
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        // The server may refuse before it has read everything.
        let _ = socket.write_all(&[head.as_bytes(), &body].concat());

        let request = format!("{head:.600}{:.300}", String::from_utf8_lossy(&body));
        let mut rest = BufReader::new(socket);
        let lines = paragraph(&mut rest);
        let status = lines.first().and_then(|line| line.split(' ').nth(1)?.parse().ok());
        let status = status.unwrap_or_else(|| panic!("no answer to {request}"));
        let headers = lines.iter().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
        (Response { request, status, headers, body: Vec::new() }, rest)
    }
}

fn paragraph(from: &mut impl BufRead) -> Vec<String> {
    from.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect()
}

pub struct Response {
    request: String,
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self}");
        self
    }

    /// Asserts that this is a failure in JSON, whose message has `reason` in it.
    #[track_caller]
    pub fn fails(self, status: u16, reason: &str) {
        let response = self.is(status);
        let said = response.json()["error"].as_str().unwrap_or_default().to_owned();
        assert!(!said.is_empty() && said.contains(reason), "{reason:?} is not given: {response}");
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0 == name).map(|header| header.1.as_str())
    }

    /// The cookie, and the page key, that the answer to a browser's sign-in hands over.
    pub fn credentials(&self) -> (String, String) {
        let cookie = self.header("set-cookie").and_then(|it| it.split(';').next()).unwrap();
        let text = self.text();
        let in_loader = text.split_once("data-key=\"").and_then(|(_, rest)| rest.split('"').next());
        (cookie.into(), self.header("annals-key").or(in_loader).unwrap().into())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.header("content-type"), Some("application/json"), "{self}");
        serde_json::from_slice(&self.body).unwrap()
    }
}

impl fmt::Display for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n-- gave {}\n{:.1000}", self.request, self.status, self.text())
    }
}

/// A stream of server-sent events.
pub struct Events(BufReader<TcpStream>);

impl Events {
    /// All that comes before the server ends the stream, which it must.
    #[track_caller]
    pub fn rest(mut self) -> String {
        let (started, mut rest) = (Instant::now(), String::new());
        while self.0.read_line(&mut rest).unwrap() > 0 {
            assert!(started.elapsed() < DEADLINE, "the events did not end: {rest}");
        }
        rest
    }

    /// The id and data of the next event whose data is `wanted`.
    #[track_caller]
    pub fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> (String, Value) {
        let started = Instant::now();
        loop {
            let lines = paragraph(&mut self.0);
            assert!(!lines.is_empty(), "the events ended");
            let field = |name| lines.iter().find_map(|line| line.strip_prefix(name)).map(str::trim);
            let data = field("data:").map(|data| serde_json::from_str(data).unwrap());
            if let Some(data) = data.filter(&wanted) {
                return (field("id:").unwrap().into(), data);
            }
            assert!(started.elapsed() < DEADLINE, "gave up waiting for an event");
        }
    }
}
