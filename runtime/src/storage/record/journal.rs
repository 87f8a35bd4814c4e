//! What is known about a step that has begun: the fold of the records after its checkpoint.
//!
//! A running call folds each record as it writes it, and a loading one as it reads it, so the two
//! cannot differ.

use std::collections::{BTreeMap, HashMap};

use super::{
    Checkpoint, DecodedRecord, Fact, Note, Part, PartKind, PathSegment, StoredQuestion, TaskResult,
    mark::{GraphPath, Mark, ResumeMark, StopMark},
    steps::Steps,
};
use crate::util::codec::Blob;

/// What each task of one step has recorded.
#[derive(Clone, Debug, Default)]
pub(crate) struct Journal {
    /// By the task's index in the step.
    pub(crate) tasks: BTreeMap<usize, TaskJournal>,
    /// Whether a resume has passed the breakpoints before this step.
    pub(crate) is_passed: bool,
    /// The last record of the log, if that is such a mark. Only the root graph's journal has one.
    pub(crate) stop: Option<StopMark>,
    /// How many recoveries have begun since a call last got further or ended. Only the root graph's
    /// journal counts them.
    pub(crate) recoveries: u32,
    /// The metadata of the last call, if a mark has changed it since the checkpoint.
    metadata: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct TaskJournal {
    /// Present once the task has finished.
    pub(crate) result: Option<TaskResult>,
    pub(crate) failure: Option<String>,
    /// In the order of asking, each with its answer if it has one. The clock's answer is empty.
    pub(crate) questions: Vec<(StoredQuestion, Option<Blob>)>,
    /// The results of `Ctx::once`, by their keys.
    pub(crate) once: HashMap<String, Blob>,
    /// Pieces of its update, such as single tool results, by their key and place.
    pub(crate) parts: BTreeMap<(String, usize), Part>,
    /// The subgraphs that it runs, by [`PathSegment::visit`].
    pub(crate) visits: BTreeMap<String, Visit>,
    /// The open questions of a node that the graph has since lost. Loading moves them here.
    pub(crate) withdrawn: Vec<StoredQuestion>,
    has_asked_inside: bool,
}

impl TaskJournal {
    /// The updates of the parts that are not private.
    pub(crate) fn public_parts(&self) -> Vec<Blob> {
        let public = self
            .parts
            .values()
            .filter(|part| part.kind != PartKind::Private);
        public.map(|part| part.update.clone()).collect()
    }

    /// Whether the task, or anything inside it, has asked a question.
    pub(crate) fn has_asked(&self) -> bool {
        !self.questions.is_empty() || self.has_asked_inside
    }

    fn question(&mut self, id: &str) -> Option<&mut (StoredQuestion, Option<Blob>)> {
        self.questions.iter_mut().find(|(asked, _)| asked.id == id)
    }
}

/// A subgraph's run so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Visit {
    pub(crate) steps: Steps,
    pub(crate) journal: Journal,
}

/// A question without an answer, and the task that waits for it.
pub(crate) struct OpenQuestion<'a> {
    pub(crate) path: Vec<PathSegment>,
    pub(crate) task: usize,
    pub(crate) question: &'a StoredQuestion,
}

impl Journal {
    /// The journal of the subgraph at `path`.
    pub(crate) fn at(&mut self, path: &[PathSegment]) -> &mut Self {
        path.iter()
            .fold(self, |journal, segment| &mut journal.visit(segment).journal)
    }

    /// The steps of the subgraph at `path`. The root graph has none here.
    pub(crate) fn steps_at(&mut self, path: &[PathSegment]) -> Option<&mut Steps> {
        let (last, above) = path.split_last()?;
        Some(&mut self.at(above).visit(last).steps)
    }

    /// Has each paused subgraph replay its steps, because the state that it started from has changed.
    pub(crate) fn forget_paused_subgraphs(&mut self) {
        for visit in self
            .tasks
            .values_mut()
            .flat_map(|task| task.visits.values_mut())
        {
            visit.steps.take_paused();
            visit.journal.forget_paused_subgraphs();
        }
    }

