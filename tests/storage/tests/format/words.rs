//! The names in what is stored, by which two databases are compared.

use std::collections::BTreeSet;

use serde_json::Value;

#[track_caller]
pub fn assert_same(now: &BTreeSet<String>, pinned: &BTreeSet<String>) {
    let added: Vec<_> = now.difference(pinned).collect();
    let gone: Vec<_> = pinned.difference(now).collect();
    assert!(
        !pinned.is_empty() && now == pinned,
        "what is stored has changed\nadded: {added:#?}\ngone: {gone:#?}"
    );
}

/// The path to each value in an export, with the value itself where stategraph chooses
/// it. Chance and timing have no part in these.
pub fn words_in(export: &str) -> BTreeSet<String> {
    const CHOSEN: [&str; 11] = [
        "key", "kind", "messages", "name", "node", "reducer", "role", "schema", "source",
        "version", "visit",
    ];

    fn is_random(path: &str) -> bool {
        let ends = [
            "checkpoint.run",
            "restarted.run",
            "origin.task",
            "ancestors.task",
        ];
        ends.iter().any(|end| path.ends_with(end))
    }

    fn collect(path: &str, value: &Value, words: &mut BTreeSet<String>) {
        match value {
            // One random number in 2,048 is small enough to be exported without a tag.
            _ if is_random(path) => _ = words.insert(path.to_owned()),
            Value::Array(items) => items.iter().for_each(|item| collect(path, item, words)),
            Value::Object(fields) => {
                fields
                    .iter()
                    .for_each(|(name, field)| collect(&format!("{path}.{name}"), field, words));
            }
            _ if CHOSEN.iter().any(|name| path.ends_with(name)) => {
                _ = words.insert(format!("{path} = {value}"))
            }
            _ => _ = words.insert(path.to_owned()),
        }
    }

    let mut words = BTreeSet::new();
    for line in export.lines() {
        collect("", &line.parse().unwrap(), &mut words);
    }
    words
}
