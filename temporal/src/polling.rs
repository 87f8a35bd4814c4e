//! Keeps one of the SDK's workers polling a queue, and Temporal told that its activities live.

use std::{convert::Infallible, error::Error as StdError, sync::Arc, time::Duration};

use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    activities::ActivityContext,
    runtime::{
        AutoscalingOptions, PollerBehavior,
        worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
    },
};
use tokio::{runtime::Handle, task::spawn_blocking, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::connection::{Address, RETRY_PAUSE};

/// For workflow tasks and local activities, all of which are short.
const SHORT_SLOTS: usize = 64;

/// The options of a worker that runs `slots` activities at once, and has nothing registered yet.
pub(crate) fn options(queue: String, slots: usize) -> WorkerOptions {
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots.min(1 << 20)))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(SHORT_SLOTS))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(SHORT_SLOTS))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build();
    // Each open poll of a worker that freezes holds up a thread, so an idle worker has only one.
    let polls = AutoscalingOptions::builder()
        .minimum(1)
        .initial(1)
        .maximum(32);
    let polls = PollerBehavior::Autoscaling(polls.build());
    // The default would read the whole executable, to name a build that nothing is routed by.
    let build = WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").into());
    WorkerOptions::new(queue)
        .tuner(tuner)
        .deployment_options(build)
        .activity_task_poller_behavior(polls)
        .workflow_task_poller_behavior(polls)
        // So long a cached workflow waits for a worker that has died.
        .sticky_queue_schedule_to_start_timeout(Duration::from_secs(1))
        // The SDK would hold a heartbeat back until most of its timeout has passed.
        .max_heartbeat_throttle_interval(Duration::from_millis(100))
        .build()
}

/// Polls until `stopping` ends, and returns once the running activities have ended. It outlasts a
/// Temporal that is down. Dropping it ends the polling at once.
pub(crate) async fn poll_until(
    address: Arc<Address>,
    options: WorkerOptions,
    stopping: impl Future,
) {
    let stop = CancellationToken::new();
    let abort = CancellationToken::new();
    let _abort_on_drop = abort.clone().drop_guard();
    let poller = Poller {
        address,
        options,
        stop: stop.clone(),
        abort,
    };
    // The SDK's worker is not `Send`, so it gets a thread. Its activities are tasks of this runtime.
    let runtime = Handle::current();
    let mut thread = spawn_blocking(move || runtime.block_on(poller.run()));
    tokio::select! {
        _ = &mut thread => return,
        _ = stopping => stop.cancel(),
    }
    _ = thread.await;
}

struct Poller {
    address: Arc<Address>,
    options: WorkerOptions,
    stop: CancellationToken,
    abort: CancellationToken,
}

impl Poller {
    async fn run(self) {
        let polling = async {
            while !self.stop.is_cancelled() {
                let Err(error) = self.run_worker().await else {
                    return;
                };
                let queue = &self.options.task_queue;
                tracing::warn!(target: "stategraph_temporal", queue, "the worker will poll again: {error}");
                self.stop.run_until_cancelled(sleep(RETRY_PAUSE)).await;
            }
        };
        tokio::select! {
            biased;
            () = self.abort.cancelled() => {}
            () = polling => {}
        }
    }

    async fn run_worker(&self) -> Result<(), Box<dyn StdError>> {
        // On a connection that it shared with many remote tasks, heartbeats would come too late.
        let Some(client) = self.stop.run_until_cancelled(self.address.connect()).await else {
            return Ok(());
        };
        let runtime = Runtime::from_current_tokio(Default::default())?;
        let mut worker = Worker::new(&runtime, client?, self.options.clone())?;
        let shutdown = ShutdownOnDrop(Box::new(worker.shutdown_handle()));
        let mut running = Box::pin(worker.run());
        tokio::select! {
            ended = &mut running => return Ok(ended?),
            () = self.stop.cancelled() => drop(shutdown),
        }
        Ok(running.await?)
    }
}

/// The SDK's polls are tasks of their own, which would go on taking work that nobody does.
struct ShutdownOnDrop(Box<dyn Fn()>);

impl Drop for ShutdownOnDrop {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Sends the activity's heartbeats until this is dropped.
pub(crate) async fn send_heartbeats(ctx: &ActivityContext) -> Infallible {
    let timeout = ctx.info().heartbeat_timeout;
    let interval = timeout.map_or(Duration::MAX, |timeout| timeout / 4);
    loop {
        sleep(interval).await;
        // It fails only for details that cannot be encoded.
        _ = ctx.record_heartbeat(()).await;
    }
}
