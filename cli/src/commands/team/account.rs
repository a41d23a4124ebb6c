//! `annals devices`.

use annals_app::format;
use annals_sync::{
    client::Remote,
    wire::{Action, Device},
};
use clap::Subcommand;
use serde_json::{Value, json};

use super::{list, pick, short};
use crate::{
    context::Cli,
    error::Result,
    term::{
        Column, Table,
        style::{BAD, FAINT, ID, PLAIN},
        tell,
    },
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print a link that signs a browser or another machine in as you
    Link,
    /// End a device's access at once
    Revoke {
        /// Its id or name
        device: String,
    },
    /// Print the server's last seal of a machine's history, for `annals verify --seal`
    Seal {
        /// Its id or name
        device: String,
    },
}

pub async fn run(cli: &Cli, command: Option<Command>) -> Result {
    let remote = Remote::of(&cli.home.paths)?;
    let devices: Vec<Device> = remote.get("devices", &()).await?;
    let names = |it: &Device| vec![it.device.to_string(), it.name.clone()];
    match command {
        None => list(cli, &devices, &table(cli, &devices), ""),
        Some(Command::Link) => {
            let link = remote.act(&Action::LinkDevice).await?.link.unwrap_or_default();
            tell(
                "Open this in a browser, or give it to `annals login`. It works once, for 15 minutes; whoever has it is you.",
            );
            cli.say(&json!({ "link": link }), &link)
        }
        Some(Command::Revoke { device }) => {
            let Device { device, name, .. } = pick(devices, &device, ("device", "devices"), names)?;
            remote.act(&Action::RevokeDevice { device }).await?;
            cli.say(
                &json!({ "device": device }),
                format!("Revoked {name}. What it already holds stays on it, and what it shared stays until you withdraw it: see `annals share`."),
            )
        }
        Some(Command::Seal { device }) => {
            let device = pick(devices, &device, ("device", "devices"), names)?.device;
            Ok(cli
                .output()
                .json(&remote.get::<Value>(&format!("devices/{device}/seal"), &()).await?)?)
        }
    }
}

fn table(cli: &Cli, devices: &[Device]) -> Table {
    let mut table = Table::new([
        Column::text("id"),
        Column::text("name").shrinks_to(12),
        Column::text("key").expendable(0),
        Column::text("seen").expendable(1),
        Column::text("history").shrinks_to(20),
    ]);
    for it in devices {
        let sealed = it.sealed_at.map(|at| format!("sealed {}", format::minute(at, cli.home.zone)));
        table.row([
            (ID, short(it.device)),
            (PLAIN, format!("{}{}", it.name, if it.is_current { " (this one)" } else { "" })),
            (FAINT, format!("{:.16}", it.public_key.as_deref().unwrap_or("browser"))),
            (FAINT, format::minute(it.seen_at, cli.home.zone)),
            it.fault.as_ref().map_or((FAINT, sealed.unwrap_or_default()), |fault| {
                (BAD, format!("rewritten: {fault}"))
            }),
        ]);
    }
    table
}
