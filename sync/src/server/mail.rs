//! Sends links by SMTP.

use std::time::Duration;

use annals_config::is_loopback;
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Mailbox, header::ContentType},
};

use crate::{Error, Result};

const MAX_WAIT: Duration = Duration::from_secs(20);

/// A mail server.
#[derive(Clone)]
pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

impl Mailer {
    /// `url` is `smtps://USER:PASSWORD@HOST`, or `smtp://…?tls=required` for STARTTLS.
    pub fn new(url: &str, from: &str) -> Result<Self> {
        // No message quotes the URL, which holds a password.
        let wrong = |what: &str| {
            Error::invalid(format!(
                "the SMTP URL {what}. Give smtps://USER:PASSWORD@HOST, or smtp://USER:PASSWORD@HOST:587?tls=required"
            ))
        };
        let parsed = reqwest::Url::parse(url).map_err(|_| wrong("cannot be read"))?;
        let is_encrypted = parsed.scheme() == "smtps"
            || parsed.query_pairs().any(|pair| pair.0 == "tls" && pair.1 == "required");
        if !is_encrypted && !is_loopback(&parsed) {
            return Err(wrong("would send sign-in links unencrypted"));
        }
        let builder = AsyncSmtpTransport::<Tokio1Executor>::from_url(url)
            .map_err(|_| wrong("cannot be used"))?;
        let from = from
            .parse()
            .map_err(|_| Error::invalid(format!("`{from}` is no address to send mail from")))?;
        Ok(Self { transport: builder.timeout(Some(MAX_WAIT)).build(), from })
    }

    /// Says whether the mail server took it, and logs why not.
    pub(super) async fn send(&self, to: &str, subject: &str, body: String) -> bool {
        let sent = async {
            let message =
                Message::builder().from(self.from.clone()).to(to.parse()?).subject(subject);
            let message = message.message_id(None).header(ContentType::TEXT_PLAIN).body(body)?;
            tokio::time::timeout(MAX_WAIT, self.transport.send(message)).await??;
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(())
        };
        sent.await.inspect_err(|cause| tracing::error!(%cause, "a mail was not sent")).is_ok()
    }
}

/// The form in which an address is stored.
pub(super) fn address(given: &str) -> Result<String> {
    let address = given.trim().to_lowercase();
    match address.len() <= 254 && address.parse::<lettre::Address>().is_ok() {
        true => Ok(address),
        false => {
            Err(Error::invalid("That is not an email address. Give one such as ada@example.com"))
        }
    }
}
