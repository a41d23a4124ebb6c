//! A question that waits for the person.

use annals_agents::{Question, QuestionKind};
use annals_app::{App, questions::Asked};
use annals_domain::text;
use maud::{Markup, html};

use crate::{layout::icon, render};

/// `is_worker` says that it is not the page's own session that asks.
pub(crate) fn question(app: &App, asked: &Asked, is_worker: bool) -> Markup {
    let Question { id, subject, reasons, details } = &asked.question;
    let why = html! {
        @if details.shows_diff { div.details { (render::diff(reasons)) } } @else { p.faint.verbatim.details { (reasons) } }
    };
    html! {
        form.card.asked id={ "question-" (id) } data-question=(id) data-session=(asked.session) {
            h2 {
                (icon(if details.wants == QuestionKind::Permission { "alert" } else { "help" }))
                @if is_worker { a.tag href={ "/sessions/" (asked.session) } { (asked.worker.as_deref().unwrap_or("worker")) } }
                @match details.wants {
                    QuestionKind::Permission if details.tool.is_empty() => "The agent asks for permission",
                    QuestionKind::Permission => { "Allow " (details.tool) "?" },
                    QuestionKind::Reply => "The agent asks",
                    QuestionKind::Approval => "Approve this plan?",
                    QuestionKind::Secret => { "The agent asks for the secret " code { (text::safe(subject)) } },
                }
                @if let Some(until) = details.until { span.faint { "Waits until " (app.zone().local(until).format("%H:%M:%S")) } }
            }
            @match details.wants {
                _ if details.is_terminal_only => {
                    @if !subject.is_empty() { pre { (text::safe(subject)) } }
                    (why)
                    p.faint {
                        "Answer in the agent's own terminal."
                        @if details.tool.is_empty() { " To see and answer its questions here, run " code { "annals setup --hooks" } "." }
                        @if details.can_be_answered_when_away { " While you are marked as away, it waits for an answer here." }
                    }
                },
                QuestionKind::Permission => {
                    // A control or a change of direction could make one command look like another.
                    @if !subject.is_empty() { pre { (text::safe(subject)) } }
                    (why)
                    div.answers {
                        button.primary value="allow" { "Allow" }
                        button value="deny" { "Deny" }
                        @if let Some(rule) = &details.rule {
                            input.rule name="rule" type="text" value=(rule) data-presses="always" aria-label="The rule to store" title="Stored in .annals/permissions.json. End a pattern with * to cover more" autocomplete="off" spellcheck="false";
                            button value="always" { "Always allow" }
                        }
                    }
                },
                QuestionKind::Reply if !details.parts.is_empty() => {
                    p.faint.verbatim.details { (reasons) }
                    @for (index, part) in details.parts.iter().enumerate() {
                        @let list = format!("options-{id}-{index}");
                        label.field { span { (part.text) } input.part type="text" required list=(list) autocomplete="off" placeholder=(part.options.join(", ")); }
                        datalist id=(list) { @for option in &part.options { option value=(option) {} } }
                    }
                    div.answers {
                        button.primary value="reply" { "Answer" }
                        button value="deny" formnovalidate { "Skip" }
                    }
                },
                QuestionKind::Reply => {
                    p.verbatim.said { (reasons) }
                    @if !details.options.is_empty() {
                        div.answers.options { @for option in &details.options { button value="reply" data-words=(option) formnovalidate { (option) } } }
                    }
                    div.answers {
                        textarea.words rows="1" required data-presses="reply" aria-label="Your answer" placeholder="Your answer" {}
                        button.primary value="reply" { "Answer" }
                        button value="deny" formnovalidate { "Skip" }
                    }
                },
                QuestionKind::Approval => {
                    div.prose.plan tabindex="0" { (render::markdown(reasons)) }
                    div.answers {
                        button.primary value="allow" formnovalidate { "Approve" }
                        button value="deny" formnovalidate { "Reject" }
                        textarea.words rows="1" required data-presses="reply" aria-label="What to change" placeholder="What to change, or a note to go with your answer" {}
                        button value="reply" { "Request changes" }
                    }
                },
                QuestionKind::Secret => {
                    p.verbatim.said { (reasons) }
                    div.answers {
                        // With no name, it is not put in the address if the form is sent before its script has loaded.
                        input.words type="password" required data-presses="reply" aria-label="The secret" autocomplete="off" spellcheck="false";
                        button.primary value="reply" { "Provide" }
                        button value="deny" formnovalidate { "Refuse" }
                    }
                    p.faint { "It is kept in memory only. The model gets a token for it, and the record never has it." }
                },
            }
            p.problem.refusal role="alert" {}
        }
    }
}
