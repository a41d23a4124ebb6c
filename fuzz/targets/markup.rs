//! Recorded Markdown, code and diffs, as a page or an export shows them.

#![no_main]

use annals_app::export::markdown_every_way;
use annals_web::render_every_way;
use pulldown_cmark::{Event, Options, Parser, Tag};

const TAGS: &str = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr input li ol p pre span strong \
    table tbody td th thead tr ul";
const ATTRIBUTES: &str =
    "checked class data-new data-old disabled href rel start target title type";

libfuzzer_sys::fuzz_target!(|text: &str| {
    for html in render_every_way(text) {
        html.split('<').skip(1).for_each(|rest| check_tag(rest.split_once('>').unwrap().0));
    }
    for markdown in markdown_every_way(text) {
        // Twice, since an export has many, and one must leave nothing open for the next.
        let markdown = format!("{markdown}\n\n{markdown}");
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            let is_live = match event {
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => true,
                Event::Start(Tag::Link { dest_url, .. }) => dest_url.starts_with("javascript:"),
                _ => false,
            };
            assert!(!is_live, "{markdown}");
        }
    }
});

fn check_tag(tag: &str) {
    let is_in = |list: &str, name| list.split(' ').any(|allowed| allowed == name);
    let (name, mut rest) =
        tag.trim_matches('/').split_once(' ').unwrap_or((tag.trim_matches('/'), ""));
    assert!(is_in(TAGS, name), "{tag}");
    while let Some((attribute, after)) = rest.trim_start().split_once("=\"") {
        let value;
        (value, rest) = after.split_once('"').unwrap();
        assert!(is_in(ATTRIBUTES, attribute), "{tag}");
        assert!(attribute != "href" || value.starts_with("http"), "{tag}");
    }
    assert_eq!(rest.trim(), "", "{tag}");
}
