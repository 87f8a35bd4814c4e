//! Starts the page's runs. Unlike the protocol's, a request can be repeated, answers one approval
//! by itself, and never drops a question that its sender has not seen.

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use stategraph::json::Snapshot;
use uuid::Uuid;

use super::graphs;
use crate::{
    base::refusal::{ApiResult, Refusal},
    resources::{assistant, launch::Launch, plan::no_such_interrupt, run, thread::Thread},
    routes::api::{Api, Body},
    wire::{
        Object, checkpoint,
        run_request::{Command, IfNotExists, RunRequest, Strategy},
    },
};

#[derive(Deserialize)]
struct Request {
    run_id: Uuid,
    action: Action,
    /// The ids of the open questions that the user has agreed to leave unanswered.
    #[serde(default)]
    drops: Vec<String>,
    /// If there is none, the thread goes on with that of its last call.
    context: Option<Object>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Input(Object),
    Answer { id: String, value: Value },
    Resume,
    Branch { checkpoint: u64, update: Object },
}

pub(in crate::routes) async fn start(api: Api, body: Body) -> ApiResult<StatusCode> {
    let Api { shared, owner, .. } = &api;
    let Request {
        run_id,
        action,
        drops,
        context,
    } = body.read()?;
    let graph = graphs::named(&api)?.name();
    let id = api.id("thread")?;
    let stored = run::stored(shared, &owner.thread(id), &run_id.to_string()).await?;
    if stored.is_some() {
        return Ok(StatusCode::NO_CONTENT);
    }

    let thread = Thread::look_up(shared, owner, id).await?;
    let mut state = None;
    if let Some(thread) = &thread {
        // This is looked at first, because a run that ends meanwhile may leave a question.
        if !matches!(action, Action::Answer { .. }) && thread.is_busy(shared).await? {
            return Err(Refusal::conflict(
                "the thread is busy; wait for its run to end, or stop it",
            ));
        }
        state = thread.state(shared, None).await?;
    }
    check_questions(state.as_ref(), &action, &drops)?;

    let mut request = RunRequest {
        assistant_id: Some(assistant_of(&api, thread.as_ref(), graph).await?),
        context: context
            .or(state.map(|state| state.context))
            .unwrap_or_default(),
        stream_mode: json!(["messages-tuple", "custom"]),
        // This keeps the starts of tasks, which tell that a reply is begun anew.
        stream_subgraphs: true,
        multitask_strategy: Strategy::Reject,
        ..RunRequest::default()
    };
    let mut launch = Launch::new(shared, owner, Some(id));
    launch.run_id = run_id;
    match action {
        Action::Input(input) => {
            request.input = Some(input.into());
            request.if_not_exists = IfNotExists::Create;
        }
        Action::Answer { id, value } => {
            launch.answers = vec![stategraph::Answer::json(id, value)];
            request.multitask_strategy = Strategy::Enqueue;
        }
        Action::Resume => {}
        Action::Branch { checkpoint, update } => {
            request.checkpoint_id = json!(checkpoint::id(checkpoint.into()));
            let update = Some(update).filter(|update| !update.is_empty());
            request.command = Some(Command {
                update: update.map(Value::Object),
                ..Command::default()
            });
        }
    }
    launch.start(request).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn check_questions(state: Option<&Snapshot>, action: &Action, drops: &[String]) -> ApiResult<()> {
    let tasks = state.iter().flat_map(|state| &state.tasks);
    let mut open = tasks.flat_map(|task| &task.questions).map(|open| open.id());
    match action {
        Action::Answer { id, .. } if !open.any(|open| open == id) => Err(no_such_interrupt(id)),
        Action::Input(_) | Action::Branch { .. }
            if open.any(|id| !drops.iter().any(|dropped| dropped == id)) =>
        {
            Err(Refusal::conflict(
                "the thread waits for the answer to a question, which this would drop",
            ))
        }
        _ => Ok(()),
    }
}

/// The assistant that has last run on the thread, or if that is gone the graph's own.
async fn assistant_of(api: &Api, thread: Option<&Thread>, graph: &str) -> ApiResult<String> {
    let Some(name) = thread.and_then(Thread::assistant) else {
        return Ok(graph.into());
    };
    match assistant::find(&api.shared, &api.owner, name).await {
        Ok(found) if found.value.current.graph_id == graph => Ok(name.into()),
        Err(refusal) if refusal.is_transient() => Err(refusal),
        _ => Ok(graph.into()),
    }
}
