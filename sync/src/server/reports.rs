//! The team's reports: shared sessions, usage, and search of what the caller may see.

use std::{cmp::Reverse, collections::HashSet};

use annals_domain::{OrganisationId, TenantId, Timestamp};
use annals_eventstore::sql;
use annals_projections::{
    Filter,
    calendar::{When, Zone},
    search::{self, Pattern, Query},
};
use chrono::{Datelike, Days, Months, NaiveDate, Offset, Utc};
use serde::Deserialize;
use uuid::Uuid;

use super::{Caller, caller::STATE};
use crate::{
    Error, Result,
    wire::{SharedSessions, TeamHit, TeamQuery, TeamSearch, TeamUsage, UsageGroup},
};

const USUAL_ROWS: u32 = 50;
const MAX_ROWS: u32 = 1000;
/// A longer report is by month.
const MAX_DAYS: i64 = 92;

const SUMS: &str = "coalesce(sum(sessions), 0)::bigint sessions, coalesce(sum(prompts), 0)::bigint prompts,
    coalesce(sum(tool_calls), 0)::bigint tool_calls, coalesce(sum(input), 0)::bigint input,
    coalesce(sum(output), 0)::bigint output, coalesce(sum(cache_read), 0)::bigint cache_read,
    coalesce(sum(cache_write), 0)::bigint cache_write, coalesce(sum(risky_commands), 0)::bigint risky_commands,
    coalesce(sum(cost_usd), 0) cost_usd, coalesce(bool_or(is_partial), false) is_partial";

/// Over `s`, with the organisation, people and project as `$1` to `$3`.
const SESSION_MATCHES: &str = "s.organisation = $1 and ($2::uuid[] is null or s.person = any($2))
    and ($3::text is null or lower(s.project) = lower($3) or right(lower(s.project), length($3) + 1) = '/' || lower($3))";

struct Scope {
    organisation: OrganisationId,
    people: Option<Vec<TenantId>>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    limit: usize,
}

impl Caller {
    async fn scope(&self, query: &TeamQuery) -> Result<Scope> {
        let organisation = self.me.organisation(query.organisation.as_deref())?.organisation;
        let bounds = |when: &Option<String>| {
            let when =
                when.as_deref().map(str::parse::<When>).transpose().map_err(Error::invalid)?;
            Ok::<_, Error>(when.map(|when| when.bounds(Zone::Fixed(Utc.fix()), Utc::now())))
        };
        let mut people = None;
        if let Some(name) = &query.person {
            let named = "select person from people where lower($1) in (email, lower(name))";
            people = Some(self.store.query(named, &[&name.trim()]).await?.column()?);
        }
        let (since, until) =
            (bounds(&query.since)?.map(|it| it.0), bounds(&query.until)?.map(|it| it.1));
        let limit = query
            .limit
            .map_or(USUAL_ROWS, |limit| if limit == 0 { MAX_ROWS } else { limit.min(MAX_ROWS) });
        Ok(Scope { organisation, people, since, until, limit: limit as usize })
    }

    /// The sessions that are shared with an organisation.
    pub async fn shared_sessions(&self, query: &TeamQuery) -> Result<SharedSessions> {
        let Scope { organisation, people, since, until, limit } = self.scope(query).await?;
        // A machine that was switched off never says that its session has ended.
        let text = format!(
            "select s.person as owner, (select name from people where person = s.person) owner_name, session, access, agent,
                title, project, branch, models, steps, started_at, updated_at,
                case when status = 'running' and updated_at < now() - interval '10 minutes' then 'idle' else status end status,
                (select to_json(f) from (select {SUMS} from jsonb_populate_recordset(null::shared_totals, days)) f) figures,
                g.state as grant, case when g.state = 'granted' then g.replay end replay
            from (select * from shared_sessions s where {SESSION_MATCHES}
                    and ($4::text is null or strpos(lower(array_to_string(models, ' ')), lower($4)) > 0)
                    and ($5::timestamptz is null or updated_at >= $5) and ($6::timestamptz is null or started_at < $6)
                    and ($7::text is null or starts_with(session::text, lower($7)))
                    and ($8::text is null or strpos(lower(concat_ws(' ', title, project, branch)), lower($8)) > 0)
                order by updated_at desc, session desc limit $9 offset $10) s
            left join lateral (
                select {STATE} state, replay from grants g
                where (g.owner, g.session, g.organisation, g.reader) = (s.person, s.session, $1, $11)
                order by {STATE} <> 'granted', created_at desc limit 1) g on true
            order by updated_at desc, session desc"
        );
        let (one_more, skip) = (limit as i64 + 1, i64::from(query.skip.unwrap_or(0)));
        let TeamQuery { project, model, session, q, .. } = query;
        let values: sql::Values = &[
            &organisation,
            &people,
            project,
            model,
            &since,
            &until,
            session,
            q,
            &one_more,
            &skip,
            &self.me.person,
        ];
        let mut items = self.rows(&text, values).await?;
        let more = items.len() > limit;
        items.truncate(limit);
        Ok(SharedSessions { items, more })
    }

