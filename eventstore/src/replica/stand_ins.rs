//! Decides which content an event keeps, and which it reads, when other events stand in for it.
//!
//! A stand-in is a redaction or a cleaned copy. Each machine may make one for the same event, and a
//! stand-in may have its own, so they form a tree under the event that was first recorded.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    iter,
};

use annals_domain::{
    DeviceId, Fact, Position, RecordKey, SessionId, StreamId, StreamVersion, TenantId,
};

use crate::{
    Result, Store, Stream, erase, row_struct,
    sql::{self, JsonBytes, Transaction},
};

/// An event's stream and version, which name it in any log.
pub(crate) type EventName = (StreamId, StreamVersion);

pub(super) struct Node {
    pub name: EventName,
    pub position: Position,
    pub key: RecordKey,
    pub has_content: bool,
    session: SessionId,
    replaced_by: Option<Position>,
    /// Whether its stream was written into this database, and did not come by sync.
    is_local: bool,
    stands_in_for: Option<EventName>,
    is_cleaned_copy: bool,
}

row_struct! {
    struct NodeRow<'a> {
        stream: StreamId,
        version: StreamVersion,
        position: Position,
        key: RecordKey,
        has_content: bool,
        session: SessionId,
        replaced_by: Option<Position>,
        is_local: Option<bool>,
        schema: i16,
        facts: JsonBytes<'a>,
    }
}

/// Some events, with their stand-ins and the events that they stand in for.
#[derive(Default)]
pub(super) struct StandInTrees {
    nodes: HashMap<EventName, Node>,
    stand_ins: HashMap<EventName, Vec<EventName>>,
}

/// The key that all stand-ins for one event share.
pub(crate) fn stand_in_key(stream: StreamId, version: StreamVersion) -> RecordKey {
    RecordKey::derive(&["redaction", &stream.to_string(), &version.to_string()])
}

/// Those of `names` that have a stand-in, in a log that holds any cleaned copy.
pub(super) async fn with_stand_ins(
    db: &Transaction<'_>,
    tenant: TenantId,
    names: &[EventName],
) -> Result<HashSet<EventName>> {
    let by_key =
        HashMap::<_, _>::from_iter(names.iter().map(|&name| (stand_in_key(name.0, name.1), name)));
    let query = "select wanted from unnest($2::uuid[]) wanted,
            lateral (select from events where tenant = $1 and key = wanted limit 1) found
        where exists (select from streams where tenant = $1 and source = $3)";
    let source = Stream::of_cleaned_copies(DeviceId(Default::default())).source;
    let keys = Vec::from_iter(by_key.keys().copied());
    let rows = sql::query(db, query, &[&tenant, &keys, &source]).await?;
    Ok(rows.column::<RecordKey>()?.iter().filter_map(|key| by_key.get(key).copied()).collect())
}

impl StandInTrees {
    /// The trees that `names` are in, as the machine `device` sees them.
    pub async fn load(
        db: &Transaction<'_>,
        tenant: TenantId,
        device: DeviceId,
        names: &[EventName],
    ) -> Result<Self> {
        // A database outlives a device's id when it is restored into a new home.
        let query = "select e.stream, e.version, e.position, e.key, e.content is not null has_content, e.session, e.replaced_by,
                (select s.device = $5 or exists (select from files f where f.tenant = $1 and f.device = s.device)
                    from streams s where s.tenant = $1 and s.stream = e.stream) is_local,
                e.schema, e.facts
            from unnest($2::uuid[], $3::bigint[], $4::uuid[]) wanted (stream, version, key), lateral (
                select * from events where tenant = $1 and stream = wanted.stream
                    and version = wanted.version and version / 32 = wanted.version / 32
                union all select * from events where tenant = $1 and key = wanted.key offset 0) e";
        let (mut trees, mut asked, mut next) = (Self::default(), HashSet::new(), names.to_vec());
        loop {
            let unasked = next.drain(..).filter(|name| asked.insert(*name));
            let (streams, versions, keys): (Vec<_>, Vec<_>, Vec<_>) = unasked
                .map(|(stream, version)| (stream, version, stand_in_key(stream, version)))
                .collect();
            if streams.is_empty() {
                return Ok(trees);
            }
            let rows =
                sql::query(db, query, &[&tenant, &streams, &versions, &keys, &device]).await?;
            for row in rows.all::<NodeRow>()? {
                let fact = Fact::decode(row.schema, row.facts.0);
                let node = Node {
                    name: (row.stream, row.version),
                    position: row.position,
                    key: row.key,
                    has_content: row.has_content,
                    session: row.session,
                    replaced_by: row.replaced_by,
                    is_local: row.is_local.unwrap_or_default(),
                    stands_in_for: fact.stands_in_for(),
                    is_cleaned_copy: matches!(fact, Fact::SecretsRemoved { .. }),
                };
                next.extend(node.stands_in_for.into_iter().chain([node.name]));
                trees.insert(node);
            }
        }
    }

