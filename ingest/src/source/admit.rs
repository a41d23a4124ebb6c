//! Finds out whether a source may be stored, before any of it is.

use annals_domain::{Event, SessionId};
use annals_eventstore::import::SeenFile;

use super::{
    pass::{ReadPass, main_session_of},
    stop::ReadStop,
    worker::ReadWorker,
};
use crate::{exclusions::Admission, repositories::note_repositories};

/// Whether `pass` may store its source. `preview` returns the source's next events, from the
/// start, and is called only until the source's main session has been decided.
pub(super) fn admit(
    worker: &ReadWorker,
    pass: &mut ReadPass,
    seen: &mut SeenFile,
    mut preview: impl FnMut() -> Result<Option<Vec<Event>>, ReadStop>,
) -> Result<bool, ReadStop> {
    let (filter, format) = (worker.filter, pass.format);
    if !filter.is_active() {
        return Ok(true);
    }
    if !format.keeps_originals {
        // This file is shared by all sessions, so it waits until the others have been read.
        let must_wait = filter.has_exclusions() && !filter.is_final_round();
        return if must_wait { Err(ReadStop::Held) } else { Ok(true) };
    }
    let above = (format.belongs_to)(&pass.cursor.name).map(|session| filter.admission(session));
    if let Some(Admission::Forgotten | Admission::Excluded) = above {
        if seen.origin.is_none() || above == Some(Admission::Forgotten) {
            seen.path.clear();
        }
        return Ok(false);
    }
    let (mut own, mut first) = (pass.cursor.session, None);
    let admission =
        |own: Option<SessionId>| own.map_or(Admission::Undecided, |it| filter.admission(it));
    while admission(own) == Admission::Undecided
        && let Some(mut events) = preview()?
    {
        note_repositories(&mut events);
        filter.learn(format, &events);
        own = own.or_else(|| main_session_of(format, &events));
        first = first.or(events.first().map(|event| event.session));
    }
    pass.main_session = own.or(first);
    let admission = admission(pass.main_session);
    let may_go_ahead = match admission {
        Admission::Admitted | Admission::Forgotten => true,
        Admission::Excluded => false,
        Admission::Undecided => !filter.has_exclusions(),
    };
    // A file can hold other sessions after a forgotten one.
    pass.cursor.partial |= admission == Admission::Forgotten;
    if !may_go_ahead && seen.origin.is_none() {
        seen.path.clear();
    }
    match admission {
        Admission::Undecided if !may_go_ahead && pass.main_session.is_some() => Err(ReadStop::Held),
        _ => Ok(may_go_ahead),
    }
}