    pub(crate) fn task(&mut self, task: usize) -> &mut TaskJournal {
        self.tasks.entry(task).or_default()
    }

    fn visit(&mut self, segment: &PathSegment) -> &mut Visit {
        self.task(segment.task)
            .visits
            .entry(segment.visit.clone())
            .or_default()
    }

    /// The stored metadata of the thread's last call. `latest` is the checkpoint before this step.
    pub(crate) fn call_metadata<'a>(&'a self, latest: &'a Checkpoint) -> Option<&'a str> {
        self.metadata.as_deref().or(latest.metadata.as_deref())
    }

    /// Forgets the step.
    pub(crate) fn clear(&mut self) {
        *self = Self::default();
    }

    /// Whether the breakpoints before this step are behind it: a resume has passed them, or the
    /// step has begun.
    pub(crate) fn is_past_breakpoints(&self) -> bool {
        self.is_passed || !self.tasks.is_empty()
    }

    /// The unfinished graphs, at any depth, that are not past the breakpoints before their step.
    pub(crate) fn graphs_between_steps(&self) -> Vec<GraphPath> {
        if !self.is_past_breakpoints() {
            return vec![GraphPath::new()];
        }
        let mut paths = Vec::new();
        for (&task, journal) in self.unfinished() {
            for (key, visit) in &journal.visits {
                for mut path in visit.journal.graphs_between_steps() {
                    let visit = key.clone();
                    path.insert(0, PathSegment { task, visit });
                    paths.push(path);
                }
            }
        }
        paths
    }

    pub(crate) fn add(&mut self, record: DecodedRecord) {
        match record {
            DecodedRecord::Checkpoint(checkpoint) => self.add_checkpoint(*checkpoint),
            DecodedRecord::Note(note) => self.add_note(*note),
        }
    }

    /// A subgraph's checkpoint ends the step that its notes were about.
    pub(crate) fn add_checkpoint(&mut self, checkpoint: Checkpoint) {
        let Some((last, above)) = checkpoint.path.split_last() else {
            return self.clear();
        };
        self.stop = None;
        self.recoveries = 0;
        let visit = self.at(above).visit(last);
        visit.journal.clear();
        visit.steps.push(checkpoint);
    }

    pub(crate) fn add_stop(&mut self, mark: StopMark) {
        self.stop = Some(mark);
        self.recoveries = 0;
    }

    fn add_resume(&mut self, mark: ResumeMark) {
        self.stop = None;
        self.recoveries = mark.recoveries;
        self.metadata = mark.metadata.or(self.metadata.take());
        for path in mark.passed {
            // Unlike `at`, this adds no subgraph that the log does not have.
            let found = path.iter().try_fold(&mut *self, |journal, segment| {
                let task = journal.tasks.get_mut(&segment.task)?;
                Some(&mut task.visits.get_mut(&segment.visit)?.journal)
            });
            if let Some(journal) = found {
                journal.is_passed = true;
            }
        }
    }

    pub(crate) fn add_note(&mut self, note: Note) {
        match Mark::of(&note.fact) {
            Some(Mark::Stopped(mark)) => self.add_stop(mark),
            Some(Mark::Resumed(mark)) => self.add_resume(mark),
            None => self.add_fact(note),
        }
    }

