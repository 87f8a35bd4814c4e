//! The question about a tool call, and its answers. Both are stored.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::engine::ctx::question::Question;

/// The question whether a tool call may run. Its answer is a [`Decision`].
///
/// As JSON it has `tool_call_id`, `name`, `arguments`, `description` and `allowed_decisions`.
/// Answers in JSON need `app.with_question::<ToolApproval>()`. A decision that is not allowed
/// leaves the question open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolApproval {
    pub(super) tool_call_id: String,
    pub(super) name: String,
    pub(super) arguments: Map<String, Value>,
    pub(super) description: String,
    pub(super) allowed_decisions: Vec<DecisionKind>,
}

impl ToolApproval {
    pub(super) fn plain_description(tool: &str, arguments: &Map<String, Value>) -> String {
        format!("Run `{tool}` with {}?", Value::from(arguments.clone()))
    }

    /// The id of the call.
    pub fn tool_call_id(&self) -> &str {
        &self.tool_call_id
    }

    /// The tool's name.
    pub fn tool_name(&self) -> &str {
        &self.name
    }

    /// The arguments that it would run with.
    pub fn arguments(&self) -> &Map<String, Value> {
        &self.arguments
    }

    /// The question in words.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The decisions that are accepted.
    pub fn allowed_decisions(&self) -> &[DecisionKind] {
        &self.allowed_decisions
    }
}

impl Question for ToolApproval {
    const NAME: &'static str = "stategraph.tool_approval";
    // A decision holds only for the call that was shown, however the question is worded.
    const __IDENTIFIED_BY: &'static [&'static str] = &["tool_call_id", "name", "arguments"];
    type Answer = Decision;

    fn validate(&self, decision: &Decision) -> Result<(), String> {
        let allowed = &self.allowed_decisions;
        if !allowed.contains(&decision.kind()) {
            return Err(format!("`{}` allows only {allowed:?}", self.name));
        }
        if let Decision::Edit { arguments } = decision
            && !arguments.is_object()
        {
            return Err("the edited arguments must be a JSON object".into());
        }
        Ok(())
    }
}

/// The answer to a [`ToolApproval`]. As JSON it reads `{"type": "reject", "message": "Too much."}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Decision {
    /// Runs the call.
    #[serde(deserialize_with = "no_fields")]
    Approve,
    /// Runs the tool with other arguments. The result tells the model so.
    /// The model's own message keeps the arguments that it wrote.
    #[non_exhaustive]
    Edit {
        /// All the arguments, as a JSON object.
        arguments: Value,
    },
    /// Gives the model an error result instead.
    #[non_exhaustive]
    Reject {
        /// The reason, for the model.
        #[serde(default)]
        message: Option<String>,
    },
    /// Gives the model a result of the person's instead.
    #[non_exhaustive]
    Respond {
        /// That result.
        message: String,
    },
}

/// Refuses an `approve` that has fields. Serde would ignore its `arguments`, and the call would run
/// with others than the person meant.
fn no_fields<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Approve {}

    Approve::deserialize(deserializer).map(drop)
}

impl Decision {
    /// Runs the tool with these arguments, a JSON object.
    pub fn edit(arguments: Value) -> Self {
        Self::Edit { arguments }
    }

    /// Refuses the call, and tells the model why unless `reason` is empty.
    pub fn reject(reason: impl Into<String>) -> Self {
        Self::Reject {
            message: Some(reason.into()).filter(|reason| !reason.is_empty()),
        }
    }

    /// Answers in the tool's place.
    pub fn respond(result: impl Into<String>) -> Self {
        Self::Respond {
            message: result.into(),
        }
    }

    /// Which kind it is.
    pub fn kind(&self) -> DecisionKind {
        match self {
            Self::Approve => DecisionKind::Approve,
            Self::Edit { .. } => DecisionKind::Edit,
            Self::Reject { .. } => DecisionKind::Reject,
            Self::Respond { .. } => DecisionKind::Respond,
        }
    }
}

/// The kinds of [`Decision`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DecisionKind {
    /// [`Decision::Approve`].
    Approve,
    /// [`Decision::Edit`].
    Edit,
    /// [`Decision::Reject`].
    Reject,
    /// [`Decision::Respond`].
    Respond,
}
