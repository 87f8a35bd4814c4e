//! `stategraph show`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    connect::{DynCheckpointer, find_head},
    console::{Console, counted, time},
    error::CliResult,
    history::{CheckpointHeading, records_until},
    list::ThreadSummary,
    values::rebuild,
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        checkpoint::{Head, ThreadId},
        record::{Checkpoint, DecodedRecord, damaged, journal::Journal},
        transfer::value::blob_to_json,
    },
    util::{clock, codec::Tree},
};

/// All that `show` prints. With `--json` it is printed as it is.
#[derive(Serialize)]
struct ThreadDetails<'a> {
    #[serde(flatten)]
    summary: ThreadSummary<'a>,
    #[serde(flatten)]
    heading: Option<CheckpointHeading>,
    values: BTreeMap<String, Tree>,
    unreduced: BTreeMap<String, UnreducedField>,
    tasks: Vec<TaskDetails>,
    questions: Vec<QuestionDetails>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    timers: Vec<TimerDetails>,
}

#[derive(Serialize)]
struct TimerDetails {
    due_at: String,
    node: String,
    /// The id of the question whose deadline it is. A sleep has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<String>,
}

/// A field whose value cannot be worked out without the user's types: an earlier value, and the
/// writes since.
#[derive(Serialize)]
struct UnreducedField {
    reducer: String,
    earlier: Tree,
    writes: Tree,
}

#[derive(Serialize)]
struct TaskDetails {
    node: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<Tree>,
    #[serde(skip_serializing_if = "Option::is_none")]
    update: Option<Tree>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct QuestionDetails {
    id: String,
    name: String,
    node: String,
    value: Tree,
}

pub(super) async fn show(
    checkpointer: &DynCheckpointer,
    thread: &ThreadId,
    at: Option<u64>,
    console: &mut Console,
) -> CliResult {
    let head = find_head(checkpointer, thread).await?;
    let details = load(checkpointer, thread, head, at)
        .await
        .map_err(|error| error.on_thread(thread.as_str()))?;
    if console.is_json {
        console.json(&details)
    } else {
        print(&details, console)
    }
}

/// A checkpoint with its parents back to a snapshot, oldest first, and the journal of the step
/// after it.
#[derive(Default)]
struct Ancestry {
    id: u64,
    checkpoints: Vec<Checkpoint>,
    journal: Journal,
}

/// Reads the log backwards from the checkpoint `at`, or from its end, until it has reached a
/// snapshot.
async fn read_ancestry(
    checkpointer: &DynCheckpointer,
    thread: &ThreadId,
    head: Head,
    at: Option<u64>,
) -> Result<Ancestry, Error> {
    let mut pages = records_until(thread, head, at.unwrap_or(u64::MAX));
    let mut ancestry = Ancestry::default();
    let mut after = vec![];
    'reading: loop {
        let page = pages.backward(checkpointer).await?;
        if page.is_empty() {
            break;
        }
        for record in page {
            // Once the latest checkpoint is found, only its ancestors matter.
            let wanted = ancestry.checkpoints.last().map(|later| later.parent);
            if wanted.is_some_and(|parent| parent != record.sequence) {
                continue;
            }
            match DecodedRecord::decode(&record)? {
                DecodedRecord::Checkpoint(checkpoint) if checkpoint.path.is_empty() => {
                    let has_snapshot = checkpoint.snapshot.is_some();
                    ancestry.id = ancestry.id.max(record.sequence);
                    ancestry.checkpoints.push(*checkpoint);
                    if has_snapshot {
                        break 'reading;
                    }
                }
                other => after.push(other),
            }
        }
    }
    ancestry.checkpoints.reverse();
    for record in after.into_iter().rev() {
        ancestry.journal.add(record);
    }
    Ok(ancestry)
}

