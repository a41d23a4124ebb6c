//! `annals skills list`, `show` and `check`.

use std::path::Path;

use annals_agents::{
    Library,
    skills::{Skill, SkillStatus, Skills, WARNING_TOKENS},
};
use annals_api::library::{ListedSkill, SkillDetail, Uses, standing};
use chrono::Utc;

use crate::{
    app::App,
    commands::{agents::verdict, import},
    error::{Error, Result},
    term::{
        Column, Table, format,
        style::{FAINT, GOOD, ID, PLAIN, Style, WARN},
        tell, warn,
    },
};

/// The skills are worth listing without it, as when an agent asks from inside its sandbox.
async fn uses(app: &App) -> Option<Uses> {
    let read = async {
        let database = app.open().await?;
        import::before_report(app, &database.store).await?;
        Ok::<_, Error>(annals_projections::agents::skill_uses(&database.store).await?)
    };
    match read.await {
        Err(Error::Failed(cause)) => {
            tell(format_args!("warning: uses are not shown: {cause}"));
            None
        }
        uses => uses.ok(),
    }
}

fn colour(skill: &Skill) -> Style {
    match skill.status {
        SkillStatus::Ready => GOOD,
        SkillStatus::Unavailable => WARN,
        _ => FAINT,
    }
}

pub async fn list(app: &App, library: &Library) -> Result {
    let (skills, uses) = (library.skills(), uses(app).await);
    skills.faults().iter().for_each(warn);
    let listed = skills.all().iter().map(|skill| ListedSkill::new(skill.clone(), uses.as_ref()));
    let mut out = app.output().paged();
    if app.options.json {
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
            (colour(&skill), standing(&skill)),
            (if skill.tokens > WARNING_TOKENS { WARN } else { PLAIN }, format::count(skill.tokens)),
            (PLAIN, uses.map_or("?".into(), |uses| format::count(uses.loads))),
            (
                FAINT,
                last.map(|at| format::brief_time(at, Utc::now(), app.zone)).unwrap_or_default(),
            ),
            (FAINT, annals_domain::text::one_line(&skill.description, 100)),
        ]);
    }
    table.write(&mut out)?;
    Ok(out.finish()?)
}

pub async fn show(app: &App, library: &Library, name: &str) -> Result {
    let detail = SkillDetail::read(library, name, uses(app).await.as_ref())?;
    let mut out = app.output().paged();
    if app.options.json {
        return Ok(out.json(&detail)?);
    }
    let ListedSkill { skill, uses } = &detail.listed;
    skill.warnings.iter().for_each(warn);
    out.put(ID, &skill.name)?.put(PLAIN, "  ")?.line(colour(skill), standing(skill))?;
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

pub fn check(app: &App, library: &Library, wanted: &[String]) -> Result {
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
    verdict(app, (skills.len(), "skill"), &faults, &warnings)
}
