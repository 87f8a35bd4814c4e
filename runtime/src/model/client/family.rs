//! What a model's name tells of the rules that it has. Gateways put their own words around the
//! name, as in `us.anthropic.claude-opus-4-6-v1` or `openai/gpt-5.6-sol`.

/// A major and a minor version.
pub(crate) type Version = (u32, u32);

/// A name without a version is taken for the newest model, since rules are only ever added.
const NEWEST: Version = (u32::MAX, 0);

/// Whether `model` belongs to `family`, which is in lower case.
pub(crate) fn is(model: &str, family: &str) -> bool {
    model.to_ascii_lowercase().contains(family)
}

/// The version of `model`, if it belongs to `family`.
pub(crate) fn version(model: &str, family: &str) -> Option<Version> {
    let model = model.to_ascii_lowercase();
    let (_, rest) = model.split_once(family)?;
    // A longer number is a date or a size.
    let number = |word: &str| word.parse().ok().filter(|_| word.len() <= 2);
    let mut words = rest.split(|c: char| !c.is_ascii_alphanumeric());
    let Some(major) = words.find_map(number) else {
        return Some(NEWEST);
    };
    let minor = words.next().and_then(number);
    Some((major, minor.unwrap_or(0)))
}

/// Whether `model` refuses a conversation that ends with the assistant.
pub(crate) fn refuses_prefill(model: &str) -> bool {
    is(model, "gemini") || version(model, "claude") >= Some((4, 6))
}

/// Whether `model` refuses a request that makes it call a tool.
pub(crate) fn refuses_forced_tool(model: &str) -> bool {
    let first = if is(model, "fable") || is(model, "mythos") {
        (5, 1)
    } else if is(model, "haiku") {
        (5, 6)
    } else {
        (5, 2)
    };
    version(model, "claude") >= Some(first)
}

/// Whether the model takes no temperature, whatever its other settings are.
pub(crate) fn refuses_sampling(model: &str) -> bool {
    version(model, "claude") >= Some((4, 7))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_found_in_any_spelling() {
        for (name, expected) in [
            ("claude-opus-5-6", Some((5, 6))),
            ("anthropic/Claude-Sonnet-4.6", Some((4, 6))),
            ("claude-3-5-haiku-20241022", Some((3, 5))),
            ("claude-sonnet-4-20250514", Some((4, 0))),
            ("us.anthropic.claude-opus-5-v1:0", Some((5, 0))),
            ("claude-mythos-preview", Some(NEWEST)),
            ("qwen3", None),
        ] {
            assert_eq!(version(name, "claude"), expected, "{name}");
        }
    }
}
