//! Turns a request into a stored run.
//!
//! All is checked first. Then comes what the run needs beside it, and the run itself last, so that
//! a crash leaves no run without its thread or its webhook.

use std::time::Duration;

use serde_json::{Value, json};
use stategraph::{
    StopReason,
    json::{Action, Call, JsonApp, Resume, Snapshot},
};
use uuid::Uuid;

use super::{
    assistant::{self, Assistant},
    chore,
    run::Run,
    thread::{self, TITLE_KEY, Thread},
};
use crate::{
    base::{
        refusal::{Answer, Refusal},
        settings::{MAX_RECURSION_LIMIT, MAX_RUN_METADATA_BYTES},
        shared::Shared,
        user::Owner,
    },
    wire::{
        Object, check_metadata, checkpoint, interrupt,
        mode::{self, Mode},
        run::{NOTE_KEY, Note},
        run_request::{Command, IfNotExists, OnCompletion, RunRequest},
        title,
    },
};

/// Keys that clients mix into `config.configurable`, and that are no context.
const FOREIGN_KEYS: [&str; 8] = [
    "assistant_id",
    "checkpoint_id",
    "checkpoint_map",
    "checkpoint_ns",
    "graph_id",
    "run_id",
    "thread_id",
    "langgraph_auth_user",
];
const WHICH_QUESTION: &str =
    "several questions are open, so answer them by id: {interrupt_id: answer}";
const MAX_DELAY: Duration = Duration::from_hours(10 * 366 * 24);

pub(crate) struct Launch<'a> {
    pub(crate) shared: &'a Shared,
    pub(crate) owner: &'a Owner,
    /// Without one, the run gets a thread of its own, which has the run's id.
    pub(crate) thread: Option<Uuid>,
    /// A second launch with the same id stores no second run.
    pub(crate) run_id: Uuid,
    pub(crate) is_command: bool,
    /// Answers to single questions, for a request that has no input and no command.
    pub(crate) answers: Vec<stategraph::Answer>,
}

/// A request that has passed the checks which need no thread.
pub(crate) struct Checked {
    pub(crate) assistant: Assistant,
    app: JsonApp,
    call: Call,
    note: Note,
}

impl<'a> Launch<'a> {
    pub(crate) fn new(shared: &'a Shared, owner: &'a Owner, thread: Option<Uuid>) -> Self {
        Self {
            shared,
            owner,
            thread,
            run_id: Uuid::now_v7(),
            is_command: false,
            answers: Vec::new(),
        }
    }

    pub(crate) async fn start(self, request: RunRequest) -> Answer<Run> {
        let Self { shared, owner, .. } = self;
        let queued = usize::try_from(shared.metrics.queued_runs.get()).unwrap_or(0);
        if queued >= shared.settings.limits.queued_runs {
            return Err(Refusal::overloaded(
                "the server has as many unfinished runs as it takes",
            ));
        }
        let mut checked = self.check(&request).await?;
        let thread = self.existing_thread(&request, &checked.app).await?;
        self.plan(&request, thread.as_ref(), &mut checked).await?;
        let Checked {
            assistant,
            app,
            mut call,
            note,
        } = checked;
        call.metadata.insert(NOTE_KEY.into(), json!(note));

        let id = self.thread.unwrap_or(self.run_id);
        let is_throwaway = self.thread.is_none() && request.on_completion == OnCompletion::Delete;
        let run = Run {
            app,
            thread: id,
            key: if is_throwaway {
                owner.throwaway_thread(id)
            } else {
                owner.thread(id)
            },
            id: self.run_id.to_string(),
            metadata: call.metadata.clone(),
        };
        if !is_throwaway {
            let mut stamps = stamps(&assistant);
            if let Action::Input(input) = &call.action
                && thread.as_ref().and_then(Thread::title).is_none()
                && let Some(title) = title::of_input(run.app.outline(), input)
            {
                stamps.insert(TITLE_KEY.into(), title.into());
            }
            self.stamp(id, thread, &assistant.graph_id, stamps).await?;
        }
        if is_throwaway || request.webhook.is_some() {
            chore::after_run(shared, &run, request.webhook, is_throwaway).await?;
        }
        run.app.enqueue(&run.key, call).await?;
        shared.metrics.count_accepted(run.app.name());
        shared.new_runs.of(&run.key).send_replace(());
        tracing::Span::current().record("run", &run.id);
        Ok(run)
    }

