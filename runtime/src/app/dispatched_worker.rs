//! A worker whose apps have dispatchers, from its start to its shutdown.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};

use super::dispatch::{AppWorker, Dispatcher, EnqueueCall};
use crate::{
    engine::worker::{
        WorkerSettings,
        dispatched::{Dispatched, WorkerPhase},
        lookout::look_out,
        runner::WorkerApp,
    },
    error::Error,
    util::join::join_all,
};

/// How long a dispatcher has to take its leave once the worker's turns have ended.
const LAST_CALL: Duration = Duration::from_secs(5);

/// An app of a [`Worker`](crate::Worker) that has a dispatcher.
#[derive(Clone)]
pub(super) struct DispatchedApp {
    pub(super) dispatcher: Arc<dyn Dispatcher>,
    pub(super) enqueue: Arc<EnqueueCall>,
    pub(super) runner: Arc<dyn WorkerApp>,
}

/// Serves `apps` until `shutdown` ends, or one of them fails.
pub(super) async fn serve(
    apps: &[DispatchedApp],
    settings: &WorkerSettings,
    shutdown: impl Future,
) -> Result<(), Error> {
    let slots = Arc::new(Semaphore::new(
        settings.max_concurrent.min(Semaphore::MAX_PERMITS),
    ));
    let is_stopping = watch::Sender::new(false);
    let serve_one = async |app: &DispatchedApp| {
        let served = app.serve(settings, slots.clone(), is_stopping.subscribe());
        let served = served.await;
        if served.is_err() {
            is_stopping.send_replace(true);
        }
        served
    };
    let mut servings = Vec::new();
    for app in apps {
        servings.push(serve_one(app));
    }
    let mut serving = Box::pin(join_all(servings, apps.len()));
    let results = tokio::select! {
        biased;
        _ = shutdown => {
            is_stopping.send_replace(true);
            serving.await
        }
        results = &mut serving => results,
    };
    results.into_iter().collect()
}

impl DispatchedApp {
    async fn serve(
        &self,
        settings: &WorkerSettings,
        slots: Arc<Semaphore>,
        mut is_stopping: watch::Receiver<bool>,
    ) -> Result<(), Error> {
        let catalog = self.runner.catalog();
        // The turns end with this sender, and so when the worker is dropped.
        let phase = watch::Sender::new(WorkerPhase::Working);
        let turns = Arc::new(Dispatched {
            runner: self.runner.clone(),
            slots,
            after_run: settings.after_run.clone(),
            phase: phase.subscribe(),
            running: watch::Sender::default(),
        });
        let mut serving = self.dispatcher.serve(AppWorker {
            turns: turns.clone(),
            enqueue: self.enqueue.clone(),
            max_concurrent: settings.max_concurrent,
        });
        let app_stops = async {
            while !self.runner.is_stopping() {
                sleep(settings.poll_interval).await;
            }
        };
        let result = tokio::select! {
            served = &mut serving => return served,
            _ = is_stopping.wait_for(|is_stopping| *is_stopping) => Ok(()),
            () = app_stops => Ok(()),
            error = look_out(catalog) => Err(error),
            never = turns.pass_on_cancellations(settings.poll_interval) => match never {},
        };

        phase.send_replace(WorkerPhase::HandingOver);
        let hand_over = async {
            if timeout(settings.grace, turns.until_turns_end())
                .await
                .is_err()
            {
                phase.send_replace(WorkerPhase::Cancelling);
                turns.until_turns_end().await;
            }
            sleep(LAST_CALL).await;
        };
        tokio::select! {
            served = serving => result.and(served),
            () = hand_over => result,
        }
    }
}
