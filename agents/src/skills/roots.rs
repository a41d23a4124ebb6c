//! Where skills are looked for, and in which order.

use std::{
    collections::HashSet,
    fs, panic,
    path::{Path, PathBuf},
    thread,
};

use annals_config::{Error, Paths, Settings};
use annals_domain::text;
use annals_sources::Environment;

use super::{
    folder::DRAFT_PREFIX,
    skill::{Skill, SkillScope},
};
use crate::{
    definitions::{Definition, frontmatter},
    gate::Limits,
};

pub(crate) const SKILL_FILE: &str = "SKILL.md";
/// A project's first root, and the one that Annals writes to.
pub(crate) const PROJECT_ROOT: &str = ".annals/skills";
const ORGII_ROOT: &str = ".orgii/skills";
const HOME_ROOTS: [&str; 11] = [
    ORGII_ROOT,
    ".agents/skills",
    ".claude/skills",
    ".codex/skills",
    ".config/opencode/skills",
    ".cursor/skills",
    ".cursor/skills-cursor",
    ".gemini/skills",
    ".hermes/skills",
    ".openclaw/skills",
    ".opencode/skills",
];
const NEVER_ENTERED: &str = ".git .hg .svn .cache .cargo .rustup .npm .pnpm-store .yarn .bun .venv \
    .vscode .idea .vs .next .turbo node_modules";
/// Limits on the depth and the number of folders that are searched under one root.
const MAX_DEPTH: usize = 6;
const MAX_FOLDERS: usize = 20_000;
/// Fewer skills are not worth a thread.
const MIN_PER_THREAD: usize = 32;
const MAX_THREADS: usize = 4;

/// The user's first root, and the one that Annals writes to.
pub(crate) fn user_root(paths: &Paths) -> PathBuf {
    paths.preferences().join("skills")
}

/// The root of the user's skills that are only for `agent`.
pub(crate) fn agent_root(paths: &Paths, agent: &Definition) -> PathBuf {
    let name = agent.id.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    paths.preferences().join("agent-skills").join(name)
}

/// The skills on disk, by priority, and what is wrong with the rest.
pub(crate) fn scan(
    paths: &Paths,
    environment: &Environment,
    project: &Path,
    agent: &Definition,
) -> (Vec<Skill>, Vec<Error>) {
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let (project, home) = (real(project.into()), environment.home.clone().map(real));
    let own = Settings::load(paths).unwrap_or_default().agents.forbidden_paths;
    let forbidden =
        own.into_iter().chain(agent.agent_policy.forbidden_paths.iter().map(Into::into));
    let forbidden = forbidden.chain([paths.home().into()]).filter_map(|it| environment.expand(it));
    let limits = Limits {
        workspace: vec![project.to_string_lossy().into()],
        forbidden: forbidden.map(|it| real(project.join(it)).to_string_lossy().into()).collect(),
        ..Limits::default()
    };
    let mut scan = SkillScan { home: home.as_deref(), limits, ..SkillScan::default() };

    // If the project is the home folder, its skills are the user's and not a project's.
    if agent.load_workspace_resources && home.as_ref() != Some(&project) {
        let hidden = frontmatter::entries(&project).into_iter().filter(|it| {
            it.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
                && may_enter(it)
        });
        let first = [PROJECT_ROOT, ORGII_ROOT].map(|root| project.join(root));
        let others = hidden.chain([project.clone()]).map(|folder| folder.join("skills"));
        for root in first.into_iter().chain(others) {
            scan.root(&root, SkillScope::Project, Some(&project));
        }
    }
    scan.root(&user_root(paths), SkillScope::User, None);
    for root in home.iter().flat_map(|home| HOME_ROOTS.map(|root| home.join(root))) {
        scan.root(&root, SkillScope::User, None);
    }
    scan.root(&agent_root(paths, agent), SkillScope::Agent, None);
    for root in agent.skills_config.source_dirs.iter().filter_map(|it| environment.expand(it)) {
        if root.is_absolute() {
            scan.root(&root, SkillScope::Agent, None);
        } else if agent.load_workspace_resources {
            scan.root(&project.join(root), SkillScope::Agent, Some(&project));
        }
    }
    (scan.skills, scan.faults)
}

/// The skills in `folder`, which may be one itself. No link is followed out of it.
pub(crate) fn scan_folder(folder: &Path) -> (Vec<Skill>, Vec<Error>) {
    let (mut scan, folder) = (SkillScan::default(), folder.canonicalize().unwrap_or(folder.into()));
    scan.root(&folder, SkillScope::User, Some(&folder));
    (scan.skills, scan.faults)
}

