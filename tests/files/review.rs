//! Review and survival, in a repository with two agents, a person, a rebase, a squash merge and a revert.

use std::fs;

use serde_json::{Value, json};

use super::repository::{Tools, Tree, codex, home, patched};
use crate::support::{
    Home, assert_has, column,
    history::{Claude, Tokens},
};

const ADDRESS: &str = "https://github.com/ada/shop/pull/7";
const PROMPT: &str = "Add *tax* for @ada, `now` <b>";
const FREE: Tokens = [0; 4];
const ROUND: &str = "import math\ndef round_down(price):\n    cents = math.floor(price * 100)\n    return cents / 100\n";

/// What costs this much with Claude Sonnet.
fn dollars(count: u64) -> Tokens {
    [0, count * 200_000 / 3, 0, 0]
}

fn token() -> String {
    ["ghp", "R4nd0mT0kenV4lueF0rTest1ngPurp0ses9x"].join("_")
}

fn shop(home: &Home) -> Tree {
    let shop = Tree::init(home, "shop");
    shop.write(
        "cart.py",
        "def total(prices):\n    print('adding up the prices')\n    return sum(prices)\n",
    );
    shop.commit("2026-03-01T08:00:00Z", "Begin");
    shop
}

/// Has `session` commit everything at `time`.
fn commits(session: Claude, shop: &Tree, time: &str, subject: &str) -> Claude {
    let (_, printed) = shop.commit(time, subject);
    session.at(time).bash(&format!("git commit -am '{subject}'"), &printed, FREE)
}

/// The branch `tax`, rebased: Claude Code and its sub-agent, then a person, then Codex.
fn rebased_branch(home: &Home) -> Tree {
    let shop = shop(home);
    shop.git(&["switch", "-qc", "tax"]);
    let tax = shop.session("tax", "2026-03-02T10:00:00Z", PROMPT).branch("tax");
    let tax =
        tax.writes(&shop, "src/tax.py", "RATE = 0.2\ndef tax(price):\n    return price * RATE\n");
    let work = |helper: Claude| {
        helper
            .writes(&shop, "test_tax.py", "def test_tax():\n    assert tax(10) > 0\n")
            .reply("Done", dollars(3))
    };
    let tax = tax.delegate(("helper", "Write a test"), FREE, work, dollars(3));
    let tax = tax.bash("pytest", "== 1 passed in 0.1s ==", FREE);
    let tax = commits(tax, &shop, "2026-03-02T10:05:00Z", "Charge tax");
    let tax = tax.bash(
        &format!("GH_TOKEN={} gh pr create --fill", token()),
        &format!("{ADDRESS}\n"),
        FREE,
    );

    shop.replace("src/tax.py", "0.2", "0.25");
    shop.commit("2026-03-02T12:00:00Z", "Raise the rate");

    shop.write("src/round.py", ROUND);
    let added = json!({shop.path("src/round.py"): {"type": "add", "content": ROUND}});
    let round = patched(codex(&shop, "round", "Round down"), "patch", added);
    let round =
        round.exec("git push --force", "", FREE).exec("pytest", "== 1 failed in 0.1s ==", FREE);
    let round = round.exec("pytest test_tax.py", "== 1 passed in 0.1s ==", FREE);
    shop.commit("2026-03-03T09:30:00Z", "Round down");

    shop.git(&["switch", "-q", "main"]);
    shop.write("README", "A shop\n");
    shop.commit("2026-03-03T12:00:00Z", "Describe it");
    shop.git_at("2026-03-04T08:00:00Z", &["rebase", "-q", "main", "tax"]);
    home.add(&(tax.reply("Done", dollars(6)), round.reply("Done", [0, 100_000, 0, 0])));
    home.import();
    shop
}

fn squash(shop: &Tree, subject: &str) -> String {
    shop.git(&["switch", "-q", "main"]);
    shop.git(&["merge", "--squash", "tax"]);
    shop.commit("2026-03-05T08:00:00Z", subject).0
}

fn delete_branch(shop: &Tree) {
    shop.git(&["branch", "-qD", "tax"]);
    shop.git(&["reflog", "expire", "--expire=all", "--all"]);
    shop.git(&["gc", "-q", "--prune=now"]);
}

