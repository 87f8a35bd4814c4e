//! How a call with an id reports its outcome: in its last commit, and then in its run's row.

use super::{ending, request::Assignment};
use crate::{
    engine::{call::Call, ctx::question::PendingQuestion, event::UsageByModel, executor::Stop},
    error::Error,
    storage::{
        catalog::{Catalog, run::Stage},
        checkpoint::ThreadId,
        log::writer::Release,
        record::call::RunReport,
        runs::{removal::sweep, settle::record},
    },
    util::sync::lock,
};

/// How many expired runs a direct call removes. That is more than it adds, so they do not pile up
/// where no worker runs.
const SWEPT_BY_A_CALL: usize = 2;

/// What a call adds to its run's report.
pub(super) struct CallEnd<'a> {
    pub(super) call: &'a Call,
    pub(super) stop: &'a Result<Stop, Error>,
    pub(super) usage: UsageByModel,
    pub(super) dropped: &'a [PendingQuestion],
}

/// Puts the run's report into the mark of its call's `release`.
pub(super) fn add_report(
    catalog: &Catalog,
    release: &mut Release,
    mut report: Box<RunReport>,
    mut end: CallEnd<'_>,
) {
    end.usage += &usage_of(&report);
    let usage = end.usage.iter();
    report.usage = usage
        .map(|(model, usage)| (model.to_owned(), usage))
        .collect();
    report
        .dropped
        .extend(end.dropped.iter().map(|question| question.stored.clone()));
    let outcome = ending::outcome(end.call, release.status, end.stop);
    report.end = outcome.map(|outcome| catalog.end_with(outcome));
    release.mark.get_or_insert_default().run = Some(report);
}

/// The stage of a run after its call's `release`, whose last record is `last`.
pub(super) fn stage_after(call: &Call, release: &Release, last: u64) -> Stage {
    Stage::after(
        release.mark.as_ref(),
        last,
        lock(&call.journal).next_timer_ms(),
    )
}

/// Tells the row of a run what its call has just stored. `stored` is that call's metadata. The
/// log has it all already, so after a failure a worker or the thread's next call does this.
pub(super) async fn settle_own(
    catalog: &Catalog,
    thread: &ThreadId,
    stored: Option<&str>,
    stage: Stage,
    assignment: Option<&Assignment>,
) {
    let known = assignment.map(|assignment| assignment.row.clone());
    let result = match (
        record(catalog, thread, stored, stage, known).await,
        assignment,
    ) {
        (Ok(row), Some(assignment)) => {
            if let Some(row) = row {
                _ = assignment.progress.settled.set(row);
            }
            Ok(())
        }
        (Ok(_), None) => sweep(catalog, SWEPT_BY_A_CALL).await,
        (Err(error), _) => Err(error),
    };
    if let Err(error) = result {
        tracing::warn!(target: "stategraph", thread = thread.as_str(), "{error:#}");
    }
}

pub(super) fn usage_of(report: &RunReport) -> UsageByModel {
    let mut by_model = UsageByModel::default();
    for (model, usage) in &report.usage {
        by_model.count(model, *usage);
    }
    by_model
}
