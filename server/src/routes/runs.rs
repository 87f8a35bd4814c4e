//! `/runs`, on a thread or without one.

use axum::{
    Json,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::{Value, json};
use stategraph::{RunInfo, RunStatus, json::Cancel};
use uuid::Uuid;

use super::api::{Api, Body};
use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        settings::MAX_PAGE,
        user::public_id,
    },
    resources::{
        launch::Launch,
        run::{self, Run},
    },
    streams::{
        feed::RunFeed,
        response::OpenResponse,
        run::{Start, ThreadModes, frames, thread_frames},
    },
    wire::{
        self, mode,
        run::STATUSES,
        run_request::{OnDisconnect, RunRequest},
        search::{Paging, check_limit},
    },
};

#[derive(Deserialize)]
struct CancelMany {
    thread_id: Option<Uuid>,
    #[serde(default)]
    run_ids: Vec<String>,
    status: Option<String>,
}

async fn launch(api: &Api, request: RunRequest) -> ApiResult<Run> {
    Launch::new(&api.shared, &api.owner, api.thread_id()?)
        .start(request)
        .await
}

/// Starts a run that the client stays for.
async fn launch_open(api: &Api, body: Body) -> ApiResult<(Run, OpenResponse)> {
    let request: RunRequest = body.read()?;
    let on_disconnect = request.on_disconnect;
    let mut open = api.open()?;
    let run = launch(api, request).await?;
    if on_disconnect == OnDisconnect::Cancel {
        open.cancel_on_disconnect(&run);
    }
    Ok((run, open))
}

/// Tells the client its run's id, and the route that it can come back to.
fn located(run: &Run, again: &str, response: Response) -> Response {
    let path = run.path();
    let headers = [
        (header::LOCATION, format!("{path}/{again}")),
        (header::CONTENT_LOCATION, path),
    ];
    (headers, response).into_response()
}

async fn shown(api: &Api, run: &Run) -> ApiResult<Value> {
    Ok(wire::run::json(
        &api.shared.directory.run(&run.key, &run.id).await?,
    ))
}

async fn find(api: &Api) -> ApiResult<RunInfo> {
    let thread = api.id("thread")?;
    let uuid = match api.id("run") {
        Ok(uuid) => uuid,
        // The runs that a worker, a schedule or another program has made may have any id.
        Err(not_a_uuid) => {
            let id = api.part("run").unwrap_or_default();
            return match run::find(&api.shared, &api.owner, thread, id).await {
                Err(refusal) if refusal.status.is_client_error() => Err(not_a_uuid),
                found => found,
            };
        }
    };
    run::find(&api.shared, &api.owner, thread, &uuid.to_string()).await
}

pub(super) async fn create(api: Api, body: Body) -> ApiResult<Response> {
    let run = launch(&api, body.read()?).await?;
    let mut json = shown(&api, &run).await?;
    // A quick run may be over already, but clients expect it as it was made.
    json["status"] = "pending".into();
    Ok(([(header::CONTENT_LOCATION, run.path())], Json(json)).into_response())
}

pub(super) async fn create_batch(api: Api, body: Body) -> ApiResult<Json<Vec<Value>>> {
    let bodies = match body.0 {
        Value::Array(bodies) if bodies.len() <= MAX_PAGE => bodies,
        _ => {
            return Err(Refusal::invalid(format!(
                "expected a list of up to {MAX_PAGE} runs"
            )));
        }
    };
    let mut requests = Vec::new();
    for body in bodies {
        let request: RunRequest = wire::read(body)?;
        Launch::new(&api.shared, &api.owner, None)
            .check(&request)
            .await?;
        requests.push(request);
    }
    let mut runs = Vec::new();
    for request in requests {
        runs.push(shown(&api, &launch(&api, request).await?).await?);
    }
    Ok(Json(runs))
}

pub(super) async fn wait(api: Api, body: Body) -> ApiResult<Response> {
    let (run, open) = launch_open(&api, body).await?;
    Ok(located(&run, "join", open.outcome(run.clone())))
}

pub(super) async fn stream(api: Api, body: Body) -> ApiResult<Response> {
    let (run, open) = launch_open(&api, body).await?;
    let frames = frames(api.shared, run.clone(), Start::Beginning, Vec::new());
    Ok(located(&run, "stream", open.events(frames)))
}

/// A run that the client comes back to.
fn open_again(api: &Api, run: &RunInfo) -> ApiResult<(Run, OpenResponse)> {
    let run = Run::of(&api.shared, run)?;
    let mut open = api.open()?;
    if api.flag("cancel_on_disconnect")? {
        open.cancel_on_disconnect(&run);
    }
    Ok((run, open))
}

pub(super) async fn join(api: Api) -> ApiResult<Response> {
    let (run, open) = open_again(&api, &find(&api).await?)?;
    Ok(located(&run, "join", open.outcome(run.clone())))
}

fn last_event_id(headers: &HeaderMap) -> Option<&str> {
    let id = headers.get("last-event-id")?.to_str().unwrap_or("?");
    Some(id).filter(|id| !id.is_empty())
}

pub(super) async fn rejoin(api: Api, headers: HeaderMap) -> ApiResult<Response> {
    let found = find(&api).await?;
    let start = last_event_id(&headers).map_or(Ok(Start::now(&found)), str::parse)?;
    let only = mode::read(&json!(api.params("stream_mode")))?;
    let (run, open) = open_again(&api, &found)?;
    let frames = frames(api.shared, run.clone(), start, only);
    Ok(located(&run, "stream", open.events(frames)))
}

