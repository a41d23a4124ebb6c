//! Reads a file that is one source.

use std::{io::Read, sync::atomic::AtomicU64};

use annals_eventstore::SeenFile;

use super::{History, Stop, Worker, is_own, pass::Pass};
use crate::{HistoryFile, chunks::Chunks, file};

type Opened<'a> = Chunks<Box<dyn Read + 'a>>;

impl<'a> Worker<'a> {
    pub(super) fn read_file(
        &mut self,
        history: &mut History,
        file: &HistoryFile,
        seen: &mut SeenFile,
    ) -> Result<(), Stop> {
        let (mut pass, mut chunks, is_replaced) = self.take_up(history, file, seen)?;
        pass.surround(file.source.format.context(&file.path, &file::Disk));
        self.identify(&mut pass, file, seen)?;

        let (position, mut scouting) = (AtomicU64::default(), None);
        let (mut scout, mut has_ended) = (pass.scout(&file.source)?, false);
        let is_admitted = self.admit(&mut pass, seen, || {
            let chunks = match &mut scouting {
                Some(chunks) => chunks,
                None => scouting.insert(open(file, &position)?),
            };
            Ok(match chunks.next()? {
                Some(chunk) => Some(scout.read(&chunk.bytes)?.events),
                None if std::mem::replace(&mut has_ended, true) => None,
                None => Some(scout.pause()?.events),
            })
        })?;
        if !is_admitted {
            return Ok(());
        }
        self.rank(&mut pass, &file.source)?;
        let path = seen.path.clone();
        if let Some(session) = is_replaced.filter(|_| !file.source.format.is_rewritten) {
            pass.mark_rewritten(session, file.modified);
            self.report.rewritten.push(path.clone());
        }

        let read = pass.read_file(&mut chunks, seen, self.send);
        self.report.add_notes(&path, &pass.new_notes);
        if read.is_ok() && chunks.is_waiting() {
            self.report.unfinished.push(path);
        }
        history.record(pass);
        read
    }

    /// The pass that reads on, and the file at the place to do so. If the file has replaced a
    /// revision, also the session that this was about.
    fn take_up(
        &self,
        history: &History,
        file: &HistoryFile,
        seen: &SeenFile,
    ) -> Result<(Pass<'a>, Opened<'a>, Option<Option<annals_domain::SessionId>>), Stop> {
        let keeps_versions = file.source.format.keeps_versions();
        let mut replaced = None;
        for (revision, cursor) in history.candidates(seen, self.screen.rules()) {
            if cursor.state.is_empty() {
                continue;
            }
            let resume =
                || Pass::resume(self.screen, revision, cursor, &file.source, file.modified);
            let mut chunks = open(file, self.bytes_read)?;
            if chunks.starts_with(cursor.consumed.cast_unsigned(), &cursor.digest)? {
                return Ok((resume()?, chunks, None));
            }
            if is_own(cursor, seen) && keeps_versions {
                return Ok((resume()?, open(file, self.bytes_read)?, None));
            }
            if is_own(cursor, seen) {
                replaced = Some(cursor.session);
                break;
            }
        }
        let stream = history.next_stream(self.device);
        let pass = Pass::start(self.screen, stream, &file.source, file.modified)?;
        Ok((pass, open(file, self.bytes_read)?, replaced))
    }
}

fn open<'a>(file: &HistoryFile, position: &'a AtomicU64) -> Result<Opened<'a>, Stop> {
    Ok(Chunks::new(file::open(&file.path, position)?, file.source.format.layout))
}
