//! Limits on the calls of one run or one thread.
//!
//! Each reply carries the counts so far in its metadata, so they need no field in the state,
//! outlast a summary, and go back with a replay.

use std::{collections::BTreeSet, error::Error, fmt};

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::{
    agent::{
        marks::CALL_COUNTS,
        middleware::{Middleware, Setup, Turn},
        transcript::{error_result, is_from_person},
    },
    error::NodeError,
    message::{HasMessages, Message},
};

/// The calls so far, by one counter.
#[derive(Clone, Copy, Debug, Default)]
struct CallCounts {
    run: u64,
    thread: u64,
}

impl CallCounts {
    /// The latest counts of `counter`. Those from before the user's latest message count for the
    /// thread only.
    fn read(messages: &[Message], counter: &str) -> Self {
        let mut is_earlier_run = false;
        for message in messages.iter().rev() {
            if let Some(all) = message.metadata().get(CALL_COUNTS)
                && let Some(counts) = all.get(counter)
            {
                let count = |name: &str| counts[name].as_u64().unwrap_or_default();
                return Self {
                    run: if is_earlier_run { 0 } else { count("run") },
                    thread: count("thread"),
                };
            }
            is_earlier_run |= is_from_person(message);
        }
        Self::default()
    }

    /// Stores these counts in `reply`, beside those of other counters.
    fn write(self, reply: &mut Message, counter: &str) {
        let all = reply
            .metadata_mut()
            .entry(CALL_COUNTS)
            .or_insert(Value::Null);
        if !all.is_object() {
            *all = json!({});
        }
        all[counter] = json!({ "run": self.run, "thread": self.thread });
    }

    fn next(self) -> Self {
        Self {
            run: self.run.saturating_add(1),
            thread: self.thread.saturating_add(1),
        }
    }
}

/// How many calls are allowed.
#[derive(Clone, Copy, Debug)]
struct CallBudget {
    run: Option<u64>,
    thread: Option<u64>,
}

impl CallBudget {
    /// Fails if `used` leaves no room for one more of `what`.
    fn admit(self, used: CallCounts, what: &str) -> Result<(), LimitReached> {
        let scopes = [
            ("thread", self.thread, used.thread),
            ("run", self.run, used.run),
        ];
        for (scope, limit, used) in scopes {
            if let Some(limit) = limit
                && used >= limit
            {
                let message = format!("the limit of {limit} {what} per {scope} is reached");
                return Err(LimitReached(message));
            }
        }
        Ok(())
    }
}

/// A [`ModelCallLimit`] or a [`ToolCallLimit`] failed the run. Find it with `downcast_ref` on the
/// run's error.
#[derive(Clone, Debug)]
pub struct LimitReached(String);

impl fmt::Display for LimitReached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for LimitReached {}

impl LimitReached {
    /// The assistant message with which a run ends at a limit.
    fn closing_message(&self) -> Message {
        Message::assistant(format!("I have to stop here: {self}."))
    }
}

/// The methods that both limits have.
macro_rules! budget_options {
    () => {
        /// Allows `calls` after each message of the user's.
        pub fn per_run(calls: u64) -> Self {
            Self::within(CallBudget {
                run: Some(calls),
                thread: None,
            })
        }

        /// Allows `calls` in the whole conversation.
        pub fn per_thread(calls: u64) -> Self {
            Self::within(CallBudget {
                run: None,
                thread: Some(calls),
            })
        }

        /// Also limits the whole conversation.
        #[must_use]
        pub fn and_per_thread(mut self, calls: u64) -> Self {
            self.budget.thread = Some(calls);
            self
        }

        /// At the limit, fails the run with [`LimitReached`].
        #[must_use]
        pub fn fails_run(mut self) -> Self {
            self.at_limit = AtLimit::Fail;
            self
        }
    };
}

/// What happens to a call beyond the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum AtLimit {
    /// The call gets an error result, and the run goes on.
    Refuse,
    /// The run ends with a message.
    End,
    /// The run fails.
    Fail,
}

/// Limits the model's replies. At the limit the run ends with an assistant message that says so.
///
/// A run's count covers everything since the user's latest message, across pauses. The counts are
/// kept in the replies' metadata, under `stategraph.call_counts`. So agents on one conversation
/// share them. They outlast a summary, but removing those messages yourself resets them.
///
/// ```
/// use stategraph::{agent::ModelCallLimit, prelude::*};
///
/// let limit = ModelCallLimit::per_run(10).and_per_thread(200);
/// let agent = create_agent(ScriptedModel::new()).middleware(limit).build()?;
/// # Ok::<(), stategraph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ModelCallLimit {
    budget: CallBudget,
    at_limit: AtLimit,
}

