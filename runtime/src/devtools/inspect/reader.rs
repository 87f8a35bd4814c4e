//! Reads a thread for a page: all of it at first, and from then on what has changed.

use std::sync::Arc;

use serde::Serialize;

use super::{
    replay::TypedReplay,
    timeline::{Timeline, TimelineStep},
    values::{FieldReplay, PatchedState, add_changes},
};
use crate::{
    devtools::diagram::Diagram,
    engine::{graph::wiring::Wiring, thread::Threads},
    error::{Error, ErrorKind},
    state::GraphState,
    storage::{
        catalog::Catalog,
        checkpoint::{Head, Record, Status, ThreadId},
        log::pages::RecordPages,
        record::{
            Checkpoints,
            mark::{StopMark, StopReason},
        },
    },
};

/// What the page's script is given.
#[derive(Serialize)]
struct Reading<'a> {
    thread: &'a str,
    graph: &'a str,
    /// Only a reader's first reading has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    diagram: Option<Drawing>,
    status: Status,
    stop_reason: Option<StopReason>,
    stop_message: Option<String>,
    pruned: bool,
    /// The ids of the questions that wait for an answer.
    open: Vec<String>,
    /// How many steps of the earlier readings still stand. `steps` follow those.
    kept: usize,
    steps: Vec<TimelineStep>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Drawing {
    Svg(String),
    /// Why there is none.
    Undrawn(String),
}

pub(crate) struct TimelineReader {
    catalog: Arc<Catalog>,
    subject: Subject,
    new_replay: fn() -> Box<dyn FieldReplay>,
    /// A read takes this, so that the read after a failed or dropped one begins anew.
    last: Option<LastRead>,
}

#[derive(Clone)]
struct Subject {
    thread: ThreadId,
    wiring: &'static Wiring,
    hides_internals: bool,
}

struct LastRead {
    head: Option<Head>,
    tip: Option<Tip>,
}

/// The newest checkpoint that has been read, with all that it takes to go on from there.
struct Tip {
    state: PatchedState,
    /// How many steps have been given out, up to and with this one.
    steps: usize,
    /// Those since its snapshot.
    checkpoints: Checkpoints,
    replay: Box<dyn FieldReplay>,
}

impl Threads {
    pub(crate) fn timeline<S: GraphState>(
        &self,
        thread: ThreadId,
        wiring: &'static Wiring,
    ) -> TimelineReader {
        TimelineReader {
            catalog: self.catalog.clone(),
            subject: Subject {
                thread,
                wiring,
                hides_internals: false,
            },
            new_replay: || Box::new(TypedReplay::<S>::new()),
            last: None,
        }
    }
}

impl TimelineReader {
    pub(crate) fn thread(&self) -> &ThreadId {
        &self.subject.thread
    }

    pub(crate) fn hide_internals(&mut self) {
        self.subject.hides_internals = true;
    }

    /// Whether the last read found a checkpoint.
    pub(crate) fn has_found_steps(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.tip.is_some())
    }

    /// The JSON of what has changed since the last read, or `None` if nothing has.
    pub(crate) async fn read(&mut self) -> Result<Option<String>, Error> {
        loop {
            let head = self.catalog.db.head(self.thread()).await?;
            let is_unchanged = |last: &LastRead| landmarks(last.head) == landmarks(head);
            if self.last.as_ref().is_some_and(is_unchanged) {
                return Ok(None);
            }
            let error = match self.read_at(head).await {
                Ok(reading) => return Ok(Some(reading)),
                Err(error) => error,
            };
            // A log that was pruned while it was read looks damaged.
            if incarnation(self.catalog.db.head(self.thread()).await?) == incarnation(head) {
                return Err(error);
            }
        }
    }

    async fn read_at(&mut self, head: Option<Head>) -> Result<String, Error> {
        let last = self.last.take();
        let wants_diagram = last.is_none();
        if wants_diagram {
            // This refuses another app's thread, and unlike loading needs none of its types.
            self.catalog.check_card(self.thread()).await?;
        }
        let same_log = last.filter(|last| incarnation(last.head) == incarnation(head));
        let mut tip = same_log.and_then(|last| last.tip);
        let mut timeline = self.timeline(head, tip.as_ref()).await?;
        if tip.is_some() && timeline.branches_before_its_start() {
            tip = None;
            timeline = self.timeline(head, None).await?;
        }

        let subject = self.subject.clone();
        let new_replay = self.new_replay;
        let (reading, tip) = off_the_runtime(move || {
            let kept = tip.as_ref().map_or(0, |tip| tip.steps);
            let tip = go_on(&mut timeline, tip, new_replay)?;
            let reading = subject.write(head, timeline, kept, wants_diagram)?;
            Ok((reading, tip))
        })
        .await?;
        self.last = Some(LastRead { head, tip });
        Ok(reading)
    }

    /// The timeline from `tip` on, or else all of it.
    async fn timeline(&self, head: Option<Head>, tip: Option<&Tip>) -> Result<Timeline, Error> {
        let mut records: Vec<Record> = Vec::new();
        if let Some(head) = head {
            let first = tip.map_or(head.first, |tip| tip.state.id);
            let mut pages = RecordPages::new(self.thread(), Head { first, ..head });
            while let page = pages.forward(&*self.catalog.db).await?
                && !page.is_empty()
            {
                records.extend(page);
            }
        }
        off_the_runtime(|| Timeline::of(records)).await
    }
}

