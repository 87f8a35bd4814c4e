//! The frames of one run, or of all runs of a thread.

use std::{str::FromStr, sync::Arc};

use async_stream::try_stream;
use futures_util::{Stream, StreamExt};
use serde_json::json;
use stategraph::{RunInfo, RunStatus, stream::EventId};

use super::{classic::Translator, feed::RunFeed, response::SseEvent};
use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        shared::Shared,
    },
    resources::run::{self, Run},
    wire::{self, mode::Mode},
};

/// A frame's id: its event, and its place among that event's frames.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FrameId(u64, usize);

/// Where a client joins a run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    Beginning,
    After(FrameId),
    Now,
}

const FIRST: FrameId = FrameId(0, 0);
const FAILURE: FrameId = FrameId(u64::MAX, 0);
const DONE: FrameId = FrameId(u64::MAX, 1);

impl FrameId {
    fn of(event: EventId, place: usize) -> Self {
        Self(event.into(), place)
    }

    fn frame(self, name: impl Into<String>, data: String) -> SseEvent {
        SseEvent {
            name: name.into(),
            id: format!("{}-{}", self.0, self.1),
            data,
        }
    }
}

impl Start {
    /// A client that joins a pending run misses nothing of it, however soon that begins.
    pub(crate) fn now(run: &RunInfo) -> Self {
        match run.status() {
            RunStatus::Queued => Self::Beginning,
            _ => Self::Now,
        }
    }
}

impl FromStr for Start {
    type Err = Refusal;

    fn from_str(last_event_id: &str) -> ApiResult<Self> {
        if ["-1", "-", "0"].contains(&last_event_id) {
            return Ok(Self::Beginning);
        }
        let parse = || {
            let (event, place) = last_event_id.split_once('-')?;
            Some(Self::After(FrameId(
                event.parse().ok()?,
                place.parse().ok()?,
            )))
        };
        parse().ok_or_else(|| {
            Refusal::invalid("Last-Event-ID: expected the id of an event of this stream, or -1")
        })
    }
}

/// `only` narrows the run's own modes, unless it is empty.
pub(crate) fn frames(
    shared: Arc<Shared>,
    run: Run,
    start: Start,
    only: Vec<Mode>,
) -> impl Stream<Item = ApiResult<SseEvent>> {
    let frames = readable_frames(shared, run.clone(), start, only);
    frames.map(move |frame| {
        frame.or_else(|refusal| {
            let failure = run.unreadable(refusal)?;
            Ok(FAILURE.frame("error", failure.to_string()))
        })
    })
}

fn readable_frames(
    shared: Arc<Shared>,
    run: Run,
    start: Start,
    only: Vec<Mode>,
) -> impl Stream<Item = ApiResult<SseEvent>> {
    try_stream! {
        if start == Start::Beginning && only.is_empty() {
            yield FIRST.frame("metadata", json!({ "run_id": run.id, "attempt": 1 }).to_string());
        }
        let seen = match start {
            Start::After(seen) => seen,
            _ => FIRST,
        };
        let mut translator = Translator::new(run.clone(), shared.settings.shows_errors);
        let mut events = run.app.follow(&run.key, &run.id, translator.needed_modes())?;
        while let Some(event) = events.next().await {
            let (id, event) = match event {
                Ok(event) => event,
                Err(error) => {
                    let failure = Box::pin(run.failure(&shared, error)).await?;
                    if let Some(failure) = failure.filter(|_| seen < FAILURE) {
                        yield FAILURE.frame("error", failure.to_string());
                    }
                    break;
                }
            };
            if u64::from(id) < seen.0 || (start == Start::Now && !events.is_live()) {
                translator.skip(&event);
                continue;
            }
            let translated = Box::pin(translator.translate(event)).await?;
            for (place, frame) in translated.into_iter().enumerate() {
                let id = FrameId::of(id, place);
                if id > seen && (only.is_empty() || only.contains(&frame.mode)) {
                    yield id.frame(frame.name, frame.data);
                }
            }
        }
    }
}

/// What a thread's stream is to have.
#[derive(Clone, Copy)]
pub(crate) struct ThreadModes {
    pub(crate) runs: bool,
    pub(crate) lifecycle: bool,
}

/// The frames of one run after another. A frame's id starts with the number of its run, and
/// `rejoin` is such an id in two parts.
pub(crate) fn thread_frames(
    shared: Arc<Shared>,
    mut feed: RunFeed,
    modes: ThreadModes,
    rejoin: Option<(u64, Start)>,
) -> impl Stream<Item = ApiResult<SseEvent>> {
    try_stream! {
        loop {
            let (info, is_earlier) = feed.next(&shared).await?;
            let number = info.number();
            let start = match rejoin {
                None if is_earlier && info.status().has_ended() => continue,
                None if is_earlier => Start::now(&info),
                Some((last, _)) if is_earlier && number < last => continue,
                Some((last, Start::After(DONE))) if is_earlier && number == last => continue,
                Some((last, start)) if is_earlier && number == last => start,
                _ => Start::Beginning,
            };
            let numbered = |mut frame: SseEvent| {
                frame.id = format!("{number}:{}", frame.id);
                frame
            };
            let run = Run::of(&shared, &info)?;
            for await frame in frames(shared.clone(), run, start, Vec::new()) {
                let frame = frame?;
                if modes.runs || (modes.lifecycle && frame.name == "metadata") {
                    yield numbered(frame);
                }
            }
            let mut done = json!({ "status": "run_done", "run_id": info.id() });
            if let Some(ended) = run::look_up(&shared, info.thread_id(), info.id()).await? {
                done["run_status"] = wire::run::status(&ended).into();
            }
            yield numbered(DONE.frame("metadata", done.to_string()));
        }
    }
}
