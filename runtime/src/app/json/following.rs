//! Reads a run's events as JSON.

use super::typed::TypedApp;
use std::sync::Arc;

use async_trait::async_trait;

use super::event::{AnyFollower, Event};
use crate::{
    engine::thread::follow::{Followed, Follower},
    error::Error,
    state::GraphState,
    storage::catalog::events::EventId,
};

pub(super) struct Following<S: GraphState, C> {
    app: Arc<TypedApp<S, C>>,
    follower: Follower<S>,
    has_ended: bool,
}

impl<S: GraphState, C: Send + Sync + 'static> Following<S, C> {
    pub(super) fn new(app: Arc<TypedApp<S, C>>, follower: Follower<S>) -> Self {
        Self {
            app,
            follower,
            has_ended: false,
        }
    }

    async fn read(&mut self) -> Result<Option<(EventId, Event)>, Error> {
        loop {
            match self.follower.next().await? {
                Followed::Event(id, event) => {
                    if let Some(event) = Event::of_queued::<S>(self.app.wiring, event)? {
                        return Ok(Some((id, event)));
                    }
                }
                Followed::End(id, outcome) => {
                    let snapshot = self.app.snapshot(&outcome.view)?;
                    return Ok(Some((id, Event::End(Box::new(snapshot)))));
                }
                Followed::Nothing => return Ok(None),
            }
        }
    }
}

#[async_trait]
impl<S: GraphState, C: Send + Sync + 'static> AnyFollower for Following<S, C> {
    async fn next(&mut self) -> Option<Result<(EventId, Event), Error>> {
        if self.has_ended {
            return None;
        }
        let next = self.read().await.transpose();
        self.has_ended = matches!(next, None | Some(Err(_) | Ok((_, Event::End(_)))));
        next
    }

    fn is_live(&self) -> bool {
        self.follower.is_live
    }
}
