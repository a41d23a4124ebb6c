//! Finds out whether a source may be stored, before any of it is.

use annals_domain::{Event, Fact, SessionId};
use annals_eventstore::SeenFile;
use annals_sources::Format;

use super::{Stop, Worker, pass::Pass};
use crate::{repositories::note_repositories, screen::Verdict};

impl Worker<'_> {
    /// Whether `pass` may go ahead. `scout` reads the source from its start, giving the next
    /// events each time; it is called only until the verdict on the source's own session is in.
    pub(super) fn admit(
        &self,
        pass: &mut Pass,
        seen: &mut SeenFile,
        mut scout: impl FnMut() -> Result<Option<Vec<Event>>, Stop>,
    ) -> Result<bool, Stop> {
        let (screen, format) = (self.screen, pass.format);
        if !screen.is_active() {
            return Ok(true);
        }
        if !format.keeps_originals {
            // It is about every session, so it waits until the others have been read.
            let must_wait = screen.has_exclusions() && !screen.is_last_call();
            return if must_wait { Err(Stop::Held) } else { Ok(true) };
        }
        let above = (format.belongs_to)(&pass.cursor.name).map(|session| screen.verdict(session));
        if let Some(Verdict::Forgotten | Verdict::Excluded) = above {
            if seen.origin.is_none() || above == Some(Verdict::Forgotten) {
                seen.path.clear();
            }
            return Ok(false);
        }
        let (mut own, mut first) = (pass.cursor.session, None);
        let verdict =
            |own: Option<SessionId>| own.map_or(Verdict::Undecided, |it| screen.verdict(it));
        while verdict(own) == Verdict::Undecided
            && let Some(mut events) = scout()?
        {
            note_repositories(&mut events);
            screen.learn(format, &events);
            own = own.or_else(|| about(format, &events));
            first = first.or(events.first().map(|event| event.session));
        }
        pass.follows = own.or(first);
        let verdict = verdict(pass.follows);
        let may_go_ahead = match verdict {
            Verdict::Admitted | Verdict::Forgotten => true,
            Verdict::Excluded => false,
            Verdict::Undecided => !screen.has_exclusions(),
        };
        // A file can hold other sessions after a forgotten one.
        pass.cursor.partial |= verdict == Verdict::Forgotten;
        if !may_go_ahead && seen.origin.is_none() {
            seen.path.clear();
        }
        match verdict {
            Verdict::Undecided if !may_go_ahead && pass.follows.is_some() => Err(Stop::Held),
            _ => Ok(may_go_ahead),
        }
    }
}

/// The session that a source with these events is about.
pub(super) fn about(format: &Format, events: &[Event]) -> Option<SessionId> {
    use annals_sources::Layout::{Lines, TextLines};
    let started = events.iter().find(|event| matches!(event.fact, Fact::SessionStarted { .. }));
    // A log that starts no session may be an index of many.
    let only = events.first().filter(|_| !matches!(format.layout, Lines | TextLines));
    started.or(only).map(|event| event.session)
}
