//! `annals members`.

use annals_app::format;
use annals_domain::OrganisationId;
use annals_sync::{
    client::Remote,
    wire::{Action, Invite, Me, Member, OrganisationEvent, Role, TeamQuery},
};
use clap::{Args, Subcommand};
use serde_json::json;

use super::{OrganisationOption, hours, list, pick, short};
use crate::{
    args::one_of,
    context::Cli,
    error::Result,
    term::{
        Column, Table, confirm,
        style::{FAINT, ID, PLAIN},
        tell,
    },
};

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    within: OrganisationOption,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Print an invite, and mail it if it is for one address and the server can
    Invite {
        /// The only address that may use it; left out, anyone who has the link may
        email: Option<String>,
        /// The role that it gives
        #[arg(long, default_value = "member", ignore_case = true, value_parser = one_of(&Role::ALL, Role::name))]
        role: Role,
        /// How many people may use it
        #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "email")]
        uses: i32,
        /// How long it lasts, such as 12h or 30d
        #[arg(long, value_name = "SPAN", default_value = "7d", value_parser = hours)]
        expires: i32,
    },
    /// List the invites
    Invites,
    /// Revoke an invite
    Uninvite {
        /// Its id, or the address that it is for
        invite: String,
    },
    /// Change a member's role
    Role {
        /// Their address or name
        member: String,
        /// The new role
        #[arg(ignore_case = true, value_parser = one_of(&Role::ALL, Role::name))]
        role: Role,
    },
    /// Remove a member, or yourself. Their access ends at once, and what they shared is withdrawn
    Remove {
        /// Their address or name
        member: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Show who joined, left, invited and changed roles
    Log,
}

pub async fn run(cli: &Cli, Arguments { command, within }: Arguments) -> Result {
    let (remote, query) = (Remote::of(&cli.home.paths)?, within.query());
    let me: Me = remote.get("me", &()).await?;
    let place = me.organisation(within.name())?;
    let organisation = place.organisation;
    match command {
        None => members(cli, &remote.get::<Vec<_>>("members", &query).await?),
        Some(Command::Invites) => invites(cli, &remote.get::<Vec<_>>("invites", &query).await?),
        Some(Command::Log) => log(cli, &remote.get::<Vec<_>>("events", &query).await?),
        Some(Command::Invite { email, role, uses, expires }) => {
            let made = remote
                .act(&Action::Invite { organisation, role, email, uses, hours: expires })
                .await?;
            tell(if made.mailed {
                "The invite was mailed. You can also hand it over:"
            } else {
                "Hand this over. It opens in a browser, or with `annals login`:"
            });
            cli.say(&made, made.link.as_deref().unwrap_or_default())
        }
        Some(Command::Uninvite { invite }) => {
            let mut open: Vec<Invite> = remote.get("invites", &query).await?;
            open.retain(|it| it.state == "open");
            let invite = pick(open, &invite, ("open invite", "members invites"), |it| {
                [it.invite.to_string()].into_iter().chain(it.email.clone()).collect()
            })?
            .invite;
            remote.act(&Action::RevokeInvite { organisation, invite }).await?;
            cli.say(&json!({ "invite": invite }), "Revoked the invite.")
        }
        Some(Command::Role { member, role }) => {
            let Member { person, email, .. } = find(cli, organisation, &member).await?;
            remote.act(&Action::SetRole { organisation, person, role }).await?;
            cli.say(
                &json!({ "email": email, "role": role }),
                format!("{email} is now {} of {}.", role.name(), place.name),
            )
        }
        Some(Command::Remove { member, yes }) => {
            let Member { person, email, .. } = find(cli, organisation, &member).await?;
            confirm(yes, &format!("Remove {email} from {}?", place.name), "nobody was removed")?;
            remote.act(&Action::RemoveMember { organisation, person }).await?;
            cli.say(&json!({ "email": email }), format!("Removed {email} from {}.", place.name))
        }
    }
}

pub(super) async fn find(cli: &Cli, organisation: OrganisationId, given: &str) -> Result<Member> {
    let query = TeamQuery { organisation: Some(organisation.to_string()), ..TeamQuery::default() };
    let members = Remote::of(&cli.home.paths)?.get("members", &query).await?;
    pick(members, given, ("member", "members"), |it: &Member| {
        vec![it.person.to_string(), it.email.clone(), it.name.clone()]
    })
}

fn members(cli: &Cli, members: &[Member]) -> Result {
    let mut table = Table::new([
        Column::text("name").shrinks_to(10),
        Column::text("email"),
        Column::text("role"),
        Column::text("joined").expendable(0),
    ]);
    for Member { name, email, role, joined_at, .. } in members {
        table.row([
            (PLAIN, name.clone()),
            (PLAIN, email.clone()),
            (PLAIN, role.name().into()),
            (FAINT, format::minute(*joined_at, cli.home.zone)),
        ]);
    }
    list(cli, members, &table, "")
}

fn invites(cli: &Cli, invites: &[Invite]) -> Result {
    let mut table = Table::new(["id", "state", "for", "role", "used", "until"].map(Column::text));
    for it in invites {
        table.row([
            (ID, short(it.invite)),
            (PLAIN, it.state.clone()),
            (PLAIN, it.email.clone().unwrap_or_else(|| "anyone".into())),
            (PLAIN, it.role.name().into()),
            (PLAIN, format!("{} of {}", it.uses, it.max_uses)),
            (FAINT, format::minute(it.expires_at, cli.home.zone)),
        ]);
    }
    list(
        cli,
        invites,
        &table,
        "There are no invites that you may see. Admins make them with `annals members invite`.",
    )
}

pub(super) fn log(cli: &Cli, happenings: &[OrganisationEvent]) -> Result {
    let mut table = Table::new([Column::text("when"), Column::text("what").shrinks_to(40)]);
    for it in happenings {
        let about = it.session.map(|session| {
            format!(": {} {}", short(session), it.title.as_deref().unwrap_or_default())
        });
        table.row([
            (FAINT, format::minute(it.at, cli.home.zone)),
            (PLAIN, it.describe() + about.unwrap_or_default().trim_end()),
        ]);
    }
    list(cli, happenings, &table, "Nothing has happened yet.")
}
