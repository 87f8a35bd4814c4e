//! Which calls are put to a person, and how.

use std::{fmt, time::Duration};

use serde_json::{Map, Value};

use super::question::{DecisionKind, ToolApproval};
use crate::{
    agent::{debug::debug_fields, middleware::Setup},
    message::ToolCall,
    model::ToolSpec,
};

type OnArguments<T> = Box<dyn Fn(&Map<String, Value>) -> T + Send + Sync>;

/// How the calls to a tool are put to a person. Of several for one tool, the first that applies is
/// used.
///
/// ```
/// use stategraph::{agent::{DecisionKind, Review}, prelude::*};
///
/// let large = Review::new("refund")
///     .when(|arguments| {
///         let cents = arguments.get("cents").and_then(|cents| cents.as_u64());
///         cents.is_none_or(|cents| cents > 500)
///     })
///     .allow([DecisionKind::Approve, DecisionKind::Reject]);
/// let approval = Approval::of([large]);
/// ```
pub struct Review {
    tools: Tools,
    allowed: Vec<DecisionKind>,
    applies: Option<OnArguments<bool>>,
    describe: Option<OnArguments<String>>,
    pub(super) timeout: Option<Duration>,
}

/// The tools that a review is about.
enum Tools {
    Named(String),
    Matching(Box<dyn Fn(&ToolSpec) -> bool + Send + Sync>),
}

impl Review {
    /// Asks about every call to `tool`, and allows every decision.
    pub fn new(tool: impl Into<String>) -> Self {
        Self::of(Tools::Named(tool.into()))
    }

    /// Asks about every call to a tool whose [annotations](ToolSpec::annotations) say that it may
    /// destroy something, and allows every decision.
    ///
    /// That is each MCP tool, unless its server says `readOnlyHint: true` or
    /// `destructiveHint: false`. A server can lie, so rely on this only for one that you trust. A
    /// tool of your own has no annotations unless you gave it some, so name it as well.
    ///
    /// ```
    /// use stategraph::{agent::Review, prelude::*};
    ///
    /// let approval = Approval::of([Review::destructive(), Review::new("refund")]);
    /// ```
    pub fn destructive() -> Self {
        Self::matching(|spec| {
            let hint = |name| spec.annotations().get(name).and_then(Value::as_bool);
            match (hint("readOnlyHint"), hint("destructiveHint")) {
                (Some(true), _) | (None, None) => false,
                (_, destructive) => destructive.unwrap_or(true),
            }
        })
    }

    /// Asks about every call to a tool that `picks` says yes to, and allows every decision. It may
    /// pick none.
    ///
    /// ```
    /// use stategraph::{agent::Review, prelude::*};
    ///
    /// let approval = Approval::of([Review::matching(|tool| tool.name().starts_with("shop_"))]);
    /// ```
    pub fn matching(picks: impl Fn(&ToolSpec) -> bool + Send + Sync + 'static) -> Self {
        Self::of(Tools::Matching(Box::new(picks)))
    }

    fn of(tools: Tools) -> Self {
        use DecisionKind::{Approve, Edit, Reject, Respond};
        Self {
            tools,
            allowed: vec![Approve, Edit, Reject, Respond],
            applies: None,
            describe: None,
            timeout: None,
        }
    }

    /// Allows only these decisions.
    #[must_use]
    pub fn allow(mut self, decisions: impl IntoIterator<Item = DecisionKind>) -> Self {
        self.allowed = decisions.into_iter().collect();
        self
    }

    /// Asks only if `applies` says so. It sees the arguments unchecked, of any type or missing. A
    /// call that was asked about waits for its decision, whatever `applies` says later.
    #[must_use]
    pub fn when(
        mut self,
        applies: impl Fn(&Map<String, Value>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.applies = Some(Box::new(applies));
        self
    }

    /// As [`Approval::timeout`](super::Approval::timeout), for this review's questions.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Words the question for the person.
    #[must_use]
    pub fn describe(
        mut self,
        describe: impl Fn(&Map<String, Value>) -> String + Send + Sync + 'static,
    ) -> Self {
        self.describe = Some(Box::new(describe));
        self
    }

    /// Refuses a name that is no tool's, because a misspelt name would let the real tool run
    /// unasked.
    pub(super) fn check(&self, setup: &Setup<'_>) -> Result<(), String> {
        let subject = match &self.tools {
            Tools::Named(name) => format!("`{}`", setup.tool(name)?.name()),
            Tools::Matching(_) => "the tools that a review picks".into(),
        };
        if self.allowed.is_empty() {
            return Err(format!("no decision is allowed on {subject}; allow one"));
        }
        Ok(())
    }

    /// The question about `call`, if this review applies to it.
    pub(super) fn question(
        &self,
        call: &ToolCall,
        spec: Option<&ToolSpec>,
        arguments: &Map<String, Value>,
    ) -> Option<ToolApproval> {
        let is_its_tool = match &self.tools {
            Tools::Named(name) => name == call.name(),
            Tools::Matching(picks) => spec.is_some_and(picks),
        };
        if !is_its_tool
            || self
                .applies
                .as_ref()
                .is_some_and(|applies| !applies(arguments))
        {
            return None;
        }
        let description = match &self.describe {
            Some(describe) => describe(arguments),
            None => ToolApproval::plain_description(call.name(), arguments),
        };
        Some(ToolApproval {
            tool_call_id: call.id().into(),
            name: call.name().into(),
            arguments: arguments.clone(),
            description,
            allowed_decisions: self.allowed.clone(),
        })
    }
}

impl From<&str> for Review {
    fn from(tool: &str) -> Self {
        Self::new(tool)
    }
}

impl From<String> for Review {
    fn from(tool: String) -> Self {
        Self::new(tool)
    }
}

impl fmt::Debug for Review {
    debug_fields!(Review { tools, allowed });
}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => name.fmt(f),
            Self::Matching(_) => f.write_str("Matching"),
        }
    }
}
