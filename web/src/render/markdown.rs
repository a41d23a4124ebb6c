//! Markdown from a model, which may be repeating anything it has read.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::code;

/// HTML in the text is shown as text, an image becomes a link, and only web links are links.
pub(crate) fn markdown(text: &str) -> Markup {
    render(text, Event::HardBreak)
}

/// The same for a file, whose lines were wrapped for an editor.
pub(crate) fn document(text: &str) -> Markup {
    render(text, Event::SoftBreak)
}

fn render(text: &str, line_end: Event<'static>) -> Markup {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut parser = Parser::new_ext(text, options);
    let markup = |markup: Markup| Event::Html(markup.0.into());
    let mut open_links = Vec::new();
    let events = std::iter::from_fn(|| {
        Some(match parser.next()? {
            Event::Start(Tag::CodeBlock(kind)) => {
                let language = match &kind {
                    CodeBlockKind::Fenced(info) => {
                        info.split([' ', ',']).next().unwrap_or_default()
                    }
                    CodeBlockKind::Indented => "",
                };
                markup(code(&verbatim(&mut parser), language))
            }
            Event::Start(Tag::HtmlBlock) => {
                markup(html! { p.verbatim { (verbatim(&mut parser)) } })
            }
            Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let is_web =
                    ["https://", "http://"].iter().any(|scheme| dest_url.starts_with(scheme));
                let address = html! { (dest_url.as_ref()) }.0;
                open_links.push(if is_web { "</a>" } else { "</span>" });
                Event::Html(match is_web {
                    true => format!(r#"<a href="{address}" title="{address}" target="_blank" rel="noopener noreferrer">"#),
                    false => format!(r#"<span class="dead-link" title="{address}">"#),
                }.into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                Event::Html(open_links.pop().unwrap_or_default().into())
            }
            // Alignment would be written as a style attribute, which the pages' policy refuses.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![pulldown_cmark::Alignment::None; columns.len()]))
            }
            Event::SoftBreak => line_end.clone(),
            other => other,
        })
    });
    let mut html = String::with_capacity(text.len() * 2);
    pulldown_cmark::html::push_html(&mut html, events);
    PreEscaped(html)
}

/// The text up to the end of the block that has just begun.
fn verbatim(parser: &mut Parser) -> String {
    let text = parser.map_while(|event| match event {
        Event::Text(text) | Event::Html(text) => Some(text.into_string()),
        _ => None,
    });
    text.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_the_text_becomes_active() {
        let text = "<script>a()</script>\n\nx <svg onload=a()> [b](javascript:a()) ![c](https://example.test/\"c.png) <javascript:a()>\n\n```\"><i>\n<i>\n```";
        let html = markdown(text).0;
        for active in ["<script", "<svg", "<img", "<i>", "href=\"javascript"] {
            assert!(!html.contains(active), "{active} in {html}");
        }
        assert!(
            html.contains("&lt;script&gt;a()")
                && html.contains(r#"href="https://example.test/&quot;c.png""#),
            "{html}"
        );
    }

    #[test]
    fn ordinary_markdown_is_rendered() {
        let html = markdown("**a** `b`\n\n| h |\n|--:|\n| c |\n\n```rust\nfn f() {}\n```\nafter").0;
        for expected in [
            "<strong>a</strong>",
            "<code>b</code>",
            "<td>c</td>",
            r#"<span class="t-keyword">fn</span>"#,
            "<p>after</p>",
        ] {
            assert!(html.contains(expected), "{expected} not in {html}");
        }
    }
}
