//! Gives an app its dispatcher, which queues calls as JSON.

use super::typed::TypedApp;
use std::{future::pending, sync::Arc};

use crate::{
    app::{
        dispatch::{Dispatcher, EnqueueCall},
        thread_ref::{AppCore, AppDispatcher},
    },
    engine::graph::wiring::Wiring,
    state::GraphState,
};

pub(super) fn set_dispatcher<S: GraphState, C: Send + Sync + 'static>(
    core: &mut AppCore<S, C>,
    dispatcher: Arc<dyn Dispatcher>,
    wiring: &'static Wiring,
) {
    core.dispatch = Some(Arc::new(AppDispatcher {
        dispatcher: dispatcher.clone(),
        wiring,
        enqueuer,
    }));
    Arc::make_mut(&mut core.threads.catalog).post = Some(Arc::new(move |app, thread| {
        let dispatcher = dispatcher.clone();
        Box::pin(async move { dispatcher.post(&app, thread.as_str()).await })
    }));
}

/// Queues calls with any context, since a worker need not make its own from that.
fn enqueuer<S: GraphState, C: Send + Sync + 'static>(
    core: AppCore<S, C>,
    wiring: &'static Wiring,
) -> Arc<EnqueueCall> {
    let app = Arc::new(TypedApp {
        core: Arc::new(core),
        wiring,
        read_context: Arc::new(|_, _| Ok(Box::pin(pending()))),
    });
    Arc::new(move |thread, call| {
        let app = app.clone();
        Box::pin(async move { app.core.threads.enqueue(&thread, app.queued(call)?).await })
    })
}