    pub(crate) async fn check(&self, request: &RunRequest) -> Answer<Checked> {
        let name = request.assistant_id.as_deref();
        let name = name.ok_or_else(|| Refusal::invalid("missing field `assistant_id`"))?;
        let assistant = assistant::find(self.shared, self.owner, name)
            .await?
            .value
            .current;
        let app = self.shared.app(&assistant.graph_id)?.clone();
        if let Some(url) = &request.webhook {
            chore::check_webhook(self.shared, url)?;
        }

        let mut note = Note {
            strategy: request.multitask_strategy,
            modes: mode::read(&request.stream_mode)?,
            subgraphs: request.stream_subgraphs,
            is_command: self.is_command,
            has_webhook: request.webhook.is_some(),
        };
        if note.modes.is_empty() {
            note.modes.push(Mode::Values);
        }
        let action = match (
            request
                .command
                .as_ref()
                .filter(|command| !command.is_empty()),
            &request.input,
        ) {
            (Some(command), _) => {
                let mut resume = Resume::default();
                resume.update = command.update();
                resume.go_to = command.targets()?;
                Action::Resume(resume)
            }
            (None, Some(input)) => Action::Input(input.clone()),
            (None, None) => {
                let mut resume = Resume::default();
                resume.answers.clone_from(&self.answers);
                Action::Resume(resume)
            }
        };
        let mut call = Call::new(action);
        call.id = Some(self.run_id.to_string());
        call.context = context(&[
            (&assistant.config, &assistant.context),
            (&request.config, &request.context),
        ])?;
        call.metadata = self.metadata(request, &assistant, &call.context)?;
        call.recursion_limit =
            recursion_limit(&request.config)?.or(recursion_limit(&assistant.config)?);
        call.durability = request.durability.map(Into::into);
        call.interrupt_before = request.interrupt_before.clone().into();
        call.interrupt_after = request.interrupt_after.clone().into();
        call.when_busy = request.multitask_strategy.into();
        call.delay = delay(request.after_seconds)?;
        call.keep_events = mode::needed(&note.modes, note.subgraphs);
        app.check(&call)?;
        Ok(Checked {
            assistant,
            app,
            call,
            note,
        })
    }

    fn metadata(
        &self,
        request: &RunRequest,
        assistant: &Assistant,
        context: &Object,
    ) -> Answer<Object> {
        check_metadata(&request.metadata)?;
        let bytes = json!([request.metadata, context]).to_string().len();
        if bytes > MAX_RUN_METADATA_BYTES {
            return Err(Refusal::invalid(format!(
                "`metadata` and `context` have {bytes} bytes, and the limit is \
                 {MAX_RUN_METADATA_BYTES}; put the rest in the input or the store"
            )));
        }
        let mut metadata = request.metadata.clone();
        metadata.insert("run_id".into(), json!(self.run_id));
        metadata.extend(stamps(assistant));
        self.owner.sign(&mut metadata);
        Ok(metadata)
    }

    async fn existing_thread(&self, request: &RunRequest, app: &JsonApp) -> Answer<Option<Thread>> {
        let Some(id) = self.thread else {
            return Ok(None);
        };
        let Some(thread) = Thread::look_up(self.shared, self.owner, id).await? else {
            return match request.if_not_exists {
                IfNotExists::Create => Ok(None),
                IfNotExists::Reject => Err(Refusal::not_found("thread", id)),
            };
        };
        match thread.info.app() {
            Some(graph) if graph != app.name() => Err(Refusal::conflict(format!(
                "the thread belongs to the graph {graph:?}; use another thread for {:?}",
                app.name()
            ))),
            _ => Ok(Some(thread)),
        }
    }

    /// Fits the call's action to the thread as it stands.
    async fn plan(
        &self,
        request: &RunRequest,
        thread: Option<&Thread>,
        checked: &mut Checked,
    ) -> Answer<()> {
        let configurable = request.config.get("configurable").unwrap_or(&Value::Null);
        let at = checkpoint::first_of(&[
            &request.checkpoint,
            &request.checkpoint_id,
            &configurable["checkpoint_id"],
        ])?;
        let command = request
            .command
            .as_ref()
            .filter(|command| !command.is_empty());
        let is_busy = async || match thread {
            Some(thread) => thread.is_busy(self.shared).await,
            None => Ok(false),
        };
        let mut state = None;
        if let Some(thread) = thread.filter(|_| at.is_some() || command.is_some()) {
            state = thread.state(self.shared, None).await?;
        }
        let earlier = at.filter(|at| Some(*at) != state.as_ref().and_then(|state| state.id));
        match (earlier, thread) {
            (Some(at), Some(thread)) if state.is_some() => {
                _ = checked.app.state(thread.key(), Some(at)).await?
            }
            (Some(at), _) => return Err(Refusal::not_found("checkpoint", checkpoint::id(at))),
            (None, _) => {}
        }

        match (&mut checked.call.action, command, earlier) {
            (Action::Input(input), ..) => {
                let is_first = thread.is_none_or(|thread| thread.info.app().is_none());
                if let Some(field) = missing_input(&checked.app, input)
                    && is_first
                    && !is_busy().await?
                {
                    return Err(Refusal::invalid(format!(
                        "input: the field `{field}` is required"
                    )));
                }
                checked.call.at = earlier;
            }
            (action, None, Some(at)) => *action = Action::Replay(at),
            (
                _,
                Some(Command {
                    resume: Some(_), ..
                }),
                Some(_),
            ) => {
                return Err(Refusal::conflict(
                    "command.resume: the thread has gone on from that checkpoint, so the answer \
                     was not used",
                ));
            }
            (
                Action::Resume(resume),
                Some(Command {
                    resume: Some(response),
                    ..
                }),
                None,
            ) => {
                let stop_reason = state.as_ref().and_then(|state| state.stop_reason);
                let is_at_breakpoint =
                    stop_reason == Some(StopReason::Breakpoint) && !is_busy().await?;
                match answers(state.as_ref(), response, is_at_breakpoint)? {
                    Some(answers) => resume.answers = answers,
                    // Clients expect this to fail the run, and not the request.
                    None => checked.call.action = Action::Fail(WHICH_QUESTION.into()),
                }
            }
            (Action::Resume(_), ..) => checked.call.at = earlier,
            _ => {}
        }
        Ok(())
    }

