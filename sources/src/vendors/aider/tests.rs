use annals_domain::{Accuracy, Decider, Fact, Relation, Usage};

use crate::{
    ReadOutput,
    testing::{self, of_kind, steps, tokens},
};

const START: &str = "
# aider chat started at 2026-03-01 10:00:00

> Aider v0.86.0¶
> Main model: big with diff edit format¶
> Editor model: small with editor-diff edit format¶
";
const TOKENS: &str = "> Tokens: 1.2k sent, 30 received. Cost: $0.01 message, $0.01 session.¶";

/// `¶` stands for the two spaces that Aider ends its lines with.
fn read_in(folder: &str, text: &str) -> ReadOutput {
    let text = text.replace("TOKENS", TOKENS).replace('¶', "  ");
    let reading = testing::read_text("aider/history", "history.md", &[("folder", folder)], &text);
    assert_eq!(reading.problems, []);
    reading
}

fn read(body: &str) -> ReadOutput {
    read_in("/shop", &format!("{START}{body}"))
}

fn edits(reply: &str, output: &str) -> Vec<String> {
    let steps = steps(&read(&format!("\n#### Edit¶\n\n{reply}\n\nTOKENS\n{output}\n")));
    steps.into_iter().filter(|step| step.starts_with(['M', 'C'])).collect()
}

#[test]
fn the_models_own_headings_and_quotations_are_not_marks() {
    let body = "\n#### Outline¶\n#### a post¶\n\n<thinking-content-7b>\n\nEasy.\n\n\
        </thinking-content-7b>\n\n#### Intro\n\n> A quotation.\n\nTOKENS\n";
    assert_eq!(
        steps(&read(body)),
        [
            "prompt_submitted: Outline\na post",
            "reasoning_noted: Easy.",
            "assistant_spoke: #### Intro\n\n> A quotation."
        ]
    );
    let opening_quote = read("\n#### Quote¶\n\n> To be.\n\nTOKENS\n");
    assert_eq!(steps(&opening_quote)[1], "assistant_spoke: > To be.");
}

#[test]
fn a_file_without_its_trailing_spaces_reads_the_same() {
    let text =
        format!("{START}\n#### One¶\n\n1\n\n{TOKENS}\n\n#### Two¶\n\n2\n#### A\n\n{TOKENS}\n");
    let [whole, trimmed] =
        [text.clone(), text.replace('¶', "")].map(|text| read_in("/shop", &text));
    assert_eq!(tokens(&trimmed), tokens(&whole));
    assert_eq!(steps(&trimmed), steps(&whole));
    assert_eq!(steps(&whole)[3], "assistant_spoke: 2\n#### A");
}

#[test]
fn only_what_a_person_asked_is_a_prompt() {
    let reading = read(
        "\n#### /add a.rs¶\n> Added a.rs to the chat¶\n\n#### /architect Plan¶\n\n#### Plan¶\n\n\
        Do this.\nThen that.\n\nTOKENS\n\n#### Do this.¶\n#### Then that.¶\n\nDone.\n\nTOKENS\n",
    );
    assert_eq!(
        steps(&reading),
        [
            "command_typed: /add a.rs",
            "CommandOutput: Added a.rs to the chat",
            "prompt_submitted: /architect Plan",
            "assistant_spoke: Do this.\nThen that.",
            "assistant_spoke: Done."
        ]
    );
    let usage = of_kind(&reading, "usage_reported").into_iter().map(|event| match &event.fact {
        Fact::UsageReported(usage) => (&usage.model[..], usage.accuracy),
        _ => unreachable!(),
    });
    assert!(usage.eq([("big", Accuracy::Estimated), ("small", Accuracy::Estimated)]));
}

#[test]
fn tokens_leave_the_caches_out_of_the_input() {
    let report = "> Tokens: 12k sent, 1.5k cache write, 9.0k cache hit, 87 received.\nCost: $1¶";
    let reading = read(&format!("\n#### Hi¶\n\nHello.\n\n{report}\n"));
    assert_eq!(tokens(&reading), [[1500, 87, 9000, 1500]]);
}

#[test]
fn an_edit_counts_once_it_is_applied() {
    let block = "a.rs\n```\n<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n```";
    let quoted = format!("> # 1 SEARCH/REPLACE block failed to match!\n\n{block}¶");
    assert_eq!(edits(block, &quoted), [""; 0]);

    let fenced = "```rust\na.rs\n<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n```";
    let unified = "```diff\n--- a.rs\n+++ a.rs\n@@ ... @@\n-a\n+b\n```";
    for reply in [block, fenced, unified] {
        assert_eq!(edits(reply, "> Applied edit to a.rs¶"), ["Modified: a.rs @@ @@\n-a\n+b"]);
    }
    let created = "> n.rs¶\n> Create new file? (Y)es/(N)o [Yes]: y¶\n> Applied edit to n.rs¶";
    for reply in
        ["n.rs\n```\nn\n```", "n.rs\n```\n<<<<<<< SEARCH\n=======\nn\n>>>>>>> REPLACE\n```"]
    {
        assert_eq!(edits(reply, created), ["Created: n.rs @@ -0,0 +1,1 @@\n+n"]);
    }
}

