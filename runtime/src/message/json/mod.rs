//! Reads a message in our own form, OpenAI's or LangChain's, and writes it in the latter two.
//!
//! What their JSON has and a message has no place for goes into its metadata (`kept`). What a
//! message has and LangChain's JSON has no place for goes into its `additional_kwargs` (`note`).

mod blocks;
mod call;
mod content;
mod error;
mod facts;
mod fields;
mod kept;
mod langchain;
mod note;
mod openai;
mod part;
mod read;
mod sieve;

pub use self::{error::JsonError, openai::OpenAiJson};
