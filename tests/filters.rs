//! The same filters mean the same on the command line, in the API and over MCP.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Stdio},
};

use serde_json::{Value, json};

use crate::support::{
    Home, Server, column,
    history::{Claude, FEW, Family},
};

/// What was found, or the message with which the filters were refused.
type Answer = Result<Vec<Value>, String>;
type Filters = &'static [(&'static str, &'static str)];

/// How each front end asks for one report, and where in its answer to look.
struct Report {
    command: &'static str,
    route: &'static str,
    tool: &'static str,
    arguments: Value,
    /// The list in the answer of the command, of the route and of the tool.
    lists: [&'static str; 3],
    /// The field that identifies an item in each.
    keys: [&'static str; 3],
}

struct Mcp {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Mcp {
    fn start(home: &Home) -> Self {
        let mut child =
            home.command("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap()).lines();
        let (mut mcp, client) = (Self { child, replies }, json!({"name": "test", "version": "1"}));
        mcp.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        mcp.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }

    fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        serde_json::from_str::<Value>(&self.replies.next().unwrap().unwrap()).unwrap()["result"]
            .take()
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

fn ask_all(
    home: &Home,
    server: &Server,
    mcp: &mut Mcp,
    report: &Report,
    filters: Filters,
) -> [Answer; 3] {
    let found = |index: usize, answer: Value| {
        Ok(column(answer.pointer(report.lists[index]).unwrap(), report.keys[index]))
    };
    let options =
        String::from_iter(filters.iter().map(|(name, value)| format!(" --{name} {value}")));
    let run = home.run(format!("{}{options} --json", report.command));
    let by_command = if run.stdout.is_empty() {
        Err(run.exits(2).stderr)
    } else {
        found(0, run.exits(0).json())
    };

    let query = String::from_iter(filters.iter().map(|(name, value)| format!("&{name}={value}")));
    let response = server.api("GET", &format!("{}{query}", report.route)).send();
    let by_route = match response.json()["error"].as_str() {
        Some(message) => {
            response.is(400);
            Err(message.into())
        }
        None => found(1, response.json()),
    };

    let mut arguments = report.arguments.clone();
    filters.iter().for_each(|(name, value)| arguments[name] = json!(value));
    let result = mcp.request("tools/call", json!({"name": report.tool, "arguments": arguments}));
    let text = result["content"][0]["text"].as_str().unwrap();
    let by_tool = if result["isError"] == true {
        Err(text.into())
    } else {
        found(2, serde_json::from_str(text).unwrap())
    };
    [by_command, by_route, by_tool]
}

#[test]
fn every_front_end_gives_the_same_answer_to_the_same_filters() {
    let kiln = Claude::new("kiln").project("/home/dev/kiln").at("2026-04-01T23:30:00Z");
    let home = Home::with(&(Family, kiln.prompt("Glaze the cart").reply("Glazed", FEW)));
    let (server, mut mcp) = (home.serve(), Mcp::start(&home));
    let reports = [
        Report {
            command: "list",
            route: "/sessions?limit=100",
            tool: "list_sessions",
            arguments: json!({"limit": 100}),
            lists: ["", "/items", "/sessions"],
            keys: ["id", "id", "session"],
        },
        Report {
            command: "search cart",
            route: "/search?q=cart",
            tool: "search",
            arguments: json!({"query": "cart", "exact": true, "limit": 50}),
            lists: ["", "/items", "/hits"],
            keys: ["session"; 3],
        },
        Report {
            command: "usage --by session",
            route: "/usage?by=session",
            tool: "usage",
            arguments: json!({"by": "session"}),
            lists: ["/rows"; 3],
            keys: ["session"; 3],
        },
    ];
    // With each, how many sessions are listed, or why it is refused.
    let cases: [(Filters, Result<usize, &str>); 17] = [
        (&[], Ok(10)),
        (&[("agent", "codex")], Ok(4)),
        (&[("agent", "Codex")], Ok(4)),
        (&[("agent", "claude")], Ok(6)),
        (&[("agent", "aider")], Ok(0)),
        (&[("agent", "sde")], Ok(0)),
        (&[("project", "KILN")], Ok(1)),
        (&[("project", "/home/dev/kiln"), ("agent", "codex")], Ok(0)),
        (&[("project", "elsewhere")], Ok(0)),
        (&[("branch", "release")], Ok(1)),
        (&[("model", "GPT")], Ok(4)),
        (&[("since", "2026-04-02"), ("timezone", "UTC")], Ok(0)),
        (&[("since", "2026-04-02"), ("timezone", "Europe/Paris")], Ok(1)),
        (&[("agent", "codx")], Err("agent is named `codx`. Did you mean `codex`?")),
        (&[("project", "kilm")], Err("project is named `kilm`. Did you mean `kiln`?")),
        (&[("since", "2026-03-02"), ("until", "2026-03-01")], Err("`since` is not before `until`")),
        (&[("agnet", "codex")], Err("agent")),
    ];
    for (filters, expected) in cases {
        for report in &reports {
            let (case, answers) = (
                format!("{} {filters:?}", report.command),
                ask_all(&home, &server, &mut mcp, report, filters),
            );
            for answer in &answers {
                match (answer, expected) {
                    (Ok(found), Ok(sessions)) => {
                        assert_eq!(answer, &answers[0], "{case}");
                        assert_eq!(found.is_empty(), sessions == 0, "{case}");
                        assert!(
                            report.command != "list" || found.len() == sessions,
                            "{case}: {found:?}"
                        );
                    }
                    (Err(message), Err(reason)) => {
                        assert!(message.contains(reason), "{case}: {message}")
                    }
                    _ => panic!("{case}: {answer:?}"),
                }
            }
        }
    }
    server.api("GET", "/sessions?state=running").send().fails(400, "no parameter `state`");
    server.api("GET", "/sessions?limit=x").send().fails(400, "limit: invalid digit");
    assert!(server.get("/usage?agnet=codex").is(400).text().contains("There is no filter"));
}

#[test]
fn a_slip_in_a_models_name_is_refused_and_another_version_is_not() {
    let home = Home::with(&Claude::new("s").model("claude-sonnet-4-5").reply("Done", FEW));
    home.run("list --model sonet").exits(2).says("Did you mean `sonnet`?");
    home.run("usage --model cluade-sonnet-4-5").exits(2).says("Did you mean `claude-sonnet-4-5`?");
    assert_eq!(home.listed("--model Sonnet").len(), 1);
    assert_eq!(home.listed("--model claude-sonnet-4-6").len(), 0);
}

#[test]
fn a_slip_in_the_default_agents_name_is_refused() {
    let home = Home::new();
    home.run("settings set agents.default codx").exits(2).says("Did you mean `codex`?");
    for name in ["codex", "claude", "defined-later"] {
        home.ok(["settings", "set", "agents.default", name]);
    }
}
