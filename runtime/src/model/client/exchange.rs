//! One chat call from request to reply: attempts, events, and pieces for the run's stream.

use std::sync::Arc;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{
    draft::Draft,
    endpoint::Endpoint,
    failure,
    names::check_tools,
    outgoing::{GivenWarnings, Outgoing},
    response::{Events, HttpResponse},
    settings::ChatSettings,
};
use crate::{
    engine::event::record_usage,
    model::{ModelError, ModelErrorKind, ModelReply, ModelRequest, fault::ReplyFault, span},
};

/// One provider's API.
pub(crate) trait Protocol {
    /// The provider's name in spans.
    const PROVIDER: &str;

    type Decoder: Decoder;

    /// Writes the body of a request.
    fn body(&self, outgoing: &Outgoing<'_>) -> Value;

    /// The headers that `body` needs, beside those of every request.
    fn headers(&self, _body: &Value) -> HeaderMap {
        HeaderMap::new()
    }
}

/// Reads one provider's replies into a [`Draft`].
pub(crate) trait Decoder: Default {
    /// Takes in one event of a stream.
    fn event(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError>;

    /// Takes in a reply that was not streamed.
    fn whole(&mut self, reply: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError>;

    /// How far the events so far have come.
    fn progress(&self, draft: &Draft<'_>) -> ReplyProgress;

    /// Takes in the event `[DONE]`, which is not JSON.
    fn done(&mut self) {}

    /// Settles what was left open, once all of the reply is in.
    fn finish(self, _draft: &mut Draft<'_>) {}
}

/// How much of a streamed reply has arrived.
#[derive(PartialEq)]
pub(crate) enum ReplyProgress {
    Unfinished,
    /// The message is whole, so it is no error if the stream breaks off here.
    Usable,
    /// The server has marked the end of the stream.
    Ended,
}

/// The part of a chat model that is the same for every provider.
#[derive(Clone, Debug)]
pub(crate) struct ChatClient {
    endpoint: Arc<Endpoint>,
    model: String,
    vendor: String,
    pub settings: ChatSettings,
    given_warnings: Arc<GivenWarnings>,
}

impl ChatClient {
    /// `vendor` counts unless the settings name one.
    pub fn new(endpoint: Endpoint, model: String, vendor: String, settings: ChatSettings) -> Self {
        Self {
            endpoint: Arc::new(endpoint),
            model,
            vendor: settings.vendor.clone().unwrap_or(vendor),
            settings,
            given_warnings: Arc::default(),
        }
    }

    /// Makes one call in its span, with retries.
    pub async fn chat<P: Protocol>(
        &self,
        protocol: &P,
        mut request: ModelRequest<'_>,
    ) -> Result<ModelReply, ModelError> {
        request.set_defaults(self.settings.max_tokens, self.settings.temperature);
        let span = self.endpoint.span(P::PROVIDER, &self.model, &request);
        span.record("gen_ai.request.stream", !self.settings.unstreamed);
        span::within(span, self.exchange(protocol, &request)).await
    }

    /// Sends the request, and again without the stored reasoning if the server refuses that. The
    /// reasoning is in every later request too, so the refusal would end the thread for good.
    async fn exchange<P: Protocol>(
        &self,
        protocol: &P,
        request: &ModelRequest<'_>,
    ) -> Result<ModelReply, ModelError> {
        check_tools(request, self.has_hosted_tools(request))?;
        let whole = self.encode(protocol, request, true);
        let refusal = match self.send::<P::Decoder>(&whole, request).await {
            Err(error) if failure::refuses_reasoning(&error) => error,
            result => return result,
        };
        let plain = self.encode(protocol, request, false);
        if plain.body == whole.body {
            return Err(refusal);
        }
        tracing::warn!(
            target: "stategraph",
            model = self.model,
            "the request is sent again without the model's earlier reasoning, because {refusal}"
        );
        self.send::<P::Decoder>(&plain, request).await
    }

    fn has_hosted_tools(&self, request: &ModelRequest<'_>) -> bool {
        self.endpoint.extra_body.has_tools() || request.extra_body.has_tools()
    }

    fn encode(
        &self,
        protocol: &impl Protocol,
        request: &ModelRequest<'_>,
        replays_reasoning: bool,
    ) -> Encoded {
        let body = protocol.body(&Outgoing {
            request,
            model: &self.model,
            vendor: &self.vendor,
            settings: &self.settings,
            replays_reasoning,
            extra_bodies: [&request.extra_body, &self.endpoint.extra_body],
            given_warnings: &self.given_warnings,
            left_out: Default::default(),
        });
        Encoded {
            headers: protocol.headers(&body),
            body: self.endpoint.encode(body, &request.extra_body),
        }
    }

    /// Posts a request until an attempt succeeds.
    async fn send<D: Decoder>(
        &self,
        encoded: &Encoded,
        request: &ModelRequest<'_>,
    ) -> Result<ModelReply, ModelError> {
        let mut retries = self.endpoint.retries();
        loop {
            let mut draft = Draft::new(&self.model, &self.vendor, request);
            let headers = encoded.headers.clone();
            let attempt = self.endpoint.post(&encoded.body, headers, |response| {
                read_reply::<D>(response, &mut draft)
            });
            let result = attempt.await;
            // An attempt that failed is paid for too.
            if let Some(usage) = draft.usage {
                record_usage(&draft.model, usage).await;
            }
            let Err(error) = result else {
                return Ok(draft.finish());
            };
            // Pieces that a reader has seen cannot be taken back, so starting over is the caller's
            // decision.
            if draft.has_emitted {
                return Err(error);
            }
            retries.wait_after(error).await?;
        }
    }
}

/// A request as it is posted.
struct Encoded {
    headers: HeaderMap,
    body: String,
}

async fn read_reply<D: Decoder>(
    response: HttpResponse,
    draft: &mut Draft<'_>,
) -> Result<(), ModelError> {
    let mut decoder = D::default();
    if response.is_event_stream() {
        read_events(response.events(), &mut decoder, draft).await?;
    } else {
        decoder.whole(&response.json().await?, draft)?;
    }
    if let Some(reason) = draft
        .finish_reason
        .as_ref()
        .filter(|reason| reason.is_failure())
    {
        return Err(ReplyFault::Failed(reason.clone()).into());
    }
    decoder.finish(draft);
    draft.emit().await;
    Ok(())
}

async fn read_events(
    mut events: Events,
    decoder: &mut impl Decoder,
    draft: &mut Draft<'_>,
) -> Result<(), ModelError> {
    while decoder.progress(draft) != ReplyProgress::Ended {
        let event = match events.next().await {
            Ok(Some(event)) => event,
            _ if decoder.progress(draft) == ReplyProgress::Usable => break,
            Ok(None) => {
                let problem = "the model's reply broke off";
                return Err(ModelError::new(ModelErrorKind::Connection, problem));
            }
            Err(error) => return Err(error),
        };
        match event.data.as_deref().unwrap_or_default().trim() {
            "" => {}
            "[DONE]" => decoder.done(),
            data if event.event.as_deref() == Some("error") => {
                let body = serde_json::from_str(data).unwrap_or_else(|_| data.into());
                return Err(failure::of_body(None, &body));
            }
            data => decoder.event(&failure::parse_reply(data.as_bytes())?, draft)?,
        }
        draft.emit().await;
    }
    Ok(())
}
