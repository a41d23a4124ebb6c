//! Sign-ins that last, signing out, and read-only tokens.

use std::net::{Ipv4Addr, TcpListener};

use serde_json::json;

use super::Service;
use crate::{
    support::{Home, Request, column, history::Claude},
    web::routes::{every_route, furnished},
};

impl Service<'_> {
    fn visit(&self, target: &str) -> Request {
        Request::new(self.port, "GET", target).with("accept", "text/html")
    }

    /// A request of a browser that has signed in at `target`.
    fn sign_in(&self, target: &str) -> Request {
        let response = self.visit(target).send().is(200);
        assert!(response.header("set-cookie").unwrap().contains("Max-Age"), "{response}");
        let (cookie, key) = response.credentials();
        Request::new(self.port, "GET", "/ui/sidebar").with("cookie", cookie).with("annals-key", key)
    }

    fn restart(&self) {
        self.home.ok("service stop");
        self.home.ok("service start").prints(&format!("http://127.0.0.1:{} ", self.port));
    }
}

#[test]
fn bare_annals_signs_a_browser_in_until_it_is_signed_out() {
    let home = Home::new();
    let service = Service::start(&home);
    let token = service.token();
    home.ok("").says("already running");
    let opened = home.opened();
    assert!(!opened.contains(&token), "other users can read a program's arguments");
    let target = opened.strip_prefix(&format!("http://127.0.0.1:{}", service.port)).unwrap();
    let browser = service.sign_in(target);
    service.visit(target).send().is(401);

    service.restart();
    browser.clone().send().is(200);
    browser.clone().without("annals-key").send().is(401);
    service.visit(target).send().is(401);
    service.api(&token, "GET", "/status").send().is(401);

    let token = service.token();
    let later = service.sign_in(&format!("/?token={token}"));
    let mut events = service.api(&token, "GET", "/events").events();
    events.until(|_| true);
    home.ok("service sign-out");
    home.add(&Claude::new("later").prompt("After the sign-out"));
    home.import();
    let id = home.json("list")[0]["id"].as_str().unwrap().to_owned();
    assert!(!events.rest().contains(&id));
    for request in [browser, later, service.api(&token, "GET", "/status")] {
        request.send().is(401);
    }
    let again = service.sign_in(&format!("/?token={}", service.token()));
    again.clone().send().is(200);

    // Whoever has had the port may have read the page key.
    home.ok("service stop");
    let squatter = TcpListener::bind((Ipv4Addr::LOCALHOST, service.port)).unwrap();
    home.ok("service start").says(&format!("port {} is not used", service.port));
    drop(squatter);
    service.restart();
    again.send().is(401);
}

#[test]
fn a_read_only_token_reads_reports_and_nothing_else_until_it_is_revoked() {
    let home = furnished();
    home.add(&Claude::new("leak").prompt("API_PASSWORD=hunter33x"));
    home.import();
    let server = home.serve();
    let token = home.ok("service token create grafana").stdout.trim().to_owned();
    let other = home.json("service token create wall")["token"].take();
    let bearer = |request: Request| request.with("authorization", format!("Bearer {token}"));
    assert_eq!(column(&home.json("service token list"), "name"), ["grafana", "wall"]);
    home.ok("service token list").prints("grafana").never_mentions(&token);
    let stored = std::fs::read_to_string(home.path(".annals/service/tokens.json")).unwrap();
    assert!(!stored.contains(&token["annals_ro_".len()..]));
    home.run("service token create grafana").exits(1).says("already");
    home.run(["service", "token", "create", " "]).exits(2).says("name");

    let (routes, head) = (every_route(&home, &server), server.json("/status")["position"].take());
    let statuses = routes.into_iter().map(|route| bearer(route.request).send().status);
    let (opened, refused): (Vec<_>, Vec<_>) = statuses.partition(|status| *status == 200);
    assert!(opened.len() >= 13 && refused.iter().all(|status| *status == 403), "{refused:?}");
    assert_eq!(server.json("/status")["position"], head);
    let get = |path: &str| bearer(server.api("GET", path)).send();
    assert_eq!(get("/usage").is(200).json(), server.json("/usage"));
    assert!(!get("/sessions/leak/steps").is(200).text().contains("hunter33x"));
    for query in ["reveal=true", "%72eveal=true", "reveal=false&reveal=true"] {
        get(&format!("/sessions/leak/steps?{query}")).fails(403, "reveal");
    }
    for query in ["pr=7", "commit=HEAD", "file=a"] {
        get(&format!("/sessions?{query}")).fails(403, "cannot look into");
    }
    for path in ["/search?q=hunter", "/settings", "/seal", "/sessions/leak/bundle", "/events"] {
        get(path).fails(403, "opens only");
    }
    bearer(server.api("PATCH", "/sessions/s")).body(json!({})).send().fails(403, "cannot change");
    let visit = server.request("GET", &format!("/?token={token}")).without("authorization");
    visit.with("accept", "text/html").send().is(401);

    home.ok("service token revoke grafana");
    get("/usage").is(401);
    let other = format!("Bearer {}", other.as_str().unwrap());
    server.api("GET", "/usage").with("authorization", other).send().is(200);
    home.run("service token revoke grafana").exits(1).says("no token");
}
