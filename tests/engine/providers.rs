//! What each provider needs beyond its wire format.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
};

use super::*;
use crate::support::model::{Asked, Part, call, say};

const LIST: &str = r#"{"path": "."}"#;

/// A response in chat completions, made of `deltas`.
fn chunks(deltas: impl IntoIterator<Item = Value>, finish: &str) -> Reply {
    let events = deltas.into_iter().map(|it| json!({"choices": [{"delta": it}]}));
    let usage = json!({"prompt_tokens": 10_000, "completion_tokens": 1000});
    let end = [
        json!({"choices": [{"delta": {}, "finish_reason": finish}]}),
        json!({"model": "anthropic/claude-sonnet-5.6", "choices": [], "usage": usage}),
    ];
    Reply::Events(events.chain(end).collect())
}

fn listing() -> Value {
    json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "list_dir", "arguments": LIST}}]})
}

fn texts(ran: &Run, kind: &str) -> Vec<String> {
    let events = events(ran).into_iter().filter(|it| it["kind"] == kind || it["notice"] == kind);
    events.map(|it| it["text"].as_str().unwrap_or_default().into()).collect()
}

#[test]
fn claude_through_openrouter_gets_its_reasoning_back_whole_and_is_cached_and_priced() {
    let home = shop();
    let detail = |more: Value| {
        let mut detail =
            json!({"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0});
        detail.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
        json!({"reasoning": more["text"], "reasoning_details": [detail]})
    };
    let pieces = [
        json!({"text": "Look "}),
        json!({"text": "first"}),
        json!({"signature": "s"}),
        json!({"text": "Unsigned", "index": 1}),
    ];
    let thinking = chunks(pieces.map(detail).into_iter().chain([listing()]), "tool_calls");
    let done = chunks([json!({"content": "Done"})], "stop");
    let model = Model::playing([thinking.clone(), done]);
    let ran = run(&home, &model, "--model openrouter/auto --max-cost 1", "Go").exits(0);

    let (asked, whole) = (model.asked(), detail(json!({"text": "Look first", "signature": "s"})));
    assert_eq!((asked.len(), &asked[1].body["model"]), (2, &json!("openrouter/auto")));
    assert_eq!(asked[1].messages()[2]["reasoning_details"], whole["reasoning_details"]);
    assert_eq!(asked[1].body["cache_control"]["type"], "ephemeral");
    assert_eq!(events(&ran).last().unwrap()["session"]["cost_usd"], 0.06);

    let model = Model::new(move |asked| match asked.mentions("reasoning_details") {
        0 => asked.next_of(std::slice::from_ref(&thinking)),
        _ => Reply::Refusal(400, "", "`thinking` block is bound to a different conversation"),
    });
    run(&home, &model, "--model openrouter/anthropic/claude-sonnet-5.6", "Go").exits(0);
    assert_eq!(model.asked().len(), 3);
}

#[test]
fn deepseek_and_kimi_get_reasoning_with_every_call_and_others_under_their_own_name() {
    let home = shop();
    let thinking = |field: &str| chunks([json!({field: "Look first"}), listing()], "tool_calls");
    for name in ["deepseek-v4-pro", "kimi-k3"] {
        let model = Model::playing([thinking("reasoning_content"), call("list_dir", json!({}))]);
        run(&home, &model, &format!("--model openai-compatible/{name}"), "Go").exits(0);
        assert_eq!(model.last().messages()[2]["reasoning_content"], "Look first");
        assert_eq!(model.asked().len(), 3);
    }
    let model = Model::playing([thinking("reasoning"), call("list_dir", json!({}))]);
    run(&home, &model, "", "Go").exits(0);
    assert_eq!(model.last().messages()[2]["reasoning"], "Look first");
    assert_eq!(model.last().mentions("reasoning"), 1);
}

#[test]
fn gemini_gets_a_signature_with_every_call_and_its_bad_endings_are_not_successes() {
    let home = shop();
    let gemini = "google/gemini-3.8-flash";
    define(&home, [json!({"id": "quick", "reliability": {"maxRetries": 1, "baseBackoffMs": 1}})]);
    run(&home, &Model::playing([call("list_dir", json!({}))]), "--agent quick", "Go").exits(0);
    let late = json!({"tool_calls": [{"index": 0, "extra_content": {"google": {"thought_signature": "own"}}}]});
    let model = Model::in_order([
        chunks([], "function_call_filter: MALFORMED_FUNCTION_CALL"),
        chunks([listing(), late], "stop"),
        chunks([], "content_filter: PROHIBITED_CONTENT"),
    ]);
    let ran = run(&home, &model, &format!("--resume last --model {gemini}"), "Again").exits(1);

    assert_each_has(&texts(&ran, "api_error"), &["MALFORMED_FUNCTION_CALL. Retry 1 of 1"]);
    assert_each_has(&texts(&ran, "turn_ended"), &["PROHIBITED_CONTENT"]);
    assert_eq!(texts(&ran, "usage_reported").len(), 3, "a failed response is paid for too");
    let signatures = ["skip_thought_signature_validator", "\"own\""];
    assert_eq!(signatures.map(|it| model.last().mentions(it)), [1, 1]);
}

#[test]
fn what_a_model_does_not_take_is_left_out_with_one_note() {
    let home = shop();
    define(&home, [json!({"id": "tuned", "temperature": 0.2})]);
    for (options, note) in [
        ("--agent tuned --model claude-sonnet-5-6", "claude-sonnet-5-6 takes no temperature"),
        ("--agent tuned --model gpt-6.2-sol", "gpt-6.2-sol takes no temperature"),
        ("--effort xhigh --model claude-sonnet-4-6", "no effort level xhigh, so it uses high"),
        ("--effort max --model gpt-5.5", "no effort level max, so it uses xhigh"),
    ] {
        let model = Model::playing([call("list_dir", json!({}))]);
        let ran = run(&home, &model, options, "Go").exits(0);
        assert_eq!((model.asked().len(), ran.stdout.matches(note).count()), (2, 1), "{ran}");
    }

    // Of a model in no data, only the server knows.
    let model = Model::new(|asked| {
        match (&asked.body["temperature"], asked.body["reasoning_effort"].as_str()) {
            (Value::Number(_), _) => {
                Reply::Refusal(400, "", "invalid temperature: only 1 is allowed")
            }
            (_, Some("max" | "xhigh")) => {
                Reply::Refusal(422, "", "reasoning_effort: unknown variant")
            }
            _ => asked.next_of(&[call("list_dir", json!({}))]),
        }
    });
    run(&home, &model, "--agent tuned --effort max", "Go").exits(0).prints("so it uses high");
    assert_eq!(model.asked().len(), 5);
}

#[test]
fn a_summary_has_room_to_think_and_one_that_is_cut_off_does_not_replace_the_history() {
    let home = shop();
    let model = Model::new(|asked| match asked.turn() {
        _ if asked.is_aside() => chunks([json!({"content": "The user asked me to"})], "length"),
        2 if asked.mentions("<summary") == 0 => Reply::Refusal(400, "", "prompt is too long"),
        _ if asked.mentions("<summary") == 0 => call("list_dir", json!({})),
        _ => say("Done"),
    });
    let options = "--model openrouter/openai/gpt-6.2-sol --effort high";
    run(&home, &model, options, "Study it").exits(0).prints("reached its length limit");
    let summary = model.asked().into_iter().find(Asked::is_aside).unwrap().body;
    assert_eq!(
        (&summary["reasoning_effort"], &summary["max_tokens"]),
        (&json!("low"), &json!(4096 + 8192))
    );
    assert_eq!(
        ["The user asked me to", "User: Study it"].map(|it| model.last().mentions(it)),
        [0, 1]
    );
}

#[test]
fn claudes_notes_between_calls_are_replies_and_go_back_as_the_thinking_that_they_were() {
    let home = shop();
    let thought = |text: &str| Part::Thought(text.into());
    let parts =
        vec![thought(""), thought("I will look."), Part::Call("list_dir".into(), LIST.into())];
    let model = Model::playing([Reply::Whole(parts)]);
    let ran = run(&home, &model, "--model claude-sonnet-5-6", "Go").exits(0);
    assert_eq!(texts(&ran, "assistant_spoke"), ["I will look.", "Done"]);
    run(&home, &model, "--resume last --model claude-sonnet-5-6", "Again").exits(0);
    for asked in &model.asked()[1..] {
        let block =
            |text: &str| json!({"type": "thinking", "thinking": text, "signature": "sealed"});
        assert_eq!(
            asked.messages()[1]["content"].as_array().unwrap()[..2],
            [block(""), block("I will look.")]
        );
        assert_eq!(asked.body["max_tokens"], 128_000);
    }

    // A gateway may not know of them.
    let model = Model::new(|asked| match asked.head.contains("anthropic-beta") {
        true => Reply::Refusal(400, "", "Unexpected value(s) for the `anthropic-beta` header"),
        false => say("Done"),
    });
    run(&home, &model, "--model claude-sonnet-5-6", "Go").exits(0);
    assert_eq!(model.last().body["thinking"]["display"], "summarized");
}

#[test]
fn a_reply_that_is_cut_while_thinking_is_not_told_to_go_on_from_the_cut() {
    let model = Model::in_order([chunks([json!({"reasoning": "Hmm"})], "length")]);
    run(&shop(), &model, "", "Go").exits(0);
    assert_each_has(&model.last().said(), &["Go", "that thinking is lost"]);
}

#[test]
fn ollama_is_given_a_context_that_fits_and_may_not_drop_any_of_it() {
    let home = shop();
    let ollama = |trained: u64, loaded: u64| {
        let info = json!({"general.architecture": "qwen3", "qwen3.context_length": trained});
        let pages = json!({
            "/api/ps": {"models": [{"name": "local:latest", "context_length": loaded}]},
            "/api/show": {"model_info": info, "capabilities": ["completion", "tools"]},
        });
        let end = json!({"message": {}, "done": true, "done_reason": "stop", "prompt_eval_count": 70, "eval_count": 5});
        let listing = json!({"thinking": "Look", "tool_calls": [{"function": {"name": "list_dir", "arguments": {}}}]});
        let replies = [listing, json!({"content": "Done"})];
        let replies = replies.map(|it| Reply::Events(vec![json!({"message": it}), end.clone()]));
        Model::with_pages(pages, move |asked| asked.next_of(&replies))
    };
    for (trained, loaded, expected) in
        [(262_144, 4096, 32_768), (262_144, 65_536, 65_536), (8192, 4096, 8192)]
    {
        let model = ollama(trained, loaded);
        let ran = run(&home, &model, "--effort high", "Go").exits(0).prints("none is sent");
        let last = model.last();
        crate::support::assert_has(
            &last.body,
            json!({"options": {"num_ctx": expected}, "truncate": false, "shift": false}),
        );
        assert_eq!(
            (&last.body["think"], &last.messages()[2]["thinking"]),
            (&Value::Null, &json!("Look"))
        );
        assert_each_has(&last.results(), &["cart.py"]);
        assert_eq!(events(&ran).last().unwrap()["session"]["tokens"]["input"], 140);
    }
    home.configure(r#""agents.contextWindow": 100000"#);
    let model = ollama(262_144, 4096);
    run(&home, &model, "", "Go").exits(0);
    assert_eq!(model.last().body["options"]["num_ctx"], 100_000);
}

#[test]
fn the_context_is_summarised_by_the_window_that_the_data_or_the_server_gives() {
    let home = shop();
    let llama = json!({"/props": {"default_generation_settings": {"n_ctx": 16_000}}});
    let vllm = json!({"/v1/models": {"data": [{"id": "local", "max_model_len": 500_000}]}});
    for (name, pages, used, is_summarised) in [
        ("openai-compatible/local", llama, 10_000, true),
        ("openai-compatible/local", vllm, 300_000, false),
        ("openai-compatible/local", json!({}), 20_000, true),
        ("google/gemini-3.8-flash", json!({}), 300_000, false),
    ] {
        let model = Model::with_pages(pages, move |asked| {
            let usage = json!({"prompt_tokens": used, "completion_tokens": 1});
            let choice = json!({"delta": listing(), "finish_reason": "tool_calls"});
            match asked.turn() < 8 && !asked.is_aside() && asked.mentions("<summary") == 0 {
                true => Reply::Events(vec![json!({"choices": [choice], "usage": usage})]),
                false => say("Done"),
            }
        });
        let ran = run(&home, &model, &format!("--model {name}"), "Go").exits(0);
        assert_eq!(ran.stdout.contains("context_compacted"), is_summarised, "{name} at {used}");
    }
}

#[test]
fn a_provider_is_reached_through_a_socks_proxy() {
    let (mut home, model) = (shop(), Model::playing([say("Through")]));
    let (proxy, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), model.port);
    home.set("ALL_PROXY", format!("socks5h://{}", proxy.local_addr().unwrap()));
    thread::spawn(move || -> io::Result<()> {
        let (mut client, _) = proxy.accept()?;
        client.read_exact(&mut [0; 3])?;
        client.write_all(&[5, 0])?;
        client.read_exact(&mut [0; 7 + "model.invalid".len()])?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut server, &mut client)?;
        client.shutdown(Shutdown::Both)
    });
    home.ok("list");
    home.ok("settings set privacy.offlineMode false");
    in_shop(&home, &["run", "-m", "gpt-5", "--base-url", "http://model.invalid/v1", "Go"])
        .finish()
        .exits(0)
        .prints("Through");
}
