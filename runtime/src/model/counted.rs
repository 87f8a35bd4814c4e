//! Counts a model's tokens towards the run that calls it.

use super::{ModelError, ModelReply};
use crate::engine::event::record_once;

/// Calls `model`, and counts its reply even if it is a user's own that counts nothing.
#[cfg(feature = "agent")]
pub(crate) async fn counted_chat(
    model: &(impl super::ChatModel + ?Sized),
    request: super::ModelRequest<'_>,
) -> Result<ModelReply, ModelError> {
    counted("unknown", model.chat(request)).await
}

/// Counts the reply of `call`, unless a model further in has done so. It counts under its own
/// [`model`](crate::message::Message::model), or else under `model`.
pub(crate) async fn counted(
    model: &str,
    call: impl Future<Output = Result<ModelReply, ModelError>>,
) -> Result<ModelReply, ModelError> {
    let usage_of = |result: &Result<ModelReply, ModelError>| {
        let message = result.as_ref().ok()?.message();
        Some((
            message.model().unwrap_or(model).to_owned(),
            *message.usage()?,
        ))
    };
    record_once(call, usage_of).await
}
