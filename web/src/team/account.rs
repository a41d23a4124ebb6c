//! A person's devices, and an organisation's members and invites.

use annals_api::{RequestApp, Result, params::Params};
use annals_app::{App, format};
use annals_sync::wire::{Device, Invite, Me, Member, Membership, Role, TeamQuery};
use maud::{Markup, html};
use serde_json::json;

use super::{
    super::layout::{self, Section},
    ACTIONS, Alternative, RequestCaller, action_form, chosen, confirmed_button, drop_down,
    grants::log,
    saved_drop_down, tab,
};

pub(super) async fn devices_page(app: RequestApp, caller: RequestCaller) -> Result<Markup> {
    let devices = caller.devices().await?;
    let content = html! {
        div.report.team {
            div.toolbar {
                h1 { (caller.me.name) " " span.faint { (caller.me.email) } }
                (action_form(ACTIONS, json!({"action": "link_device"}), html! { button.primary { "Sign another device in" } }))
            }
            (link_box("It works once, for 15 minutes. Open it in a browser, or on a machine run:"))
            section.card {
                h2 { "Devices" }
                @for device in &devices { (device_row(&app, device)) }
            }
            section.card.task-card {
                h2 { "Your synced history" }
                p {
                    "A machine sends its history once you run " code { "annals sync on" } " there. No teammate or admin can read it; whoever runs the server's database can. "
                    "Erasing it here leaves your machines as they are, and one that still syncs sends it again."
                }
                div { (confirmed_button(ACTIONS, json!({"action": "erase_history"}), "Erase", "Erase your history from this server?")) }
            }
        }
    };
    Ok(layout::page(&app, Section::Account, "Devices", caller.position, content))
}

/// Filled by the script with the link that an action gave.
fn link_box(advice: &str) -> Markup {
    html! { div #link.card.link-box role="status" hidden { p { span data-shows="mailed" hidden { "It was mailed. " } (advice) } pre.command data-shows="command" {} div { button type="button" data-action="copy" { "Copy the link" } } } }
}

fn device_row(app: &App, device: &Device) -> Markup {
    let when = |at| format::minute(at, app.zone());
    let (label, question) = match device.is_current {
        true => ("Sign out", "Sign this browser out?".into()),
        false if device.is_machine => (
            "Revoke",
            format!(
                "End the access of {}? What it shared stays until you withdraw it, under Team, Sharing.",
                device.name
            ),
        ),
        false => ("Revoke", format!("End the access of {}?", device.name)),
    };
    html! {
        div.entry {
            div {
                strong { (device.name) } " " span.badge { @if device.is_current { "this browser" } @else if device.is_machine { "machine" } @else { "browser" } }
                p.faint {
                    "Signed in " (when(device.created_at)) " · seen " (when(device.seen_at))
                    @if let Some(key) = &device.public_key { " · key " code title=(key) { (format!("{key:.16}")) } }
                    @if let Some(at) = device.sealed_at { " · " a href={ "/team/v1/devices/" (device.device) "/seal" } download="annals.seal.json" { "seal of " (when(at)) } }
                }
                @if let Some((fault, at)) = device.fault.as_ref().zip(device.fault_at) {
                    p.problem { strong { "Its history was rewritten. " } "On " (when(at)) ", " (fault) "." }
                }
            }
            (confirmed_button(ACTIONS, json!({"action": "revoke_device", "device": device.device}), label, &question))
        }
    }
}

pub(super) async fn members_page(
    app: RequestApp,
    caller: RequestCaller,
    Params(mut query): Params<TeamQuery>,
) -> Result<Markup> {
    let within = chosen(&caller, &mut query)?;
    let (members, invites) =
        (caller.members(within.organisation).await?, caller.invites(within.organisation).await?);
    let happenings = caller.organisation_events(within.organisation, false).await?;
    let content = html! {
        section.card {
            h2 { (format::counted(members.len(), "member")) span.about { "No role opens anyone's history" } }
            @for member in &members { (member_row(&caller.me, within, member)) }
        }
        @if within.role >= Role::Admin {
            section.card {
                h2 { "Invites" }
                div.entry { (invite_form(within)) }
                (link_box("Hand it over; it cannot be shown again. It opens in a browser, or on a machine with:"))
                @for invite in &invites { (invite_row(&app, within, invite)) }
            }
        }
        (log(&app, "Changes", &happenings))
    };
    Ok(tab(&app, &caller, within, "/team/members", content))
}

/// The roles that the caller may give, each with what is asked before it is given.
fn roles(
    within: &Membership,
    chosen: Role,
    question: impl Fn(Role) -> String,
) -> impl Iterator<Item = Alternative> {
    let offered = Role::ALL.into_iter().filter(|role| within.role.can_manage(*role));
    offered.map(move |role| Alternative {
        value: json!(role),
        label: role.name().into(),
        is_selected: role == chosen,
        question: (role != chosen).then(|| format!("{} {}", question(role), powers(role))),
    })
}

fn powers(role: Role) -> &'static str {
    match role {
        Role::Member => "A member cannot invite or remove anyone.",
        Role::Admin => "An admin can invite and remove members.",
        Role::Owner => "An owner can change anyone's role and remove anyone, you included.",
    }
}

