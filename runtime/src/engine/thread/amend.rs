//! Changes the state or adds tasks in the middle of a step.
//!
//! A checkpoint voids the notes before it. So the amended checkpoint is stored with the same run
//! and step, which keeps the tasks' ids, and the step's records are stored again after it.

use super::{Amendment, builder::RunBuilder, load::LoadedThread, load::LogReader};
use crate::{
    error::{Error, ErrorKind},
    state::GraphState,
    storage::record::{DecodedRecord, mark::Mark},
    util::{cloned::cloned, future::BoxFuture, id::random},
};

/// The records of the step that has begun after the newest checkpoint, `id`. `version` is
/// that of the app's state.
pub(super) fn records_of_step<'a>(
    reader: &'a LogReader<'a>,
    id: u64,
    version: u32,
) -> BoxFuture<'a, Result<Vec<Vec<u8>>, Error>> {
    Box::pin(async move {
        let mut kept = Vec::new();
        let mut is_own_version = true;
        for record in reader.records(id..=reader.head.version.sequence).await? {
            match DecodedRecord::decode(&record)? {
                DecodedRecord::Checkpoint(checkpoint) if record.sequence == id => {
                    is_own_version = checkpoint.version == version;
                }
                DecodedRecord::Note(note) if Mark::of(&note.fact).is_some() => {}
                _ => kept.push(record.bytes),
            }
        }
        if is_own_version || kept.is_empty() {
            return Ok(kept);
        }
        let message = "its step has begun under an earlier version of the state, so it cannot be \
                   changed on the way; resume it as it is";
        Err(Error::new(ErrorKind::GraphChanged, message))
    })
}

impl<S: GraphState, C: Send + Sync + 'static> RunBuilder<'_, S, C> {
    /// Queues the amended checkpoint and the `carried` records, and returns the thread as it then
    /// stands.
    pub(super) fn amend(
        mut self,
        amendment: &Amendment<S>,
        carried: Vec<Vec<u8>>,
    ) -> Result<LoadedThread<S>, Error> {
        let mut next = self.loaded.latest.next.clone();
        for task in &amendment.tasks {
            if task.payload.is_some() || next.tasks.iter().all(|due| due.node != task.node) {
                next.tasks.push(task.clone());
            }
        }
        let mut run_id = random();
        if !carried.is_empty() {
            run_id = self.loaded.latest.run;
            self.loaded.latest.step -= 1;
        }
        let mut journal = cloned(&self.loaded.journal);
        journal.forget_paused_subgraphs();
        let log = self.log.clone();

        let mut run = self.build(run_id);
        run.restore(&next)?;
        run.amend(amendment.update.clone())?;
        let (state, tip, latest) = run.take_latest();
        for record in carried {
            log.append(record);
        }
        Ok(LoadedThread {
            state,
            tip,
            latest,
            journal,
        })
    }
}
