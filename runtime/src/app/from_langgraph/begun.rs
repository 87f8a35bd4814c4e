//! Converts the step that a graph stands in, with the subgraphs that its tasks have begun.

use std::ops::Bound;

use super::{
    agent,
    approvals::Approvals,
    due::{DueTask, inner_namespace},
    history::{Conversion, Reached, frontier, written_fields},
    report::refusal,
    saved::Write,
    standing::BegunStep,
    task::Task,
    writes::update_of,
};
use crate::{
    engine::{event::TaskId, executor::chain::stored_fields},
    error::Error,
    limits::MAX_NESTING,
    storage::record::{
        Checkpoint, DECLARED, DecodedRecord, PathSegment, START_NAME, Source, StoredWrite,
    },
    util::future::BoxFuture,
};

impl Conversion<'_> {
    /// Adds to the newest checkpoint what our step has no note for: a `Command` that a resume has
    /// brought, and the results of an agent's tools that have finished.
    pub(super) fn amend(
        &mut self,
        standing: &mut BegunStep<'_>,
        checkpoint: &mut Checkpoint,
    ) -> Result<(), Error> {
        let level = standing.level;
        let by_caller = || {
            standing
                .rows
                .iter()
                .filter(|row| row.is_callers() && row.is_result())
        };
        let mut updates = vec![update_of(&level, by_caller(), self.unfit)?];
        let mut targets = standing.targets(by_caller())?;
        targets.retain(|target| {
            target.payload.is_some()
                || checkpoint
                    .next
                    .tasks
                    .iter()
                    .all(|due| due.node != target.node)
        });
        let is_running_tools = level.is_agent()
            && standing
                .reached
                .due
                .tasks
                .iter()
                .all(|task| task.payload.is_some());
        if is_running_tools {
            for task in &standing.reached.due.tasks {
                updates.push(update_of(&level, standing.rows_of(task), self.unfit)?);
            }
        }
        let node = checkpoint.ran.clone().unwrap_or(START_NAME.into());
        for update in updates
            .into_iter()
            .filter(|update| !written_fields(update).is_empty())
        {
            let node = node.clone();
            let batch = vec![StoredWrite { node, update }];
            standing.state.apply(&batch)?;
            checkpoint.writes.push(batch);
        }
        if is_running_tools {
            checkpoint.next = frontier(&level, &standing.reached.due, &*standing.state)?;
        }
        checkpoint.next.tasks.extend(targets);
        Ok(())
    }

    /// Adds the records of the step after `checkpoint`, which is where `standing` is.
    pub(super) async fn begun_step(
        &mut self,
        standing: &BegunStep<'_>,
        checkpoint: &Checkpoint,
        records: &mut Vec<DecodedRecord>,
    ) -> Result<(), Error> {
        let tasks = &standing.reached.due.tasks;
        let restarted = &standing.level.mapping.restarted_nodes;
        let is_known =
            |row: &Write| row.is_callers() || tasks.iter().any(|task| task.has_made(row));
        let is_stray = |row: &&Write| row.is_result() && !is_known(row);
        let unfinished = Vec::from_iter(tasks.iter().filter(|task| !standing.is_finished(task)));
        if standing.rows.iter().any(|row| is_stray(&row))
            && let Some(task) = unfinished
                .iter()
                .find(|task| !restarted.contains(&task.node))
        {
            return Err(refusal(format!(
                "its unfinished step has results that belong to no node, as those of a `@task` do; \
                 to have them made again, use `restart_node({:?})`",
                task.node
            )));
        }

        if standing.level.is_agent() {
            return self.begun_by_agent(standing, checkpoint, records).await;
        }

        for (place, theirs) in tasks.iter().enumerate() {
            let mut task = Task {
                standing,
                checkpoint,
                place,
                theirs,
                records,
            };
            if standing.is_finished(theirs) {
                let update = update_of(&standing.level, standing.rows_of(theirs), self.unfit)?;
                task.finish(update)?;
            } else if !restarted.contains(&theirs.node) {
                match self.namespace_of(standing, theirs)? {
                    Some(namespace) => self.visit(&mut task, namespace).await?,
                    None => task.ask()?,
                }
                task.fail()?;
            }
        }
        Ok(())
    }

    /// Our agent has one task for all of LangChain's, and runs its node again. The results of the
    /// tools that have finished are in the checkpoint.
    async fn begun_by_agent(
        &mut self,
        standing: &BegunStep<'_>,
        checkpoint: &Checkpoint,
        records: &mut Vec<DecodedRecord>,
    ) -> Result<(), Error> {
        let tasks = &standing.reached.due.tasks;
        let Some(first) = tasks.first() else {
            return Ok(());
        };
        let is_restarted =
            |task: &DueTask| standing.level.mapping.restarted_nodes.contains(&task.node);
        let mut approvals = Approvals::of(agent::calls(&standing.level, &*standing.state));
        let mut reviews = Vec::new();
        if first.payload.is_some() || agent::follows_model(&first.node) {
            self.read_earlier_reviews(standing, &mut approvals).await?;
            for theirs in tasks.iter().filter(|task| !is_restarted(task)) {
                if approvals.read_task(standing.rows_of(theirs))? {
                    reviews.push(&theirs.id);
                }
            }
            approvals.read_edits(&standing.reached.saved)?;
        }
        let mut task = Task {
            standing,
            checkpoint,
            place: 0,
            theirs: first,
            records,
        };
        task.note_approvals(&approvals)?;

        let unfinished = tasks.iter().filter(|task| !standing.is_finished(task));
        for (place, theirs) in unfinished.enumerate() {
            task.theirs = theirs;
            let is_hook = agent::follows_model(&theirs.node);
            let is_review = reviews.contains(&&theirs.id);
            if is_restarted(theirs) || (is_hook && is_review) {
                continue;
            }
            if self.namespace_of(standing, theirs)?.is_some() {
                return Err(called_by_hand(&theirs.node));
            } else if is_hook {
                task.refuse_question()?;
            } else if theirs.payload.is_none() {
                task.ask_in("", 0)?;
            } else if !is_review {
                let earlier = approvals.found.contains_key(&place).into();
                task.ask_in(&agent::branch(place), earlier)?;
            }
            task.fail()?;
        }
        Ok(())
    }

    /// Reads the steps of the hooks that have run since the model's reply.
    async fn read_earlier_reviews(
        &self,
        standing: &BegunStep<'_>,
        approvals: &mut Approvals<'_>,
    ) -> Result<(), Error> {
        let namespace = &standing.namespace;
        let mut source = standing.reached.saved.source;
        for id in self.ancestry(namespace).iter().rev().skip(1) {
            // An update has taken the place of the hook, and may have changed the reply.
            if source != Source::Loop {
                break;
            }
            let Reached { saved, due } = self.reach(namespace, id).await?;
            let Some(hook) = due
                .tasks
                .iter()
                .find(|task| agent::follows_model(&task.node))
            else {
                break;
            };
            let rows = self.writes_after(namespace, &saved).await?;
            approvals.read_task(rows.iter().filter(|row| hook.has_made(row)))?;
            source = saved.source;
        }
        // These hooks have ended, so a review without a decision is one whose answer was not stored.
        approvals
            .found
            .retain(|_, approval| approval.decision.is_some());
        Ok(())
    }

    /// The namespace of the subgraph that a task has begun.
    fn namespace_of(
        &self,
        standing: &BegunStep<'_>,
        task: &DueTask,
    ) -> Result<Option<String>, Error> {
        let prefix = inner_namespace(&standing.namespace, &task.node) + ":";
        let from_prefix = self
            .lineage
            .range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        let mut found = None;
        for (namespace, checkpoints) in
            from_prefix.take_while(|(name, _)| name.starts_with(&prefix))
        {
            let (id, deeper) = namespace[prefix.len()..]
                .split_once('|')
                .unwrap_or((&namespace[prefix.len()..], ""));
            // Ids grow with time, so the visits of earlier steps have lesser ones.
            let is_of_this_step = checkpoints.keys().next() > Some(&standing.reached.saved.id);
            if !(id == task.id || (task.payload.is_none() && is_of_this_step)) {
                continue;
            }
            if deeper.starts_with(|first: char| first.is_ascii_digit()) {
                return Err(called_by_hand(&task.node));
            }
            if deeper.is_empty() {
                found = Some(namespace.clone());
            }
        }
        Ok(found)
    }

    /// Adds the records of the subgraph at `namespace`.
    fn visit<'f>(
        &'f mut self,
        task: &'f mut Task<'_>,
        namespace: String,
    ) -> BoxFuture<'f, Result<(), Error>> {
        Box::pin(async move {
            let outer = task.standing;
            let node = &task.theirs.node;
            let found = outer
                .level
                .node(node)
                .ok()
                .and_then(|node| outer.level.inside(node));
            let (level, takes_input, has_output) = found
                .map(|(level, types)| (level, types.takes_input, types.has_output))
                .filter(|_| outer.path.len() + 1 < MAX_NESTING)
                .ok_or_else(|| called_by_hand(node))?;
            let mut path = outer.path.clone();
            path.push(PathSegment {
                task: task.place,
                visit: DECLARED.into(),
            });
            let owner = TaskId::derive(task.checkpoint.run, task.checkpoint.step + 1, task.place);
            let run = owner.visit_id(DECLARED);
            let mut state = match takes_input {
                true => (level.blank_state)(),
                false => outer.state.copy(),
            };

            let mut checkpoints = Vec::<Checkpoint>::new();
            let mut last: Option<Reached> = None;
            for id in self.ancestry(&namespace) {
                let reached = self.reach(&namespace, &id).await?;
                // The input is in the checkpoint after this one.
                if reached.due.is_input() {
                    continue;
                }
                let mut checkpoint = self
                    .step(level, &namespace, last.as_ref(), &reached, &mut *state)
                    .await?;
                checkpoint.path = path.clone();
                checkpoint.run = run;
                checkpoint.source = Source::Loop;
                if checkpoints.is_empty() {
                    let is_start = reached.saved.step == 0;
                    let has_writes = !checkpoint.writes.is_empty();
                    match (takes_input, is_start) {
                        (false, true) if has_writes => return Err(other_input(node)),
                        // Which of the values are input is not known, and only the others are for the parent.
                        (true, false) if !has_output => return Err(other_input(node)),
                        (true, _) => {
                            checkpoint.source = Source::Input;
                            checkpoint.fields = stored_fields(level.wiring.schema);
                        }
                        // A first checkpoint's writes would not reach the parent.
                        (false, false) => checkpoints.push(checkpoint.header()),
                        (false, true) => {}
                    }
                }
                checkpoints.push(checkpoint);
                last = Some(reached);
            }
            let (Some(reached), Some(mut newest)) = (last, checkpoints.pop()) else {
                return Ok(());
            };

            let mut standing = BegunStep {
                level,
                rows: self.writes_after(&namespace, &reached.saved).await?,
                namespace,
                reached,
                state,
                path,
                nodes: task.nodes(),
            };
            let unamended = newest.clone();
            self.amend(&mut standing, &mut newest)?;
            if checkpoints.is_empty() && newest.writes.len() > unamended.writes.len() {
                newest.writes.drain(..unamended.writes.len());
                newest.source = Source::Loop;
                newest.fields.clear();
                checkpoints.push(unamended);
            }
            let header = newest.header();
            checkpoints.push(newest);
            let stored = checkpoints.into_iter().map(Box::new);
            task.records.extend(stored.map(DecodedRecord::Checkpoint));
            self.begun_step(&standing, &header, task.records).await
        })
    }

    /// The ids of the checkpoints that lead to the newest one of a namespace, oldest first.
    fn ancestry(&self, namespace: &str) -> Vec<String> {
        let parents = &self.lineage[namespace];
        let parent_of = |id: &&String| {
            parents[*id]
                .as_ref()
                .filter(|parent| parents.contains_key(*parent))
        };
        let mut ids =
            Vec::from_iter(std::iter::successors(parents.keys().next_back(), parent_of).cloned());
        ids.reverse();
        ids
    }
}

fn called_by_hand(node: &str) -> Error {
    refusal(format!(
        "it stands inside a graph that {node:?} calls, which can be imported only if the node is \
         that subgraph here; or have the node begin anew with `restart_node({node:?})`"
    ))
}

fn other_input(node: &str) -> Error {
    refusal(format!(
        "the subgraph {node:?} did not start from what it would be given here; give it an \
         `#[input]` and an `#[output]`, or have it begin anew with `restart_node({node:?})`"
    ))
}
