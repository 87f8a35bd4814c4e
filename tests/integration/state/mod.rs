//! `#[derive(GraphState)]`, `writes!`, the reducers and messages.

mod add_messages;
mod declarations;
mod hygiene;
mod message_json;
mod reducers;
mod serde_attributes;
mod spellings;
mod stored;
mod stored_values;
mod updates;
mod write_sets;
