//! A call as a stored request: what is checked when it is queued, and how a worker reads it back.

use super::{
    Action, Amendment, Threads, answers::answer_notes, busy::WhenBusy, load::LoadedThread,
    unknown_thread,
};
use crate::{
    engine::{
        batch::encode_update, call::CallSettings, ctx::answer::Answer, graph::topology::Topology,
        migrate::queued::read_input,
    },
    error::{Error, ErrorKind},
    limits::MAX_QUEUED_BYTES,
    state::{GraphState, ops},
    storage::{
        catalog::{
            check_name,
            run::{Request, StoredAnswer, StoredRun},
        },
        checkpoint::ThreadId,
        record::{
            Fact,
            call::{CallOptions, RunKind},
            metadata,
        },
        runs::enqueue::{Ahead, enqueue},
    },
    util::{codec, id::random_text},
};

/// A call that is to be queued.
pub(crate) struct QueuedCall<S: GraphState> {
    pub(crate) action: Action<S>,
    /// In place of its action, the run is to fail with this message.
    pub(crate) failure: Option<String>,
    pub(crate) settings: CallSettings,
    pub(crate) options: CallOptions,
    pub(crate) id: Option<String>,
    pub(crate) when_busy: WhenBusy,
    /// By the app's clock.
    pub(crate) not_before_ms: u64,
}

impl Threads {
    /// Stores the call as a run, and returns that run's id.
    pub(crate) async fn enqueue<S: GraphState>(
        &self,
        thread: &ThreadId,
        call: QueuedCall<S>,
    ) -> Result<String, Error> {
        let topology = self.graph.tables();
        call.action.check_jump(topology, &call.settings.start_at)?;
        metadata::check(&call.settings.metadata)?;
        let card = self.catalog.own_card(thread).await?;
        let id = call.id.clone().unwrap_or_else(random_text);
        check_name("the call id", &id)?;

        let now_ms = self.catalog.clock.now_ms();
        let ready_ms = now_ms.max(call.not_before_ms);
        let (kind, request) = match self.request(thread, &call, ready_ms).await {
            Ok(request) => request,
            // The question of a repeated answer is gone, because the first try has answered it.
            Err(_) if self.catalog.run(thread, &id).await?.is_some() => return Ok(id),
            Err(error) => return Err(error),
        };
        let run = StoredRun {
            metadata: metadata::encode(&call.settings.metadata),
            options: call.options,
            request: Some(request),
            is_delayed: ready_ms > now_ms,
            ..StoredRun::new(
                id.clone(),
                self.catalog.app_name().to_owned(),
                kind,
                ready_ms,
            )
        };
        check_size(&run)?;
        if self.catalog.name.is_some() && card.is_none_or(|card| card.name.is_none()) {
            self.take_if_new(thread).await?;
        }
        let ahead = match call.when_busy {
            WhenBusy::Wait(_) => Ahead::Wait,
            WhenBusy::Refuse => Ahead::Refuse,
            WhenBusy::TakeOver => Ahead::Cancel { rolls_back: false },
            WhenBusy::RollBack => Ahead::Cancel { rolls_back: true },
        };
        enqueue(&self.catalog, thread, run, ahead).await?;
        Ok(id)
    }

    /// Keeps other apps from a thread that has nothing yet but this app's run. One that has a history
    /// is taken only by a call, which shows that it fits the graph.
    async fn take_if_new(&self, thread: &ThreadId) -> Result<(), Error> {
        let head = self.catalog.db.head(thread).await?;
        if head.is_none_or(|head| head.version.sequence == 0) {
            self.catalog.take_card(thread).await?;
        }
        Ok(())
    }

