//! Signing in to a remote server with OAuth, and keeping its tokens.

use std::{fs, io, net::Ipv4Addr, path::PathBuf, time::Duration};

use annals_config::jsonc;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::{
    config::{McpServerConfig, OAuthClient},
    connection::{Fault, unless_unreachable},
    setup::McpSetup,
};
use crate::{
    error::{Error, Result},
    util::{http, off_thread},
};

const PATIENCE: Duration = Duration::from_secs(10 * 60);
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const CALLBACK: &str = "/callback";

impl McpSetup {
    /// Signs in to the server `name`. `show` is given the address that the user must open.
    pub async fn login(&self, name: &str, show: impl FnOnce(&str)) -> Result<()> {
        let (url, client) = self.remote(name)?;
        let signing_in = tokio::time::timeout(PATIENCE, self.sign_in(&url, client, show)).await;
        signing_in
            .unwrap_or_else(|_| Err("the browser did not come back in time".into()))
            .map_err(|fault| Error::Refused(format!("signing in to {name} failed: {fault}")))
    }

    /// Deletes the tokens for the server `name`, and says whether there were any.
    pub async fn logout(&self, name: &str) -> Result<bool> {
        let file = self.token_file(&self.remote(name)?.0);
        let was_there = file.0.exists();
        file.clear().await.map_err(|fault| Error::Refused(fault.to_string()))?;
        Ok(was_there)
    }

    /// What gives and renews the token for `url`, if the user has signed in to it.
    pub(super) async fn stored_login(
        &self,
        url: &Url,
    ) -> Result<Option<AuthorizationManager>, Fault> {
        if !self.token_file(url).0.exists() {
            return Ok(None);
        }
        let mut manager = self.manager(url).await?;
        Ok(manager.initialize_from_store().await?.then_some(manager))
    }

    fn remote(&self, name: &str) -> Result<(Url, OAuthClient)> {
        let McpServerConfig::Http { url, oauth, .. } = self.server(name)? else {
            let why =
                format!("{name} is a program on this machine, so there is nothing to sign in to");
            return Err(Error::Invalid(why));
        };
        Ok((http::reachable(&url, self.is_offline).map_err(Error::Refused)?, oauth))
    }

    /// It is named after the address, so that a token never goes to another server of the same name.
    fn token_file(&self, url: &Url) -> TokenFile {
        let name = format!("{:.32}.json", blake3::hash(url.as_str().as_bytes()).to_hex().as_str());
        TokenFile(self.paths.home().join("mcp-tokens").join(name))
    }

    async fn manager(&self, url: &Url) -> Result<AuthorizationManager, Fault> {
        let mut manager = AuthorizationManager::new_allowing_private_addresses(url.clone()).await?;
        manager.set_credential_store(self.token_file(url));
        if self.is_offline {
            let metadata = manager.resolve_metadata().await?.metadata;
            http::reachable(&metadata.token_endpoint, true)?;
            manager.set_metadata(metadata);
        }
        Ok(manager)
    }

    async fn sign_in(
        &self,
        url: &Url,
        client: OAuthClient,
        show: impl FnOnce(&str),
    ) -> Result<(), Fault> {
        if let Err(error) = http::client(url)?.head(url.clone()).send().await {
            unless_unreachable(&error)?;
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, client.callback_port)).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let mut request = AuthorizationRequest::new(format!("{origin}{CALLBACK}"))
            .with_client_name("Annals")
            .with_initial_scope_selection();
        request.client_id = client.id;
        let mut manager = self.manager(url).await?;
        manager.set_metadata(manager.resolve_metadata().await?.metadata);
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, it)| it)?;
        let address = http::reachable(session.get_authorization_url(), self.is_offline)?;
        let state = |url: &Url| {
            url.query_pairs().find(|(name, _)| name == "state").map(|it| it.1.into_owned())
        };
        show(address.as_str());

        // A browser opens connections that it never uses, and any page can send it here.
        let mut visits = JoinSet::new();
        let (mut browser, callback) = loop {
            tokio::select! {
                accepted = listener.accept() => drop(visits.spawn(requested_path(accepted?.0))),
                Some(Ok(Ok((browser, path)))) = visits.join_next() => {
                    match Url::parse(&format!("{origin}{path}")) {
                        Ok(url) if url.path() == CALLBACK && state(&url) == state(&address) => break (browser, url),
                        _ => {}
                    }
                }
            }
        };
        let outcome: Result<(), Fault> = match callback
            .query_pairs()
            .find(|(name, _)| name == "error")
        {
            Some((_, error)) => Err(format!("the server answered `{error}`").into()),
            None => {
                session.handle_callback_url(callback.as_str()).await.map(drop).map_err(Into::into)
            }
        };
        let said = if outcome.is_ok() {
            "Signed in. You can close this tab."
        } else {
            "Not signed in. The terminal says why."
        };
        let page = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{said}",
            said.len()
        );
        _ = browser.write_all(page.as_bytes()).await;
        outcome
    }
}

async fn requested_path(mut browser: TcpStream) -> io::Result<(TcpStream, String)> {
    let mut lines = BufReader::new((&mut browser).take(MAX_REQUEST_BYTES)).lines();
    let first = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let path = first.split(' ').nth(1).filter(|it| it.starts_with('/')).unwrap_or("/").into();
    Ok((browser, path))
}

/// The tokens for one server, in a file that only its owner can read.
struct TokenFile(PathBuf);

impl TokenFile {
    fn fault(&self, cause: impl std::fmt::Display) -> AuthError {
        AuthError::CredentialStoreError(format!("{}: {cause}", self.0.display()))
    }
}

#[async_trait::async_trait]
impl CredentialStore for TokenFile {
    /// A damaged file is as good as none: signing in again replaces it.
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(serde_json::from_str(&jsonc::read(&self.0).map_err(|it| self.fault(it))?).ok())
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let json = serde_json::to_string(&credentials).map_err(|it| self.fault(it))?;
        jsonc::publish(&self.0, &json, 0o600).map_err(|it| self.fault(it))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        match fs::remove_file(&self.0) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(self.fault(cause)),
            _ => Ok(()),
        }
    }

    /// A refresh token may work only once, so two runs must not both use it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let file = self.0.clone();
        let lock = off_thread(move || jsonc::lock(&file)).await.map_err(|it| self.fault(it))?;
        Ok(Some(CredentialRefreshGuard::new(lock.map_err(|it| self.fault(it))?)))
    }
}
