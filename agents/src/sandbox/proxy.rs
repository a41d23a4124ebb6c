//! The HTTP proxy through which a command reaches permitted hosts by name.
//!
//! The command cannot resolve names itself, since a DNS query alone can leak data. Each system has its
//! own way to tell the proxy whether a package manager made a connection.

use std::{
    fmt::Write as _,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use hyper_util::client::proxy::matcher::Matcher;
use url::{Position, Url};

use super::{
    blocked::BlockedActions,
    network::{self, NetworkAccess, UpstreamProxies},
};

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_HEADERS: usize = 128;
const REFUSAL: &str = "403 Blocked by the sandbox";

pub(super) struct Proxy {
    port: u16,
    network: NetworkAccess,
    upstream: Matcher,
    notes: Arc<BlockedActions>,
    identify: Box<dyn Fn(u16, u16) -> Option<bool> + Send + Sync>,
}

impl Proxy {
    /// `identify` is given the source port and the destination port of each connection. It says
    /// whether a package manager or git made it, or `None` if it is a stranger's.
    pub fn start(
        network: &NetworkAccess,
        notes: Arc<BlockedActions>,
        identify: impl Fn(u16, u16) -> Option<bool> + Send + Sync + 'static,
    ) -> io::Result<Arc<Self>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let UpstreamProxies { http, https, except, .. } = &network.upstream;
        let proxy = Arc::new(Self {
            port: listener.local_addr()?.port(),
            upstream: Matcher::builder().http(http).https(https).no(except).build(),
            network: network.clone(),
            notes,
            identify: Box::new(identify),
        });
        let serving = proxy.clone();
        thread::Builder::new().spawn(move || {
            for client in listener.incoming().flatten() {
                let proxy = serving.clone();
                let _ = thread::Builder::new().spawn(move || proxy.serve(&client));
            }
        })?;
        Ok(proxy)
    }

    /// The environment variables that direct programs to this proxy.
    pub fn variables(&self) -> Vec<(String, String)> {
        let (port, address) = (self.port(), format!("http://127.0.0.1:{}", self.port));
        let usual = [("http_proxy", &*address), ("https_proxy", &address), ("all_proxy", &address)];
        let usual = usual.into_iter().chain([("no_proxy", "localhost,127.0.0.1,::1,0.0.0.0")]);
        let mut variables = Vec::from_iter(usual.flat_map(|(name, value)| {
            [name.to_owned(), name.to_ascii_uppercase()].map(|name| (name, value.to_owned()))
        }));
        let extended = |name: &str, more: &str| {
            (
                name.to_owned(),
                format!("{} {more}", std::env::var(name).unwrap_or_default()).trim().to_owned(),
            )
        };
        let java = format!(
            "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port} -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port} -Daether.connector.http.useSystemProperties=true"
        );
        variables.extend(["MAVEN_OPTS", "GRADLE_OPTS"].map(|name| extended(name, &java)));
        let yarn = ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"];
        variables.extend(yarn.map(|name| (name.into(), address.clone())));
        if !self.network.upstream.in_settings.is_empty() {
            let own =
                ["npm_config_proxy", "npm_config_https_proxy", "CARGO_HTTP_PROXY", "PIP_PROXY"];
            variables.extend(own.map(|name| (name.into(), address.clone())));
            variables.push(extended("GIT_CONFIG_PARAMETERS", &format!("'http.proxy={address}'")));
        }
        variables
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        let from = client.peer_addr()?.port();
        let is_fetcher = (self.identify)(from, self.port);
        let mut reader = BufReader::new(client);
        let request = Request::parse(&read_head(&mut reader)?);
        let server = match request.as_ref().zip(is_fetcher) {
            Some((request, is_fetcher)) => self.open(request, is_fetcher),
            None => Err(REFUSAL.into()),
        };
        let (request, mut server) = match (request, server) {
            (Some(request), Ok(server)) => (request, server),
            (_, failure) => {
                let status = failure.err().unwrap_or_default();
                return write!(
                    client,
                    "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                );
            }
        };
        if request.is_tunnel() {
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
        }
        let mut sending = server.get_ref().try_clone()?;
        thread::scope(|scope| {
            scope.spawn(move || {
                // Forward only the body, since a second request could name another host to the
                // user's proxy.
                let _ = io::copy(&mut reader.take(request.body_bytes), &mut sending);
                if request.is_tunnel() {
                    let _ = sending.shutdown(Shutdown::Write);
                }
            });
            let _ = io::copy(&mut server, &mut client);
            client.shutdown(Shutdown::Both)
        })
    }

    /// A connection on which the rest of `request` is to be sent, or else the status to answer with.
    fn open(&self, request: &Request, is_fetcher: bool) -> Result<BufReader<TcpStream>, String> {
        let (host, port) = (request.host(), request.url.port_or_known_default().unwrap_or(0));
        if !self.network.allows(host, port, is_fetcher) {
            self.notes.add_host(format!("a connection to {host}:{port}"));
            return Err(REFUSAL.into());
        }
        let failed = |cause: io::Error| format!("502 {host} cannot be reached: {cause}");
        let origin = request.url[..Position::BeforePath]
            .parse()
            .ok()
            .filter(|_| !network::is_loopback(host));
        let upstream = origin.and_then(|origin| self.upstream.intercept(&origin));
        let (next_host, next_port) = match upstream.as_ref().map(|it| it.uri()) {
            Some(uri) if uri.scheme_str() != Some("http") => {
                self.notes.add_host("a connection through a proxy that is not plain HTTP");
                return Err(REFUSAL.into());
            }
            Some(uri) => (uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80)),
            None => (host, port),
        };
        let mut server =
            TcpStream::connect((next_host.trim_matches(['[', ']']), next_port)).map_err(failed)?;
        let login = upstream.as_ref().and_then(|it| it.basic_auth()?.to_str().ok());
        let login = login.map(|it| format!("Proxy-Authorization: {it}\r\n")).unwrap_or_default();
        let Request { method, url, headers, .. } = request;
        let head = match (request.is_tunnel(), upstream.is_some()) {
            (true, false) => return Ok(BufReader::new(server)),
            (true, true) => {
                format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{login}\r\n")
            }
            (false, is_proxied) => format!(
                "{method} {} HTTP/1.1\r\nHost: {}\r\n{headers}{login}Connection: close\r\n\r\n",
                if is_proxied {
                    &url[..Position::AfterQuery]
                } else {
                    &url[Position::BeforePath..Position::AfterQuery]
                },
                &url[Position::BeforeHost..Position::AfterPort],
            ),
        };
        server.write_all(head.as_bytes()).map_err(failed)?;
        let mut server = BufReader::new(server);
        if request.is_tunnel() {
            let answer =
                String::from_utf8_lossy(&read_head(&mut server).map_err(failed)?).into_owned();
            let status =
                answer.lines().next().and_then(|it| it.split_once(' ')).unwrap_or(("", "502")).1;
            if !status.starts_with('2') {
                return Err(status.into());
            }
        }
        Ok(server)
    }
}

