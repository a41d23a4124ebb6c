use serde_json::json;

use super::{crashes::Tripwire, *};
use crate::support::model::{Asked, call, calls, say, shell};

pub(super) fn done(summary: &str) -> Reply {
    call("task_complete", json!({"summary": summary}))
}

fn write(file: &str) -> Reply {
    call("write_file", json!({"path": file, "content": "new\n"}))
}

/// The last request of the agent whose first message has `task` in it.
pub(super) fn last_for(model: &Model, task: &str) -> Asked {
    model.asked().into_iter().rfind(|it| !it.is_aside() && it.said()[0].contains(task)).unwrap()
}

/// A supervisor and three workers, of which one asks a question and one never says that it is done.
fn crew(asked: &Asked) -> Reply {
    let hire = |task, background| {
        (
            "agent",
            json!({"agent": "general", "task": task, "worktree": true, "background": background}),
        )
    };
    match asked.said()[0] {
        _ if asked.is_aside() => say("[]"),
        task if task.contains("Task: tax") => asked.next_of(&[
            call("escalate_question", json!({"question": "Which rate?"})),
            write("tax.py"),
            done("Taxed"),
        ]),
        task if task.contains("Task: docs") => {
            asked.next_of(&[write("docs.md"), say("I forgot to sign off")])
        }
        task if task.contains("Task: tests") => asked.next_of(&[write("tests.py"), done("Tested")]),
        _ if asked.turn() == 0 => {
            calls([hire("Task: tax", true), hire("Task: docs", true), hire("Task: tests", false)])
        }
        _ if asked.mentions("Which rate?") > 0 && asked.mentions("Twenty") == 0 => {
            let asker = asked
                .said()
                .into_iter()
                .find(|it| it.contains("Which rate?"))
                .unwrap()
                .split('"')
                .nth(1)
                .unwrap();
            call("send_message", json!({"to": asker, "text": "Twenty"}))
        }
        _ => say("Waiting"),
    }
}

fn assert_each_message_came_once(model: &Model, case: &str) {
    let (root, taxman) = (last_for(model, "Ship it"), last_for(model, "Task: tax"));
    let heard = [root.said(), root.results()].concat().join("\n");
    let reports = [
        "Which rate?",
        "Task complete: Taxed",
        "I forgot to sign off",
        "Task complete: Tested",
        "Its work is on the branch",
    ];
    assert_eq!(reports.map(|it| heard.matches(it).count()), [1, 1, 1, 1, 4], "{case}: {heard}");
    assert_each_has(&taxman.said(), &["Task: tax", "Twenty"]);
}

#[test]
fn a_supervisors_workers_land_their_work_on_branches_of_their_own() {
    let (home, model) = (shop(), Model::new(crew));
    let id = session(&run(&home, &model, "--agent builtin:os", "Ship it").exits(0));
    assert_each_message_came_once(&model, "whole");
    let branches = git(&home, "branch --format=%(refname:short) --no-merged");
    let mut landed = Vec::from_iter(
        branches.lines().map(|branch| git(&home, &format!("diff --name-only main {branch}"))),
    );
    landed.sort();
    assert_eq!(
        (landed.concat().as_str(), git(&home, "status --short").as_str()),
        ("docs.md\ntax.py\ntests.py\n", "")
    );

    let (root, worker) = (last_for(&model, "Ship it"), last_for(&model, "Task: tax"));
    let own = [
        "manage_todo",
        "remember",
        "update_state",
        "schedule",
        "ask_user",
        "task_complete",
        "escalate_question",
    ];
    assert_eq!(
        own.map(|it| root.tools().contains(&it)),
        [true, true, true, true, true, false, false]
    );
    assert_eq!(
        own.map(|it| worker.tools().contains(&it)),
        [false, false, false, false, false, true, true]
    );
    assert!(
        root.system().contains("- builtin:explore: Finds and explains code")
            && root.system().contains("(tools: read_file")
    );
    assert_eq!(home.json(["org", "show", &id])["members"].as_array().unwrap().len(), 4);
    home.ok(["diff", &id]).prints("+++ b/tax.py").says("tax.py: in the worktree of session");

    let server = home.serve();
    let merged = |query: &str| server.json(&format!("/sessions/{id}/timeline?{query}"));
    let (all, first) = (merged(""), merged("limit=3"));
    let rest = merged(&format!("cursor={}", first["next"].as_str().unwrap()));
    let items = |page: &Value| page["items"].as_array().unwrap().clone();
    assert_eq!([items(&first), items(&rest)].concat(), items(&all));
    let has_call = |page: &Value| {
        items(page).iter().any(|it| it["kind"] == "tool_called" && it["member"] != "coordinator")
    };
    assert!(has_call(&all) && !has_call(&merged("messages=true")), "{all}");
    home.ok("verify");
}

