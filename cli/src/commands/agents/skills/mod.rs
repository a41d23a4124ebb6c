//! `annals skills`.

mod change;
mod report;

use std::path::PathBuf;

use annals_agents::skills::SkillScope;
use annals_app::library;

use crate::{args::one_of, context::Cli, error::Result};

const SCOPES: &[SkillScope] = &[SkillScope::Project, SkillScope::User, SkillScope::Agent];
const SWITCHED: &[SkillScope] = &[SkillScope::Project, SkillScope::User];

#[derive(Debug, clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The agent whose skills these are; by default builtin:sde
    #[arg(long, global = true)]
    agent: Option<String>,
    /// The project's folder
    #[arg(short = 'C', long, global = true, value_name = "FOLDER", default_value = ".")]
    folder: PathBuf,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Show each skill's source, status, cost in tokens, and how often any agent has used it
    List,
    /// Print one skill, its bundled files and where it came from
    Show {
        /// Its name
        name: String,
    },
    /// Check the skills, and give the file and line of each problem
    Check {
        /// Only these
        #[arg(value_name = "NAME_OR_PATH")]
        skills: Vec<String>,
    },
    #[command(flatten)]
    Change(Change),
}

#[derive(Debug, clap::Subcommand)]
enum Change {
    /// Create a skill
    New {
        /// Its name
        name: String,
        /// What it does, and when to use it
        #[arg(long, short)]
        description: Option<String>,
        /// Where it applies; by default in this project, if this folder is one
        #[arg(long, value_parser = one_of(SCOPES, SkillScope::name), ignore_case = true)]
        scope: Option<SkillScope>,
    },
    /// Switch a skill on again
    Enable {
        /// Its name
        name: String,
        /// Only in the project's settings or only in yours; by default in both
        #[arg(long, value_parser = one_of(SWITCHED, SkillScope::name), ignore_case = true)]
        scope: Option<SkillScope>,
    },
    /// Switch a skill off, for every agent
    Disable {
        /// Its name
        name: String,
        /// Only in this project, or by default everywhere
        #[arg(long, value_parser = one_of(SWITCHED, SkillScope::name), ignore_case = true)]
        scope: Option<SkillScope>,
    },
    /// Copy skills into a folder that Annals manages, so that you can edit them
    Import {
        /// A name from `list`, a skill's folder, or a folder of skills
        source: String,
        /// Where the copy applies; by default in every project, unless the original is a project's
        #[arg(long, value_parser = one_of(SCOPES, SkillScope::name), ignore_case = true)]
        scope: Option<SkillScope>,
        /// Replace one of the same name
        #[arg(long)]
        force: bool,
    },
    /// Install a skill from a git repository
    Install {
        /// OWNER/REPO/SKILL on GitHub, a git URL, or a repository's path
        source: String,
        /// Which skill, by name or folder, if the repository has several
        #[arg(long)]
        skill: Option<String>,
        /// A branch, a tag or a whole commit id
        #[arg(long = "ref", value_name = "REF")]
        reference: Option<String>,
        /// What to call it here
        #[arg(long)]
        name: Option<String>,
        /// Where it applies
        #[arg(long, value_parser = one_of(SCOPES, SkillScope::name), ignore_case = true, default_value = "user")]
        scope: SkillScope,
        /// Replace one of the same name
        #[arg(long)]
        force: bool,
    },
    /// Fetch installed skills again
    Update {
        /// Only these
        names: Vec<String>,
        /// Discard what was changed in them here
        #[arg(long)]
        force: bool,
    },
    /// Move a skill's whole folder to another scope
    Move {
        /// Its name
        name: String,
        /// Where it should apply
        #[arg(long, value_name = "SCOPE", value_parser = one_of(SCOPES, SkillScope::name), ignore_case = true)]
        to: SkillScope,
    },
    /// Delete a skill that Annals manages
    #[command(visible_alias = "delete")]
    Remove {
        /// Its name
        name: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

pub async fn run(cli: &Cli, Arguments { command, agent, folder }: Arguments) -> Result {
    let library = library::open(&cli.home, &folder, agent.as_deref())?;
    match command.unwrap_or(Command::List) {
        Command::List => report::list(cli, &library).await,
        Command::Show { name } => report::show(cli, &library, &name).await,
        Command::Check { skills } => report::check(cli, &library, &skills),
        Command::Change(change) => change::run(cli, &library, change),
    }
}
