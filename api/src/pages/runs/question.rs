//! A question in the dock.

use annals_agents::{Question, State, Wants};
use annals_domain::{secrets::Masker, text};
use maud::{Markup, html};

use crate::{Server, format, pages::layout::icon, render};

/// The one that `state` waits on, if any. `is_worker` says that it is not the page's own session.
pub(super) fn question(server: &Server, masker: &Masker, state: &State, is_worker: bool) -> Markup {
    let Some(Question { id, subject, reasons, terms }) =
        state.question.clone().map(|it| format::masked_question(it, masker))
    else {
        return html! {};
    };
    html! {
        form.card.asked id={ "question-" (id) } data-question=(id) data-session=(state.session) {
            h2 {
                (icon(if terms.wants == Wants::Permission { "alert" } else { "help" }))
                @if is_worker { a.tag href={ "/sessions/" (state.session) } { (state.worker_name().unwrap_or("worker")) } }
                @match terms.wants {
                    Wants::Permission => { "Allow " (terms.tool) "?" },
                    Wants::Reply => "The agent asks",
                    Wants::Approval => "Approve this plan?",
                    Wants::Secret => { "The agent asks for the secret " code { (text::safe(&subject)) } },
                }
                @if let Some(until) = terms.until { span.faint { "Waits until " (server.zone.local(until).format("%H:%M:%S")) } }
            }
            @match terms.wants {
                Wants::Permission => {
                    // A control or a change of direction could make one command look like another.
                    @if !subject.is_empty() { pre { (text::safe(&subject)) } }
                    p.faint.verbatim { (reasons) }
                    div.answers {
                        button.primary value="allow" { "Allow" }
                        button value="deny" { "Deny" }
                        @if let Some(rule) = &terms.rule {
                            input.rule name="rule" type="text" value=(rule) data-presses="always" aria-label="The rule to store" title="Stored in .annals/permissions.json. End a pattern with * to cover more" autocomplete="off" spellcheck="false";
                            button value="always" { "Always allow" }
                        }
                    }
                },
                Wants::Reply => {
                    p.verbatim.said { (reasons) }
                    @if !terms.options.is_empty() {
                        div.answers.options { @for option in &terms.options { button value="reply" data-words=(option) formnovalidate { (option) } } }
                    }
                    div.answers {
                        textarea.words rows="1" required data-presses="reply" aria-label="Your answer" placeholder="Your answer" {}
                        button.primary value="reply" { "Answer" }
                        button value="deny" formnovalidate { "Skip" }
                    }
                },
                Wants::Approval => {
                    div.prose.plan tabindex="0" { (render::markdown(&reasons)) }
                    div.answers {
                        button.primary value="allow" formnovalidate { "Approve" }
                        button value="deny" formnovalidate { "Reject" }
                        textarea.words rows="1" required data-presses="reply" aria-label="What to change" placeholder="What to change, or a note to go with your answer" {}
                        button value="reply" { "Request changes" }
                    }
                },
                Wants::Secret => {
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
