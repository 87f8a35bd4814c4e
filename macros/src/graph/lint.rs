//! The checks that `#[allow(..)]` can turn off.
//!
//! All are errors. A graph that compiles must go on compiling, so a later lint that could refuse
//! one is a warning: the use of a `#[deprecated]` constant on the user's token, emitted beside the
//! errors.

use syn::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lint {
    ParallelWrites,
    EndlessLoop,
    UnevenBranches,
    UnfillableJoin,
    RouteAndEdges,
    UnsetFields,
}

impl Lint {
    /// The lints whose misspellings are errors. No other may join them, since that would refuse a
    /// lint of rustc's that is spelt nearly the same.
    pub const SUGGESTED: [Self; 5] = [
        Self::ParallelWrites,
        Self::EndlessLoop,
        Self::UnevenBranches,
        Self::UnfillableJoin,
        Self::RouteAndEdges,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ParallelWrites => "parallel_writes",
            Self::EndlessLoop => "endless_loop",
            Self::UnevenBranches => "uneven_branches",
            Self::UnfillableJoin => "unfillable_join",
            Self::RouteAndEdges => "route_and_edges",
            Self::UnsetFields => "unset_fields",
        }
    }
}

/// What the `#[allow(..)]`s of a graph or a node name.
#[derive(Default)]
pub struct Allowed {
    pub lints: Vec<Lint>,
    /// The lints that are not the macro's own, which are passed on to rustc.
    pub others: Vec<Path>,
}
