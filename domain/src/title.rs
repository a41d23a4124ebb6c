//! Finds the part of a prompt that can be a session's title.

use std::borrow::Cow;

/// How agents begin the prompt that they write when a person accepts a plan.
const PLAN_OPENINGS: &[&str] = &[
    "Implement the following plan:",
    "PLEASE IMPLEMENT THIS PLAN:",
    "A previous agent produced the plan below",
];
/// Headings that any plan may have, and that say nothing about this one.
const PLAN_LABELS: &[&str] = &[
    "Plan",
    "Implementation Plan",
    "Proposed Plan",
    "Title",
    "Context",
    "Summary",
    "Overview",
    "Goal",
    "Problem",
];

/// The part of `prompt` that says what it is about: a plan's own heading, or what follows the
/// elements that a tool put first. Any other prompt is returned whole.
pub fn subject(prompt: &str) -> &str {
    let request = after_wrappers(after_preamble(prompt.trim()));
    plan_heading(request).unwrap_or(request)
}

/// What follows the lines that a program which drives an agent puts before the request.
pub fn after_preamble(prompt: &str) -> &str {
    after_system_section(after_field_name(prompt))
}

/// `text` with each Markdown link reduced to its words.
pub fn without_links(text: &str) -> Cow<'_, str> {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((start, after)) = rest.split_once("](")
        && let Some((target, after)) = after.split_once(')')
    {
        match start.rsplit_once('[') {
            // Not `handlers[0](event)`.
            Some((before, words))
                if !before.ends_with(|c: char| c.is_ascii_alphanumeric() || "_)]".contains(c))
                    && !words.is_empty() =>
            {
                plain.extend([before, words]);
            }
            _ => plain.extend([start, "](", target, ")"]),
        }
        rest = after;
    }
    if plain.is_empty() { text.into() } else { (plain + rest).into() }
}

fn plan_heading(prompt: &str) -> Option<&str> {
    let rest = PLAN_OPENINGS.iter().find_map(|opening| match prompt.strip_prefix(opening)? {
        rest if opening.ends_with(':') => Some(rest),
        rest => Some(rest.split_once('\n')?.1),
    })?;
    let mut lines =
        rest.lines().map(|line| without_label(line.trim_matches(['#', '*', ' ', '\t'])));
    lines.find(|line| line.contains(char::is_alphanumeric))
}

/// `heading` without a label such as `Plan:`. Empty if it is only a label.
fn without_label(heading: &str) -> &str {
    let after = |label: &&str| {
        let (start, rest) = heading.split_at_checked(label.len())?;
        let rest = rest.trim_start();
        let is_label = start.eq_ignore_ascii_case(label)
            && (rest.is_empty() || rest.starts_with([':', '—', '–']) || rest.starts_with("- "));
        is_label.then(|| rest.trim_start_matches([':', '—', '–', '-', '*', ' ']))
    };
    PLAN_LABELS.iter().find_map(after).unwrap_or(heading)
}

/// Programs that drive an agent may head the request with a line such as `[[ ## query ## ]]`.
fn after_field_name(text: &str) -> &str {
    match text.split_once('\n') {
        Some((first, rest)) if first.starts_with("[[ ## ") => rest.trim_start(),
        _ => text,
    }
}

/// They may also flatten a conversation into one prompt, with a line such as `@[User]:` for each role.
fn after_system_section(text: &str) -> &str {
    let sections = text.strip_prefix("@[System]:").and_then(|rest| rest.split_once("\n@[User]:"));
    sections
        .map(|(_, request)| request)
        .or(text.strip_prefix("@[User]:"))
        .unwrap_or(text)
        .trim_start()
}

/// What follows the leading elements or, if nothing does, the inside of the last.
fn after_wrappers(mut text: &str) -> &str {
    while let Some((inside, rest)) = wrapper(text) {
        match (inside.trim(), rest.trim()) {
            ("", "") => break,
            (inside, "") => return inside,
            (_, after) if rest.starts_with(['\n', '\r', '<']) => text = after,
            // The element is a word of the person's sentence.
            _ => break,
        }
    }
    text
}

/// The inside of the element that `text` starts with, and what follows it. Tools give theirs names
/// of several words, which sets them apart from pasted HTML.
fn wrapper(text: &str) -> Option<(&str, &str)> {
    let (opening, rest) = text.strip_prefix('<')?.split_once('>')?;
    let name = opening.split_whitespace().next().filter(|name| name.contains(['-', '_']))?;
    rest.split_once(&format!("</{name}>"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accepted_plan_is_titled_by_its_own_heading() {
        for prompt in [
            "Implement the following plan:\n\n# Plan: Round the cart\n\n## Context\n\nIt is off.",
            "Implement the following plan:\r\n\r\n# Round the cart\r\nSoon.",
            "Implement the following plan:\n\n# Plan\n\n## Context\n\nRound the cart\n",
            "PLEASE IMPLEMENT THIS PLAN:\n**Implementation plan — Round the cart**",
            "A previous agent produced the plan below. Implement it.\n\n## Round the cart",
        ] {
            assert_eq!(subject(prompt), "Round the cart", "{prompt}");
        }
        assert_eq!(
            subject("Implement the following plan:\n# Plan-based prices"),
            "Plan-based prices"
        );
    }

    #[test]
    fn elements_that_a_tool_put_first_are_passed_over() {
        assert_eq!(subject("[[ ## query ## ]]\n\nWhy?"), "Why?");
        assert_eq!(subject("[[ ## query ## ]]\n\n@[System]:\nBe brief.\n\n@[User]:\nWhy?"), "Why?");
        assert_eq!(subject("<open_tabs n=1>a.rs</open_tabs>\n<a-b></a-b>\nWhy?"), "Why?");
        assert_eq!(subject("<open_tabs>a.rs</open_tabs>\n<the_task>\nWhy?\n</the_task>"), "Why?");
    }

    #[test]
    fn a_persons_own_words_are_kept() {
        for prompt in [
            "Implement the following plan:",
            "Plan: round the cart",
            "<div>a</div>\nis misaligned",
            "<cart-row>a</cart-row> is misaligned",
            "<cart-row> is never closed",
        ] {
            assert_eq!(subject(prompt), prompt);
        }
    }

    #[test]
    fn a_link_is_reduced_to_its_words() {
        assert_eq!(
            without_links("Fix [a.ts](src/a.ts), not f[0](x) [or](b"),
            "Fix a.ts, not f[0](x) [or](b"
        );
    }
}
