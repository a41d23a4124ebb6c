//! `annals keys`. A key is never an argument, where other programs could read it.

use annals_agents::{PROVIDERS, check_base_url};
use annals_app::environment;
use annals_config::agents::{Account, Keys, is_name};
use clap::builder::PossibleValuesParser;
use serde::Serialize;

use super::keyboard::{self, Keyboard};
use crate::{
    context::Cli,
    error::{Error, Result},
    term::{
        Column, Table,
        style::{FAINT, ID, PLAIN},
        tell,
    },
};

const MAX_KEY_BYTES: usize = 4096;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show the stored accounts and the keys in the environment, without the keys themselves
    List,
    /// Store a key, which is asked for or read from standard input
    Add {
        /// Whose key it is
        #[arg(value_parser = PossibleValuesParser::new(PROVIDERS.map(|it| it.name)), ignore_case = true)]
        provider: String,
        /// The account's name, for `run --account`. The one named after its provider is the default
        #[arg(long)]
        name: Option<String>,
        /// The address to use in place of the provider's own
        #[arg(long, value_name = "URL")]
        base_url: Option<String>,
    },
    /// Remove a stored account
    Remove {
        /// Its name
        name: String,
    },
}

#[derive(Serialize)]
struct ListedKey {
    name: String,
    provider: String,
    /// `file` or `environment`.
    source: &'static str,
    /// The end of a key that is long enough to spare it.
    hint: String,
    base_url: Option<String>,
}

pub async fn run(cli: &Cli, command: Option<Command>) -> Result {
    let keys = Keys(&cli.home.paths);
    let done = match command.unwrap_or(Command::List) {
        Command::List => None,
        Command::Add { provider, name, base_url } => {
            super::refuse_agents("change keys")?;
            let provider = provider.to_lowercase();
            let name = name.unwrap_or_else(|| provider.clone()).trim().to_lowercase();
            if !is_name(&name) {
                return Err(Error::Usage(
                    "name the account with letters, digits, `-`, `_` and `.`".into(),
                ));
            }
            base_url.as_deref().map(check_base_url).transpose()?;
            let existed =
                keys.set(&name, Some(Account { provider, key: read_key().await?, base_url }))?;
            let verb = if existed { "Replaced" } else { "Stored" };
            Some(format!("{verb} the account `{name}` in {}.", keys.file().display()))
        }
        Command::Remove { name } => {
            super::refuse_agents("change keys")?;
            let name = name.trim().to_lowercase();
            if !keys.set(&name, None)? {
                return Err(Error::Failed(
                    "there is no such account. `annals keys list` shows them".into(),
                ));
            }
            Some(format!("Removed the account `{name}`."))
        }
    };
    let (mut out, listed) = (cli.output(), list(&keys)?);
    match done {
        _ if cli.options.json => return Ok(out.json(&listed)?),
        Some(done) => out.line(PLAIN, done)?,
        None if listed.is_empty() => tell(
            "No keys, so each agent uses its own login. `annals keys add PROVIDER` stores one.",
        ),
        None => {
            let mut table =
                Table::new(["Name", "Provider", "From", "Key", "Base URL"].map(Column::text));
            for ListedKey { name, provider, source, hint, base_url } in listed {
                table.row([
                    (ID, name),
                    (PLAIN, provider),
                    (PLAIN, source.into()),
                    (FAINT, hint),
                    (PLAIN, base_url.unwrap_or_default()),
                ]);
            }
            table.write(&mut out)?;
        }
    }
    Ok(out.finish()?)
}

async fn read_key() -> Result<String> {
    let key = match keyboard::is_there() {
        true => Keyboard::default().ask_secretly("Key (not shown): ").await.unwrap_or_default(),
        false => keyboard::piped()?,
    };
    if key.is_empty()
        || key.len() > MAX_KEY_BYTES
        || !key.bytes().all(|byte| byte.is_ascii_graphic())
    {
        return Err(Error::Usage(
            "nothing was stored: give the key alone, as one word, on standard input".into(),
        ));
    }
    Ok(key)
}

fn list(keys: &Keys) -> Result<Vec<ListedKey>> {
    let hint = |key: &str| {
        format!(
            "••••{}",
            key.get(key.len().saturating_sub(4)..).filter(|_| key.len() >= 20).unwrap_or_default()
        )
    };
    let stored = keys.load()?.into_iter().map(|(name, Account { provider, key, base_url })| {
        ListedKey { name, provider, source: "file", hint: hint(&key), base_url }
    });
    let environment = environment();
    let inherited = PROVIDERS.iter().filter_map(|provider| {
        let (name, key) = provider.in_environment(&environment)?;
        Some(ListedKey {
            name: name.into(),
            provider: provider.name.into(),
            source: "environment",
            hint: hint(key),
            base_url: None,
        })
    });
    Ok(stored.chain(inherited).collect())
}
