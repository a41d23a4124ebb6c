//! One `SKILL.md`.

use std::{
    io,
    path::{Path, PathBuf},
};

use annals_config::{Error, spelling::ProtectedKey};
use annals_domain::text;
use serde::{Deserialize, Serialize};

use super::folder;
use crate::{
    conversation::tokens_in,
    definitions::{
        Definition,
        frontmatter::{self, MarkdownFile},
    },
};

/// A larger skill gets a warning that it should be split.
pub const WARNING_TOKENS: u64 = 5000;
const SHORT_DESCRIPTION: usize = 20;
/// The most bundled files that a model is told of.
const MAX_FILES_NAMED: usize = 50;

/// Who a skill is for. If two have the same name, the earlier variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkillScope {
    /// It belongs to one project.
    Project,
    /// It is the user's, in every project.
    User,
    /// It is for one agent: in that agent's folder, or in its `sourceDirs`.
    Agent,
    /// It is shipped with Annals.
    #[default]
    BuiltIn,
}

impl SkillScope {
    /// Its name in listings.
    pub fn name(self) -> &'static str {
        ["project", "user", "agent", "built-in"][self as usize]
    }
}

/// Whether an agent has a skill, or the first reason why not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkillStatus {
    /// The agent has it.
    #[default]
    Ready,
    /// A skill of the same name has a higher priority.
    Shadowed,
    /// It is switched off.
    Disabled,
    /// It is not for this agent.
    Excluded,
    /// A program or a variable is missing.
    Unavailable,
}

impl SkillStatus {
    /// Its name in listings.
    pub fn name(self) -> &'static str {
        ["ready", "shadowed", "disabled", "excluded", "unavailable"][self as usize]
    }
}

/// A skill, as it was when it was read.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Skill {
    /// Its folder's name.
    pub name: String,
    /// When to use it, on one line.
    pub description: String,
    /// Where it is, unless it is built in.
    pub folder: Option<PathBuf>,
    /// Its `SKILL.md`.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// Who it is for.
    pub scope: SkillScope,
    /// The root that it was found in, shortened for display.
    pub source: String,
    /// Whether the agent has it.
    pub status: SkillStatus,
    /// The programs and `$variables` that it lacks.
    pub missing: Vec<String>,
    /// About how many tokens loading it costs.
    pub tokens: u64,
    /// Whether it is in every context.
    #[serde(rename = "always")]
    pub is_always_on: bool,
    /// Whether it is loaded only when the user types `/name`.
    #[serde(rename = "manual")]
    pub is_manual: bool,
    /// Its author's version.
    pub version: Option<String>,
    /// Its licence.
    pub license: Option<String>,
    /// What its author says it works with.
    pub compatibility: Option<String>,
    /// Suggested improvements, each with its file and line.
    pub warnings: Vec<String>,
    /// What follows the frontmatter.
    #[serde(skip)]
    pub body: String,
    pub(super) bins: Vec<String>,
    pub(super) env: Vec<String>,
    include_agent: Vec<String>,
    exclude_agent: Vec<String>,
}

