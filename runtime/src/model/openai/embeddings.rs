//! The client for OpenAI's Embeddings API and the servers that copy it.

use std::{error::Error, sync::Arc};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::{Instrument, Span, field::Empty};

use super::wire::PROVIDER;
use crate::{
    model::{
        ModelError,
        client::{
            endpoint::Endpoint,
            failure::invalid,
            settings::{ClientSettings, Secret, connection_methods},
        },
        span::record_error,
    },
    storage::store::{Embed, Embeddings},
    util::spans::{record_outcome, signed, span},
};

const MODEL_VARIABLE: &str = "OPENAI_EMBEDDING_MODEL";
/// At 8,192 tokens a text, this many stay within OpenAI's 300,000 a request.
const TEXTS_PER_REQUEST: usize = 32;

/// [`Embeddings`] from OpenAI's API, or any server that speaks it. Its errors are [`ModelError`]s.
///
/// ```
/// use stategraph::model::OpenAiEmbeddings;
///
/// let embeddings = OpenAiEmbeddings::builder()
///     .base_url("http://localhost:11434/v1")
///     .model("all-minilm")
///     .build()?;
/// # Ok::<(), stategraph::model::ModelError>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenAiEmbeddings {
    endpoint: Arc<Endpoint>,
    model: String,
    options: EmbeddingOptions,
}

#[derive(Clone, Debug, Default)]
struct EmbeddingOptions {
    dimensions: Option<u32>,
    query_prefix: String,
    document_prefix: String,
}

impl OpenAiEmbeddings {
    /// The model that `OPENAI_EMBEDDING_MODEL`, `OPENAI_API_KEY` and `OPENAI_BASE_URL` name.
    ///
    /// # Errors
    /// As [`OpenAiEmbeddingsBuilder::build`].
    pub fn from_env() -> Result<Self, ModelError> {
        OpenAiEmbeddingsBuilder::from_env().build()
    }

    /// A builder that reads none of those variables.
    pub fn builder() -> OpenAiEmbeddingsBuilder {
        OpenAiEmbeddingsBuilder::default()
    }

    /// The span of one call, however many requests that takes. It never holds the texts.
    fn span(&self) -> Span {
        span!(
            INFO,
            "embeddings",
            "otel.name" = format_args!("embeddings {}", self.model),
            "otel.kind" = "client",
            "gen_ai.operation.name" = "embeddings",
            "gen_ai.provider.name" = "openai",
            "gen_ai.request.model" = self.model.as_str(),
            "gen_ai.request.encoding_formats" = r#"["float"]"#,
            "gen_ai.embeddings.dimension.count" = self.options.dimensions.map(signed),
            "server.address" = Empty,
            "server.port" = Empty,
            "http.response.status_code" = Empty,
            "gen_ai.response.model" = Empty,
            "gen_ai.usage.input_tokens" = Empty,
        )
    }

    async fn vectors(
        &self,
        request: &Embed,
        reported: &mut Reported,
    ) -> Result<Vec<Vec<f32>>, ModelError> {
        let prefix = if request.is_query() {
            &self.options.query_prefix
        } else {
            &self.options.document_prefix
        };
        let invalid_reply = |problem| self.endpoint.redact(invalid(problem));
        let mut vectors = Vec::with_capacity(request.texts().len());
        for texts in request.texts().chunks(TEXTS_PER_REQUEST) {
            let input: Vec<_> = texts.iter().map(|text| format!("{prefix}{text}")).collect();
            let mut body =
                json!({ "model": self.model, "input": input, "encoding_format": "float" });
            if let Some(dimensions) = self.options.dimensions {
                body["dimensions"] = dimensions.into();
            }
            let reply = self.endpoint.post_for_json(body).await?;
            reported.add(&reply);
            let count = texts.len();
            let Some(batch) = in_order(&reply, count) else {
                let problem =
                    format!("the reply is not one vector for each of {count} texts: {reply}");
                return Err(invalid_reply(problem));
            };
            vectors.extend(batch);
        }
        if vectors.iter().any(|other| other.len() != vectors[0].len()) {
            return Err(invalid_reply("the reply's vectors differ in length".into()));
        }
        Ok(vectors)
    }
}

#[async_trait]
impl Embeddings for OpenAiEmbeddings {
    async fn embed(&self, request: &Embed) -> Result<Vec<Vec<f32>>, Box<dyn Error + Send + Sync>> {
        let span = self.span();
        self.endpoint.record_address(&span);
        let mut reported = Reported::default();
        let work = self.vectors(request, &mut reported);
        let result = work.instrument(span.clone()).await;
        span.record("gen_ai.response.model", reported.model)
            .record("gen_ai.usage.input_tokens", reported.tokens.map(signed));
        match &result {
            Ok(_) => record_outcome(&span, "done"),
            Err(error) => record_error(&span, error),
        }
        Ok(result?)
    }
}

/// What the replies to one call say beside their vectors.
#[derive(Default)]
struct Reported {
    model: Option<String>,
    tokens: Option<u64>,
}

impl Reported {
    fn add(&mut self, reply: &Value) {
        if let Some(model) = reply["model"].as_str() {
            self.model = Some(model.to_owned());
        }
        if let Some(tokens) = reply["usage"]["prompt_tokens"].as_u64() {
            self.tokens = Some(self.tokens.unwrap_or(0).saturating_add(tokens));
        }
    }
}

/// The reply's vectors in the order of the texts. `None` unless each of the `count` texts has one.
fn in_order(reply: &Value, count: usize) -> Option<Vec<Vec<f32>>> {
    let items = reply["data"].as_array()?;
    if items.len() != count {
        return None;
    }
    let mut vectors = vec![None; count];
    for (position, item) in items.iter().enumerate() {
        let place = match item["index"].as_u64() {
            Some(index) => index.try_into().ok()?,
            None => position,
        };
        *vectors.get_mut(place)? = Vec::deserialize(&item["embedding"]).ok();
    }
    vectors.into_iter().collect()
}

/// Sets up an [`OpenAiEmbeddings`]. The base URL ends where `/embeddings` begins, usually in `/v1`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenAiEmbeddingsBuilder {
    settings: ClientSettings,
    options: EmbeddingOptions,
}

impl OpenAiEmbeddingsBuilder {
    /// Starts from `OPENAI_EMBEDDING_MODEL`, `OPENAI_API_KEY` and `OPENAI_BASE_URL`, where they are
    /// set.
    pub fn from_env() -> Self {
        Self {
            settings: ClientSettings::from_env(&PROVIDER, MODEL_VARIABLE),
            ..Self::default()
        }
    }

    connection_methods!();

    /// Asks for shorter vectors, of a model that can give them.
    pub fn dimensions(mut self, dimensions: u32) -> Self {
        self.options.dimensions = Some(dimensions);
        self
    }

    /// Sets what goes in front of queries and of documents, for a model that was trained with such
    /// marks.
    pub fn prefixes(mut self, query: impl Into<String>, document: impl Into<String>) -> Self {
        self.options.query_prefix = query.into();
        self.options.document_prefix = document.into();
        self
    }

    /// Makes the client, without contacting the server.
    ///
    /// # Errors
    /// If no model is named, there is neither a key nor a base URL, or the URL or a header is
    /// malformed.
    pub fn build(self) -> Result<OpenAiEmbeddings, ModelError> {
        Ok(OpenAiEmbeddings {
            model: self.settings.model(MODEL_VARIABLE)?,
            endpoint: Arc::new(Endpoint::new(&PROVIDER, self.settings, "embeddings")?),
            options: self.options,
        })
    }
}
