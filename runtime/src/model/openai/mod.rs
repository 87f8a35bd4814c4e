//! The clients for OpenAI's APIs and the servers that copy them.

mod chat;
mod embeddings;
mod responses;
mod wire;

pub use self::{
    chat::{MaxTokensField, OpenAi, OpenAiBuilder},
    embeddings::{OpenAiEmbeddings, OpenAiEmbeddingsBuilder},
    responses::{OpenAiResponses, OpenAiResponsesBuilder},
};
