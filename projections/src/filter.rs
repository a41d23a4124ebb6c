//! The filters that every report shares.

use annals_domain::{SessionId, TenantId, Timestamp};
use tokio_postgres::types::ToSql;

/// Narrows a report. What is `None` lets everything through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// One session.
    pub session: Option<SessionId>,
    /// An agent's name.
    pub agent: Option<String>,
    /// A project's folder, a folder above it, or its last parts in any case; the same of the folder
    /// in which a session began. `=FOLDER` is exactly one project.
    pub project: Option<String>,
    /// A git branch.
    pub branch: Option<String>,
    /// Part of a model's name, in any case. `=NAME` is exact.
    pub model: Option<String>,
    /// The first instant included.
    pub since: Option<Timestamp>,
    /// The first instant left out.
    pub until: Option<Timestamp>,
}

/// The SQL condition for a filter, over `sessions s` and the first eight parameters. Each report
/// says for itself what time means, with `$7` and `$8`.
pub(crate) const SESSION_MATCHES: &str = r"s.tenant = $1
    and ($2::uuid is null or s.session = $2)
    and ($3::text is null or s.agent in ($3, 'builtin:' || $3, 'custom:' || $3))
    and ($4::text is null or $4 = '=' || coalesce(s.project, '') or (
        select bool_or(starts_with(path || '/', rtrim($4, '/') || '/')
            or lower(substring(path from '([^/\\]*)[/\\]*$')) = lower(rtrim($4, '/'))
            or right(lower(translate(rtrim(path, '/\'), '\', '/')), length($4) + 1) = '/' || lower(translate($4, '\', '/')))
        from (values (s.project), (nullif(s.folder, s.project))) paths (path) where not starts_with($4, '=')))
    and ($5::text is null or $5 = any(s.branches))
    and ($6::text is null or $6 = '=' or starts_with($6, '=') and substr($6, 2) = any(s.models)
        or strpos(lower(array_to_string(s.models, ' ')), lower($6)) > 0)";

/// Whether the span from `first` to `last` meets the filter's.
pub(crate) fn overlaps(first: &str, last: &str) -> String {
    format!(
        "($7::timestamptz is null or {last} >= $7) and ($8::timestamptz is null or {first} < $8)"
    )
}

impl Filter {
    /// The parameters of [`SESSION_MATCHES`] and [`overlaps`], and then `more`, from `$9` on.
    pub(crate) fn values<'a>(
        &'a self,
        tenant: &'a TenantId,
        more: &[&'a (dyn ToSql + Sync)],
    ) -> Vec<&'a (dyn ToSql + Sync)> {
        let Self { session, agent, project, branch, model, since, until } = self;
        let own: [&(dyn ToSql + Sync); 8] =
            [tenant, session, agent, project, branch, model, since, until];
        [&own, more].concat()
    }
}
