//! What `git config` changes. So many settings can name a program that only the harmless ones are
//! listed.

use super::{arguments::Arguments, syntax::listed};
use crate::patterns::fits;

const HARMLESS: &str = "user.name user.email init.defaultbranch core.autocrlf core.eol \
    core.filemode core.ignorecase core.quotepath color.* advice.* pull.rebase pull.ff \
    push.default push.autosetupremote fetch.prune merge.conflictstyle rebase.autostash \
    rerere.enabled commit.gpgsign tag.gpgsign gc.auto";

/// The file that a git command writes settings to, and whether the setting is harmless.
pub fn change(given: &Arguments) -> Option<(&'static str, bool)> {
    let operands = Vec::from_iter(given.texts());
    let key = match operands[..] {
        _ if given.has("-l --list --get --get-all --get-regexp --get-urlmatch") => return None,
        ["config", "get" | "list", ..] => return None,
        ["config", "set" | "unset", key, ..] | ["config", key, _, ..] => key,
        ["config", "edit"] => "",
        ["config", key] if given.has("--unset --unset-all --remove-section") => key,
        ["config"] if given.has("-e --edit") => "",
        _ => return None,
    };
    let is_shared = given.options.iter().any(|(name, _)| listed("--global --system", name));
    let key = key.to_ascii_lowercase();
    let is_harmless = !is_shared && HARMLESS.split(' ').any(|pattern| fits(pattern, &key));
    Some((if is_shared { "~/.gitconfig" } else { ".git/config" }, is_harmless))
}
