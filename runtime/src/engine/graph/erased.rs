//! A state whose type is erased, for code that makes a thread's records without running its graph.

use crate::{
    error::Error,
    message::Message,
    storage::record::{Checkpoints, StoredWrite},
    util::codec::{Blob, Tree},
};

pub(crate) trait ErasedState: Send + Sync {
    /// The copy shares the values until either is changed.
    fn copy(&self) -> Box<dyn ErasedState>;

    /// Checks an update in its stored form, and encodes it as a node's would be.
    fn encode_update(&self, update: &Tree) -> Result<Blob, Error>;

    /// Applies the updates as one step. After an error the state is of no use.
    fn apply(&mut self, batch: &[StoredWrite]) -> Result<(), Error>;

    /// Encodes the values of the stored fields that `wanted` picks.
    fn encode_values(&self, wanted: &dyn Fn(usize) -> bool) -> Result<Blob, Error>;

    /// The field's value, if that is a list of messages.
    fn messages(&self, field: usize) -> Option<&[Message]>;

    /// Becomes the state at the checkpoint `id`.
    fn rebuild(&mut self, checkpoints: &Checkpoints, id: u64) -> Result<(), Error>;
}
