//! Starring, renaming and archiving sessions.

use crate::{Content, Event, Fact, Place, RecordKey, SessionId, Timestamp, TitleOrigin, text};

/// The longest title, in characters.
pub const MAX_TITLE_CHARS: usize = 200;

/// The user's star, archive flag and title for one session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Curation {
    /// Whether it has a star.
    pub starred: bool,
    /// Whether it is archived.
    pub archived: bool,
    /// The title they gave it.
    pub title: Option<String>,
}

/// A change that the user asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CurationChange {
    /// Add or remove the star.
    Star(bool),
    /// Archive or unarchive.
    Archive(bool),
    /// Set the title; a blank one restores the recorded title.
    Rename(String),
}

/// The title has more than [`MAX_TITLE_CHARS`] characters.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a title can have at most {MAX_TITLE_CHARS} characters; choose a shorter one")]
pub struct TitleTooLong;

impl Curation {
    /// The event that makes `change`, or `None` if it would change nothing. It is placed after
    /// `last`, the latest change so far.
    pub fn decide(
        &self,
        session: SessionId,
        change: &CurationChange,
        last: Option<Place>,
        now: Timestamp,
    ) -> Result<Option<Event>, TitleTooLong> {
        let (fact, title) = match change {
            &CurationChange::Star(starred) => (Fact::SessionStarred { starred }, String::new()),
            &CurationChange::Archive(archived) => {
                (Fact::SessionArchived { archived }, String::new())
            }
            CurationChange::Rename(title) if title.trim().chars().count() > MAX_TITLE_CHARS => {
                return Err(TitleTooLong);
            }
            CurationChange::Rename(title) => (
                Fact::SessionTitled { origin: TitleOrigin::Person },
                text::one_line(title, MAX_TITLE_CHARS),
            ),
        };
        let mut after = self.clone();
        after.apply(&fact, &title);
        let place = Place::after(last, now);
        let when = format!("{} {}", now.to_rfc3339(), place.line);
        let key = RecordKey::derive(&[fact.kind(), &session.to_string(), &when]);
        let event =
            Event { place, ..Event::new(session, key, now, fact) }.with(Content::text(title));
        Ok((after != *self).then_some(event))
    }

    /// Applies an event's fact and text.
    pub fn apply(&mut self, fact: &Fact, text: &str) {
        match *fact {
            Fact::SessionStarred { starred } => self.starred = starred,
            Fact::SessionArchived { archived } => self.archived = archived,
            Fact::SessionTitled { origin: TitleOrigin::Person } => {
                self.title = (!text.is_empty()).then(|| text.to_owned());
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decide(
        marks: &Curation,
        change: CurationChange,
    ) -> Result<Option<(Fact, String)>, TitleTooLong> {
        let session = SessionId::derive("codex", "s", None);
        let event = marks.decide(session, &change, None, Timestamp::default())?;
        Ok(event.map(|event| (event.fact, event.content.text)))
    }

    #[test]
    fn starring_twice_is_one_event() {
        let starred = Fact::SessionStarred { starred: true };
        let mut marks = Curation::default();
        assert_eq!(
            decide(&marks, CurationChange::Star(true)),
            Ok(Some((starred.clone(), String::new())))
        );
        marks.apply(&starred, "");
        assert_eq!(decide(&marks, CurationChange::Star(true)), Ok(None));
    }

    #[test]
    fn a_title_is_one_line_and_a_blank_one_withdraws_it() {
        let titled = Fact::SessionTitled { origin: TitleOrigin::Person };
        let renamed = decide(&Curation::default(), CurationChange::Rename(" Cart\nfix ".into()));
        assert_eq!(renamed, Ok(Some((titled.clone(), "Cart fix".into()))));

        let marks = Curation { title: Some("Cart fix".into()), ..Curation::default() };
        assert_eq!(
            decide(&marks, CurationChange::Rename(" ".into())),
            Ok(Some((titled, String::new())))
        );
        assert_eq!(decide(&Curation::default(), CurationChange::Rename(" ".into())), Ok(None));
    }

    #[test]
    fn changes_after_one_dated_ahead_follow_it_in_the_order_that_they_were_made() {
        let day = |number| Timestamp::default() + chrono::TimeDelta::days(number);
        let ahead = Place::after(None, day(900));
        let [here, elsewhere] = [1, 2].map(|number| Place::after(Some(ahead), day(number)));
        let by_a_slow_clock = Place::after(Some(elsewhere), day(0));
        let much_later = Place::after(Some(by_a_slow_clock), day(901));
        let places = [ahead, here, elsewhere, by_a_slow_clock, much_later];
        assert!(places.is_sorted_by(|one, next| one < next), "{places:?}");
    }

    #[test]
    fn an_overlong_title_is_refused() {
        assert_eq!(
            decide(&Curation::default(), CurationChange::Rename("x".repeat(201))),
            Err(TitleTooLong)
        );
    }
}
