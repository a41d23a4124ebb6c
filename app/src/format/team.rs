//! How shared figures, outgoing replays and withdrawals are worded, on a page and in a terminal alike.

use annals_domain::{Content, Event, SessionId, text};
use annals_projections::calendar::Zone;
use annals_sync::{
    client::ReplayCopy,
    wire::{Figures, Grant, GrantState, LostAccess, ProjectCards, by_project},
};

use super::{counted, dollars, minute, short_id};

/// How many of a project's cards are named when they end. The rest are counted.
const MAX_NAMED: usize = 5;

/// The cost of shared use.
pub fn team_cost(figures: &Figures) -> String {
    match figures.is_partial {
        true if figures.cost_usd == 0.0 => "unknown".into(),
        true => format!("≥{}", dollars(figures.cost_usd)),
        false => dollars(figures.cost_usd),
    }
}

/// `43 cards from desktop, laptop`.
pub fn cards_and_machines(ProjectCards { machines, cards, .. }: &ProjectCards) -> String {
    let machines = Vec::from_iter(machines.iter().copied()).join(", ");
    format!("{} from {machines}", counted(cards.len(), "card"))
}

/// `2 grants and 1 request`.
pub fn open_grants(grants: &[Grant]) -> String {
    let requests = grants.iter().filter(|it| it.state == GrantState::Requested).count();
    format!("{} and {}", counted(grants.len() - requests, "grant"), counted(requests, "request"))
}

/// A shared session's short id, and its title if that is shared too.
pub fn session_name(session: SessionId, title: Option<&str>) -> String {
    let title = title.map(|title| format!(" “{}”", text::one_line(title, 60)));
    short_id(session) + &title.unwrap_or_default()
}

/// What a change would end, for the person to confirm.
pub fn would_end(ending: Result<&LostAccess, &annals_sync::Error>) -> String {
    match ending {
        Ok(ending) => format!("This ends, for all your machines:{}", listed(ending)),
        Err(error) => format!(
            "This may end cards and grants of any of your machines, and the server cannot say which: {error}"
        ),
    }
}

/// What a change has ended.
pub fn has_ended(ended: &LostAccess) -> String {
    format!("Ended, for all your machines:{}", listed(ended))
}

fn listed(LostAccess { cards, replays, titles, grants }: &LostAccess) -> String {
    let mut said = String::new();
    for (what, cards) in
        [("", cards), ("requests for replays of ", replays), ("titles of ", titles)]
    {
        for it in by_project(cards) {
            said += &format!("\n  {}: {what}{}", it.project, cards_and_machines(&it));
            for card in it.cards.iter().take(MAX_NAMED) {
                said += &format!("\n    {}", session_name(card.session, card.title.as_deref()));
            }
            if it.cards.len() > MAX_NAMED {
                said += &format!("\n    and {} more", it.cards.len() - MAX_NAMED);
            }
        }
    }
    for Grant { state, reader_email, session, title, .. } in grants {
        let what = if *state == GrantState::Requested { "request of" } else { "grant to" };
        said += &format!(
            "\n  the {what} {reader_email} for {}",
            session_name(*session, title.as_deref())
        );
    }
    said
}

/// What an outgoing replay holds, and what was left out of it.
pub fn outgoing_summary(
    ReplayCopy { parts, events, secrets, images, inherited, .. }: &ReplayCopy,
) -> String {
    let mut said = counted(events.len(), "event");
    if parts.len() > 1 {
        said += &format!(", with {}", counted(parts.len() - 1, "sub-agent"));
    }
    said += &format!(". {} found and redacted.", counted(secrets, "secret"));
    for (number, what) in
        [(images, "image"), (inherited, "inherited record")].into_iter().filter(|it| *it.0 > 0)
    {
        said += &format!(" {} left out.", counted(number, what));
    }
    said
}

/// All of an outgoing event: its facts on a line, and what was written.
pub fn outgoing_event(Event { at, fact, content, .. }: &Event, zone: Zone) -> (String, String) {
    let mut facts = serde_json::json!(fact);
    let rest = facts.as_object_mut().map(|fields| {
        fields.retain(|name, _| name != "kind");
        fields.iter().map(|(name, value)| format!(" {name}={value}")).collect::<String>()
    });
    let Content { subject, text, input, .. } = content;
    let input = if input.is_null() { String::new() } else { input.to_string() };
    let written =
        [subject, &input, text].into_iter().map(String::as_str).filter(|part| !part.is_empty());
    (
        format!("{} {}{}", minute(*at, zone), fact.kind(), rest.unwrap_or_default()),
        Vec::from_iter(written).join("\n"),
    )
}
