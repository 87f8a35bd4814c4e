//! The reviews of LangChain's `HumanInTheLoopMiddleware` as our approvals, with the decisions that
//! have been made and not yet carried out.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    agent::Call,
    level::{EDITS, MODEL},
    python,
    report::{damaged, refusal},
    saved::{INTERRUPT, RESUME, Saved, Write},
};
use crate::{error::Error, message::ToolCall};

pub(super) const TOOL_APPROVAL: &str = "stategraph.tool_approval";

/// A `ToolApproval` and its `Decision`, as JSON, since those types come with another feature.
pub(super) struct Approval {
    pub(super) question: Value,
    pub(super) decision: Option<Value>,
}

pub(super) struct Approvals<'s> {
    calls: Vec<Call<'s>>,
    /// By the places of their calls. A call that has a result has none.
    pub(super) found: BTreeMap<usize, Approval>,
}

impl<'s> Approvals<'s> {
    pub(super) fn of(calls: Vec<Call<'s>>) -> Self {
        let found = BTreeMap::new();
        Self { calls, found }
    }

    /// Reads the rows of one task, and says whether that has asked for a review.
    pub(super) fn read_task<'w>(
        &mut self,
        rows: impl Iterator<Item = &'w Write> + Clone,
    ) -> Result<bool, Error> {
        let first_of = |channel: &str| -> Result<Value, Error> {
            let Some(row) = rows.clone().find(|row| row.channel == channel) else {
                return Ok(Value::Null);
            };
            Ok(python::plain(&row.value()?)?.approximate()[0].clone())
        };
        let (interrupt, answer) = (first_of(INTERRUPT)?, first_of(RESUME)?);
        let asked = &interrupt["value"];
        if let Some(requests) = asked["action_requests"].as_array() {
            self.read_batch(requests, &asked["review_configs"], &answer["decisions"])?;
            return Ok(true);
        }
        if asked["type"] != "tool_approval" {
            return Ok(false);
        }
        let is_meant = |(call, _): &&Call<'_>| asked["tool_call_id"] == call.id();
        let call = *self.calls.iter().find(is_meant).ok_or_else(no_such_call)?;
        let allowed = allowed_by(&interrupt["response_schema"]);
        self.add(call, asked, &allowed, &answer)?;
        Ok(true)
    }

    /// One interrupt asks about several calls, in their order.
    fn read_batch(
        &mut self,
        requests: &[Value],
        configs: &Value,
        decisions: &Value,
    ) -> Result<(), Error> {
        // LangChain has refused any other number of them.
        let is_decided = decisions.as_array().map(Vec::len) == Some(requests.len());
        let mut calls = self.calls.clone().into_iter();
        for (number, request) in requests.iter().enumerate() {
            let is_meant = |(call, _): &Call<'_>| {
                request["name"] == call.name() && arguments_of(call) == request["args"]
            };
            let decision = match is_decided {
                true => &decisions[number],
                false => &Value::Null,
            };
            match calls.clone().position(|call| is_meant(&call)) {
                Some(skipped) => {
                    let call = calls.nth(skipped).ok_or_else(no_such_call)?;
                    let allowed = &configs[number]["allowed_decisions"];
                    self.add(call, request, allowed, decision)?;
                }
                // The reply has been changed, as earlier versions of LangChain do for an edit.
                None if is_decided => {}
                None => return Err(no_such_call()),
            }
        }
        Ok(())
    }

    /// Under `durability="exit"` no answer is stored, and only the state tells of an edit.
    pub(super) fn read_edits(&mut self, saved: &Saved) -> Result<(), Error> {
        let asked_model_at = saved.seen.get(MODEL).and_then(|seen| seen.values().max());
        let is_of_last_reply = saved.versions.get(EDITS) > asked_model_at;
        let Some(edits) = saved.value(EDITS)?.filter(|_| is_of_last_reply) else {
            return Ok(());
        };
        let edits = python::plain(edits)?.approximate();
        for (call, place) in self.calls.clone() {
            let known = place.and_then(|place| self.found.get(&place));
            let is_decided = known.is_some_and(|approval| approval.decision.is_some());
            if let Some(edit) = edits.get(call.id()).filter(|_| !is_decided) {
                let decision = json!({ "type": "edit", "edited_action": edit });
                let allowed = json!(["approve", "edit", "reject"]);
                self.add((call, place), &Value::Null, &allowed, &decision)?;
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        (call, place): Call<'_>,
        request: &Value,
        allowed: &Value,
        decision: &Value,
    ) -> Result<(), Error> {
        let Some(place) = place else {
            return Ok(());
        };
        let allowed = allowed.as_array();
        let allowed = allowed.ok_or_else(|| damaged("an approval allows no decision"))?;
        let question = json!({
            "tool_call_id": call.id(),
            "name": call.name(),
            "arguments": arguments_of(call),
            "description": request["description"].as_str().unwrap_or_default(),
            "allowed_decisions": allowed,
        });
        let decision = allowed
            .contains(&decision["type"])
            .then(|| our_decision(call, decision))
            .transpose()?;
        self.found.insert(place, Approval { question, decision });
        Ok(())
    }
}

fn no_such_call() -> Error {
    damaged("an approval is about no call of the last reply")
}

fn arguments_of(call: &ToolCall) -> Value {
    call.parse_arguments().unwrap_or_default()
}

/// The kinds of decision in the schema of an answer, which has a choice only if there are several.
fn allowed_by(schema: &Value) -> Value {
    match schema["discriminator"]["mapping"].as_object() {
        Some(kinds) => kinds.keys().cloned().collect(),
        None => json!([schema["properties"]["type"]["const"]]),
    }
}

fn our_decision(call: &ToolCall, theirs: &Value) -> Result<Value, Error> {
    let edited = &theirs["edited_action"];
    match theirs["type"].as_str() {
        Some("approve") => Ok(json!({ "type": "approve" })),
        Some("edit") if edited["name"] == call.name() => {
            Ok(json!({ "type": "edit", "arguments": edited["args"] }))
        }
        Some("edit") => Err(refusal(format!(
            "a person has turned its call of {:?} into one of another tool, which an edit here \
             cannot do; let that call end in LangGraph",
            call.name()
        ))),
        kind => Ok(json!({ "type": kind, "message": theirs["message"] })),
    }
}
