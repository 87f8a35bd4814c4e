//! What the page calls. The app is axum's state as it is, and a run's events are the body of a
//! response.

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{Html, IntoResponse, Response, Sse, sse},
    routing::{get, post},
};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use stategraph::{Error, HasContext, ThreadInfo, ThreadRun, prelude::*};
use stategraph_examples::support::{
    agent::{Case, Support},
    shop::Shop,
};

type Chats = App<Support, HasContext<Shop>>;
type Refusal = (StatusCode, String);

/// A real server takes the customer from its login, and checks that the thread is theirs.
const CUSTOMER: &str = "ada";

pub fn routes(app: Chats) -> Router {
    Router::new()
        .route("/threads", get(list))
        .route("/threads/{id}", get(show))
        .route("/threads/{id}/inspect", get(inspect))
        .route("/threads/{id}/say", post(say))
        .route("/threads/{id}/answer", post(answer))
        .route("/threads/{id}/resume", post(resume))
        .with_state(app)
}

async fn list(State(app): State<Chats>) -> Result<Json<Vec<ThreadInfo>>, Refusal> {
    app.threads().await.map(Json).map_err(refusal)
}

async fn show(State(app): State<Chats>, Path(id): Path<String>) -> Result<Json<Value>, Refusal> {
    let thread = app.thread(id);
    // The status first: if a run ends between the two, the page sees `running` and asks again.
    let status = thread.status().await.map_err(refusal)?;
    let state = thread.state().await.map_err(refusal)?;
    Ok(Json(
        json!({ "status": status, "messages": state.values().messages, "questions": state.questions() }),
    ))
}

async fn inspect(
    State(app): State<Chats>,
    Path(id): Path<String>,
) -> Result<Html<String>, Refusal> {
    app.thread(id).inspect().await.map(Html).map_err(refusal)
}

#[derive(Deserialize)]
struct Said {
    text: String,
}

async fn say(
    State(app): State<Chats>,
    Path(id): Path<String>,
    Json(said): Json<Said>,
) -> Result<Response, Refusal> {
    if said.text.trim().is_empty() {
        return Err((StatusCode::BAD_REQUEST, "The message is empty.".into()));
    }
    let thread = app.thread(id);
    let status = thread.status().await.map_err(refusal)?;
    let state = thread.state().await.map_err(refusal)?;

    // New input drops open questions, so a typed "yes" would cancel the refund that it meant.
    if !state.questions().is_empty() {
        let reason = "Your message was not sent. Please choose Approve or Reject first.";
        return Err((StatusCode::CONFLICT, reason.into()));
    }
    // A message must not wait for its turn either, because the run ahead may end in a question.
    if status == Some(Status::Running) {
        let reason = "Your message was not sent. Please wait for the reply first.";
        return Err((StatusCode::CONFLICT, reason.into()));
    }

    if state.values().messages.is_empty() {
        let title: String = said.text.trim().chars().take(80).collect();
        thread
            .set_metadata([("title", title)])
            .await
            .map_err(refusal)?;
    }
    let input = Case::update()
        .customer(CUSTOMER)
        .messages(Message::user(said.text));
    Ok(stream(thread.invoke(input).when_busy(WhenBusy::Refuse)))
}

async fn answer(
    State(app): State<Chats>,
    Path(id): Path<String>,
    Json(answer): Json<Answer>,
) -> Response {
    stream(app.thread(id).answer(answer))
}

async fn resume(State(app): State<Chats>, Path(id): Path<String>) -> Response {
    stream(app.thread(id).resume())
}

/// When the customer presses Stop or closes the tab, axum drops the body, which stops the run and
/// frees its thread.
fn stream(run: ThreadRun<Support, HasContext<Shop>>) -> Response {
    let events = run
        .stream(StreamMode::MESSAGES | StreamMode::CUSTOM | StreamMode::CHECKPOINTS)
        .map(|event| {
            sse::Event::default().json_data(match event {
                Ok(Event::Message(event)) => json!({ "chunk": event.chunk() }),
                Ok(Event::Custom(event)) => json!({ "progress": event.downcast_ref::<String>() }),
                Ok(Event::Checkpoint(_)) => json!({ "stored": true }),
                Ok(Event::Done(_) | Event::Paused(_)) => json!({ "ended": true }),
                Ok(_) => json!({}),
                Err(error) => json!({ "error": error.to_string(), "notice": notice(&error) }),
            })
        });
    Sse::new(events)
        .keep_alive(sse::KeepAlive::default())
        .into_response()
}

/// What to tell the customer about an error that is part of normal use.
fn notice(error: &Error) -> Option<&'static str> {
    match error.kind() {
        ErrorKind::UnknownQuestion => Some("This request has already been answered."),
        ErrorKind::Busy => Some("A reply is still on its way. Please try again in a moment."),
        ErrorKind::Cancelled => Some("The reply was interrupted."),
        _ => None,
    }
}

fn refusal(error: Error) -> Refusal {
    let status = match error.kind() {
        ErrorKind::InvalidThreadId => StatusCode::BAD_REQUEST,
        ErrorKind::UnknownThread => StatusCode::NOT_FOUND,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    (status, error.to_string())
}