fn review(home: &Home, target: &str) -> Value {
    home.json(format!("review {target} --project shop"))
}

#[track_caller]
fn assert_costs(found: &Value, usd: f64) {
    assert!(
        found["cost_usd"].as_f64().is_some_and(|it| (it - usd).abs() < 0.01),
        "not {usd}: {found}"
    );
}

#[track_caller]
fn assert_is_the_tax_change(review: &Value) {
    assert_eq!(review["lines"], json!({"agent": 8, "other": 1, "unknown": 0}), "{review:#}");
    assert_eq!(column(&review["sessions"], "source_id"), ["tax", "round"]);
    assert_eq!(column(&review["sessions"], "lines"), [4, 4]);
    assert_eq!(review["tests"]["status"], "failed");
    assert_costs(review, 10.0);
}

#[test]
fn a_rebased_branch_is_reviewed_in_every_front_end() {
    let home = home();
    let shop = rebased_branch(&home);
    shop.write("scratch.txt", "Not committed\n");
    let found = review(&home, "");
    assert_is_the_tax_change(&found);
    assert_has(
        &found,
        json!({"title": "tax against main", "notes": ["Uncommitted changes to 1 file are left out."]}),
    );
    assert_eq!(
        column(&found["commits"], "subject"),
        ["Charge tax", "Raise the rate", "Round down"]
    );
    let commits = found["commits"].as_array().unwrap();
    let shape =
        |it: &Value| json!([it["made_by"].is_object(), it["lines"]["agent"], it["lines"]["other"]]);
    assert_eq!(
        Value::from_iter(commits.iter().map(shape)),
        json!([[true, 5, 0], [false, 0, 1], [false, 4, 0]])
    );
    assert_eq!(column(&found["sessions"][0]["prompts"], "text"), [PROMPT, "Write a test"]);
    let tax = &found["files"][1];
    let by = json!({"session": found["sessions"][0]["id"], "step": 4});
    assert_eq!(
        tax["runs"],
        json!([{"from": 1, "to": 1, "by": null}, {"from": 2, "to": 3, "by": by}])
    );
    assert!(column(&found["risky_commands"], "command").contains(&json!("git push --force")));
    assert_eq!(column(&found["secrets"], "kind"), ["GitHub token"]);
    assert!(!found.to_string().contains(&token()));
    for same in ["main..tax", "main...", "tax", "7", "#7", &format!("{ADDRESS}/files")] {
        assert_is_the_tax_change(&review(&home, same));
    }
    assert_has(&review(&home, "HEAD~2")["tests"], json!({"status": "passed", "later_commits": 0}));
    assert_has(
        &review(&home, "HEAD~1"),
        json!({"sessions": [], "lines": {"agent": 0, "other": 1, "unknown": 0}}),
    );

    home.ok("review --project shop")
        .prints("8 by agents, 1 by no recorded agent")
        .never_mentions(&token());
    home.ok("review --project shop -f markdown")
        .prints(&format!("`` {PROMPT} ``"))
        .never_mentions(&token());
    let server = home.serve();
    assert_eq!(server.json("/review?project=shop"), found);
    let page = server.get("/review?project=shop").is(200).text();
    let link = format!("/sessions/{}?step=4", by["session"].as_str().unwrap());
    assert!(page.contains(&link) && !page.contains("` <b>") && !page.contains(&token()), "{page}");

    let listed = |option: &str| column(&home.json(format!("list {option}")), "source_id");
    assert_eq!(listed("--pr 7"), ["round", "tax"]);
    assert_eq!(listed(&format!("--commit {}", commits[2]["hash"].as_str().unwrap())), ["round"]);
    assert_eq!(listed("--file tax.py"), ["tax"]);
    assert_eq!(listed("--file shop/src"), ["round", "tax"]);
    assert_eq!(listed("--file ax.py").len(), 0);
    assert_eq!(
        column(&server.json("/sessions?pr=7&file=round.py")["items"], "source_id"),
        ["round"]
    );

    let folder = home.json("blame shop/src");
    assert_eq!(column(&folder["files"], "name"), ["round.py", "tax.py"]);
    assert_eq!(column(&folder["files"], "agent_lines"), [4, 2]);
    assert_eq!(server.json(&format!("/blame?path={}", shop.path("src"))), folder);
    home.ok("blame shop").prints("Agents wrote 8 of 14 lines in 6 files");
}

