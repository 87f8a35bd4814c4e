//! Leaves the older tool results out of requests.

use std::{collections::BTreeSet, fmt};

use async_trait::async_trait;

use super::size::{Amount, Estimate, Size, TokenCounter};
use crate::{
    agent::{
        debug::debug_fields,
        middleware::{Middleware, ModelCall, NextModel, Setup},
    },
    error::NodeError,
    message::{HasMessages, Message, Role},
    model::ModelReply,
};

/// Sends a placeholder for the older tool results once the conversation has reached a size. The
/// state keeps them all, and the results that the model has yet to see are always sent.
///
/// A provider's prompt cache breaks wherever a request differs from the one before. So results are
/// cleared in batches, of at least a quarter of the trigger, and between those a request only grows.
/// A cleared result no longer counts towards the trigger.
///
/// ```
/// use stategraph::{agent::ClearToolResults, prelude::*};
///
/// let clear = ClearToolResults::at(Size::Tokens(100_000)).keep(5);
/// let agent = create_agent(ScriptedModel::new()).middleware(clear).build()?;
/// # Ok::<(), stategraph::Error>(())
/// ```
pub struct ClearToolResults {
    trigger: Size,
    keep: usize,
    exempt: BTreeSet<String>,
    placeholder: String,
    counter: Box<dyn TokenCounter>,
}

impl ClearToolResults {
    /// Clears all but the last three results whenever what is left of the conversation reaches
    /// `trigger`.
    pub fn at(trigger: Size) -> Self {
        Self {
            trigger,
            keep: 3,
            exempt: BTreeSet::new(),
            placeholder: "[This result was cleared to save room.]".into(),
            counter: Box::new(Estimate),
        }
    }

    /// Sets how many of the latest results stay, beside those of the tools in
    /// [`except`](Self::except).
    #[must_use]
    pub fn keep(mut self, results: usize) -> Self {
        self.keep = results;
        self
    }

    /// Never clears the results of these tools.
    #[must_use]
    pub fn except(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.exempt.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Sets the text that the model gets instead of a result.
    #[must_use]
    pub fn placeholder(mut self, text: impl Into<String>) -> Self {
        self.placeholder = text.into();
        self
    }

    /// Counts tokens with `counter` instead of an [`Estimate`].
    #[must_use]
    pub fn token_counter(mut self, counter: impl TokenCounter) -> Self {
        self.counter = Box::new(counter);
        self
    }

    fn cleared(&self, result: &Message) -> Message {
        result
            .clone()
            .with_blocks([self.placeholder.as_str().into()])
    }

    /// Whether `result`, which answers a call of `reply`, is from a tool that is never cleared.
    fn is_exempt(&self, result: &Message, reply: &Message) -> bool {
        let mut calls = reply.tool_calls();
        let name = result.name().or_else(|| {
            let call = calls.find(|call| Some(call.id()) == result.tool_call_id())?;
            Some(call.name())
        });
        name.is_some_and(|name| self.exempt.contains(name))
    }

    /// The places of the results to clear.
    ///
    /// Nothing is stored. This goes through the conversation and decides as it did for each earlier
    /// request, so a result that was cleared stays so, in any process.
    fn places_to_clear(&self, messages: &[Message], trigger: Amount) -> Vec<usize> {
        let (limit, counter) = match trigger {
            Amount::Messages(count) => (count as u64, None),
            Amount::Tokens(count) => (count, Some(&self.counter)),
        };
        // Each result that may be cleared, with the sum of what it and those before it would save.
        let mut results: Vec<(usize, u64)> = Vec::new();
        let mut latest_reply = None;
        let mut seen = 0;
        let mut cleared = 0;
        let mut size = 0_u64;
        for (at, message) in messages.iter().enumerate() {
            let weight = counter.map_or(1, |counter| counter.count(message));
            size = size.saturating_add(weight);
            if message.role() == Role::Assistant {
                latest_reply = Some(message);
                seen = results.len();
            } else if message.role() == Role::Tool
                && latest_reply.is_some_and(|reply| !self.is_exempt(message, reply))
            {
                let left = counter.map_or(0, |counter| counter.count(&self.cleared(message)));
                if weight > left {
                    let so_far = saving(&results, results.len());
                    results.push((at, so_far.saturating_add(weight - left)));
                }
            }
            let next = messages.get(at + 1);
            if next.is_some_and(|next| next.role() != Role::Assistant) {
                continue;
            }
            // A request ended here.
            let due = seen.min(results.len().saturating_sub(self.keep));
            let saved = saving(&results, cleared);
            let batch = saving(&results, due).saturating_sub(saved);
            if size.saturating_sub(saved) >= limit && batch >= limit.div_ceil(4) {
                cleared = due;
            }
        }
        results[..cleared].iter().map(|&(at, _)| at).collect()
    }
}

/// What clearing the first `count` of `results` saves.
fn saving(results: &[(usize, u64)], count: usize) -> u64 {
    results[..count].last().map_or(0, |&(_, sum)| sum)
}

#[async_trait]
impl<S: HasMessages, C: Send + Sync + 'static> Middleware<S, C> for ClearToolResults {
    fn check(&self, setup: &Setup<'_>) -> Result<(), String> {
        self.trigger.for_model(setup.model()?)?;
        for name in &self.exempt {
            setup.tool(name)?;
        }
        if self.placeholder.trim().is_empty() {
            return Err("the placeholder is empty, which providers refuse; give it a word".into());
        }
        Ok(())
    }

    async fn wrap_model_call(
        &self,
        call: ModelCall<'_, S, C>,
        next: NextModel<'_, S, C>,
    ) -> Result<ModelReply, NodeError> {
        let trigger = self.trigger.for_model(call.model())?;
        let places = self.places_to_clear(call.request().messages(), trigger);
        if places.is_empty() {
            return next.run(call).await;
        }
        let mut messages = call.request().messages().to_vec();
        for at in places {
            messages[at] = self.cleared(&messages[at]);
        }
        next.run(call.with_messages(messages)).await
    }
}

impl fmt::Debug for ClearToolResults {
    debug_fields!(ClearToolResults {
        trigger,
        keep,
        exempt
    });
}
