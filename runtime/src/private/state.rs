//! What `#[derive(GraphState)]` and `writes!` expand to.

pub use serde;

pub use crate::{
    id::hash_text,
    message::{HasMessages, IntoMessageOps, Message, MessageOp, reducer::MessageOpsVia},
    state::{
        GraphState,
        field::{Codec, Lens, Skipped, Stored, Visitor, plain, reduced},
        items::IntoItems,
        output::{NoRoute, NodeOutput},
        reducers::{Reducer, reduce_with},
        schema::{FieldSpec, Schema, Storage},
        serde_update::{deserialize_update, serialize_update},
        write_set::{AnyField, Field, FieldSet, Holds, WriteSet},
        writes::{Writes, clone_write, clone_writes},
    },
};

/// The built-in reducers, and the traits of the types that each fits.
pub mod reducers {
    pub use crate::{
        message::reducer::{MessageList, add_messages},
        state::reducers::{
            List, Map, Number, Ordered, Set, add, append, max, max_optional, merge, min, min_optional, union,
        },
    };
}

/// `T`, written so that generated code can give it another span.
pub type Same<T> = T;
