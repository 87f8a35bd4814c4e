//! Keeps a reply across a pause, so that the model is not asked for another.

use crate::{
    engine::subtask::{PartKind, Parts},
    error::NodeError,
    message::Message,
};

/// The reply that an earlier run of the `model` node had when a hook stopped it. It is no update, so
/// its parts have no version.
pub(super) struct KeptReply<'a>(pub(super) Parts<'a>);

impl KeptReply<'_> {
    /// The place of the reply.
    const REPLY: usize = 0;
    /// The place of a flag, which says that the reply was refused after all.
    const IS_DISCARDED: usize = 1;

    pub(super) fn get(&self) -> Result<Option<Message>, NodeError> {
        if self.is_discarded()? {
            return Ok(None);
        }
        let part = self.0.get(Self::REPLY).map_err(NodeError::typed)?;
        Ok(part.map(|(_, reply)| reply))
    }

    pub(super) fn set(&self, reply: &Message) -> Result<(), NodeError> {
        let stored = self.0.set(Self::REPLY, PartKind::Private, reply);
        stored.map_err(NodeError::typed)?;
        if self.is_discarded()? {
            self.set_discarded(false)?;
        }
        Ok(())
    }

    /// Has a resume ask the model again, since this reply would only fail the same way.
    pub(super) fn discard(&self) -> Result<(), NodeError> {
        if self.get()?.is_some() {
            self.set_discarded(true)?;
        }
        Ok(())
    }

    fn is_discarded(&self) -> Result<bool, NodeError> {
        let part = self.0.get(Self::IS_DISCARDED).map_err(NodeError::typed)?;
        Ok(part.is_some_and(|(_, is_discarded)| is_discarded))
    }

    fn set_discarded(&self, flag: bool) -> Result<(), NodeError> {
        let stored = self.0.set(Self::IS_DISCARDED, PartKind::Private, &flag);
        stored.map_err(NodeError::typed)
    }
}
