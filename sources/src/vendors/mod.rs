//! The registry of vendors. Each has a module here, with its description and its readers.

pub(crate) mod aider;
pub(crate) mod claude_code;
pub(crate) mod codex;
pub(crate) mod copilot;
pub(crate) mod cursor;
pub(crate) mod gemini;
pub(crate) mod kiro;
pub(crate) mod opencode;
pub(crate) mod windsurf;
pub(crate) mod workbuddy;

use crate::{Environment, Format, Location, Vendor};

/// Every vendor whose history can be read.
pub static ALL: &[&Vendor] = &[
    &claude_code::VENDOR,
    &codex::VENDOR,
    &gemini::VENDOR,
    &opencode::VENDOR,
    &copilot::VENDOR,
    &cursor::VENDOR,
    &kiro::VENDOR,
    &windsurf::VENDOR,
    &workbuddy::VENDOR,
    &aider::VENDOR,
];

/// Vendors that are recorded only when Annals launches them, because no reader exists for their
/// history.
pub static LAUNCH_ONLY: &[&Vendor] =
    &[&Vendor { name: "kimi", title: "Kimi Code", ..Vendor::DEFAULT }];

/// The vendor that a user means by `typed`: its name, an alias or its title, in any case.
pub fn find(typed: &str) -> Option<&'static Vendor> {
    let matches = |name: &&str| name.eq_ignore_ascii_case(typed.trim());
    known().find(|vendor| [vendor.name, vendor.title].iter().chain(vendor.aliases).any(matches))
}

/// The vendor whose sessions are recorded under exactly this name.
pub fn named(name: &str) -> Option<&'static Vendor> {
    known().find(|vendor| vendor.name == name)
}

/// Every place where a vendor would keep history, on any operating system.
pub fn locations(environment: &Environment) -> Vec<Location> {
    let of = |&vendor: &&'static Vendor| {
        (vendor.locations)(environment).into_iter().map(move |path| Location { vendor, path })
    };
    ALL.iter().flat_map(of).collect()
}

fn known() -> impl Iterator<Item = &'static Vendor> {
    ALL.iter().chain(LAUNCH_ONLY).copied()
}

/// Every format of every vendor.
pub fn formats() -> impl Iterator<Item = &'static Format> {
    ALL.iter().flat_map(|vendor| vendor.formats).copied()
}

/// The format with this [`Format::name`].
pub fn format_named(name: &str) -> Option<&'static Format> {
    formats().find(|format| format.name == name)
}

/// The name of the vendor that writes `format`.
pub fn name_for(format: &Format) -> &'static str {
    let writes = |vendor: &&Vendor| vendor.formats.iter().any(|it| it.name == format.name);
    known().find(writes).map_or("", |vendor| vendor.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without Claude Desktop's, which no vendor's variable moves.
    fn locations(variables: &[(&str, &str)]) -> Vec<String> {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        let environment = Environment { home: Some("/h".into()), variables: variables.collect() };
        super::locations(&environment)
            .iter()
            .map(|found| found.path.display().to_string())
            .filter(|path| !path.contains("/Claude/"))
            .collect()
    }

    #[test]
    fn every_name_alias_and_title_finds_its_own_vendor() {
        for vendor in known() {
            for typed in [vendor.name, vendor.title].iter().chain(vendor.aliases) {
                let found = find(&format!(" {} ", typed.to_uppercase()));
                assert_eq!(found.map(|found| found.name), Some(vendor.name), "{typed}");
            }
        }
        assert_eq!(find("claude").map(|vendor| vendor.name), Some("claude-code"));
        assert!(find("").is_none() && named("claude").is_none());
    }

    #[test]
    fn vendors_variables_move_their_locations() {
        assert_eq!(
            locations(&[("CODEX_HOME", "")])[..3],
            ["/h/.claude/projects", "/h/.config/claude/projects", "/h/.codex/sessions"]
        );
        assert_eq!(
            locations(&[("CLAUDE_CONFIG_DIR", "/a, ~/b"), ("CODEX_HOME", "~/c")])[..5],
            [
                "/a/projects",
                "/h/b/projects",
                "/h/c/sessions",
                "/h/c/archived_sessions",
                "/h/c/session_index.jsonl"
            ]
        );
    }

    #[test]
    fn an_id_that_a_shell_would_interpret_gets_no_resume_command() {
        let vendor = &codex::VENDOR;
        assert_eq!(vendor.resume_command("a-1", None).as_deref(), Some("codex resume a-1"));
        assert_eq!(vendor.resume_command("a; reboot", None), None);
        assert_eq!(vendor.resume_command("--yolo", None), None);
        assert_eq!(Vendor::DEFAULT.resume_command("a-1", None), None);
    }
}