#[test]
fn commands_are_run_or_refused_but_are_not_tool_calls() {
    let ask = "Run shell command? (Y)es/(N)o/(D)on't ask again [Yes]:";
    let reading = read(&format!(
        "\n#### Go¶\n\nTry these.\n\nTOKENS\n> ls¶\n> {ask} y¶\n> Running ls¶\n> rm a¶\n> {ask} n¶\n"
    ));
    let subjects = of_kind(&reading, "tool_called").into_iter().map(|it| &it.content.subject);
    assert!(subjects.eq(["ls", "rm a"]));
    let decisions = of_kind(&reading, "permission_decided").into_iter().map(|it| match it.fact {
        Fact::PermissionDecided { allowed, by, .. } => (allowed, by),
        _ => unreachable!(),
    });
    assert!(decisions.eq([(true, Decider::Person), (false, Decider::Person)]));
    assert!(!reading.events.iter().any(|event| event.fact.is_tool_call()));
}

#[test]
fn only_an_error_that_is_not_retried_ends_the_turn() {
    let reading = read(
        "\n#### Hi¶\n> litellm.RateLimitError: slow¶\n> Retrying in 1 seconds...¶\n\
        > litellm.BadRequestError: no¶\n",
    );
    assert_eq!(
        steps(&reading)[1..],
        [
            "ApiError: litellm.RateLimitError: slow\nRetrying in 1 seconds...",
            "Failed: litellm.BadRequestError: no"
        ]
    );
}

#[test]
fn each_launch_in_which_something_happens_is_a_session() {
    let launch = |time: &str, rest: &str| format!("{}{rest}", START.replace("10:00:00", time));
    let text = [
        launch("10:00:00", "\n#### One¶\n"),
        launch("11:00:00", ""),
        launch("12:00:00", "> Restored previous conversation history.¶\n\n#### Two¶\n"),
    ];
    let sessions = |folder| {
        let reading = read_in(folder, &text.concat());
        Vec::from_iter(of_kind(&reading, "session_started").iter().map(|event| event.session))
    };
    let [first, _] = sessions("/a/shop")[..] else { panic!() };
    assert_eq!(sessions("/a/shop"), sessions("/backup/shop"));
    assert_ne!(sessions("/a/shop"), sessions("/a/blog"));

    let reading = read_in("/a/shop", &text.concat());
    let link = Fact::SessionLinked { parent: first, relation: Relation::Continuation };
    assert_eq!(of_kind(&reading, "session_linked")[0].fact, link);
    assert_eq!(of_kind(&reading, "prompt_submitted")[1].at.to_string(), "2026-03-01 12:00:00 UTC");
}

#[test]
fn a_launch_in_an_impossible_year_dates_nothing() {
    for year in ["0001", "+262142", "-262143"] {
        let text = format!("{START}\n# aider chat started at {year}-12-31 23:59:59\n\n#### Hi¶\n");
        let reading = read_in("/shop", &text);
        let at = of_kind(&reading, "prompt_submitted")[0].at;
        assert_eq!(at.to_rfc3339(), "2026-03-01T10:00:00+00:00", "{year}");
    }
}

#[test]
fn a_reply_without_a_line_of_tokens_is_unrecorded_use_of_its_model() {
    let reading = read(
        "\n#### One¶\n\nHalf a\n\n> ^C again to exit¶\n\n#### Two¶\n\n2\n\nTOKENS\n\n#### /exit¶\n",
    );
    assert_eq!(tokens(&reading), [[0; 4], [1200, 30, 0, 0]]);
    let unrecorded = Fact::UsageReported(Usage::unrecorded("big".into()));
    assert_eq!(of_kind(&reading, "usage_reported")[0].fact, unrecorded);
}

#[test]
fn the_tokens_of_the_files_last_reply_are_awaited_until_their_line_comes() {
    let awaits =
        |end| testing::awaits_usage(&read(&format!("\n#### One¶\n\nHalf a\n{end}")).events);
    assert_eq!(["", "\n> ^C again to exit¶\n", "\nTOKENS\n"].map(awaits), [true, true, false]);
}