#[derive(Default)]
struct SkillScan<'a> {
    home: Option<&'a Path>,
    limits: Limits,
    /// The real paths of visited folders, since tools' folders are often links to one another.
    seen: HashSet<PathBuf>,
    /// How many more folders of this root may be entered.
    allowance: usize,
    /// The `SKILL.md` files of this root, which are yet to be read.
    found: Vec<PathBuf>,
    skills: Vec<Skill>,
    faults: Vec<Error>,
}

impl SkillScan<'_> {
    /// Scans one root. If someone else may have written its links, they must stay within `bounds`.
    fn root(&mut self, root: &Path, scope: SkillScope, bounds: Option<&Path>) {
        if !root.is_dir() {
            return;
        }

        self.allowance = MAX_FOLDERS;
        if let Some(real) = self.follow(root, bounds) {
            self.enter(root, real, bounds, MAX_DEPTH);
        }
        if self.allowance == 0 {
            let problem =
                format!("only its first {MAX_FOLDERS} folders were read; move others out");
            self.faults.push(Error::Invalid { path: root.into(), line: 1, problem });
        }
        let from_home = || Some(Path::new("~").join(root.strip_prefix(self.home?).ok()?));
        let inner = bounds.and_then(|bounds| root.strip_prefix(bounds).ok()).map(Path::to_owned);
        let source = inner.or_else(from_home).unwrap_or(root.into()).display().to_string();
        for read in read_all(&std::mem::take(&mut self.found)) {
            match read {
                Ok(mut skill) => {
                    (skill.scope, skill.source) = (scope, source.clone());
                    self.skills.push(skill);
                }
                Err(fault) => self.faults.push(fault),
            }
        }
    }

    fn follow(&mut self, link: &Path, bounds: Option<&Path>) -> Option<PathBuf> {
        let Some(bounds) = bounds else { return link.canonicalize().ok() };
        frontmatter::confined(bounds, link).map_err(|fault| self.faults.push(fault)).ok()
    }

    fn enter(&mut self, folder: &Path, real: PathBuf, bounds: Option<&Path>, depth: usize) {
        if self.allowance == 0 || self.forbids(&real, bounds) || !self.seen.insert(real.clone()) {
            return;
        }
        self.allowance -= 1;
        // Most folders are skills, and need not be listed.
        if let Ok(usual) = fs::symlink_metadata(folder.join(SKILL_FILE)) {
            return self.note(folder.join(SKILL_FILE), usual.is_symlink(), bounds);
        }
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut entries =
            Vec::from_iter(entries.filter_map(|it| Some((it.file_name(), it.file_type().ok()?))));
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        if let Some((name, kind)) = entries.iter().find(|it| it.0.eq_ignore_ascii_case(SKILL_FILE))
        {
            return self.note(folder.join(name), kind.is_symlink(), bounds);
        }
        for (name, kind) in entries.into_iter().filter(|_| depth > 0) {
            let inner = folder.join(&name);
            let real = match () {
                () if !may_enter(&inner) => None,
                () if kind.is_symlink() && inner.is_dir() => self.follow(&inner, bounds),
                () => kind.is_dir().then(|| real.join(name)),
            };
            if let Some(real) = real {
                self.enter(&inner, real, bounds, depth - 1);
            }
        }
    }

    fn forbids(&self, real: &Path, bounds: Option<&Path>) -> bool {
        bounds.is_some() && self.limits.forbids(&real.to_string_lossy())
    }

    fn note(&mut self, file: PathBuf, is_link: bool, bounds: Option<&Path>) {
        if !is_link || self.follow(&file, bounds).is_some_and(|real| !self.forbids(&real, bounds)) {
            self.found.push(file);
        }
    }
}

/// Reads `files` on several threads, keeping their order. Parsing takes most of a scan's time.
fn read_all(files: &[PathBuf]) -> Vec<Result<Skill, Error>> {
    let read_some = |files: &[PathBuf]| Vec::from_iter(files.iter().map(|file| read(file)));
    let mut shares = files.chunks(files.len().div_ceil(MAX_THREADS).max(MIN_PER_THREAD));
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others = Vec::from_iter(shares.map(|share| scope.spawn(move || read_some(share))));
        let mut all = read_some(own);
        for other in others {
            all.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        all
    })
}

fn read(file: &Path) -> Result<Skill, Error> {
    let folder = file.parent().unwrap_or(file);
    let name = text::one_line(&folder.file_name().unwrap_or_default().to_string_lossy(), 255);
    let mut skill = Skill::parse(&name, file, &frontmatter::read(file)?)?;
    (skill.folder, skill.file) = (Some(folder.into()), Some(file.into()));
    Ok(skill)
}

pub(crate) fn may_enter(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with(DRAFT_PREFIX) && !NEVER_ENTERED.split(' ').any(|it| it == name)
}
