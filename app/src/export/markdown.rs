//! Markdown that is safe to render anywhere: recorded text brings no HTML and fetches nothing.

use annals_domain::text;
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::entry::{Block, Entry, Heading, Voice};
use crate::{export::Renderer, format};

/// Renders a document as Markdown.
pub struct Markdown;

impl Renderer for Markdown {
    fn heading(&self, heading: &Heading) -> String {
        let start = match heading.is_first {
            true => "#".into(),
            false => format!("---\n\n# Sub-agent {}:", format::short_id(heading.session)),
        };
        let facts =
            heading.facts.iter().map(|(name, value)| format!("- **{name}:** {}\n", inline(value)));
        format!("{start} {}\n\n{}\n", inline(&heading.title), String::from_iter(facts))
    }

    fn end(&self, note: &str) -> String {
        format!("---\n\n*{note}*\n")
    }

    fn entry(&self, entry: &Entry) -> String {
        let Entry { step, at: (day, time), .. } = entry;
        let (level, at) = match entry.voice {
            Voice::Person => ("##", format!("{day} {time}")),
            Voice::Agent => ("###", time.clone()),
            Voice::Detail => ("####", time.clone()),
        };
        let notes = entry.trouble.iter().chain(&entry.marks);
        let notes = String::from_iter(notes.map(|note| format!(" · {note}")));
        let mut out = format!("{level} {} · step {step} · {at}{notes}\n\n", inline(&entry.label));
        for block in &entry.blocks {
            out += &match block {
                // Two spaces keep a person's line breaks.
                Block::Verbatim(text) => quoted(text, "  "),
                Block::Markdown(text) => quoted(text, ""),
                Block::Code(text, language) => fenced(text, language),
                Block::Diff(text) => fenced(text, "diff"),
                Block::Caption(text) => format!("*{}*\n", inline(text)),
                Block::Image(image) => {
                    format!(
                        "*An image of {}; the HTML export has it*\n",
                        format::bytes(image.size())
                    )
                }
                Block::SubAgent(id) => format!("*See sub-agent {} below*\n", format::short_id(*id)),
            };
            out.push('\n');
        }
        out
    }

    fn embeds_images(&self) -> bool {
        false
    }
}

/// `text` with plain line ends, and no control that could act on the terminal it is printed to.
fn printable(text: &str) -> String {
    let text = text::without_colour(text.trim_end()).replace("\r\n", "\n");
    let shown = |c: char| match c {
        '\n' | '\t' => c,
        '\0'..' ' => char::from_u32(0x2400 + u32::from(c)).unwrap_or('\u{fffd}'),
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        _ => c,
    };
    text.chars().map(shown).collect()
}

/// `text` on one line, with no syntax left in it.
pub fn inline(text: &str) -> String {
    let line = printable(&text::one_line(text, usize::MAX));
    let escaped = |c| "\\`*_[]<>&#|~$".contains(c).then_some('\\').into_iter().chain([c]);
    line.chars().flat_map(escaped).collect()
}

fn fenced(text: &str, language: &str) -> String {
    let text = printable(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}\n")
}

/// Markdown as a quotation, which ends whatever it leaves open and sets its headings apart from
/// ours. What cannot be made harmless is fenced instead.
fn quoted(text: &str, line_end: &str) -> String {
    let has_fence = text.contains("```");
    let line_end = if has_fence { "" } else { line_end };
    let quote = String::from_iter(printable(text).lines().map(|line| match line {
        "" => ">\n".into(),
        _ => format!("> {line}{line_end}\n"),
    }));
    let (mut harmless, mut done) = (String::with_capacity(quote.len()), 0);
    let escaped =
        |text: &str| text.replace('<', "&lt;").replace("![", "!&#91;").replace("]:", "]&#58;");
    for (event, range) in Parser::new_ext(&quote, Options::ENABLE_TABLES).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) && range.start >= done
        {
            harmless += &escaped(&quote[done..range.start]);
            harmless += &quote[range.clone()];
            done = range.end;
        }
    }
    harmless += &escaped(&quote[done..]);
    // Renderers differ on where code ends, so it has to hold both with and without extensions.
    let dialects =
        [Options::empty(), Options::ENABLE_TABLES, Options::ENABLE_TABLES | Options::ENABLE_MATH];
    if dialects.into_iter().any(|dialect| is_live(&harmless, dialect)) {
        fenced(text, "")
    } else {
        harmless
    }
}

fn is_live(markdown: &str, dialect: Options) -> bool {
    let mut parser = Parser::new_ext(markdown, dialect);
    // A definition would give an address to brackets anywhere in the document.
    parser.reference_definitions().iter().next().is_some()
        || parser.any(|event| match event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => true,
            Event::Start(Tag::Link { dest_url, .. }) => {
                dest_url.split_once(':').is_some_and(|(scheme, _)| {
                    !scheme.contains(['/', '.']) && !["http", "https"].contains(&scheme)
                })
            }
            _ => false,
        })
}

/// `text` as each kind of thing that an export holds.
#[cfg(fuzzing)]
pub fn markdown_every_way(text: &str) -> [String; 4] {
    [format!("## {}", inline(text)), fenced(text, "sh"), quoted(text, ""), quoted(text, "  ")]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fence_is_longer_than_any_inside() {
        assert_eq!(fenced("a\r\n````\n\x1b[2J", "sh"), "`````sh\na\n````\n␛[2J\n`````\n");
    }

    #[test]
    fn ordinary_markdown_stays_markdown() {
        assert_eq!(
            quoted(
                "**A** `Vec<T>` is <b>\n\n```rust\nlet a = vec![1 < 2];\n```\n[b](src/b.rs:3)",
                ""
            ),
            "> **A** `Vec<T>` is &lt;b>\n>\n> ```rust\n> let a = vec![1 < 2];\n> ```\n> [b](src/b.rs:3)\n"
        );
    }

    #[test]
    fn no_mix_of_syntax_comes_alive_or_swallows_what_follows() {
        let parts = [
            "<img src=a>",
            "![a](http://a.test/a)",
            "[a](javascript:a)",
            "[a]: http://a.test",
            "![a]",
            "`",
            "```",
            "~~~",
            "\n",
            "\n\n",
            "\r",
            "\t",
            "    ",
            "\\",
            "|",
            "|-|\n",
            "> ",
            "- ",
            "<!--",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text =
                String::from_iter((0..rng.usize(1..10)).map(|_| parts[rng.usize(..parts.len())]));
            let shown = [
                quoted(&text, "  "),
                quoted(&text, ""),
                fenced(&text, ""),
                format!("# {}\n", inline(&text)),
            ];
            let document = format!("{}\n# End\n", shown.join("\n"));
            let mut html = String::new();
            pulldown_cmark::html::push_html(
                &mut html,
                Parser::new_ext(&document, Options::ENABLE_TABLES),
            );
            let is_live = ["<img", "<!--", "href=\"javascript"].iter().any(|it| html.contains(it));
            assert!(!is_live && html.ends_with("<h1>End</h1>\n"), "{text:?}\n{html}");
        }
    }
}
