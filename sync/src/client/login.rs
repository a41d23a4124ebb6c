//! Signing this machine in and out.

use annals_config::{
    Paths,
    team::{self, Account},
};

use super::{Remote, origin_of, remote_changes, sharing};
use crate::{
    Error, Result, secret,
    wire::{
        Action, Callback, CodeReceiver, LinkConfirmation, Machine, Me, SignInRedirect,
        SignInRequest, Token, TokenRequest,
    },
};

/// What a person gave to sign in with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Invitation {
    /// A server's address alone.
    None,
    /// The secret of an invite.
    Invite(String),
    /// The secret of a sign-in link.
    Link(String),
}

impl Invitation {
    /// The invitation in the fragment of `address`.
    pub fn of(address: &str) -> Self {
        match (fragment(address, "invite"), fragment(address, "link")) {
            (Some(secret), _) => Self::Invite(secret),
            (_, Some(secret)) => Self::Link(secret),
            _ => Self::None,
        }
    }
}

/// The value of `name` in the fragment. Mail programs put brackets and full stops around a link.
fn fragment(address: &str, name: &str) -> Option<String> {
    let (_, rest) = address.split_once(&format!("#{name}="))?;
    Some(rest.chars().take_while(char::is_ascii_alphanumeric).collect())
}

/// A sign-in under way.
pub struct Login {
    paths: Paths,
    remote: Remote,
    authority: Option<String>,
    verifier: String,
}

impl Login {
    /// Starts signing in to the server of `address`. `authority` is a CA certificate in PEM.
    pub fn new(paths: &Paths, address: &str, authority: Option<String>) -> Result<Self> {
        let server = origin_of(address)?;
        let earlier = team::load(paths)?;
        if let Some(other) = earlier.as_ref().filter(|it| it.token.is_some() && it.server != server)
        {
            return Err(Error::invalid(format!(
                "this machine is signed in to {}. Run `annals logout` first",
                other.server
            )));
        }
        let authority =
            authority.or(earlier.filter(|it| it.server == server).and_then(|it| it.authority));
        let remote = Remote::new(paths, &server, authority.as_deref())?;
        Ok(Self { paths: paths.clone(), remote, authority, verifier: secret::generate()? })
    }

    /// Gives a code, or none if a link is on its way by mail.
    pub async fn start(
        &self,
        email: &str,
        name: Option<String>,
        invite: Option<String>,
        callback: Callback,
    ) -> Result<Option<String>> {
        let start =
            SignInRequest { email: email.into(), name, invite, receiver: self.receiver(callback) };
        Ok(code_in(self.remote.post("/auth/v1/start", &start).await?))
    }

    /// Signs in with what was pasted or delivered: a link, a callback's address, or a bare code.
    pub async fn finish(&self, given: &str, device_name: &str) -> Result<Me> {
        let mut code = fragment(given, "code").or_else(|| fragment(given, "show"));
        if let Some(link) = fragment(given, "link") {
            let confirm = LinkConfirmation { link, receiver: self.receiver(Callback::Shown) };
            code = code_in(self.remote.post("/auth/v1/confirm", &confirm).await?);
        }
        let (installation, key) = super::identity(&self.paths)?;
        let exchange = TokenRequest {
            code: code.unwrap_or_else(|| given.trim().into()),
            verifier: self.verifier.clone(),
            name: device_name.into(),
            machine: Some(Machine { installation, public_key: key.public() }),
        };
        let Token { token } = self.remote.post("/auth/v1/token", &exchange).await?;
        let mut remote = self.remote.clone();
        remote.token.clone_from(&token);
        let me: Me = remote.get("me", &()).await?;
        team::update(&self.paths, |account| {
            // What was allowed for one person on one server is not for another.
            let same =
                account.take().filter(|it| (&it.server, it.person) == (&remote.url, me.person));
            let syncs_secrets = same.as_ref().is_some_and(|it| it.syncs_secrets);
            let (syncs_history, organisations) =
                same.map(|it| (it.syncs_history, it.organisations)).unwrap_or_default();
            *account = Some(Account {
                server: remote.url.clone(),
                authority: self.authority.clone(),
                token,
                person: me.person,
                email: me.email.clone(),
                syncs_history,
                syncs_secrets,
                organisations,
            });
        })?;
        for organisation in sharing::note_organisations(&self.paths, &me)?.organisations.into_keys()
        {
            // The machine is signed in even if this fails, and the next sync asks again.
            drop(remote_changes::catch_up(&self.paths, &remote, organisation).await);
        }
        Ok(me)
    }

    fn receiver(&self, callback: Callback) -> CodeReceiver {
        CodeReceiver { challenge: secret::challenge(&self.verifier), callback }
    }
}

fn code_in(SignInRedirect { location }: SignInRedirect) -> Option<String> {
    location?.rsplit_once('=').map(|(_, code)| code.into())
}

/// Forgets this machine's token, and says why if the server could not be told to revoke it.
pub async fn logout(paths: &Paths) -> Result<Option<Error>> {
    super::account(paths)?;
    let revoked = async {
        let remote = Remote::of(paths)?;
        let Me { device, .. } = remote.get("me", &()).await?;
        remote.act(&Action::RevokeDevice { device }).await
    };
    let failure = revoked.await.err().filter(|error| !matches!(error, Error::Refused(401, _)));
    super::change_account(paths, |account| account.token = None)?;
    Ok(failure)
}
