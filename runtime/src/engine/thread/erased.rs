//! The types behind an [`ErasedState`].

use std::sync::Arc;

use super::rebuild::rebuild;
use crate::{
    engine::{batch, graph::erased::ErasedState},
    error::Error,
    message::Message,
    state::{
        GraphState, by_index,
        encoding::encode_values,
        ops::{self, Tracked},
        undo::UndoLog,
    },
    storage::record::{Checkpoints, StoredWrite},
    util::codec::{self, Blob, Tree},
};

/// The state with the values that its fields have when nothing is stored for them.
pub(crate) fn blank_state<S: GraphState>() -> Box<dyn ErasedState> {
    Box::new(Tracked::new(Arc::new(ops::blank::<S>())))
}

impl<S: GraphState> ErasedState for Tracked<S> {
    fn copy(&self) -> Box<dyn ErasedState> {
        Box::new(Self::new(self.value.clone()))
    }

    fn encode_update(&self, update: &Tree) -> Result<Blob, Error> {
        let mut update: S::Update = codec::foreign::fit(update)?;
        ops::prepare::<S>(&mut update);
        batch::encode_update::<S>(&update)
    }

    fn apply(&mut self, writes: &[StoredWrite]) -> Result<(), Error> {
        let updates = batch::decode_batch::<S>(writes)?;
        batch::apply(self, updates, &mut UndoLog::new(false), None)
    }

    fn encode_values(&self, wanted: &dyn Fn(usize) -> bool) -> Result<Blob, Error> {
        encode_values(&*self.value, wanted)
    }

    fn messages(&self, field: usize) -> Option<&[Message]> {
        let value = by_index::any_value(&*self.value, field);
        value.downcast_ref::<Vec<Message>>().map(Vec::as_slice)
    }

    fn rebuild(&mut self, checkpoints: &Checkpoints, id: u64) -> Result<(), Error> {
        *self = rebuild(checkpoints, id, None)?;
        Ok(())
    }
}