pub(super) async fn follow_thread(api: Api, headers: HeaderMap) -> ApiResult<Response> {
    const MODES: [&str; 3] = ["run_modes", "lifecycle", "state_update"];
    let names = [api.params("stream_modes"), api.params("stream_mode")].concat();
    if !names.iter().all(|name| MODES.contains(&name.as_str())) {
        return Err(Refusal::invalid(format!(
            "stream_modes: expected some of {MODES:?}"
        )));
    }
    let has = |mode: &str| names.iter().any(|name| name == mode);
    let modes = ThreadModes {
        runs: names.is_empty() || has("run_modes"),
        lifecycle: has("lifecycle"),
    };
    let rejoin = match last_event_id(&headers).map(|id| id.split_once(':').unwrap_or(("0", id))) {
        Some((run, frame)) => Some((run.parse().unwrap_or(0), frame.parse()?)),
        None => None,
    };
    let thread = api.thread().await?;
    let open = api.open()?;
    let feed = RunFeed::open(&api.shared, thread.key().into()).await?;
    let again = [(header::LOCATION, format!("/threads/{}/stream", thread.id))];
    Ok((
        again,
        open.events(thread_frames(api.shared, feed, modes, rejoin)),
    )
        .into_response())
}

pub(super) async fn get(api: Api) -> ApiResult<Json<Value>> {
    Ok(Json(wire::run::json(&find(&api).await?)))
}

pub(super) async fn list(api: Api) -> ApiResult<Response> {
    let paging = Paging {
        limit: api.number("limit")?.unwrap_or(10),
        offset: api.number("offset")?.unwrap_or(0),
        select: api.params("select"),
        ..Paging::default()
    };
    check_limit(paging.limit)?;
    let status = api.param("status");
    if status.is_some_and(|status| !STATUSES.contains(&status)) {
        return Err(Refusal::invalid(format!(
            "status: expected one of {STATUSES:?}"
        )));
    }
    let thread = api.thread().await?;
    let mut found = Vec::new();
    let mut query = api
        .shared
        .directory
        .runs(thread.key())
        .limit(paging.needed().min(256));
    while found.len() < paging.needed()
        && let mut page = query.clone().await?
        && let Some(last) = page.last()
    {
        query = query.after(last.cursor());
        page.retain(|run| {
            wire::run::is_shown(run) && status.is_none_or(|status| status == wire::run::status(run))
        });
        found.extend(page);
    }
    let (page, next) = paging.cut(found);
    Ok(paging.respond(page.iter().map(wire::run::json).collect(), next))
}

pub(super) async fn delete(api: Api) -> ApiResult<StatusCode> {
    let run = find(&api).await?;
    if !run.status().has_ended() {
        Run::of(&api.shared, &run)?
            .cancel(Cancel::KeepSteps)
            .await?;
    }
    api.shared
        .directory
        .delete_run(run.thread_id(), run.id())
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

fn cancel_action(api: &Api) -> ApiResult<Cancel> {
    match api.param("action") {
        None | Some("interrupt") => Ok(Cancel::KeepSteps),
        Some("rollback") => Ok(Cancel::RollBack),
        Some(_) => Err(Refusal::invalid(
            "action: expected \"interrupt\" or \"rollback\"",
        )),
    }
}

pub(super) async fn cancel(api: Api) -> ApiResult<Response> {
    let waits = api.flag("wait")?;
    let how = cancel_action(&api)?;
    let run = find(&api).await?;
    if run.status().has_ended() {
        return Err(Refusal::not_found("unfinished run", run.id()));
    }
    let run = Run::of(&api.shared, &run)?;
    if !waits {
        run.request_cancel(&api.shared, how).await?;
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    run.cancel(how).await?;
    Ok(Json(json!({})).into_response())
}

pub(super) async fn cancel_many(api: Api, body: Body) -> ApiResult<StatusCode> {
    let request: CancelMany = body.read()?;
    let how = cancel_action(&api)?;
    let mut runs = match (request.thread_id, request.status.as_deref()) {
        (Some(thread), None) if !request.run_ids.is_empty() => {
            let mut runs = Vec::new();
            for key in api.owner.thread_keys(thread) {
                runs.extend(run::unfinished(&api.shared, &key).await?);
            }
            runs.retain(|run| request.run_ids.iter().any(|id| id == run.id()));
            runs
        }
        (None, Some(status @ ("pending" | "running" | "all"))) if request.run_ids.is_empty() => {
            let mut runs = all_unfinished(&api).await?;
            runs.retain(|run| status == "all" || status == wire::run::status(run));
            runs
        }
        _ => {
            return Err(Refusal::invalid(
                "expected `thread_id` with `run_ids`, or a `status` of pending, running or all",
            ));
        }
    };
    if runs.is_empty() {
        return Err(Refusal::not_found("unfinished run", "of that kind"));
    }
    // The newest goes first, so that none begins because the one before it has stopped.
    runs.sort_by_key(|run| std::cmp::Reverse(run.number()));
    for run in runs {
        Run::of(&api.shared, &run)?
            .request_cancel(&api.shared, how)
            .await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

/// The owner's unfinished runs on all threads.
async fn all_unfinished(api: &Api) -> ApiResult<Vec<RunInfo>> {
    let mut runs = Vec::new();
    for status in [RunStatus::Queued, RunStatus::Running, RunStatus::Sleeping] {
        runs.extend(api.shared.directory.all_runs().status(status).await?);
    }
    runs.retain(|run| {
        let own_keys = public_id(run.thread_id()).map(|id| api.owner.thread_keys(id));
        own_keys.is_some_and(|keys| keys.iter().any(|key| key == run.thread_id()))
            && api.shared.apps.contains_key(run.app())
    });
    Ok(runs)
}
