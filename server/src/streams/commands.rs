//! The events of the command protocol, as another view on a thread's runs.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use async_stream::try_stream;
use futures_util::Stream;
use serde_json::{Value, json};
use stategraph::{
    RunInfo, TaskId,
    json::{Event, Snapshot, Values},
    message::{Delta, Message, Role},
    stream::{EventId, MessageEvent, Origin, StreamMode, TaskPhase},
};

use super::{
    blocks::OpenMessage,
    feed::RunFeed,
    filter::Filter,
    namespaces::{self, Namespace, Namespaces, node_of, segment_of},
    response::{SseEvent, json_text},
};
use crate::{
    base::{refusal::ApiResult, shared::Shared},
    resources::run::Run,
    wire::{
        checkpoint, interrupt,
        mode::{self, Mode},
        run::RunOptions,
        state::segment,
    },
};

/// The modes in which a command's run keeps its events.
pub(crate) const MODES: [Mode; 4] = [
    Mode::Values,
    Mode::Updates,
    Mode::MessagesTuple,
    Mode::Custom,
];
/// An event's `seq` is its count within its run, after so many for each run before. So it does not
/// change when earlier runs expire.
const SEQ_PER_RUN: u64 = 1 << 28;

pub(crate) fn frames(
    shared: Arc<Shared>,
    mut feed: RunFeed,
    mut filter: Filter,
) -> impl Stream<Item = ApiResult<SseEvent>> {
    // The numbers start again once all runs have expired.
    if filter.since / SEQ_PER_RUN >= feed.newest_number() {
        filter.since = 0;
    }
    try_stream! {
        loop {
            let (info, is_earlier) = feed.next(&shared).await?;
            let is_unseen = info.number() > filter.since / SEQ_PER_RUN;
            let is_replayed = is_unseen && RunOptions::of(&info.metadata()).is_command;
            if is_earlier && info.status().has_ended() && !is_replayed {
                continue;
            }
            let run = Run::of(&shared, &info)?;
            let modes = mode::needed(&MODES, true) | StreamMode::CHECKPOINTS;
            let mut events = run.app.follow(&run.key, &run.id, modes)?;
            let mut translator = CommandTranslator::new(&run, &info, &filter);
            translator.lifecycle("running", None);
            let mut is_over = false;
            loop {
                for event in std::mem::take(&mut translator.events) {
                    yield frame_of(&event)?;
                }
                if is_over {
                    break;
                }
                let Some(next) = events.next().await else {
                    break;
                };
                if let Err(refusal) = Box::pin(translator.take_in(&shared, next)).await {
                    translator.end("failed", run.unreadable(refusal)?["message"].as_str());
                    is_over = true;
                }
            }
        }
    }
}

/// Every event is counted, whether or not the client wants it.
struct CommandTranslator<'a> {
    run: &'a Run,
    filter: &'a Filter,
    seq: u64,
    /// When a run that is replayed had ended.
    ended_at: Option<SystemTime>,
    namespaces: Namespaces,
    /// The subgraphs that have started and not ended.
    subgraphs: Vec<Namespace>,
    /// The latest state of each graph, which has the calls that tools answer.
    states: HashMap<Namespace, Values>,
    open_messages: Vec<(Origin, OpenMessage)>,
    events: Vec<Value>,
}

impl<'a> CommandTranslator<'a> {
    fn new(run: &'a Run, info: &RunInfo, filter: &'a Filter) -> Self {
        Self {
            run,
            filter,
            seq: info.number().saturating_sub(1).saturating_mul(SEQ_PER_RUN),
            ended_at: info.ended_at(),
            namespaces: Namespaces::default(),
            subgraphs: Vec::new(),
            states: HashMap::new(),
            open_messages: Vec::new(),
            events: Vec::new(),
        }
    }

    /// Translates the run's next event, or the error that ends it.
    async fn take_in(
        &mut self,
        shared: &Shared,
        next: Result<(EventId, Event), stategraph::Error>,
    ) -> ApiResult<()> {
        match next {
            Ok((_, event)) => self.translate(event).await?,
            Err(error) => match self.run.failure(shared, error).await? {
                Some(failure) => self.end("failed", failure["message"].as_str()),
                None => self.end("interrupted", None),
            },
        }
        Ok(())
    }

