//! Responses that stay open: server-sent events, and JSON that comes once a run has ended.

use std::{pin::pin, sync::Arc, time::Duration};

use async_stream::stream;
use axum::{
    body::{Body, Bytes},
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::{
    Stream, StreamExt,
    stream::{BoxStream, once},
};
use serde::Serialize;
use serde_json::json;
use stategraph::json::Cancel;
use tokio::time::timeout;

use crate::{
    base::{
        load::StreamPermit,
        refusal::{ApiResult, Refusal},
        shared::Shared,
    },
    resources::run::Run,
};

/// How long a response is silent at most. That keeps proxies from closing it, and finds a client
/// that has gone.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// A server-sent event.
pub(crate) struct SseEvent {
    /// It holds names of nodes, and never a user's text.
    pub(super) name: String,
    pub(super) id: String,
    /// JSON, which has no line breaks.
    pub(super) data: String,
}

impl SseEvent {
    fn text(self) -> String {
        let Self { name, id, data } = self;
        ["event: ", &name, "\ndata: ", &data, "\nid: ", &id, "\n\n"].concat()
    }
}

pub(super) fn json_text(data: &impl Serialize) -> ApiResult<String> {
    serde_json::to_string(data).map_err(Refusal::internal)
}

/// What an open response holds. If it is dropped before its end, the client has left.
pub(crate) struct OpenResponse {
    shared: Arc<Shared>,
    _permit: StreamPermit,
    to_cancel: Option<Run>,
}

impl OpenResponse {
    pub(crate) fn new(shared: Arc<Shared>, permit: StreamPermit) -> Self {
        Self {
            shared,
            _permit: permit,
            to_cancel: None,
        }
    }

    pub(crate) fn cancel_on_disconnect(&mut self, run: &Run) {
        self.to_cancel = Some(run.clone());
    }

    pub(crate) fn events(
        self,
        frames: impl Stream<Item = ApiResult<SseEvent>> + Send + 'static,
    ) -> Response {
        self.event_texts(frames.map(|frame| frame.map(SseEvent::text)).boxed())
    }

    /// Events that are written out already.
    pub(crate) fn event_texts(self, chunks: BoxStream<'static, ApiResult<String>>) -> Response {
        self.respond(
            "text/event-stream; charset=utf-8",
            ": heartbeat\n\n",
            chunks,
        )
    }

    pub(crate) fn outcome(self, run: Run) -> Response {
        let shared = self.shared.clone();
        let json = async move {
            let outcome = match run.outcome(&shared).await {
                Ok(outcome) => outcome,
                Err(refusal) => json!({ "__error__": run.unreadable(refusal)? }),
            };
            Ok(outcome.to_string())
        };
        self.respond("application/json", "\n", once(json).boxed())
    }

    /// An error breaks the connection off, which tells a client to come back. A clean end would
    /// tell it that the run is over.
    fn respond(
        mut self,
        content_type: &'static str,
        heartbeat: &'static str,
        mut chunks: BoxStream<'static, ApiResult<String>>,
    ) -> Response {
        let body = stream! {
            let mut closing = pin!(self.shared.closing.clone().cancelled_owned());
            let failure = loop {
                let next = tokio::select! {
                    biased;
                    next = timeout(HEARTBEAT, chunks.next()) => next,
                    () = &mut closing => break Some(Refusal::shutting_down()),
                };
                match next {
                    Ok(Some(Ok(chunk))) => yield Ok(Bytes::from(chunk)),
                    Ok(Some(Err(refusal))) => break Some(refusal),
                    Ok(None) => break None,
                    Err(_) => yield Ok(Bytes::from(heartbeat)),
                }
            };
            self.disarm();
            if let Some(refusal) = failure {
                yield Err(refusal);
            }
        };
        let headers = [
            (header::CONTENT_TYPE, content_type),
            // nginx would hold the events back.
            (header::HeaderName::from_static("x-accel-buffering"), "no"),
        ];
        (headers, Body::from_stream(body)).into_response()
    }

    fn disarm(&mut self) {
        self.to_cancel = None;
    }
}

impl Drop for OpenResponse {
    fn drop(&mut self) {
        // In a shutdown it is the server that leaves.
        if let Some(run) = self.to_cancel.take()
            && !self.shared.stopping.is_cancelled()
            && tokio::runtime::Handle::try_current().is_ok()
        {
            run.cancel_in_background(&self.shared, Cancel::KeepSteps);
        }
    }
}
