//! The states of a history, each rebuilt when it is first read. All of them together would take
//! memory by the square of the thread's length.

use std::sync::{Arc, Mutex, OnceLock};

use super::rebuild::rebuild;
use crate::{
    error::Error,
    state::{GraphState, ops::Tracked},
    storage::record::Checkpoints,
    util::sync::lock,
};

/// So many neighbouring states are rebuilt from a copy of the oldest among them, their anchor.
/// Copying a state is cheaper than decoding it.
pub(super) const STATES_PER_ANCHOR: usize = 32;

/// What the states of one history share.
pub(super) struct Rebuilder<S> {
    checkpoints: Checkpoints,
    /// The anchor that was used last, with its checkpoint.
    anchor: Mutex<Option<(u64, Arc<S>)>>,
}

impl<S: GraphState> Rebuilder<S> {
    pub(super) fn new(checkpoints: Checkpoints) -> Arc<Self> {
        Arc::new(Self {
            checkpoints,
            anchor: Mutex::default(),
        })
    }

    pub(super) fn checkpoints(&self) -> &Checkpoints {
        &self.checkpoints
    }

    fn state(&self, id: u64, anchor_id: u64) -> Result<Arc<S>, Error> {
        let last = lock(&self.anchor).take();
        let last = last.map(|(id, state)| (id, Tracked::new(state)));
        let anchor = rebuild(&self.checkpoints, anchor_id, last)?;
        *lock(&self.anchor) = Some((anchor_id, anchor.value.clone()));
        Ok(rebuild(&self.checkpoints, id, Some((anchor_id, anchor)))?.value)
    }
}

/// The state at a checkpoint that has been rebuilt once before, and so is known to fit.
pub(crate) struct LazyState<S> {
    rebuilder: Arc<Rebuilder<S>>,
    id: u64,
    anchor_id: u64,
    state: OnceLock<Arc<S>>,
}

impl<S: GraphState> LazyState<S> {
    pub(super) fn new(rebuilder: Arc<Rebuilder<S>>, id: u64, anchor_id: u64) -> Self {
        Self {
            rebuilder,
            id,
            anchor_id,
            state: OnceLock::new(),
        }
    }

    pub(super) fn get(&self) -> &Arc<S> {
        self.state.get_or_init(|| {
            let state = self.rebuilder.state(self.id, self.anchor_id);
            state.expect(
                "a reducer or a conversion has refused what it took before, so it is not pure",
            )
        })
    }
}
