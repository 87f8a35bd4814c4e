//! Writes a Messages request, in a form that the named model accepts.

use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use super::{
    decode::MessagesDecoder,
    turns::{self, Turn, cache_control, is_thinking, text_block},
};
use crate::{
    message::Role,
    model::{
        ToolChoice, ToolSpec,
        client::{exchange::Protocol, family, names::wire_name, outgoing::Outgoing, schema},
    },
};

/// The beta under which the server drops thinking that no longer fits its conversation.
pub(super) const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
pub(super) const BETA_HEADER: &str = "anthropic-beta";
const MAX_CACHE_BREAKPOINTS: usize = 4;

// The first versions of Claude that have each rule.
const HAS_STRUCTURED_OUTPUT: family::Version = (4, 1);
const REFUSES_BUDGET: family::Version = (4, 7);
const BINDS_THINKING: family::Version = (5, 1);

/// Whether an Anthropic model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Thinking {
    /// It does not. The newest models always think, and for them this is left out.
    Disabled,
    /// It decides for itself.
    Adaptive,
    /// It does, for up to this many tokens: at least 1,024, and fewer than `max_tokens`. Thinking
    /// is disabled for a request that forces a tool call, whose own `max_tokens` leaves no room, or
    /// that goes on with another model's tool calls. Claude 4.7 and later take no budget, and get
    /// [`Adaptive`](Self::Adaptive).
    Budget(u32),
}

/// The Messages API, with the settings that only it has.
#[derive(Clone, Debug)]
pub(super) struct Messages {
    pub thinking: Option<Thinking>,
    pub caches_prompts: bool,
    /// The user's betas and [`BINDING_BETA`].
    pub betas: HeaderValue,
}

impl Protocol for Messages {
    const PROVIDER: &str = "anthropic";

    type Decoder = MessagesDecoder;

    /// The request always has a `max_tokens`, because the builder gives the client a default.
    fn body(&self, outgoing: &Outgoing<'_>) -> Value {
        let request = outgoing.request;
        let stream = !outgoing.settings.unstreamed;
        let mut body = json!({ "model": outgoing.model, "max_tokens": request.max_tokens(), "stream": stream });
        let mut system = system(outgoing);
        let mut turns = turns::of(outgoing);

        let thinking = self.add_thinking(&mut body, &mut turns, outgoing);
        let thinks = !matches!(thinking, None | Some(Thinking::Disabled));
        if let Some(temperature) = request.temperature() {
            if thinks || family::refuses_sampling(outgoing.model) {
                outgoing.warn(
                    "`temperature` is left out, because Claude refuses it while it thinks, and always \
                     from 4.7 on",
                );
            } else {
                body["temperature"] = temperature.into();
            }
        }
        if let Some(effort) = outgoing.settings.effort {
            body["output_config"]["effort"] = effort.name().into();
        }
        add_response_schema(&mut body, &mut system, outgoing);
        if outgoing.has_tool_choice() {
            body["tools"] = request.tools().iter().map(tool).collect();
            body["tool_choice"] = tool_choice(&mut system, outgoing);
        }
        if let Some(container) = turns::container(outgoing) {
            body["container"] = container.into();
        }

        let takes_prefill = !thinks && request.response_schema().is_none();
        turns::end(&mut turns, takes_prefill, outgoing);
        self.add_caching(&mut body, &mut system, &mut turns, outgoing);
        if !system.is_empty() {
            body["system"] = joined_if_plain(system);
        }
        body["messages"] = turns.into_iter().map(Turn::into_json).collect();
        body
    }

    fn headers(&self, body: &Value) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if body["thinking"]["block_binding"].is_object() {
            headers.insert(BETA_HEADER, self.betas.clone());
        }
        headers
    }
}

impl Messages {
    /// Sets how the model thinks in this request, and returns that.
    fn add_thinking(
        &self,
        body: &mut Value,
        turns: &mut [Turn],
        outgoing: &Outgoing<'_>,
    ) -> Option<Thinking> {
        let mut thinking = match self.thinking {
            Some(Thinking::Budget(tokens)) => Some(within_budget(tokens, turns, outgoing)),
            Some(Thinking::Disabled) if always_thinks(outgoing.model) => {
                outgoing.warn("`Thinking::Disabled` is left out, because this model always thinks; lower its `effort`");
                None
            }
            other => other,
        };
        // These models refuse thinking once anything before it has changed, as a summary or a new
        // prompt changes it. Only in the adaptive mode can the server drop just what no longer fits.
        let mut is_bound = family::version(outgoing.model, "claude") >= Some(BINDS_THINKING)
            && turns.iter().any(|turn| turn.blocks.iter().any(is_thinking));
        if is_bound && thinking == Some(Thinking::Disabled) {
            for turn in turns {
                turn.blocks.retain(|block| !is_thinking(block));
            }
            is_bound = false;
        } else if is_bound {
            thinking = Some(Thinking::Adaptive);
        }
        body["thinking"] = match thinking? {
            Thinking::Disabled => json!({ "type": "disabled" }),
            Thinking::Adaptive => json!({ "type": "adaptive" }),
            Thinking::Budget(tokens) => json!({ "type": "enabled", "budget_tokens": tokens }),
        };
        if is_bound {
            body["thinking"]["block_binding"] = json!({ "prefix_mismatch_behavior": "drop_block" });
        }
        thinking
    }