    /// What an organisation's shared sessions used.
    pub async fn team_usage(&self, query: &TeamQuery) -> Result<TeamUsage> {
        #[derive(Deserialize)]
        struct Row {
            dimension: String,
            #[serde(flatten)]
            share: UsageGroup,
        }
        let Scope { organisation, people, since, until, .. } = self.scope(query).await?;
        let first = since.map_or(NaiveDate::default(), |since| since.date_naive());
        let today = Utc::now().date_naive();
        let end = until
            .map(|until| (until - chrono::TimeDelta::nanoseconds(1)).date_naive() + Days::new(1));
        let is_by_day = (end.unwrap_or(today) - first).num_days() <= MAX_DAYS;
        let end = end.unwrap_or(today + Months::new(12 * 100));
        // Whole months come from their own rows, and only the days at either end from theirs.
        let month_of = |day: NaiveDate| day.with_day(1).unwrap_or(day);
        let (months_from, months_to) = match is_by_day {
            true => (end, end),
            false => (month_of(first - Days::new(1)) + Months::new(1), month_of(end)),
        };
        let part = |span: &str| {
            format!(
                "select * from shared_totals s where {SESSION_MATCHES} and ($4::text is null or strpos(lower(model), lower($4)) > 0) and {span}"
            )
        };
        let text = format!(
            "select dimension, coalesce(p.email, key) as key, coalesce(p.name, key) as label, sessions, prompts,
                tool_calls, input, output, cache_read, cache_write, risky_commands, cost_usd, is_partial from (
                select dimension, key, {SUMS} from (
                    select person, project, model, moment, {SUMS} from (
                        select *, case when $9 then period else period - (extract(day from period)::integer - 1) end moment
                        from ({} union all {} union all {}) parts) rows
                    group by grouping sets ((person, project, model), (moment))) cells,
                lateral (values ('people', person::text), ('projects', project), ('models', model),
                    ('periods', to_char(moment, case when $9 then 'YYYY-MM-DD' else 'YYYY-MM' end)),
                    ('totals', case when moment is not null then '' end)) keys (dimension, key)
                where key is not null group by 1, 2) f
            left join people p on p.person = case dimension when 'people' then key::uuid end
            order by case dimension when 'periods' then f.key end, cost_usd desc, input + output desc, f.key",
            part("not is_month and period >= $5 and period < $6"),
            part("is_month and period >= $6 and period < $7"),
            part("not is_month and period >= $7 and period < $8"),
        );
        let values: sql::Values = &[
            &organisation,
            &people,
            &query.project,
            &query.model,
            &first,
            &months_from,
            &months_to,
            &end,
            &is_by_day,
        ];
        let mut usage = TeamUsage::default();
        for Row { dimension, share } in self.rows(&text, values).await? {
            match dimension.as_str() {
                "people" => usage.people.push(share),
                "projects" => usage.projects.push(share),
                "models" => usage.models.push(share),
                "periods" => usage.periods.push(share),
                _ => usage.totals = share.figures,
            }
        }
        Ok(usage)
    }

    /// Searches the cards, and every replay that was granted to the caller. A replay in which
    /// something is found counts as viewed.
    pub async fn team_search(&self, query: &TeamQuery) -> Result<TeamSearch> {
        let Scope { organisation, people, since, until, limit } = self.scope(query).await?;
        let search = Query {
            pattern: Pattern::new(query.q.as_deref().unwrap_or_default(), false, false)
                .map_err(Error::invalid)?,
            scopes: Vec::new(),
            filter: Filter { since, until, model: query.model.clone(), ..Filter::default() },
            context_lines: 0,
            limit: Some(limit),
            after: None,
            reveal: false,
        };
        let SharedSessions { items: sessions, mut more } = self.shared_sessions(query).await?;
        let passing = format!(
            "select g.id from grants g join shared_sessions s on (s.organisation, s.person, s.session) = (g.organisation, g.owner, g.session)
            where g.reader = $4 and {SESSION_MATCHES}"
        );
        let values: sql::Values = &[&organisation, &people, &query.project, &self.me.person];
        let passing = self.store.query(&passing, values).await?;
        let passing = HashSet::<Uuid>::from_iter(passing.column::<Uuid>()?);
        let mut hits = Vec::new();
        for grant in self.grants().await? {
            let Some(copy) = grant.copy.filter(|_| passing.contains(&grant.id)) else { continue };
            let found = search::search(&self.store.of(copy), &search).await?;
            if !found.hits.is_empty() {
                self.view(&grant).await?;
            }
            more |= found.more;
            hits.extend(found.with_sessions().map(|(hit, session)| TeamHit {
                owner_name: grant.owner_name.clone(),
                title: session.title.clone(),
                replay: hit.session,
                step: hit.step,
                at: hit.at,
                snippet: hit.excerpt.snippet.clone(),
                matched: hit.excerpt.matched.clone(),
            }));
        }
        hits.sort_by_key(|hit| Reverse(hit.at));
        more |= hits.len() > limit;
        hits.truncate(limit);
        Ok(TeamSearch { sessions, hits, more })
    }
}
