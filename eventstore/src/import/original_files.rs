//! Finds the stored copies of the vendors' files for a session.

use annals_domain::{DeviceId, SessionId, StreamId};

use crate::{Result, Store, row_struct};

row_struct! {
    /// The stored copy of the latest revision of one of a vendor's files.
    #[derive(Clone, Debug)]
    pub struct OriginalFile {
        /// The stream under which its parts are stored.
        pub origin: StreamId,
        /// The name of its format.
        pub format: String,
        /// How many parts it has.
        pub parts: i32,
        /// False if it was dropped or cut short, because the file held something that was erased.
        pub is_whole: bool,
        /// Every path at which it was seen, those on the asking device first.
        pub paths: Vec<String>,
    }
}

/// The files that are about any of `sessions`, or were read into any of `streams`.
pub async fn original_files(
    store: &Store,
    device: DeviceId,
    sessions: &[SessionId],
    streams: &[StreamId],
) -> Result<Vec<OriginalFile>> {
    let query = "select distinct on (s.source) s.source, c.origin, c.format, c.parts, not (c.erased or c.partial) is_whole,
            array(select path from files f where f.tenant = $1 and path <> '' and f.origin in (
                    select origin from cursors join streams using (tenant, stream) where tenant = $1 and source = s.source)
                order by f.device <> $2, length(path), path) paths
        from cursors c join streams s using (tenant, stream)
        where tenant = $1 and (c.session = any($3) or stream = any($4))
        order by s.source,
            -- Once a file was dated ahead, its dates no longer say which revision is the latest.
            case when max(c.modified) over (partition by s.source) <= now() then c.modified end desc,
            s.revision desc";
    store.query(query, &[&store.tenant(), &device, &sessions, &streams]).await?.all()
}
