//! Recognises changes to git's configuration that cannot make it run a program or push elsewhere.
//!
//! `git init`, `clone`, `switch` and `branch` all rewrite that file, so it cannot simply be
//! read-only.

/// Settings whose values are data, as `section.name`.
const HARMLESS: &str = "core.repositoryformatversion core.filemode core.bare core.logallrefupdates \
    core.ignorecase core.symlinks core.precomposeunicode core.autocrlf core.eol core.quotepath \
    core.sparsecheckout core.sparsecheckoutcone extensions.objectformat extensions.refstorage \
    user.name user.email init.defaultbranch commit.gpgsign tag.gpgsign pull.rebase pull.ff \
    push.default push.autosetupremote merge.conflictstyle rerere.enabled gc.auto color.ui \
    remote.fetch remote.tagopt remote.promisor \
    remote.partialclonefilter lfs.repositoryformatversion";

/// One line, with the section that it is in.
#[derive(Clone, Copy, PartialEq)]
struct Line<'a> {
    section: &'a str,
    text: &'a str,
    /// Whether it has no escapes or continuations that could change how git reads it.
    is_plain: bool,
}

/// Whether `new` differs from `old` only in harmless settings, and in new remotes whose address
/// `is_known`.
pub(super) fn is_harmless_change(old: &str, new: &str, is_known: impl Fn(&str) -> bool) -> bool {
    let (old, new) = (lines(old), lines(new));
    let is_new_remote = |line: &Line| {
        line.setting().is_some_and(|(key, address)| key == "remote.url" && is_known(address))
            && !old.iter().any(|it| it.section == line.section && it.has_address())
    };
    let kept = new.iter().filter(|line| !line.is_harmless() && !is_new_remote(line));
    kept.eq(old.iter().filter(|line| !line.is_harmless()))
}

/// The lines of `config`, except plain section headers and empty lines.
fn lines(config: &str) -> Vec<Line<'_>> {
    let (mut lines, mut section, mut is_continued) = (Vec::new(), "", false);
    for text in config.split('\n').map(|line| line.trim_matches([' ', '\t'])) {
        let is_plain =
            !is_continued && !text.contains(|c: char| c == '\\' || c.is_control() && c != '\t');
        is_continued = text.trim_end().ends_with('\\');
        let header = text.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        match header
            .filter(|it| is_plain && !it.contains(']') && matches!(it.matches('"').count(), 0 | 2))
        {
            Some(header) => section = header,
            None if is_plain && text.is_empty() => {}
            None => {
                lines.push(Line { section, text, is_plain });
                // It may have opened a section, so nothing is harmless until the next header.
                if text.contains('[') && (text.starts_with('[') || !is_plain) {
                    section = "";
                }
            }
        }
    }
    lines
}

impl Line<'_> {
    /// Its `section.name`, and its value.
    fn setting(&self) -> Option<(String, &str)> {
        let (name, value) = self.text.split_once('=').filter(|_| self.is_plain)?;
        let section = self.section.split(' ').next()?;
        Some((format!("{section}.{}", name.trim()).to_ascii_lowercase(), value.trim()))
    }

    fn has_address(&self) -> bool {
        self.text.get(..3).is_some_and(|it| it.eq_ignore_ascii_case("url"))
    }

    fn is_harmless(&self) -> bool {
        self.setting().is_some_and(|(key, value)| match key.as_str() {
            // Git accepts a URL in place of a remote's name.
            "branch.remote" | "branch.pushremote" => {
                value.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
            }
            // Editors keep notes of their own there.
            key if key.starts_with("branch.") => key != "branch.mergeoptions",
            key => HARMLESS.split_whitespace().any(|it| it == key),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_data_and_known_remotes_may_be_added() {
        let old = "[core]\n\tbare = false\n\tpager = less\n[remote \"origin\"]\n\turl = known/a\n";
        let is_harmless = |new: &str| is_harmless_change(old, new, |it| it.starts_with("known"));
        for added in [
            "[user]\n\tname = Ada Lovelace\n",
            "[branch \"a/b\"]\n\tremote = origin\n\tmerge = refs/heads/a/b\n",
            "[remote \"up\"]\n\turl = known/b\n\tfetch = +refs/heads/*:refs/remotes/up/*\n",
        ] {
            assert!(is_harmless(&format!("{old}{added}")), "{added}");
        }
        for added in [
            "[core]\n\tfsmonitor = x\n",
            "[core] fsmonitor = x\n",
            "[core]fsmonitor=x;[user]\n",
            "[user]\n\tname = a\r[core]\n",
            "[include]\n\tpath = x\n",
            "[alias]\n\tname = !x\n",
            "[branch \"a\"]\n\tremote = https://example.com/x\n",
            "[remote \"up\"]\n\turl = elsewhere\n",
            "\turl = known/b\n",
        ] {
            assert!(!is_harmless(&format!("{old}{added}")), "{added}");
        }
        assert!(!is_harmless(&old.replace("known/a", "known/b")));
        assert!(!is_harmless(&old.replace("false", "false\\")));
        assert!(!is_harmless(&old.replace("[core]", "[alias]")));
    }
}
