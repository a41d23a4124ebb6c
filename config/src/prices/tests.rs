use annals_domain::{Tokens, Usage, pricing::Cost};
use serde_json::{Value, json};

use super::*;

const TODAY: &str = "2026-12-25";

fn with_own_prices(file: &Path, text: &str) -> Result<PriceTable, Error> {
    layered(&Document::parse(file, "")?, &Document::parse(file, text)?)
}

fn table(own_prices: &str) -> PriceTable {
    with_own_prices(Path::new("f"), own_prices).unwrap()
}

fn call(model: &str, [input, output, cache_read, cache_write]: [u64; 4]) -> Usage {
    let tokens = Tokens { input, output, cache_read, cache_write };
    Usage { model: model.into(), tokens, ..Usage::default() }
}

fn usd(table: &PriceTable, usage: &Usage, day: &str) -> Option<f64> {
    let at = format!("{day}T12:00:00Z").parse().unwrap();
    table.price(usage, ContextBand::of(usage.tokens.context()), at).map(Cost::usd)
}

/// What a million output tokens cost.
fn output_rate(table: &PriceTable, model: &str, day: &str) -> Option<f64> {
    usd(table, &call(model, [0, 1_000_000, 0, 0]), day)
}

/// The expected figures are the `costUSD` that Claude Code recorded for these counts.
#[test]
fn shipped_prices_agree_with_claude_code() {
    let table = table("");
    for (model, tokens, expected) in [
        ("claude-opus-5-6", [2161, 469, 10253, 715], 0.023_649_6),
        ("claude-sonnet-5-6", [2413, 577, 10649, 895], 0.013_898_4),
        ("claude-haiku-5-5", [2301, 529, 10473, 815], 0.000_701_205),
    ] {
        assert_eq!(usd(&table, &call(model, tokens), TODAY), Some(expected), "{model}");
    }
}

#[test]
fn shipped_prices_change_with_the_date() {
    let table = table("");
    assert_eq!(output_rate(&table, "o3", "2025-06-09"), Some(40.0));
    assert_eq!(output_rate(&table, "o3", "2025-06-10"), Some(8.0));

    let long = call("claude-opus-4-6", [300_000, 10_000, 0, 0]);
    assert_eq!(usd(&table, &long, "2026-03-12"), Some(3.375)); // 0.3 × 10 + 0.01 × 37.5
    assert_eq!(usd(&table, &long, "2026-03-13"), Some(1.75)); // 0.3 × 5 + 0.01 × 25

    let long = call("gemini-2.5-pro", [300_000, 10_000, 0, 0]);
    assert_eq!(usd(&table, &long, "2026-11-30"), Some(0.9)); // 0.3 × 2.5 + 0.01 × 15
    assert_eq!(usd(&table, &long, "2026-12-01"), Some(0.2625)); // 0.3 × 0.75 + 0.01 × 3.75
}

#[test]
fn shipped_prices_cover_fast_mode_hour_long_caching_and_searches() {
    let usage = call("claude-opus-5", [0, 0, 0, 100_000]);
    let usage = Usage { fast: true, cache_write_1h: 60_000, web_searches: 3, ..usage };
    // 0.04 × 12.5 + 0.06 × 20 + 3 × 0.01
    assert_eq!(usd(&table(""), &usage, TODAY), Some(1.73));

    let usage = Usage { web_searches: 3, ..call("gpt-5.3-codex", [0; 4]) };
    assert_eq!(usd(&table(""), &usage, TODAY), Some(0.03));
}

#[test]
fn models_are_found_as_tools_name_them() {
    let table = table("");
    for (model, expected) in [
        ("claude-sonnet-4-20250514", Some(15.0)),
        ("us.anthropic.claude-opus-4-1-20250805-v1:0", Some(75.0)),
        ("claude-3-5-sonnet-v2@20241022", Some(15.0)),
        ("anthropic/claude-haiku-4.5", Some(5.0)),
        ("gpt-4o-2024-08-06", Some(10.0)),
        ("gpt-4o-2024-05-13", Some(15.0)),
        ("gemini-3.5-flash", Some(9.0)),
        ("gemini/gemini-2.5-flash", Some(2.5)),
        ("openrouter/google/gemini-4-neon", Some(15.0)),
        ("claude-4.5-opus-high-thinking", Some(25.0)),
        ("claude-opus-4.8-fast", Some(50.0)),
        ("deepseek/deepseek-v4-pro", Some(1.98)),
        ("x-ai/grok-4.5", Some(6.0)),
        ("mistral/devstral-2512", Some(2.0)),
        ("dashscope/qwen3-coder-plus", Some(3.25)),
        ("claude-opus-4-99", None),
        ("sonnet", None),
        ("<synthetic>", None),
    ] {
        assert_eq!(output_rate(&table, model, TODAY), expected, "{model}");
    }
}

