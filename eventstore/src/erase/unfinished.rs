//! Erasures that were begun, kept until they are finished so that any process can finish them.

use annals_domain::{Fact, RecordKey, SessionId, tombstones::SecretMark};
use uuid::Uuid;

use super::TombstoneKind;
use crate::{
    Error, Result, Store, erase,
    sql::{self, JsonBytes},
};

/// What to erase. It holds no recorded text.
#[derive(Clone, Debug)]
pub enum Erasure {
    /// A session, with its sub-agents.
    Session(SessionId),
    /// A secret.
    Secret {
        /// The key of the event that records its erasure.
        key: RecordKey,
        /// What it is recognised by.
        marks: Vec<SecretMark>,
    },
}

/// How far an erasure has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErasureStage {
    /// It was asked for.
    Begun = 0,
    /// The log has lost the text, but the database's files may hold it.
    OutOfLog = 1,
    /// Only other files in Annals' home may hold it.
    OutOfDatabase = 2,
}

/// An erasure that was begun.
#[derive(Clone, Debug)]
pub struct UnfinishedErasure {
    /// Its id.
    pub id: Uuid,
    /// How far it has come.
    pub stage: ErasureStage,
    /// What it erases; none if another log asked for it.
    pub erasure: Option<Erasure>,
}

/// The erasure of a secret that consists of `pieces`, leaving out those that were erased before.
pub async fn for_secret(store: &Store, pieces: &[String]) -> Result<Erasure> {
    let known = erase::tombstones(store).await?;
    let new = pieces.iter().filter(|piece| known.scrub_text(piece) == piece.as_str());
    let (key, marks) = super::redact::marks(&Vec::from_iter(new.cloned()));
    Ok(Erasure::Secret { key, marks })
}

/// Records that `erasure` must be carried out, and returns its id.
pub async fn begin(store: &Store, erasure: &Erasure) -> Result<Uuid> {
    let (id, session, marks) = match erasure {
        Erasure::Session(session) => (Uuid::new_v4(), Some(session), None),
        Erasure::Secret { key, marks } => {
            (key.0, None, Some(serde_json::to_vec(marks).map_err(Error::encoding)?))
        }
    };
    let (stage, marks) = (ErasureStage::Begun as i16, marks.as_deref().map(JsonBytes));
    let insert = "insert into unfinished_erasures values ($1, $2, $3, $4, $5)";
    store.write(insert, &[&store.tenant(), &id, &stage, &session, &marks]).await?;
    Ok(id)
}

/// Records that the log is losing text which must then be removed from the files. On a server, the
/// operator chooses when that happens.
pub async fn begin_cleanup(store: &Store) -> Result<()> {
    if !store.is_on_server() {
        let insert = "insert into unfinished_erasures values ($1, gen_random_uuid(), $2)";
        store.write(insert, &[&store.tenant(), &(ErasureStage::OutOfLog as i16)]).await?;
    }
    Ok(())
}

/// The erasures that were begun and not finished.
pub async fn unfinished(store: &Store) -> Result<Vec<UnfinishedErasure>> {
    use ErasureStage::{Begun, OutOfDatabase, OutOfLog};
    let query = "select id, stage, session, marks from unfinished_erasures where tenant = $1";
    let rows = store.query(query, &[&store.tenant()]).await?;
    let rows = rows.all::<(Uuid, i16, Option<SessionId>, Option<JsonBytes>)>()?;
    let all = rows.into_iter().map(|(id, reached, session, marks)| {
        let stage = [OutOfLog, OutOfDatabase].into_iter();
        let stage = stage.filter(|stage| *stage as i16 <= reached).max();
        let marks = marks.map(|it| serde_json::from_slice(it.0));
        let marks = marks.transpose().map_err(|_| Error::Damaged(format!("erasure {id}")))?;
        let secret = marks.map(|marks| Erasure::Secret { key: RecordKey(id), marks });
        let erasure = session.map(Erasure::Session).or(secret);
        Ok(UnfinishedErasure { id, stage: stage.unwrap_or(Begun), erasure })
    });
    all.collect()
}

/// Records that the erasures with these `ids` have reached `stage`.
pub async fn advance(store: &Store, ids: &[Uuid], stage: ErasureStage) -> Result<()> {
    let update = "update unfinished_erasures set stage = $3 where tenant = $1 and id = any($2)";
    store.write(update, &[&store.tenant(), &ids, &(stage as i16)]).await.map(drop)
}

/// Records that the erasures with these `ids` are finished.
pub async fn finish(store: &Store, ids: &[Uuid]) -> Result<()> {
    let delete = "delete from unfinished_erasures where tenant = $1 and id = any($2)";
    store.write(delete, &[&store.tenant(), &ids]).await.map(drop)
}

/// Every erasure that the log has undergone, the oldest first.
pub async fn history(store: &Store) -> Result<Vec<Erasure>> {
    let query = "select kind, id, position from tombstones
        where tenant = $1 and kind <> $2 order by position";
    let (db, mut erasures) = (store.client().await?, Vec::new());
    let rows = sql::query(&db, query, &[&store.tenant(), &(TombstoneKind::Record as i16)]).await?;
    for (kind, id, position) in rows.all::<(i16, _, _)>()? {
        if kind == TombstoneKind::Session as i16 {
            erasures.push(Erasure::Session(SessionId(id)));
        } else if let Some(notice) = store.read_at(&db, &[position]).await?.pop()
            && let Fact::SecretErased { marks } = notice.event.fact
        {
            erasures.push(Erasure::Secret { key: RecordKey(id), marks });
        }
    }
    Ok(erasures)
}