    /// Counts an event, and says whether the client wants it.
    fn count(&mut self, channel: &str, namespace: &[String]) -> bool {
        self.seq += 1;
        self.seq > self.filter.since && self.filter.admits(channel, namespace)
    }

    /// Sends the event that was counted last, and returns it for more fields.
    fn send(&mut self, method: &str, namespace: &[String], data: Value) -> &mut Value {
        let happened_at = self.ended_at.unwrap_or_else(SystemTime::now);
        let timestamp = happened_at
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_millis() as u64;
        let mut event = json!({
            "type": "event",
            "event_id": format!("{}:{}", self.run.id, self.seq % SEQ_PER_RUN),
            "seq": self.seq,
            "method": method,
            "params": { "namespace": namespace, "timestamp": timestamp },
        });
        event["params"]["data"] = data;
        self.events.push_mut(event)
    }

    fn push(&mut self, channel: &str, namespace: &[String], data: Value) {
        if self.count(channel, namespace) {
            self.send(channel, namespace, data);
        }
    }

    fn push_from(&mut self, channel: &str, origin: &Origin, events: Vec<Value>) {
        let namespace = self.namespaces.of(origin);
        for data in events {
            if self.count(channel, &namespace) {
                self.send(channel, &namespace, data)["params"]["node"] = node_of(origin).into();
            }
        }
    }

    fn lifecycle(&mut self, status: &str, error: Option<&str>) {
        let mut data = json!({ "event": status, "graph_name": self.run.app.name() });
        if let Some(error) = error {
            data["error"] = error.into();
        }
        // Clients read the run's id from an event id of this form.
        let id = format!("synth:{}:lc||{status}", self.run.id);
        if self.count("lifecycle", &[]) {
            self.send("lifecycle", &[], data)["event_id"] = id.into();
        }
    }

    fn subgraph_lifecycle(&mut self, namespace: &[String], status: &str) {
        let node = namespace
            .last()
            .and_then(|segment| segment.split(':').next());
        self.push(
            "lifecycle",
            namespace,
            json!({ "event": status, "graph_name": node }),
        );
    }

    fn enter(&mut self, ancestors: &[Origin]) -> Namespace {
        let namespace = namespaces::of_ancestors(ancestors);
        if !namespace.is_empty() && !self.subgraphs.contains(&namespace) {
            self.subgraphs.push(namespace.clone());
            self.subgraph_lifecycle(&namespace, "started");
        }
        namespace
    }

    async fn translate(&mut self, event: Event) -> ApiResult<()> {
        match event {
            Event::Values {
                ancestors, values, ..
            } => {
                let namespace = self.enter(&ancestors);
                if self.count("values", &namespace) {
                    self.send("values", &namespace, values.to_json()?.into());
                }
                self.states.insert(namespace, values);
            }
            Event::Update {
                ancestors,
                origin,
                update,
                ..
            } => {
                let namespace = self.enter(&ancestors);
                self.finish_messages(Some(origin.task_id()));
                self.push(
                    "updates",
                    &namespace,
                    json!({ "node": node_of(&origin), "values": update }),
                );
            }
            Event::Task {
                ancestors,
                origin,
                phase,
                ..
            } => self.task(&ancestors, &origin, &phase),
            Event::Checkpoint(id) if self.count("checkpoints", &[]) => {
                let state = self.run.app.state(&self.run.key, Some(id)).await?;
                let mut data =
                    json!({ "id": checkpoint::id(id), "step": state.step, "source": state.source });
                if let Some(parent) = state.parent {
                    data["parent_id"] = json!(checkpoint::id(parent));
                }
                self.send("checkpoints", &[], data);
            }
            Event::Message(message) => self.message(&message)?,
            Event::Custom(custom) => {
                let namespace = self.namespaces.of(custom.origin());
                self.push(
                    "custom",
                    &namespace,
                    json!({ "payload": custom.to_json()? }),
                );
            }
            Event::End(snapshot) => {
                self.request_input(&[], &snapshot)?;
                let status = if snapshot.tasks.is_empty() {
                    "completed"
                } else {
                    "interrupted"
                };
                self.end(status, None);
            }
            _ => {}
        }
        Ok(())
    }