#[test]
fn a_squashed_pull_request_is_found_and_its_cost_and_lines_are_followed_through_a_revert() {
    let home = home();
    let shop = rebased_branch(&home);
    let fates = |outcomes: &Value| {
        let fate = |it: &Value| {
            Value::from_iter(
                ["model", "written", "committed", "merged", "surviving"]
                    .map(|name| it[name].clone()),
            )
        };
        Value::from_iter(outcomes["lines"].as_array().unwrap().iter().map(fate))
    };
    let open = home.json("usage --outcomes");
    assert_eq!(fates(&open), json!([["claude-sonnet-4-5", 5, 5, 0, 0], ["gpt-5", 4, 4, 0, 0]]));
    assert_eq!(column(&open["commits"], "state"), ["unmerged"; 2]);
    assert_costs(&open["pull_requests"][0], 10.0);

    let squashed = squash(&shop, "Add tax (#7)");
    assert_is_the_tax_change(&review(&home, "7"));
    assert_costs(&home.json("usage --outcomes")["pull_requests"][0], 10.0);
    delete_branch(&shop);
    let promo =
        shop.session("promo", "2026-03-06T10:00:00Z", "Add a promotion").model("claude-haiku-4-5");
    let promo = promo.writes(
        &shop,
        "promo.py",
        "def discount(price):\n    return price / 2\ndef coupon():\n",
    );
    let promo = commits(promo, &shop, "2026-03-06T10:05:00Z", "Halve prices");
    let promo = promo.edits(&shop, "cart.py", "    print('adding up the prices')\n", "");
    let (quieter, _) = shop.commit("2026-03-06T11:00:00Z", "Print less");
    shop.git_at("2026-03-07T08:00:00Z", &["revert", "--no-edit", "HEAD~1"]);
    let draft = shop
        .session("draft", "2026-03-08T10:00:00Z", "Try something")
        .writes(&shop, "draft.py", "pass\n");
    home.add(&vec![promo.reply("Done", [0, 800_000, 0, 0]), draft.reply("Done", dollars(3))]);
    home.import();

    for target in ["7", ADDRESS, &squashed] {
        assert_is_the_tax_change(&home.json(["review", target]));
    }
    let deletion = review(&home, &quieter);
    assert_eq!(column(&deletion["sessions"], "source_id"), ["promo"]);
    assert_eq!(deletion["tests"]["status"], "not_run");
    let on_base = review(&home, "");
    assert_eq!(column(&on_base["commits"], "subject"), ["Revert \"Halve prices\""]);
    assert!(on_base["notes"][0].as_str().unwrap().starts_with("main is the base branch"));
    assert_eq!(on_base["sessions"], json!([]));

    let outcomes = home.json("usage --outcomes");
    assert_eq!(
        fates(&outcomes),
        json!([
            ["claude-sonnet-4-5", 6, 4, 4, 4],
            ["gpt-5", 4, 4, 4, 4],
            ["claude-haiku-4-5", 3, 3, 3, 0]
        ])
    );
    assert_eq!(
        column(&outcomes["commits"], "subject"),
        ["Add tax (#7)", "Halve prices", "Print less"]
    );
    for (pointer, usd) in [
        ("/commits/0", 10.0),
        ("/commits/1", 3.0),
        ("/commits/2", 1.0),
        ("/no_commit", 3.0),
        ("/pull_requests/0", 10.0),
        ("/no_pull_request", 4.0),
        ("/total", 17.0),
    ] {
        assert_costs(outcomes.pointer(pointer).unwrap(), usd);
    }
    assert_eq!(outcomes["total"]["cost_usd"], home.json("usage")["totals"]["cost_usd"]);
    assert_eq!(column(&outcomes["pull_requests"], "pull_request"), [ADDRESS]);
    let of_codex = home.json("usage --outcomes --agent codex");
    assert_eq!(fates(&of_codex), json!([["gpt-5", 4, 4, 4, 4]]));
    assert_costs(&of_codex["commits"][0], 1.0);
    home.ok("usage --outcomes").prints("$3.00 in 1 session that led to no commit").prints("0 (0%)");
    let server = home.serve();
    assert_eq!(server.json("/usage/outcomes"), outcomes);
    assert!(server.get("/usage/outcomes").is(200).text().contains("Halve prices"));
}

