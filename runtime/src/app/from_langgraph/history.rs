//! Turns LangGraph's checkpoints into ours, one at a time.

use std::collections::HashMap;

use super::{
    agent,
    due::Due,
    level::Level,
    report::damaged,
    saved::{START, Saved, Write},
    tables::{Lineage, Tables},
    writes::{Step, UnfitFields},
};
use crate::{
    engine::{
        executor::chain::{ChainTip, stored_fields},
        graph::erased::ErasedState,
    },
    error::Error,
    state::schema::Storage,
    storage::record::{
        Checkpoint, Checkpoints, Name, START_NAME, Source, StoredFrontier, StoredSnapshot,
        call::CallHeader,
    },
    util::{
        codec::{self, Tree},
        id::random,
    },
};

/// The thread that is being converted.
pub(super) struct Conversion<'a> {
    pub(super) tables: &'a Tables,
    pub(super) thread: &'a str,
    pub(super) lineage: &'a Lineage,
    pub(super) header: &'a CallHeader,
    pub(super) unfit: &'a mut UnfitFields,
}

/// One of LangGraph's checkpoints, with what is due there.
pub(super) struct Reached {
    pub(super) saved: Saved,
    pub(super) due: Due,
}

/// The root graph's checkpoints, by the numbers of their records.
#[derive(Default)]
pub(super) struct Chain {
    pub(super) checkpoints: Checkpoints,
    tip: ChainTip,
}

impl Conversion<'_> {
    pub(super) async fn reach(&self, namespace: &str, id: &str) -> Result<Reached, Error> {
        let saved = self.tables.checkpoint([self.thread, namespace, id]).await?;
        let due = Due::at(&saved, namespace)?;
        Ok(Reached { saved, due })
    }

    pub(super) async fn writes_after(
        &self,
        namespace: &str,
        saved: &Saved,
    ) -> Result<Vec<Write>, Error> {
        self.tables
            .writes([self.thread, namespace, &saved.id])
            .await
    }

    /// Converts all but the newest of the root graph's checkpoints. That one is returned, with the
    /// state and where it stands, because its unfinished step may add to it.
    pub(super) async fn history(
        &mut self,
        level: Level<'_>,
        chain: &mut Chain,
    ) -> Result<(Checkpoint, Reached, Box<dyn ErasedState>), Error> {
        let lineage = self.lineage.get("").into_iter().flatten();
        let mut lineage = lineage.peekable();
        let mut numbers = HashMap::<&str, u64>::new();
        let mut state = (level.blank_state)();
        let mut last: Option<Reached> = None;
        while let Some((id, parent)) = lineage.next() {
            // A parent that LangGraph has pruned counts as none.
            let parent = parent
                .as_deref()
                .and_then(|parent| numbers.get_key_value(parent));
            let before = match (parent, last.take()) {
                (Some((parent, _)), Some(last)) if last.saved.id == *parent => Some(last),
                (Some((parent, &number)), _) => {
                    state.rebuild(&chain.checkpoints, number)?;
                    Some(self.reach("", parent).await?)
                }
                (None, _) => {
                    state = (level.blank_state)();
                    None
                }
            };
            let reached = self.reach("", id).await?;
            let mut checkpoint = self
                .step(level, "", before.as_ref(), &reached, &mut *state)
                .await?;
            checkpoint.parent = parent.map_or(0, |(_, &number)| number);

            let Some((_, next_parent)) = lineage.peek() else {
                return Ok((checkpoint, reached, state));
            };
            // Input is announced only right before the checkpoint that has applied it.
            checkpoint.next.input &= next_parent.as_ref() == Some(id);
            numbers.insert(id, chain.push(level, checkpoint, &*state)?);
            last = Some(reached);
        }
        Err(damaged("it has checkpoints only of subgraphs"))
    }

    /// Brings `state` from `before` to `reached`, and returns the checkpoint that says so.
    pub(super) async fn step(
        &mut self,
        level: Level<'_>,
        namespace: &str,
        before: Option<&Reached>,
        reached: &Reached,
        state: &mut dyn ErasedState,
    ) -> Result<Checkpoint, Error> {
        let saved = &reached.saved;
        let mut rows = Vec::new();
        if let Some(before) = before {
            rows = self.writes_after(namespace, &before.saved).await?;
        }
        // Under `durability="exit"` many steps may lie between the two.
        let ended = before
            .filter(|before| saved.source == Source::Loop && saved.step == before.saved.step + 1);
        let tasks = ended.map_or(&[][..], |before| &before.due.tasks);
        let mut nodes = Vec::from_iter(tasks.iter().map(|task| task.node.as_str()));
        // Our agent has one task for all calls of a reply.
        if level.is_agent() {
            nodes.truncate(1);
        }
        let has_run = !nodes.is_empty();
        if !has_run {
            nodes.push(saved.last_node().unwrap_or(START));
        }
        let writer_of = |row: &Write| {
            tasks[..nodes.len().min(tasks.len())]
                .iter()
                .position(|task| task.has_made(row))
        };
        let results = rows.iter().filter(|row| row.is_result());
        let step = Step {
            level,
            before: before.map(|before| &before.saved),
            after: saved,
            writers: nodes
                .iter()
                .map(|node| writer_name(&level, node))
                .collect::<Result<_, _>>()?,
            recorded: results
                .map(|row| (writer_of(row).unwrap_or(0), row))
                .collect(),
            is_inside: !namespace.is_empty(),
        };
        let mut writes = step.apply(state, self.unfit)?;
        let follows_input = before.is_some_and(|before| before.due.is_input());
        if !has_run && !follows_input && saved.source != Source::Update {
            writes.retain(|batch| {
                batch
                    .iter()
                    .any(|write| !written_fields(&write.update).is_empty())
            });
        }

        let is_one_node = step.writers.iter().all(|node| *node == step.writers[0]);
        let schema = level.wiring.schema;
        Ok(Checkpoint {
            step: saved.step,
            source: saved.source,
            created_ms: saved.created_ms,
            schema: schema.fingerprint,
            version: schema.version,
            writes,
            next: frontier(&level, &reached.due, state)?,
            ran: (is_one_node && saved.source != Source::Input).then(|| step.writers[0].clone()),
            metadata: self
                .header
                .store_with(&saved.metadata)
                .filter(|_| !step.is_inside),
            ..Checkpoint::default()
        })
    }
}

