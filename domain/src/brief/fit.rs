//! Fits sections of text into a number of bytes.

use std::fmt::Write;

/// An item that would be cut shorter than this is left out instead.
const MIN_ITEM_BYTES: usize = 160;
const CUT: &str = " […] ";
/// Room for the line that counts the items left out.
const NOTE_BYTES: usize = 32;

pub(super) struct Section {
    pub title: &'static str,
    /// Its share of the room, if there is not enough for all.
    pub weight: usize,
    /// The oldest first.
    pub items: Vec<String>,
}

/// The sections as Markdown, in at most `room` bytes. Those that are empty are left out.
pub(super) fn write(mut sections: Vec<Section>, room: usize) -> String {
    sections.retain(|section| !section.items.is_empty());
    for item in sections.iter_mut().flat_map(|section| &mut section.items) {
        *item = item.trim().replace('\n', "\n  ");
    }
    let needs = sections.iter().map(|it| {
        (heading(it).len() + it.items.iter().map(|it| line_bytes(it)).sum::<usize>(), it.weight)
    });
    let shares = share(&Vec::from_iter(needs), room);
    sections.iter().zip(shares).map(|(section, room)| write_section(section, room)).collect()
}

fn heading(section: &Section) -> String {
    format!("\n## {}\n", section.title)
}

fn line_bytes(item: &str) -> usize {
    item.len() + "- \n".len()
}

/// Shares `room` by weight. What one needs less than its share goes to the others.
fn share(needs: &[(usize, usize)], mut room: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..needs.len());
    order.sort_by_key(|&index| needs[index].0 / needs[index].1);
    let mut weights: usize = needs.iter().map(|(_, weight)| weight).sum();
    let mut shares = vec![0; needs.len()];
    for index in order {
        let (need, weight) = needs[index];
        shares[index] = need.min(room * weight / weights);
        (room, weights) = (room - shares[index], weights - weight);
    }
    shares
}

/// Keeps the latest items, and shortens the longest.
fn write_section(section: &Section, room: usize) -> String {
    let mut text = heading(section);
    let Some(mut room) = room.checked_sub(text.len()) else { return String::new() };
    let mut least = 0;
    let fits = |item: &&String| {
        least += line_bytes(item).min(MIN_ITEM_BYTES);
        least <= room
    };
    let mut kept = section.items.iter().rev().take_while(fits).count().max(1);
    if kept < section.items.len() && room > NOTE_BYTES {
        kept = (kept - 1).max(1);
        let _ = writeln!(text, "({} earlier left out)", section.items.len() - kept);
        room -= NOTE_BYTES;
    }
    let items = &section.items[section.items.len() - kept..];
    let shares = share(&Vec::from_iter(items.iter().map(|item| (line_bytes(item), 1))), room);
    for (item, room) in items.iter().zip(shares) {
        if let Some(room) =
            room.checked_sub(line_bytes("")).filter(|room| *room >= item.len().min(CUT.len()))
        {
            let _ = writeln!(text, "- {}", shortened(item, room));
        }
    }
    text
}

/// `text` in at most `max_bytes`. Its end stays too, where a request or an error often is.
pub(super) fn shortened(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.into();
    }
    let kept = max_bytes.saturating_sub(CUT.len());
    let (start, end) =
        (text.floor_char_boundary(kept - kept / 3), text.ceil_char_boundary(text.len() - kept / 3));
    [&text[..start], CUT, &text[end..]].concat()
}
