//! Every route: the API's from its OpenAPI document, and the pages'.

use serde_json::{Value, json};

use super::{batch, illustrated, step_links};
use crate::support::{
    Home, Request, Server,
    history::{Claude, FEW},
};

/// A sound request.
#[derive(Clone)]
pub struct Route {
    pub request: Request,
    pub status: u16,
}

/// A home that has something for every route to work on.
pub fn furnished() -> Home {
    let home = Home::new();
    crate::agents::hide_agents(&home);
    let (file, text) = (home.path("shop/walrus.txt"), "A walrus lives in this file\n");
    home.write("shop/walrus.txt", text);
    let session = illustrated();
    let session = session.call("Write", json!({"file_path": file, "content": text}), FEW);
    let session = session.result("Written", json!({"type": "create", "content": text}));
    // Blame serves only the files of a recorded project.
    let in_shop = Claude::new("other").project(&home.path("shop")).prompt("DB_PASSWORD=hunter22");
    home.add(&vec![session, in_shop, Claude::new("doomed").prompt("Forget me")]);
    home.import();
    for name in ["kept", "doomed"] {
        home.ok(format!("agents new {name}"));
        home.ok(format!("skills new {name}"));
        home.write(&format!(".annals/skills/kept/{name}.txt"), "Notes");
    }
    let team = json!({"name": "Crew", "agentId": "builtin:os", "children": [{"name": "dev", "agentId": "builtin:sde"}]});
    home.write(".annals/teams.json", team.to_string());
    home.ok([
        "schedule",
        "add",
        "doomed",
        "--cron",
        "0 0 29 2 *",
        "--model",
        "ollama/none",
        "Hello",
    ]);
    home.write(".claude/agents/foreign.md", "---\nname: foreign\n---\n");
    home
}

/// Every route of a server in a [`furnished`] home.
pub fn every_route(home: &Home, server: &Server) -> Vec<Route> {
    let document = server.json("/openapi.json");
    let base = document["servers"][0]["url"].as_str().unwrap();
    let id = server.json("/sessions/s")["id"].as_str().unwrap().to_owned();
    let file = format!("?path={}", home.path("shop/walrus.txt"));
    let secret = server.json("/audit/secrets")["items"][0]["id"].as_str().unwrap().to_owned();
    let mut routes = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let name = path.rsplit('/').next().unwrap();
        let session = if name == "forget" { "doomed" } else { &id };
        let path =
            path.replace("{session}", session).replace("{step}", "1").replace("{index}", "0");
        let path = path.replace("{schedule}", "doomed").replace("{secret}", &secret);
        let query = match name {
            "search" => "?q=walrus",
            "file" | "blame" => &file,
            _ => "",
        };
        for method in methods.as_object().unwrap().keys() {
            if let Some(route) = of_library(server, method, &path) {
                routes.push(route);
                continue;
            }
            let request = server.request(&method.to_uppercase(), &format!("{base}{path}{query}"));
            let request = match (method.as_str(), name) {
                ("get" | "delete", _)
                | ("post", "forget" | "restore" | "send" | "cancel" | "resume") => request,
                ("put", "dismissal") => request,
                ("patch", "settings") => request.body(json!({"diagnostics.intervalHours": 6})),
                ("patch", _) => request.body(json!({"starred": true})),
                ("post", "events") => request.body(batch("Hello")),
                ("put", "presence") => request.body(json!({"presence": "away", "until": "2h"})),
                ("post", "schedules") => request.body(
                    json!({"text": "Hello", "at": "9d", "folder": "~", "model": "ollama/none"}),
                ),
                ("post", "messages" | "forks") => request.body(json!({"text": "Hello"})),
                ("post", "runs") => request.body(json!({"text": "Hello", "folder": "/"})),
                ("post", "answers") => request.body(json!({"question": id, "answer": "deny"})),
                ("post", "check") => request.body(json!({"command": "ls"})),
                ("post", "redactions") => request.body(json!({"secret": "narwhal7"})),
                ("post", "verify") => request.body(server.json("/seal")),
                ("post", "bundles") => request.body(home.ok("export s -f bundle").stdout),
                _ => panic!("no example of {method} {path}"),
            };
            // An imported session cannot be steered, and there is no agent and no model.
            let is_refused =
                ["messages", "answers", "cancel", "runs", "forks", "resume"].contains(&name);
            let status = match name {
                "dismissal" => 204,
                // There is no repository.
                "review" => 404,
                _ if is_refused => 409,
                _ => 200,
            };
            routes.push(Route { request, status });
        }
    }
    assert!(routes.len() >= 12, "{document:#}");

    let rows = format!("/ui/sessions/{id}/steps");
    let pages = [
        "/api/v1/openapi.json",
        "/",
        "/sessions",
        "/sessions/s",
        &step_links(&server.get(&rows).is(200).text())[0],
        "/search?q=walrus",
        "/usage",
        "/usage/outcomes",
        "/review?project=shop",
        "/new",
        "/new?fork=s&step=1",
        "/orgs",
        "/sessions/s/workers",
        "/schedules",
        "/memory",
        "/agents",
        "/agents/kept",
        "/skills",
        "/skills/kept",
        "/diagnostics",
        "/diagnostics/health",
        "/settings",
        &format!("/ui/sessions/{id}/dock"),
        "/audit",
        "/audit/files",
        "/audit/secrets",
        "/audit/proof",
        "/sessions/s/forget",
        "/sessions/s/diff",
        &format!("/sessions/s/file{file}"),
        &format!("/blame{file}"),
        "/ui/audit/commands",
        "/ui/audit/files",
        &format!("/ui/sessions/{id}/file{file}"),
        "/ui/sidebar",
        "/ui/palette?q=walrus",
        "/ui/hits?q=walrus",
        &format!("/ui/sessions/{id}/header"),
        &rows,
        &format!("{rows}/1"),
    ];
    routes.extend(pages.map(|page| Route {
        request: server.request("GET", page),
        status: if page.starts_with("/steps/") { 303 } else { 200 },
    }));
    let request = server.request("POST", "/ui/skills/kept/preview").body("Steps");
    routes.push(Route { request, status: 200 });
    routes
}

