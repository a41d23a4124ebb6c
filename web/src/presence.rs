//! The control for setting your presence. `presence.js` fills it in.

use annals_domain::agent::Presence;
use maud::{Markup, html};

pub(super) fn control() -> Markup {
    html! {
        details.pop-up #presence {
            summary.icon-button title="Presence" aria-label="Presence" { i {} }
            form.card #whereabouts {
                @for presence in Presence::ALL {
                    label {
                        input type="radio" name="presence" value=(presence.name()) required;
                        span { @match presence {
                            Presence::Online => { b { "Online" } small { "Agents ask when a choice is yours" } },
                            Presence::Invisible => { b { "Invisible" } small { "They decide, and see the task through" } },
                            Presence::Away => { b { "Away" } small { "They put off what needs you" } },
                        } }
                    }
                }
                div.fields {
                    label.field { span { "Back at, or in" } input name="until" type="text" placeholder="17:30, or 45m" autocomplete="off" spellcheck="false"; }
                    button { "Set" }
                }
                p.faint role="status" {}
                p.problem.refusal role="alert" {}
            }
        }
    }
}
