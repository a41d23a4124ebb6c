//! Whoever presented a token, and what they may read about themselves and their organisations.
//!
//! Nothing here decides who may see what: every query runs under row-level security.

use annals_domain::{
    DeviceId, OrganisationId, Position, SessionId, StreamId, TenantId, Timestamp,
    diagnostics::{Envelope, Fleet},
    team::Choices,
};
use annals_eventstore::{Store, sql};
use serde::{Deserialize, de::DeserializeOwned};
use tokio_postgres::types::Json;
use uuid::Uuid;

use super::TeamServer;
use crate::{
    Error, Result, exchange,
    wire::{
        Device, Grant, Invite, Machine, Me, Member, OrganisationEvent, Overview, Published, Role,
        SharingChange, VerifiedCopy,
    },
};

/// The limit on a list of events or grants.
const MAX_ROWS: i64 = 1000;

/// A signed-in person, on one device.
#[derive(Clone)]
pub struct Caller {
    /// Their own log, as the serving role sees it with their token.
    pub store: Store,
    /// Who they are.
    pub me: Me,
    /// How far their log has been projected.
    pub position: Position,
    pub(super) machine: Option<Machine>,
    has_copies: bool,
}

#[derive(Deserialize)]
struct CallerRow {
    #[serde(flatten)]
    me: Me,
    position: Position,
    machine: Option<Machine>,
    has_copies: bool,
    is_news: bool,
}

/// A grant's state, now: the server notes an expiry only some moments after it has taken effect.
pub(super) const STATE: &str = "case when g.state in ('approved', 'granted') and g.expires_at <= now() then 'expired' else g.state end";

impl TeamServer {
    /// Whose token this is.
    pub async fn identify(&self, token: &str) -> Result<Caller> {
        let query = "select to_json(r) from (select p.*, d.device, seen_at < now() - interval '1 minute' is_news,
                case when installation is not null then json_build_object('installation', installation, 'public_key', public_key) end machine,
                (select json_agg(json_build_object('organisation', organisation, 'name', name, 'role', role) order by name)
                    from members join organisations using (organisation) where person = p.person) organisations,
                (select count(*) from grants where owner = p.person and state = 'requested') waiting,
                cardinality(readable_tenants()) > 1 has_copies,
                coalesce((select position from checkpoints where tenant = p.person and projection = 'sessions'), 0) as position
            from devices d, lateral (select * from people where person = d.person offset 0) p
            where d.device = (select calling_device())) r";
        let store = self.serving.with_token(token);
        let rows = store.query(query, &[]).await?;
        let refusal = "This device is not signed in: its token was revoked, or you were removed. Sign in again";
        let Json(CallerRow { me, position, machine, has_copies, is_news }) =
            rows.first_value()?.ok_or_else(|| Error::Refused(401, refusal.into()))?;
        if is_news {
            store.write("select note_seen()", &[]).await?;
        }
        Ok(Caller { store: store.of(me.person), me, position, machine, has_copies })
    }
}

impl Caller {
    pub(super) async fn rows<T: DeserializeOwned>(
        &self,
        query: &str,
        values: sql::Values<'_>,
    ) -> Result<Vec<T>> {
        super::rows(&self.store, query, values).await
    }

    /// Their devices that are signed in.
    pub async fn devices(&self) -> Result<Vec<Device>> {
        let query = "select device, name, installation is not null is_machine, device = $1 is_current, public_key,
                created_at, seen_at, f.fault, f.received_at fault_at,
                (select max(received_at) from seals s where (s.person, s.installation) = (d.person, d.installation) and fault is null) sealed_at
            from devices d left join lateral (
                select fault, received_at from seals s where (s.person, s.installation) = (d.person, d.installation)
                    and fault is not null order by received_at desc limit 1) f on true
            where person = $2 and revoked_at is null and (expires_at is null or expires_at > now()) order by created_at";
        self.rows(query, &[&self.me.device, &self.me.person]).await
    }

    /// The last valid seal of one of their machines, as `annals verify --seal` takes it.
    pub async fn seal(&self, device: Uuid) -> Result<serde_json::Value> {
        let missing = || Error::Refused(404, "The server has no seal of that device".into());
        self.last_seal(device).await?.ok_or_else(missing)
    }

