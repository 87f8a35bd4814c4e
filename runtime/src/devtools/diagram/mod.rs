//! Pictures of a graph. A graph's wiring is turned into one [`Figure`], which each format then
//! writes in its own syntax.

mod dot;
mod fields;
mod figure;
mod label;
mod mermaid;
#[cfg(feature = "svg")]
mod svg;

use std::fmt;

use self::figure::Figure;
use crate::{engine::graph::wiring::Wiring, limits::MAX_NESTING};

/// A picture of a graph's wiring, from [`Runnable::diagram`](crate::Runnable::diagram).
///
/// ```
/// use stategraph::prelude::*;
///
/// fn reply(_: &MessagesState) {}
///
/// fn is_empty(chat: &MessagesState) -> bool {
///     chat.messages.is_empty()
/// }
///
/// graph! {
///     Chat<MessagesState> {
///         nodes { reply }
///         START -> if is_empty { END } else { reply };
///         reply -> END;
///     }
/// }
///
/// assert!(Chat::diagram().to_mermaid().starts_with("flowchart TD"));
/// assert!(Chat::diagram().to_dot().contains("is_empty"));
/// ```
///
/// Arms that lead to the same node share one arrow, whose label joins their patterns with "or". A
/// worker node is a stack of boxes, or a slanted box in Mermaid, and the arrow to it says `send` or
/// `each`. Names and patterns are escaped for each format, so they are only ever text.
///
/// A graph that a node calls with `invoke_within`, or that runs as a tool, is no part of the
/// declaration and is not drawn.
///
/// Subgraphs are opened until the diagram has 200 shapes and arrows together
/// ([`MAX_OPEN_DIAGRAM_PARTS`](crate::limits::MAX_OPEN_DIAGRAM_PARTS)), and the rest are drawn
/// closed. Mermaid and DOT have no other limit. `to_svg` refuses a graph with more than 500,
/// because the time for its layout grows faster than the graph.
#[derive(Clone)]
#[must_use]
pub struct Diagram {
    wiring: &'static Wiring,
    depth: usize,
    shows_fields: bool,
}

impl Diagram {
    pub(crate) fn of(wiring: &'static Wiring) -> Self {
        Self {
            wiring,
            depth: MAX_NESTING,
            shows_fields: false,
        }
    }

    /// Shows the inside of subgraphs only this many levels down. At 0 each is one box. By default
    /// all are open, as far as the diagram's size allows.
    pub fn subgraph_depth(self, levels: usize) -> Self {
        Self {
            depth: levels,
            ..self
        }
    }

    /// Also shows what each [`#[node]`](macro@crate::node) and each subgraph reads and sets. A
    /// field that a node need not set has a `?`.
    pub fn with_fields(self) -> Self {
        Self {
            shows_fields: true,
            ..self
        }
    }

    /// A Mermaid flowchart, which GitHub and many editors draw inside a `mermaid` code block.
    pub fn to_mermaid(&self) -> String {
        mermaid::write(&self.figure())
    }

    /// The input of Graphviz's `dot`.
    pub fn to_dot(&self) -> String {
        dot::write(&self.figure())
    }

    /// An image that needs no other file, and follows its viewer's light or dark theme.
    ///
    /// # Errors
    /// [`ErrorKind::DiagramLimit`](crate::ErrorKind::DiagramLimit) if the graph itself has more
    /// than [`MAX_DIAGRAM_PARTS`](crate::limits::MAX_DIAGRAM_PARTS) shapes and arrows.
    #[cfg(feature = "svg")]
    pub fn to_svg(&self) -> Result<String, crate::Error> {
        self.svg_with(&format!("<style>\n{}</style>\n", svg::STYLE))
    }

    /// `style` is the markup that styles it, or nothing for a page that has `svg/style.css`.
    #[cfg(feature = "svg")]
    pub(crate) fn svg_with(&self, style: &str) -> Result<String, crate::Error> {
        svg::write(&self.figure(), style)
    }

    fn figure(&self) -> Figure {
        Figure::of(self.wiring, self.depth, self.shows_fields)
    }
}

impl fmt::Debug for Diagram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Diagram")
            .field("graph", &self.wiring.topology.name)
            .finish_non_exhaustive()
    }
}
