use serde_json::json;

use super::*;
use crate::support::model::{Asked, call, say, shell};

fn skill(home: &Home, folder: &str, fields: &str) {
    let name = folder.rsplit('/').next().unwrap();
    home.write(
        &format!("{folder}/SKILL.md"),
        format!("---\ndescription: All about {name} work\n{fields}---\nBody of {name}.\n"),
    );
}

fn turns(model: &Model) -> Vec<Asked> {
    model.asked().into_iter().filter(|asked| !asked.is_aside()).collect()
}

#[test]
fn the_listing_is_stable_and_holds_only_what_the_agent_may_load() {
    let home = shop();
    for (name, fields) in [
        ("tax", ""),
        ("house", "always: true\n"),
        ("unavailable", "bins: [no-such-program]\n"),
        ("excluded", ""),
        ("disabled", ""),
    ] {
        skill(&home, &format!("shop/.annals/skills/{name}"), fields);
    }
    in_shop(&home, &["skills", "disable", "disabled"]).finish().exits(0);
    define(&home, [json!({"id": "clerk", "skillsConfig": {"exclude": ["excluded"]}})]);
    let load = |name| call("load_skill", json!({"name": name}));
    let model = Model::playing([
        say("One"),
        load("tax"),
        load("tax"),
        load("disabled"),
        load("excluded"),
        load("unavailable"),
    ]);
    let id = session(&run(&home, &model, "--agent clerk", "First").exits(0));
    run(&home, &model, "--resume last", "/disabled please").exits(0);

    let (turns, last) = (turns(&model), model.last());
    assert!(turns.iter().all(|it| it.system() == last.system()));
    assert_eq!(
        ["All about tax work", "Body of house", "Body of tax"].map(|it| last.system().contains(it)),
        [true, true, false]
    );
    for name in ["unavailable", "excluded", "disabled"] {
        assert!(
            model.asked().iter().all(|it| it.mentions(&format!("about {name}"))
                + it.mentions(&format!("of {name}"))
                == 0),
            "{name}"
        );
    }
    assert_each_has(&last.results(), &["follow", "already", "no skill", "no skill", "no skill"]);
    assert_eq!(last.mentions("Body of tax"), 1);
    assert_eq!(of_kind(&crate::agents::steps(&home, &id), "skill_loaded", "subject"), ["tax"]);
    let listed = in_shop(&home, &["skills", "list", "--json"]).finish().json();
    assert!(
        listed.as_array().unwrap().iter().any(|it| it["name"] == "tax" && it["uses"]["loads"] == 1),
        "{listed}"
    );

    let model = Model::playing([]);
    run(&home, &model, "", "/tax for France").exits(0);
    assert_each_has(&model.last().said(), &["/tax for France", "Body of tax"]);
}

#[test]
fn up_to_three_skills_are_prefetched_once_and_a_slow_or_failed_prefetch_changes_nothing() {
    let home = shop();
    let steps = || [shell("true"), shell("true"), say("Done")];
    ["a", "b", "c", "d"]
        .iter()
        .for_each(|name| skill(&home, &format!(".annals/skills/{name}"), ""));
    let model = Model::new(|asked| match asked.mentions("Body of") {
        _ if asked.is_aside() => say("These: [2, 2, 99, 1, 4, 3]"),
        0 => shell("true"),
        _ if asked.mentions("follow") + asked.mentions("already") == 0 => {
            call("load_skill", json!({"name": "b"}))
        }
        _ => say("Done"),
    });
    run(&home, &model, "", "Go").exits(0);
    run(&home, &model, "--resume last", "/b again").exits(0);
    assert_eq!(
        ["a", "b", "c", "d"].map(|name| model.last().mentions(&format!("Body of {name}."))),
        [1, 1, 0, 1]
    );

    let requests =
        [say("[]"), Reply::Stalled(Vec::new()), Reply::Refusal(500, "", "Down"), say("No idea")]
            .map(|aside| {
                let model = Model::new(move |asked| {
                    if asked.is_aside() { aside.clone() } else { asked.next_of(&steps()) }
                });
                run(&home, &model, "", "Go").exits(0).never_mentions("Down");
                assert_eq!(model.asked().len(), 4);
                Vec::from_iter(turns(&model).into_iter().map(|it| it.body))
            });
    assert!(requests.iter().all(|it| *it == requests[0]));
}

#[test]
fn one_switch_keeps_out_all_that_comes_from_the_workspace() {
    let home = shop();
    skill(&home, "shop/.claude/skills/tax", "");
    home.write("shop/.cursor/rules/style.mdc", "---\nalwaysApply: true\n---\nUse tabs.\n");
    home.write(
        "shop/.claude/agents/clerk.md",
        "---\nname: clerk\ndescription: Files things\n---\nFile.\n",
    );
    home.write("shop/.annals/rules/own.md", "Round down.\n");
    let agent = |id, loads| json!({"id": id, "soulContent": "Be terse.", "loadWorkspaceResources": loads, "subAgents": [{"agentId": "*"}]});
    define(&home, [agent("open", true), agent("sealed", false)]);
    for (id, loads) in [("open", true), ("sealed", false)] {
        let model = Model::playing([]);
        run(&home, &model, &format!("--agent {id}"), "Go").exits(0);
        let parts = [
            "about tax",
            "Use tabs.",
            "Round down.",
            "Prices are in cents.",
            "test_cart.py",
            "Files things",
        ];
        assert_eq!(parts.map(|it| model.last().system().contains(it)), [loads; 6]);
        assert!(model.last().system().starts_with("Be terse."));
    }
}

#[test]
fn a_skills_own_files_can_be_read_and_run_but_not_changed() {
    let home = shop();
    define(
        &home,
        [
            json!({"id": "homely", "agentPolicy": {"workspaceOnly": true}, "skillsConfig": {"exclude": ["other"]}}),
        ],
    );
    for name in ["deploy", "other"] {
        skill(&home, &format!(".annals/skills/{name}"), "");
        home.write(&format!(".annals/skills/{name}/go.sh"), "echo gone");
    }
    let (own, other) = ("~/.annals/skills/deploy/go.sh", "~/.annals/skills/other/go.sh");
    let look = |path| call("read_file", json!({"path": path}));
    let told = results(
        &home,
        "--agent homely",
        [
            look(own),
            shell(&format!("sh {own}")),
            call("write_file", json!({"path": own, "content": ""})),
            look(other),
        ],
    );
    assert_each_has(&told, &["echo gone", "gone\n", "forbidden path", "forbidden path"]);
}
