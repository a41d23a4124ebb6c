//! What was done in a period and what is left open, by project.

use serde_json::json;

use crate::{
    files::repository::{Tools, Tree, home},
    support::{
        assert_has, column,
        history::{Claude, FEW},
    },
};

#[test]
fn a_digest_says_what_was_asked_committed_and_left_unfinished() {
    let home = home();
    let shop = Tree::init(&home, "shop");
    shop.write("cart.py", "total = 0\n");
    shop.commit("2026-02-01T08:00:00Z", "Begin");
    let dollars = |count: u64| [0, count * 200_000 / 3, 0, 0];
    let before =
        shop.session("before", "2026-02-24T10:00:00Z", "An earlier task").reply("Done", dollars(3));

    let tax = shop
        .session("tax", "2026-03-02T10:00:00Z", "Add *tax* <b>")
        .edits(&shop, "cart.py", "0", "1");
    let tax = tax.bash("pytest", "== 1 failed in 0.1s ==", FEW).bash(
        "pytest",
        "== 1 passed in 0.1s ==",
        FEW,
    );
    let (hash, printed) = shop.commit("2026-03-02T10:00:08Z", "Charge tax");
    let link = json!({"type": "pr-link", "sessionId": "tax", "prUrl": "https://github.com/ada/shop/pull/7", "prNumber": 7, "timestamp": "2026-03-02T10:01:00Z"});
    let tax =
        tax.bash("git commit -am 'Charge tax'", &printed, FEW).reply("Done", dollars(6)).raw(link);

    let todos = json!({"todos": [{"content": "Round", "status": "completed"}, {"content": "Test rounding", "status": "pending"}]});
    let round = shop
        .session("round", "2026-03-04T10:00:00Z", "Round down")
        .writes(&shop, "round.py", "floor\n");
    let round = round.call("TodoWrite", todos, FEW).result("", json!({})).bash(
        "pytest",
        "== 2 failed in 0.1s ==",
        FEW,
    );
    shop.write("mine.txt", "A person's, and no session's");
    let blog = Claude::new("blog")
        .project("/home/dev/blog")
        .at("2026-03-03T10:00:00Z")
        .prompt("Post")
        .reply("Done", dollars(3));
    home.add(&vec![before, tax, round.reply("Stuck", FEW), blog]);
    home.import();

    let week = "--since 2026-03-02 --until 2026-03-08";
    let digest = home.json(format!("digest {week}"));
    assert_eq!(column(&digest["projects"], "name"), ["shop", "blog"]);
    let project = &digest["projects"][0];
    assert_eq!(column(&project["sessions"], "title"), ["Add *tax* <b>", "Round down"]);
    assert_eq!(column(&project["commits"], "hash"), [hash]);
    assert_has(
        project,
        json!({"pull_requests": ["https://github.com/ada/shop/pull/7"], "previous_cost_usd": 3.0}),
    );
    assert_eq!(column(&project["open"], "kind"), ["tests_failing", "uncommitted", "todos"]);
    assert_eq!(
        column(&project["open"], "detail")[1..],
        ["1 uncommitted file: round.py", "1 open to-do: Test rounding"]
    );
    assert_eq!(column(&project["open"], "title"), ["Round down"; 3]);
    assert_eq!(digest["cost_usd"], home.json(format!("usage {week}"))["totals"]["cost_usd"]);

    home.ok(format!("digest {week}"))
        .prints("Mon 2 Mar to Sun 8 Mar 2026")
        .prints("$6.00, up from $3.00");
    home.ok(format!("digest {week} --format markdown")).prints(r"- Add \*tax\* \<b\>");
    let server = home.serve();
    assert_eq!(server.json("/digest?since=2026-03-02&until=2026-03-08"), digest);
    let page = server.get("/digest?since=2026-03-02&until=2026-03-08").text();
    assert!(
        page.contains("Add *tax* &lt;b&gt;")
            && !page.contains("* <b>")
            && page.contains("round.py"),
        "{page}"
    );

    shop.commit("2026-03-05T08:00:00Z", "By hand");
    assert_eq!(
        column(&home.json(format!("digest {week}"))["projects"][0]["open"], "kind"),
        ["tests_failing", "todos"]
    );
    home.ok(["digest", "--since", "this week"]).says("No session was active");
}
