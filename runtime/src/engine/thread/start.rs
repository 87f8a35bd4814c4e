//! Where a call starts: at which checkpoint, and with which of `RunBuilder`'s methods.

use std::sync::Arc;

use super::{
    Action,
    amend::records_of_step,
    answers::dropped_questions,
    builder::RunBuilder,
    load::LoadedThread,
    resume::{Resume, stop_kept_by_update},
    typed_call::{TypedCall, TypedRun},
    unknown_thread,
    untyped::Built,
};
use crate::{
    engine::{
        call::CallSettings,
        executor::{chain::ChainTip, event::ExecutorEvent},
    },
    error::Error,
    state::GraphState,
    storage::{
        checkpoint::{Head, Status},
        log::writer::LogWriter,
        record::mark::StopMark,
    },
    util::cloned::cloned,
};

impl<S: GraphState, C: Send + Sync + 'static> TypedCall<'_, S, C> {
    pub(super) async fn start(
        &self,
        mut loaded: LoadedThread<S>,
        log: &Arc<LogWriter>,
        head: Option<Head>,
        settings: &CallSettings,
        finishes_repeat: bool,
    ) -> Result<Built, Error> {
        let action = match finishes_repeat {
            true => Action::GoOn,
            false => self.action.clone(),
        };
        let TypedCall {
            threads, request, ..
        } = *self;
        let dropped = dropped_questions(&loaded.journal, action.resumes());

        // Time travel starts from an earlier checkpoint, and appends to the same log.
        let newest = loaded.tip;
        let earlier = match action {
            Action::Replay(id) | Action::Update { at: Some(id), .. } => Some(id),
            // Input at the newest checkpoint is an ordinary turn, which keeps what tasks have done.
            Action::Input { at, .. } => at.filter(|id| *id != newest.id),
            Action::Amend(ref amendment) => amendment.at,
            _ => None,
        };
        let mut replayed_input = None;
        if let Some(id) = earlier {
            let reader = threads.reader(log.thread(), head.ok_or_else(unknown_thread)?);
            loaded = threads.migrated(reader.at(id).await?)?;
            loaded.tip = branch_from(loaded.tip, newest);
            if loaded.latest.next.input && matches!(action, Action::Replay(_)) {
                replayed_input = Some(reader.input_after::<S>(id).await?);
            }
        }
        loaded.state.reset_transient();

        let is_unfinished = !loaded.latest.next.tasks.is_empty();
        let mut kept_stop = None;
        if matches!(&action, Action::Update { onward, .. } if onward.is_jump()) {
            // No pause before the chosen nodes has been reported, so this mark passes none.
            kept_stop = Some(StopMark::default());
        } else if is_unfinished && matches!(action, Action::Update { at: None, .. }) {
            let status = head.map_or(Status::Done, |head| head.status);
            kept_stop = stop_kept_by_update(&loaded.journal, status);
        }
        if let Action::Amend(amendment) = &action
            && !amendment.goes_to_end
        {
            let mut carried = Vec::new();
            if let Some(head) = head.filter(|_| earlier.is_none() && is_unfinished) {
                let reader = threads.reader(log.thread(), head);
                carried = records_of_step(&reader, newest.id, S::SCHEMA.version).await?;
            }
            let builder = RunBuilder {
                request,
                settings: cloned(settings),
                log: log.clone(),
                loaded,
            };
            loaded = builder.amend(amendment, carried)?;
        }
        let mut notes = Vec::new();
        if action.resumes() {
            if newest.id == 0 && matches!(action, Action::Resume(_)) {
                return Err(unknown_thread());
            }
            let resume = Resume {
                threads,
                log,
                settings,
                has_seen_pause: !matches!(action, Action::GoOn),
                is_amended: matches!(action, Action::Amend(_)),
            };
            notes = resume.notes(&loaded.journal, action.answers(), request.terms())?;
            if let Some(head) = head.filter(|_| newest.id != 0) {
                resume
                    .mark(head, loaded.tip.id, &mut loaded.latest, &mut loaded.journal)
                    .await?;
            }
        }

        let builder = RunBuilder {
            request,
            settings: cloned(settings),
            log: log.clone(),
            loaded,
        };
        let mut run = match action {
            Action::Input {
                input,
                refuse_if_paused,
                ..
            } => builder.new_input(input, refuse_if_paused),
            Action::Amend(amendment) if amendment.goes_to_end => {
                builder.enter_at(&[], amendment.update)
            }
            Action::Resume(_) | Action::Amend(_) | Action::Recover | Action::GoOn => {
                builder.resume(notes)
            }
            Action::Replay(id) => builder.replay(id == newest.id, replayed_input),
            Action::Update { update, onward, .. } if onward.goes_to_end => {
                builder.enter_at(&[], update)
            }
            Action::Update { update, onward, .. } if onward.is_jump() => {
                builder.go_to(&onward.go_to, update)
            }
            Action::Update { update, onward, .. } => builder.update(update, onward.as_node),
        }?;
        if !dropped.is_empty() {
            run.report(ExecutorEvent::QuestionsDropped(cloned(&dropped)));
        }
        let program = request.program.clone();
        Ok(Built {
            run: Box::new(TypedRun { program, run }),
            dropped,
            kept_stop,
        })
    }
}

/// The tip that makes `earlier` the parent of the thread's next checkpoint.
fn branch_from(earlier: ChainTip, newest: ChainTip) -> ChainTip {
    // Loading reads from the base to the end of the log. An older base would make that longer, so
    // the branch gets a new snapshot instead.
    let base = if earlier.base == newest.base {
        newest.base
    } else {
        0
    };
    ChainTip {
        id: earlier.id,
        base,
        ..newest
    }
}
