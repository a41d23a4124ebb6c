//! The sample sessions. Everything in them is made up.

use annals_domain::{
    Action, ChangeKind, Content, Event, Fact, Outcome, RecordKey, Relation, SessionId, Timestamp,
    TitleOrigin, Tokens, TurnOutcome, Usage,
};
use chrono::TimeDelta;

const CART: &str = "def total(items, discount=0):\n    subtotal = sum(item.price for item in items)\n    return round(subtotal * (1 - discount), 2)\n";
const CART_DIFF: &str = "@@ -1,3 +1,3 @@\n def total(items, discount=0):\n-    subtotal = sum(item.price for item in items)\n+    subtotal = sum(item.price * item.quantity for item in items)\n     return round(subtotal * (1 - discount), 2)\n";
const TEST_DIFF: &str = "@@ -30,0 +31,2 @@\n+def test_discount_covers_every_unit():\n+    assert total([Item(price=5, quantity=2)], discount=0.1) == 9.0\n";
const HEADER_DIFF: &str = "@@ -12,3 +12,3 @@\n export function parseHeaderValue(line: string): string {\n-  return line.split(\":\")[1].trim();\n+  return line.slice(line.indexOf(\":\") + 1).trim();\n }\n";

/// The samples, dated over the days before `now`.
pub fn events(now: Timestamp) -> Vec<Event> {
    let start = |agent, model, name, project, title, hours_ago| {
        Script::start(agent, model, name, project, title, now - TimeDelta::hours(hours_ago))
    };

    let mut cart =
        start("claude-code", "claude-sonnet-4-5", "cart", "shop", "Fix the cart total", 2);
    cart.prompt(
        "The cart total is wrong when someone buys two of the same thing. Find out why and fix it.",
    );
    cart.respond(
        Fact::ReasoningNoted,
        "The failing test will show whether quantities are ignored.",
    );
    cart.tool(
        "Bash",
        Action::RunCommand,
        "pytest -q tests/test_cart.py",
        Outcome::Failed,
        "FAILED test_two_of_a_kind - assert 4.5 == 9.0\n1 failed, 6 passed",
    );
    cart.tool("Read", Action::Read, "src/cart.py", Outcome::Ok, CART);
    cart.edit("Edit", "src/cart.py", CART_DIFF);
    cart.tool("Bash", Action::RunCommand, "pytest -q", Outcome::Ok, "42 passed in 0.81s");
    cart.finish("`total` added each price once, whatever the quantity. It now multiplies them, and all 42 tests pass.");

    cart.prompt("Good. Add a test for a discount on several of the same item, then commit.");
    cart.edit("Edit", "tests/test_cart.py", TEST_DIFF);
    cart.tool("Bash", Action::RunCommand, "pytest -q", Outcome::Ok, "43 passed in 0.84s");
    cart.tool(
        "Bash",
        Action::RunCommand,
        "git commit -am 'Count quantities in the cart total'",
        Outcome::Ok,
        "2 files changed, 3 insertions(+), 1 deletion(-)",
    );
    cart.finish("Committed, with this test:\n\n```python\ndef test_discount_covers_every_unit():\n    assert total([Item(price=5, quantity=2)], discount=0.1) == 9.0\n```");

    let mut header =
        start("codex", "gpt-5-codex", "header", "gateway", "Keep colons in header values", 27);
    header.prompt("Redirects to URLs with a port get cut off. Clean the build when you are done.");
    header.tool(
        "exec_command",
        Action::RunCommand,
        "rg -n 'split\\(' src/http",
        Outcome::Ok,
        "src/http/headers.ts:13:  return line.split(\":\")[1].trim();",
    );
    header.edit("apply_patch", "src/http/headers.ts", HEADER_DIFF);
    header.tool(
        "exec_command",
        Action::RunCommand,
        "rm -rf build",
        Outcome::Refused,
        "rejected: recursive deletion needs approval",
    );
    header.finish("`parseHeaderValue` split on every colon; it now splits on the first. Removing `build` was refused, so that is left to you.");

    let mut survey =
        start("claude-code", "claude-opus-4-5", "survey", "shop", "Plan the translation", 76);
    let mut helper =
        start("claude-code", "claude-haiku-4-5", "helper", "shop", "Find untranslated strings", 76);
    survey.prompt("Which pages still need translating? 购物车页面最重要。");
    survey.add(
        Fact::SubAgentStarted { child: helper.session, call: None },
        Content::subject("Find untranslated strings"),
    );
    helper.add(
        Fact::SessionLinked { parent: survey.session, relation: Relation::SubAgent },
        Content::default(),
    );
    helper.add(
        Fact::MessageReceived,
        Content::text("List the templates that have text outside a translation call."),
    );
    helper.tool(
        "Grep",
        Action::Search,
        ">[A-Z][a-z]+ ",
        Outcome::Ok,
        "templates/cart.html\ntemplates/receipt.html",
    );
    helper.finish("Two templates: cart.html and receipt.html.");
    survey.finish(
        "The cart and the receipt are left. I would start with the cart: it has nine strings.",
    );

    [cart, header, survey, helper].into_iter().flat_map(|script| script.events).collect()
}