    fn add_fact(&mut self, note: Note) {
        self.stop = None;
        if is_progress(&note.fact) {
            self.recoveries = 0;
        }
        let is_question = matches!(note.fact, Fact::Asked { .. });
        let mut journal = self;
        for segment in &note.path {
            journal.task(segment.task).has_asked_inside |= is_question;
            journal = &mut journal.visit(segment).journal;
        }
        match note.fact {
            Fact::Finished { task, result } => {
                let task = journal.task(task);
                task.result = Some(result);
                task.failure = None;
            }
            Fact::Failed { task, message } => journal.task(task).failure = Some(message),
            Fact::Asked { task, question } => {
                let task = journal.task(task);
                task.failure = None;
                task.questions
                    .retain(|(earlier, _)| earlier.key != question.key);
                task.questions.push((question, None));
            }
            Fact::Answered { task, id, answer } => {
                if let Some((_, slot)) = journal.task(task).question(&id) {
                    *slot = Some(answer);
                }
            }
            Fact::Timer { task, id, due_ms } => {
                if let Some((question, _)) = journal.task(task).question(&id) {
                    question.due_ms = Some(due_ms);
                }
            }
            Fact::Fired { task, id } => {
                if let Some((_, slot)) = journal.task(task).question(&id) {
                    *slot = Some(Blob::default());
                }
            }
            Fact::Once { task, key, value } => {
                journal.task(task).once.insert(key, value);
            }
            Fact::Part {
                task,
                key,
                place,
                part,
            } => {
                journal.task(task).parts.insert((key, place), part);
            }
            // Answers and `once` results stay: they happened, whatever became of the writes.
            Fact::Refused => {
                for task in journal.tasks.values_mut() {
                    task.result = None;
                    task.visits.clear();
                }
            }
            Fact::Restarted { .. } => journal.clear(),
        }
    }

    /// The tasks that have recorded something but no result, with their indexes.
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = (&usize, &TaskJournal)> {
        self.tasks.iter().filter(|(_, task)| task.result.is_none())
    }

    /// The questions that a person may answer, at any depth, in the order of their tasks.
    pub(crate) fn open_questions(&self) -> Vec<OpenQuestion<'_>> {
        let mut open = Vec::new();
        self.collect_open(&mut Vec::new(), &mut open);
        open.retain(|open| !open.question.is_sleep());
        open
    }

    /// The sleeps and the questions that the clock will answer, each with the time at which it does.
    pub(crate) fn open_timers(&self) -> impl Iterator<Item = (u64, OpenQuestion<'_>)> {
        let mut open = Vec::new();
        self.collect_open(&mut Vec::new(), &mut open);
        open.into_iter()
            .filter_map(|open| Some((open.question.due_ms?, open)))
    }

    pub(crate) fn next_timer_ms(&self) -> Option<u64> {
        self.open_timers().map(|(due_ms, _)| due_ms).min()
    }

    /// The questions that removed nodes had asked, at any depth.
    pub(crate) fn withdrawn_questions(&self) -> Vec<&StoredQuestion> {
        let mut withdrawn = Vec::new();
        for (_, task) in self.unfinished() {
            withdrawn.extend(task.withdrawn.iter().filter(|asked| !asked.is_sleep()));
            for visit in task.visits.values() {
                withdrawn.extend(visit.journal.withdrawn_questions());
            }
        }
        withdrawn
    }

    fn collect_open<'a>(&'a self, path: &mut Vec<PathSegment>, open: &mut Vec<OpenQuestion<'a>>) {
        for (&task, journal) in self.unfinished() {
            for (question, answer) in &journal.questions {
                if answer.is_none() {
                    open.push(OpenQuestion {
                        path: path.clone(),
                        task,
                        question,
                    });
                }
            }
            for (key, visit) in &journal.visits {
                path.push(PathSegment {
                    task,
                    visit: key.clone(),
                });
                visit.journal.collect_open(path, open);
                path.pop();
            }
        }
    }
}

/// Whether `fact` saves the next try some work. The others may be stored again by every try.
fn is_progress(fact: &Fact) -> bool {
    match fact {
        Fact::Finished { .. } | Fact::Answered { .. } | Fact::Fired { .. } | Fact::Once { .. } => {
            true
        }
        Fact::Part { part, .. } => part.kind != PartKind::StandIn,
        Fact::Failed { .. }
        | Fact::Asked { .. }
        | Fact::Timer { .. }
        | Fact::Refused
        | Fact::Restarted { .. } => false,
    }
}