#[test]
fn a_pull_request_outlives_its_branch_and_its_repository() {
    let home = home();
    let shop = rebased_branch(&home);
    squash(&shop, "Merged by hand");
    delete_branch(&shop);
    shop.write("README", "A shop with tax\n");
    shop.commit("2026-03-06T08:00:00Z", "Later work");
    let found = review(&home, "7");
    assert_eq!(column(&found["commits"], "subject"), ["Merged by hand"]);
    assert_is_the_tax_change(&found);

    fs::remove_dir_all(&shop.0).unwrap();
    let found = home.json(["review", ADDRESS]);
    assert_eq!((&found["lines"], &found["tests"]["status"]), (&Value::Null, &json!("passed")));
    assert_eq!(column(&found["commits"], "subject"), ["Charge tax"]);
    assert_costs(&home.json(["review", found["commits"][0]["hash"].as_str().unwrap()]), 9.0);
    let outcomes = home.json("usage --outcomes");
    assert_has(&outcomes["commits"][0], json!({"state": "not_found", "pull_request": ADDRESS}));
    // Codex began in another project.
    assert_eq!(outcomes["projects_without_git"], 2);
    home.run("review 8").exits(1).says("no pull request #8");
}

#[test]
fn a_merged_branch_is_reviewed_whole_or_says_why_not() {
    let home = home();
    let shop = rebased_branch(&home);
    shop.git(&["switch", "-qc", "fast-forwarded", "tax~1"]);
    shop.git(&["switch", "-q", "main"]);
    shop.git_at("2026-03-05T08:00:00Z", &["merge", "-q", "--no-ff", "--no-edit", "tax"]);
    let found = review(&home, "tax");
    assert_eq!(found["title"], "tax, merged into main");
    assert_is_the_tax_change(&found);
    home.ok("review fast-forwarded --project shop").prints("this is its last commit");
    home.run("review --project shp").says("no folder or project `shp`");
}

#[test]
fn unknown_lines_stale_tests_and_committed_secrets_are_said() {
    let home = home();
    let shop = shop(&home);
    shop.git(&["switch", "-qc", "fix"]);
    let fix = shop.session("fix", "2026-03-02T10:00:00Z", "Fix it").branch("fix");
    let fix = fix.writes(&shop, "a \"b\".py", &format!("KEY = '{}'\n", token()));
    shop.replace("cart.py", "sum", "max");
    let fix = fix.bash("pytest", "== 1 passed in 0.1s ==", FREE).bash(
        "sed -i s/sum/max/ cart.py",
        "",
        FREE,
    );
    let fix = commits(fix, &shop, "2026-03-02T10:05:00Z", "Fix");
    // Tests of later work say nothing of this change.
    let fix = fix.writes(&shop, "next.py", "pass\n").bash("pytest", "== 2 passed in 0.1s ==", FREE);
    home.add(&fix.raw(json!({"type": "pr-link", "sessionId": "fix", "prUrl": ADDRESS, "prNumber": 7, "timestamp": "2026-03-02T10:06:00Z"})));
    home.import();
    let found = review(&home, "7");
    assert_eq!(found["lines"], json!({"agent": 1, "other": 1, "unknown": 1}));
    assert_eq!(column(&found["files"][1]["commands"], "command"), ["sed -i s/sum/max/ cart.py"]);
    assert_eq!(found["tests"]["status"], "stale");
    assert_eq!(column(&found["added_secrets"], "path"), ["a \"b\".py"]);
    home.ok("review 7 --json").never_mentions(&token());
    home.ok("review 7 --json --reveal").prints(&token());

    home.ok("forget fix --yes");
    home.ok("review fix --project shop --json").never_mentions("Fix it").never_mentions("sed -i");
}

