//! Recognises a workspace on the person's other machines, where it has another path.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use annals_domain::{
    Tag, TenantId,
    team::{Policy, project_name},
};

use super::cards::{SharingPlan, resolve_links};
use crate::{
    Error, Result,
    wire::{Overview, last_part, project_tags, tag},
};

/// A folder as a person typed it, made absolute and with its links resolved.
pub(super) fn resolve(folder: &str) -> Result<String> {
    let given = Path::new(folder.trim());
    let in_home =
        given.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    let whole = std::path::absolute(in_home.as_deref().unwrap_or(given))
        .map_err(|_| Error::invalid("name a folder"))?;
    Ok(resolve_links(&whole).to_string_lossy().into())
}

/// The name of the project that `folder` is in, and the folders between the two. Outside a
/// repository, a folder is its own project.
fn place_of(folder: &str) -> (String, String) {
    let path = Path::new(folder);
    let Some(top) = path.ancestors().find(|top| annals_workspace::is_checkout(top)) else {
        return (project_name(None, folder), String::new());
    };
    let below = path.components().skip(top.components().count());
    (
        project_name(annals_workspace::origin(top).as_deref(), &top.to_string_lossy()),
        below.map(|name| format!("/{}", name.as_os_str().to_string_lossy())).collect(),
    )
}

/// The same for every clone of a repository, and for folders of one name outside repositories.
pub(super) fn workspace_tag(person: TenantId, folder: &str) -> Tag {
    let (project, below) = place_of(folder);
    tag(person, project + &below)
}

/// The tags that `folder` may have on any machine.
fn tags_of(person: TenantId, folder: &str, overview: Option<&Overview>) -> BTreeSet<Tag> {
    let (project, below) = place_of(folder);
    if !below.is_empty() {
        return [tag(person, project + &below)].into();
    }
    let mut tags = project_tags(person, &project);
    // A clone that was deleted, or is on another machine, no longer tells its remote.
    let shared = overview.into_iter().flat_map(|it| &it.cards).map(|card| &card.project);
    let namesakes = BTreeSet::from_iter(shared.filter(|name| last_part(name) == project));
    if namesakes.len() == 1 {
        tags.extend(namesakes.into_iter().map(|name| tag(person, name)));
    }
    tags
}

/// The tags that withdraw on every machine what removing the workspace `folder` withdraws here.
/// `planned` is from before the removal, and `after` is the policy without the workspace.
pub(super) fn tags_of_removal(
    folder: &str,
    planned: &SharingPlan,
    after: &Policy,
    overview: Option<&Overview>,
) -> BTreeSet<Tag> {
    let person = planned.person;
    let (staying, leaving): (Vec<_>, Vec<_>) =
        planned.admitted().partition(|(candidate, _)| after.workspace_of(candidate).is_some());
    let mut kept = BTreeSet::from_iter(staying.iter().map(|(_, project)| tag(person, project)));
    kept.extend(after.workspaces.iter().map(|folder| workspace_tag(person, folder)));

    let cards = overview.into_iter().flat_map(|it| &it.cards);
    let shared_as = HashMap::<_, _>::from_iter(cards.map(|card| (card.session, &*card.project)));
    let mut tags = tags_of(person, folder, overview);
    for (candidate, project) in leaving {
        for name in std::iter::once(project).chain(shared_as.get(&candidate.session).copied()) {
            // Part of a project may stay, and then the rest is withdrawn session by session.
            match kept.contains(&tag(person, name)) {
                true => tags.extend([tag(person, candidate.session)]),
                false => tags.extend(project_tags(person, name)),
            }
        }
    }
    &tags - &kept
}

/// The tags of the project or workspace that `given` names, if any card is of it.
pub(super) fn tags_of_shared(given: &str, overview: &Overview) -> Result<BTreeSet<Tag>> {
    let projects = BTreeSet::from_iter(overview.cards.iter().map(|card| card.project.as_str()));
    if projects.contains(given.trim()) {
        return Ok(project_tags(overview.person, given.trim()));
    }
    let folder = resolve(given)?;
    let tags = tags_of(overview.person, &folder, Some(overview));
    if overview.after_withdrawal(&tags).cards.len() == overview.cards.len() {
        return Err(Error::invalid(format!(
            "{folder} is not itself an allowed workspace, and does not name exactly one project that you share. `annals share` lists both, and `annals share session` holds one session back"
        )));
    }
    Ok(tags)
}