/// The stored name of a [`ModelCallLimit`]'s counter.
const MODEL: &str = "model";

impl ModelCallLimit {
    fn within(budget: CallBudget) -> Self {
        Self {
            budget,
            at_limit: AtLimit::End,
        }
    }

    budget_options!();
}

#[async_trait]
impl<S: HasMessages, C: Send + Sync + 'static> Middleware<S, C> for ModelCallLimit {
    fn check(&self, setup: &Setup<'_>) -> Result<(), String> {
        setup.model().map(drop)
    }

    async fn before_model(&self, turn: &mut Turn<'_, S, C>) -> Result<(), NodeError> {
        let used = CallCounts::read(turn.messages(), MODEL);
        if let Err(reached) = self.budget.admit(used, "model calls") {
            if self.at_limit == AtLimit::Fail {
                return Err(reached.into());
            }
            turn.write(S::update_messages(reached.closing_message()));
            turn.end();
        }
        Ok(())
    }

    async fn after_model(
        &self,
        turn: &mut Turn<'_, S, C>,
        reply: &mut Message,
    ) -> Result<(), NodeError> {
        let used = CallCounts::read(turn.stored.messages(), MODEL);
        used.next().write(reply, MODEL);
        Ok(())
    }
}

/// Limits the calls to all tools, or to some. A call over the limit gets an error result, and the
/// model goes on. The counts are kept as for a [`ModelCallLimit`].
///
/// ```
/// use stategraph::{agent::ToolCallLimit, prelude::*};
///
/// /// Searches the web.
/// #[tool]
/// fn search(query: &str) -> String {
///     format!("nothing on {query}")
/// }
///
/// let agent = create_agent(ScriptedModel::new()).tools(tools![search]);
/// let agent = agent.middleware(ToolCallLimit::per_run(3).only(["search"])).build()?;
/// # Ok::<(), stategraph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ToolCallLimit {
    budget: CallBudget,
    at_limit: AtLimit,
    tools: Option<BTreeSet<String>>,
}

impl ToolCallLimit {
    fn within(budget: CallBudget) -> Self {
        Self {
            budget,
            at_limit: AtLimit::Refuse,
            tools: None,
        }
    }

    budget_options!();

    /// Counts only the calls to these tools, together.
    #[must_use]
    pub fn only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tools = Some(tools.into_iter().map(Into::into).collect());
        self
    }

    /// The stored name of its counter, and what that counts in words.
    fn counter(&self) -> (String, String) {
        let Some(tools) = &self.tools else {
            return ("tools".into(), "tool calls".into());
        };
        let names: Vec<_> = tools.iter().map(String::as_str).collect();
        let counter = format!("tools:{}", names.join(","));
        (counter, format!("calls to `{}`", names.join("` and `")))
    }

    /// At the limit, runs no call of that reply and ends the run with an assistant message that
    /// says so.
    #[must_use]
    pub fn ends_run(mut self) -> Self {
        self.at_limit = AtLimit::End;
        self
    }
}

#[async_trait]
impl<S: HasMessages, C: Send + Sync + 'static> Middleware<S, C> for ToolCallLimit {
    fn check(&self, setup: &Setup<'_>) -> Result<(), String> {
        setup.model()?;
        for name in self.tools.iter().flatten() {
            setup.tool(name)?;
        }
        Ok(())
    }

    async fn after_model(
        &self,
        turn: &mut Turn<'_, S, C>,
        reply: &mut Message,
    ) -> Result<(), NodeError> {
        let (counter, what) = self.counter();
        let before = CallCounts::read(turn.stored.messages(), &counter);
        let mut used = before;
        for call in turn.open_calls(reply) {
            if let Some(tools) = &self.tools
                && !tools.contains(call.name())
            {
                continue;
            }
            match (self.budget.admit(used, &what), self.at_limit) {
                (Ok(()), _) => used = used.next(),
                (Err(reached), AtLimit::Fail) => return Err(reached.into()),
                (Err(reached), AtLimit::Refuse) => {
                    let text = format!("This call was not run: {reached}. Go on without it.");
                    turn.write(S::update_messages(error_result(call, text)));
                }
                (Err(reached), AtLimit::End) => {
                    // No call of this reply will run, so none of them counts.
                    used = before;
                    turn.write(S::update_messages(reached.closing_message()));
                    turn.end();
                    break;
                }
            }
        }
        used.write(reply, &counter);
        Ok(())
    }
}
