//! The ids and queues that this crate has in Temporal. Running workflows outlive a deploy, so these
//! are a stored format.

use uuid::Uuid;

/// Temporal's SQL schemas hold 255 bytes of an id, and a schedule adds a time to its workflows' ids.
const MAX_PLAIN_BYTES: usize = 160;

pub(crate) fn app_queue(app: &str) -> String {
    join("stategraph-app", &[app])
}

pub(crate) fn task_queue(queue: &str) -> String {
    join("stategraph-tasks", &[queue])
}

pub(crate) fn mailbox(app: &str, thread: &str) -> String {
    join("stategraph-thread", &[app, thread])
}

pub(crate) fn schedule(app: &str, id: &str) -> String {
    join("stategraph-schedule", &[app, id])
}

pub(crate) fn digest(text: &str) -> String {
    let id = Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes());
    id.simple().to_string()
}

/// A name that people can read, and that no other parts give. Parts that are long, or could pass for
/// others, are cut and get a digest.
fn join(kind: &str, parts: &[&str]) -> String {
    let is_plain = |c: char| !c.is_control() && c != '#';
    let mut name = format!("{kind}/{}", parts.join("/"));
    let has_clear_borders = parts.iter().rev().skip(1).all(|part| !part.contains('/'));
    if has_clear_borders && name.len() <= MAX_PLAIN_BYTES && name.chars().all(is_plain) {
        return name;
    }
    name.retain(is_plain);
    name.truncate(name.floor_char_boundary(MAX_PLAIN_BYTES));
    let with_lengths = parts.iter().map(|part| format!("{}:{part}", part.len()));
    format!("{name}#{}", digest(&String::from_iter(with_lengths)))
}
