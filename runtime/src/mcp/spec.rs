//! A tool in the server's listing as a [`ToolSpec`].

use rmcp::model::Tool;
use serde_json::Map;

use crate::model::ToolSpec;

pub(super) fn of(listed: &Tool, name_prefix: &str) -> ToolSpec {
    let name = format!("{name_prefix}{}", listed.name);
    let description = listed.description.as_deref().or(listed.title.as_deref());
    let mut schema = Map::clone(&listed.input_schema);
    // Servers leave the type out for a tool without arguments.
    schema.entry("type").or_insert("object".into());

    // A missing hint gets the protocol's default, which assumes the worst.
    let hints = listed.annotations.clone().unwrap_or_default();
    let is_read_only = hints.read_only_hint.unwrap_or(false);
    let is_destructive = hints.destructive_hint.unwrap_or(!is_read_only);
    let spec = ToolSpec::new(name, description.unwrap_or_default(), schema)
        .with_annotation("readOnlyHint", is_read_only)
        .with_annotation("destructiveHint", is_destructive)
        .with_annotation("idempotentHint", hints.idempotent_hint.unwrap_or(false))
        .with_annotation("openWorldHint", hints.open_world_hint.unwrap_or(true));
    match listed.title.clone().or(hints.title) {
        Some(title) => spec.with_annotation("title", title),
        None => spec,
    }
}
