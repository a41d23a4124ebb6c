use serde_json::json;

use super::*;
use crate::support::{
    model::{KEY, Part, TOKENS, call, say, shell},
    tables_holding,
};

fn impatient(home: &Home, more: Value) {
    let mut agent = json!({"id": "quick", "reliability": {"maxRetries": 3, "baseBackoffMs": 1}});
    agent["reliability"].as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
    define(home, [agent]);
}

#[test]
fn a_failing_test_gets_fixed_in_each_wire_format() {
    let mut home = shop();
    home.write("shop/.env", "HIDDEN=1\n");
    home.write("shop/.tool/state", "");
    let check =
        "grep -q 'sum(prices)$' cart.py || { echo AssertionError >&2; exit 1; }; echo passed";
    home.write("shop/check.sh", check);
    for wire in Wire::ALL {
        home.write("shop/cart.py", CART);
        let look = vec![
            Part::Thought("Look first".into()),
            Part::Text("Looking.".into()),
            Part::Call("read_file".into(), r#"{"path": "cart.py"}"#.into()),
        ];
        let model = Model::playing([
            shell("sh check.sh"),
            Reply::Whole(look),
            call("edit_file", json!({"path": "cart.py", "old_text": " + 1", "new_text": ""})),
            shell("sh check.sh"),
            say("Fixed."),
        ]);
        model.serve(&mut home);
        let ran =
            run(&home, &model, &format!("--model {} --effort high", wire.model()), "Fix the test")
                .exits(0);

        let (asked, last) = (model.asked(), model.last());
        assert_eq!((asked.len(), last.wire, last.said()), (5, wire, vec!["Fix the test"]));
        assert_each_has(&last.results(), &["AssertionError", CART, "Replaced 1", "passed"]);
        assert_eq!(read(&home, "shop/cart.py"), CART.replace(" + 1", ""));
        for pair in asked.windows(2) {
            assert!(pair[1].messages().starts_with(pair[0].messages()), "a cache needs its prefix");
            assert_eq!(
                (pair[0].system(), &pair[0].body["tools"]),
                (pair[1].system(), &pair[1].body["tools"])
            );
        }
        let shown = ["Prices are in cents.", "test_cart.py", ".gitignore", ".env", ".tool"];
        assert_eq!(shown.map(|it| last.system().contains(it)), [true, true, true, false, false]);
        let (body, has_header) =
            (&last.body, |line: &str| last.head.contains(&format!("{line}\r\n")));
        match wire {
            Wire::Anthropic => {
                assert!(
                    has_header(&format!("x-api-key: {KEY}"))
                        && has_header("anthropic-version: 2023-06-01")
                );
                assert_eq!(
                    [&body["cache_control"]["type"], &body["system"][0]["cache_control"]["type"]],
                    ["ephemeral"; 2]
                );
                assert_eq!(body["thinking"]["type"], "enabled");
                assert_eq!(
                    body["messages"][3]["content"][0],
                    json!({"type": "thinking", "thinking": "Look first", "signature": "sealed"})
                );
                assert_eq!(body["messages"][2]["content"][0]["is_error"], true);
            }
            Wire::Responses => {
                assert!(has_header(&format!("authorization: bearer {KEY}")));
                assert_eq!(
                    (&body["store"], &body["reasoning"]["effort"]),
                    (&json!(false), &json!("high"))
                );
                assert_eq!(body["input"][3]["encrypted_content"], "sealed");
            }
            Wire::Chat => {
                assert_eq!(last.head.matches(KEY).count(), 0, "another provider's key was sent");
                assert_eq!([&body["model"], &body["reasoning_effort"]], ["local", "high"]);
            }
        }
        let tokens = json!({"input": 5 * TOKENS[0], "cache_read": 5 * TOKENS[1], "cache_write": 0, "output": 5 * TOKENS[2]});
        crate::support::assert_has(&events(&ran).last().unwrap()["session"]["tokens"], tokens);
    }
    assert!(tables_holding(&mut home.sql(), KEY).is_empty());
    home.ok("verify");
}

#[test]
fn a_cut_stream_a_rate_limit_an_overload_and_bad_arguments_are_survived() {
    let home = shop();
    impatient(&home, json!({}));
    for wire in Wire::ALL {
        let write =
            Part::Call("write_file".into(), r#"{"path": "half.txt", "content": ""}"#.into());
        let model = Model::in_order([
            Reply::Cut(vec![Part::Text("Half a".into()), write]),
            Reply::Refusal(429, "retry-after: 1\r\n", "Slow down"),
            Reply::Refusal(529, "", "Overloaded"),
            Reply::Whole(vec![Part::Call("read_file".into(), r#"{"path": "ca"#.into())]),
            call("read_file", json!({"path": 7})),
            call("no_such_tool", json!({})),
        ]);
        let ran =
            run(&home, &model, &format!("--agent quick --model {}", wire.model()), "Go").exits(0);

        let errors = events(&ran).into_iter().filter(|it| it["notice"] == "api_error");
        let errors = Vec::from_iter(errors.map(|it| it["text"].as_str().unwrap().to_owned()));
        assert_each_has(
            &errors,
            &["ended before the response did. Retry 1 of 3", "Retry 2 of 3 in 1.0 s", "Overloaded"],
        );
        let asked = model.asked();
        assert!(asked[..4].iter().all(|it| it.body == asked[0].body));
        assert_each_has(
            &model.last().results(),
            &["not a whole JSON object", "expected a string", "has no tool no_such_tool"],
        );
        assert!(!fs::exists(home.path("shop/half.txt")).unwrap());
    }
}

#[test]
fn a_model_that_keeps_failing_gives_way_to_its_fallback_or_is_reported() {
    let home = shop();
    impatient(&home, json!({"fallbackModels": ["spare"]}));
    let model = Model::new(|asked| match asked.body["model"] == "spare" {
        true => say("Here."),
        false => Reply::Refusal(503, "", "Down"),
    });
    run(&home, &model, "--agent quick", "Go").exits(0).prints("Switching to spare");
    let models = Vec::from_iter(model.asked().iter().map(|it| it.body["model"].clone()));
    assert_eq!(models, ["local", "local", "local", "local", "spare"]);

    let model = Model::new(|_| Reply::Refusal(401, "", "Bad key"));
    run(&home, &model, "", "Go").exits(1).prints("Bad key");
    assert_eq!(model.asked().len(), 1);
    home.run("run --agent builtin:sde Go").exits(1).says("needs a model");
    home.run("run --model claude-sonnet-4-5 --base-url https://example.com Go")
        .exits(1)
        .says("offline");
}

#[test]
fn an_overflow_is_met_by_a_summary_and_reported_if_that_does_not_help() {
    let home = shop();
    for wire in Wire::ALL {
        let model = Model::new(|asked| match asked.turn() {
            _ if asked.is_aside() => say("I read the cart."),
            _ if asked.mentions("I read the cart.") == 1 => say("Done"),
            2 => Reply::Refusal(400, "", "prompt is too long: 250000 tokens"),
            _ => call("read_file", json!({"path": "cart.py"})),
        });
        run(&home, &model, &format!("--model {}", wire.model()), "Study it")
            .exits(0)
            .prints("context_compacted");
        assert!(model.asked()[3].said()[0].contains("User: Study it"));
        assert_each_has(&model.last().said(), &["The last request:\nStudy it"]);
    }
    let model = Model::new(|_| Reply::Refusal(400, "", "maximum context length is 8 tokens"));
    run(&home, &model, "", "Go").exits(1).prints("maximum context length");
}
