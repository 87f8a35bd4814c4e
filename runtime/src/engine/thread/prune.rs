//! Prunes with the user's types, which can make a snapshot at any checkpoint.

use std::marker::PhantomData;

use async_trait::async_trait;

use super::{Threads, load::LoadedThread};
use crate::{
    engine::executor::chain::snapshot,
    error::Error,
    state::GraphState,
    storage::{
        checkpoint::{Head, ThreadId},
        record::{Checkpoint, StoredSnapshot},
        upkeep::{Snapshots, prune},
    },
};

impl Threads {
    /// Says whether anything was removed.
    pub(crate) async fn prune<S: GraphState>(
        &self,
        thread: &ThreadId,
        keep: usize,
    ) -> Result<bool, Error> {
        self.catalog.check_card(thread).await?;
        let snapshots = TypedSnapshots::<S>(self, PhantomData);
        Ok(prune(&self.catalog, thread, keep, Some(&snapshots)).await? > 0)
    }
}

struct TypedSnapshots<'a, S>(&'a Threads, PhantomData<S>);

#[async_trait]
impl<S: GraphState> Snapshots for TypedSnapshots<'_, S> {
    /// Only checkpoints of this very schema qualify. So pruning never converts a thread, and a
    /// release that could read it still can.
    fn fit(&self, checkpoint: &Checkpoint) -> bool {
        checkpoint.schema == S::SCHEMA.fingerprint
    }

    async fn at(
        &self,
        thread: &ThreadId,
        head: Head,
        checkpoint: u64,
    ) -> Result<StoredSnapshot, Error> {
        let loaded: LoadedThread<S> = self.0.reader(thread, head).at(checkpoint).await?;
        snapshot(&*loaded.state.value)
    }
}
