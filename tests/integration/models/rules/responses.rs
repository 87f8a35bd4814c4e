//! OpenAI's Responses, for a client that has nothing stored there.
//!
//! Three rules are stricter than OpenAI, which takes such a request and does the wrong thing in
//! silence: `store` must be false, a function must say whether it is `strict`, and a message's
//! `phase` must come back.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    check::{Verdict, is_default, list, name, only, parts, require, text},
    names::Gpt,
    schemas,
};

/// The ciphertext of the reasoning item with this id.
pub fn ciphertext(id: &str) -> String {
    format!("gAAAA/{id}+sealed==")
}

/// `outputs` has the items of each response that the server has given.
pub fn responses(body: &Value, outputs: &[Vec<Value>]) -> Verdict {
    only(
        body,
        "model input instructions store stream include max_output_tokens temperature top_p \
         reasoning tools tool_choice parallel_tool_calls text prompt_cache_key \
         prompt_cache_options metadata",
    )?;
    require!(body["store"] == false, "'store' must be false.");
    require!(
        body["max_output_tokens"]
            .as_u64()
            .is_none_or(|most| most >= 16),
        "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
    );
    tools(body)?;
    if let Some(format) = body["text"].get("format") {
        only(format, "type name schema strict description")?;
        name(&format["name"])?;
        if format["strict"] == true {
            schemas::strict(&format["schema"])?;
        }
    }
    let input = list(&body["input"]);
    require!(
        !input.is_empty(),
        "One of \"input\" or \"previous_response_id\" or 'prompt' or 'conversation_id' must be \
         provided."
    );
    for (at, item) in input.iter().enumerate() {
        match item["type"].as_str().unwrap_or("message") {
            "message" => message(item)?,
            "reasoning" => reasoning(item, input.get(at + 1), outputs)?,
            "function_call" => call(item, &input[..at], outputs)?,
            "function_call_output" => input_parts(&item["output"])?,
            "item_reference" => return Err(not_stored(item)),
            _ => {}
        }
    }
    pairs(input)?;
    if let Some(model) = Gpt::of(body) {
        settings(body, &model)?;
        input.iter().try_for_each(|item| phase(item, outputs))?;
    }
    Ok(())
}

fn not_stored(item: &Value) -> String {
    format!(
        "Item with id '{}' not found. Items are not persisted when `store` is set to false. Try \
         again with `store` set to true, or remove this item from your input.",
        text(&item["id"])
    )
}

fn tools(body: &Value) -> Verdict {
    let tools = list(&body["tools"]);
    for (at, tool) in tools.iter().enumerate() {
        if tool["type"] != "function" {
            continue;
        }
        only(tool, "type name description parameters strict")?;
        name(&tool["name"])?;
        require!(
            tool["strict"].is_boolean(),
            "Missing required parameter: 'tools[{at}].strict'."
        );
        require!(
            tool["parameters"]["properties"].is_object(),
            "Invalid schema: object schema missing properties."
        );
        if tool["strict"] == true {
            schemas::strict(&tool["parameters"])?;
        }
        if Gpt::of(body).is_some() {
            schemas::openai_root(tool)?;
        }
    }
    let choice = &body["tool_choice"];
    require!(
        choice != "required" || !tools.is_empty(),
        "Tool choice 'required' must be specified with 'tools' parameter."
    );
    require!(
        choice["type"] != "function" || tools.iter().any(|tool| tool["name"] == choice["name"]),
        "Tool choice 'function' not found in 'tools' parameter."
    );
    Ok(())
}

fn settings(body: &Value, model: &Gpt<'_>) -> Verdict {
    let effort = &body["reasoning"]["effort"];
    require!(
        effort.is_null() || model.can_reason(),
        "Unsupported parameter: 'reasoning.effort' is not supported with this model."
    );
    require!(
        effort != "none" || !model.always_reasons(),
        "Unsupported value: 'none' is not supported with the '{}' model.",
        model.name
    );
    require!(
        model.can_reason()
            || !list(&body["include"]).contains(&json!("reasoning.encrypted_content")),
        "Encrypted content is not supported with this model."
    );
    for setting in ["temperature", "top_p"] {
        require!(
            is_default(&body[setting]) || !model.reasons(effort),
            "Unsupported parameter: '{setting}' is not supported with this model."
        );
    }
    Ok(())
}

fn message(item: &Value) -> Verdict {
    only(item, "type role content phase id status")?;
    if item.get("id").is_some() {
        return Err(not_stored(item));
    }
    if item["role"] != "assistant" {
        only(item, "type role content")?;
        return input_parts(&item["content"]);
    }
    for part in list(&item["content"]) {
        require!(
            ["output_text", "refusal"].contains(&text(&part["type"])),
            "Invalid value: {}. Supported values are: 'output_text' and 'refusal'.",
            part["type"]
        );
    }
    Ok(())
}

