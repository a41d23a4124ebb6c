//! A session as Markdown and as HTML.

use serde_json::json;

use crate::support::{
    Home, Server,
    history::{Claude, FEW},
};

const FORMATS: [&str; 2] = ["markdown", "html"];

#[track_caller]
fn export(server: &Server, query: &str) -> String {
    server.api("GET", &format!("/sessions/s/export?format={query}")).send().is(200).text()
}

#[track_caller]
fn assert_in_order(document: &str, texts: &[&str]) {
    texts.iter().fold(document, |rest, text| match rest.split_once(text) {
        Some((_, rest)) => rest,
        None => panic!("{text:?} is missing or out of order in {document:.6000}"),
    });
}

#[test]
fn a_session_reads_as_markdown() {
    let session = Claude::new("s")
        .prompt("Fix the cart\nplease")
        .bash("cat README.md", "```sh\nmake\n```", FEW)
        .reply("It is **fixed**.", FEW)
        .title("Cart [total]");
    let home = Home::with(&session);
    let server = home.serve();
    let response = server.api("GET", "/sessions/s/export").send().is(200);
    let id = server.json("/sessions/s")["id"].as_str().unwrap().to_owned();
    let file = format!("attachment; filename=\"annals-{}.md\"", &id[..8]);
    assert_eq!(response.header("content-disposition"), Some(file.as_str()));
    assert_in_order(
        &response.text(),
        &[
            "# Cart \\[total\\]\n",
            "- **Started:** 2026-03-02 10:00 +00:00\n",
            "## User · step 1 · 2026-03-02 10:00:00\n\n> Fix the cart  \n> please",
            "#### Bash · step 2 · ",
            "```bash\ncat README.md\n```\n\n*Output*\n\n````\n```sh\nmake\n```\n````\n",
            "### Claude Code · step 4 · ",
            "> It is **fixed**.\n",
        ],
    );
    let wrong = server.api("GET", "/sessions/s/export?format=pdf").send();
    wrong.fails(400, "takes markdown or html");
    server.api("GET", "/sessions/nothing/export").send().fails(404, "No session matches");
}

#[test]
fn every_step_is_there_once_and_whole_with_sub_agents_after() {
    let long = format!("{}the very end", "a line of output\n".repeat(5000));
    let session = (0..150)
        .fold(Claude::new("s").prompt("Go"), |session, n| {
            session.bash("ls", &format!("result-{n}."), FEW)
        })
        .bash_spilling("make", &long, FEW)
        .delegate(("a1", "Look around"), FEW, |helper| helper.reply("Helper's finding", FEW), FEW)
        .reply("All done", FEW);
    let home = Home::with(&session);
    let server = home.serve();
    for format in FORMATS {
        let document = export(&server, format);
        let results = Vec::from_iter((0..150).map(|n| format!("result-{n}.")));
        let mut expected = Vec::from_iter(results.iter().map(String::as_str));
        expected.extend([&long, "All done", "Sub-agent", "Helper's finding", "Exported by Annals"]);
        assert_in_order(&document, &expected);
        assert_eq!(document.matches("result-").count(), 150);
        assert_eq!(document.matches("Helper's finding").count(), 1);
    }
}

#[test]
fn secrets_are_masked_unless_revealed() {
    let token = ["ghp", "R4nd0mT0kenV4lueF0rTest1ngPurp0ses9x"].join("_");
    let session = Claude::new("s")
        .prompt(&format!("Use {token}"))
        .call("Fetch", json!({"headers": {"auth": token}}), FEW)
        .bash_spilling("env", &format!("{}{token}", "filler\n".repeat(9000)), FEW);
    let home = Home::with(&session);
    let server = home.serve();
    for format in FORMATS {
        assert!(!export(&server, format).contains(&token[10..30]));
        assert!(export(&server, &format!("{format}&reveal=true")).matches(&token).count() >= 3);
    }
}

#[test]
fn recorded_text_stays_text_and_images_come_along() {
    let hostile = "</title></style><script>a()</script> <img src=//a.test/a> ![a](http://a.test/b)";
    let svg = ("image/png", "PHN2ZyBvbmxvYWQ9ImEoKSIvPg==");
    let session = Claude::new("s")
        .branch(hostile)
        .prompt_showing(hostile, &[("image/png", "iVBORw0KGgo="), svg])
        .call(hostile, json!({}), FEW)
        .reply(hostile, FEW)
        .title(hostile);
    let home = Home::with(&session);
    let server = home.serve();

    let html = export(&server, "html");
    assert!(html.contains(r#"Content-Security-Policy" content="default-src 'none';"#));
    assert!(html.contains(r#"<img src="data:image/png;base64,iVBORw0KGgo=""#));
    let counts =
        ["<img", "<script", "<link", "</title>", "</style>"].map(|it| html.matches(it).count());
    assert_eq!(counts, [1, 0, 0, 1, 1]);
    assert!(html.ends_with("</html>\n"));

    let markdown = export(&server, "markdown");
    assert_eq!(markdown.matches('<').count(), markdown.matches("\\<").count(), "{markdown}");
    assert!(!markdown.contains("!["), "{markdown}");
    assert_eq!(markdown.matches("script>a()").count(), 2);
}
