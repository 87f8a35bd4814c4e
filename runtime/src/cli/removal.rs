//! `stategraph prune` and `stategraph delete`.

use serde_json::json;

use super::{
    args::Filter,
    connect::{Store, find},
    console::{Console, Progress, complain, counted},
    failure::{Exit, Failure},
};
use crate::{
    checkpoint::{Head, Status, ThreadId},
    error::Error,
    upkeep::{self, Sweep},
};

/// The threads to work on, found before anything is asked or changed.
struct Chosen {
    threads: Vec<(ThreadId, Head)>,
    /// They were named one by one, so to skip one is to fail.
    are_named: bool,
}

impl Chosen {
    async fn find(store: &Store, mut named: Vec<ThreadId>, filter: Filter) -> Result<Self, Failure> {
        let (mut threads, are_named) = (Vec::new(), !named.is_empty());
        named.sort();
        named.dedup();
        for thread in named {
            let head = find(store, &thread).await?;
            threads.push((thread, head));
        }
        if !are_named {
            let mut add = |thread, head| {
                threads.push((thread, head));
                Ok(true)
            };
            filter.scan(store, None, Progress::new(), &mut add).await?;
        }
        Ok(Self { threads, are_named })
    }

    fn confirm(&self, console: &Console, question: impl Fn(String) -> String) -> Result<(), Failure> {
        let waiting = self.threads.iter().filter(|(_, head)| head.status == Status::Waiting).count();
        let which = match &self.threads[..] {
            [] => return Ok(()),
            [(thread, _)] => format!("the thread {:?}", thread.as_str()),
            several => counted(several.len(), "thread"),
        };
        let aside = if waiting == 0 { String::new() } else { format!(" ({waiting} waiting for an answer)") };
        console.confirm(&question(which + &aside))
    }

    async fn each(
        &self,
        store: &Store,
        verb: &str,
        mut work: impl AsyncFnMut(&ThreadId, Head) -> Result<bool, Error>,
    ) -> Result<Sweep, Error> {
        let (mut sweep, progress) = (Sweep::default(), Progress::new());
        for (place, (thread, head)) in (1..).zip(&self.threads) {
            progress.show(format_args!("{verb} thread {place} of {}", self.threads.len()));
            sweep.count_or_stop(store, thread, work(thread, *head).await).await?;
        }
        Ok(sweep)
    }

    fn judge(&self, sweep: &Sweep) -> Result<(), Failure> {
        for error in sweep.errors() {
            complain(&format!("error: {}", Failure::from(error.clone()).message));
        }
        match (sweep.errors().len(), sweep.skipped()) {
            (0, busy @ 1..) if self.are_named => {
                Err(Failure::new(Exit::Refused, format!("a call had {}; try again later", counted(busy, "thread"))))
            }
            (0, _) => Ok(()),
            (failed, _) => Err(Failure::new(Exit::Failed, format!("{} failed", counted(failed, "thread")))),
        }
    }
}

fn skipped(sweep: &Sweep) -> String {
    match sweep.skipped() {
        0 => String::new(),
        busy => format!(" Left {} in use alone.", counted(busy, "thread")),
    }
}

/// Without `named` threads, all.
pub(super) async fn prune(
    store: &Store,
    named: Vec<ThreadId>,
    keep: usize,
    console: &mut Console,
) -> Result<(), Failure> {
    let chosen = Chosen::find(store, named, Filter { status: None, idle: None }).await?;
    chosen.confirm(console, |which| format!("Prune {which} to the last {}?", counted(keep, "checkpoint")))?;
    let mut records = 0;
    let prune = async |thread: &ThreadId, _| {
        let removed = upkeep::prune(store, thread, keep, None).await?;
        records += removed;
        Ok(removed > 0)
    };
    let sweep = chosen.each(store, "pruning", prune).await?;
    let (pruned, failed) = (sweep.changed(), sweep.errors().len());
    let text = format!("Removed {} from {}.{}", counted(records, "record"), counted(pruned, "thread"), skipped(&sweep));
    let summary = json!({ "pruned": pruned, "records": records, "skipped": sweep.skipped(), "failed": failed });
    let printed = console.either(&summary, &text);
    chosen.judge(&sweep).and(printed)
}

/// Without `named` threads, those that pass `filter`.
pub(super) async fn delete(
    store: &Store,
    named: Vec<ThreadId>,
    filter: Filter,
    console: &mut Console,
) -> Result<(), Failure> {
    let chosen = Chosen::find(store, named, filter).await?;
    chosen.confirm(console, |which| format!("Delete {which} with all history?"))?;
    let delete = async |thread: &ThreadId, head| upkeep::delete_unchanged(store, thread, head).await.map(|()| true);
    let sweep = chosen.each(store, "deleting", delete).await?;
    let text = format!("Deleted {}.{}", counted(sweep.changed(), "thread"), skipped(&sweep));
    let summary = json!({ "deleted": sweep.changed(), "skipped": sweep.skipped(), "failed": sweep.errors().len() });
    let printed = console.either(&summary, &text);
    chosen.judge(&sweep).and(printed)
}
