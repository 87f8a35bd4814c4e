//! The notes of one task of an unfinished step: its result, its error, its questions and answers.

use super::{
    agent,
    approvals::{Approvals, TOOL_APPROVAL},
    due::DueTask,
    mapping::Mapped,
    python,
    report::{damaged, refusal},
    saved::{ERROR, INTERRUPT, RESUME},
    standing::BegunStep,
};
use crate::{
    engine::ctx::keys::question_key,
    error::Error,
    storage::record::{Checkpoint, DecodedRecord, Fact, Name, Note, StoredQuestion, TaskResult},
    util::{
        codec::{self, Blob, Tree},
        id::random,
    },
};

/// One of our tasks, while its records are made.
pub(super) struct Task<'a> {
    pub(super) standing: &'a BegunStep<'a>,
    pub(super) checkpoint: &'a Checkpoint,
    pub(super) place: usize,
    pub(super) theirs: &'a DueTask,
    pub(super) records: &'a mut Vec<DecodedRecord>,
}

impl Task<'_> {
    fn note(&mut self, fact: Fact) {
        let path = self.standing.path.clone();
        self.records
            .push(DecodedRecord::Note(Box::new(Note { path, fact })));
    }

    /// The nodes from the root graph down to this task's.
    pub(super) fn nodes(&self) -> Vec<Name> {
        let own = self.checkpoint.next.tasks.get(self.place);
        let outer = self.standing.nodes.iter().cloned();
        outer.chain(own.map(|task| task.node.clone())).collect()
    }

    /// The value of the task's row for an error, an interrupt or its answers.
    fn row(&self, channel: &str) -> Result<Option<Tree>, Error> {
        let row = self
            .standing
            .rows_of(self.theirs)
            .find(|row| row.channel == channel);
        row.map(|row| python::plain(&row.value()?)).transpose()
    }

    fn list(&self, channel: &str) -> Result<Vec<Tree>, Error> {
        match self.row(channel)? {
            None => Ok(Vec::new()),
            Some(Tree::List(items)) => Ok(items),
            Some(_) => Err(damaged(format_args!("a task's `{channel}` is no list"))),
        }
    }

    /// LangGraph keeps a task's last error and its last interrupt, and not which came later. After an
    /// answer the error counts, because a resume then asks whatever is still open.
    fn has_failed(&self) -> Result<bool, Error> {
        let is_waiting = self.row(INTERRUPT)?.is_some() && self.list(RESUME)?.is_empty();
        Ok(self.row(ERROR)?.is_some()
            && !is_waiting
            && self.place < self.checkpoint.next.tasks.len())
    }

    fn open_interrupt(&self) -> Result<Option<Tree>, Error> {
        let Some(interrupt) = self.list(INTERRUPT)?.pop() else {
            return Ok(None);
        };
        let value = interrupt
            .get("value")
            .ok_or_else(|| damaged("an interrupt has no value"))?;
        Ok((!self.has_failed()?).then(|| value.clone()))
    }

    pub(super) fn fail(&mut self) -> Result<(), Error> {
        if self.has_failed()? {
            let error = self.row(ERROR)?.unwrap_or_default();
            let message = error.as_text().unwrap_or("it failed in LangGraph").into();
            let task = self.place;
            self.note(Fact::Failed { task, message });
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, update: Blob) -> Result<(), Error> {
        let level = &self.standing.level;
        let exits = level.topology().exits(level.node(&self.theirs.node)?);
        let mut targets = Vec::new();
        // Edges and routers are followed again when the step ends, so only a returned route counts.
        if exits.returns_route {
            targets = self.standing.targets(self.standing.rows_of(self.theirs))?;
        }
        if exits.has_router && targets.iter().any(|target| target.payload.is_some()) {
            return Err(refusal(format!(
                "{:?} has sent tasks, and both its router and its own route may have done so; \
                 finish the step in LangGraph",
                self.theirs.node
            )));
        }
        let schema = level.wiring.schema;
        let result = TaskResult {
            schema: schema.fingerprint,
            version: schema.version,
            update,
            targets,
            exits: Vec::new(),
            routed: exits.returns_route,
        };
        let task = self.place;
        self.note(Fact::Finished { task, result });
        Ok(())
    }

    /// Notes a question at `position` in `branch`, counted from 0, and returns its id.
    fn note_question(
        &mut self,
        branch: &str,
        position: usize,
        name: &'static str,
        value: Blob,
    ) -> String {
        let id = format!("{:016x}", random());
        let question = StoredQuestion {
            id: id.clone(),
            key: question_key(branch, position + 1),
            name: name.into(),
            nodes: self.nodes(),
            value,
            due_ms: None,
        };
        let task = self.place;
        self.note(Fact::Asked { task, question });
        id
    }

    fn has_asked(&self) -> Result<bool, Error> {
        Ok(self.row(INTERRUPT)?.is_some())
    }

    /// Notes the questions of a task of any graph but our agent.
    pub(super) fn ask(&mut self) -> Result<(), Error> {
        let level = &self.standing.level;
        let node = &self.theirs.node;
        if !self.has_asked()? || !level.types.types_of(level.node(node)?).runs_tool_calls {
            return self.ask_in("", 0);
        }
        // LangGraph's `ToolNode` is one task, and ours keeps each call's questions apart.
        if agent::count_open_calls(level, &*self.standing.state) != 1 {
            return Err(refusal(format!(
                "one of several tool calls in {node:?} has asked, and LangGraph has not stored \
                 which; have them ask again with `restart_node({node:?})`"
            )));
        }
        self.ask_in(&agent::branch(0), 0)
    }

    /// Notes the answers that the task has had, and the question that it waits at. They go into
    /// `branch`, which has asked `earlier` questions before them.
    pub(super) fn ask_in(&mut self, branch: &str, earlier: usize) -> Result<(), Error> {
        let mapping = self.standing.level.mapping;
        let node = &self.theirs.node;
        let unfit = |what, name, cause: Error| {
            refusal(format!(
                "the {what} of {node:?} does not fit `{name}` ({cause}); use `map_{what}`"
            ))
        };
        let answers = self.list(RESUME)?;
        let answered = answers.len();
        for (position, answer) in answers.into_iter().enumerate() {
            let question = mapping.question(node, position)?;
            let answer =
                (question.encode_answer)(&mapping.convert(Mapped::Answer, node, answer)?);
            let answer = answer.map_err(|cause| unfit("answer", question.name, cause))?;
            // LangGraph keeps no question once it is answered, so the answer goes by its position.
            let unknown = codec::encode_unchecked("a question", &())?;
            let id = self.note_question(branch, earlier + position, question.name, unknown);
            let task = self.place;
            self.note(Fact::Answered { task, id, answer });
        }
        if let Some(value) = self.open_interrupt()? {
            let question = mapping.question(node, answered)?;
            let value = match mapping.convert(Mapped::Question, node, value)? {
                // Our ready questions are a text, and so are most of LangGraph's.
                text @ Tree::Text(_) if question.name.starts_with("stategraph.ask_") => {
                    Tree::Map(vec![(Tree::Text("text".into()), text)])
                }
                value => value,
            };
            let value = (question.encode_question)(&value);
            let value = value.map_err(|cause| unfit("question", question.name, cause))?;
            self.note_question(branch, earlier + answered, question.name, value);
        }
        Ok(())
    }

    /// Our agent goes on after a hook that follows the model, so nothing would get its answer.
    pub(super) fn refuse_question(&self) -> Result<(), Error> {
        if self.open_interrupt()?.is_none() {
            return Ok(());
        }
        let node = &self.theirs.node;
        Err(refusal(format!(
            "the hook {node:?} waits for an answer, which no hook here would get; answer it in \
             LangGraph, or go on without it by `restart_node({node:?})`"
        )))
    }

    pub(super) fn note_approvals(&mut self, approvals: &Approvals<'_>) -> Result<(), Error> {
        for (&place, approval) in &approvals.found {
            let question = codec::encode_unchecked("a question", &approval.question)?;
            let id = self.note_question(&agent::branch(place), 0, TOOL_APPROVAL, question);
            if let Some(decision) = &approval.decision {
                let answer = codec::encode_unchecked("an answer", decision)?;
                let task = self.place;
                self.note(Fact::Answered { task, id, answer });
            }
        }
        Ok(())
    }
}
