//! Typed state: fields, their reducers, and the updates that nodes return.

pub(crate) mod by_index;
mod channel;
pub(crate) mod encoding;
pub(crate) mod field;
pub(crate) mod field_codec;
pub(crate) mod flow;
pub(crate) mod graph_state;
mod input;
pub(crate) mod items;
pub(crate) mod ops;
pub(crate) mod output;
pub(crate) mod produced;
pub(crate) mod reducers;
pub(crate) mod schema;
pub(crate) mod undo;
pub(crate) mod version;
pub(crate) mod write_set;
pub(crate) mod writes;

pub use self::{
    graph_state::GraphState,
    input::{Input, SomeWrites, WholeState},
};