fn member_row(
    me: &Me,
    within: &Membership,
    Member { person, name, email, role, .. }: &Member,
) -> Markup {
    let action = |action: &str| json!({"action": action, "organisation": within.organisation, "person": person});
    html! {
        div.entry {
            div { strong { (name) } " " span.faint { (email) } }
            @if within.role == Role::Owner {
                @let question = |to: Role| format!("Change {name} ({email}) from {} to {}?", role.name(), to.name());
                (action_form(ACTIONS, action("set_role"), saved_drop_down("role", &format!("Role of {name}"), roles(within, *role, question))))
            } @else {
                span.badge { (role.name()) }
            }
            @if *person == me.person {
                (confirmed_button(ACTIONS, action("remove_member"), "Leave", &format!("Leave {}? What you shared with it is withdrawn.", within.name)))
            } @else if within.role.can_manage(*role) {
                (confirmed_button(ACTIONS, action("remove_member"), "Remove", &format!("Remove {name}? Their access ends at once, and what they shared is withdrawn.")))
            }
        }
    }
}

fn invite_form(within: &Membership) -> Markup {
    action_form(
        ACTIONS,
        json!({"action": "invite", "organisation": within.organisation}),
        html! {
            input name="email" type="text" inputmode="email" placeholder="Email, or empty for anyone" aria-label="Email" autocomplete="off";
            (drop_down("role", "Role", roles(within, Role::Member, |role| format!("Invite as {}?", role.name()))))
            select name="uses" data-json aria-label="Uses, if it is for anyone" {
                @for uses in [1, 10, 100] { option value=(uses) { (format::counted(uses, "use")) } }
            }
            select name="hours" data-json aria-label="Expiry" {
                @for days in [1, 7, 30] { option value=(days * 24) selected[days == 7] { (format::counted(days, "day")) } }
            }
            button.primary { "Invite" }
        },
    )
}

fn invite_row(app: &App, within: &Membership, invite: &Invite) -> Markup {
    let revoke = json!({"action": "revoke_invite", "organisation": within.organisation, "invite": invite.invite});
    html! {
        div.entry {
            div {
                (invite.email.as_deref().unwrap_or("Anyone with the link")) " as " (invite.role.name())
                p.faint { "Used " (invite.uses) " of " (invite.max_uses) " · until " (format::minute(invite.expires_at, app.zone())) }
            }
            span.badge.running[invite.state == "open"] { (invite.state) }
            @if invite.state == "open" { (action_form(ACTIONS, revoke, html! { button { "Revoke" } })) }
        }
    }
}
