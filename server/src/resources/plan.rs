//! Fits a request's call to its thread as that stands.

use serde_json::Value;
use stategraph::{
    CheckpointId, StopReason,
    json::{Action, Call, JsonApp, Snapshot},
};

use super::thread::Thread;
use crate::{
    base::{
        refusal::{ApiResult, NOT_OPEN, Refusal},
        shared::Shared,
    },
    wire::{checkpoint, interrupt, run_request::RunRequest},
};

const WHICH_QUESTION: &str =
    "several questions are open, so answer them by id: {interrupt_id: answer}";

pub(super) struct Planner<'a> {
    pub(super) shared: &'a Shared,
    pub(super) app: &'a JsonApp,
    /// `None` if it is still to be created.
    pub(super) thread: Option<&'a Thread>,
}

impl Planner<'_> {
    pub(super) async fn fit(&self, request: &RunRequest, call: &mut Call) -> ApiResult<()> {
        let configurable = request.config.get("configurable").unwrap_or(&Value::Null);
        let at = checkpoint::first_of(&[
            &request.checkpoint,
            &request.checkpoint_id,
            &configurable["checkpoint_id"],
        ])?;
        let command = request.command();
        let mut state = None;
        if let Some(thread) = self.thread.filter(|_| at.is_some() || command.is_some()) {
            state = thread.state(self.shared, None).await?;
        }
        let earlier = self.earlier(at, state.as_ref()).await?;

        if let Action::Input(input) = &call.action {
            self.check_input(input).await?;
        } else if let Some(response) = command.and_then(|command| command.resume.as_ref()) {
            if earlier.is_some() {
                return Err(Refusal::conflict(
                    "command.resume: the thread has gone on from that checkpoint, so the answer \
                     was not used",
                ));
            }
            self.add_answers(response, state.as_ref(), call).await?;
        } else if let (None, Some(at)) = (command, earlier) {
            call.action = Action::Replay(at);
            return Ok(());
        }
        call.at = earlier;
        Ok(())
    }

    /// The checkpoint `at`, unless it is the one at which the thread stands.
    async fn earlier(
        &self,
        at: Option<CheckpointId>,
        state: Option<&Snapshot>,
    ) -> ApiResult<Option<CheckpointId>> {
        let latest = state.and_then(|state| state.id);
        let Some(at) = at.filter(|at| Some(*at) != latest) else {
            return Ok(None);
        };
        let Some(thread) = self.thread.filter(|_| state.is_some()) else {
            return Err(Refusal::not_found("checkpoint", checkpoint::id(at)));
        };
        // This fails if the thread has no such checkpoint.
        self.app.state(thread.key(), Some(at)).await?;
        Ok(Some(at))
    }

    /// Only a thread's first run must bring all of the graph's inputs.
    async fn check_input(&self, input: &Value) -> ApiResult<()> {
        let is_first = self.thread.is_none_or(|thread| thread.info.app().is_none());
        if let Some(field) = missing_input(self.app, input)
            && is_first
            && !self.is_busy().await?
        {
            return Err(Refusal::invalid(format!(
                "input: the field `{field}` is required"
            )));
        }
        Ok(())
    }

    async fn add_answers(
        &self,
        response: &Value,
        state: Option<&Snapshot>,
        call: &mut Call,
    ) -> ApiResult<()> {
        let stop_reason = state.and_then(|state| state.stop_reason);
        let is_at_breakpoint =
            stop_reason == Some(StopReason::Breakpoint) && !self.is_busy().await?;
        match (
            answers(state, response, is_at_breakpoint)?,
            &mut call.action,
        ) {
            (Some(answers), Action::Resume(resume)) => resume.answers = answers,
            // Clients expect this to fail the run, and not the request.
            (_, action) => *action = Action::Fail(WHICH_QUESTION.into()),
        }
        Ok(())
    }

    async fn is_busy(&self) -> ApiResult<bool> {
        match self.thread {
            Some(thread) => thread.is_busy(self.shared).await,
            None => Ok(false),
        }
    }
}

fn missing_input(app: &JsonApp, input: &Value) -> Option<&'static str> {
    let mut inputs = app.outline().inputs().into_iter();
    let missing = inputs.find(|(field, is_required)| *is_required && input[field].is_null());
    missing.map(|(field, _)| field)
}

/// What `response` says to the open questions. `None` if it does not say which it is for.
fn answers(
    state: Option<&Snapshot>,
    response: &Value,
    is_at_breakpoint: bool,
) -> ApiResult<Option<Vec<stategraph::Answer>>> {
    let open = state.map(interrupt::of_snapshot).unwrap_or_default();
    if let Some(responses) = interrupt::by_id(response) {
        let mut answers = Vec::new();
        for (id, response) in responses {
            let asked = open.iter().find(|asked| asked.id() == id);
            let asked = asked.ok_or_else(|| no_such_interrupt(id))?;
            answers.extend(asked.answers(response.clone())?);
        }
        return Ok(Some(answers));
    }
    match &open[..] {
        [only] => only.answers(response.clone()).map(Some),
        // Clients pass a breakpoint with any answer.
        [] if is_at_breakpoint => Ok(Some(Vec::new())),
        [] => Err(not_open(
            "command.resume: no question is open, so the answer was not used".into(),
        )),
        _ => Ok(None),
    }
}

pub(crate) fn no_such_interrupt(id: &str) -> Refusal {
    not_open(format!("the interrupt {id} {NOT_OPEN}"))
}

fn not_open(detail: String) -> Refusal {
    Refusal {
        kind: Some(stategraph::ErrorKind::UnknownQuestion),
        ..Refusal::conflict(detail)
    }
}