/// Adds the changes of the state to the steps of `timeline`, and returns the new tip. If there is a
/// `tip`, the timeline starts with its step, which is taken out.
fn go_on(
    timeline: &mut Timeline,
    tip: Option<Tip>,
    new_replay: fn() -> Box<dyn FieldReplay>,
) -> Result<Option<Tip>, Error> {
    let (start, kept, mut checkpoints, mut replay) = match tip {
        Some(tip) => {
            timeline.steps.remove(0);
            (Some(tip.state), tip.steps, tip.checkpoints, tip.replay)
        }
        None => (None, 0, Checkpoints::new(), new_replay()),
    };
    // `append` would take as long as both maps are.
    checkpoints.extend(std::mem::take(&mut timeline.checkpoints));
    let Some(state) = add_changes(&mut timeline.steps, &checkpoints, start, &mut *replay)? else {
        return Ok(None);
    };
    let newest = timeline.steps.iter().rposition(|step| step.id.is_some());
    let base = match checkpoints[&state.id].base {
        0 => state.id,
        base => base.min(state.id),
    };
    Ok(Some(Tip {
        state,
        steps: kept + newest.map_or(0, |place| place + 1),
        checkpoints: checkpoints.split_off(&base),
        replay,
    }))
}

impl Subject {
    fn write(
        &self,
        head: Option<Head>,
        mut timeline: Timeline,
        kept: usize,
        wants_diagram: bool,
    ) -> Result<String, Error> {
        let status = head.map_or(Status::Done, |head| head.status);
        let mut stop = StopMark::shown(timeline.stop.as_ref(), status);
        if self.hides_internals {
            timeline
                .steps
                .iter_mut()
                .for_each(TimelineStep::hide_internals);
            stop.message = None;
        }
        let draw = || match Diagram::of(self.wiring).svg_with("") {
            Ok(svg) => Drawing::Svg(svg),
            Err(error) => Drawing::Undrawn(error.to_string()),
        };
        let reading = Reading {
            thread: self.thread.as_str(),
            graph: self.wiring.topology.name,
            diagram: wants_diagram.then(draw),
            status,
            stop_reason: stop.reason,
            stop_message: stop.message,
            pruned: head.is_some_and(|head| head.first > 1),
            open: timeline.open,
            kept,
            steps: timeline.steps,
        };
        serde_json::to_string(&reading).map_err(|cause| {
            Error::new(ErrorKind::Encode, "cannot write it as JSON").caused_by(cause)
        })
    }
}

fn incarnation(head: Option<Head>) -> Option<u64> {
    head.map(|head| head.version.incarnation)
}

/// What a page can see of a head. The renewal of a lease changes none of it.
fn landmarks(head: Option<Head>) -> Option<(u64, u64, Status)> {
    head.map(|head| (head.version.incarnation, head.version.sequence, head.status))
}

/// The work on a long history would hold up the other tasks of a worker thread.
async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let unfinished =
        |cause| Error::new(ErrorKind::Panic, "it was not read to the end").caused_by(cause);
    tokio::task::spawn_blocking(work)
        .await
        .map_err(unfinished)?
}