#[test]
fn records_are_written_on_request_and_those_already_there_are_kept() {
    let home = home();
    let shop = rebased_branch(&home);
    home.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n");
    review(&home, "");
    assert_eq!(shop.git(&["for-each-ref", "refs/notes"]) + &shop.git(&["status", "--short"]), "");

    shop.git(&["notes", "--ref", "ai", "add", "-m", "Another tool's", "HEAD"]);
    assert_has(&review(&home, "--write git-ai"), json!({"written": 1, "kept": 1}));
    let note = |commit| shop.git(&["notes", "--ref", "ai", "show", commit]);
    assert_eq!(note("HEAD"), "Another tool's\n");
    let written = note("HEAD~2");
    let (lines, metadata) = written.split_once("\n---\n").unwrap();
    let (lines, metadata) =
        (Vec::from_iter(lines.lines()), serde_json::from_str::<Value>(metadata).unwrap());
    // `printf claude:tax | sha256sum`
    let session = "s_ba2b48a0af0659";
    assert_eq!((lines[0], lines[2], lines.len()), ("src/tax.py", "test_tax.py", 4));
    assert!(
        lines[1].starts_with(&format!("  {session}::t_")) && lines[1].ends_with(" 1-3"),
        "{written}"
    );
    assert_eq!(
        metadata["sessions"][session],
        json!({"agent_id": {"tool": "claude", "id": "tax", "model": "claude-sonnet-4-5"}})
    );

    shop.write(".agent-trace/traces.jsonl", "{\"another\": \"tool\"}");
    assert_has(&review(&home, "--write agent-trace"), json!({"written": 2, "kept": 0}));
    assert_has(&review(&home, "--write agent-trace"), json!({"written": 0, "kept": 2}));
    let traces = shop.read(".agent-trace/traces.jsonl");
    let traces =
        Vec::from_iter(traces.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!((traces.len(), &traces[0]), (3, &json!({"another": "tool"})));
    assert_eq!(traces[2]["vcs"]["revision"], shop.git(&["rev-parse", "HEAD"]).trim());
    assert_has(
        &traces[2]["files"][0]["conversations"][0],
        json!({"contributor": {"type": "ai", "model_id": "openai/gpt-5"}, "ranges": [{"start_line": 1, "end_line": 4}]}),
    );
}

#[test]
fn a_server_reads_only_recorded_projects_and_runs_nothing_that_they_configure() {
    let home = home();
    let shop = rebased_branch(&home);
    let private = Tree::init(&home, "private");
    private.write("diary", "Dear diary\n");
    let (hash, _) = private.commit("2026-03-01T08:00:00Z", "Dear diary");
    let ran = home.path("ran");
    shop.write(".git/info/attributes", "* diff=probe filter=probe\n");
    for key in [
        "diff.external",
        "diff.probe.command",
        "diff.probe.textconv",
        "filter.probe.clean",
        "core.fsmonitor",
    ] {
        shop.git(&["config", key, &format!("touch {ran};")]);
    }
    shop.replace("src/tax.py", "0.25", "0.35");

    let server = home.serve();
    assert_is_the_tax_change(&server.json("/review?project=shop"));
    server.json("/usage/outcomes");
    let refusal = |query: String| server.api("GET", &query).send();
    refusal(format!("/review?project={}", private.0)).fails(404, "recorded project");
    refusal(format!("/review?target={hash}")).fails(404, "No recorded project");
    refusal(format!("/blame?path={}", private.0)).fails(404, "recorded project");
    for option in [format!("--output={ran}"), format!("main..--output={ran}")] {
        refusal(format!("/review?project=shop&target={option}")).fails(400, "is not a revision");
        refusal(format!("/sessions?commit={option}")).fails(400, "is not a revision");
    }
    assert!(!fs::exists(ran).unwrap());
    assert_eq!(home.json("review --project private")["lines"]["other"], 1);
    home.run("review nowhere --project shop").exits(1).says("has no branch or commit `nowhere`");
    home.run("review tax..main~1 --project shop").exits(1).says("has no commits");
}
