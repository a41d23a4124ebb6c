//! Finds out whether a CLI is installed, and by which package manager.

use std::path::{Component, Path};

use annals_sources::Environment;
use futures_util::future::join_all;
use serde::Serialize;

use super::probe::Probe;
use crate::{
    clis::{AgentKind, AgentSpec, Gating, USUAL_FOLDERS},
    util::quoted,
};

/// Whether and how a CLI is installed on this machine.
#[derive(Debug, Serialize)]
pub struct Installation {
    /// Its name in Annals.
    pub name: String,
    /// The name shown to the user.
    pub title: String,
    /// Whether its program was found.
    pub installed: bool,
    /// The path of its program.
    pub path: Option<String>,
    /// What the program says its version is.
    pub version: Option<String>,
    /// `npm`, `homebrew`, `uv` and so on, or `standalone`.
    pub installed_via: Option<&'static str>,
    /// The command that installs it.
    pub install: Option<&'static str>,
    /// The command that removes this installation, or the one that `install` would make.
    pub uninstall: Option<String>,
    /// How its calls reach the gate.
    pub gating: Gating,
    /// The providers whose keys it accepts.
    pub providers: Vec<&'static str>,
}

/// Looks for each of `agents`, and asks the installed ones for their versions.
pub async fn find_installations(
    agents: &[AgentSpec],
    environment: &Environment,
) -> Vec<Installation> {
    join_all(agents.iter().map(|agent| examine(agent, environment))).await
}

async fn examine(agent: &AgentSpec, environment: &Environment) -> Installation {
    let path = agent.locate(environment);
    // A custom agent's command may start with `npx` or `docker`, which must not be offered for
    // removal.
    let is_own_program = |path: &Path| {
        path.file_name().is_some_and(|name| agent.name.contains(&*name.to_string_lossy()))
    };
    let own = path
        .as_deref()
        .filter(|it| !matches!(agent.kind, AgentKind::Custom(_)) || is_own_program(it));
    let mut version = None;
    if let Some(path) = own {
        version = Probe::new(path, &["--version"]).find(version_in).await;
    }
    let origin = own.map(|path| origin(agent, path));
    let undone =
        agent.install.strip_prefix("npm install").map(|rest| format!("npm uninstall{rest}"));
    let usual = undone.or((!agent.uninstall.is_empty()).then(|| agent.uninstall.into()));
    Installation {
        name: agent.name.clone(),
        title: agent.title.clone(),
        installed: path.is_some(),
        path: path.map(|path| path.display().to_string()),
        version,
        installed_via: origin.as_ref().map(|(via, _)| *via),
        install: Some(agent.install).filter(|command| !command.is_empty()),
        uninstall: origin.map_or(usual, |(_, uninstall)| uninstall),
        gating: agent.gating_in(environment),
        providers: agent.providers(),
    }
}

fn version_in(line: &str) -> Option<String> {
    let words = line
        .split_whitespace()
        .map(|word| word.trim_start_matches('v').trim_end_matches(['.', ',']));
    let mut versions =
        words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.'));
    versions.next().map(|version| annals_domain::text::one_line(version, 40))
}

/// What installed the program at `path`, and the command that removes it.
fn origin(agent: &AgentSpec, path: &Path) -> (&'static str, Option<String>) {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let names = real.components().filter_map(|part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    let names = Vec::from_iter(names);
    let after = |folder: &str| Some(&names[names.iter().position(|name| *name == folder)? + 1..]);
    let has = |folder: &str| after(folder).is_some();
    let first = |folder: &str| after(folder)?.first().copied();
    let package = names.iter().rposition(|name| *name == "node_modules").and_then(|at| match names
        [at + 1..]
    {
        [scope, name, ..] if scope.starts_with('@') => Some(format!("{scope}/{name}")),
        [name, ..] => Some(name.into()),
        [] => None,
    });
    let (via, command, name) = match (first("Cellar").or(first("Caskroom")), package) {
        (Some(formula), _) => ("homebrew", "brew uninstall", Some(formula.into())),
        (_, Some(package)) if has(".bun") => ("bun", "bun remove -g", Some(package)),
        (_, Some(package)) if has(".pnpm") => ("pnpm", "pnpm remove -g", Some(package)),
        (_, Some(package)) => ("npm", "npm uninstall -g", Some(package)),
        _ if has("uv") => ("uv", "uv tool uninstall", first("tools").map(Into::into)),
        _ if has("pipx") => ("pipx", "pipx uninstall", first("venvs").map(Into::into)),
        _ if real.starts_with("/nix") => ("nix", "", None),
        _ if real.starts_with("/usr/bin") => ("system", "", None),
        _ if path
            .parent()
            .is_some_and(|folder| USUAL_FOLDERS.iter().any(|it| folder.ends_with(&it[2..])))
            && !agent.uninstall.is_empty() =>
        {
            return ("standalone", Some(agent.uninstall.into()));
        }
        _ => return ("standalone", Some(format!("rm {}", quoted(path)))),
    };
    (via, name.map(|name: String| format!("{command} {}", quoted(Path::new(&name)))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_programs_path_tells_what_installed_it() {
        let agent = crate::clis::cli_agents(&Default::default()).unwrap().remove(0);
        for (path, via, uninstall) in [
            (
                "/n/lib/node_modules/@openai/codex/bin/codex.js",
                "npm",
                "npm uninstall -g @openai/codex",
            ),
            (
                "/opt/homebrew/Cellar/gemini-cli/1/lib/node_modules/g/i.js",
                "homebrew",
                "brew uninstall gemini-cli",
            ),
            ("/h/.local/share/uv/tools/kimi-cli/bin/kimi", "uv", "uv tool uninstall kimi-cli"),
            ("/h/.local/bin/claude", "standalone", agent.uninstall),
            ("/my tools/claude", "standalone", "rm '/my tools/claude'"),
        ] {
            assert_eq!(origin(&agent, Path::new(path)), (via, Some(uninstall.into())));
        }
    }

    #[test]
    fn a_version_is_found_among_other_words() {
        let lines =
            ["2.1.3 (Claude Code)", "codex-cli 0.7.3", "GitHub Copilot CLI 1.0.2.", "Usage"];
        let expected = [Some("2.1.3"), Some("0.7.3"), Some("1.0.2"), None];
        assert_eq!(lines.map(version_in), expected.map(|it| it.map(String::from)));
    }
}