struct Request {
    method: String,
    url: Url,
    /// The lines to pass on.
    headers: String,
    body_bytes: u64,
}

impl Request {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (method, target) = (parsed.method?.to_owned(), parsed.path?);
        if method == "CONNECT" {
            let url = Url::parse(&format!("https://{target}")).ok()?;
            return Some(Self { method, url, headers: String::new(), body_bytes: u64::MAX });
        }
        let url = Url::parse(target).ok().filter(|it| it.scheme() == "http")?;
        let mut request = Self { method, url, headers: String::new(), body_bytes: 0 };
        for header in parsed.headers {
            let value = str::from_utf8(header.value).ok()?;
            match header.name.to_ascii_lowercase().as_str() {
                "transfer-encoding" => return None,
                "content-length" => request.body_bytes = value.parse().ok()?,
                "host" | "connection" | "proxy-connection" | "proxy-authorization" | "upgrade" => {}
                _ => write!(request.headers, "{}: {value}\r\n", header.name).ok()?,
            }
        }
        if request.body_bytes > 0 {
            write!(request.headers, "Content-Length: {}\r\n", request.body_bytes).ok()?;
        }
        Some(request)
    }

    fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }
}

/// Reads up to and including the first empty line.
fn read_head(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut head, mut reader) = (Vec::new(), reader.take(MAX_HEAD_BYTES));
    while reader.read_until(b'\n', &mut head)? > 0 && !head.ends_with(b"\r\n\r\n") {}
    Ok(head)
}
