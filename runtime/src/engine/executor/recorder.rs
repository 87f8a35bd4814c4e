//! Puts a step's checkpoint together from its writes, and queues it. The commit comes later.

use std::{mem, sync::Arc};

use super::{
    chain::{ChainWriter, stored_fields},
    event::ExecutorEvent,
    outbox::Outbox,
    output::TaskOutput,
    position::Position,
};
use crate::{
    engine::{
        batch::encode_update,
        call::{Durability, scope::Scope},
        event::StreamMode,
        graph::topology::{START, Topology},
    },
    error::Error,
    state::{GraphState, ops},
    storage::record::{Checkpoint, Source, StoredWrite, steps::Steps},
    util::{clock::now_ms, codec::Blob},
};

/// Where a run's writes go, besides into its state.
#[allow(
    clippy::large_enum_variant,
    reason = "a run has one, and is boxed itself"
)]
pub(crate) enum RunRole<S: GraphState> {
    /// The root graph without a thread keeps nothing.
    Unstored,
    /// The root graph on a thread adds its checkpoints to the thread's chain.
    Thread(ChainWriter),
    /// A subgraph collects all that its nodes write, for its parent to apply. Its checkpoints, if
    /// it needs any, go into the journal of its parent's step.
    Subgraph(S::Update),
}

pub(super) struct Recorder<S: GraphState> {
    scope: Arc<Scope>,
    topology: &'static Topology,
    role: RunRole<S>,
    /// The next checkpoint, while it is put together.
    draft: Checkpoint,
    /// An empty list whose memory the next lone write reuses.
    spare_batch: Vec<StoredWrite>,
}

impl<S: GraphState> Recorder<S> {
    pub(super) fn new(scope: Arc<Scope>, topology: &'static Topology, role: RunRole<S>) -> Self {
        Self {
            scope,
            topology,
            role,
            draft: Checkpoint::default(),
            spare_batch: Vec::new(),
        }
    }

    /// Present for the root graph on a thread.
    pub(super) fn chain(&mut self) -> Option<&mut ChainWriter> {
        match &mut self.role {
            RunRole::Thread(chain) => Some(chain),
            _ => None,
        }
    }

    /// Present for a subgraph.
    pub(super) fn collected(&mut self) -> Option<&mut S::Update> {
        match &mut self.role {
            RunRole::Subgraph(writes) => Some(writes),
            _ => None,
        }
    }

    /// Whether checkpoints are postponed until the call ends.
    #[inline]
    pub(super) fn postpones_checkpoints(&self) -> bool {
        matches!(self.role, RunRole::Thread(_))
            && self.scope.call.settings.durability == Durability::Exit
    }

    /// Whether [`Self::add_write`] has anything to do.
    #[inline]
    pub(super) fn wants_writes(&self) -> bool {
        !matches!(self.role, RunRole::Unstored)
    }

    /// Adds the update of a task that is alone in its step.
    pub(super) fn add_write(
        &mut self,
        node: usize,
        update: &S::Update,
        encoded: Option<Blob>,
    ) -> Result<(), Error> {
        if self.scope.is_recorded {
            let write = self.encode_write(node, update, encoded)?;
            self.set_last_node(Some(node));
            self.spare_batch.push(write);
            self.draft.writes.push(mem::take(&mut self.spare_batch));
        }
        // A subgraph's input is not among the writes that its parent gets.
        if node != START
            && let Some(collected) = self.collected()
        {
            ops::append::<S>(collected, update.clone());
        }
        Ok(())
    }

    /// Adds the updates of tasks that apply together.
    pub(super) fn add_batch(&mut self, outputs: &mut [TaskOutput<S>]) -> Result<(), Error> {
        if !self.scope.is_recorded {
            return Ok(());
        }
        let mut batch = Vec::with_capacity(outputs.len());
        for output in outputs {
            let name = self.topology.name_of(output.node);
            let write = self.encode_write(output.node, &output.update, output.encoded.take());
            batch.push(write.map_err(|error| error.in_node(name))?);
        }
        self.draft.writes.push(batch);
        Ok(())
    }

