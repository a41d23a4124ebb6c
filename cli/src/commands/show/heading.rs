//! The heading above a session's steps.

use std::io;

use annals_app::{
    format::{self, counted},
    sessions::Session,
    usage::Certainty,
};
use chrono::Utc;

use crate::{
    commands::list::status_style,
    context::Cli,
    term::{
        Output,
        style::{FAINT, ID, PLAIN, STRONG, WARN},
    },
};

pub fn write(cli: &Cli, out: &mut Output, session: &Session, org: Option<&str>) -> io::Result<()> {
    let Session { totals, agent, .. } = session;
    out.line(
        STRONG,
        format!("{}{}", if session.marks.starred { "★ " } else { "" }, format::title(session)),
    )?;
    let status = session.status(Utc::now());
    out.put(ID, session.id.to_string())?
        .put(PLAIN, "  ")?
        .line(status_style(status), format::status(session, Utc::now()))?;

    let place = session
        .folder
        .iter()
        .cloned()
        .chain(session.branch.iter().map(|branch| format!("on {branch}")));
    let who = [agent.clone(), session.models.join(", "), place.collect::<Vec<_>>().join(" ")];
    out.line(
        PLAIN,
        who.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · "),
    )?;
    let (own, totals) = (totals, session.whole());
    let cost = format::cost_with_sub_agents(session).unwrap_or_else(|| format::cost(own));
    let tokens = format::with_certainty(format::count(totals.tokens.total()), totals);
    let used = match totals.certainty() {
        Certainty::Exact => {
            format!("{} · {cost}", counted(totals.tokens.total(), "token"))
        }
        Certainty::Unknown => "tokens and cost unknown".into(),
        doubt => {
            format!("{tokens} tokens · {cost} ({})", format::variant(&doubt))
        }
    };
    let figures = [counted(own.prompts, "prompt"), counted(own.tool_calls, "tool call"), used];
    out.line(PLAIN, figures.join(" · "))?;

    if let Some((parent, relation)) =
        session.parent.filter(|(id, _)| *id != annals_domain::SessionId::UNNAMED)
    {
        out.put(FAINT, format!("{} ", format::relation_label(relation)))?
            .line(ID, format::short_id(parent))?;
    }
    if let Some(org) = org {
        out.put(FAINT, "In the org ")?.line(PLAIN, org)?;
    }
    if !session.rewrites.is_empty() {
        let times = counted(session.rewrites.len(), "time");
        out.line(
            WARN,
            format!(
                "Its file was shortened or edited {times}. Every version of every step is shown."
            ),
        )?;
    }
    if session.forgotten {
        return out.line(WARN, "What was written in it is erased. Times, tools and tokens remain.");
    }
    let command = format::resume_line(session).filter(|_| !cli.home.is_demo());
    command.map_or(Ok(()), |command| out.line(FAINT, format!("Resume with: {command}")))
}
