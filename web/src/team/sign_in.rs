//! Signing in. Secrets are in the address's fragment, so the script chooses which part is shown.

use annals_api::team::RequestTeam;
use axum::http::HeaderMap;
use maud::{Markup, html};

use super::super::layout::document;
use crate::assets;

fn frame(me: Option<String>, parts: Markup) -> Markup {
    document(
        "Sign in",
        html! {
            main #main tabindex="-1" data-page="signin" data-me=[me] {
                div.empty.sign-in {
                    p.brand { img src=(assets::address("icon.svg")) alt="" width="22" height="22"; "Annals" }
                    (parts)
                    p.problem #problem role="alert" hidden {}
                    noscript { p.problem { "Signing in needs JavaScript." } }
                }
            }
            script type="module" src=(assets::address("signin.js")) {}
        },
    )
}

pub(super) async fn page(team: RequestTeam, headers: HeaderMap) -> Markup {
    let me = team.signed_in(&headers).await.map(|caller| caller.me.email);
    let email = html! { label.field { span { "Email" } input name="email" type="text" inputmode="email" autocomplete="email" required; } };
    let on_a_machine = html! { p { "To sign a machine in instead, run this there:" } pre.command data-shows="command" {} };
    frame(
        me.clone(),
        html! {
            form data-part="ask" hidden {
                h1 { "Sign in" }
                @if team.hub.can_mail() {
                    p { "You will get a link by mail. There is no password." }
                    (email) button.primary { "Mail me a link" }
                } @else {
                    p { "Run " code { "annals devices link" } " on a machine that is signed in, and open the link that it prints." }
                    p { "If you are new here, ask an admin for an invite." }
                }
            }
            form data-part="invite" hidden {
                h1 { "You are invited" }
                (email)
                label.field { span { "Name, as teammates will see it" } input name="name" type="text" autocomplete="name" maxlength="80"; }
                button.primary { "Join" }
                (on_a_machine)
            }
            form data-part="join" hidden {
                h1 { "You are invited" }
                button.primary { "Join as " (me.unwrap_or_default()) }
            }
            div data-part="mailed" hidden {
                h1 { "Check your mail" }
                p { "If that address may sign in here, a link is on its way. Open it in this browser, within 15 minutes." }
            }
            form data-part="link" hidden {
                h1 { "Sign in" }
                p { "This link works once. Go on only if you asked for it yourself." }
                button.primary { "Continue" }
            }
            div data-part="show" hidden {
                h1 { "Your code" }
                p { "Paste it into the " code { "annals login" } " that is waiting for it. Give it to nobody else." }
                pre.command data-shows="code" {}
            }
        },
    )
}

/// What `annals login` serves on loopback.
pub(crate) fn callback_page() -> Markup {
    frame(
        None,
        html! {
            div data-part="delivered" hidden { h1 { "This machine is signed in" } p { "You can close this tab." } }
        },
    )
}
