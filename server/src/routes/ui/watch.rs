//! The stream that keeps a page up with one thread. Its first event has all that there is to show,
//! so a page that has lost it only opens another.

use std::{sync::Arc, time::Duration};

use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use stategraph::{
    RunInfo, Status,
    json::{JsonApp, Timeline},
};
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use super::{graphs, questions, tokens};
use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        shared::Shared,
    },
    resources::thread::TITLE_KEY,
    routes::api::Api,
    wire,
};

/// How late a page learns what another server has done.
const POLLING: Duration = Duration::from_millis(500);
/// The steps of a quick run go out in batches that are this far apart.
const BATCHING: Duration = Duration::from_millis(50);
/// How many of the newest runs the page is told of.
const RUNS: usize = 8;

struct Watch {
    shared: Arc<Shared>,
    app: JsonApp,
    key: String,
    timeline: Timeline,
    /// What the page has been told last.
    runs: Option<Vec<Value>>,
    questions: Vec<Value>,
    /// The run whose tokens are to be sent.
    active_run: watch::Sender<Option<String>>,
}

/// The thread need not exist yet.
pub(in crate::routes) async fn events(api: Api) -> ApiResult<Response> {
    let app = graphs::named(&api)?.clone();
    let key = api.owner.thread(api.id("thread")?);
    let open = api.open()?;
    let mut timeline = app.timeline(&key)?;
    if !api.shared.settings.shows_errors {
        timeline = timeline.without_internals();
    }
    let (active_run, followed_run) = watch::channel(None);
    let mut watch = Watch {
        shared: api.shared,
        app: app.clone(),
        key: key.clone(),
        timeline,
        runs: None,
        questions: Vec::new(),
        active_run,
    };
    // A thread that cannot be read is refused with a status and a reason.
    let first = watch.look().await?;

    // In a task of their own, no read stands still halfway because the page is slow.
    let (sender, mut receiver) = mpsc::channel(16);
    let work = AbortOnDropHandle::new(tokio::spawn(async move {
        let failure = tokio::select! {
            failure = watch.send_changes(&sender) => failure,
            failure = tokens::send_all(&app, &key, followed_run, &sender) => failure,
        };
        _ = sender.send(Err(failure)).await;
    }));
    let later = stream::poll_fn(move |context| {
        let _ends_with_the_stream = &work;
        receiver.poll_recv(context)
    });
    let events = stream::iter(first.map(Ok)).chain(later);
    let framed = events.map(|json| Ok(format!("data: {}\n\n", json?)));
    Ok(open.event_texts(framed.boxed()))
}

impl Watch {
    /// Goes on until a read fails.
    async fn send_changes(&mut self, sender: &mpsc::Sender<ApiResult<String>>) -> Refusal {
        loop {
            sleep(BATCHING).await;
            self.timeline.wait(POLLING).await;
            match self.look().await {
                Ok(Some(change)) => _ = sender.send(Ok(change)).await,
                Ok(None) => {}
                Err(refusal) => return refusal,
            }
        }
    }

    /// The next event, unless nothing has changed.
    async fn look(&mut self) -> ApiResult<Option<String>> {
        // The runs are read first, so the timeline has all the steps of one that has ended.
        let newest = self.shared.directory.runs(&self.key).limit(RUNS).await?;
        let reading = self.timeline.read().await?;
        let active = newest.iter().rfind(|run| is_active(run));
        let active = active.map(|run| run.id().to_owned());
        self.active_run
            .send_if_modified(|known| std::mem::replace(known, active.clone()) != active);

        let runs = Vec::from_iter(newest.iter().map(|run| self.describe(run)));
        if reading.is_none() && self.runs.as_ref() == Some(&runs) {
            return Ok(None);
        }
        let info = self.shared.directory.thread(&self.key).await?;
        let is_waiting = info.as_ref().map(|info| info.status()) == Some(Status::Waiting);
        let mut problem = None;
        // The questions take the whole state to read, so a running thread is not asked at each step.
        if is_waiting || self.runs.is_none() || !self.questions.is_empty() {
            match self.read_questions().await {
                Ok(questions) => self.questions = questions,
                Err(refusal) if refusal.is_outage() => return Err(refusal),
                Err(refusal) => problem = Some(refusal.detail),
            }
        }
        let title = info
            .as_ref()
            .and_then(|info| info.metadata().get(TITLE_KEY));
        let standing = json!({
            "exists": info.is_some(),
            "title": title,
            "runs": self.runs.insert(runs),
            "questions": self.questions,
            "problem": problem,
        });
        let reading = reading.as_deref().unwrap_or("null");
        Ok(Some(format!(
            "{{\"standing\":{standing},\"reading\":{reading}}}"
        )))
    }

    async fn read_questions(&self) -> ApiResult<Vec<Value>> {
        questions::of_state(&self.app, &self.app.state(&self.key, None).await?)
    }

    fn describe(&self, run: &RunInfo) -> Value {
        json!({
            "id": run.id(),
            "status": run.status(),
            "has_ended": run.status().has_ended(),
            "due_at": run.due_at().map(wire::time),
            "error": wire::run::failure(run, self.shared.settings.shows_errors),
        })
    }
}

/// Whether the run has begun or may begin at any moment.
fn is_active(run: &RunInfo) -> bool {
    let is_due = run.due_at().is_none_or(|due| due.elapsed().is_ok());
    !run.status().has_ended() && is_due
}
