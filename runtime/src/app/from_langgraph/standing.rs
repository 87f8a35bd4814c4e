//! A graph at its newest checkpoint, with what LangGraph has recorded of the step after it.

use super::{
    due::{DueTask, read_send},
    history::Reached,
    level::Level,
    python,
    report::refusal,
    saved::{BRANCH_TO, SENDS, START, Write},
};
use crate::{
    engine::graph::erased::ErasedState,
    error::Error,
    storage::record::{
        Checkpoint, Name, PathSegment, START_NAME, Source, StoredFrontier, StoredTask, StoredWrite,
    },
};

pub(super) struct BegunStep<'a> {
    pub(super) level: Level<'a>,
    pub(super) namespace: String,
    pub(super) reached: Reached,
    /// What LangGraph has recorded of the step after it.
    pub(super) rows: Vec<Write>,
    pub(super) state: Box<dyn ErasedState>,
    /// The way from the root graph to this one, as places and as names.
    pub(super) path: Vec<PathSegment>,
    pub(super) nodes: Vec<Name>,
}

impl BegunStep<'_> {
    pub(super) fn rows_of<'s>(
        &'s self,
        task: &'s DueTask,
    ) -> impl Iterator<Item = &'s Write> + Clone {
        self.rows.iter().filter(|row| task.has_made(row))
    }

    pub(super) fn is_finished(&self, task: &DueTask) -> bool {
        self.rows_of(task).any(Write::is_result)
    }

    /// The nodes that `rows` lead to, and the tasks that they send.
    pub(super) fn targets<'w>(
        &self,
        rows: impl Iterator<Item = &'w Write>,
    ) -> Result<Vec<StoredTask>, Error> {
        let mut targets = Vec::new();
        for row in rows {
            if let Some(node) = row.channel.strip_prefix(BRANCH_TO) {
                targets.push(self.level.task(node, None)?);
            } else if row.channel == SENDS {
                let (node, payload) = read_send(&row.value()?)?;
                targets.push(self.level.task(&node, Some(payload))?);
            }
        }
        Ok(targets)
    }

    /// The checkpoint that applies input which LangGraph has stored and not applied. `None` if the
    /// user has said to drop such input.
    pub(super) fn apply_input(
        &mut self,
        announcing: &Checkpoint,
    ) -> Result<Option<Checkpoint>, Error> {
        if self.level.mapping.restarted_nodes.contains(START) {
            return Ok(None);
        }
        let unapplied = |why: &dyn std::fmt::Display| {
            refusal(format!(
                "it stopped before its last input was applied, and {why}; resume it in LangGraph, \
                 or drop that input with `restart_node({START:?})`"
            ))
        };
        let topology = self.level.topology();
        if topology.start.has_router {
            return Err(unapplied(&"only a run can tell where that leads"));
        }
        let input = self
            .reached
            .saved
            .value(START)?
            .map(python::plain)
            .transpose()?;
        let update = self.level.update_of_map(&input.unwrap_or_default());
        let batch = vec![StoredWrite {
            node: START_NAME.into(),
            update: update
                .map_err(|cause| unapplied(&format_args!("that does not fit ({cause})")))?,
        }];
        self.state.apply(&batch)?;
        let task = |&node: &usize| StoredTask::of(topology.name_of(node));
        Ok(Some(Checkpoint {
            step: announcing.step + 1,
            source: Source::Loop,
            writes: vec![batch],
            next: StoredFrontier {
                tasks: topology.start.edges.iter().map(task).collect(),
                ..StoredFrontier::default()
            },
            ran: Some(START_NAME.into()),
            ..announcing.header()
        }))
    }
}
