//! Signing in. It runs as the owner: if the serving role could issue a link, it could be anyone.

use annals_domain::{TenantId, text};
use annals_eventstore::{
    sql::{self, Transaction},
    tenants,
};
use tokio_postgres::types::Json;
use uuid::Uuid;

use super::{TeamServer, mail};
use crate::{
    Error, Result, secret,
    wire::{Callback, CodeReceiver, LinkConfirmation, SignInRedirect, SignInRequest, TokenRequest},
};

const MAX_NAME_CHARS: usize = 80;
/// More unused links than this for one address mean that someone else is asking for them.
const MAX_OPEN_LINKS: i64 = 5;

fn spent(what: &str) -> Error {
    Error::Refused(410, format!("This {what} has expired or was already used. Ask for a new link"))
}

fn taken(email: &str) -> Error {
    Error::Refused(
        409,
        format!("{email} has an account here. Sign in to it first, and then open the invite again"),
    )
}

impl CodeReceiver {
    fn check(&self) -> Result<()> {
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        match self.challenge.len() == 43 && self.challenge.bytes().all(is_base64) {
            true => Ok(()),
            false => Err(Error::invalid("The challenge must be PKCE's, by S256")),
        }
    }
}

impl TeamServer {
    /// Mails a link, or for an invite that needs none gives a code at once. Whether an address is
    /// known shows neither in the answer nor in its timing.
    pub async fn start(
        &self,
        SignInRequest { email, name, invite, receiver }: SignInRequest,
    ) -> Result<SignInRedirect> {
        receiver.check()?;
        let (email, name) =
            (mail::address(&email)?, text::one_line(&name.unwrap_or_default(), MAX_NAME_CHARS));
        let mut client = self.owner.client().await?;
        let db = client.transaction().await?;
        let known = "select exists (select from people where email = $1),
            exists (select from people join members using (person) where email = $1),
            (select count(*) from sign_ins where email = $1 and not is_code and expires_at > now())";
        let (exists, is_member, open_links): (bool, bool, i64) =
            sql::query(&db, known, &[&email]).await?.one()?;
        let (mut invited, mut by_operator) = (None::<Uuid>, false);
        if let Some(invite) = invite {
            let usable = "select invite, created_by is null from usable_invite((select invite from invites where hash = $1), $2)";
            (invited, by_operator) =
                sql::query(&db, usable, &[&secret::hash(invite.trim()), &email]).await?.one()?;
        }

        // An invite alone never opens an account that exists, or an admin could read anyone's history.
        let is_direct = invited.is_some() && !exists && (by_operator || self.mailer.is_none());
        let mailer = match &self.mailer {
            _ if is_direct => None,
            Some(mailer) => Some(mailer.clone()),
            None if invited.is_some() => return Err(taken(&email)),
            None => return Err(Error::Refused(409,
                "This server sends no mail. Run `annals devices link` on a machine that is signed in, \
                or ask an admin for an invite".into(),
            )),
        };
        if !is_direct && (!is_member && invited.is_none() || open_links >= MAX_OPEN_LINKS) {
            return Ok(SignInRedirect { location: None });
        }
        let secret = secret::generate()?;
        let insert = "insert into sign_ins (hash, is_code, is_for_newcomer, email, name, invite, challenge, callback, expires_at)
            values ($1, $2, $2, $3, $4, $5, $6, $7::json::text, now() + interval '15 minutes')";
        let CodeReceiver { challenge, callback } = receiver;
        db.execute(
            insert,
            &[
                &secret::hash(&secret),
                &is_direct,
                &email,
                &name,
                &invited,
                &challenge,
                &Json(callback),
            ],
        )
        .await?;
        db.commit().await?;

        let Some(mailer) = mailer else {
            return Ok(SignInRedirect { location: Some(callback.location(&self.url, &secret)) });
        };
        let body = format!(
            "Open this link to sign in to Annals:\n\n{}\n\nIt works once, for 15 minutes. \
            If you did not ask for it, do not open it or pass it on.\n",
            self.link("link", &secret)
        );
        tokio::spawn(async move { mailer.send(&email, "Sign in to Annals", body).await });
        Ok(SignInRedirect { location: None })
    }

