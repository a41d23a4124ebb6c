//! Signing in: a link leads to a code, and the code with PKCE's verifier to a token.

use annals_domain::DeviceId;
use serde::{Deserialize, Serialize};

/// Where a code is delivered. There are no other places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Callback {
    /// The server's own page, which signs the browser in.
    Web,
    /// The server's own page, which shows the code to be typed elsewhere.
    Shown,
    /// `annals login`, listening on this port of the loopback address.
    Loopback(u16),
}

impl Callback {
    /// The address at which `code` arrives, in the fragment, which no server or log sees.
    pub fn location(self, server: &str, code: &str) -> String {
        match self {
            Self::Web => format!("{server}/signin#code={code}"),
            Self::Shown => format!("{server}/signin#show={code}"),
            Self::Loopback(port) => format!("http://127.0.0.1:{port}/callback#code={code}"),
        }
    }
}

/// Who is to receive a code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CodeReceiver {
    /// PKCE's challenge, by `S256`.
    pub challenge: String,
    /// Where.
    pub callback: Callback,
}

/// Begins a sign-in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignInRequest {
    /// The person's address.
    pub email: String,
    /// What a newcomer wants to be called.
    pub name: Option<String>,
    /// An invite's secret.
    pub invite: Option<String>,
    /// Who asks.
    #[serde(flatten)]
    pub receiver: CodeReceiver,
}

/// Uses a link up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinkConfirmation {
    /// The link's secret.
    pub link: String,
    /// Who opened it. This is used only for a link that was handed over, which has no receiver yet.
    #[serde(flatten)]
    pub receiver: CodeReceiver,
}

/// Where to go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignInRedirect {
    /// The callback with its code; none if a link is on its way by mail.
    pub location: Option<String>,
}

/// Exchanges a code for a token.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TokenRequest {
    /// The code.
    pub code: String,
    /// PKCE's verifier.
    pub verifier: String,
    /// What to call the device.
    pub name: String,
    /// None for a browser, which gets the token as a cookie.
    pub machine: Option<Machine>,
}

/// A machine that records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Machine {
    /// The id under which it records.
    pub installation: DeviceId,
    /// The key with which it signs.
    pub public_key: String,
}

/// A device's token. It is given once.
#[derive(Serialize, Deserialize)]
pub struct Token {
    /// To send as `Authorization: Bearer TOKEN`.
    pub token: Option<String>,
}
