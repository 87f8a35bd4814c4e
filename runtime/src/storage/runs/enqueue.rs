//! Adds a run to its thread's queue.

use super::{
    cancel::{request, stop_last_call},
    standing::{LogEnd, Standing},
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{
            Catalog,
            run::{Request, StoredRun},
            runs::OpenRun,
        },
        checkpoint::{Status, ThreadId},
        log::claim,
    },
    util::signal::{self, Topic},
};

/// What a new run does about those that are ahead of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ahead {
    Wait,
    Refuse,
    Cancel { rolls_back: bool },
}

/// Stores `run`, unless the thread has a run with its id.
pub(crate) async fn enqueue(
    catalog: &Catalog,
    thread: &ThreadId,
    run: StoredRun,
    ahead: Ahead,
) -> Result<(), Error> {
    let id = run.id.clone();
    let answers = run.request.iter().flat_map(Request::answers);
    let questions = Vec::from_iter(answers.map(|answer| answer.id.clone()));
    let admit = |has_runs| admit(catalog, thread, &id, &questions, ahead, has_runs);
    let (run, _) = catalog.append_run(thread, run, admit).await?;
    // The run is stored first, so that nothing is cancelled for a run that is then refused. A
    // repeat does this too, because the first try may have died before it.
    if let Ahead::Cancel { rolls_back } = ahead
        && run.end().is_none()
    {
        cancel_ahead(catalog, thread, run.position, rolls_back).await?;
    }
    signal::raise(Topic::graph(&run.graph));
    signal::raise(Topic::NEW_RUN);
    catalog.post(thread).await;
    Ok(())
}

async fn admit(
    catalog: &Catalog,
    thread: &ThreadId,
    id: &str,
    questions: &[String],
    ahead: Ahead,
    has_runs: bool,
) -> Result<(), Error> {
    let open = match has_runs {
        true => catalog.open_runs(thread).await?,
        false => Vec::new(),
    };
    if open.len() >= catalog.max_queued_runs {
        let message = format!(
            "it has {} unfinished runs, which is the limit; wait for them, cancel some, or raise \
             `with_max_queued_runs`",
            open.len()
        );
        return Err(Error::new(ErrorKind::QueueFull, message));
    }
    if !questions.is_empty() {
        check_unanswered(catalog, thread, &open, questions).await?;
    }
    if ahead != Ahead::Refuse {
        return Ok(());
    }
    let now_ms = catalog.clock.now_ms();
    let standing = Standing::read(&*catalog.db, thread).await?;
    let has_other_call = standing
        .is_some_and(|standing| is_under_way(&standing) && standing.run_named(id).is_none());
    if has_other_call || open.iter().any(|run| run.is_ready(now_ms)) {
        let message = "another run is queued or running on it; try again later, or choose what to \
                       do with `when_busy`";
        return Err(Error::new(ErrorKind::Busy, message));
    }
    Ok(())
}

/// Refuses the second of two answers to a question, so that it makes no run and cancels none.
async fn check_unanswered(
    catalog: &Catalog,
    thread: &ThreadId,
    open: &[OpenRun],
    questions: &[String],
) -> Result<(), Error> {
    let now_ms = catalog.clock.now_ms();
    for run in open {
        if run.is_ready(now_ms)
            && !run.is_to_be_cancelled()
            && let Some(row) = catalog.run_at(thread, run.position).await?
            && let Some(request) = &row.request
            && let Some(answer) = request
                .answers()
                .iter()
                .find(|answer| questions.contains(&answer.id))
        {
            return Err(unknown_question(&answer.id));
        }
    }
    // The log is read last, so it has the answers of the runs that have got further meanwhile.
    let Some(head) = catalog.db.head(thread).await? else {
        return Ok(());
    };
    let end = LogEnd::read(&*catalog.db, thread, head).await?;
    let still_open = end.journal.open_questions();
    let is_gone = |id: &&String| still_open.iter().all(|open| open.question.id != **id);
    match questions.iter().find(is_gone) {
        Some(id) => Err(unknown_question(id)),
        None => Ok(()),
    }
}

pub(crate) fn unknown_question(id: &str) -> Error {
    let message = format!(
        "no question with the id {id:?} is pending: it was answered or dropped, its deadline has \
         passed, or it belongs to another thread; read the open ones from `state()`"
    );
    Error::new(ErrorKind::UnknownQuestion, message)
}

/// Whether a queued run would have to wait for the thread's last call.
fn is_under_way(standing: &Standing) -> bool {
    standing.head.status.is_claimed() || standing.asleep_until_ms().is_some()
}

/// Cancels all that the run at `position` would wait for. A run whose delay is not over stays.
async fn cancel_ahead(
    catalog: &Catalog,
    thread: &ThreadId,
    position: u64,
    rolls_back: bool,
) -> Result<(), Error> {
    let now_ms = catalog.clock.now_ms();
    let mut ahead = catalog.open_runs(thread).await?;
    ahead.retain(|run| run.position < position && run.is_ready(now_ms));
    // The last goes first, so that none of them begins because the one before it has stopped.
    for run in ahead.into_iter().rev() {
        while let Some(row) = catalog.run_at(thread, run.position).await?
            && row.end().is_none()
            && request(catalog, thread, row, rolls_back).await?.is_none()
        {}
    }

    // A direct call has no row to carry the flag, so it is stopped in the log.
    while let Some(standing) = Standing::read(&*catalog.db, thread).await?
        && is_under_way(&standing)
    {
        if let Some(run) = standing.unfinished_run()
            && catalog.run(thread, &run.id).await?.is_some()
        {
            break;
        }
        if stop_last_call(catalog, thread, &standing).await? {
            break;
        }
        // A runner that commits all the time would win every race.
        if standing.head.status == Status::Running {
            claim::abandon(&*catalog.db, thread, standing.head.version.epoch).await?;
        }
    }
    Ok(())
}
