//! What a function that makes an update may return: an output or a `Result` of one, now or later.

use std::{
    error::Error as StdError,
    future::{Ready, ready},
    marker::PhantomData,
    ops::Deref,
};

use serde::Serialize;

use super::{access::Access, context::Lent, failure::NodeFailure, function::Function};
use crate::{
    engine::ctx::Ctx,
    error::NodeError,
    state::{GraphState, output::NodeOutput},
    util::codec::{Blob, encode_unchecked},
};

/// A `How` of [`IntoOutput`]: the function returns the output itself.
pub struct Unwrapped;
/// A `How` of [`IntoOutput`]: the function returns a `Result`.
pub struct Fallible;
/// A `How` of [`NodeResult`]: the function is not `async`.
pub struct SyncCall<How>(How);
/// A `How` of [`NodeResult`]: the function returns a future.
pub struct AsyncCall<How>(How);

/// A node's output `O`, or a `Result` of one.
pub trait IntoOutput<S: GraphState, How> {
    type Output: NodeOutput<S>;
    type Error;

    fn finish(self) -> Result<Self::Output, Self::Error>;
}

impl<S: GraphState, O: NodeOutput<S>> IntoOutput<S, Unwrapped> for O {
    type Output = O;
    type Error = NodeError;

    #[inline]
    fn finish(self) -> Result<O, NodeError> {
        Ok(self)
    }
}

impl<S: GraphState, O: NodeOutput<S>, E> IntoOutput<S, Fallible> for Result<O, E> {
    type Output = O;
    type Error = E;

    #[inline]
    fn finish(self) -> Self {
        self
    }
}

/// What a node function returns. `start` makes a future of it, and `finish` splits that future's
/// output.
#[diagnostic::on_unimplemented(
    message = "this function returns `{Self}`, which is not an update of `{S}`",
    label = "must return an update of `{S}`",
    note = "return `{S}::update()` with the fields to write, `writes!({S}: ..)`, `()`, or \
            `(update, route)`; any of these may be in a `Result`",
    note = "if it is a route, follow the node with `name -> match {{ .. }};`"
)]
pub trait NodeResult<S, How> {
    type Future: Future;
    type Update;
    type Route;
    type Error;
    const ACCESS: Access;

    fn start(self) -> Self::Future;
    fn finish(
        result: <Self::Future as Future>::Output,
    ) -> Result<(Self::Update, Self::Route), Self::Error>;
}

#[diagnostic::do_not_recommend]
impl<S: GraphState, R: IntoOutput<S, How>, How> NodeResult<S, SyncCall<How>> for R {
    type Future = Ready<R>;
    type Update = S::Update;
    type Route = <R::Output as NodeOutput<S>>::Route;
    type Error = R::Error;
    const ACCESS: Access = Access::of::<S, R::Output>();

    #[inline]
    fn start(self) -> Ready<R> {
        ready(self)
    }

    #[inline]
    fn finish(result: R) -> Result<(Self::Update, Self::Route), Self::Error> {
        IntoOutput::finish(result).map(NodeOutput::split)
    }
}

#[diagnostic::do_not_recommend]
impl<S: GraphState, F: Future<Output = R>, R: IntoOutput<S, How>, How> NodeResult<S, AsyncCall<How>>
    for F
{
    type Future = F;
    type Update = S::Update;
    type Route = <R::Output as NodeOutput<S>>::Route;
    type Error = R::Error;
    const ACCESS: Access = Access::of::<S, R::Output>();

    #[inline]
    fn start(self) -> F {
        self
    }

    #[inline]
    fn finish(result: R) -> Result<(Self::Update, Self::Route), Self::Error> {
        IntoOutput::finish(result).map(NodeOutput::split)
    }
}

/// `Serialize`, as a trait of its own so that another type gets this message.
#[diagnostic::on_unimplemented(
    message = "this function returns `{Self}`, which cannot be a cache key",
    label = "must return something that implements `Serialize`",
    note = "a key function is not `async` and no `#[node]`, and returns what the node's result \
            depends on"
)]
pub trait CacheKey: Serialize {}

#[diagnostic::do_not_recommend]
impl<K: Serialize> CacheKey for K {}

pub fn cache_key(key: impl CacheKey) -> Result<Blob, NodeError> {
    encode_unchecked("the cache key", &key).map_err(NodeError::typed)
}

/// Splits a function's output `T` into `Out`.
///
/// An `anyhow::Error` needs a way of its own into a [`NodeError`], and no bound can tell it from
/// other errors. Method resolution can: it takes the `call` of this type if its bounds hold, and
/// otherwise that of [`FinishAny`].
pub struct Finish<T, Out>(FinishAny<T, Out>);

/// What a [`Finish`] dereferences to.
pub struct FinishAny<T, Out>(fn(T) -> Result<Out, NodeError>);

impl<O, E, Out> Finish<Result<O, E>, Out>
where
    E: Deref<Target = dyn StdError + Send + Sync> + Send + Sync + 'static,
{
    #[inline]
    pub fn call(&self, result: Result<O, E>) -> Result<Out, NodeError> {
        let output = result.map_err(NodeError::from_report)?;
        self.0.call(Ok(output))
    }
}

impl<T, Out> Deref for Finish<T, Out> {
    type Target = FinishAny<T, Out>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T, Out> FinishAny<T, Out> {
    #[inline]
    pub fn call(&self, output: T) -> Result<Out, NodeError> {
        (self.0)(output)
    }
}

/// A [`Function`] that returns `R`, which starts the future `Fut`, whose output `T` splits into
/// `Out`.
pub struct Updater<Function, R, Fut, T, Out> {
    pub(super) function: Function,
    pub(super) start: fn(R) -> Fut,
    pub(super) finish: fn(T) -> Result<Out, NodeError>,
    pub access: Access,
}

/// Resolves the result of `function` as an update of the state `Of`. That is `S`, except for the
/// `#[input]` or `#[output]` of a subgraph. The other parameters are as in `Updater`.
#[inline]
#[allow(clippy::type_complexity)]
pub const fn returns_update<'a, Of, F, S, C, Needed, V, R, How, Fut, T, U, Route, E>(
    _: PhantomData<Of>,
    function: Function<'a, F, S, C, Needed, V, R>,
) -> Updater<Function<'a, F, S, C, Needed, V, R>, R, Fut, T, (U, Route)>
where
    R: NodeResult<Of, How, Future = Fut, Update = U, Route = Route, Error = E>,
    Fut: Future<Output = T>,
    E: NodeFailure,
{
    Updater {
        function,
        start: R::start,
        finish: |output| R::finish(output).map_err(E::into_error),
        access: R::ACCESS,
    }
}

impl<'a, F, S, C, Needed, V, R, Fut, T, Out>
    Updater<Function<'a, F, S, C, Needed, V, R>, R, Fut, T, Out>
{
    #[inline]
    pub fn lend<'c>(&self, ctx: &'c Ctx<C>) -> Lent<'c, Needed> {
        self.function.lend(ctx)
    }

    #[inline]
    pub fn finish(&self) -> Finish<T, Out> {
        Finish(FinishAny(self.finish))
    }

    /// The result is opaque, so that a future that is not `Send` is reported here and not again for
    /// the graph.
    #[inline]
    pub fn run(self, state: &'a S, value: V, ctx: &'a Ctx<Needed>) -> impl Future<Output = T> + Send
    where
        Fut: Future<Output = T> + Send,
    {
        (self.start)(self.function.call(state, value, ctx))
    }
}
