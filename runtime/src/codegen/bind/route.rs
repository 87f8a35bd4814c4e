//! What a `match` or an `if` branches on. Most traits here exist to give one mistake its own
//! message.

use crate::{
    engine::{
        graph::targets::{Payload, PayloadValue},
        migrate::check_exit,
    },
    error::{Error, NodeError},
    state::output::{NoRoute, Returned},
    util::codec::Blob,
};

#[diagnostic::on_unimplemented(
    message = "this node returns a route, but no `match` follows it",
    label = "its route is never used",
    note = "follow the route with `name -> match {{ Route::A => a, .. }};`, or return only the \
            update"
)]
pub trait NeedsNoMatch {}

#[diagnostic::do_not_recommend]
impl NeedsNoMatch for NoRoute {}

/// The update of a node which no `match` follows, and which so must return no route.
#[inline]
pub fn without_match<U>(output: Result<(U, impl NeedsNoMatch), NodeError>) -> Result<U, NodeError> {
    output.map(|(update, _)| update)
}

#[diagnostic::on_unimplemented(
    message = "this `match` has no router, and the node before it returns no route",
    label = "nothing to match on",
    note = "name a router, as in `match router {{ .. }}`, or have the node return its \
            route or `(update, route)`; a `#[node]` declares one with `=> Route`",
    note = "a subgraph returns a route if its header names one, as in `Child<State> -> Route`"
)]
pub trait HasRoute {
    type Route;

    fn into_route(self) -> Self::Route;
}

#[diagnostic::do_not_recommend]
impl<R> HasRoute for Returned<R> {
    type Route = R;

    #[inline]
    fn into_route(self) -> R {
        self.0
    }
}

/// The route for `node -> match { .. }`.
#[inline]
pub fn returned_route<Route>(returned: impl HasRoute<Route = Route>) -> Route {
    returned.into_route()
}

#[diagnostic::on_unimplemented(
    message = "this error handler and its node do not return the same type of route",
    label = "must return a route exactly if its node does, and of the same type",
    note = "the handler's result takes the place of the node's, so the same edges follow it"
)]
pub trait SameRoute<Route> {
    fn same(self) -> Route;
}

#[diagnostic::do_not_recommend]
impl<Route> SameRoute<Route> for Route {
    fn same(self) -> Route {
        self
    }
}

/// The output of a node, which is in `Ok`, or else that of its error handler.
#[inline]
pub fn node_or_handler<U, Route>(
    output: Result<(U, Route), (U, impl SameRoute<Route>)>,
) -> Result<(U, Route), NodeError> {
    Ok(output.unwrap_or_else(|(update, route)| (update, route.same())))
}

#[diagnostic::on_unimplemented(
    message = "a subgraph's `#[input]` or `#[output]` cannot return a route",
    label = "must return only an update",
    note = "a subgraph chooses its parent's route with `END(route)`"
)]
pub trait OnlyAnUpdate {}

#[diagnostic::do_not_recommend]
impl OnlyAnUpdate for NoRoute {}

/// The update that an `#[input]` or `#[output]` function returned.
pub fn converted<U>((update, _): (U, impl OnlyAnUpdate)) -> U {
    update
}

/// The route that a subgraph gives its parent.
pub trait FromExit: Sized {
    fn from_exit(exit: Option<Payload>) -> Result<Self, NodeError>;

    /// Checks that a stored exit value still decodes.
    fn check_stored(_exit: &Blob) -> Result<(), Error> {
        Ok(())
    }
}

impl FromExit for NoRoute {
    fn from_exit(_: Option<Payload>) -> Result<Self, NodeError> {
        Ok(Self)
    }
}

impl<Exit: PayloadValue> FromExit for Returned<Option<Exit>> {
    fn from_exit(exit: Option<Payload>) -> Result<Self, NodeError> {
        exit.map(|exit| exit.get()).transpose().map(Self)
    }

    fn check_stored(exit: &Blob) -> Result<(), Error> {
        check_exit::<Exit>(exit)
    }
}

#[diagnostic::on_unimplemented(
    message = "the test of an `if` must return `bool`, but this returns `{Self}`",
    label = "must return `bool`",
    note = "to branch on a `{Self}`, write `match router {{ .. }}`"
)]
pub trait IfCondition {
    fn holds(self) -> bool;
}

#[diagnostic::do_not_recommend]
impl IfCondition for bool {
    #[inline]
    fn holds(self) -> bool {
        self
    }
}
