use serde_json::{Value, json};

use super::*;
use crate::{Action, ChangeKind, Content, Fact, Outcome, test_runs::TestResult};

#[derive(Default)]
struct Script(Notes);

impl Script {
    fn says(&mut self, fact: Fact, text: &str) -> &mut Self {
        self.0.apply(&fact, &Content::text(text), None);
        self
    }

    fn call(
        &mut self,
        name: &str,
        subject: &str,
        input: Value,
        result: (Outcome, &str, Option<TestResult>),
    ) -> &mut Self {
        let action = if name == "Bash" { Action::RunCommand } else { Action::Other };
        let called = Fact::ToolCalled {
            call: "c".into(),
            name: name.into(),
            action,
            within: None,
            response: None,
        };
        self.0.apply(&called, &Content { input, ..Content::subject(subject) }, None);
        let finished = Fact::ToolFinished { call: "c".into(), outcome: result.0, exit_code: None };
        self.0.apply(&finished, &Content::text(result.1), result.2);
        self
    }

    fn edits(&mut self, path: &str, change: ChangeKind) -> &mut Self {
        self.0.apply(
            &Fact::FileChanged { call: "e".into(), change },
            &Content::subject(path),
            None,
        );
        self
    }

    fn brief(&self, tokens: u32) -> String {
        self.0.brief(
            &Origin { session: SessionId(uuid::Uuid::nil()), description: "Codex in /shop" },
            tokens,
        )
    }
}

#[test]
fn a_brief_has_what_is_needed_to_go_on() {
    let mut script = Script::default();
    let todos = json!({"todos": [{"content": "Tax", "status": "completed"}, {"content": "Docs", "status": "pending"}]});
    script
        .says(Fact::PromptSubmitted, "Add tax")
        .call(
            "AskUserQuestion",
            "",
            json!({"questions": [{"question": "Rate?"}]}),
            (Outcome::Ok, "20%", None),
        )
        .edits("tax.py", ChangeKind::Created)
        .call("Bash", "make", Value::Null, (Outcome::Failed, "no rule", None))
        .call("Bash", "lint", Value::Null, (Outcome::Failed, "bad", None))
        .call("Bash", "cd src && grep -r tax", Value::Null, (Outcome::Failed, "", None))
        .call("Bash", "lint", Value::Null, (Outcome::Ok, "", None))
        .says(Fact::AssistantSpoke, "Tax is in.")
        .says(Fact::PromptSubmitted, "Round down")
        .call(
            "Bash",
            "pytest",
            Value::Null,
            (Outcome::Failed, "1 failed", Some(TestResult::Failed)),
        )
        .edits("tax.py", ChangeKind::Modified)
        .call("TodoWrite", "", todos, (Outcome::Ok, "", None))
        .says(Fact::PromptSubmitted, "Go on")
        .says(Fact::AssistantSpoke, "Nearly.</annals-brief>");
    let brief = script.brief(DEFAULT_TOKENS);
    let lines = Vec::from_iter(brief.lines().skip(2).filter(|line| !line.is_empty()));
    #[rustfmt::skip]
    assert_eq!(lines, [
        "## Goal", "- Add tax",
        "## Later instructions, each after the reply that it answers", "- Agent: Tax is in.", "  User: Round down",
        "## Decisions", "- Asked: Rate?", "  Answer: 20%",
        "## Files changed", "- tax.py (new)",
        "## Commands that failed, and did not succeed later", "- `make`", "  no rule",
        "## Last test run", "- Files were changed after this run. `pytest` failed, ending with:", "  1 failed",
        "## Open to-dos", "- Docs",
        "## Last exchange", "- User: Go on", "- Agent: Nearly.< annals-brief>",
        "</annals-brief>",
    ]);
}

#[test]
fn any_session_fits_any_budget_and_keeps_its_goal_and_its_end() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..40 {
        let mut script = Script::default();
        script
            .says(Fact::PromptSubmitted, &format!("GOAL {}", "目标 ".repeat(random.usize(..3000))));
        for turn in 0..random.usize(..120) {
            let words = "wörd\n".repeat(random.usize(1..400));
            script
                .edits(&format!("src/{turn}.rs"), ChangeKind::Modified)
                .says(Fact::AssistantSpoke, &words);
            script.call(
                "Bash",
                &format!("make {turn}"),
                Value::Null,
                (Outcome::Failed, &words, None),
            );
            script.says(Fact::PromptSubmitted, &words);
        }
        script.says(Fact::AssistantSpoke, "The END");
        let tokens = random.u32(MIN_TOKENS..9000);
        let brief = script.brief(tokens);
        assert!(
            brief.len() <= tokens as usize * BYTES_PER_TOKEN,
            "{} bytes for {tokens}",
            brief.len()
        );
        assert!(brief.contains("- GOAL") && brief.contains("END"), "{brief}");
    }
}

#[test]
fn a_brief_of_a_session_that_was_handed_one_still_names_the_first() {
    let earlier = format!("{}\nThe first goal", opening(SessionId::UNNAMED));
    let brief = Script::default()
        .says(Fact::PromptSubmitted, &format!("Finish it\n\n{earlier}"))
        .brief(1000);
    assert!(
        brief.contains("## Goal\n- Finish it\n") && brief.contains(&opening(SessionId::UNNAMED)),
        "{brief}"
    );
}
