//! Compile errors with advice for the mistakes that newcomers are likely to make.
//!
//! rustc lets us word the error for an unmet trait bound, but not the one for a missing method. So
//! a method that a type lacks on purpose exists here, hidden, with a bound that is never met.

use std::ops::Deref;

use super::{App, Outcome, Run};
use crate::engine::{ctx::Ctx, graph::Graph};

/// Never implemented. It lets a call that needs a checkpointer fail with advice, where a missing
/// method would not.
#[diagnostic::on_unimplemented(
    message = "threads and breakpoints need a checkpointer, and this graph has none",
    label = "needs a checkpointer",
    note = "make an app first, as in `let app = graph.with_checkpointer(Memory::new());`, and \
            call `app.thread(id)`"
)]
pub trait HasCheckpointer {
    /// Gives the hidden methods a body of any type.
    fn absurd(&self) -> !;
}

/// Declares the methods of an app that a newcomer will try on something without a checkpointer.
/// `Thread` and `HasCheckpointer` must be in scope where this is used.
macro_rules! needs_checkpointer {
    ($vis:vis $graph:ty) => {
        #[doc(hidden)]
        $vis fn thread(&self, _id: impl AsRef<str>) -> Thread<$graph>
        where
            Self: HasCheckpointer,
        {
            self.absurd()
        }

        needs_checkpointer!(@breakpoint $vis fn with_interrupt_before);
        needs_checkpointer!(@breakpoint $vis fn with_interrupt_after);
    };
    (@breakpoint $vis:vis fn $method:ident) => {
        #[doc(hidden)]
        $vis fn $method<Nodes>(self, _nodes: Nodes) -> Self
        where
            Self: HasCheckpointer,
        {
            self.absurd()
        }
    };
}

pub(super) use needs_checkpointer;

impl<G: Graph, X> Run<G, X> {
    needs_checkpointer!(@breakpoint pub fn interrupt_before);
    needs_checkpointer!(@breakpoint pub fn interrupt_after);
}

/// Never implemented, like [`HasCheckpointer`].
#[diagnostic::on_unimplemented(
    message = "a graph with a checkpointer runs on a thread",
    label = "needs a thread",
    note = "name the thread first, as in `app.thread(id).invoke(input)`"
)]
pub trait RunsWithoutThread {
    /// Gives the hidden methods a body of any type.
    fn absurd(&self) -> !;
}

impl<G: Graph, X> App<G, X> {
    #[doc(hidden)]
    pub fn invoke<I>(&self, _input: I) -> super::ThreadRun<G, X>
    where
        Self: RunsWithoutThread,
    {
        self.absurd()
    }

    #[doc(hidden)]
    pub fn call<I>(&self, _inputs: I) -> super::ThreadRun<G, X>
    where
        Self: RunsWithoutThread,
    {
        self.absurd()
    }
}

/// What an [`Outcome`] dereferences to. rustc lists its field when a program reads a field of the
/// state from the outcome, so the field's name is the advice.
pub struct NotTheState {
    pub call_done_first_to_get_the_state: (),
}

#[doc(hidden)]
impl<G: Graph, T> Deref for Outcome<G, T> {
    type Target = NotTheState;

    fn deref(&self) -> &NotTheState {
        &NotTheState {
            call_done_first_to_get_the_state: (),
        }
    }
}

/// Says that two contexts are one type, and what to do if they are not.
#[diagnostic::on_unimplemented(
    message = "this graph's context is `{Needed}`, and the `Ctx` holds `{Self}`",
    label = "needs a `&Ctx<{Needed}>`",
    note = "for a graph without a context, pass `&ctx.without_context()`",
    note = "for one whose context is a part of yours, implement `Provides<{Needed}>` and pass \
            `&ctx.part()`"
)]
pub trait IsContext<Needed>: Sized {
    fn same(ctx: &Ctx<Self>) -> &Ctx<Needed>;
}

#[diagnostic::do_not_recommend]
impl<C> IsContext<C> for C {
    fn same(ctx: &Ctx<C>) -> &Ctx<C> {
        ctx
    }
}
