//! A project's `permissions.json`, and which of its rules the user trusts.
//!
//! Anyone who can commit can add a rule, so an allow rule counts only if it is also in `trust.json`
//! in Annals' home. A deny rule can do no harm, and always counts.

use std::path::{Path, PathBuf};

use annals_config::{
    DENY, Error, Paths,
    agents::stored,
    jsonc::{self, Document, Field},
    spelling,
};
use jsonc_parser::cst::CstInputValue;

use super::{
    RULE_FOLDERS,
    rules::{PermissionRule, PermissionRules},
    tool::tool_meant_by,
};

/// The files that hold one project's permission rules.
pub struct PermissionFiles<'a> {
    /// Annals' home.
    pub paths: &'a Paths,
    /// The top of the project.
    pub root: &'a Path,
}

/// The rules in a project's files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProjectPermissions {
    /// The rules that count.
    pub in_force: PermissionRules,
    /// Allow rules that the user has not trusted yet.
    pub untrusted: Vec<PermissionRule>,
}

impl PermissionFiles<'_> {
    /// The file in which rules are stored.
    pub fn file(&self) -> PathBuf {
        self.file_in(RULE_FOLDERS[0])
    }

    /// Reads the rules.
    pub fn load(&self) -> Result<ProjectPermissions, Error> {
        let PermissionRules { allow, deny } = self.written(&RULE_FOLDERS)?;
        let trusted = self.trusted()?;
        let (allow, untrusted) = allow.into_iter().partition(|rule| trusted.contains(rule));
        Ok(ProjectPermissions { in_force: PermissionRules { allow, deny }, untrusted })
    }

    /// Stores and trusts an allow rule. No other rule becomes trusted.
    pub fn allow(&self, rule: &PermissionRule) -> Result<(), Error> {
        let _lock = stored::lock(self.paths)?;
        let file = self.file();
        stored::refuse_links(&file)?;
        if !self.written(&RULE_FOLDERS[..1])?.allow.contains(rule) {
            stored::edit(&file, 0o644, |lists| {
                let list = lists.array_value_or_set("allow");
                list.append(CstInputValue::Object(vec![("rule".into(), rule.to_string().into())]));
                list.ensure_multiline();
            })?;
        }
        let mut trusted = self.trusted()?;
        trusted.retain(|known| known != rule);
        trusted.push(rule.clone());
        self.save_trusted(&trusted)
    }

    /// Replaces the trusted rules with `rules`.
    pub fn trust(&self, rules: &[PermissionRule]) -> Result<(), Error> {
        let _lock = stored::lock(self.paths)?;
        self.save_trusted(rules)
    }

    fn file_in(&self, folder: &str) -> PathBuf {
        self.root.join(folder).join("permissions.json")
    }

    fn trust_file(&self) -> PathBuf {
        self.paths.home().join("trust.json")
    }

    fn written(&self, folders: &[&str]) -> Result<PermissionRules, Error> {
        let mut rules = PermissionRules::default();
        // Read only regular files, since reading a device through a link would never end.
        for file in folders.iter().map(|folder| self.file_in(folder)).filter(|file| file.is_file())
        {
            let text = jsonc::read(&file)?;
            for list in Document::parse(&file, &text)?.fields()? {
                match list.name {
                    "allow" => rules.allow.extend(rules_in(list)?),
                    "deny" => rules.deny.extend(denials_in(list)?),
                    "ask" if list.one_or_many().iter().any(|it| !it.is_null()) => {
                        let problem =
                            "a project cannot have an ask list; use `annals policy add ask`";
                        return Err(list.error(problem));
                    }
                    _ => spelling::check(&[list], &[DENY])?,
                }
            }
        }
        Ok(rules)
    }

    fn trusted(&self) -> Result<Vec<PermissionRule>, Error> {
        let (file, root) = (self.trust_file(), self.root.to_string_lossy());
        let text = jsonc::read(&file)?;
        let document = Document::parse(&file, &text)?;
        let own = document.fields()?.into_iter().find(|project| project.name == root);
        own.map_or(Ok(Vec::new()), rules_in)
    }

    fn save_trusted(&self, rules: &[PermissionRule]) -> Result<(), Error> {
        let root = self.root.to_string_lossy();
        stored::edit(&self.trust_file(), 0o600, |projects| {
            if let Some(earlier) = projects.get(&root) {
                earlier.remove();
            }
            let rules = rules.iter().map(|rule| rule.to_string().into());
            projects.append(&root, CstInputValue::Array(rules.collect()));
        })
    }
}

/// A rule for a misspelt tool would deny nothing.
fn denials_in(list: Field) -> Result<Vec<PermissionRule>, Error> {
    let rules = rules_in(list)?;
    let misspelt = |rule: &PermissionRule| Some((rule.to_string(), tool_meant_by(rule.tool())?));
    match rules.iter().find_map(misspelt) {
        Some((rule, tool)) => {
            Err(list.error(format_args!("{rule} names no tool. Did you mean `{}`?", tool.name())))
        }
        None => Ok(rules),
    }
}

/// Each is `"RULE"` or `{"rule": "RULE"}`.
fn rules_in(list: Field) -> Result<Vec<PermissionRule>, Error> {
    let rule = |entry: Field| {
        let inner = entry.fields().unwrap_or_default().into_iter().find(|it| it.name == "rule");
        let text: String =
            inner.unwrap_or(entry).string(r#"{"rule": "run_shell(git clean *)"}"#)?;
        text.parse().map_err(|fault| entry.error(fault))
    };
    list.one_or_many().into_iter().filter(|entry| !entry.is_null()).map(rule).collect()
}
