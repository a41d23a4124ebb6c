//! Which of the vendors' files are kept for a session.

use annals_domain::{DeviceId, SessionId, StreamId};

use crate::{Result, Store, sql};

/// The latest revision of one of a vendor's files.
#[derive(Clone, Debug)]
pub struct Kept {
    /// What its originals are filed under.
    pub origin: StreamId,
    /// The name of its format.
    pub format: String,
    /// How many parts they have.
    pub parts: i32,
    /// False if they were dropped or stop short, because the file held something erased.
    pub is_whole: bool,
    /// Wherever it was seen, the asking device's paths first.
    pub paths: Vec<String>,
}

impl Store {
    /// The files that are about any of `sessions`, or were read into any of `streams`.
    pub async fn kept(
        &self,
        device: DeviceId,
        sessions: &[SessionId],
        streams: &[StreamId],
    ) -> Result<Vec<Kept>> {
        let query = "select distinct on (s.source) s.source, c.origin, c.format, c.parts, not (c.erased or c.partial),
                array(select path from files f where f.tenant = $1 and path <> '' and f.origin in (
                        select origin from cursors join streams using (tenant, stream) where tenant = $1 and source = s.source)
                    order by f.device <> $2, length(path), path)
            from cursors c join streams s using (tenant, stream)
            where tenant = $1 and (c.session = any($3) or stream = any($4))
            order by s.source,
                -- Once a file was dated ahead, its dates no longer say which revision is the latest.
                case when max(c.modified) over (partition by s.source) <= now() then c.modified end desc,
                s.revision desc";
        let values: sql::Values = &[&self.tenant(), &device, &sessions, &streams];
        let rows = sql::query(&self.client().await?, query, values).await?;
        Ok(Vec::from_iter(rows.iter().map(|row| Kept {
            origin: row.get(1),
            format: row.get(2),
            parts: row.get(3),
            is_whole: row.get(4),
            paths: row.get(5),
        })))
    }
}