#[test]
fn killed_midway_the_root_finishes_with_no_message_lost_or_doubled() {
    let home = shop();
    let mut tripwire = Tripwire::lay(&home);
    let mut kills = 0;
    for nth in (20..).step_by(13) {
        let (model, before) = (Model::new(crew), tripwire.last_position());
        let launch = || start(&home, &model, "--agent builtin:os", "Ship it");
        let Some(killed) = tripwire.kill_at(nth, nth % 2 == 0, launch) else { break };
        let (mut db, id) = (home.sql(), session(&killed));
        let ended = format!(
            "select count(*) from events where position > {before} and session = '{id}' and facts->>'outcome' = 'completed'"
        );
        if crate::support::count(&mut db, &ended) == 0 {
            run(&home, &model, &format!("--resume {id}"), "").exits(0);
        }
        assert_each_message_came_once(&model, &format!("event {nth}"));
        let started = format!(
            "select count(*) from events where position > {before} and facts->>'kind' = 'session_started'"
        );
        assert_eq!(crate::support::count(&mut db, &started), 4, "event {nth}");
        kills += 1;
    }
    assert!(kills >= 8, "{kills}");
}

#[test]
fn a_worker_has_no_right_that_its_parent_lacks() {
    let home = shop();
    define(
        &home,
        [
            json!({"id": "careful", "agentPolicy": {"blockedCommands": ["ls"]}, "tools": {"excludedTools": ["delete_file"]}}),
        ],
    );
    let attempts = [
        shell("ls"),
        call("delete_file", json!({"path": "AGENTS.md"})),
        write("new.txt"),
        shell("sh scribble.sh"),
    ];
    home.write("shop/scribble.sh", "echo x > scribble.txt");
    let cases = [
        (
            "--agent careful",
            json!({"agent": "general"}),
            ["deny list", "no tool", "Created", "no output"],
        ),
        ("--mode ask", json!({"agent": "general"}), ["no tool"; 4]),
        ("", json!({"agent": "explore"}), ["no tool"; 4]),
        (
            "",
            json!({"agent": "general", "review": true}),
            ["cart.py", "no tool", "no tool", "denied"],
        ),
    ];
    for (options, mut order, expected) in cases {
        order["task"] = "Try".into();
        let attempts = attempts.clone();
        let model = Model::new(move |asked| {
            asked.next_of(&if asked.said()[0] == "Go" {
                vec![call("agent", order.clone())]
            } else {
                attempts.to_vec()
            })
        });
        run(&home, &model, options, "Go").exits(0);
        assert_each_has(&last_for(&model, "Try").results(), &expected);
    }
    assert_each_has(
        &results(&home, "", [call("agent", json!({"agent": "careful", "task": "Try"}))]),
        &["You can start: builtin:explore, builtin:general."],
    );
}

