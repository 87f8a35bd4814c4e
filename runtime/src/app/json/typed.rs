//! Converts between JSON and the types of one app.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    call::{self, CONTEXT_KEY, Call, Resume, Target},
    input::{self, invalid, invalid_field},
    output,
    snapshot::{Level, Snapshot},
};
use crate::{
    app::thread_ref::AppCore,
    engine::{
        graph::wiring::Wiring,
        thread::{Action, Amendment, enqueue::QueuedCall, view::CheckpointView},
    },
    error::{Error, NodeError},
    state::{GraphState, ops},
    util::future::BoxFuture,
};

/// Reads a call's context, and returns the work that makes the graph's from that and the call's
/// metadata. The work is dropped unpolled if the context is only checked.
pub(super) type ReadContext<C> =
    dyn Fn(&Value, Map<String, Value>) -> Result<Making<C>, Error> + Send + Sync;

type Making<C> = BoxFuture<'static, Result<Arc<C>, NodeError>>;

pub(super) struct TypedApp<S: GraphState, C> {
    pub(super) core: Arc<AppCore<S, C>>,
    pub(super) wiring: &'static Wiring,
    pub(super) read_context: Arc<ReadContext<C>>,
}

impl<S: GraphState, C: Send + Sync + 'static> TypedApp<S, C> {
    pub(super) fn read_update(&self, json: Value, is_input: bool) -> Result<S::Update, Error> {
        let mut update = S::update();
        for (field, write) in input::stored_writes(self.wiring, json, is_input)? {
            let one =
                S::Update::deserialize(json!({ field.stored_name: write })).map_err(|cause| {
                    let cause = cause.to_string();
                    let named = format!("field `{}`: ", field.name);
                    invalid_field(field, cause.strip_prefix(&named).unwrap_or(&cause))
                })?;
            ops::append::<S>(&mut update, one);
        }
        Ok(update)
    }

    fn resume(&self, resume: Resume, at: Option<u64>) -> Result<Action<S>, Error> {
        if resume.update.is_none() && resume.go_to.is_empty() && at.is_none() {
            return Ok(Action::Resume(resume.answers));
        }
        let goes_to_end = resume
            .go_to
            .iter()
            .any(|target| matches!(target, Target::End));
        let tasks = input::tasks(self.wiring, self.core.program.types(), &resume.go_to)?;
        if goes_to_end && !(tasks.is_empty() && resume.answers.is_empty()) {
            return Err(invalid(
                "going to the end drops all that is due, so it takes no answer or other target",
            ));
        }
        if at.is_some() && !resume.answers.is_empty() {
            return Err(invalid(
                "an earlier checkpoint has no open question; replay it, and answer then",
            ));
        }
        Ok(Action::Amend(Box::new(Amendment {
            update: self.read_update(resume.update.unwrap_or_default(), false)?,
            tasks,
            goes_to_end,
            at,
            answers: resume.answers,
        })))
    }

    pub(super) fn queued(&self, call: Call) -> Result<QueuedCall<S>, Error> {
        let at = call.at.map(|checkpoint| checkpoint.0);
        let mut failure = None;
        let action = match call.action {
            call::Action::Input(input) => Action::Input {
                input: self.read_update(input, true)?,
                refuse_if_paused: false,
                at,
            },
            call::Action::Resume(resume) => self.resume(resume, at)?,
            call::Action::Replay(_) if at.is_some() => {
                return Err(invalid("a replay names its own checkpoint; leave `at` out"));
            }
            call::Action::Replay(checkpoint) => Action::Replay(checkpoint.0),
            call::Action::Fail(message) => {
                failure = Some(message);
                Action::Resume(Vec::new())
            }
        };
        let app = &self.core.settings;
        let mut settings = app.clone();
        drop((self.read_context)(
            &call.context.clone().into(),
            Map::new(),
        )?);
        settings.metadata = with_context(call.metadata, call.context);
        settings.recursion_limit = call.recursion_limit.unwrap_or(app.recursion_limit);
        settings.durability = call.durability.unwrap_or(app.durability);
        let before = input::breakpoints(self.wiring, &call.interrupt_before)?;
        settings.interrupt_before.extend(before);
        let after = input::breakpoints(self.wiring, &call.interrupt_after)?;
        settings.interrupt_after.extend(after);

        let mut options = settings.options_beyond(app, false);
        options.keep = call.keep_events.beyond_the_log().0;
        let mut not_before_ms = 0;
        if !call.delay.is_zero() {
            not_before_ms = self.core.threads.catalog.clock.ms_after(call.delay);
        }
        Ok(QueuedCall {
            action,
            failure,
            settings,
            options,
            id: call.id,
            when_busy: call.when_busy,
            not_before_ms,
        })
    }

    pub(super) fn snapshot(&self, view: &CheckpointView<S>) -> Result<Snapshot, Error> {
        let level = Level {
            wiring: self.wiring,
            types: self.core.program.types(),
            state: view.before().clone(),
            checkpoint: &view.checkpoint,
            journal: &view.journal,
            results: &view.results,
        };
        let mut snapshot = level.snapshot(view.id, output::values(&**view.values())?)?;
        snapshot.stop_reason = view.stop.reason;
        Ok(snapshot)
    }
}

/// A call's metadata as it is stored, which is where its context is kept.
pub(super) fn with_context(
    mut metadata: Map<String, Value>,
    context: Map<String, Value>,
) -> Map<String, Value> {
    metadata.remove(CONTEXT_KEY);
    if !context.is_empty() {
        metadata.insert(CONTEXT_KEY.into(), context.into());
    }
    metadata
}
