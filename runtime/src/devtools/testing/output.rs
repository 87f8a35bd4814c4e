//! What a fake returns.

use super::next::Next;
use crate::state::{
    GraphState,
    output::{NoRoute, NodeOutput, Returned},
};

/// What a fake returns in a graph with the state `S` and the node enum `N`: an update, a
/// [`writes!`](crate::writes) or `()`. If the real node returns its route, it is a pair of one of
/// those and an `N` or a [`Next`]. Only this crate implements the trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an output for a fake in a graph over `{S}`",
    label = "must return an update of `{S}`",
    note = "in place of a route, return the next node: `(update, {N}::..)` or \
            `(update, Next::end())`",
    note = "a fake that can fail or must wait is given to `node_with`"
)]
pub trait FakeOutput<S: GraphState, N> {
    #[doc(hidden)]
    fn into_parts(self) -> (S::Update, Option<Next<N>>);
}

#[diagnostic::do_not_recommend]
impl<S: GraphState, N, Output: NodeOutput<S, Route: Choice<N>>> FakeOutput<S, N> for Output {
    fn into_parts(self) -> (S::Update, Option<Next<N>>) {
        let (update, route) = self.split();
        (update, route.into_next())
    }
}

/// What stands where a real node's output has its route.
pub trait Choice<N> {
    fn into_next(self) -> Option<Next<N>>;
}

impl<N> Choice<N> for NoRoute {
    fn into_next(self) -> Option<Next<N>> {
        None
    }
}

impl<N, Route: Into<Next<N>>> Choice<N> for Returned<Route> {
    fn into_next(self) -> Option<Next<N>> {
        Some(self.0.into())
    }
}