    pub(super) async fn last_seal(&self, device: Uuid) -> Result<Option<serde_json::Value>> {
        let query = "select seal::json from seals join devices using (person, installation)
            where device = $1 and fault is null order by received_at desc limit 1";
        let found = self.rows::<serde_json::Value>(query, &[&device]).await?.pop();
        Ok(found.map(|mut row| row["seal"].take()))
    }

    /// An organisation's members.
    pub async fn members(&self, organisation: OrganisationId) -> Result<Vec<Member>> {
        let query =
            "select person, name, email, role, joined_at from members join people using (person)
            where organisation = $1 order by lower(name), email";
        self.rows(query, &[&organisation]).await
    }

    /// Its invites, the newest first, if the caller is an admin.
    pub async fn invites(&self, organisation: OrganisationId) -> Result<Vec<Invite>> {
        let query = "select invite, role, email, uses, max_uses, expires_at, case when uses >= max_uses then 'used'
                when revoked_at is not null then 'revoked' when expires_at <= now() then 'expired' else 'open' end state
            from invites where organisation = $1 order by created_at desc limit $2";
        self.rows(query, &[&organisation, &MAX_ROWS]).await
    }

    /// The newest events of its log: those about its members, or those about the caller's replays.
    pub async fn organisation_events(
        &self,
        organisation: OrganisationId,
        of_replays: bool,
    ) -> Result<Vec<OrganisationEvent>> {
        let query = "select position, at, kind, actor, subject, details -> 'role' as role, details -> 'session' as session,
                (select title from shared_sessions s where s.organisation = $1
                    and s.person = (details ->> 'owner')::uuid and s.session = (details ->> 'session')::uuid) title
            from organisation_events where organisation = $1 and (parties is not null) = $2
            order by position desc limit $3";
        self.rows(query, &[&organisation, &of_replays, &MAX_ROWS]).await
    }

    /// What they have shared with it, and their changes to that since the one numbered `after`.
    pub async fn published(&self, organisation: OrganisationId, after: i64) -> Result<Published> {
        #[derive(Deserialize)]
        struct Row {
            #[serde(flatten)]
            change: SharingChange,
            is_mine: bool,
        }
        let (person, installation) = (self.me.person, self.installation());
        let changes = "select number, choice, tags, coalesce(installation = $3, false) is_mine
            from sharing_changes where organisation = $1 and person = $2 and number > $4 order by number";
        // Read first, so that the choices and cards are at least as new as `heard`.
        let changes: Vec<Row> =
            self.rows(changes, &[&organisation, &person, &installation, &after]).await?;
        let cards =
            "select session, digest, access, steps, installation is not distinct from $3 is_mine
            from shared_sessions where organisation = $1 and person = $2";
        Ok(Published {
            heard: changes.last().map_or(after, |row| row.change.number),
            changes: changes.into_iter().filter(|row| !row.is_mine).map(|row| row.change).collect(),
            choices: self.choices(organisation).await?,
            cards: self.rows(cards, &[&organisation, &person, &installation]).await?,
        })
    }

