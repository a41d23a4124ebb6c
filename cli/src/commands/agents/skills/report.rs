//! `annals skills list`, `show` and `check`.

use std::path::Path;

use annals_agents::{
    Library,
    skills::{Skill, SkillStatus, Skills, WARNING_TOKENS},
};
use annals_app::{
    App, format,
    library::{self, ListedSkill, SkillDetail, Uses, skill_status},
};
use chrono::Utc;

use crate::{
    commands::agents::check::print_check,
    context::Cli,
    error::Result,
    term::{
        Column, Table,
        style::{FAINT, GOOD, ID, PLAIN, Style, WARN},
        warn,
    },
};

/// The skills are worth listing without it, as when an agent asks from inside its sandbox.
async fn uses(cli: &Cli) -> Option<Uses> {
    let read = async { library::skill_uses(&App::open(&cli.home).await?).await };
    read.await.inspect_err(|cause| warn(format_args!("uses are not shown: {cause}"))).ok()
}

fn colour(skill: &Skill) -> Style {
    match skill.status {
        SkillStatus::Ready => GOOD,
        SkillStatus::Unavailable => WARN,
        _ => FAINT,
    }
}

pub async fn list(cli: &Cli, library: &Library) -> Result {
    let (skills, uses) = (library.skills(), uses(cli).await);
    skills.faults().iter().for_each(warn);
    let listed = skills.all().iter().map(|skill| ListedSkill::new(skill.clone(), uses.as_ref()));
    let mut out = cli.output().paged();
    if cli.options.json {
        return Ok(out.json(&Vec::from_iter(listed))?);
    }
    let mut table = Table::new([
        Column::text("Skill").shrinks_to(24),
        Column::text("Source").shrinks_to(18).expendable(2),
        Column::text("Status").shrinks_to(14),
        Column::number("Tokens"),
        Column::number("Uses"),
        Column::text("Last").expendable(1),
        Column::text("Description").shrinks_to(16).expendable(0),
    ]);
    for ListedSkill { skill, uses } in listed {
        let last = uses.and_then(|uses| uses.last);
        table.row([
            (ID, skill.name.clone()),
            (PLAIN, skill.source.clone()),
            (colour(&skill), skill_status(&skill)),
            (if skill.tokens > WARNING_TOKENS { WARN } else { PLAIN }, format::count(skill.tokens)),
            (PLAIN, uses.map_or("?".into(), |uses| format::count(uses.loads))),
            (
                FAINT,
                last.map(|at| format::brief_time(at, Utc::now(), cli.home.zone))
                    .unwrap_or_default(),
            ),
            (FAINT, annals_domain::text::one_line(&skill.description, 100)),
        ]);
    }
    table.write(&mut out)?;
    Ok(out.finish()?)
}

pub async fn show(cli: &Cli, library: &Library, name: &str) -> Result {
    let detail = SkillDetail::read(library, name, uses(cli).await.as_ref())?;
    let mut out = cli.output().paged();
    if cli.options.json {
        return Ok(out.json(&detail)?);
    }
    let ListedSkill { skill, uses } = &detail.listed;
    skill.warnings.iter().for_each(warn);
    out.put(ID, &skill.name)?.put(PLAIN, "  ")?.line(colour(skill), skill_status(skill))?;
    let used = uses.map(|it| {
        format!(
            "{} in {}",
            format::counted(it.loads, "time"),
            format::counted(it.sessions, "session")
        )
    });
    let changed = if detail.modified { ", changed since" } else { "" };
    let installed = detail.installed.as_ref();
    for (label, value) in [
        ("Scope", Some(skill.scope.name().into())),
        ("Folder", skill.folder.as_ref().map(|folder| folder.display().to_string())),
        ("Tokens", Some(format!("about {}", format::count(skill.tokens)))),
        ("Used", used),
        ("From", installed.map(|it| format!("{} at {}{changed}", it.url, it.short_commit()))),
        ("Hash", installed.map(|it| it.hash.clone())),
        ("Files", Some(detail.files.join(", ")).filter(|files| !files.is_empty())),
    ] {
        if let Some(value) = value {
            out.put(FAINT, format!("{label:8}"))?.line(PLAIN, value)?;
        }
    }
    out.end_line()?;
    out.line(PLAIN, detail.text.text.trim_end())?;
    Ok(out.finish()?)
}

pub fn check(cli: &Cli, library: &Library, wanted: &[String]) -> Result {
    let known = library.skills();
    let (paths, names): (Vec<_>, Vec<_>) =
        wanted.iter().partition(|it| known.named(it).is_none() && Path::new(it).exists());
    let elsewhere = paths.iter().map(|path| Skills::at(Path::new(path)));
    let elsewhere = elsewhere.collect::<Result<Vec<_>, _>>()?;
    let (mut skills, mut faults) = (Vec::new(), Vec::new());
    for all in elsewhere.iter().chain(wanted.is_empty().then_some(&known)) {
        skills.extend(all.all());
        faults.extend(all.faults());
    }
    for name in names {
        let own = Vec::from_iter(known.faults_of(name));
        if own.is_empty() {
            library.skill(name)?;
        }
        skills.extend(known.named(name));
        faults.extend(own);
    }
    let warnings = Vec::from_iter(skills.iter().flat_map(|skill| {
        let lack = (!skill.missing.is_empty()).then(|| skill.missing.join(", "));
        let lack = lack.map(|it| format!("`{}` is hidden until this machine has {it}", skill.name));
        skill.warnings.iter().cloned().chain(lack)
    }));
    print_check(cli, (skills.len(), "skill"), &faults, &warnings)
}
