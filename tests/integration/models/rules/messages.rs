//! Anthropic's Messages.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    binding::{self, BINDING_BETA},
    check::{Verdict, is_default, list, name, only, parts, require, text},
    names::Claude,
    schemas,
};

const UNANSWERED: &str = "`tool_use` ids were found without `tool_result` blocks immediately after";

/// `betas` is the header `anthropic-beta`.
pub fn messages(body: &Value, betas: &str) -> Verdict {
    only(
        body,
        "model messages system max_tokens stream temperature top_p thinking tools tool_choice \
         output_config cache_control container metadata",
    )?;
    let model = Claude::of(body);
    thinking(body, betas)?;
    tools_and_format(body, model.is_some())?;
    cache_marks(body)?;
    for block in list(&body["system"]) {
        one_block(block, "system")?;
    }
    let turns = list(&body["messages"]);
    order(
        turns,
        model.as_ref().is_some_and(Claude::takes_system_turns),
    )?;
    contents(turns)?;
    if let Some(model) = model {
        settings(body, &model)?;
        conversation(body, &model)?;
    }
    Ok(())
}

fn forces_a_tool(body: &Value) -> bool {
    ["any", "tool"].contains(&text(&body["tool_choice"]["type"]))
}

fn thinking(body: &Value, betas: &str) -> Verdict {
    let max_tokens = body["max_tokens"]
        .as_u64()
        .ok_or("max_tokens: Field required")?;
    let thinking = &body["thinking"];
    let mode = text(&thinking["type"]);
    let is_on = ["enabled", "adaptive"].contains(&mode);
    let has_beta = betas.split(',').any(|beta| beta.trim() == BINDING_BETA);
    require!(
        thinking["block_binding"].is_null() || (is_on && has_beta),
        "thinking.{mode}.block_binding: Extra inputs are not permitted"
    );
    require!(
        thinking["display"].is_null() || is_on,
        "thinking.{mode}.display: Extra inputs are not permitted"
    );
    if mode == "enabled" {
        let budget = thinking["budget_tokens"].as_u64().unwrap_or(0);
        require!(
            budget >= 1024,
            "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
        );
        require!(
            budget < max_tokens,
            "`max_tokens` must be greater than `thinking.budget_tokens`."
        );
        require!(
            !forces_a_tool(body),
            "Thinking may not be enabled when tool_choice forces tool use."
        );
        require!(
            is_default(&body["temperature"]),
            "`temperature` may only be set to 1 when thinking is enabled."
        );
    }
    Ok(())
}

fn tools_and_format(body: &Value, is_claude: bool) -> Verdict {
    require!(
        body["tool_choice"].is_null() || body["tools"].is_array(),
        "tool_choice may only be specified while providing tools"
    );
    let enforced = if is_claude {
        schemas::claude_subset
    } else {
        schemas::strict
    };
    let mut names = HashSet::new();
    for (at, tool) in list(&body["tools"]).iter().enumerate() {
        name(&tool["name"])?;
        require!(
            names.insert(text(&tool["name"])),
            "tools: Tool names must be unique."
        );
        // A tool with another type is one of Anthropic's own, and has no schema.
        if tool["type"].as_str().is_some_and(|kind| kind != "custom") {
            continue;
        }
        let schema = &tool["input_schema"];
        let placed = |fault| format!("tools.{at}.custom.input_schema: {fault}");
        require!(
            schema["type"] == "object",
            "tools.{at}.custom.input_schema.type: Input should be 'object'"
        );
        if is_claude {
            schemas::claude_root(schema).map_err(placed)?;
        }
        if tool["strict"] == true {
            enforced(schema).map_err(placed)?;
        }
    }
    let schema = body["output_config"]["format"].get("schema");
    let verdict = schema.map_or(Ok(()), enforced);
    verdict.map_err(|fault| format!("output_config.format.schema: {fault}"))
}

/// The mark at the top of a request takes one of the four places too.
fn cache_marks(body: &Value) -> Verdict {
    let turns = list(&body["messages"]).iter();
    let blocks: Vec<_> = turns.flat_map(|turn| list(&turn["content"])).collect();
    let inner = blocks.iter().flat_map(|block| list(&block["content"]));
    let marks = inner
        .chain(blocks.iter().copied())
        .chain(list(&body["system"]))
        .chain(list(&body["tools"]))
        .chain([body])
        .filter(|holder| !holder["cache_control"].is_null())
        .count();
    require!(
        marks <= 4,
        "A maximum of 4 blocks with cache_control may be provided. Found {marks}."
    );
    Ok(())
}

/// Anthropic merges neighbours of one role, but servers that copy its API do not.
fn order(turns: &[Value], takes_system_turns: bool) -> Verdict {
    require!(
        !turns.is_empty(),
        "messages: at least one message is required"
    );
    let mut previous = "assistant";
    for (at, turn) in turns.iter().enumerate() {
        let role = text(&turn["role"]);
        require!(
            role != "system" || takes_system_turns,
            "messages: Unexpected role \"system\". The Messages API accepts a top-level `system` \
             parameter, not \"system\" as an input message role."
        );
        let fits = match role {
            "user" => previous == "assistant",
            "assistant" | "system" => previous != "assistant",
            _ => false,
        };
        require!(
            fits,
            "messages.{at}: roles must alternate, starting with the user"
        );
        previous = role;
    }
    Ok(())
}

