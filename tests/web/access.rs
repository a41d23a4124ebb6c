//! Any web page can send requests to loopback, and so can any other user of the machine.

use super::{
    events_stored,
    routes::{Route, every_route, furnished},
};
use crate::support::{Home, Request, Response, Server};

/// The cookie and the page key that a browser gets for the printed address.
fn sign_in(server: &Server) -> (String, String) {
    let target = format!("/usage?token={}&since=7d", server.token);
    let response = Request::new(server.port, "GET", &target).with("accept", "text/html").send();
    let cookie = response.header("set-cookie").unwrap();
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Strict"), "{cookie}");
    response.credentials()
}

#[track_caller]
fn assert_hardened(response: &Response) {
    let policy = response.header("content-security-policy").unwrap_or_default();
    for rule in ["default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"] {
        assert!(policy.split("; ").any(|given| given == rule), "{policy:?}: {response}");
    }
    assert!(!["unsafe", "*", ":"].iter().any(|lax| policy.contains(lax)), "{policy}");
    assert_eq!(response.header("x-content-type-options"), Some("nosniff"), "{response}");
    for header in ["cross-origin-opener-policy", "cross-origin-resource-policy", "referrer-policy"]
    {
        assert_eq!(response.header(header), Some("same-origin"), "{header}: {response}");
    }
    let is_shared = response.headers.iter().any(|(name, _)| name.starts_with("access-control-"));
    assert!(!is_shared, "{response}");
}

#[test]
fn every_route_refuses_a_missing_token_a_foreign_host_and_a_foreign_origin() {
    let home = furnished();
    let server = home.serve();
    let (port, (cookie, key), stored) = (server.port, sign_in(&server), events_stored(&home));
    let wrong = "0".repeat(server.token.len());
    let refuses = |request: Request, status| {
        let response = request.send().is(status);
        assert_hardened(&response);
        let text = response.text();
        assert!(!text.contains("walrus") && !text.contains(&server.token), "{response}");
        assert_eq!(response.header("set-cookie"), None, "{response}");
    };

    let routes = every_route(&home, &server);
    for Route { request: program, .. } in routes.clone() {
        let stranger = program.clone().without("authorization");
        refuses(stranger.clone(), 401);
        let (name, value) = cookie.split_once('=').unwrap();
        let neighbour = stranger.clone().with("cookie", &cookie);
        refuses(neighbour.clone().with("origin", format!("http://127.0.0.1:{port}")), 401);
        for guess in ["", &wrong, &server.token[..8], value] {
            refuses(neighbour.clone().with("authorization", format!("Bearer {guess}")), 401);
            refuses(neighbour.clone().with("annals-key", guess), 401);
        }
        let browser = neighbour.with("annals-key", &key);
        refuses(browser.clone().with("cookie", format!("{name}={wrong}")), 401);
        for request in [program, browser] {
            refuses(request.clone().without("host"), 403);
            for name in ["example.test", "localhost.example.test", "127.0.0.1.example.test"] {
                let rebound = request.clone().with("host", format!("{name}:{port}"));
                refuses(rebound.clone(), 403);
                refuses(rebound.with("origin", format!("http://{name}:{port}")), 403);
            }
            for origin in ["http://example.test", "null", "", "http://127.0.0.1:1"] {
                refuses(request.clone().with("origin", origin), 403);
            }
        }
    }
    for path in ["/", "/api/v1/sessions"] {
        refuses(Request::new(port, "GET", &format!("{path}?token={wrong}")), 401);
    }
    let preflight = server.api("OPTIONS", "/events").with("access-control-request-method", "POST");
    refuses(preflight.with("origin", "http://example.test"), 403);
    assert_eq!(events_stored(&home), stored);

    // The same requests pass when they come from our own page.
    for Route { request, status, .. } in routes {
        let request =
            request.without("authorization").with("cookie", &cookie).with("annals-key", &key);
        let request = request.with("host", format!("localhost:{port}"));
        let response = request.with("origin", format!("http://localhost:{port}")).send();
        assert_hardened(&response.is(status));
    }
    assert!(events_stored(&home) > stored);
    let page = server.get("/usage").text();
    let asset = page.split('"').find(|value| value.starts_with("/assets/")).unwrap();
    assert_hardened(&server.get(asset).is(200));
    assert_hardened(&server.get("/nowhere").is(404));

    let with_old_token = format!("Bearer {}", server.token);
    server.process.kill();
    let next_launch = home.serve();
    refuses(next_launch.request("GET", "/").with("authorization", with_old_token), 401);
}

#[test]
#[cfg(target_os = "linux")]
fn the_server_listens_on_loopback_only() {
    let home = Home::new();
    let server = home.serve();
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    let sockets = tables.iter().flatten().flat_map(|table| table.lines());
    let (port, listening) = (format!(":{:04X}", server.port), "0A");
    let addresses = std::collections::BTreeSet::from_iter(sockets.filter_map(|socket| {
        let fields = Vec::from_iter(socket.split_whitespace());
        fields[1].strip_suffix(&port).filter(|_| fields[3] == listening)
    }));
    assert_eq!(Vec::from_iter(addresses), [format!("{:08X}", u32::from_ne_bytes([127, 0, 0, 1]))]);
}

#[test]
#[cfg(target_os = "macos")]
fn the_server_listens_on_loopback_only() {
    let home = Home::new();
    let server = home.serve();
    let mut lsof = std::process::Command::new("/usr/sbin/lsof");
    lsof.args(["-nP", "-Fn", "-sTCP:LISTEN", &format!("-iTCP:{}", server.port)]);
    let listing = String::from_utf8(lsof.output().unwrap().stdout).unwrap();
    let addresses = Vec::from_iter(listing.lines().filter_map(|it| it.strip_prefix('n')));
    assert_eq!(addresses, [format!("127.0.0.1:{}", server.port)]);
}
