//! Running the server: roles, TLS, health, metrics, limits and stopping.

use serde_json::{Value, json};

use super::rig::{Team, online};
use crate::support::{Home, Request, Running};

fn started(home: &Home, options: &str) -> (Running, Value, u16) {
    let mut process = home.start(format!("server --listen 127.0.0.1:0 --json {options}"));
    process.await_output(r#""message":"serving""#);
    let printed = process.so_far().json();
    let port = printed["listen"].as_str().unwrap().rsplit(':').next().unwrap().parse().unwrap();
    (process, printed, port)
}

/// With a database of someone else's, in which the server's owner is no superuser.
#[test]
fn it_serves_only_through_a_confined_role_and_tells_operators_how_it_is() {
    let farm = Home::new();
    let mut db = farm.sql();
    for statement in [
        "create role keeper login createrole; create role bypasser login bypassrls; create role deputy login in role keeper",
        "create database team owner keeper",
    ] {
        db.batch_execute(statement).unwrap();
    }
    let url = |role: &str| {
        format!(
            "{}/team",
            farm.database_url().replace("annals@", &format!("{role}@")).rsplit_once('/').unwrap().0
        )
    };
    let mut host = Home::new();
    host.set("ANNALS_DATABASE_URL", url("keeper"));
    for (role, why) in [
        ("annals", "is a superuser"),
        ("bypasser", "BYPASSRLS"),
        ("keeper", "CREATEROLE"),
        ("deputy", "can become keeper"),
    ] {
        host.run(["server", "--listen", "127.0.0.1:0", "--serving-url", &url(role)])
            .exits(1)
            .says("refusing to serve")
            .says(why);
    }
    host.run("server --listen 192.0.2.1:4748").exits(2).says("needs TLS");
    host.run("server --listen 127.0.0.1:0 --behind-proxy").exits(2).says("--url");
    host.run("server --listen 127.0.0.1:0 --url http://annals.example.test")
        .exits(2)
        .says("plain HTTP");
    host.run(
        "server --listen 127.0.0.1:0 --smtp-url smtp://mail.example.test --mail-from a@b.test",
    )
    .exits(2)
    .says("unencrypted");

    let (server, printed, port) = started(&host, "--sign-in-limit 5 --rate-limit 20");
    let get = |path: &str| Request::new(port, "GET", path);
    assert_eq!(
        get("/healthz").send().is(200).text() + &get("/readyz").send().is(200).text(),
        "ok\nready\n"
    );
    let ada = online(farm.neighbour());
    ada.run("login http://annals.example.test --email a@b.test").exits(1).says("plain HTTP");
    ada.ok(["login", printed["link"].as_str().unwrap(), "--email", "ada@acme.test"]);
    let serving = "select count(*) from pg_stat_activity where usename = 'team_serving'";
    assert!(crate::support::count(&mut db, serving) > 0);

    let statuses =
        |request: Request| Vec::from_iter((0..60).map(|_| request.clone().send().status));
    let guesses = statuses(get("/team/v1/me").with("authorization", "Bearer guess"));
    assert!(guesses.contains(&401) && guesses.contains(&429), "{guesses:?}");
    let signed_in = statuses(
        get("/api/v1/search?q=walrus").with("authorization", format!("Bearer {}", ada.token())),
    );
    assert!(signed_in[0] == 200 && signed_in.contains(&429), "{signed_in:?}");

    let metrics = get("/metrics").send().is(200).text();
    assert!(
        metrics.contains(r#"annals_requests_total{route="/auth/v1/token",status="200"} 1"#),
        "{metrics}"
    );
    get("/metrics").with("x-forwarded-for", "192.0.2.7").send().fails(403, "ANNALS_METRICS_TOKEN");

    let log = server.terminate().exits(0).never_mentions("walrus").stderr;
    let lines =
        Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(
        lines.iter().any(|line| line["route"] == "/api/v1/search"
            && line["person"] == json!(ada.account("person")))
    );
    assert_eq!(lines.last().unwrap()["message"], "stopping");
    ada.run("sync").exits(1).says("cannot reach");
    assert!(started(&host, "").1["link"].is_null(), "it has its owner");
}

#[test]
fn it_speaks_tls_and_a_machine_checks_the_certificate() {
    let farm = Home::new();
    let (host, ada) = (farm.neighbour(), online(farm.neighbour()));
    let [ours, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    host.write("cert.pem", ours.cert.pem());
    host.write("key.pem", ours.signing_key.serialize_pem());
    host.write("other.key", other.signing_key.serialize_pem());
    ada.write("other.pem", other.cert.pem());
    host.run("server --tls-cert cert.pem --tls-key other.key").exits(1).says("its own key");

    let (server, printed, _) = started(&host, "--tls-cert cert.pem --tls-key key.pem");
    let link = printed["link"].as_str().unwrap();
    assert!(link.starts_with("https://127.0.0.1:"), "{link}");
    ada.run(["login", link, "--email", "ada@acme.test", "--ca", "other.pem"])
        .exits(1)
        .says("not trusted");
    ada.ok(["login", link, "--email", "ada@acme.test", "--ca", &host.path("cert.pem")]);
    ada.ok("sync on");
    server.terminate().exits(0);
}

#[test]
fn a_servers_views_never_run_with_their_owners_rights() {
    let (team, mut home) = (Team::new(), Home::new());
    home.set("ANNALS_DATABASE_URL", team.direct_url());
    home.run("db url --read-only").exits(1).says("belongs to a team server");

    // As in a database that was a person's own before.
    let mut db = team.sql();
    db.batch_execute("alter view v1_steps reset (security_invoker)").unwrap();
    team.add_process();
    let unconfined = "select from pg_class where relname like 'v1%' and reloptions is null";
    assert_eq!(db.query(unconfined, &[]).unwrap().len(), 0);
}