pub(super) fn frontier(
    level: &Level<'_>,
    due: &Due,
    state: &dyn ErasedState,
) -> Result<StoredFrontier, Error> {
    if due.is_input() {
        return Ok(StoredFrontier {
            input: true,
            ..StoredFrontier::default()
        });
    }
    if level.is_agent() {
        return agent::frontier(level, due, state);
    }
    due.frontier(level)
}

fn writer_name(level: &Level<'_>, theirs: &str) -> Result<Name, Error> {
    if theirs == START {
        return Ok(START_NAME.into());
    }
    let name = match level.is_agent() {
        true => agent::node_for(level, theirs),
        false => theirs,
    };
    Ok(level.topology().name_of(level.node(name)?).into())
}

/// The stored names of the fields that an update writes.
pub(super) fn written_fields(update: &codec::Blob) -> Vec<String> {
    let Ok(Tree::Map(entries)) = codec::decode("an update", update) else {
        return Vec::new();
    };
    let names = entries.iter().filter_map(|(name, _)| name.as_text());
    names.map(str::to_owned).collect()
}

impl Chain {
    /// The record that loading starts from.
    pub(super) fn base(&self) -> u64 {
        self.tip.base
    }

    /// Adds a checkpoint after which the state is `state`, and returns its number.
    pub(super) fn push(
        &mut self,
        level: Level<'_>,
        mut checkpoint: Checkpoint,
        state: &dyn ErasedState,
    ) -> Result<u64, Error> {
        let schema = level.wiring.schema;
        let parent = self.checkpoints.get(&checkpoint.parent);
        checkpoint.run = match parent {
            Some(parent) if checkpoint.source == Source::Loop => parent.run,
            _ => random(),
        };
        let builds_on_base = checkpoint.parent >= self.tip.base
            && parent
                .is_some_and(|parent| [parent.base, checkpoint.parent].contains(&self.tip.base));
        let number = self.checkpoints.len() as u64 + 1;
        if builds_on_base && !self.tip.is_tail_long(0) {
            let writes = checkpoint.writes.iter().flatten();
            let written = Vec::from_iter(writes.flat_map(|write| written_fields(&write.update)));
            let is_rewritten = |index: usize| {
                let field = &schema.fields[index];
                field.storage == Storage::Whole
                    && written.iter().any(|name| name == field.stored_name)
            };
            if (0..schema.fields.len()).any(is_rewritten) {
                checkpoint.whole = Some(state.encode_values(&is_rewritten)?);
            }
            checkpoint.base = self.tip.base;
            self.tip.tail_bytes += checkpoint.encode()?.len() as u64;
        } else {
            checkpoint.snapshot = Some(StoredSnapshot {
                fields: stored_fields(schema),
                values: state.encode_values(&|_| true)?,
            });
            self.tip = ChainTip {
                base: number,
                base_bytes: checkpoint.encode()?.len() as u64,
                ..ChainTip::default()
            };
        }
        self.checkpoints.insert(number, Box::new(checkpoint));
        Ok(number)
    }
}
