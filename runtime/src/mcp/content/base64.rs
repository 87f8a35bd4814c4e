//! Reads standard Base64.

/// Takes out line breaks and adds missing padding, as strict readers demand.
pub(super) fn tidy(text: &mut String) {
    text.retain(|character| !character.is_ascii_whitespace());
    while !text.len().is_multiple_of(4) {
        text.push('=');
    }
}

/// The bytes of [`tidy`] text, or `None` if it is malformed.
pub(super) fn decode(text: &str) -> Option<Vec<u8>> {
    let digits = text.trim_end_matches('=');
    if text.len() - digits.len() > 2 {
        return None;
    }
    let mut bytes = Vec::with_capacity(digits.len() / 4 * 3 + 2);
    for group in digits.as_bytes().chunks(4) {
        let mut bits = 0;
        for (place, &digit) in group.iter().enumerate() {
            bits |= u32::from(value_of(digit)?) << (26 - 6 * place);
        }
        bytes.extend_from_slice(&bits.to_be_bytes()[..group.len() - 1]);
    }
    Some(bytes)
}

fn value_of(digit: u8) -> Option<u8> {
    match digit {
        b'A'..=b'Z' => Some(digit - b'A'),
        b'a'..=b'z' => Some(digit - b'a' + 26),
        b'0'..=b'9' => Some(digit - b'0' + 52),
        b'+' => Some(62),
        b'/' => Some(63),
        _ => None,
    }
}