/// The route at `path`, if it is one of definitions or skills.
fn of_library(server: &Server, method: &str, path: &str) -> Option<Route> {
    let (name, body, status) = match (method, path) {
        ("post", "/definitions") => ("", Some(json!({"id": "fresh"})), 200),
        ("patch", "/definitions/{id}") => ("kept", Some(json!({"temperature": 1})), 200),
        (_, "/definitions/{id}/reset") => ("sde", None, 200),
        (_, "/definitions/{id}/import") => ("foreign", None, 200),
        ("post", "/skills") => ("", Some(json!({"name": "fresh"})), 200),
        ("patch", "/skills/{skill}") => ("kept", Some(json!({"enabled": false})), 200),
        (_, "/skills/{skill}/import") => ("create-skill", None, 200),
        ("put", "/skills/{skill}/bundled") => ("kept", Some(json!({"path": "fresh.txt"})), 200),
        (_, "/skills/{skill}/bundled") => ("kept", None, 200),
        // There is no repository to fetch from.
        (_, "/skills/{skill}/update") => ("kept", None, 409),
        (_, "/installations") => ("", Some(json!({"source": "/nowhere"})), 409),
        _ if !path.starts_with("/definitions") && !path.starts_with("/skills") => return None,
        ("delete", _) => ("doomed", None, 200),
        _ => ("kept", None, 200),
    };
    let file = if method == "delete" { "doomed.txt" } else { "kept.txt" };
    let path = path.replace("{id}", name).replace("{skill}", name);
    let names_file = path.ends_with("/bundled") && method != "put";
    let query = if names_file { format!("?path={file}") } else { String::new() };
    let request = server.api(&method.to_uppercase(), &format!("{path}{query}"));
    let request = body.into_iter().fold(request, Request::body);
    Some(Route { request, status })
}

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(fields) => {
            fields.values().flat_map(references).chain(value["$ref"].as_str()).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn every_documented_route_answers_and_every_reference_resolves() {
    let home = furnished();
    let server = home.serve();
    for Route { request, status, .. } in every_route(&home, &server) {
        request.send().is(status);
    }

    let document = server.json("/openapi.json");
    let references = references(&document);
    assert!(!references.is_empty());
    for reference in references {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
    }
}