#[test]
fn runaway_delegation_stops_at_its_limits_of_depth_count_messages_and_cost() {
    let home = shop();
    let hire = || call("agent", json!({"agent": "general", "task": "Deeper"}));
    let model = Model::new(move |asked| asked.next_of(&[hire()]));
    let ran = run(&home, &model, "", "Go").exits(0).prints("has no tool agent");
    assert_eq!(of_kind(&events(&ran), "session_started", "agent").len(), 4);

    home.configure(r#""agents.maxWorkers": 2, "agents.maxMessages": 9"#);
    let model = Model::new(move |asked| {
        if asked.said()[0] == "Go" {
            asked.next_of(&[hire(), hire(), hire()])
        } else {
            done("Fine")
        }
    });
    run(&home, &model, "", "Go").exits(0).prints("has started 2 workers");

    let chatter = || {
        Model::new(move |asked| match asked.turn() {
            _ if asked.said()[0] != "Go" => call("escalate_question", json!({"question": "Sure?"})),
            0 => hire(),
            turn if turn % 2 == 1 => {
                call("send_message", json!({"to": "general-1", "text": "Yes"}))
            }
            _ => say("Waiting"),
        })
    };
    run(&home, &chatter(), "", "Go").exits(1).prints("exchanged 9 messages");
    home.configure("");
    let model = chatter();
    run(&home, &model, "--model claude-sonnet-4-5 --max-cost 0.01", "Go")
        .exits(1)
        .prints("cost limit of $0.01");
    assert!((22..=23).contains(&model.asked().len()), "{}", model.asked().len());
}

#[test]
fn work_goes_to_project_standard_and_research_workers_or_straight_to_one() {
    let home = stocked(crate::agents::equipped());
    home.write("site/index.html", "");
    home.write(
        "agents/scribe/AGENT.md",
        "---\nname: scribe\ndescription: Writes prose\ntools: read_file\n---\nYou are a scribe.\n",
    );
    home.write(
        "shop/.annals/agents/scholar/AGENT.md",
        "---\nname: scholar\ndescription: Digs deep\ntype: deep_research\n---\nYou dig.\n",
    );
    let projects = json!({"site": {"folder": home.path("site"), "agent": "claude-code", "description": "The shop's web site."}});
    home.configure(&format!(r#""agents.projects": {projects}, "agents.folders": ["~/agents"]"#));
    crate::agents::script(
        &home,
        "Restyle",
        crate::agents::claude("s1", [json!({"sh": "touch styled"})]),
    );
    let model = Model::new(|asked| {
        let hire = |agent, task| ("agent", json!({"agent": agent, "task": task}));
        match asked.said()[0] {
            "Go" => asked
                .next_of(&[calls([hire("project:site", "Restyle"), hire("scholar", "Research")])]),
            task if task.contains("Research") => asked.next_of(&[write("NOTES.md"), done("Noted")]),
            _ => say("Done"),
        }
    });
    for wrote in ["Created.", "Replaced."] {
        run(&home, &model, "--agent builtin:os", "Go").exits(0);
        assert_eq!(last_for(&model, "Research").results(), [wrote]);
    }
    let root = last_for(&model, "Go");
    assert!(
        ["The shop's web site.", "Writes prose (tools: read_file)", "Digs deep"]
            .iter()
            .all(|it| root.system().contains(it)),
        "{}",
        root.system()
    );
    assert_each_has(&root.results(), &["Its last reply:\nDone", "Task complete: Noted"]);
    assert!(fs::exists(home.path("site/styled")).unwrap());

    run(&home, &model, "", "@scribe a sonnet").exits(0);
    for (name, recorded) in
        [("scribe", vec!["custom:scribe"]), ("builtin:os", vec!["builtin:os"; 2])]
    {
        assert_eq!(
            crate::support::column(&home.json(["list", "--agent", name]), "agent"),
            recorded
        );
    }
    assert!(
        model.last().system().starts_with("You are a scribe.")
            && model.last().said() == ["a sonnet"]
    );
}