#[test]
fn shipped_prices_cover_every_maker_and_reseller() {
    let table = table("");
    for model in
        ["kimi-k2.5", "GLM-4.6", "MiniMax-M2.5", "composer-2.5", "mai-code-2", "gpt-oss-120b"]
    {
        assert!(output_rate(&table, model, TODAY).is_some_and(|usd| usd > 0.0), "{model}");
    }
}

#[test]
fn own_prices_extend_and_override_the_shipped_ones() {
    let dir = tempfile::tempdir().unwrap();
    let paths = Paths::at(dir.path());
    let text = r#"{
        "as_of": "2001-01-01",
        "aliases": { "laptop": "ollama/qwen", "gpt-5": "o3" },
        "models": {
            "ollama/qwen": { "input": 0, "output": 0, "cache_read": 0 },
            "claude-haiku-4.5": { "input": 1, "output": 2, "cache_read": 1 },
            "o3": { "from": "2026-01-01", "input": 1, "output": 4, "cache_read": 1 },
        },
    }"#;
    std::fs::write(paths.prices_file(), text).unwrap();
    let own = load_prices(&paths).unwrap();

    assert_eq!(output_rate(&own, "laptop", TODAY), Some(0.0));
    assert_eq!(output_rate(&own, "claude-haiku-4.5", TODAY), Some(2.0));
    assert_eq!(output_rate(&own, "claude-haiku-4-5", TODAY), Some(5.0));
    assert_eq!(output_rate(&own, "o3", "2025-12-31"), Some(8.0));
    assert_eq!(output_rate(&own, "gpt-5", TODAY), Some(4.0));
    assert!(own.as_of().year() >= 2026, "the date is that of the shipped table");
}

#[test]
fn cache_writes_cost_no_extra_unless_a_rate_is_given() {
    let table = table(
        r#"{"models": {
            "a": {"input": 2, "output": 0, "cache_read": 0},
            "b": {"input": 2, "output": 0, "cache_read": 0, "cache_write": 3},
        }}"#,
    );
    for (model, expected) in [("a", 2.0), ("b", 3.0)] {
        let usage = Usage { cache_write_1h: 400_000, ..call(model, [0, 0, 0, 1_000_000]) };
        assert_eq!(usd(&table, &usage, TODAY), Some(expected));
    }
}

fn assert_refused(text: &str, expected: &str) {
    let message = with_own_prices(Path::new("f"), text).unwrap_err().to_string();
    assert!(message.starts_with(expected), "{message}");
}