    /// Redeems a link, and returns the callback with a code.
    pub async fn confirm(
        &self,
        LinkConfirmation { link, receiver }: LinkConfirmation,
    ) -> Result<SignInRedirect> {
        receiver.check()?;
        let code = secret::generate()?;
        let update = "update sign_ins set hash = $2, is_code = true, expires_at = now() + interval '10 minutes',
                challenge = coalesce(challenge, $3), callback = coalesce(callback, $4::json::text)
            where hash = $1 and not is_code and expires_at > now() returning callback::json";
        let hashes = [link.trim(), &code].map(secret::hash);
        let rows = self
            .owner
            .write(update, &[&hashes[0], &hashes[1], &receiver.challenge, &Json(receiver.callback)])
            .await?;
        let Json::<Callback>(callback) = rows.first_value()?.ok_or_else(|| spent("link"))?;
        Ok(SignInRedirect { location: Some(callback.location(&self.url, &code)) })
    }

    /// Redeems a code, and returns a new device's token.
    pub async fn exchange(
        &self,
        TokenRequest { code, verifier, name, machine }: TokenRequest,
    ) -> Result<String> {
        let mut client = self.owner.client().await?;
        let db = client.transaction().await?;
        let take = "delete from sign_ins where hash = $1 and is_code and expires_at > now()
            returning email, name, invite, challenge, is_for_newcomer";
        let rows = sql::query(&db, take, &[&secret::hash(code.trim())]).await?;
        let (email, given_name, invite, challenge, is_for_newcomer) =
            rows.first::<(_, _, _, &str, _)>()?.ok_or_else(|| spent("code"))?;
        if challenge != secret::challenge(&verifier) {
            let refusal = "The link was asked for elsewhere. Open it in the browser, or give it to the command, that asked for it";
            return Err(Error::Refused(403, refusal.into()));
        }
        let person = person(&db, email, given_name, invite, is_for_newcomer).await?;

        let token = secret::generate()?;
        let (installation, key) =
            machine.map(|it| (it.installation, text::one_line(&it.public_key, 64))).unzip();
        let replace = "update devices set revoked_at = now() where person = $1 and installation = $2 and revoked_at is null";
        db.execute(replace, &[&person, &installation]).await?;
        let insert = "insert into devices (person, hash, name, installation, public_key, expires_at)
            values ($1, $2, $3, $4, $5, case when $4::uuid is null then now() + interval '30 days' end)";
        db.execute(
            insert,
            &[
                &person,
                &secret::hash(&token),
                &text::one_line(&name, MAX_NAME_CHARS),
                &installation,
                &key,
            ],
        )
        .await?;
        db.commit().await?;
        Ok(token)
    }
}

/// The person who has `email`. With an invite, they are created if need be and made a member.
async fn person(
    db: &Transaction<'_>,
    email: &str,
    name: &str,
    invite: Option<Uuid>,
    must_be_new: bool,
) -> Result<TenantId> {
    if let Some(invite) = invite {
        let create = "insert into people values (gen_random_uuid(), $1, coalesce(nullif($2, ''), split_part($1, '@', 1)))
            on conflict do nothing returning person";
        match sql::query(db, create, &[&email, &name]).await?.first_value()? {
            Some(person) => tenants::create(db, person).await?,
            None if must_be_new => return Err(taken(email)),
            None => {}
        }
        db.execute("select admit($1, person) from people where email = $2", &[&invite, &email])
            .await?;
    }
    let member = "select person from people p where email = $1 and exists (select from members where person = p.person)";
    let person = sql::query(db, member, &[&email]).await?.first_value()?;
    let refusal = "You belong to no organisation here. Ask an admin for an invite";
    person.ok_or_else(|| Error::Refused(403, refusal.into()))
}
