//! Separates what the user typed from what a vendor added around it.

use annals_domain::title;

use crate::json;

/// The tags that a vendor uses in a prompt.
pub(crate) struct PromptTags {
    /// The tags around what the vendor adds, before or after the prompt.
    pub added: &'static [&'static str],
    /// The tag around the prompt itself.
    pub typed: &'static str,
}

/// What editors and other front ends add, whichever agent they drive.
const COMMON: PromptTags = PromptTags {
    added: &[
        "additional_data",
        "attached_files",
        "current_datetime",
        "environment_context",
        "environment_details",
        "fork-boilerplate",
        "ide_diagnostics",
        "ide_opened_file",
        "ide_selection",
        "in-app-browser-context",
        "session_context",
        "system-instruction",
        "system-reminder",
        "system_instruction",
        "system_reminder",
        "uploaded_files",
        "user_info",
        "user_instructions",
    ],
    typed: "user_query",
};
/// Codex's editor extension and app write sections of context, and then one of these.
const REQUEST_HEADINGS: [&str; 2] = ["\n## My request for Codex:", "\n## My request:"];

/// Splits any agent's prompt into the context that a front end added and the request. `None` if
/// nothing was added.
pub(crate) fn unwrap_request(text: &str) -> Option<(String, &str)> {
    let (mut context, mut request) = COMMON.split(text);
    let sections = REQUEST_HEADINGS.iter().find_map(|heading| request.split_once(heading));
    if let Some((sections, rest)) = sections.filter(|_| request.starts_with("# ")) {
        context = [&context, sections].join("\n").trim().into();
        request = rest.trim();
    }
    let (preamble, rest) = request.split_at(request.len() - title::after_preamble(request).len());
    if !preamble.is_empty() && !rest.is_empty() {
        (context, request) = ([&context, preamble].join("\n").trim().into(), rest);
    }
    (request.len() < text.trim().len()).then_some((context, request))
}

impl PromptTags {
    /// Splits `text` into what the vendor added and what the user typed.
    pub fn split<'t>(&self, text: &'t str) -> (String, &'t str) {
        let mut rest = text.trim();
        let (mut before, mut after) = (Vec::new(), Vec::new());
        while let Some(end) = self.added.iter().find_map(|tag| leading(rest, tag)) {
            before.push(&rest[..end]);
            rest = rest[end..].trim_start();
        }
        while let Some(start) = self.added.iter().find_map(|tag| trailing(rest, tag)) {
            after.push(&rest[start..]);
            rest = rest[..start].trim_end();
        }
        if trailing(rest, self.typed) == Some(0) {
            rest = json::tagged(rest, self.typed).unwrap_or(rest).trim();
        }
        before.extend(after.into_iter().rev());
        (before.join("\n"), rest)
    }
}

fn opens(text: &str, tag: &str) -> bool {
    let rest = text.strip_prefix('<').and_then(|text| text.strip_prefix(tag));
    rest.is_some_and(|rest| rest.starts_with(['>', ' ']))
}

/// Where the `tag` element that `text` starts with ends.
fn leading(text: &str, tag: &str) -> Option<usize> {
    let closing = opens(text, tag).then(|| format!("</{tag}>"))?;
    Some(text.find(&closing)? + closing.len())
}

/// Where the `tag` element that `text` ends with starts.
fn trailing(text: &str, tag: &str) -> Option<usize> {
    let inside = text.strip_suffix('>')?.strip_suffix(tag)?.strip_suffix("</")?;
    inside.rfind(&format!("<{tag}")).filter(|&start| opens(&text[start..], tag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_editors_context_is_set_apart_from_the_request() {
        let tabs = "# Context from my IDE setup:\n\n## Open tabs:\n- a.rs";
        let sent = format!("{tabs}\n\n## My request for Codex:\nWhy?\n");
        assert_eq!(unwrap_request(&sent), Some((tabs.into(), "Why?")));
        let rules = "<system_instruction>Be brief.</system_instruction>";
        assert_eq!(unwrap_request(&format!("{rules}\n\nWhy?")), Some((rules.into(), "Why?")));
        let field = "[[ ## user_query ## ]]";
        assert_eq!(unwrap_request(&format!("{field}\n\nWhy?")), Some((field.into(), "Why?")));
        assert_eq!(unwrap_request(" What writes\n## My request for Codex:\nin prompts? "), None);
    }

    #[test]
    fn only_whole_elements_at_either_end_of_a_prompt_are_the_vendors() {
        let wrapping = PromptTags { added: &["env", "rule"], typed: "q" };
        for (text, added, typed) in [
            (
                "<env a=1>x</env>\n<q> Hi </q><rule>y</rule>",
                "<env a=1>x</env>\n<rule>y</rule>",
                "Hi",
            ),
            ("Is <env>x</env> valid?", "", "Is <env>x</env> valid?"),
            ("<env> is never closed", "", "<env> is never closed"),
            ("<envy>x</envy>", "", "<envy>x</envy>"),
        ] {
            assert_eq!(wrapping.split(text), (added.into(), typed));
        }
    }
}
