//! What a fake is given.

use std::{any::type_name, fmt, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    engine::{
        ctx::Ctx,
        graph::{Job, targets::Payload},
    },
    error::{Error, ErrorKind, NodeError},
};

/// All that the real node would have been given, for a fake from
/// [`Faked::node_with`](super::Faked::node_with). `S` is the graph's state, and `C` its context.
pub struct FakeCall<S, C = ()> {
    state: Arc<S>,
    ctx: Ctx<C>,
    payload: Option<Payload>,
}

impl<S, C> FakeCall<S, C> {
    pub(super) fn of(job: &Job<'_, S, C>) -> Self {
        Self {
            state: job.state.clone(),
            ctx: job.ctx.clone(),
            payload: job.payload.cloned(),
        }
    }

    /// The state of the graph that has the node. A subgraph's `#[input]` has not run.
    pub fn state(&self) -> &S {
        &self.state
    }

    /// The task's `Ctx`, through which a fake asks, emits and counts attempts as a node does.
    pub fn ctx(&self) -> &Ctx<C> {
        &self.ctx
    }

    /// What this task of a worker was sent.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidFake`] if the node is no worker, or its payload does not read as a `P`.
    pub fn payload<P>(&self) -> Result<P, NodeError>
    where
        P: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let Some(payload) = &self.payload else {
            let message = "its fake asks for a payload, and it is no worker; read `state()`";
            let error = Error::new(ErrorKind::InvalidFake, message);
            return Err(NodeError::typed(error));
        };
        payload.get().map_err(|cause| {
            let message = format!(
                "its fake must ask for the type of payload that the worker takes, which is not \
                 `{}`",
                type_name::<P>()
            );
            let error = Error::new(ErrorKind::InvalidFake, message);
            NodeError::typed(error.caused_by(Error::from(cause)))
        })
    }
}

impl<S, C> fmt::Debug for FakeCall<S, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeCall")
            .field("ctx", &self.ctx)
            .finish_non_exhaustive()
    }
}
