//! Separates what the user typed from what a vendor added around it.

use crate::json;

/// The tags that a vendor uses in a prompt.
pub(crate) struct PromptTags {
    /// The tags around what the vendor adds, before or after the prompt.
    pub added: &'static [&'static str],
    /// The tag around the prompt itself.
    pub typed: &'static str,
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