struct Script {
    session: SessionId,
    model: &'static str,
    at: Timestamp,
    events: Vec<Event>,
}

impl Script {
    fn start(
        agent: &str,
        model: &'static str,
        name: &str,
        project: &str,
        title: &str,
        at: Timestamp,
    ) -> Self {
        let source_id = format!("sample-{name}");
        let mut script = Self {
            session: SessionId::derive(agent, &source_id, None),
            model,
            at,
            events: Vec::new(),
        };
        script.add(
            Fact::SessionStarted { agent: agent.into(), source_id, agent_version: None },
            Content::default(),
        );
        script.add(
            Fact::SessionTitled { origin: TitleOrigin::Generated },
            Content::text(format!("[Sample] {title}")),
        );
        script.add(Fact::FolderEntered, Content::subject(format!("/sample/{project}")));
        script.add(Fact::BranchEntered, Content::subject("main"));
        script
    }

    fn add(&mut self, fact: Fact, content: Content) {
        self.at += TimeDelta::milliseconds(700 + 450 * (self.events.len() as i64 % 7));
        let key = RecordKey::derive(&[&self.session.to_string(), &self.events.len().to_string()]);
        self.events.push(Event::new(self.session, key, self.at, fact).with(content));
    }

    fn prompt(&mut self, text: &str) {
        self.add(Fact::PromptSubmitted, Content::text(text));
    }

    /// Something from the model, with the tokens of a context that grows.
    fn model_call(&mut self, fact: Fact, content: Content) {
        let length = self.events.len() as u64;
        let tokens = Tokens {
            input: 40 + length,
            output: 180 + 11 * length,
            cache_read: 14_000 + 900 * length,
            cache_write: 0,
        };
        self.add(fact, content);
        self.add(
            Fact::UsageReported(Usage { model: self.model.into(), tokens, ..Usage::default() }),
            Content::default(),
        );
    }

    fn respond(&mut self, fact: Fact, text: &str) {
        self.model_call(fact, Content::text(text));
    }

    fn tool(
        &mut self,
        name: &str,
        action: Action,
        subject: &str,
        outcome: Outcome,
        output: &str,
    ) -> String {
        let call = format!("call-{}", self.events.len());
        self.model_call(
            Fact::ToolCalled {
                call: call.clone(),
                name: name.into(),
                action,
                within: None,
                response: None,
            },
            Content::subject(subject),
        );
        let exit_code = (outcome == Outcome::Failed).then_some(1);
        self.add(
            Fact::ToolFinished { call: call.clone(), outcome, exit_code },
            Content::text(output),
        );
        call
    }

    fn edit(&mut self, tool: &str, path: &str, diff: &str) {
        let call = self.tool(tool, Action::Edit, path, Outcome::Ok, "");
        self.add(
            Fact::FileChanged { call, change: ChangeKind::Modified },
            Content { text: diff.into(), ..Content::subject(path) },
        );
    }

    fn finish(&mut self, reply: &str) {
        self.respond(Fact::AssistantSpoke, reply);
        self.add(Fact::TurnEnded { outcome: TurnOutcome::Completed }, Content::default());
    }
}