    /// What they share with it from all of their machines, signed in or not.
    pub async fn overview(&self, organisation: OrganisationId) -> Result<Overview> {
        let person = self.me.person;
        let cards = "with machines as materialized (
                select distinct on (installation) installation,
                    name || case when revoked_at is null then '' else ' (signed out)' end machine
                from devices where person = $2 order by installation, created_at desc)
            select session, title, project, access, machine, workspace, installation is not distinct from $3 is_mine
            from shared_sessions join machines using (installation)
                left join card_workspaces using (organisation, person, session)
            where organisation = $1 and person = $2 order by updated_at desc, session desc";
        let mut grants = self.grants_where("organisation = $1", &[&organisation]).await?;
        grants.retain(|grant| grant.is_incoming && grant.state.is_open());
        Ok(Overview {
            person,
            choices: self.choices(organisation).await?,
            cards: self.rows(cards, &[&organisation, &person, &self.installation()]).await?,
            grants,
        })
    }

    async fn choices(&self, organisation: OrganisationId) -> Result<Choices> {
        let query =
            "select access, titles, overrides from choices where organisation = $1 and person = $2";
        Ok(self.rows(query, &[&organisation, &self.me.person]).await?.pop().unwrap_or_default())
    }

    fn installation(&self) -> Option<DeviceId> {
        self.machine.as_ref().map(|machine| machine.installation)
    }

    /// The requests and grants that they are a party to: all that are open, and the latest others.
    pub async fn grants(&self) -> Result<Vec<Grant>> {
        self.grants_where("true", &[]).await
    }

    async fn grants_where(&self, condition: &str, values: sql::Values<'_>) -> Result<Vec<Grant>> {
        let query = format!(
            "select id, organisation, owner, reader, session, note, now.state, created_at, expires_at, owner = '{me}' is_incoming,
                coalesce((select name from people where person = owner), 'a former member') owner_name,
                coalesce((select name from people where person = reader), 'a former member') reader_name,
                coalesce((select email from people where person = reader), '') reader_email,
                (select title from shared_sessions s where (s.organisation, s.person, s.session) = (g.organisation, g.owner, g.session)) title,
                live.*
            from (select *, row_number() over (order by created_at desc) recency from grants g
                    where '{me}' in (owner, reader) and {condition}) g
                cross join lateral (select {STATE} state) now
                left join lateral (select copy, replay, certificate where now.state = 'granted') live on true
            where recency <= {MAX_ROWS} or now.state in ('requested', 'approved', 'granted') order by recency",
            me = self.me.person
        );
        self.rows(&query, values).await
    }

    /// The grant by which they can read `session` or `stream`, unless that is their own.
    pub async fn grant_behind(
        &self,
        session: Option<SessionId>,
        stream: Option<StreamId>,
    ) -> Result<Option<Grant>> {
        if !self.has_copies || session.is_none() && stream.is_none() {
            return Ok(None);
        }
        let holder = "copy = (select holder from unnest(readable_tenants()) with ordinality t (holder, number)
            where exists (select from sessions where tenant = holder and session = $1)
                or exists (select from log_streams where tenant = holder and stream = $2)
            order by holder <> caller(), number limit 1)";
        Ok(self.grants_where(holder, &[&session, &stream]).await?.pop())
    }

    /// The grant whose copy this is.
    pub async fn grant_of(&self, copy: TenantId) -> Result<Grant> {
        let found = self.grants_where("copy = $1", &[&copy]).await?.pop();
        found.ok_or_else(not_granted)
    }

    /// The copy of `grant`, to read. The owner is told of the view.
    pub async fn view(&self, grant: &Grant) -> Result<Store> {
        let copy = grant.copy.ok_or_else(not_granted)?;
        let note = "select note_view(id) from grants where id = $1 and reader = $2
            and (viewed_at is null or viewed_at < now() - interval '10 minutes')";
        self.store.write(note, &[&grant.id, &self.me.person]).await?;
        Ok(self.store.of(copy))
    }

    /// Checks a copy against its owner's signature.
    pub async fn verify(&self, grant: &Grant) -> Result<VerifiedCopy> {
        exchange::verify_copy(&self.view(grant).await?, grant).await
    }

    /// Files a diagnostic snapshot with each of their organisations. A repeat changes nothing.
    pub async fn file_snapshot(&self, envelope: &Envelope) -> Result<()> {
        self.store
            .write(
                "select file_snapshot($1, $2, $3)",
                &[&envelope.install_id, &envelope.id, &Json(envelope)],
            )
            .await?;
        Ok(())
    }

    /// What the snapshots of the last 30 days add up to.
    pub async fn fleet(&self, organisation: OrganisationId) -> Result<Fleet> {
        if self.me.organisation(Some(&organisation.to_string()))?.role < Role::Admin {
            return Err(Error::Refused(403, "Only an admin sees the fleet report".into()));
        }
        let query = "select envelope, received_on::timestamptz from fleet_snapshots where organisation = $1 and received_on > current_date - 30 order by number";
        let rows = self.store.query(query, &[&organisation]).await?;
        let envelopes = rows.each().filter_map(|row| {
            let (Json(mut envelope), received): (Json<Envelope>, Timestamp) = row.one().ok()?;
            // A snapshot dated by a clock that was ahead would otherwise stay its machine's latest.
            if (envelope.snapshot.captured_at - received).num_days() > 1 {
                envelope.snapshot.captured_at = received;
            }
            Some(envelope)
        });
        Ok(Fleet::of(&Vec::from_iter(envelopes)))
    }
}

fn not_granted() -> Error {
    Error::Refused(404, "That replay is not granted to you, or the grant has ended".into())
}