impl Skill {
    /// The skill `name`, whose `file` holds `text`.
    pub fn parse(name: &str, file: &Path, text: &str) -> Result<Self, Error> {
        let page = MarkdownFile::parse(file, text)?;
        if page.body.is_empty() && page.fields.is_empty() {
            return Err(page.error("description", "the file is empty; say what the skill is for"));
        }
        page.check_spelling(&[
            ProtectedKey::new("disable-model-invocation", ""),
            ProtectedKey::new("include-agent", ""),
            ProtectedKey::new("exclude-agent", ""),
        ])?;
        let list = |key: &str| page.list(key).map(Option::unwrap_or_default);
        // OpenClaw's skills keep these two lists under `metadata`.
        let needs = |key: &str| {
            let nested = page.fields.get("metadata").map(|it| &it["openclaw"]["requires"][key]);
            Ok::<_, Error>(
                [list(key)?, nested.and_then(frontmatter::names).unwrap_or_default()].concat(),
            )
        };
        let given = page.text("description")?;
        let description = given.clone().unwrap_or_else(|| opening(page.body));
        let (description, tokens) =
            (text::one_line(&description, 4096), tokens_in(page.body.len()));

        let mut warnings = Vec::new();
        let mut warn = |key, problem: &str| warnings.push(page.error(key, problem).to_string());
        if given.is_none() {
            warn("description", "there is none, so the first paragraph is used instead; write one");
        } else if description.chars().count() < SHORT_DESCRIPTION {
            warn("description", "it is under 20 characters; say when to use the skill");
        }
        if page.text("name")?.is_some_and(|own| !own.eq_ignore_ascii_case(name)) {
            warn(
                "name",
                &format!("the skill is known by its folder's name, `{name}`; make the two agree"),
            );
        }
        if tokens > WARNING_TOKENS {
            warn(
                "size",
                &format!("about {tokens} tokens, over 5,000; move details to bundled files"),
            );
        }
        Ok(Self {
            name: name.into(),
            description,
            source: SkillScope::BuiltIn.name().into(),
            tokens,
            is_always_on: page.flag("always")? == Some(true),
            is_manual: page.flag("disable-model-invocation")? == Some(true),
            version: page.text("version")?,
            license: page.text("license")?,
            compatibility: page.text("compatibility").unwrap_or_default(),
            warnings,
            body: page.body.into(),
            bins: needs("bins")?,
            env: needs("env")?,
            include_agent: list("include-agent")?,
            exclude_agent: list("exclude-agent")?,
            ..Self::default()
        })
    }

    /// What a model is given on loading it: the body, and where its bundled files are.
    pub fn instructions(&self) -> io::Result<String> {
        let (files, mut text) = (self.bundled_files()?, self.body.clone());
        if let Some(folder) = self.folder.as_ref().filter(|_| !files.is_empty()) {
            text += &format!("\n\nThis skill's files are in {}:", folder.display());
            for file in files.iter().take(MAX_FILES_NAMED) {
                text += &format!("\n- {}", file.display());
            }
            if files.len() > MAX_FILES_NAMED {
                text += "\n- and more";
            }
        }
        Ok(text)
    }

    /// The other files in its folder, by their paths from there.
    pub fn bundled_files(&self) -> io::Result<Vec<PathBuf>> {
        let Some(folder) = &self.folder else { return Ok(Vec::new()) };
        let mut files = folder::files(folder)?;
        files.retain(|it| Some(folder.join(it)) != self.file && it != Path::new(folder::RECEIPT));
        Ok(files)
    }

    /// Both the skill and the agent can include or exclude the other, and an exclusion always wins.
    pub(super) fn is_meant_for(&self, agent: &Definition) -> bool {
        let ids = [&agent.id, agent.id.trim_start_matches("builtin:"), &agent.name];
        let admits = |include: &[String], exclude: &[String], names: &[&str]| {
            let is_named = |entry: &String| names.iter().any(|it| it.eq_ignore_ascii_case(entry));
            (include.is_empty() || include.iter().any(is_named)) && !exclude.iter().any(is_named)
        };
        let config = &agent.skills_config;
        config.enabled != Some(false)
            && admits(&config.include, &config.exclude, &[&self.name])
            && admits(&self.include_agent, &self.exclude_agent, &ids)
    }
}

/// The first paragraph that is not a heading, or else the first heading.
fn opening(body: &str) -> String {
    let is_prose = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let lines = body.lines().skip_while(|line| !is_prose(line)).take_while(is_prose);
    let paragraph = Vec::from_iter(lines).join(" ");
    let heading = body.lines().next().unwrap_or_default().trim_start_matches('#');
    text::one_line(if paragraph.is_empty() { heading } else { &paragraph }, 200)
}