fn input_parts(content: &Value) -> Verdict {
    require!(
        content.is_string() || content.is_array(),
        "Invalid type: expected a string or an array, got {content}."
    );
    for part in list(content) {
        require!(
            ["input_text", "input_image", "input_file"].contains(&text(&part["type"])),
            "Invalid value: {}. Supported values are: 'input_text', 'input_image' and \
             'input_file'.",
            part["type"]
        );
        require!(
            part["file_data"].is_null() || part["filename"].is_string(),
            "Missing required parameter: 'filename'."
        );
    }
    Ok(())
}

fn reasoning(item: &Value, next: Option<&Value>, outputs: &[Vec<Value>]) -> Verdict {
    let id = text(&item["id"]);
    require!(
        item["summary"].is_array(),
        "Missing required parameter: 'summary'."
    );
    let sealed = &item["encrypted_content"];
    if sealed.is_null() {
        return Err(not_stored(item));
    }
    let mut given = outputs.iter().flatten();
    let was_given = given.any(|own| own["id"] == id && own["encrypted_content"] == *sealed);
    require!(
        was_given || *sealed == ciphertext(id),
        "The encrypted content for item {id} could not be verified. Reason: Encrypted content \
         could not be decrypted or parsed."
    );
    let is_followed = next.is_some_and(|next| match next["role"].as_str() {
        Some(role) => role == "assistant",
        None => next["type"] != "function_call_output",
    });
    require!(
        is_followed,
        "Item '{id}' of type 'reasoning' was provided without its required following item."
    );
    Ok(())
}

fn call(item: &Value, earlier: &[Value], outputs: &[Vec<Value>]) -> Verdict {
    only(
        item,
        "type id call_id name arguments status namespace caller",
    )?;
    name(&item["name"])?;
    require!(
        item["arguments"].is_string(),
        "Invalid type for 'arguments': expected a string."
    );
    require!(
        (1..=64).contains(&text(&item["call_id"]).len()),
        "Invalid 'call_id': expected a string of 1 to 64 characters."
    );
    let Some(id) = item["id"].as_str() else {
        return Ok(());
    };
    require!(
        id.starts_with("fc"),
        "Invalid 'id': '{id}'. Expected an ID that begins with 'fc'."
    );
    // The id ties a call to the reasoning that led to it.
    let output = outputs
        .iter()
        .find(|output| output.iter().any(|own| own["id"] == id));
    let before = output
        .into_iter()
        .flatten()
        .take_while(|own| own["id"] != id);
    for reasoning in before.filter(|own| own["type"] == "reasoning") {
        require!(
            earlier.iter().any(|sent| sent["id"] == reasoning["id"]),
            "Item '{id}' of type 'function_call' was provided without its required 'reasoning' \
             item: '{}'.",
            text(&reasoning["id"])
        );
    }
    Ok(())
}

fn pairs(input: &[Value]) -> Verdict {
    let mut ids = HashSet::new();
    let mut unanswered = HashSet::new();
    for item in input {
        if let Some(id) = item["id"].as_str() {
            require!(ids.insert(id), "Duplicate item found with id {id}.");
        }
        let call_id = text(&item["call_id"]);
        if item["type"] == "function_call" {
            require!(
                unanswered.insert(call_id),
                "Duplicate function call with call_id {call_id}."
            );
        } else if item["type"] == "function_call_output" {
            require!(
                unanswered.remove(call_id),
                "No tool call found for function call output with call_id {call_id}."
            );
        }
    }
    match unanswered.iter().next() {
        Some(call_id) => Err(format!("No tool output found for function call {call_id}.")),
        None => Ok(()),
    }
}

/// A message is known by its text, since its id does not come back.
fn phase(item: &Value, outputs: &[Vec<Value>]) -> Verdict {
    let words = |message: &Value| -> String {
        let parts = parts(&message["content"]);
        parts.iter().map(|part| text(&part["text"])).collect()
    };
    if item["role"] != "assistant" {
        return Ok(());
    }
    let phases: Vec<_> = outputs
        .iter()
        .flatten()
        .filter(|own| own["type"] == "message" && words(own) == words(item))
        .map(|own| &own["phase"])
        .collect();
    require!(
        phases.is_empty() || phases.contains(&&item["phase"]),
        "The message {:?} had the phase {}.",
        words(item),
        phases[0]
    );
    Ok(())
}
