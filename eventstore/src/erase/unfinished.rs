//! Erasures that were begun, kept until they are finished so that any process can finish them.

use annals_domain::{Fact, RecordKey, SessionId, tombstones::SecretMark};
use uuid::Uuid;

use super::Buried;
use crate::{
    Error, Result, Store,
    sql::{self, JsonBytes},
};

/// What to erase. It holds nothing that was written.
#[derive(Clone, Debug)]
pub enum Erasure {
    /// A session, with its sub-agents.
    Session(SessionId),
    /// A secret.
    Secret {
        /// The key of the event that tells of its erasure.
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

impl Store {
    /// The erasure of the secret that has these `pieces`, less those that were erased before.
    pub async fn erasure_of(&self, pieces: &[String]) -> Result<Erasure> {
        let known = self.tombstones().await?;
        let new = pieces.iter().filter(|piece| known.scrub_text(piece) == piece.as_str());
        let (key, marks) = super::redact::marks(&Vec::from_iter(new.cloned()));
        Ok(Erasure::Secret { key, marks })
    }

    /// Notes that `erasure` must be carried out, and returns its id.
    pub async fn begin_erasure(&self, erasure: &Erasure) -> Result<Uuid> {
        let (id, session, marks) = match erasure {
            Erasure::Session(session) => (Uuid::new_v4(), Some(session), None),
            Erasure::Secret { key, marks } => {
                (key.0, None, Some(serde_json::to_vec(marks).map_err(Error::encoding)?))
            }
        };
        let (stage, marks) = (ErasureStage::Begun as i16, marks.as_deref().map(JsonBytes));
        let insert = "insert into unfinished_erasures values ($1, $2, $3, $4, $5)";
        self.write(insert, &[&self.tenant(), &id, &stage, &session, &marks]).await?;
        Ok(id)
    }

    /// Notes that the log is losing text which must then leave the files. A server's operator
    /// chooses when that happens there.
    pub async fn begin_cleanup(&self) -> Result<()> {
        if !self.is_on_server() {
            let insert = "insert into unfinished_erasures values ($1, gen_random_uuid(), $2)";
            self.write(insert, &[&self.tenant(), &(ErasureStage::OutOfLog as i16)]).await?;
        }
        Ok(())
    }

    /// The erasures that were begun and not finished.
    pub async fn unfinished_erasures(&self) -> Result<Vec<UnfinishedErasure>> {
        use ErasureStage::{Begun, OutOfDatabase, OutOfLog};
        let query = "select id, stage, session, marks from unfinished_erasures where tenant = $1";
        let rows = sql::query(&self.client().await?, query, &[&self.tenant()]).await?;
        let all = rows.iter().map(|row| {
            let id = row.get(0);
            let stage = [OutOfLog, OutOfDatabase].into_iter();
            let stage = stage.filter(|stage| *stage as i16 <= row.get::<_, i16>(1)).max();
            let marks = row.get::<_, Option<JsonBytes>>(3).map(|it| serde_json::from_slice(it.0));
            let marks = marks.transpose().map_err(|_| Error::Damaged(format!("erasure {id}")))?;
            let secret = marks.map(|marks| Erasure::Secret { key: RecordKey(id), marks });
            let erasure = row.get::<_, Option<SessionId>>(2).map(Erasure::Session).or(secret);
            Ok(UnfinishedErasure { id, stage: stage.unwrap_or(Begun), erasure })
        });
        all.collect()
    }

    /// Notes that the erasures with these `ids` have reached `stage`.
    pub async fn advance_erasures(&self, ids: &[Uuid], stage: ErasureStage) -> Result<()> {
        let update = "update unfinished_erasures set stage = $3 where tenant = $1 and id = any($2)";
        self.write(update, &[&self.tenant(), &ids, &(stage as i16)]).await.map(drop)
    }

    /// Notes that they are finished.
    pub async fn end_erasures(&self, ids: &[Uuid]) -> Result<()> {
        let delete = "delete from unfinished_erasures where tenant = $1 and id = any($2)";
        self.write(delete, &[&self.tenant(), &ids]).await.map(drop)
    }

    /// Every erasure that the log has undergone, the oldest first.
    pub async fn past_erasures(&self) -> Result<Vec<Erasure>> {
        let query = "select kind, id, position from tombstones
            where tenant = $1 and kind <> $2 order by position";
        let (db, mut erasures) = (self.client().await?, Vec::new());
        for row in sql::query(&db, query, &[&self.tenant(), &(Buried::Record as i16)]).await? {
            if row.get::<_, i16>(0) == Buried::Session as i16 {
                erasures.push(Erasure::Session(row.get(1)));
            } else if let Some(notice) = self.read_at(&db, &[row.get(2)]).await?.pop()
                && let Fact::SecretErased { marks } = notice.event.fact
            {
                erasures.push(Erasure::Secret { key: row.get(1), marks });
            }
        }
        Ok(erasures)
    }
}
