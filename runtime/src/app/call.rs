//! Runs that take a graph's `#[inputs]` and give its `#[outputs]`.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll, ready},
};

use serde_json::Value;

use super::{
    CheckpointId, Configured, Enqueue, EventStream, HasContext, NoContext, Outcome, Run, Supplies,
    Thread, ThreadRun, input::AnUpdate,
};
use crate::{
    codegen::bind::listed::{Converts, HoldingList, TakingList, unset_output},
    devtools::testing::Faked,
    engine::{
        call::{Control, Durability},
        event::StreamMode,
        graph::{Graph, slot::IntoBreakpoints},
        thread::busy::WhenBusy,
    },
    error::Error,
    state::{GraphState, SomeWrites},
    storage::store::StoreHandle,
};

/// A graph whose `#[inputs]` take `Inputs`. `Inputs` and `Kind` are inferred. Only this crate
/// implements the trait.
pub trait HasInputs<Inputs, Kind>: Graph {
    #[doc(hidden)]
    const INTO_UPDATE: fn(Inputs) -> <Self::State as GraphState>::Update;
}

impl<G: Graph<InputList: TakingList<G::State, Inputs, Kind>>, Inputs, Kind> HasInputs<Inputs, Kind>
    for G
{
    const INTO_UPDATE: fn(Inputs) -> <G::State as GraphState>::Update = G::InputList::update;
}

/// Values for the `#[inputs]` of `G`: one as it is, several as a tuple, and none as `()`. Each is
/// what a [`#[node]`](macro@crate::node) would return for its field. `Inputs` and `Kind` are
/// inferred. Only this crate implements the trait.
#[diagnostic::on_unimplemented(
    message = "this graph's `#[inputs]` take `{Inputs}`, but it is given `{Self}`",
    label = "must be `{Inputs}`",
    note = "pass a single input as it is, several as a tuple in the order of `#[inputs(..)]`, and \
            none as `()`"
)]
pub trait CallInputs<G, Inputs, Kind> {
    #[doc(hidden)]
    fn into_inputs(self) -> Inputs;
}

#[diagnostic::do_not_recommend]
impl<G: Graph<InputList: Converts<V, Inputs, Kind>>, V, Inputs, Kind> CallInputs<G, Inputs, Kind>
    for V
{
    fn into_inputs(self) -> Inputs {
        G::InputList::convert(self)
    }
}

/// A graph whose `#[outputs]` are a `T`: one as it is and several as a tuple, each without its
/// `Option`. Without that attribute, `T` is the state. `Kind` is inferred. Only this crate
/// implements the trait.
pub trait HasOutputs<T, Kind>: Graph {
    #[doc(hidden)]
    const TAKE_OUTPUTS: fn(&Self::State) -> Result<T, Error>;
}

impl<G: Graph<OutputList: HoldingList<G::State, T, Kind>>, T, Kind> HasOutputs<T, Kind> for G {
    const TAKE_OUTPUTS: fn(&G::State) -> Result<T, Error> =
        |state| G::OutputList::get(state).map_err(unset_output);
}

/// A run of the graph `G` that gives its `#[outputs]`, which are a `T`. `R` is a [`Run`] or a
/// [`ThreadRun`], whose options this has too. It comes from `call` or `outputs`.
///
/// ```
/// use stategraph::{node, prelude::*};
///
/// #[derive(GraphState, Clone, Default)]
/// struct Letter {
///     name: String,
///     greeting: Option<String>,
/// }
///
/// #[node(Letter -> greeting)]
/// fn greet(name: &str) -> String {
///     format!("Dear {name}")
/// }
///
/// graph! {
///     #[inputs(name)]
///     #[outputs(greeting)]
///     Post<Letter> {
///         nodes { greet }
///         START -> greet -> END;
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// assert_eq!(Post::new().call("Ada").recursion_limit(5).await?, "Dear Ada");
///
/// let thread = Post::new().with_checkpointer(Memory::new()).thread("a");
/// assert!(thread.call("Ada").interrupt_before(PostNode::Greet).await?.paused().is_some());
/// assert_eq!(*thread.resume().outputs().await?.done()?, "Dear Ada");
/// # Ok(()) }
/// ```
#[must_use = "a run does nothing until it is awaited or streamed"]
pub struct WithOutputs<G: Graph, T, R = Run<G>> {
    run: R,
    take: fn(&G::State) -> Result<T, Error>,
}

impl<G: Graph, X> Run<G, X> {
    /// Has the run give the graph's `#[outputs]` in place of its state.
    pub fn outputs<T, Kind>(self) -> WithOutputs<G, T, Self>
    where
        G: HasOutputs<T, Kind>,
    {
        WithOutputs {
            run: self,
            take: G::TAKE_OUTPUTS,
        }
    }
}

impl<G: Graph, X> ThreadRun<G, X> {
    /// Has the run give the graph's `#[outputs]` in place of its state, if it finishes. Use it to
    /// `resume` or `answer` what [`Thread::call`] began.
    pub fn outputs<T, Kind>(self) -> WithOutputs<G, T, Self>
    where
        G: HasOutputs<T, Kind>,
    {
        WithOutputs {
            run: self,
            take: G::TAKE_OUTPUTS,
        }
    }
}

/// The body of the `call` that `graph!` gives a graph.
pub fn call<
    G: HasInputs<Inputs, InputKind> + HasOutputs<T, OutputKind>,
    T,
    Inputs,
    Kind,
    InputKind,
    OutputKind,
