//! Who wrote each line of a file.

use annals_api::{RequestApp, Result, params::Params};
use annals_app::{
    Zone,
    files::{self, Blame, BlameOptions, Blamed, BlamedLine, FolderBlame},
    format::{self, short_hash},
};
use annals_domain::text;
use maud::{Markup, html};

use super::{MAX_LINES, Options, blame_address, overflow_note, replay_address, review_address};
use crate::layout::{self, Section, empty_state};

pub(super) async fn page(app: RequestApp, Params(options): Params<Options>) -> Result<Markup> {
    let position = app.status().position;
    let how = BlameOptions { reveal: options.reveals(), known_only: true };
    let result = match &options.path {
        None => empty_state(
            "Who wrote this line?",
            html! { p { "Give the absolute path of a file or a folder in a project where an agent has worked." } },
        ),
        Some(path) => match files::blame(&app, path.trim().as_ref(), how).await {
            Ok(Blamed::File(blame)) => listing(&blame, &options, app.zone()),
            Ok(Blamed::Folder(folder)) => folder_listing(&folder),
            // Beside the form, so that what was typed can be corrected.
            Err(error) => layout::problem(error),
        },
    };
    let content = html! {
        div.report.files {
            (crate::audit::tabs("/blame", &[]))
            form.toolbar action="/blame" {
                input.query name="path" type="text" value=[&options.path] placeholder="/path/to/file" aria-label="File" autofocus[options.path.is_none()] spellcheck="false";
                button { "Blame" }
            }
            (result)
        }
    };
    let title = options.path.as_deref().map_or("Blame", format::folder_name);
    Ok(layout::page(&app, Section::Files, title, position, content))
}

fn folder_listing(folder: &FolderBlame) -> Markup {
    html! {
        p.faint { (format::folder_authors(folder)) }
        div.card { table.sessions {
            tr { th { "File" } @for name in ["Lines", "By agents", "Sessions"] { th.number { (name) } } }
            @for file in folder.files.iter().take(MAX_LINES) { tr {
                td.title { a href=(blame_address(&format!("{}/{}", folder.path, file.name))) { (file.name) } }
                @for figure in [file.lines, file.agent_lines, file.sessions.len()] { td.number { (format::count(figure)) } }
            } }
        } }
        (overflow_note(folder.files.len(), "blame"))
    }
}

fn listing(blame: &Blame, options: &Options, zone: Zone) -> Markup {
    let by_agents = blame.lines.iter().filter(|line| line.session.is_some()).count();
    let shown = &blame.lines[..blame.lines.len().min(MAX_LINES)];
    html! {
        p.faint {
            "Agents wrote " (format::count(by_agents)) " of " (format::counted(blame.lines.len(), "line")) ". "
            (options.reveal_link("/blame", blame.masked))
        }
        @if !blame.commands.is_empty() {
            p.note {
                (format::unseen_changes(&blame.commands))
                @for it in &blame.commands {
                    br; a href=(replay_address(it.session, it.step, &blame.path)) { code { (text::safe(&it.command)) } }
                }
            }
        }
        div.card.blame {
            @for run in shown.chunk_by(|a, b| (a.session, a.step, &a.commit) == (b.session, b.step, &b.commit)) {
                section.by-agent[run[0].session.is_some()] {
                    (author(&run[0], run.len(), &blame.path, zone))
                    (commit(&run[0]))
                    pre.listing { @for line in run { span data-line=(line.line) { (line.text) "\n" } } }
                }
            }
        }
        (overflow_note(blame.lines.len(), "blame"))
    }
}

fn author(line: &BlamedLine, lines: usize, path: &str, zone: Zone) -> Markup {
    let Some((session, step)) = line.session.zip(line.step) else { return html! { div.author {} } };
    let prompt = line.prompt.as_deref().unwrap_or("(no prompt)");
    let at = line.at.map(|at| format::minute(at, zone));
    let about = [line.model.clone().or(line.agent.clone()), Some(format!("step {step}")), at];
    let about = Vec::from_iter(about.into_iter().flatten()).join(" · ");
    html! {
        a.author href=(replay_address(session, step, path)) title={ (prompt) "\n" (about) } {
            span { (text::one_line(prompt, 100)) }
            @if lines > 1 { span.faint { (about) } }
        }
    }
}

fn commit(line: &BlamedLine) -> Markup {
    let Some(hash) = &line.commit else { return html! { span.commit.faint {} } };
    let about = [&line.commit_subject, &line.commit_author]
        .map(|it| it.as_deref().unwrap_or_default())
        .join("\n");
    html! {
        @match line.commit_session {
            Some(session) => a.commit href={ "/sessions/" (session) "/diff" } title={ (about) "\nCommitted by an agent" } { (short_hash(hash)) },
            None => a.commit.faint href=(review_address(None, hash)) title=(about) { (short_hash(hash)) },
        }
    }
}
