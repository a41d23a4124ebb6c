use serde_json::json;

use super::{
    workers::{done, last_for},
    *,
};
use crate::support::model::{call, calls, say};

fn message(to: &str, text: &str) -> Reply {
    call("send_message", json!({"to": to, "text": text}))
}

#[test]
fn a_strict_team_refuses_a_message_across_its_lines_and_a_soft_one_does_not() {
    let home = shop();
    for (hierarchy, sent) in
        [("strict", "You can reach: coordinator, Lead"), ("soft", "Sent to Writer")]
    {
        let member = |name, children| json!({"name": name, "agentId": "builtin:general", "role": "Helps", "children": children});
        let children =
            [member("Lead", json!([member("Coder", json!([]))])), member("Writer", json!([]))];
        let team = json!({"name": "Makers", "agentId": "builtin:os", "hierarchyMode": hierarchy, "children": children});
        home.write(".annals/teams.json", json!([team]).to_string());
        let model = Model::new(|asked| match asked.said()[0] {
            "Go" => asked.next_of(&[message("lead", "Lead it")]),
            task if task.contains("Lead it") && asked.mentions("Coded") > 0 => done("Led"),
            task if task.contains("Lead it") => asked.next_of(&[message("Coder", "Code it")]),
            task if task.contains("Code it") => {
                asked.next_of(&[message("Writer", "Psst"), done("Coded")])
            }
            _ => say("Heard"),
        });
        run(&home, &model, "--team makers", "Go").exits(0);
        let coder = last_for(&model, "Code it");
        assert_each_has(&coder.results(), &[sent]);
        assert!(coder.system().contains("You are Coder in the team Makers"));
        assert_eq!(last_for(&model, "Go").mentions("Task complete: Led"), 1);
    }
    home.write(".annals/teams.json", r#"[{"name": "Odd", "agentId": "builtin:os", "children": [{"name": "A", "agentId": "nobody"}]}]"#);
    run(&home, &Model::playing([]), "--team odd", "Go").exits(1).says("no such agent");
}

#[test]
fn an_org_keeps_its_members_its_manifest_and_its_root() {
    let home = shop();
    in_shop(&home, &["org", "init", "--mission", "Sell more tea"]).finish().exits(0);
    let model = Model::new(|asked| {
        let hire = |task, in_org, reset| {
            ("agent", json!({"agent": "general", "task": task, "in_org": in_org, "reset": reset}))
        };
        let found = || ("create_org", json!({"name": "Tea"}));
        match asked.said()[0] {
            _ if asked.is_aside() => say("[]"),
            "Go" => asked.next_of(&[
                calls([
                    hire("Too soon", true, false),
                    found(),
                    hire("Unread", true, false),
                    found(),
                ]),
                calls([hire("First", true, false)]),
                calls([hire("Outsider", false, false)]),
                calls([hire("Second", true, false)]),
                say("Paused"),
                calls([hire("Third", true, true)]),
            ]),
            _ => done("Fine"),
        }
    });
    let id = session(&run(&home, &model, "--agent builtin:os", "Go").exits(0));
    assert_each_has(&last_for(&model, "First").said(), &["First", "Second"]);
    assert_eq!(
        ["First", "Outsider"].map(|it| last_for(&model, it).system().contains("Sell more tea")),
        [true, false]
    );

    home.write("shop/MISSION.md", "Sell coffee too");
    assert_eq!(
        session(&in_shop(&home, &["org", "resume", "tea", "--json", "More"]).finish().exits(0)),
        id
    );
    let root = last_for(&model, "Go");
    let told = [
        "belong to no org",
        "now the root of Tea",
        "Read them",
        "already",
        "From general-1",
        "From general-2",
        "From general-1",
        "From general-1",
    ];
    assert_each_has(&root.results(), &told);
    assert!(root.system().contains("Sell coffee too"));
    assert_each_has(&last_for(&model, "was cleared").said(), &["was cleared", "Third"]);

    let (org, manifest) = (home.json("org show tea"), read(&home, "shop/.annals/teamwork.json"));
    assert_eq!(crate::support::column(&org["members"], "in_org"), [true, true, false]);
    let lineage =
        json!({"intended": true, "orgId": org["id"], "orgName": "Tea", "rootSessionId": id});
    assert_eq!(
        serde_json::from_str::<Value>(&manifest).unwrap()["executionSubstrate"]["orgLineage"],
        lineage
    );
}