>(
    graph: &G,
    inputs: impl CallInputs<G, Inputs, Kind>,
) -> WithOutputs<G, T> {
    let input = G::INTO_UPDATE(inputs.into_inputs());
    Run::new(graph, input, NoContext).outputs()
}

impl<G: Graph> Faked<G> {
    /// The real graph's `call`, with the fakes.
    pub fn call<T, Inputs, Kind, InputKind, OutputKind>(
        &self,
        inputs: impl CallInputs<Self, Inputs, Kind>,
    ) -> WithOutputs<Self, T>
    where
        Self: HasInputs<Inputs, InputKind> + HasOutputs<T, OutputKind>,
    {
        call(self, inputs)
    }
}

impl<G: Graph, X: Clone> Configured<G, X> {
    /// [`invoke`](Self::invoke) with the graph's `#[inputs]`, for its `#[outputs]`.
    pub fn call<T, Inputs, Kind, InputKind, OutputKind>(
        &self,
        inputs: impl CallInputs<G, Inputs, Kind>,
    ) -> WithOutputs<G, T, Run<G, X>>
    where
        G: HasInputs<Inputs, InputKind> + HasOutputs<T, OutputKind>,
    {
        let input = G::INTO_UPDATE(inputs.into_inputs());
        self.invoke::<SomeWrites>(input).outputs()
    }
}

impl<G: Graph, X: Clone> Thread<G, X> {
    /// [`invoke`](Self::invoke) with the graph's `#[inputs]`, for its `#[outputs]`. [`WithOutputs`]
    /// has an example.
    ///
    /// The call begins with the state that earlier calls left. So reducers go on adding, and a
    /// field that this call does not write keeps its old value. Give each independent job its own
    /// thread.
    pub fn call<T, Inputs, Kind, InputKind, OutputKind>(
        &self,
        inputs: impl CallInputs<G, Inputs, Kind>,
    ) -> WithOutputs<G, T, ThreadRun<G, X>>
    where
        G: HasInputs<Inputs, InputKind> + HasOutputs<T, OutputKind>,
    {
        let input = G::INTO_UPDATE(inputs.into_inputs());
        self.invoke::<AnUpdate>(input).outputs()
    }
}

/// Declares options of `$run` that are passed on to it.
macro_rules! options {
    ($run:ident: $(fn $name:ident$(<$kind:ident>)?($($argument:ident: $ty:ty),*);)*) => {$(
        #[doc = concat!("See [`", stringify!($run), "::", stringify!($name), "`].")]
        pub fn $name$(<$kind>)?(self, $($argument: $ty),*) -> Self {
            Self {
                run: self.run.$name($($argument),*),
                take: self.take,
            }
        }
    )*};
}

/// What a [`Run`] and a [`ThreadRun`] have in common.
macro_rules! shared_methods {
    ($run:ident) => {
        options! { $run:
            fn start_at(node: G::Node);
            fn recursion_limit(steps: usize);
            fn max_concurrency(tasks: usize);
            fn control(control: &Control);
            fn store(store: impl Into<StoreHandle>);
            fn metadata(key: impl Into<String>, value: impl Into<Value>);
        }

        /// Supplies the context for this call.
        pub fn context(
            self,
            context: G::Context,
        ) -> WithOutputs<G, T, $run<G, HasContext<G::Context>>> {
            WithOutputs {
                run: self.run.context(context),
                take: self.take,
            }
        }

        /// Runs as the stream is read. Its last event has the whole state, as any stream's has.
        pub fn stream(self, modes: StreamMode) -> EventStream<G>
        where
            X: Supplies<G::Context>,
        {
            self.run.stream(modes)
        }
    };
}

impl<G: Graph, T, X> WithOutputs<G, T, Run<G, X>> {
    shared_methods!(Run);
}

impl<G: Graph, T, X> WithOutputs<G, T, ThreadRun<G, X>> {
    shared_methods!(ThreadRun);

    options! { ThreadRun:
        fn durability(durability: Durability);
        fn interrupt_before<Kind>(nodes: impl IntoBreakpoints<G, Kind>);
        fn interrupt_after<Kind>(nodes: impl IntoBreakpoints<G, Kind>);
        fn without_breakpoints();
        fn when_busy(when_busy: WhenBusy);
        fn refuse_if_paused();
        fn at(checkpoint: CheckpointId);
        fn call_id(id: impl Into<String>);
    }

    /// See [`ThreadRun::enqueue`]. The run's outcome has the whole state.
    pub fn enqueue(self) -> Enqueue<G> {
        self.run.enqueue()
    }
}

impl<G: Graph, T, X: Supplies<G::Context>> Future for WithOutputs<G, T, Run<G, X>> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let values = ready!(Pin::new(&mut self.run).poll(cx))?;
        Poll::Ready((self.take)(&values))
    }
}

impl<G: Graph, T, X: Supplies<G::Context>> Future for WithOutputs<G, T, ThreadRun<G, X>> {
    type Output = Result<Outcome<G, T>, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let outcome = ready!(Pin::new(&mut self.run).poll(cx))?;
        let selected = outcome.try_select(self.take);
        Poll::Ready(selected.map_err(|error| error.on_thread(self.run.thread_id())))
    }
}

impl<G: Graph, T, R: fmt::Debug> fmt::Debug for WithOutputs<G, T, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WithOutputs").field(&self.run).finish()
    }
}