    fn task(&mut self, ancestors: &[Origin], origin: &Origin, phase: &TaskPhase) {
        let namespace = self.enter(ancestors);
        let status = match phase {
            TaskPhase::Started => "started",
            TaskPhase::Finished => "completed",
            TaskPhase::Paused => "interrupted",
            _ => "failed",
        };
        if matches!(phase, TaskPhase::Started) {
            self.namespaces.remember(ancestors, origin);
        } else {
            self.finish_messages(Some(origin.task_id()));
            let inner = [&namespace[..], &[segment_of(origin)]].concat();
            if let Some(place) = self.subgraphs.iter().position(|open| *open == inner) {
                self.subgraphs.remove(place);
                self.states.remove(&inner);
                self.subgraph_lifecycle(&inner, status);
            }
        }
        self.push(
            "tasks",
            &namespace,
            json!({ "id": origin.task_id(), "name": node_of(origin), "status": status }),
        );
    }

    fn message(&mut self, event: &MessageEvent) -> ApiResult<()> {
        let (origin, id, delta) = (
            event.origin(),
            event.chunk().message_id(),
            event.chunk().delta(),
        );
        let whole = match delta {
            Delta::Whole(message) if message.role() == Role::Tool => {
                return self.tool(origin, message);
            }
            Delta::Whole(message) => Some(message),
            _ => None,
        };
        let mut events = Vec::new();
        let mut open = match self
            .open_messages
            .iter()
            .position(|(_, open)| open.id == id)
        {
            Some(place) => self.open_messages.remove(place).1,
            None => {
                self.finish_messages(Some(origin.task_id()));
                let role = whole.map_or(Role::Assistant, |message| message.role());
                OpenMessage::start(id, role, &mut events)
            }
        };
        open.add(delta, &mut events);
        match whole {
            Some(_) => open.finish(&mut events),
            None => self.open_messages.push((origin.clone(), open)),
        }
        self.push_from("messages", origin, events);
        Ok(())
    }

    /// Finishes the messages of one task, or of all.
    fn finish_messages(&mut self, task: Option<TaskId>) {
        let is_over =
            |(origin, _): &mut (Origin, _)| task.is_none_or(|task| task == origin.task_id());
        for (origin, open) in Vec::from_iter(self.open_messages.extract_if(.., is_over)) {
            let mut events = Vec::new();
            open.finish(&mut events);
            self.push_from("messages", &origin, events);
        }
    }

    /// A run tells only of a tool's result, so its start is sent just before that.
    fn tool(&mut self, origin: &Origin, result: &Message) -> ApiResult<()> {
        let id = result.tool_call_id().unwrap_or_default();
        let state = self.states.get(&self.namespaces.of(origin));
        let state = state.map(Values::to_json).transpose()?.unwrap_or_default();
        let call = interrupt::tool_calls(&state).rfind(|call| call["id"] == id);
        let call = call.unwrap_or(&Value::Null);
        let name = call["name"].as_str().or(result.name());

        let started = json!({
            "event": "tool-started",
            "tool_call_id": id,
            "tool_name": name,
            "input": call["args"],
        });
        let ended = if result.is_error() {
            json!({ "event": "tool-error", "tool_call_id": id, "message": result.text() })
        } else {
            json!({ "event": "tool-finished", "tool_call_id": id, "output": result.to_langchain() })
        };
        self.push_from("tools", origin, vec![started, ended]);
        Ok(())
    }

    /// Each question is asked in the namespace of the graph that has it.
    fn request_input(&mut self, namespace: &[String], snapshot: &Snapshot) -> ApiResult<()> {
        for task in &snapshot.tasks {
            if let Some(inside) = &task.subgraph {
                self.request_input(
                    &[namespace, &[segment(&task.node, task.id)]].concat(),
                    inside,
                )?;
                continue;
            }
            for asked in interrupt::of_task(task, &snapshot.values) {
                if self.count("input", namespace) {
                    let data = json!({ "interrupt_id": asked.id(), "payload": asked.value()? });
                    self.send("input.requested", namespace, data);
                }
            }
        }
        Ok(())
    }

    fn end(&mut self, status: &str, error: Option<&str>) {
        self.finish_messages(None);
        while let Some(namespace) = self.subgraphs.pop() {
            self.subgraph_lifecycle(&namespace, status);
        }
        self.lifecycle(status, error);
    }
}

fn frame_of(event: &Value) -> ApiResult<SseEvent> {
    Ok(SseEvent {
        name: event["method"].as_str().unwrap_or_default().into(),
        id: event["seq"].to_string(),
        data: json_text(event)?,
    })
}