    async fn request<S: GraphState>(
        &self,
        thread: &ThreadId,
        call: &QueuedCall<S>,
        ready_ms: u64,
    ) -> Result<(RunKind, Request), Error> {
        if let Some(message) = call.failure.clone() {
            return Ok((RunKind::Resume, Request::Fail { message }));
        }
        match &call.action {
            Action::Input {
                input,
                refuse_if_paused,
                at,
            } => {
                refuse_unstored_fields::<S>(input)?;
                let names = call.settings.start_at.iter();
                let request = Request::Input {
                    update: encode_update::<S>(input)?,
                    version: S::SCHEMA.version,
                    at: *at,
                    start_at: names
                        .map(|&node| self.graph.tables().name_of(node).into())
                        .collect(),
                    refuse_if_paused: *refuse_if_paused,
                };
                Ok((RunKind::Input, request))
            }
            Action::Resume(answers) => {
                let answers = self.check_answers::<S>(thread, answers, ready_ms).await?;
                Ok((RunKind::Resume, Request::Resume { answers }))
            }
            Action::Amend(amendment) => {
                let answers = self.check_answers::<S>(thread, &amendment.answers, ready_ms);
                let request = Request::Amend {
                    update: encode_update::<S>(&amendment.update)?,
                    version: S::SCHEMA.version,
                    tasks: amendment.tasks.clone(),
                    goes_to_end: amendment.goes_to_end,
                    at: amendment.at,
                    answers: answers.await?,
                };
                Ok((RunKind::Resume, request))
            }
            Action::Replay(checkpoint) => Ok((
                RunKind::Replay,
                Request::Replay {
                    checkpoint: *checkpoint,
                },
            )),
            Action::Recover | Action::GoOn | Action::Update { .. } => {
                let message = "a recovery cannot be queued; a worker makes it by itself";
                Err(Error::new(ErrorKind::InvalidOption, message))
            }
        }
    }

    /// Has the questions that are open now accept `answers`.
    async fn check_answers<S: GraphState>(
        &self,
        thread: &ThreadId,
        answers: &[Answer],
        ready_ms: u64,
    ) -> Result<Vec<StoredAnswer>, Error> {
        if answers.is_empty() {
            return Ok(Vec::new());
        }
        let (LoadedThread { journal, .. }, status) = self.peek::<S>(thread, None).await?;
        status.ok_or_else(unknown_thread)?;
        let notes = answer_notes(&journal, answers, &self.questions, ready_ms)?;
        let stored = notes.into_iter().filter_map(|note| match note.fact {
            Fact::Answered { id, answer, .. } => Some(StoredAnswer { id, answer }),
            _ => None,
        });
        Ok(stored.collect())
    }
}

/// The action that a queued run asks for. Its `start_at` goes into `settings`.
pub(crate) fn action_of<S: GraphState>(
    request: Request,
    topology: &Topology,
    is_new_thread: bool,
    settings: &mut CallSettings,
) -> Result<Action<S>, Error> {
    Ok(match request {
        Request::Input {
            update,
            version,
            at,
            start_at,
            refuse_if_paused,
        } => {
            for node in start_at {
                settings.start_at.push(topology.stored_node(&node)?);
            }
            Action::Input {
                input: read_input::<S>(update, version, is_new_thread)?,
                refuse_if_paused,
                at,
            }
        }
        Request::Resume { answers } => {
            Action::Resume(answers.into_iter().map(Answer::stored).collect())
        }
        Request::Replay { checkpoint } => Action::Replay(checkpoint),
        Request::Fail { message } => return Err(Error::new(ErrorKind::InvalidInput, message)),
        Request::Amend {
            update,
            version,
            tasks,
            goes_to_end,
            at,
            answers,
        } => Action::Amend(Box::new(Amendment {
            update: read_input::<S>(update, version, is_new_thread)?,
            tasks,
            goes_to_end,
            at,
            answers: answers.into_iter().map(Answer::stored).collect(),
        })),
    })
}

/// A worker would run without such a write, and nobody would know.
fn refuse_unstored_fields<S: GraphState>(input: &S::Update) -> Result<(), Error> {
    let mut unstored = None;
    ops::written::<S>(input, &mut |field, _| {
        if !S::SCHEMA.is_stored(field) {
            unstored = Some(S::SCHEMA.fields[field].name);
        }
    });
    let Some(field) = unstored else { return Ok(()) };
    let message = format!(
        "the input writes `{field}`, which is not stored, so it cannot be queued; give the worker \
         that value in its context"
    );
    Err(Error::new(ErrorKind::Encode, message))
}

fn check_size(run: &StoredRun) -> Result<(), Error> {
    let bytes = codec::encode_unchecked("the run", run)?.0.len();
    if bytes <= MAX_QUEUED_BYTES {
        return Ok(());
    }
    let message = format!(
        "the run has {bytes} bytes with its input and metadata, and the limit for a queued one is \
         {MAX_QUEUED_BYTES}; {}",
        codec::KEEP_OUTSIDE
    );
    Err(Error::new(ErrorKind::Encode, message))
}