#[test]
fn a_faulty_price_is_named_with_its_line_model_and_fix() {
    for (fields, expected) in [
        (r#""input": -1"#, r#""input" in "m": a rate must be between 0 and 1000000 dollars"#),
        (r#""input": 1e999"#, r#""input" in "m": a rate must be between"#),
        (r#""input": 3e-8"#, r#""input" in "m": this rate would round to 0"#),
        (r#""input": "$3""#, r#""input" in "m": write a number of dollars, without quotes"#),
        (r#""ouput": 1"#, r#""ouput" in "m": unknown field; use input, output,"#),
        (r#""from": "2026-02-30""#, r#""from" in "m": write a date such as "2026-03-31""#),
        (r#""from": "01-02-26""#, r#""from" in "m": write the year with four digits"#),
        (r#""hours": "1-4""#, r#""hours" in "m": write two times in UTC"#),
        (r#""above": 150000"#, r#""above" in "m": a tier cannot start above 150000 tokens; use"#),
        (r#""input": 1, "output": 1"#, r#""m" in "models": add "cache_read", in dollars"#),
        (
            r#""fast": true, "input": 1, "output": 1, "cache_read": 1"#,
            r#""m" in "models": each date needs a base price"#,
        ),
    ] {
        let text = format!("{{\"models\": {{\n\"m\": {{{fields}}}\n}}}}");
        assert_refused(&text, &format!("f:2: {expected}"));
    }
}

#[test]
fn a_misplaced_model_or_dangling_alias_is_refused() {
    assert_refused(r#"{"m": {"input": 1}}"#, r#"f:1: "m": unknown section; use "models""#);
    assert_refused(r#"{"aliases": {"a": "b"}}"#, r#"f:1: "a" in "aliases": "b" has no price"#);
}

/// A table of nothing but what `providers`, in the format of genai-prices, give.
fn generated(providers: Value) -> PriceTable {
    let text =
        generate_prices(providers.to_string().as_bytes(), TODAY.parse().unwrap()).unwrap().text;
    let (document, mut table) =
        (Document::parse(Path::new("f"), &text).unwrap(), PriceTable::default());
    Sections::of(&document).unwrap().add_to(&mut table).unwrap();
    table
}

fn amounts(output: impl Into<Value>) -> Value {
    json!({"input_mtok": 1, "output_mtok": output.into()})
}

#[test]
fn published_dates_tiers_hours_and_fast_rates_are_converted() {
    let from = |date| json!({"start_date": date});
    let tiered = json!({"base": 4, "tiers": [{"start": 199_999, "price": 8}]});
    let table = generated(json!({"units": {}, "providers": [{"id": "openai", "models": [{
        "id": "m",
        "prices": [
            {"prices": amounts(2)},
            {"constraint": {"start_time": "11:30:00Z", "end_time": "12:30:00Z"}, "prices": amounts(3)},
            {"constraint": from("2026-02-01"), "prices": amounts(tiered)},
        ],
        "price_variants": [
            {"when": {"processing": "batch"}, "prices": amounts(0.5)},
            {"when": {"service_tier": "fast"}, "constraint": from("2026-06-01"), "prices": {"output_mtok": 30}},
            {"when": {"service_tier": "fast"}, "constraint": from("2026-04-01"), "prices": {"output_mtok": 20}},
        ],
    }]}]}));
    assert_eq!(output_rate(&table, "m", "2026-01-31"), Some(3.0));
    assert_eq!(output_rate(&table, "m", "2026-02-01"), Some(4.0));
    assert_eq!(usd(&table, &call("m", [0, 1_000_000, 300_000, 0]), TODAY), Some(8.3));

    let fast = Usage { fast: true, ..call("m", [100_000, 1_000_000, 0, 0]) };
    let days = ["2026-01-31", "2026-02-01", "2026-05-31", "2026-06-01"];
    assert_eq!(days.map(|day| usd(&table, &fast, day)), [None, Some(20.1), Some(20.1), Some(30.1)]);
}

#[test]
fn a_published_model_is_priced_by_its_maker_and_only_under_whole_names() {
    let names = json!({"or": [{"starts_with": "acme-1.5"}, {"equals": "Acme-1-5-Code"}, {"contains": "acme"}]});
    let odd_tier = json!({"base": 1, "tiers": [{"start": 77, "price": 2}]});
    let table = generated(json!([
        {"id": "github-copilot", "models": [{"id": "acme-1-5", "prices": amounts(9)}]},
        {"id": "anthropic", "models": [
            {"id": "acme-1-5-latest", "match": names, "prices": amounts(2)},
            {"id": "acme-1-5", "prices": amounts(2)},
            {"id": "odd-tier", "prices": amounts(odd_tier)},
            {"id": "negative", "prices": amounts(-1)},
            {"id": "embedding", "prices": {"input_mtok": 1}},
            {"id": "unreadable", "prices": "ask"},
        ]},
    ]));
    for name in ["acme-1-5", "acme-1.5", "acme-1-5-latest", "acme-1-5-code"] {
        assert_eq!(output_rate(&table, name, TODAY), Some(2.0), "{name}");
    }
    assert_eq!(table.name_of("acme-1-5-code"), Some("acme-1-5-code"));
    for name in ["acme", "acme-1.5-mini", "odd-tier", "negative", "embedding", "unreadable"] {
        assert_eq!(table.name_of(name), None, "{name}");
    }
}

#[test]
fn the_supplement_leaves_later_published_prices_alone() {
    let prices = json!([{"prices": amounts(1)}, {"constraint": {"start_date": TODAY}, "prices": amounts(7)}]);
    let table = generated(json!([{"id": "openai", "models": [{"id": "o3", "prices": prices}]}]));
    assert_eq!(
        ["2025-01-01", TODAY].map(|day| output_rate(&table, "o3", day)),
        [Some(40.0), Some(7.0)]
    );
}

#[test]
fn published_prices_apply_unless_the_shipped_ones_are_newer() {
    let dir = tempfile::tempdir().unwrap();
    let paths = Paths::at(dir.path());
    for (as_of, expected) in [("2999-01-01", 99.0), ("2001-01-01", 10.0)] {
        let models = json!({"gpt-5": {"input": 1, "output": 99, "cache_read": 1}});
        let text = json!({"as_of": as_of, "models": models}).to_string();
        std::fs::write(paths.published_prices_file(), text).unwrap();
        assert_eq!(output_rate(&load_prices(&paths).unwrap(), "gpt-5", TODAY), Some(expected));
    }
}

#[test]
fn a_model_on_ones_own_server_has_ones_own_price() {
    let table =
        table(r#"{"models": {"ollama/gpt-oss-20b": {"input": 0, "output": 0, "cache_read": 0}}}"#);
    assert_eq!(output_rate(&table, "gpt-oss-20b", TODAY), Some(0.0));
}

#[test]
fn a_local_model_never_has_the_hosted_price() {
    let shipped = table("{}");
    assert!(output_rate(&shipped, "qwen3-coder", TODAY).is_some());
    let own = table(r#"{"models": {"qwen3-coder": {"input": 0, "output": 0, "cache_read": 0}}}"#);
    let named = annals_domain::pricing::served_by("LMStudio", "qwen3-coder");
    for local in [&named, "openai-compatible/qwen3-coder"] {
        assert_eq!(output_rate(&shipped, local, TODAY), None);
        assert_eq!(output_rate(&own, local, TODAY), Some(0.0));
    }
}
