//! What a `#[node]` function returns.

use std::{fmt, marker::PhantomData, ops::Deref};

use super::{
    GraphState,
    flow::Flow,
    output::{NoRoute, NodeOutput, Returned},
    write_set::WriteSet,
};

/// What a [`#[node]`](macro@crate::node) function gives its graph, or a unit test that calls it:
/// an update of `S`, and perhaps a route. It dereferences to the update.
///
/// `D` and `R` are filled in by the macro. `D` tells [`graph!`](crate::graph!) what the function
/// reads and sets.
///
/// ```
/// use stategraph::{node, prelude::*};
///
/// #[derive(GraphState, Clone, Default)]
/// struct Essay {
///     text: String,
///     words: Option<usize>,
/// }
///
/// #[node(Essay -> words => bool)]
/// fn count(text: &str) -> (usize, bool) {
///     let words = text.split(' ').count();
///     (words, words > 100)
/// }
///
/// let mut essay = Essay { text: "Tea is good".into(), words: None };
/// let produced = count(&essay)?;
/// assert!(!produced.route());
/// essay.apply(produced.into_update())?;
/// assert_eq!(essay.words, Some(3));
/// # Ok::<(), stategraph::Error>(())
/// ```
#[must_use = "an update changes nothing until a node returns it or it is applied"]
pub struct Produced<S: GraphState, D, R = NoRoute> {
    update: S::Update,
    route: R,
    declaration: PhantomData<fn() -> D>,
}

/// What a `#[node]` function reads and writes. It travels in the function's return type, because
/// `graph!` cannot look a function up.
pub trait Declaration {
    /// The fields without a reducer that it may write.
    const WRITES: WriteSet;
    /// All its reads and writes.
    const FLOW: Flow;
}

impl<S: GraphState, D, R> Produced<S, D, R> {
    #[inline]
    pub(crate) fn new(update: S::Update, route: R) -> Self {
        Self {
            update,
            route,
            declaration: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn into_route(self) -> R {
        self.route
    }

    /// The update, for [`GraphState::apply`] or for another node to return.
    pub fn into_update(self) -> S::Update {
        self.update
    }
}

impl<S: GraphState, D, Route> Produced<S, D, Returned<Route>> {
    /// The route that the function chose.
    pub fn route(&self) -> &Route {
        &self.route.0
    }

    /// The update and the route.
    pub fn into_parts(self) -> (S::Update, Route) {
        (self.update, self.route.0)
    }
}

impl<S: GraphState, D, R> Deref for Produced<S, D, R> {
    type Target = S::Update;

    fn deref(&self) -> &S::Update {
        &self.update
    }
}

/// Shows the update.
impl<S: GraphState<Update: fmt::Debug>, D, R> fmt::Debug for Produced<S, D, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.update.fmt(f)
    }
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<S: GraphState, D: Declaration, R: Send> NodeOutput<S> for Produced<S, D, R> {
    type Route = R;
    const WRITES: WriteSet = D::WRITES;
    const FLOW: Flow = D::FLOW;

    #[inline]
    fn split(self) -> (S::Update, R) {
        (self.update, self.route)
    }
}
