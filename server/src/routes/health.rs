//! What operators and clients ask about the server itself.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::api::Api;
use crate::base::{
    refusal::{ApiResult, Refusal},
    shared::Shared,
};

const DATABASE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn ok() -> Json<Value> {
    Json(json!({ "ok": true }))
}

pub(super) async fn ready(State(shared): State<Arc<Shared>>) -> ApiResult<Json<Value>> {
    if shared.stopping.is_cancelled() {
        return Err(Refusal::shutting_down());
    }
    match timeout(DATABASE_TIMEOUT, shared.directory.count_queued_runs(1)).await {
        Ok(Ok(_)) => Ok(ok().await),
        _ => Err(Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the database does not answer",
        )),
    }
}

pub(super) async fn metrics(State(shared): State<Arc<Shared>>) -> ApiResult<Response> {
    if shared.settings.authenticate.is_some() && !shared.settings.has_open_metrics {
        return Err(Refusal::forbidden(
            "the metrics are about all users, so they take `open_metrics`",
        ));
    }
    let kind = [(
        header::CONTENT_TYPE,
        "application/openmetrics-text; version=1.0.0; charset=utf-8",
    )];
    Ok((kind, shared.metrics.text()).into_response())
}

pub(super) async fn info(_: Api) -> Json<Value> {
    Json(json!({
        "server": "stategraph",
        "version": env!("CARGO_PKG_VERSION"),
        "flags": { "assistants": true, "crons": true },
    }))
}
