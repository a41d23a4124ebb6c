//! Every route that the source declares, with Ada's ids in it.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::json;

use super::{CARD, Scene, fingerprint, words_in};

const OPEN: [&str; 5] = ["/healthz", "/readyz", "/metrics", "/signin", "/auth/v1/"];

fn declared(folder: &Path, routes: &mut BTreeSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            declared(&path, routes);
            continue;
        }
        let source = fs::read_to_string(&path).unwrap();
        let prefix = if path.to_str().unwrap().contains("/src/v1/") { "/api/v1" } else { "" };
        let declarations =
            [".route(", ", path = "].into_iter().flat_map(|start| source.split(start).skip(1));
        let literals =
            declarations.filter_map(|rest| rest.trim_start().strip_prefix('"')?.split('"').next());
        routes.extend(literals.map(|route| format!("{prefix}{route}")));
    }
}

pub fn check(Scene { ada, onlookers, team }: &Scene) {
    let (mut routes, mut db) = (BTreeSet::new(), team.sql());
    for folder in ["api/src", "web/src"] {
        declared(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), &mut routes);
    }
    assert!(routes.len() > 80, "{routes:?}");
    let fingerprint = fingerprint(&mut db);
    let before: String = db.query_one(&fingerprint, &[]).unwrap().get(0);

    // Her own log and each copy, with a session and a stream of it.
    let places = "select distinct on (tenant) tenant::text, session::text, stream::text from events
        where convert_from(content, 'UTF8') like '%commit -m zebra%' order by tenant, convert_from(content, 'UTF8') not like '%private%'";
    let places = db.query(places, &[]).unwrap();
    assert_eq!(places.len(), 4);
    let device = team.get(&ada.token(), "/team/v1/me")["device"].as_str().unwrap().to_owned();
    let ids = |at: usize| [0, 1, 2].map(|column| places[at].get::<_, &str>(column));
    let mut targets = BTreeSet::new();
    for (route, [tenant, session, stream]) in
        routes.iter().flat_map(|route| (0..places.len()).map(move |at| (route, ids(at))))
    {
        let filled = [
            ("session", session),
            ("stream", stream),
            ("copy", tenant),
            ("device", &device),
            ("index", "0"),
        ];
        let path = filled
            .iter()
            .fold(route.clone(), |path, (name, id)| path.replace(&format!("{{{name}}}"), id));
        let path = Vec::from_iter(
            path.split('/').map(|part| if part.starts_with('{') { "2" } else { part }),
        )
        .join("/");
        let query = match route.as_str() {
            "/sync/v1/window" | "/sync/v1/batch" | "/sync/v1/events" => format!("&copy={tenant}"),
            _ if route.contains("search") || route.contains("audit") || route.contains("hits") => {
                format!("&session={session}")
            }
            _ => String::new(),
        };
        targets.extend([String::new(), query].map(|query| {
            (format!("{path}?q=zebra&path=/a.txt&reveal=true&organisation=Acme{query}"), stream)
        }));
    }
    let targets = std::collections::BTreeMap::from_iter(
        targets.into_iter().map(|(target, stream)| (target, stream.to_owned())),
    );

    // Which methods each takes, so that the others need not be tried by everyone.
    let mut requests = Vec::new();
    for (target, stream) in &targets {
        let probe = team.ask(&ada.token(), "PUT", target).send();
        let body = json!({"position": 0, "link": "", "after": 0, "through": 5000, "streams": [[stream, 0]]});
        for method in probe
            .header("allow")
            .unwrap_or_default()
            .split(',')
            .filter(|it| !["", "HEAD"].contains(it))
        {
            requests.push((
                method.to_owned(),
                target,
                if method == "PATCH" { json!({"title": "Changed"}) } else { body.clone() },
            ));
        }
    }
    assert!(requests.len() > 130, "{}", requests.len());

    for onlooker in onlookers {
        let (who, mut seen) = (onlooker.who, String::new());
        for (method, target, body) in
            requests.iter().filter(|(method, ..)| who != "Ada" || method != "PATCH")
        {
            let request = team.ask(&onlooker.token, method, target);
            let response = if method == "GET" { request } else { request.body(body) }.send();
            assert!(response.status < 500, "{who}: {response}");
            let is_open = OPEN.iter().any(|open| target.starts_with(open));
            assert!(
                onlooker.is_signed_in || is_open || [401, 303].contains(&response.status),
                "{who}: {response}"
            );
            let unpacked = response
                .body
                .strip_prefix(b"annals batch 1\n")
                .map(|frame| zstd::decode_all(frame).unwrap());
            seen += &String::from_utf8_lossy(&unpacked.unwrap_or(response.body));
        }
        assert_eq!(words_in(&seen), onlooker.sees, "{who}");
        if onlooker.is_signed_in && who != "Ada" {
            assert_eq!(
                team.get(&onlooker.token, "/api/v1/usage")["totals"]["sessions"],
                0,
                "{who}"
            );
            let last = team.get(&onlooker.token, "/team/v1/me")["organisations"]
                .as_array()
                .unwrap()
                .last()
                .unwrap()["name"]
                .clone();
            let shared = &team.get(
                &onlooker.token,
                &format!("/team/v1/usage?organisation={}", last.as_str().unwrap()),
            )["totals"]["sessions"];
            assert_eq!(
                *shared,
                if last == "Acme" && onlooker.sees.contains(&CARD) { 2 } else { 0 },
                "{who}"
            );
        }
    }

    // Nobody approves their own request, or uploads in the owner's place.
    let asker = &onlookers.iter().find(|it| it.who.contains("has asked")).unwrap().token;
    let request = &team.get(asker, "/team/v1/grants")[0];
    let approve = json!({"action": "approve", "organisation": request["organisation"], "session": request["session"], "reader": request["reader"]});
    team.act(asker, approve).fails(404, "not shared");
    team.act(asker, json!({"action": "approve_request", "request": request["id"]}))
        .fails(403, "Only the owner");
    let withdraw =
        json!({"action": "withdraw", "organisation": request["organisation"], "project": "shop"});
    team.ask(asker, "POST", "/ui/team/sharing").body(withdraw).send().is(200);
    team.act(asker, json!({"action": "begin_copy", "grant": request["id"], "parts": []}))
        .fails(403, "only by its owner");
    team.act(&ada.token(), json!({"action": "begin_copy", "grant": request["id"], "parts": []}))
        .fails(403, "while it is approved");
    team.act(asker, json!({"action": "revoke_device", "device": device}))
        .fails(404, "no such device");
    team.act(asker, json!({"action": "erase_history"})).is(200);
    assert_eq!(db.query_one(&fingerprint, &[]).unwrap().get::<_, &str>(0), before);
}
