//! A thread's metadata, and whose the thread is.

use serde_json::{Map, Value};

use super::{Threads, unknown_thread};
use crate::{
    error::Error,
    state::GraphState,
    storage::{
        catalog::card::Card,
        checkpoint::{Commit, Status, ThreadId},
    },
    util::clock::to_micros,
};

impl Threads {
    pub(crate) async fn metadata(&self, thread: &ThreadId) -> Result<Map<String, Value>, Error> {
        let card = self.catalog.own_card(thread).await?;
        Ok(card.map(|card| card.decoded_metadata()).unwrap_or_default())
    }

    /// Creates the thread if need be, and returns all its metadata.
    pub(crate) async fn set_metadata(
        &self,
        thread: &ThreadId,
        changes: &Map<String, Value>,
    ) -> Result<Map<String, Value>, Error> {
        // What is going to be refused must not create the thread.
        let was_taken = self
            .catalog
            .own_card(thread)
            .await?
            .is_some_and(|card| card.name.is_some());
        Card::check_metadata(changes)?;
        if self.catalog.db.head(thread).await?.is_none() {
            // A conflict means that another call has created it.
            _ = self
                .catalog
                .db
                .commit(&Commit::after(thread, None, Vec::new()))
                .await?;
        }
        let merge = |card: &mut Card| card.merge_metadata(changes);
        let card = self.catalog.edit_own_card(thread, merge).await?;
        if !was_taken && self.catalog.name.is_some() {
            self.catalog.align_card(thread).await?;
        }
        Ok(card.decoded_metadata())
    }

    /// Gives the thread the app's name, at the place in the lists that its last write gives it.
    pub(crate) async fn adopt<S: GraphState>(&self, thread: &ThreadId) -> Result<(), Error> {
        self.check_loads::<S>(thread).await?;
        let head = self
            .catalog
            .db
            .head(thread)
            .await?
            .ok_or_else(unknown_thread)?;
        let place = |card: &mut Card| {
            card.active_micros = to_micros(head.updated_at);
            card.status = Status::Running;
            Ok(())
        };
        self.catalog.edit_own_card(thread, place).await?;
        self.catalog.align_card(thread).await
    }
}
