//! The options of one call.

use std::{future::pending, sync::Arc};

use serde_json::{Map, Value};

use super::{
    control::{Control, cancelled},
    unit_test::UnitTest,
};
use crate::{
    error::Error,
    limits::{DEFAULT_MAX_CONCURRENCY, DEFAULT_RECURSION_LIMIT},
    storage::{record::Name, store::StoreHandle},
    util::future::BoxFuture,
};

/// When a run's checkpoints reach the checkpointer. In every mode the call returns only once they
/// have.
///
/// If a commit fails, the run stops and stores nothing later. The thread can be resumed from what
/// was stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Durability {
    /// Each step is stored before the next begins, and a task that finishes while others still run
    /// is stored at once. A crash repeats only the unfinished tasks of one step.
    #[default]
    Sync,
    /// Steps are stored in order while later ones run, at most 256 records behind. A crash may
    /// repeat the last few steps, with their effects.
    Async,
    /// Only the call's last checkpoint is stored, with the progress of an unfinished step after it.
    /// A crash loses the whole call, including its input.
    Exit,
}

#[derive(Clone, Debug)]
pub(crate) struct CallSettings {
    pub(crate) recursion_limit: usize,
    pub(crate) max_concurrency: usize,
    pub(crate) durability: Durability,
    /// Each breakpoint is the path of node names from the root graph down to its node.
    pub(crate) interrupt_before: Vec<Vec<Name>>,
    pub(crate) interrupt_after: Vec<Vec<Name>>,
    /// The nodes of the root graph at which new input starts. Without any it starts at `START`.
    pub(crate) start_at: Vec<usize>,
    pub(crate) control: Option<Control>,
    /// The control of all the app's calls, which counts beside the call's own.
    pub(crate) app_control: Option<Control>,
    /// Whether an answer meets only a question that equals the one it was given for.
    pub(crate) has_exact_answers: bool,
    pub(crate) metadata: Map<String, Value>,
    /// What each checkpoint holds of the call: its metadata and its header.
    pub(crate) stored_metadata: Option<String>,
    pub(crate) store: Option<StoreHandle>,
    /// Whether a subscriber took the run's span. Only then do its steps and nodes get spans.
    pub(crate) is_traced: bool,
    /// Present only for a `Ctx` that a unit test has made.
    pub(crate) unit_test: Option<Arc<UnitTest>>,
}

impl Default for CallSettings {
    fn default() -> Self {
        Self {
            recursion_limit: DEFAULT_RECURSION_LIMIT,
            max_concurrency: DEFAULT_MAX_CONCURRENCY,
            durability: Durability::default(),
            interrupt_before: Vec::new(),
            interrupt_after: Vec::new(),
            start_at: Vec::new(),
            control: None,
            app_control: None,
            has_exact_answers: false,
            metadata: Map::new(),
            stored_metadata: None,
            store: None,
            is_traced: false,
            unit_test: None,
        }
    }
}

impl CallSettings {
    #[inline(always)]
    fn any_control(&self, has_signalled: impl Fn(&Control) -> bool) -> bool {
        self.control.as_ref().is_some_and(&has_signalled)
            || self.app_control.as_ref().is_some_and(&has_signalled)
    }

    #[inline(always)]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.any_control(Control::is_cancelled)
    }

    #[inline(always)]
    pub(crate) fn is_stopped(&self) -> bool {
        self.any_control(Control::is_stopped)
    }

    #[inline(always)]
    pub(crate) fn is_handing_over(&self) -> bool {
        self.any_control(Control::is_handing_over)
    }

    /// Whether a control has signalled anything.
    pub(crate) fn has_signal(&self) -> bool {
        self.is_handing_over() || self.is_stopped() || self.is_cancelled()
    }

    /// Whether a control has stopped the call, and has not asked for a hand-over as well.
    #[inline(always)]
    pub(crate) fn is_stopped_without_hand_over(&self) -> bool {
        self.any_control(|control| control.is_stopped() && !control.is_handing_over())
    }

    /// Whether the call was cancelled only to hurry a hand-over. Somebody who cancels their own
    /// call during a shutdown does not want it recovered.
    pub(crate) fn is_cancelled_for_hand_over(&self) -> bool {
        let only_cancelled =
            |control: &Control| control.is_cancelled() && !control.is_handing_over();
        self.is_handing_over() && !self.any_control(only_cancelled)
    }

    /// A future that ends if the call is cancelled to hurry a hand-over. A call without a control
    /// needs none. Nor does one under `Exit`, which only its own last commit can hand over.
    pub(crate) fn until_cancelled_for_hand_over(&self) -> Option<BoxFuture<'static, ()>> {
        let has_control = self.control.is_some() || self.app_control.is_some();
        if !has_control || self.durability == Durability::Exit {
            return None;
        }
        let settings = Self {
            control: self.control.clone(),
            app_control: self.app_control.clone(),
            ..Self::default()
        };
        Some(Box::pin(async move {
            _ = settings.unless_cancelled::<()>(pending()).await;
            if !settings.is_cancelled_for_hand_over() {
                pending().await
            }
        }))
    }

    /// Runs `work` until it ends or the call is cancelled. Cancelling drops `work`, and with it the
    /// tasks that are still running.
    pub(crate) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            // The work is polled first, so that it collects the tasks that have already finished.
            biased;
            ended = work => ended,
            () = until_cancelled(self.control.as_ref()) => Err(cancelled()),
            () = until_cancelled(self.app_control.as_ref()) => Err(cancelled()),
        }
    }
}

async fn until_cancelled(control: Option<&Control>) {
    match control {
        Some(control) => control.cancelled().await,
        None => pending().await,
    }
}
