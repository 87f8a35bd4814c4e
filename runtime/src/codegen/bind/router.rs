//! What a router may return: a route as it is, or the result of a `#[node]` that has only a route.

use std::{marker::PhantomData, ops::Deref};

use super::function::Function;
use crate::{
    error::NodeError,
    state::{
        GraphState,
        flow::Flow,
        output::Returned,
        produced::{Declaration, Produced},
    },
};

/// Finds out what kind of result a router has, which no bound can: method lookup takes this type's
/// `kind` for a future, and otherwise that of `NotAFuture` or else of `Immediate`.
pub struct RouterProbe<R>(NotAFuture<R>);

pub struct NotAFuture<R>(PhantomData<R>);

/// A kind: the result is the route.
pub struct Immediate;
/// A kind: the result is a future.
#[derive(Default)]
pub struct AsyncRouter;
/// A kind: the router is a `#[node]` with the declaration `D`.
pub struct DeclaredRouter<D>(PhantomData<D>);

pub trait Awaited {
    type Kind: Default;
}

impl<F: Future> Awaited for F {
    type Kind = AsyncRouter;
}

impl<R> RouterProbe<R> {
    #[inline]
    pub fn of(_: &R) -> Self {
        Self(NotAFuture(PhantomData))
    }
}

impl<R: Future> RouterProbe<R> {
    /// A projection, so that it stays unknown, and quiet, if an earlier error left `R` unknown.
    pub fn kind(&self) -> <R as Awaited>::Kind {
        Default::default()
    }
}

impl<R> Deref for RouterProbe<R> {
    type Target = NotAFuture<R>;

    #[inline]
    fn deref(&self) -> &NotAFuture<R> {
        &self.0
    }
}

impl<S: GraphState, D, R> NotAFuture<Result<Produced<S, D, R>, NodeError>> {
    #[inline]
    pub fn kind(&self) -> DeclaredRouter<D> {
        DeclaredRouter(PhantomData)
    }
}

impl<R> Deref for NotAFuture<R> {
    type Target = Immediate;

    #[inline]
    fn deref(&self) -> &Immediate {
        &Immediate
    }
}

impl Immediate {
    #[inline]
    pub fn kind(&self) -> Self {
        Self
    }
}

#[diagnostic::on_unimplemented(
    message = "a router cannot be `async`",
    label = "returns a future",
    note = "remove `async`; or, if the decision must await, make it a node that returns its \
            route, followed by `name -> match {{ .. }};`"
)]
pub trait NotAsync<R> {
    type Route;

    fn pass(result: R) -> Result<Self::Route, NodeError>;
}

#[diagnostic::do_not_recommend]
impl<R> NotAsync<R> for Immediate {
    type Route = Returned<R>;

    #[inline]
    fn pass(result: R) -> Result<Returned<R>, NodeError> {
        Ok(Returned(result))
    }
}

#[diagnostic::do_not_recommend]
impl<S: GraphState, D, R> NotAsync<Result<Produced<S, D, R>, NodeError>> for DeclaredRouter<D> {
    type Route = R;

    #[inline]
    fn pass(result: Result<Produced<S, D, R>, NodeError>) -> Result<R, NodeError> {
        result.map(Produced::into_route)
    }
}

#[diagnostic::on_unimplemented(
    message = "this `#[node]` is used as a router, but it declares no route",
    label = "has no `=> Route`",
    note = "a router is `#[node(State => Route)]`; the test of an `if` is `#[node(State => bool)]`"
)]
pub trait DeclaresRoute {
    type Route;

    fn into_route(self) -> Self::Route;
}

#[diagnostic::do_not_recommend]
impl<Route> DeclaresRoute for Returned<Route> {
    type Route = Route;

    #[inline]
    fn into_route(self) -> Route {
        self.0
    }
}

/// The route in a router's `result`, whose kind the first argument has from [`RouterProbe`].
#[inline]
pub fn router_result<Kind, R, Passed, Route>(_: Kind, result: R) -> Result<Route, NodeError>
where
    Kind: NotAsync<R, Route = Passed>,
    Passed: DeclaresRoute<Route = Route>,
{
    Kind::pass(result).map(Passed::into_route)
}

/// A kind of router, with what such a router reads and writes.
pub trait RouterFlow {
    const FLOW: Flow = Flow::NONE;
}

impl RouterFlow for Immediate {}

impl RouterFlow for AsyncRouter {}

impl<D: Declaration> RouterFlow for DeclaredRouter<D> {
    const FLOW: Flow = D::FLOW;
}

impl<F, S, C, Needed, V, R> Function<'_, F, S, C, Needed, V, R> {
    /// The flow of this function as a router. A constant may not dereference, so the probe is used
    /// in a closure that is never called.
    pub const fn router_flow<Kind: RouterFlow>(
        &self,
        _probing: fn(RouterProbe<R>) -> Kind,
    ) -> Flow {
        Kind::FLOW
    }
}
