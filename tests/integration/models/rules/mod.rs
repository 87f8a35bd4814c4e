//! What the providers refuse in a request, in their own words where those are known.
//!
//! The name of the model decides which rules hold. A name that no provider has, such as `test`, is
//! held to the rules that all servers of the protocol share.

mod binding;
mod chat;
mod check;
mod messages;
mod names;
mod responses;
mod schemas;

pub use self::{
    binding::{BINDING_BETA, bound_signature, signature, unbound_blocks},
    chat::{chat_completions, embeddings, thought_signature},
    check::{Verdict, list, parts, text},
    messages::messages,
    names::{Claude, Gpt, is_gemini},
    responses::{ciphertext, responses},
};
