//! The command protocol: commands in, and a thread's events out.

use axum::{Json, response::Response};
use serde::Deserialize;
use serde_json::{Value, json};
use stategraph::ErrorKind;
use uuid::Uuid;

use super::api::{Api, Body};
use crate::{
    base::refusal::{ApiResult, Refusal},
    resources::{launch::Launch, plan::no_such_interrupt, thread::Thread},
    streams::{
        commands::{MODES, frames},
        feed::RunFeed,
        filter::Filter,
    },
    wire::{
        self, Object,
        interrupt::by_id,
        run_request::{Command, IfNotExists, RunRequest},
    },
};

#[derive(Deserialize)]
struct Request {
    id: u64,
    method: String,
    #[serde(default)]
    params: Object,
}

#[derive(Deserialize)]
struct Respond {
    responses: Option<Vec<Reply>>,
    update: Option<Value>,
    goto: Option<Value>,
}

#[derive(Deserialize)]
struct Reply {
    interrupt_id: String,
    #[serde(default)]
    response: Value,
}

pub(super) async fn command(api: Api, body: Body) -> ApiResult<Json<Value>> {
    let thread = api.id("thread")?;
    let Request { id, method, params } = body.read()?;
    let failure = |code: &str, message: &str| {
        json!({
            "type": "error",
            "id": id,
            "error": code,
            "message": message,
        })
    };
    let result = match method.as_str() {
        "run.start" => start(&api, thread, params).await,
        "input.respond" => respond(&api, thread, params).await,
        _ => {
            return Ok(Json(failure(
                "unknown_command",
                "the commands are run.start and input.respond",
            )));
        }
    };
    Ok(Json(match result {
        // With 0, clients look for the run's start in the events.
        Ok(result) => {
            json!({
                "type": "success",
                "id": id,
                "result": result,
                "meta": { "applied_through_seq": 0 },
            })
        }
        Err(refusal) if refusal.is_transient() => return Err(refusal),
        Err(refusal) => match refusal.kind {
            Some(ErrorKind::UnknownQuestion) => failure("no_such_interrupt", &refusal.detail),
            Some(ErrorKind::UnknownCheckpoint) => failure("no_such_checkpoint", &refusal.detail),
            _ => failure("invalid_argument", &refusal.detail),
        },
    }))
}

fn run_request(mut params: Object) -> ApiResult<RunRequest> {
    // One client sends this option under its own name for it.
    if let Some(strategy) = params.remove("multitaskStrategy") {
        params.entry("multitask_strategy").or_insert(strategy);
    }
    let mut request: RunRequest = wire::read(params.into())?;
    request.stream_mode = json!(MODES);
    request.stream_subgraphs = true;
    Ok(request)
}

async fn launch(api: &Api, thread: Uuid, request: RunRequest) -> ApiResult<Value> {
    let launch = Launch {
        is_command: true,
        ..Launch::new(&api.shared, &api.owner, Some(thread))
    };
    Ok(json!({ "run_id": launch.start(request).await?.id }))
}

async fn start(api: &Api, thread: Uuid, params: Object) -> ApiResult<Value> {
    let mut request = run_request(params)?;
    request.if_not_exists = IfNotExists::Create;
    launch(api, thread, request).await
}

async fn respond(api: &Api, id: Uuid, params: Object) -> ApiResult<Value> {
    let Respond {
        responses,
        update,
        goto,
    } = wire::read(params.clone().into())?;
    let replies = match responses {
        Some(replies) => replies,
        None => vec![wire::read(params.clone().into())?],
    };
    let first = replies
        .first()
        .ok_or_else(|| Refusal::invalid("responses: expected at least one"))?;
    let unknown = no_such_interrupt(&first.interrupt_id);
    let resume = replies
        .into_iter()
        .map(|reply| (reply.interrupt_id, reply.response));
    let resume = Value::Object(resume.collect());
    let thread = Thread::look_up(&api.shared, &api.owner, id).await?;
    let thread = thread
        .filter(|_| by_id(&resume).is_some())
        .ok_or(unknown.clone())?;

    let mut request = run_request(params)?;
    request.assistant_id = Some(
        thread
            .assistant()
            .or(thread.graph())
            .ok_or(unknown)?
            .to_owned(),
    );
    request.command = Some(Command {
        resume: Some(resume),
        update,
        goto,
    });
    launch(api, id, request).await
}

pub(super) async fn events(api: Api, body: Body) -> ApiResult<Response> {
    let thread = api.id("thread")?;
    let filter: Filter = body.read()?;
    filter.check()?;
    let open = api.open()?;
    let feed = RunFeed::open(&api.shared, api.owner.thread(thread)).await?;
    Ok(open.events(frames(api.shared, feed, filter)))
}
