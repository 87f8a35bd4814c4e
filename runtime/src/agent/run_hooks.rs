//! Runs the hooks before and after a whole run, each once.

use std::sync::Arc;

use super::{
    marks::ENDS_RUN,
    middleware::{Flow, Layers, Middleware, Turn},
    transcript::has_ended_run,
};
use crate::{
    engine::{
        event::withhold_message,
        subtask::{PartKind, Parts, Subtask},
    },
    error::{Error, ErrorKind, NodeError},
    message::HasMessages,
};

/// The middleware that has such hooks, in the order in which they run.
pub(super) struct RunHooks<S: HasMessages, C> {
    before: Vec<Arc<dyn Middleware<S, C>>>,
    after: Vec<Arc<dyn Middleware<S, C>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Before,
    After,
}

impl<S: HasMessages, C: Send + Sync + 'static> RunHooks<S, C> {
    /// Finds the hooks without running one: a provided hook tells `turn` so as soon as it is called,
    /// and the future of any other is dropped before its first poll.
    pub(super) fn among(layers: &Layers<S, C>, mut turn: Turn<'_, S, C>) -> Self {
        let mut before = Vec::new();
        let mut after = Vec::new();
        for layer in layers {
            turn.ran_default_hook = false;
            drop(layer.before_agent(&mut turn));
            if !turn.ran_default_hook {
                before.push(layer.clone());
            }
            turn.ran_default_hook = false;
            drop(layer.after_agent(&mut turn));
            if !turn.ran_default_hook {
                after.push(layer.clone());
            }
        }
        after.reverse();
        Self { before, after }
    }

    pub(super) fn has_before(&self) -> bool {
        !self.before.is_empty()
    }

    pub(super) fn has_after(&self) -> bool {
        !self.after.is_empty()
    }

    pub(super) async fn before_agent(&self, turn: &mut Turn<'_, S, C>) -> Result<(), NodeError> {
        run_each(&self.before, Side::Before, turn).await
    }

    pub(super) async fn after_agent(&self, turn: &mut Turn<'_, S, C>) -> Result<(), NodeError> {
        run_each(&self.after, Side::After, turn).await
    }
}

/// A later hook may pause or fail, and the node then runs again. So what has been written when a
/// hook ends is recorded, and stands in for that hook the next time.
async fn run_each<S: HasMessages, C: Send + Sync + 'static>(
    layers: &Layers<S, C>,
    side: Side,
    turn: &mut Turn<'_, S, C>,
) -> Result<(), NodeError> {
    let ctx = turn.ctx().branch(match side {
        Side::Before => "before_agent",
        Side::After => "after_agent",
    });
    let subtask = Subtask::of(&ctx);
    let updates = subtask.parts(S::SCHEMA.version);
    let endings = subtask.parts(0);
    for (place, layer) in layers.iter().enumerate() {
        let ends_run;
        if let Some(update) = recorded::<S>(&updates, place)? {
            turn.replace_update(update);
            let ending = endings.get::<bool>(place).map_err(NodeError::typed)?;
            ends_run = ending.is_some();
        } else {
            // With a branch of its own, a hook numbers its questions alike whichever others run.
            let branch = ctx.branch(&place.to_string());
            let mut own = turn.lend_to(&branch);
            match side {
                Side::Before => layer.before_agent(&mut own).await?,
                Side::After => layer.after_agent(&mut own).await?,
            }
            // The hook may have swallowed its own pause.
            if subtask.has_paused() {
                return Err(NodeError::paused());
            }
            ends_run = side == Side::Before && own.flow == Flow::End;
            turn.replace_update(own.update);
            if ends_run {
                endings
                    .set(place, PartKind::Private, &true)
                    .map_err(NodeError::typed)?;
            }
            // Nothing follows the last hook after a run.
            if side == Side::Before || place + 1 < layers.len() {
                updates
                    .set(place, PartKind::Private, &turn.update)
                    .map_err(NodeError::typed)?;
                subtask.save().await?;
            }
        }
        if ends_run {
            turn.end();
            break;
        }
    }
    Ok(())
}

/// What had been written when the hook at `place` ended, if it did in an earlier attempt.
fn recorded<S: HasMessages>(
    updates: &Parts<'_>,
    place: usize,
) -> Result<Option<S::Update>, NodeError> {
    match updates.get(place) {
        Ok(part) => Ok(part.map(|(_, update)| update)),
        Err(error) if error.kind() == ErrorKind::GraphChanged => {
            tracing::warn!(
                target: "stategraph",
                "a `before_agent` or `after_agent` hook runs again, because what it wrote was for \
                 another version of the state"
            );
            Ok(None)
        }
        Err(error) => Err(NodeError::typed(error)),
    }
}

/// The router after `tools` reads the conversation. It must still find that a tool has ended the
/// run, whatever the `after_agent` hooks have written since.
pub(super) async fn keep_ended<S: HasMessages, C>(
    turn: &mut Turn<'_, S, C>,
) -> Result<(), NodeError> {
    if has_ended_run(turn.messages()) {
        return Ok(());
    }
    let Some(last) = turn.messages().last().cloned() else {
        let message = "`after_agent` removed every message after a tool had ended the run; keep \
                       or write one, since the agent records its end there";
        return Err(NodeError::typed(Error::new(
            ErrorKind::InvalidAgent,
            message,
        )));
    };
    let mut stored = turn.stored.messages().iter().rev();
    if stored.any(|old| old.id() == last.id()) {
        // A reader of the message stream must not take it for a new message.
        withhold_message(last.id().unwrap_or_default()).await;
    }
    turn.write(S::update_messages(last.with_metadata(ENDS_RUN, true)));
    Ok(())
}
