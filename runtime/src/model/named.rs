//! Chooses a client by a name.

use std::sync::Arc;

use super::{ChatModel, ModelError, client::settings::misconfigured};

/// The model that a name such as `openai:gpt-6-sol` or `anthropic:claude-sonnet-5-6` stands for,
/// with default settings. Its key and base URL come from the variables that its client's `from_env`
/// reads.
///
/// | Before the first colon | Client | Feature |
/// |---|---|---|
/// | `openai` | `OpenAiResponses` | `openai` |
/// | `openai-chat` | `OpenAi`, for compatible servers | `openai` |
/// | `anthropic` | `Anthropic` | `anthropic` |
///
/// ```no_run
/// let model = stategraph::model::from_name("anthropic:claude-sonnet-5-6")?;
/// # Ok::<(), stategraph::model::ModelError>(())
/// ```
///
/// # Errors
/// [`Config`](super::ModelErrorKind::Config), if the name has no such start, the feature is off, or
/// the client lacks its key.
pub fn from_name(name: &str) -> Result<Arc<dyn ChatModel>, ModelError> {
    let (provider, model) = name.trim().split_once(':').unwrap_or_default();
    let needs =
        |feature| format!("the model `{name}` needs the feature `{feature}` of `stategraph`");
    let advice = match provider {
        _ if model.is_empty() => None,
        #[cfg(feature = "openai")]
        "openai" => {
            return Ok(Arc::new(
                super::openai::OpenAiResponsesBuilder::from_env()
                    .model(model)
                    .build()?,
            ));
        }
        #[cfg(feature = "openai")]
        "openai-chat" => {
            return Ok(Arc::new(
                super::openai::OpenAiBuilder::from_env()
                    .model(model)
                    .build()?,
            ));
        }
        #[cfg(feature = "anthropic")]
        "anthropic" => {
            return Ok(Arc::new(
                super::anthropic::AnthropicBuilder::from_env()
                    .model(model)
                    .build()?,
            ));
        }
        _ if provider == "anthropic" => Some(needs("anthropic")),
        _ if provider == "openai" || provider == "openai-chat" => Some(needs("openai")),
        _ => None,
    };
    Err(misconfigured(advice.unwrap_or_else(|| {
        format!(
            "`{name}` is not the name of a model; write `openai:MODEL`, `anthropic:MODEL`, or \
             `openai-chat:MODEL` for a compatible server at OPENAI_BASE_URL"
        )
    })))
}
