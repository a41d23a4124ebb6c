//! The operator's commands. They need no sign-in, since the operator holds the database anyway.

use annals_domain::{OrganisationId, TenantId, text};
use annals_eventstore::{sql, verify, verify::Seal};
use serde::Serialize;

use super::{TeamServer, mail};
use crate::{Error, Result, secret};

/// Something on the server that is not as it was written.
#[derive(Debug, Serialize)]
pub struct IntegrityFault {
    /// A person's address, or an organisation's name.
    pub whose: String,
    /// What is wrong.
    pub reason: String,
}

impl TeamServer {
    /// A link that makes whoever opens it an owner of the organisation `name`, which is created if
    /// it is new.
    pub async fn owner_link(&self, name: &str) -> Result<String> {
        let (name, invite) = (text::one_line(name, 80), secret::generate()?);
        if name.is_empty() {
            return Err(Error::invalid("an organisation needs a name"));
        }
        let mut client = self.owner.client().await?;
        let db = client.transaction().await?;
        let create = "insert into organisations (name) values ($1) on conflict do nothing returning organisation";
        if let Some(made) =
            sql::query(&db, create, &[&name]).await?.first_value::<OrganisationId>()?
        {
            let note = "select note_event($1, 'organisation_created', null, null, '{}')";
            db.execute(note, &[&made]).await?;
        }
        let add = "select add_invite(organisation, null, $2, 'owner', null, 1, 24) from organisations where lower(name) = lower($1)";
        db.execute(add, &[&name, &secret::hash(&invite)]).await?;
        db.commit().await?;
        Ok(self.link("invite", &invite))
    }

    /// Notes where the server is, for the links that its other commands print.
    pub async fn note_url(&self) -> Result<()> {
        let upsert = "insert into server_settings values ('url', $1) on conflict (name) do update set value = $1";
        self.owner.write(upsert, &[&self.url]).await?;
        Ok(())
    }

    /// What was last noted.
    pub async fn last_url(&self) -> Result<Option<String>> {
        let query = "select value from server_settings where name = 'url'";
        Ok(self.owner.query(query, &[]).await?.first_value()?)
    }

    /// Until someone has signed in, a link for the first owner.
    pub async fn first_link(&self, organisation: &str) -> Result<Option<String>> {
        let rows = self.owner.query("select from members limit 1", &[]).await?;
        Ok(if rows.is_empty() { Some(self.owner_link(organisation).await?) } else { None })
    }

    /// A link that signs `email` in, for someone who has lost all their devices. With an
    /// `organisation`, it also makes them a member of that again.
    pub async fn sign_in_link(&self, email: &str, organisation: Option<&str>) -> Result<String> {
        let (person, link) = (self.person(email).await?, secret::generate()?);
        let insert = "insert into sign_ins (hash, is_code, email, invite, expires_at)
            select $2, false, email, (select add_invite(organisation, null, sha256($2), 'member', email, 1, 24)
                from organisations where lower(name) = lower($3)), now() + interval '1 day'
            from people p where person = $1 and case when $3::text is null then exists (select from members where person = p.person)
                else exists (select from organisations where lower(name) = lower($3)) end
            returning true";
        match self.owner.write(insert, &[&person, &secret::hash(&link), &organisation]).await?.len()
        {
            0 => Err(Error::invalid(
                "they belong to no organisation. Name one that exists with --organisation",
            )),
            _ => Ok(self.link("link", &link)),
        }
    }

    /// Removes the synced history of `email`.
    pub async fn erase(&self, email: &str) -> Result<()> {
        self.erase_history(self.person(email).await?).await
    }

    /// Checks every person's log, also against their machines' seals, and every organisation's.
    /// Returns the number of logs too.
    pub async fn verify(&self) -> Result<(usize, Vec<IntegrityFault>)> {
        let db = self.owner.client().await?;
        let chains = "select name, head <> (select count(*) from organisation_events e where e.organisation = o.organisation)
            or exists (select from (
                select e, lag(link, 1, '') over (order by position) previous from organisation_events e
                where e.organisation = o.organisation) chain
                where event_link(previous, e) <> (e).link or (e).position = o.head and (e).link <> o.link)
            from organisations o";
        let organisations = sql::query(&db, chains, &[]).await?;
        let seals = "select person, email,
                array(select distinct on (installation) seal from seals s where s.person = p.person and fault is null
                    order by installation, received_at desc),
                array(select distinct 'on ' || received_at::date || ' a machine was found rewritten: ' || fault
                    from seals s where s.person = p.person and fault is not null)
            from people p";
        let people = sql::query(&db, seals, &[]).await?;
        drop(db);

        let broken = organisations.all()?.into_iter().filter(|(_, is_broken)| *is_broken);
        let mut findings = Vec::from_iter(
            broken.map(|(whose, _)| IntegrityFault { whose, reason: "its log was changed".into() }),
        );
        for (person, email, kept, rewrites) in people.all::<(_, &str, Vec<&str>, Vec<String>)>()? {
            let seals = Vec::from_iter(kept.iter().flat_map(|json| Seal::parse(json)));
            let faults = verify::log_against(&self.owner.of(person), &seals).await?.faults;
            let reasons = faults
                .into_iter()
                .map(|fault| fault.reason)
                .chain((seals.len() < kept.len()).then(|| "a kept seal cannot be read".into()))
                .chain(rewrites);
            findings.extend(reasons.map(|reason| IntegrityFault { whose: email.into(), reason }));
        }
        Ok((organisations.len() + people.len(), findings))
    }

    async fn person(&self, email: &str) -> Result<TenantId> {
        let query = "select person from people where email = $1";
        let rows = self.owner.query(query, &[&mail::address(email)?]).await?;
        let refusal = format!("{email} has no account here. An admin can invite them");
        rows.first_value()?.ok_or(Error::Refused(404, refusal))
    }
}
