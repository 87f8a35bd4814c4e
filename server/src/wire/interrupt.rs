//! Open questions as clients know them, and the answers to those.
//!
//! An agent asks about each tool call by itself. Clients expect one interrupt for them all, with a
//! list of requests that is answered by a list of decisions.

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::{Value, json};
use stategraph::{
    Answer, PendingQuestion, Question,
    agent::ToolApproval,
    json::{Snapshot, Task},
};

use super::{Object, read, time};
use crate::base::refusal::{self, Refusal};

/// One question, or the approvals that one task waits for.
pub(crate) struct Interrupt<'a>(Vec<&'a PendingQuestion>);

#[derive(Deserialize)]
struct Decisions {
    decisions: Vec<Decision>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Decision {
    Approve,
    Edit { edited_action: Edited },
    Reject { message: Option<String> },
    Respond { message: String },
}

#[derive(Deserialize)]
struct Edited {
    name: Option<String>,
    args: Object,
}

fn is_approval(question: &PendingQuestion) -> bool {
    question.name() == ToolApproval::NAME
}

/// The calls that the messages in a state make, oldest first.
pub(crate) fn tool_calls(values: &Object) -> impl DoubleEndedIterator<Item = &Value> {
    let messages = values.values().filter_map(Value::as_array).flatten();
    messages
        .filter_map(|message| message["tool_calls"].as_array())
        .flatten()
}

/// How many calls follow the one that `asked` is about, in the state of the graph that asks.
fn calls_after(asked: &ToolApproval, task: &Task, values: &Object) -> Option<usize> {
    let Some(inside) = &task.subgraph else {
        return tool_calls(values)
            .rev()
            .position(|call| call["id"] == asked.tool_call_id());
    };
    inside
        .tasks
        .iter()
        .find_map(|task| calls_after(asked, task, &inside.values))
}

/// `values` is the state of the task's graph.
pub(crate) fn of_task<'a>(task: &'a Task, values: &Object) -> Vec<Interrupt<'a>> {
    // Tools ask in any order, but decisions go by their place, so they get that of the calls.
    let mut questions = Vec::from_iter(&task.questions);
    questions.sort_by_cached_key(|question| {
        let asked = question.parse::<ToolApproval>().ok()?;
        calls_after(&asked, task, values).map(Reverse)
    });
    let mut interrupts = Vec::<Interrupt>::new();
    for question in questions {
        let goes_with = |earlier: &&mut Interrupt| {
            let first = earlier.0[0];
            is_approval(question) && is_approval(first) && first.path() == question.path()
        };
        match interrupts.iter_mut().find(goes_with) {
            Some(earlier) => earlier.0.push(question),
            None => interrupts.push(Interrupt(vec![question])),
        }
    }
    interrupts
}

pub(crate) fn of_snapshot(snapshot: &Snapshot) -> Vec<Interrupt<'_>> {
    let tasks = snapshot.tasks.iter();
    tasks
        .flat_map(|task| of_task(task, &snapshot.values))
        .collect()
}

pub(crate) fn list(interrupts: &[Interrupt]) -> refusal::ApiResult<Vec<Value>> {
    interrupts.iter().map(Interrupt::to_json).collect()
}

impl Interrupt<'_> {
    fn to_json(&self) -> refusal::ApiResult<Value> {
        let mut json = json!({ "id": self.id(), "value": self.value()? });
        let deadlines = self.0.iter().filter_map(|question| question.deadline());
        if let Some(first) = deadlines.min() {
            json["deadline"] = time(first).into();
        }
        Ok(json)
    }

    pub(crate) fn id(&self) -> &str {
        self.0[0].id()
    }

    pub(crate) fn questions(&self) -> &[&PendingQuestion] {
        &self.0
    }

    pub(crate) fn value(&self) -> refusal::ApiResult<Value> {
        if !is_approval(self.0[0]) {
            return Ok(self.0[0].to_json()?);
        }
        let mut requests = Vec::new();
        let mut reviews = Vec::new();
        for question in &self.0 {
            let asked = question.parse::<ToolApproval>()?;
            let name = asked.tool_name();
            requests.push(json!({
                "name": name,
                "args": asked.arguments(),
                "description": asked.description(),
            }));
            reviews.push(
                json!({ "action_name": name, "allowed_decisions": asked.allowed_decisions() }),
            );
        }
        Ok(json!({ "action_requests": requests, "review_configs": reviews }))
    }

    /// What `response` says to each of its questions.
    pub(crate) fn answers(&self, response: Value) -> refusal::ApiResult<Vec<Answer>> {
        if !is_approval(self.0[0]) {
            return Ok(vec![Answer::json(self.id(), response)]);
        }
        let Decisions { decisions } = read(response).map_err(|refusal| {
            Refusal::invalid(format!(
                "an approval takes {{\"decisions\": [..]}}: {}",
                refusal.detail
            ))
        })?;
        if decisions.len() != self.0.len() {
            let (given, asked) = (decisions.len(), self.0.len());
            return Err(Refusal::invalid(format!(
                "decisions: {given} were given for {asked} requests; read the thread again, since \
                 a request leaves its interrupt when its deadline passes"
            )));
        }
        let answer = |(question, decision): (&&PendingQuestion, Decision)| {
            let asked = question.parse::<ToolApproval>()?;
            Ok(asked.answer(decision.about(asked.tool_name())?))
        };
        self.0.iter().zip(decisions).map(answer).collect()
    }
}

impl Decision {
    fn about(self, tool: &str) -> refusal::ApiResult<stategraph::agent::Decision> {
        use stategraph::agent::Decision as Ours;
        Ok(match self {
            Self::Approve => Ours::Approve,
            Self::Edit { edited_action }
                if edited_action.name.as_ref().is_some_and(|name| name != tool) =>
            {
                return Err(Refusal::invalid(format!(
                    "edited_action: an edit can change the arguments of `{tool}`, but not the tool"
                )));
            }
            Self::Edit { edited_action } => Ours::edit(edited_action.args.into()),
            Self::Reject { message } => Ours::reject(message.unwrap_or_default()),
            Self::Respond { message } => Ours::respond(message),
        })
    }
}

/// The answers by id, if `resume` is a map from interrupts' ids and no bare answer.
pub(crate) fn by_id(resume: &Value) -> Option<&Object> {
    let is_id = |key: &String| {
        matches!(key.len(), 16 | 32) && key.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    let responses = resume.as_object()?;
    (!responses.is_empty() && responses.keys().all(is_id)).then_some(responses)
}