    fn insert(&mut self, node: Node) {
        let (name, target) = (node.name, node.stands_in_for);
        if let (None, Some(target)) = (self.nodes.insert(name, node), target) {
            self.stand_ins.entry(target).or_default().push(name);
        }
    }

    /// The events whose content sync would send, in the order of the log.
    pub fn outgoing(&self) -> Vec<&Node> {
        let is_sent = |node: &&Node| node.has_content && self.stand_ins_of(node).next().is_none();
        let mut outgoing = Vec::from_iter(self.nodes.values().filter(is_sent));
        outgoing.sort_by_key(|node| node.position);
        outgoing
    }

    /// The event that was first recorded, or the nearest to it that has arrived.
    pub fn root<'a>(&'a self, node: &'a Node) -> &'a Node {
        let upwards = iter::successors(Some(node), |node| self.nodes.get(&node.stands_in_for?));
        // Forged stand-ins could form a ring.
        upwards.take(self.nodes.len()).last().unwrap_or(node)
    }

    fn stand_ins_of<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        let names = self.stand_ins.get(&node.name).into_iter().flatten();
        names.map(|name| &self.nodes[name]).filter(|stand_in| stand_in.session == node.session)
    }

    /// The stand-in that makes `node` lose its content, if there is one.
    ///
    /// The machine that recorded an event drops its content only for a redaction that brings the
    /// rest of the text. A redaction that was cleaned on its way does not, so that machine redacts
    /// the event itself.
    fn displacing<'a>(&'a self, node: &'a Node) -> Option<&'a Node> {
        self.stand_ins_of(node).filter(|_| node.has_content).find(|stand_in| {
            !self.root(node).is_local || !stand_in.is_cleaned_copy && stand_in.has_content
        })
    }

    /// The position of the content that `node` reads in place of its own: the latest that was not
    /// cleaned, or else the latest.
    fn replacement(&self, node: &Node) -> Option<Position> {
        let (mut candidates, mut pending) = (Vec::new(), vec![(node, false)]);
        while let Some((parent, was_cleaned)) = pending.pop() {
            for stand_in in self.stand_ins_of(parent).filter(|it| it.name != node.name) {
                let is_cleaned = was_cleaned || stand_in.is_cleaned_copy;
                match stand_in.has_content {
                    true => candidates.push((is_cleaned, Reverse(stand_in.position))),
                    false => pending.push((stand_in, is_cleaned)),
                }
            }
        }
        candidates.into_iter().min().map(|(_, Reverse(position))| position)
    }
}

/// In the trees of `touched`, drops the content that stand-ins displace, and points each event
/// without content at what replaces it. This transaction appended the events past `old_head`.
pub(super) async fn apply_stand_ins(
    store: &Store,
    db: &Transaction<'_>,
    device: DeviceId,
    touched: &[EventName],
    old_head: Position,
) -> Result<()> {
    let tenant = store.tenant();
    let mut trees = StandInTrees::load(db, tenant, device, touched).await?;
    let displaced = trees.nodes.values().filter_map(|node| {
        trees.displacing(node).map(|stand_in| (node.position, stand_in.position))
    });
    let displaced = HashMap::<_, _>::from_iter(displaced);
    for node in trees.nodes.values_mut() {
        node.has_content &= !displaced.contains_key(&node.position);
    }
    let emptied = trees.nodes.values().filter(|node| !node.has_content);
    let (moved, replacements): (Vec<_>, Vec<_>) = emptied
        .map(|node| (node, trees.replacement(node)))
        .filter(|(node, replacement)| node.replaced_by != *replacement)
        .map(|(node, replacement)| (node.position, replacement))
        .unzip();

    if !displaced.is_empty() || moved.iter().any(|position| *position <= old_head) {
        erase::append_notices(db, tenant, device, &[]).await?;
    }
    if !displaced.is_empty() {
        let (dropped, stand_ins): (Vec<_>, Vec<_>) = displaced.into_iter().unzip();
        erase::drop_content(db, tenant, &dropped).await?;
        // This has the content removed from PostgreSQL's files too. On a server, the operator does
        // that.
        if !store.is_on_server() {
            let owe =
                "insert into owed_erasures select $1, unnest($2::bigint[]) on conflict do nothing";
            sql::execute(db, owe, &[&tenant, &stand_ins]).await?;
        }
    }
    let point = "update events set replaced_by = $3 where tenant = $1 and position = $2";
    for (position, replacement) in moved.iter().zip(&replacements) {
        sql::execute(db, point, &[&tenant, position, replacement]).await?;
    }
    Ok(())
}
