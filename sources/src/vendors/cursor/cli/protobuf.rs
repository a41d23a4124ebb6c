//! Reads fields of Protocol Buffers messages by number. Cursor publishes no schema.

enum Field<'m> {
    Number(u64),
    Bytes(&'m [u8]),
}

/// Every value of the string, bytes or message field `number`.
pub(super) fn repeated(message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    fields(message).filter_map(move |field| match field {
        (found, Field::Bytes(bytes)) if found == number => Some(bytes),
        _ => None,
    })
}

/// The string, bytes or message field `number`, which is empty if it is missing.
pub(super) fn bytes(message: &[u8], number: u64) -> &[u8] {
    repeated(message, number).next().unwrap_or_default()
}

/// The integer field `number`.
pub(super) fn integer(message: &[u8], number: u64) -> Option<u64> {
    fields(message).find_map(|field| match field {
        (found, Field::Number(value)) if found == number => Some(value),
        _ => None,
    })
}

/// The fields, up to the first that is damaged.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = (u64, Field<'_>)> {
    std::iter::from_fn(move || {
        let tag = varint(&mut rest)?;
        let length = match tag & 7 {
            0 => return Some((tag >> 3, Field::Number(varint(&mut rest)?))),
            1 => 8,
            2 => varint(&mut rest)?.try_into().ok()?,
            5 => 4,
            _ => return None,
        };
        let (bytes, after) = rest.split_at_checked(length)?;
        rest = after;
        Some((tag >> 3, Field::Bytes(bytes)))
    })
}

fn varint(rest: &mut &[u8]) -> Option<u64> {
    let last = rest.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let (digits, after) = rest.split_at(last + 1);
    *rest = after;
    Some(digits.iter().rev().fold(0, |value, digit| (value << 7) | u64::from(digit & 0x7f)))
}