fn contents(turns: &[Value]) -> Verdict {
    let mut used_ids = HashSet::new();
    let mut unanswered = HashSet::new();
    for (turn_at, turn) in turns.iter().enumerate() {
        let blocks = parts(&turn["content"]);
        let mut is_among_results = true;
        for (at, block) in blocks.iter().enumerate() {
            let path = format!("messages.{turn_at}.content.{at}");
            if block["type"] == "tool_result" {
                require!(
                    is_among_results && unanswered.remove(&block["tool_use_id"].to_string()),
                    "{path}: unexpected `tool_use_id` found in `tool_result` blocks"
                );
                result(block, &path)?;
                continue;
            }
            require!(
                !is_among_results || unanswered.is_empty(),
                "{path}: {UNANSWERED}"
            );
            is_among_results = false;
            one_block(block, &path)?;
            if block["type"] == "tool_use" {
                require!(
                    used_ids.insert(block["id"].to_string()),
                    "{path}: `tool_use` ids must be unique"
                );
                unanswered.insert(block["id"].to_string());
            }
        }
        require!(
            !is_among_results || unanswered.is_empty(),
            "messages.{turn_at}: {UNANSWERED}"
        );
        let last = blocks
            .last()
            .ok_or("all messages must have non-empty content")?;
        require!(
            !text(&last["type"]).ends_with("thinking"),
            "messages.{turn_at}: The final block in an assistant message cannot be `thinking`."
        );
        let is_prefill = turn_at + 1 == turns.len() && turn["role"] == "assistant";
        require!(
            !is_prefill || !text(&last["text"]).ends_with([' ', '\n']),
            "messages: final assistant content cannot end with trailing whitespace"
        );
    }
    require!(unanswered.is_empty(), "messages: {UNANSWERED}");
    Ok(())
}

fn result(block: &Value, path: &str) -> Verdict {
    let content = parts(&block["content"]);
    require!(
        block["is_error"] != true || !content.is_empty(),
        "{path}.tool_result: content cannot be empty if `is_error` is true"
    );
    content.iter().try_for_each(|inner| one_block(inner, path))
}

fn one_block(block: &Value, path: &str) -> Verdict {
    let kind = text(&block["type"]);
    require!(
        !kind.ends_with("thinking") || block["cache_control"].is_null(),
        "{path}.{kind}.cache_control: Extra inputs are not permitted"
    );
    require!(
        kind != "text" || !text(&block["text"]).trim().is_empty(),
        "{path}: text content blocks must contain non-whitespace text"
    );
    require!(
        kind != "thinking" || binding::is_genuine(block),
        "{path}: Invalid `signature` in `thinking` block"
    );
    let is_valid = match kind {
        "text" | "thinking" => true,
        "redacted_thinking" => block["data"].is_string(),
        "image" | "document" => block["source"].is_object(),
        "tool_use" | "server_tool_use" => {
            name(&block["id"]).and(name(&block["name"])).is_ok() && block["input"].is_object()
        }
        _ => kind.ends_with("_tool_result"),
    };
    require!(is_valid, "{path}: invalid block {block}");
    Ok(())
}

fn settings(body: &Value, model: &Claude<'_>) -> Verdict {
    let mode = text(&body["thinking"]["type"]);
    let is_supported = match mode {
        "enabled" => model.takes_budget_and_sampling(),
        "disabled" => model.can_stop_thinking(),
        _ => true,
    };
    require!(
        is_supported,
        "\"thinking.type.{mode}\" is not supported for this model. Use \"thinking.type.adaptive\" \
         and \"output_config.effort\" to control thinking behavior."
    );
    require!(
        mode != "adaptive" || model.takes_adaptive_thinking(),
        "adaptive thinking is not supported on this model"
    );
    for setting in ["temperature", "top_p"] {
        require!(
            is_default(&body[setting]) || model.takes_budget_and_sampling(),
            "`{setting}` is deprecated for this model."
        );
    }
    require!(
        mode != "adaptive" || is_default(&body["temperature"]),
        "`temperature` may only be set to 1 when thinking is enabled or in adaptive mode."
    );
    require!(
        !forces_a_tool(body) || model.takes_a_forced_tool(),
        "tool_choice: type \"tool\" and \"any\" are not supported for this model."
    );
    Ok(())
}

fn conversation(body: &Value, model: &Claude<'_>) -> Verdict {
    let last = list(&body["messages"]).last().unwrap_or(&Value::Null);
    // Only a turn in which Anthropic runs a tool of its own ends in `pause_turn`.
    let was_paused = list(&last["content"])
        .iter()
        .any(|block| block["type"] == "server_tool_use");
    require!(
        last["role"] != "assistant" || was_paused || model.takes_prefill(),
        "This model does not support assistant message prefill. The conversation must end with a \
         user message."
    );
    let drops = body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    match binding::unbound_blocks(body).first() {
        Some((path, difference)) if model.binds_thinking() && !drops => Err(format!(
            "{path}: Invalid `signature` in `thinking` block. The block is bound to a different \
             conversation. Remove the block, or set \
             `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\". That setting \
             requires the `{BINDING_BETA}` value in the `anthropic-beta` header. {difference}"
        )),
        _ => Ok(()),
    }
}
