//! Open questions as the page shows them: one by one, in the order of their tool calls.

use serde_json::{Value, json};
use stategraph::json::{JsonApp, Snapshot};

use crate::{
    base::refusal::{ApiResult, Refusal},
    wire::interrupt,
};

pub(super) fn of_state(app: &JsonApp, state: &Snapshot) -> ApiResult<Vec<Value>> {
    let mut questions = Vec::new();
    for interrupt in interrupt::of_snapshot(state) {
        for question in interrupt.questions() {
            let mut json = serde_json::to_value(question).map_err(Refusal::internal)?;
            json["answer_schema"] = json!(app.answer_schema(question.name()));
            questions.push(json);
        }
    }
    Ok(questions)
}