    /// Names the node that ran last. There is none if several did, or after a jump.
    pub(super) fn set_last_node(&mut self, node: Option<usize>) {
        self.draft.ran = node.map(|node| self.topology.name_of(node).into());
    }

    /// Has the next checkpoint name the same last node as the thread's latest one.
    pub(super) fn repeat_last_node(&mut self) {
        self.draft.ran = self.chain().and_then(|chain| chain.latest().ran.clone());
    }

    fn encode_write(
        &mut self,
        node: usize,
        update: &S::Update,
        encoded: Option<Blob>,
    ) -> Result<StoredWrite, Error> {
        if S::SCHEMA.has_whole
            && let Some(chain) = self.chain()
        {
            chain.mark_rewritten::<S>(update);
        }
        let update = match encoded {
            Some(encoded) => encoded,
            None => encode_update::<S>(update)?,
        };
        Ok(StoredWrite {
            node: self.topology.name_of(node).into(),
            update,
        })
    }

    /// Completes the draft with what is due at `position`, and queues it.
    pub(super) fn write_checkpoint<C: Send + Sync + 'static>(
        &mut self,
        position: &Position<S, C>,
        source: Source,
        awaits_input: bool,
        outbox: &mut Outbox,
    ) -> Result<(), Error> {
        let is_postponed = self.postpones_checkpoints();
        let scope = &self.scope;
        let draft = &mut self.draft;
        draft.run = scope.id;
        draft.step = position.task().step;
        draft.source = source;
        draft.created_ms = now_ms();
        draft.schema = S::SCHEMA.fingerprint;
        draft.version = S::SCHEMA.version;
        position.frontier().store(self.topology, &mut draft.next)?;
        draft.next.input = awaits_input;

        let RunRole::Thread(chain) = &mut self.role else {
            draft.path.clone_from(&scope.path);
            if source == Source::Input {
                draft.fields = stored_fields(S::SCHEMA);
            }
            scope.add_checkpoint(mem::take(draft))?;
            self.merge_steps();
            return Ok(());
        };

        draft
            .metadata
            .clone_from(&scope.call.settings.stored_metadata);
        if is_postponed {
            scope.end_step_with(|| chain.postpone::<S>(mem::take(draft)));
            return Ok(());
        }
        let record = chain.encode(draft, &**position.state())?;
        scope.end_step_with(|| chain.append(draft, record));
        report_checkpoint::<S>(chain, outbox);

        // The lists keep their memory, so that a usual step does not allocate them again.
        self.spare_batch = draft.writes.pop().unwrap_or_default();
        self.spare_batch.clear();
        draft.writes.clear();
        draft.ran = None;
        Ok(())
    }

    /// Keeps a long visit to a subgraph from holding all that it has overwritten.
    fn merge_steps(&self) {
        // Writes that are too large to encode as one stay apart.
        if let RunRole::Subgraph(collected) = &self.role
            && self.scope.with_steps(Steps::begin_merge) == Some(true)
            && let Ok(all) = encode_update::<S>(collected)
            && let Ok(nothing) = encode_update::<S>(&S::update())
        {
            self.scope.with_steps(|steps| steps.merge(all, &nothing));
        }
    }

    /// Queues the checkpoint that `Durability::Exit` has postponed, if there is one.
    pub(super) fn queue_postponed(&mut self, state: &S, outbox: &mut Outbox) -> Result<(), Error> {
        if let Some(chain) = self.chain()
            && chain.queue_postponed(state)?
        {
            report_checkpoint::<S>(chain, outbox);
        }
        Ok(())
    }
}

fn report_checkpoint<S: GraphState>(chain: &ChainWriter, outbox: &mut Outbox) {
    if outbox.wants(StreamMode::CHECKPOINTS) {
        let Checkpoint { step, source, .. } = *chain.latest();
        outbox.push::<S>(ExecutorEvent::Checkpoint {
            id: chain.latest_id(),
            step,
            source,
        });
    }
}