    /// Turns automatic caching on if that was asked for, and keeps the breakpoints within the limit.
    fn add_caching(
        &self,
        body: &mut Value,
        system: &mut [Value],
        turns: &mut [Turn],
        outgoing: &Outgoing<'_>,
    ) {
        let mut room = MAX_CACHE_BREAKPOINTS;
        let of_user = outgoing.extra_field("cache_control");
        if self.caches_prompts || of_user.is_object() {
            body["cache_control"] = cache_control();
            room -= 1;
        }
        // A breakpoint may not expire sooner than a later one, so all get the request's lifetime.
        let mut control = cache_control();
        if of_user["ttl"].is_string() {
            control["ttl"] = of_user["ttl"].clone();
        }
        let blocks = turns.iter_mut().flat_map(|turn| &mut turn.blocks);
        for block in system.iter_mut().chain(blocks).rev() {
            let Some(fields) = block.as_object_mut() else {
                continue;
            };
            match fields.get_mut("cache_control") {
                Some(own) if own["ttl"].is_null() => own.clone_from(&control),
                Some(_) => {}
                None => continue,
            }
            if room == 0 {
                fields.remove("cache_control");
                outgoing.warn("the earliest cache breakpoints are left out, because a request may have only four");
            }
            room = room.saturating_sub(1);
        }
        // The tools and instructions are the same in other conversations, which can then share them.
        if let Some(last) = system
            .last_mut()
            .filter(|_| self.caches_prompts && room > 0)
        {
            last["cache_control"] = control;
        }
    }
}

fn always_thinks(model: &str) -> bool {
    let is_large = family::is(model, "opus") || family::is(model, "sonnet");
    family::is(model, "fable")
        || family::is(model, "mythos")
        || (is_large && family::version(model, "claude") >= Some((5, 5)))
}

/// What becomes of a thinking budget of `tokens` in this request.
fn within_budget(tokens: u32, turns: &[Turn], outgoing: &Outgoing<'_>) -> Thinking {
    if family::version(outgoing.model, "claude") >= Some(REFUSES_BUDGET) {
        outgoing.warn(
            "the thinking budget is left out, because this model takes none; set its `effort`",
        );
        return Thinking::Adaptive;
    }
    let request = outgoing.request;
    let forces_tool = matches!(
        request.tool_choice(),
        ToolChoice::Required | ToolChoice::Tool(_)
    );
    let has_no_room = request.max_tokens().is_some_and(|limit| tokens >= limit);
    if forces_tool || has_no_room || turns::began_without_thinking(turns) {
        outgoing.warn(
            "thinking is disabled for a request that forces a tool, has too small a `max_tokens`, or \
             goes on with a turn that began without thinking",
        );
        return Thinking::Disabled;
    }
    Thinking::Budget(tokens)
}

/// Has the server enforce the response's schema if it can, and otherwise tells the model of it.
fn add_response_schema(body: &mut Value, system: &mut Vec<Value>, outgoing: &Outgoing<'_>) {
    let Some(output) = outgoing.request.response_schema() else {
        return;
    };
    let given = output.ordered_schema();
    let claude = family::version(outgoing.model, "claude");
    let is_supported = claude.is_none_or(|version| version >= HAS_STRUCTURED_OUTPUT);
    if is_supported
        && !schema::is_recursive(&given)
        && let Some(schema) = schema::strict(&given)
    {
        body["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema });
        return;
    }
    outgoing.warn(
        "the response's schema is given as an instruction and is not enforced, because it has a map, \
         a tuple, a free value or a recursion, or because the model is too old",
    );
    system.push(text_block(&format!(
        "Give your final answer as bare JSON that fits this schema, with no other text and no code \
         fence: {}",
        schema::in_words(&given)
    )));
}

fn tool(spec: &ToolSpec) -> Value {
    json!({
        "name": wire_name(spec.name()),
        "description": spec.description(),
        "input_schema": schema::of_arguments(spec),
    })
}

/// The choice of tool. A model that cannot be forced to one is told to call it.
fn tool_choice(system: &mut Vec<Value>, outgoing: &Outgoing<'_>) -> Value {
    let (forced, wanted) = match outgoing.request.tool_choice() {
        ToolChoice::Auto => return json!({ "type": "auto" }),
        ToolChoice::None => return json!({ "type": "none" }),
        ToolChoice::Required => (json!({ "type": "any" }), "one of your tools".to_owned()),
        ToolChoice::Tool(name) => {
            let name = wire_name(name);
            (
                json!({ "type": "tool", "name": name }),
                format!("the tool `{name}`"),
            )
        }
    };
    if !family::refuses_forced_tool(outgoing.model) {
        return forced;
    }
    outgoing.warn("the tool choice is given as an instruction, because this model refuses to be forced to a tool");
    system.push(text_block(&format!(
        "Every reply of yours must call {wanted}."
    )));
    json!({ "type": "auto" })
}

/// The request's prompt, then every system message.
fn system(outgoing: &Outgoing<'_>) -> Vec<Value> {
    let prompt = outgoing.request.system_prompt();
    let mut blocks = Vec::from_iter(prompt.map(text_block));
    for message in outgoing.request.messages() {
        if message.role() == Role::System {
            let mut block = text_block(&outgoing.instructions_in(message));
            if message.is_cache_breakpoint() {
                block["cache_control"] = cache_control();
            }
            blocks.push(block);
        }
    }
    blocks.retain(|block| {
        block["text"]
            .as_str()
            .is_some_and(|text| !text.trim().is_empty())
    });
    blocks
}

/// The instructions as one text, unless they hold a cache breakpoint.
fn joined_if_plain(system: Vec<Value>) -> Value {
    if system
        .iter()
        .any(|block| block.get("cache_control").is_some())
    {
        return system.into();
    }
    let texts: Vec<_> = system
        .iter()
        .filter_map(|block| block["text"].as_str())
        .collect();
    texts.join("\n\n").into()
}
