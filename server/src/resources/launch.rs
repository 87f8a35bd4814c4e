//! Turns a request into a stored run.
//!
//! All is checked first. Then comes what the run needs beside it, and then the run itself, so that
//! a crash leaves no run without its thread or its webhook. Only changes to the metadata of a thread
//! that is in use come after the run.

use serde_json::json;
use stategraph::json::{Action, Call, JsonApp, Resume};
use uuid::Uuid;

use super::{
    assistant::{self, Assistant},
    chore,
    plan::Planner,
    run::Run,
    thread::{self, TITLE_KEY, Thread},
};
use crate::{
    base::{
        refusal::{ApiResult, Refusal},
        settings::MAX_RUN_METADATA_BYTES,
        shared::Shared,
        user::Owner,
    },
    wire::{
        Object, check_metadata,
        config::{context, delay, recursion_limit},
        mode::{self, Mode},
        run::{OPTIONS_KEY, RunOptions},
        run_request::{IfNotExists, OnCompletion, RunRequest},
        title,
    },
};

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
    options: RunOptions,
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

    pub(crate) async fn start(self, request: RunRequest) -> ApiResult<Run> {
        let Self { shared, owner, .. } = self;
        let queued = usize::try_from(shared.metrics.queued_runs.get()).unwrap_or(0);
        if queued >= shared.settings.limits.queued_runs {
            return Err(Refusal::overloaded(
                "the server has as many unfinished runs as it takes",
            ));
        }
        let Checked {
            assistant,
            app,
            mut call,
            options,
        } = self.check(&request).await?;
        let thread = self.existing_thread(&request, &app).await?;
        let planner = Planner {
            shared,
            app: &app,
            thread: thread.as_ref(),
        };
        planner.fit(&request, &mut call).await?;
        call.metadata.insert(OPTIONS_KEY.into(), json!(options));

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
        let changes = self.changes_to(thread.as_ref(), &assistant, &run.app, &call);
        let has_run_before = thread
            .as_ref()
            .is_some_and(|thread| thread.info.app().is_some());
        if !is_throwaway && !has_run_before {
            let is_created =
                thread.is_none() && thread::create(shared, owner, id, changes.clone()).await?;
            if !is_created {
                self.assign(&run, &changes).await?;
            }
        }
        if is_throwaway || request.webhook.is_some() {
            chore::after_run(shared, &run, request.webhook, is_throwaway).await?;
        }
        run.app.enqueue(&run.key, call).await?;
        // A thread that is busy may refuse the run, which must then leave it as it was.
        // Once the run is stored, an error would have the client send it a second time.
        if has_run_before && let Err(refusal) = self.assign(&run, &changes).await {
            tracing::warn!(
                target: "stategraph_server",
                thread = run.key,
                "the thread's metadata does not name this run's assistant: {refusal}"
            );
        }
        shared.metrics.count_accepted(run.app.name());
        shared.new_runs.of(&run.key).send_replace(());
        tracing::Span::current().record("run", &run.id);
        Ok(run)
    }

    pub(crate) async fn check(&self, request: &RunRequest) -> ApiResult<Checked> {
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

        let mut options = RunOptions {
            strategy: request.multitask_strategy,
            modes: mode::read(&request.stream_mode)?,
            subgraphs: request.stream_subgraphs,
            is_command: self.is_command,
            has_webhook: request.webhook.is_some(),
        };
        if options.modes.is_empty() {
            options.modes.push(Mode::Values);
        }
        let action = match (request.command(), &request.input) {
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
        call.keep_events = mode::needed(&options.modes, options.subgraphs);
        app.check(&call)?;
        Ok(Checked {
            assistant,
            app,
            call,
            options,
        })
    }

    fn metadata(
        &self,
        request: &RunRequest,
        assistant: &Assistant,
        context: &Object,
    ) -> ApiResult<Object> {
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
        metadata.extend(assistant_metadata(assistant));
        self.owner.sign(&mut metadata);
        Ok(metadata)
    }

    async fn existing_thread(
        &self,
        request: &RunRequest,
        app: &JsonApp,
    ) -> ApiResult<Option<Thread>> {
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

    /// What the run changes in the metadata of its thread.
    fn changes_to(
        &self,
        thread: Option<&Thread>,
        assistant: &Assistant,
        app: &JsonApp,
        call: &Call,
    ) -> Object {
        let mut changes = assistant_metadata(assistant);
        if let Action::Input(input) = &call.action
            && thread.and_then(Thread::title).is_none()
            && let Some(title) = title::of_input(app.outline(), input)
        {
            changes.insert(TITLE_KEY.into(), title.into());
        }
        match thread {
            Some(thread) if !thread.is_listed() => {
                changes.extend(thread::creation_metadata(self.owner))
            }
            Some(thread) => {
                changes.retain(|key, value| thread.info.metadata().get(key) != Some(value));
            }
            None => {}
        }
        changes
    }

    /// Gives the run's thread to its graph, with `changes` to its metadata.
    async fn assign(&self, run: &Run, changes: &Object) -> ApiResult<()> {
        if !changes.is_empty() {
            let directory = &self.shared.directory;
            directory.assign(&run.key, run.app.name(), changes).await?;
        }
        Ok(())
    }
}

fn assistant_metadata(assistant: &Assistant) -> Object {
    Object::from_iter([
        ("graph_id".into(), json!(assistant.graph_id)),
        ("assistant_id".into(), json!(assistant.assistant_id)),
    ])
}
