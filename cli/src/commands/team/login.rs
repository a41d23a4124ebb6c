//! `annals login` and `annals logout`.

use std::{
    fs,
    io::{self, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use annals_api::team::callback::{self, Delivery};
use annals_sync::{
    client::{self, Invitation, Login, Remote},
    wire::{Action, Callback, Device, Me},
};
use clap::Args;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::{
    context::Cli,
    error::{Error, Result},
    term::tell,
};

/// As long as a mailed link lasts.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Args)]
pub struct Arguments {
    /// The server's address, an invite, or a sign-in link; left out, the server of last time
    address: Option<String>,
    /// Your email address
    #[arg(long)]
    email: Option<String>,
    /// What teammates call you, if you are new there
    #[arg(long)]
    name: Option<String>,
    /// What to call this machine in your list of devices
    #[arg(long, value_name = "NAME")]
    device_name: Option<String>,
    /// The mail will be opened on another machine; paste its link or code here
    #[arg(long)]
    no_browser: bool,
    /// Trust the certificates in this PEM file for the server, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
}

pub async fn run(cli: &Cli, given: Arguments) -> Result {
    let earlier = annals_config::team::load(&cli.home.paths)?;
    let address = given.address.clone().or_else(|| earlier.as_ref().map(|it| it.server.clone()));
    let address = address.ok_or_else(|| {
        Error::Usage("give the server's address, or the link that you were sent".into())
    })?;
    let address = address.trim().trim_start_matches('<');
    let read = |file: &PathBuf| {
        fs::read_to_string(file)
            .map_err(|cause| Error::Failed(format!("cannot read {}: {cause}", file.display())))
    };
    let login = Login::new(&cli.home.paths, address, given.ca.as_ref().map(read).transpose()?)?;
    let device = given
        .device_name
        .clone()
        .or_else(sysinfo::System::host_name)
        .unwrap_or_else(|| "A machine".into());
    let earlier =
        earlier.filter(|it| client::origin_of(address).is_ok_and(|origin| origin == it.server));

    let invite = match Invitation::of(address) {
        Invitation::Link(_) => return welcome(cli, &login.finish(address, &device).await?).await,
        Invitation::Invite(invite) => Some(invite),
        Invitation::None => None,
    };
    if let Some(invite) =
        invite.clone().filter(|_| given.email.is_none() && client::account(&cli.home.paths).is_ok())
    {
        let remote = Remote::of(&cli.home.paths)?;
        match remote.act(&Action::Join { invite }).await {
            Err(annals_sync::Error::Refused(401, _)) => {}
            joined => {
                joined?;
                let me = remote.get("me", &()).await?;
                client::note_organisations(&cli.home.paths, &me)?;
                return welcome(cli, &me).await;
            }
        }
    }
    let email = given.email.clone().or(earlier.map(|it| it.email)).map_or_else(ask_email, Ok)?;
    let (deliveries, mut delivered) = mpsc::channel(1);
    let callback = match given.no_browser || !crate::browser::is_available() {
        true => Callback::Shown,
        false => callback::listen(cli.pages, deliveries.clone())
            .await
            .map_or(Callback::Shown, Callback::Loopback),
    };
    if let Some(code) = login.start(&email, given.name, invite, callback).await? {
        return welcome(cli, &login.finish(&code, &device).await?).await;
    }

    tell(format_args!("If {email} may sign in there, a link is on its way to it."));
    tell(match callback {
        Callback::Shown => {
            "Paste that link here, or open it anywhere and paste the code that it gives:"
        }
        _ => "Open it in a browser on this machine, or paste it here:",
    });
    std::thread::spawn(move || read_pasted(&deliveries));
    loop {
        let delivery = tokio::time::timeout(PATIENCE, delivered.recv()).await.ok().flatten();
        let (code, reply) = delivery.ok_or_else(|| {
            Error::Failed("no link or code was given in time. Run `annals login` again".into())
        })?;
        let outcome = login.finish(&code, &device).await;
        drop(reply.send(outcome.as_ref().err().map(ToString::to_string)));
        match outcome {
            Ok(me) => return welcome(cli, &me).await,
            Err(error) => tell(format_args!("That did not work: {error}")),
        }
    }
}

fn read_pasted(deliveries: &mpsc::Sender<Delivery>) {
    for line in io::stdin().lines().map_while(io::Result::ok).filter(|line| !line.trim().is_empty())
    {
        if deliveries.blocking_send((line, oneshot::channel().0)).is_err() {
            return;
        }
    }
}

fn ask_email() -> Result<String> {
    let mut email = String::new();
    if io::stdin().is_terminal() {
        tell("Your email address:");
        email = io::stdin().lines().next().and_then(io::Result::ok).unwrap_or_default();
    }
    Some(email.trim().to_owned())
        .filter(|it| !it.is_empty())
        .ok_or_else(|| Error::Usage("give your address with --email".into()))
}

async fn welcome(cli: &Cli, me: &Me) -> Result {
    let account = client::account(&cli.home.paths)?;
    let places = Vec::from_iter(
        me.organisations.iter().map(|it| format!("{} of {}", it.role.name(), it.name)),
    );
    let mut text =
        format!("Signed in to {} as {}, {}.", account.server, me.email, places.join(" and "));
    // Whoever made the link could have signed in to this account first.
    let devices: Vec<Device> = Remote::of(&cli.home.paths)?.get("devices", &()).await?;
    let others =
        Vec::from_iter(devices.iter().filter(|it| !it.is_current).map(|it| it.name.as_str()));
    if !others.is_empty() {
        text += &format!(
            "\nAlso signed in as you: {}. `annals devices revoke` ends any that is not yours.",
            others.join(", ")
        );
    }
    if !account.syncs_history
        && account.organisations.values().all(|it| it.policy.workspaces.is_empty())
    {
        text += "\nNothing leaves this machine yet. `annals sync on` syncs your own history; `annals share` shares with teammates.";
    }
    cli.say(me, text)
}

pub async fn logout(cli: &Cli) -> Result {
    let failure = client::logout(&cli.home.paths).await?;
    if let Some(error) = &failure {
        tell(format_args!(
            "warning: the server still lists this device; revoke it from another ({error})"
        ));
    }
    cli.say(
        &json!({ "revoked": failure.is_none() }),
        "Signed out. What was synced or shared stays on the server.",
    )
}
