//! Names and ids as providers take them: 1 to 64 of `[A-Za-z0-9_-]`.

use std::{borrow::Cow, collections::HashSet};

use crate::{
    model::{ModelError, ModelErrorKind, ModelRequest, ToolChoice, ToolSpec},
    util::id::hash_text,
};

const LONGEST: usize = 64;
const HASH_DIGITS: usize = 8;

/// `name` if providers accept it, or else a sanitized form with a hash that keeps it apart from
/// others. The result depends on the name alone, so calls in the history keep matching their tool.
pub(crate) fn wire_name(name: &str) -> Cow<'_, str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if (1..=LONGEST).contains(&name.len()) && name.chars().all(allowed) {
        return name.into();
    }
    let sanitized: String = name
        .chars()
        .map(|c| if allowed(c) { c } else { '_' })
        .take(LONGEST - HASH_DIGITS - 1)
        .collect();
    format!("{sanitized}_{:0HASH_DIGITS$x}", hash_text(name) as u32).into()
}

/// The name of the tool that was sent as `name`, or `name` itself if none was.
pub(super) fn tool_name_from_wire<'a>(name: &'a str, tools: &'a [ToolSpec]) -> &'a str {
    tools
        .iter()
        .map(ToolSpec::name)
        .find(|tool| wire_name(tool) == name)
        .unwrap_or(name)
}

/// Refuses tools that no call could name or fill, and a choice that none can meet.
pub(crate) fn check_tools(
    request: &ModelRequest<'_>,
    has_hosted_tools: bool,
) -> Result<(), ModelError> {
    let refuse = |problem| Err(ModelError::new(ModelErrorKind::InvalidRequest, problem));
    let mut seen = HashSet::new();
    for tool in request.tools() {
        if !seen.insert(wire_name(tool.name())) {
            return refuse(format!("two tools are named `{}`; rename one", tool.name()));
        }
        if tool.parameters()["type"]
            .as_str()
            .is_some_and(|kind| kind != "object")
        {
            return refuse(format!(
                "the arguments of the tool `{}` are no object; wrap them in a struct",
                tool.name()
            ));
        }
    }
    match request.tool_choice() {
        ToolChoice::Required if seen.is_empty() && !has_hosted_tools => {
            refuse("a tool call is required, but the request has no tools".into())
        }
        ToolChoice::Tool(name) if !seen.contains(&wire_name(name)) => refuse(format!(
            "the tool choice names `{name}`, which is not among the request's tools"
        )),
        _ => Ok(()),
    }
}