    /// Creates the thread if need be, gives it to `graph`, and makes `changes` to its metadata.
    async fn stamp(
        &self,
        id: Uuid,
        thread: Option<Thread>,
        graph: &str,
        mut changes: Object,
    ) -> Answer<()> {
        match thread {
            None if thread::create(self.shared, self.owner, id, changes.clone()).await? => {
                return Ok(());
            }
            Some(thread) if !thread.is_listed() => changes.extend(thread::birthmarks(self.owner)),
            Some(thread) => {
                changes.retain(|key, value| thread.info.metadata().get(key) != Some(value))
            }
            None => {}
        }
        if !changes.is_empty() {
            let key = self.owner.thread(id);
            self.shared.directory.assign(&key, graph, &changes).await?;
        }
        Ok(())
    }
}

fn stamps(assistant: &Assistant) -> Object {
    Object::from_iter([
        ("graph_id".into(), json!(assistant.graph_id)),
        ("assistant_id".into(), json!(assistant.assistant_id)),
    ])
}

/// Merges configs and contexts key by key. Later ones win, and a context over its config.
pub(crate) fn context(layers: &[(&Object, &Object)]) -> Answer<Object> {
    let mut merged = Object::new();
    for (config, context) in layers {
        match config.get("configurable") {
            None | Some(Value::Null) => {}
            Some(Value::Object(configurable)) => {
                let mut own = configurable.clone();
                own.retain(|key, _| !FOREIGN_KEYS.contains(&key.as_str()));
                merged.extend(own);
            }
            Some(_) => return Err(Refusal::invalid("config.configurable: expected an object")),
        }
        merged.extend(Object::clone(context));
    }
    Ok(merged)
}

pub(crate) fn recursion_limit(config: &Object) -> Answer<Option<usize>> {
    let Some(limit) = config
        .get("recursion_limit")
        .filter(|limit| !limit.is_null())
    else {
        return Ok(None);
    };
    match limit.as_u64().and_then(|limit| usize::try_from(limit).ok()) {
        Some(limit @ 1..=MAX_RECURSION_LIMIT) => Ok(Some(limit)),
        _ => Err(Refusal::invalid(format!(
            "config.recursion_limit: expected a number from 1 to {MAX_RECURSION_LIMIT}"
        ))),
    }
}

fn delay(seconds: f64) -> Answer<Duration> {
    let delay = Duration::try_from_secs_f64(seconds).ok();
    delay
        .filter(|delay| *delay <= MAX_DELAY)
        .ok_or_else(|| Refusal::invalid("after_seconds: expected from 0 seconds to 10 years"))
}

fn missing_input(app: &JsonApp, input: &Value) -> Option<&'static str> {
    let mut inputs = app.outline().inputs().into_iter();
    let missing = inputs.find(|(field, is_required)| *is_required && input[field].is_null());
    missing.map(|(field, _)| field)
}

/// What `response` says to the open questions. `None` if it does not say which it is for.
fn answers(
    state: Option<&Snapshot>,
    response: &Value,
    is_at_breakpoint: bool,
) -> Answer<Option<Vec<stategraph::Answer>>> {
    let open = state.map(interrupt::of_snapshot).unwrap_or_default();
    if let Some(responses) = interrupt::by_id(response) {
        let mut answers = Vec::new();
        for (id, response) in responses {
            let asked = open.iter().find(|asked| asked.id() == id);
            let asked = asked.ok_or_else(|| no_such_interrupt(id))?;
            answers.extend(asked.answers(response.clone())?);
        }
        return Ok(Some(answers));
    }
    match &open[..] {
        [only] => only.answers(response.clone()).map(Some),
        // Clients pass a breakpoint with any answer.
        [] if is_at_breakpoint => Ok(Some(Vec::new())),
        [] => Err(Refusal::conflict(
            "command.resume: no question is open, so the answer was not used",
        )),
        _ => Ok(None),
    }
}

pub(crate) fn no_such_interrupt(id: &str) -> Refusal {
    Refusal {
        kind: Some(stategraph::ErrorKind::UnknownQuestion),
        ..Refusal::conflict(format!(
            "the interrupt {id} is not open: it was answered or dropped, or its deadline has passed"
        ))
    }
}
