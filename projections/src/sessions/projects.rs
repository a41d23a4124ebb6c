//! Projects: the repositories and other folders that sessions worked in.

use std::collections::HashMap;

use annals_domain::{Relation, SessionId, TenantId, Timestamp, pricing::PriceTable};
use annals_eventstore::{
    Result, Store,
    sql::{self, Transaction},
};

use crate::{
    Filter,
    calendar::Zone,
    filter::{SESSION_MATCHES, overlaps},
    usage::{self, Dimension, Totals},
};

const MAX_DEPTH: usize = 16;

/// A repository with its worktrees, or a folder that is in none.
#[derive(Clone, Debug)]
pub struct Project {
    /// Its folder, or only its name if no more is known.
    pub path: String,
    /// The linked worktrees that sessions began in.
    pub worktrees: Vec<String>,
    /// The agents that worked in it.
    pub agents: Vec<String>,
    /// How many sessions it has, sub-agents included.
    pub sessions: i64,
    /// Their last step.
    pub updated_at: Timestamp,
    /// What they used.
    pub totals: Totals,
}

/// The projects of the sessions that pass `filter`, the most recently active first.
pub async fn projects(
    store: &Store,
    filter: &Filter,
    prices: &PriceTable,
    zone: Zone,
) -> Result<Vec<Project>> {
    let query = format!(
        "select project, coalesce(array_agg(distinct worktree) filter (where worktree <> project), '{{}}'),
            array_agg(distinct agent), count(*), max(updated_at)
        from sessions s where {SESSION_MATCHES} and {} and project is not null
        group by project order by 5 desc, project",
        overlaps("started_at", "updated_at")
    );
    let rows = store.query(&query, &filter.values(&store.tenant(), &[])).await?;
    let used = usage::report(store, filter, &[Dimension::Project], prices, zone).await?;
    let mut totals: HashMap<_, _> =
        used.groups.into_iter().map(|group| (group.keys.concat(), group.totals)).collect();
    let project = |(path, worktrees, agents, sessions, updated_at): (String, _, _, _, _)| {
        let totals = totals.remove(&path).unwrap_or_default();
        Project { path, worktrees, agents, sessions, updated_at, totals }
    };
    Ok(rows.all()?.into_iter().map(project).collect())
}

/// The folder of every project, in no order.
pub async fn project_paths(store: &Store) -> Result<Vec<String>> {
    let query = "select distinct project from sessions where tenant = $1 and project is not null";
    store.query(query, &[&store.tenant()]).await?.column()
}

/// Where a session works.
#[derive(Clone, Default)]
pub(super) struct WorkingFolder {
    /// The folder in which it began.
    pub folder: Option<String>,
    /// That folder's repository and worktree.
    found: Option<(String, String)>,
    has_moved: bool,
}

impl WorkingFolder {
    pub fn enter(&mut self, folder: &str) {
        self.has_moved = self.folder.get_or_insert_with(|| folder.into()) != folder;
    }

    /// `label` is the ledger's, and is about the folder last entered.
    pub fn find_repository(&mut self, label: &str) {
        let found = label.split_once('\n').filter(|(repository, _)| !repository.is_empty());
        if let Some((repository, worktree)) = found.filter(|_| !self.has_moved) {
            self.found.get_or_insert((repository.into(), worktree.into()));
        }
    }

    pub fn project(&self) -> Option<&str> {
        self.found
            .as_ref()
            .map(|(repository, _)| repository)
            .or(self.folder.as_ref())
            .map(|it| &**it)
    }

    pub fn worktree(&self) -> Option<&str> {
        self.found.as_ref().map(|(_, worktree)| worktree.as_str()).filter(|it| !it.is_empty())
    }

    /// Set if the repository is known by its name alone.
    pub fn repository_name(&self) -> Option<&str> {
        self.project().filter(|name| self.found.is_some() && !name.contains(['/', '\\']))
    }
}

/// Brings up to date the projects that depend on other sessions, now that some have `changed`.
pub(super) async fn share_projects(
    db: &Transaction<'_>,
    tenant: TenantId,
    mut changed: Vec<SessionId>,
) -> Result<()> {
    // A repository known by name is the project of that name, unless there are several.
    let by_name = r"with named as materialized (
            select substring(project from '([^/\\]*)[/\\]*$') name, min(project) project
            from (select distinct project from sessions where tenant = $1 and repository_name is null
                and relation is distinct from $2) known
            group by 1 having count(*) = 1),
        placed as (
            select s.session, coalesce(named.project, s.repository_name) project
            from sessions s left join named on named.name = s.repository_name
            where s.tenant = $1 and s.repository_name is not null)
        update sessions s set project = placed.project from placed
        where s.tenant = $1 and s.session = placed.session and s.project <> placed.project
        returning s.session";
    // A sub-agent works for its parent's project, whichever folder it began in.
    let by_parent = "update sessions s set project = (select project from sessions p where p.tenant = $1 and p.session = s.parent)
        where tenant = $1 and relation = $2 and (session = any($3) or parent = any($3))
            and (select p.project is not null and p.project is distinct from s.project
                from sessions p where p.tenant = $1 and p.session = s.parent)
        returning session";
    let sub_agent = Relation::SubAgent as i16;
    let placed = sql::query(db, by_name, &[&tenant, &sub_agent]).await?;
    changed.extend(placed.column::<SessionId>()?);
    for _ in 0..MAX_DEPTH {
        changed = sql::query(db, by_parent, &[&tenant, &sub_agent, &changed]).await?.column()?;
        if changed.is_empty() {
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_folders_repository_counts() {
        let mut place = WorkingFolder::default();
        place.enter("/shop/vendor/lib");
        place.enter("/shop/src");
        place.find_repository("/shop\n/shop");
        assert_eq!((place.project(), place.worktree()), (Some("/shop/vendor/lib"), None));

        let mut place = WorkingFolder::default();
        place.enter("/trees/fix/src");
        place.find_repository("/shop\n/trees/fix");
        assert_eq!((place.project(), place.worktree()), (Some("/shop"), Some("/trees/fix")));
        assert_eq!(place.repository_name(), None);
    }
}
