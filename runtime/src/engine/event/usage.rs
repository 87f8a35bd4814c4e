//! Counts the tokens of a call. Like a message's pieces, a model's usage finds its run by itself.

use std::{
    cell::RefCell,
    iter::successors,
    ops::AddAssign,
    sync::{Arc, Mutex},
};

use serde::{Serialize, Serializer};

use super::{
    StreamMode,
    node_events::UsageEvent,
    sink::{Emitter, QueuedEvent},
};
use crate::{message::Usage, util::sync::lock};

/// The tokens that each model took, under the name that its provider gave. It adds up with `+=`,
/// and serializes as a map.
///
/// ```
/// use stategraph::{Values, message::Usage, prelude::*};
///
/// async fn ask(chat: &MessagesState, ctx: &Ctx<ScriptedModel>) -> Result<(), NodeError> {
///     ctx.context().chat(ModelRequest::new(&chat.messages)).await?;
///     Ok(())
/// }
/// # graph! { Ask<MessagesState, ScriptedModel> { nodes { ask } START -> ask -> END; } }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let reply = Message::assistant("Hi").with_model("small").with_usage(Usage::new(9, 1));
/// let model = ScriptedModel::new().reply(reply);
/// let chat = Ask::new().invoke(Message::user("Hi")).context(model).await?;
/// assert_eq!(Values::usage(&chat).of("small").total_tokens(), 10);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
// A list in the order of the names. Every call makes one, and an empty map costs more to drop.
pub struct UsageByModel(Vec<(String, Usage)>);

impl UsageByModel {
    /// The tokens of all models together.
    pub fn total(&self) -> Usage {
        self.iter().map(|(_, usage)| usage).sum()
    }

    /// The tokens of one model, which are 0 if it was not called.
    pub fn of(&self, model: &str) -> Usage {
        self.place_of(model)
            .map(|place| self.0[place].1)
            .unwrap_or_default()
    }

    /// Each model with its tokens, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Usage)> {
        self.0.iter().map(|(model, usage)| (model.as_str(), *usage))
    }

    pub(crate) fn count(&mut self, model: &str, usage: Usage) {
        match self.place_of(model) {
            Ok(place) => self.0[place].1 += usage,
            Err(place) => self.0.insert(place, (model.to_owned(), usage)),
        }
    }

    fn place_of(&self, model: &str) -> Result<usize, usize> {
        self.0
            .binary_search_by(|(name, _)| name.as_str().cmp(model))
    }
}

impl Serialize for UsageByModel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl AddAssign<&Self> for UsageByModel {
    fn add_assign(&mut self, other: &Self) {
        for (model, usage) in other.iter() {
            self.count(model, usage);
        }
    }
}

/// Adds up the usage of one graph's run, with that of the graphs which run inside it.
pub(crate) struct Meter {
    usage: Mutex<UsageByModel>,
    outer: Option<Arc<Meter>>,
    /// For a run with a stream of its own, the stream of the node that started it.
    outer_stream: Option<Emitter>,
}

tokio::task_local! {
    static CURRENT: Option<Arc<Meter>>;
    /// What was recorded during the innermost [`with_recorded`].
    static RECORDED: RefCell<Vec<Usage>>;
}

impl Meter {
    fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Clone::clone).ok().flatten()
    }

    /// The meter of a new call. If a node makes that call, its own run is charged too.
    pub(crate) fn of_call(is_streamed: bool) -> Arc<Self> {
        Arc::new(Self {
            usage: Mutex::default(),
            outer: Self::current(),
            outer_stream: is_streamed.then(Emitter::current).flatten(),
        })
    }

    /// The meter of a subgraph of this one's graph.
    pub(crate) fn inner(self: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self {
            usage: Mutex::default(),
            outer: Some(self.clone()),
            outer_stream: None,
        })
    }

    /// Charges this meter for the models that `work` calls.
    pub(crate) fn scope<F: Future>(self: Arc<Self>, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(Some(self), work)
    }

    /// Keeps the current meter for a task that is about to be spawned.
    pub(crate) fn inherit<F: Future>(task: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(Self::current(), task)
    }

    pub(crate) fn read(&self) -> UsageByModel {
        lock(&self.usage).clone()
    }
}

/// Charges the current run, and those around it, for one attempt at a call to `model`.
pub(crate) async fn record_usage(model: &str, usage: Usage) {
    _ = RECORDED.try_with(|recorded| recorded.borrow_mut().push(usage));
    let mut streams = Vec::from_iter(Emitter::current());
    // All meters are charged before anything waits for a reader.
    for meter in successors(Meter::current(), |meter| meter.outer.clone()) {
        lock(&meter.usage).count(model, usage);
        streams.extend(meter.outer_stream.clone());
    }
    for Emitter { sink, origin } in streams {
        if sink.wants(StreamMode::USAGE) {
            let event = UsageEvent {
                origin,
                model: model.into(),
                usage: Box::new(usage),
            };
            sink.send(QueuedEvent::Usage(event)).await;
        }
    }
}

/// The output of `work`, and each usage that it has recorded.
pub(crate) async fn with_recorded<T>(work: impl Future<Output = T>) -> (T, Vec<Usage>) {
    let watched = async { (work.await, RECORDED.with(RefCell::take)) };
    let (output, recorded) = RECORDED.scope(RefCell::default(), watched).await;
    _ = RECORDED.try_with(|outer| outer.borrow_mut().extend(&recorded));
    (output, recorded)
}

/// Runs a `call` to a model, and records what `usage_of` finds in its result. That is skipped if the
/// call has recorded the same itself, at once or in sum, as a model that wraps ours has.
pub(crate) async fn record_once<T>(
    call: impl Future<Output = T>,
    usage_of: impl FnOnce(&T) -> Option<(String, Usage)>,
) -> T {
    let (result, recorded) = with_recorded(call).await;
    let Some((model, usage)) = usage_of(&result) else {
        return result;
    };
    let is_sum = !recorded.is_empty() && recorded.iter().sum::<Usage>() == usage;
    if !is_sum && !recorded.contains(&usage) {
        record_usage(&model, usage).await;
    }
    result
}
