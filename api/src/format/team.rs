//! How shared figures and outgoing replays are worded, on a page and in a terminal alike.

use annals_domain::{Content, Event};
use annals_projections::calendar::Zone;
use annals_sync::{client::Outgoing, wire::Figures};

use super::{counted, dollars, minute};

/// The cost of shared use.
pub fn team_cost(figures: &Figures) -> String {
    match figures.is_partial {
        true if figures.cost_usd == 0.0 => "unknown".into(),
        true => format!("≥{}", dollars(figures.cost_usd)),
        false => dollars(figures.cost_usd),
    }
}

/// What an outgoing replay holds, and what was left out of it.
pub fn outgoing_summary(
    Outgoing { parts, events, secrets, images, inherited, .. }: &Outgoing,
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