async fn load<'a>(
    checkpointer: &DynCheckpointer,
    thread: &'a ThreadId,
    head: Head,
    at: Option<u64>,
) -> Result<ThreadDetails<'a>, Error> {
    let ancestry = read_ancestry(checkpointer, thread, head, at).await?;
    if let Some(at) = at
        && (at != ancestry.id || at == 0)
    {
        let message =
            format!("it has no checkpoint {at}; `stategraph history` shows those that it has");
        return Err(Error::new(ErrorKind::UnknownCheckpoint, message));
    }
    let mut values = BTreeMap::new();
    let mut unreduced = BTreeMap::new();
    if let [first, later @ ..] = &ancestry.checkpoints[..] {
        let Some(snapshot) = &first.snapshot else {
            return Err(damaged(ancestry.id, "follows no snapshot"));
        };
        for field in rebuild(snapshot, later)? {
            if field.writes.is_empty() {
                values.insert(field.name, field.value.into_json());
            } else {
                let known = UnreducedField {
                    reducer: field.reducer,
                    earlier: field.value.into_json(),
                    writes: Tree::List(field.writes).into_json(),
                };
                unreduced.insert(field.name, known);
            }
        }
    }
    let latest = ancestry.checkpoints.last();
    let due = latest.iter().flat_map(|latest| &latest.next.tasks);
    let tasks = due.enumerate().map(|(index, task)| {
        let journal = ancestry.journal.tasks.get(&index);
        let result = journal.and_then(|journal| journal.result.as_ref());
        TaskDetails {
            node: task.node.to_string(),
            payload: task.payload.as_ref().map(blob_to_json),
            update: result.map(|result| blob_to_json(&result.update)),
            error: journal.and_then(|journal| journal.failure.clone()),
        }
    });
    let open_questions = ancestry.journal.open_questions();
    let questions = open_questions.iter().map(|open| QuestionDetails {
        id: open.question.id.clone(),
        name: open.question.name.to_string(),
        node: open.question.nodes.join("/"),
        value: blob_to_json(&open.question.value),
    });
    let timers = ancestry
        .journal
        .open_timers()
        .map(|(due_ms, open)| TimerDetails {
            due_at: time(clock::from_ms(due_ms)),
            node: open.question.nodes.join("/"),
            question: (!open.question.is_sleep()).then(|| open.question.id.clone()),
        });
    let timers = timers.collect();
    Ok(ThreadDetails {
        summary: ThreadSummary::read(checkpointer, thread, head).await?,
        heading: latest.map(|latest| CheckpointHeading::new(ancestry.id, latest)),
        values,
        unreduced,
        tasks: tasks.collect(),
        questions: questions.collect(),
        timers,
    })
}

fn print(details: &ThreadDetails<'_>, console: &mut Console) -> CliResult {
    let ThreadSummary {
        thread,
        status,
        stop_reason,
        stop_message,
        updated_at,
        app,
        thread_metadata,
        ..
    } = &details.summary;
    console.line(&format!(
        "Thread {thread:?} is {status}, last written at {updated_at}."
    ))?;
    match (stop_reason, stop_message) {
        (Some(reason), Some(message)) => console.line(&format!("Reason: {reason}: {message}"))?,
        (Some(reason), None) => console.line(&format!("Reason: {reason}"))?,
        (None, _) => {}
    }
    if let Some(app) = app {
        console.line(&format!("App: {app}"))?;
    }
    if !thread_metadata.is_empty() {
        console.value(0, "Thread's metadata: ", thread_metadata)?;
    }
    let Some(heading) = &details.heading else {
        return console.line("It has no checkpoint.");
    };
    console.line("")?;
    console.line(&format!(
        "Values at checkpoint {}, step {}:",
        heading.checkpoint, heading.step
    ))?;
    for (name, value) in &details.values {
        console.value(2, &format!("{name}: "), value)?;
    }
    for (name, field) in &details.unreduced {
        let reducer = &field.reducer;
        console.line(&format!(
            "  {name}: not known, because its reducer ({reducer}) needs the program's types"
        ))?;
        console.value(4, "it was: ", &field.earlier)?;
        console.value(4, "and was then written: ", &field.writes)?;
    }
    if !heading.metadata.is_empty() {
        console.line("")?;
        console.value(0, "Metadata: ", &heading.metadata)?;
    }
    section(details.tasks.len(), "task", "in the next step", console)?;
    for task in &details.tasks {
        let node = &task.node;
        console.line(&match (&task.update, &task.error) {
            (Some(_), _) => format!("  {node}: finished"),
            (None, Some(error)) => format!("  {node}: failed: {error}"),
            (None, None) => format!("  {node}: due"),
        })?;
        if let Some(payload) = &task.payload {
            console.value(4, "was sent: ", payload)?;
        }
        if let Some(update) = &task.update {
            console.value(4, "wrote, not yet in the values: ", update)?;
        }
    }
    let questions = &details.questions;
    section(questions.len(), "question", "without an answer", console)?;
    for question in questions {
        let QuestionDetails { id, name, node, .. } = question;
        console.value(2, &format!("{id} {name}, from {node}: "), &question.value)?;
    }
    section(details.timers.len(), "timer", "yet to fire", console)?;
    for TimerDetails {
        due_at,
        node,
        question,
    } in &details.timers
    {
        console.line(&match question {
            Some(id) => format!("  {due_at}: the deadline of {id}, from {node}"),
            None => format!("  {due_at}: the end of a sleep in {node}"),
        })?;
    }
    Ok(())
}

/// Prints the title of a section with `number` entries, unless it has none.
fn section(number: usize, noun: &str, rest: &str, console: &mut Console) -> CliResult {
    if number == 0 {
        return Ok(());
    }
    console.line("")?;
    console.line(&format!("{} {rest}:", counted(number, noun)))
}
