//! Typed names for the subgraphs of a graph, and for the nodes inside them.

use std::{fmt, marker::PhantomData};

use super::{Graph, NodeName};
use crate::storage::record::Name;

/// The node of the graph `G` that holds a `T`. `graph!` makes a constant for each `name: Type`, as
/// in `Supervisor::RESEARCH`. It is how you point at a subgraph to set breakpoints in it, inspect
/// it or read its events.
///
/// | To | Write |
/// |---|---|
/// | pause inside the subgraph | `interrupt_before(Parent::CHILD.inside(ChildNode::Step))` |
/// | look inside a paused subgraph | `snapshot.subgraphs(Parent::CHILD)?` |
/// | read its events | `event.of(Parent::CHILD)`, on an `Event::Subgraph` |
///
/// ```
/// use stategraph::prelude::*;
///
/// fn send(_: &MessagesState) {}
///
/// graph! {
///     Post<MessagesState> {
///         nodes { send }
///         START -> send -> END;
///     }
/// }
///
/// graph! {
///     Office<MessagesState> {
///         nodes { post: Post }
///         START -> post -> END;
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let app = Office::new(Post::new()).with_checkpointer(Memory::new());
/// let before_send = Office::POST.inside(PostNode::Send);
/// let run = app.thread("a").invoke(MessagesState::update()).interrupt_before(before_send);
/// let pause = run.await?.paused().unwrap();
/// assert_eq!(pause.subgraphs(Office::POST)?[0].next(), [PostNode::Send]);
/// # Ok(()) }
/// ```
pub struct Slot<G, T> {
    pub(crate) name: &'static str,
    types: PhantomData<fn() -> (G, T)>,
}

impl<G, T> Slot<G, T> {
    #[doc(hidden)]
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            types: PhantomData,
        }
    }
}

impl<G, T: Graph> Slot<G, T> {
    /// Nodes inside this subgraph, as breakpoints of its parent.
    pub fn inside<Kind>(self, nodes: impl IntoBreakpoints<T, Kind>) -> Breakpoints<G> {
        let mut paths = nodes.into_breakpoints().paths;
        for path in &mut paths {
            path.insert(0, self.name);
        }
        Breakpoints {
            paths,
            graph: PhantomData,
        }
    }
}

impl<G, T> Clone for Slot<G, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<G, T> Copy for Slot<G, T> {}

impl<G, T> fmt::Debug for Slot<G, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Slot").field(&self.name).finish()
    }
}

/// Nodes of the graph `G` or of its subgraphs, from [`Slot::inside`].
#[must_use]
pub struct Breakpoints<G> {
    pub(crate) paths: Vec<Vec<&'static str>>,
    graph: PhantomData<fn() -> G>,
}

impl<G> Breakpoints<G> {
    pub(crate) fn add_to(self, breakpoints: &mut Vec<Vec<Name>>) {
        for path in self.paths {
            breakpoints.push(path.into_iter().map(Name::from).collect());
        }
    }
}

impl<G> Clone for Breakpoints<G> {
    fn clone(&self) -> Self {
        Self {
            paths: self.paths.clone(),
            graph: PhantomData,
        }
    }
}

impl<G> fmt::Debug for Breakpoints<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.paths.iter().map(|path| path.join("/")))
            .finish()
    }
}

/// A node of `G`, the result of [`Slot::inside`], or a list of either. `Kind` is inferred. Only
/// this crate implements the trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a node of the graph `{G}`",
    label = "not a node of this graph",
    note = "use this graph's own node enum; for a node of its subgraph `child`, write \
            `{G}::CHILD.inside(..)`"
)]
pub trait IntoBreakpoints<G, Kind> {
    #[doc(hidden)]
    fn into_breakpoints(self) -> Breakpoints<G>;
}

pub struct OwnNode;
pub struct Nested;
pub struct Several<Kind>(Kind);

#[diagnostic::do_not_recommend]
impl<G: Graph<Node = N>, N: NodeName> IntoBreakpoints<G, OwnNode> for N {
    fn into_breakpoints(self) -> Breakpoints<G> {
        Breakpoints {
            paths: vec![vec![self.name()]],
            graph: PhantomData,
        }
    }
}

#[diagnostic::do_not_recommend]
impl<G> IntoBreakpoints<G, Nested> for Breakpoints<G> {
    fn into_breakpoints(self) -> Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<G, I: IntoIterator<Item: IntoBreakpoints<G, Kind>>, Kind> IntoBreakpoints<G, Several<Kind>>
    for I
{
    fn into_breakpoints(self) -> Breakpoints<G> {
        let paths = self
            .into_iter()
            .flat_map(|nodes| nodes.into_breakpoints().paths)
            .collect();
        Breakpoints {
            paths,
            graph: PhantomData,
        }
    }
}
