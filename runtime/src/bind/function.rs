//! A user's function whose arguments have been resolved.

use std::marker::PhantomData;

use super::{
    arguments::{
        Absent, CtxArgument, HandlerFunction, NodeFunction, RouterFunction, StateArgument, WorkerFunction,
    },
    context::{Lend, Lent, Supplies},
};
use crate::{ctx::Ctx, error::NodeError};

/// What a graph offers its functions: the state `S` and the context `C`.
pub struct Scope<S, C, Header>(PhantomData<(S, C, Header)>);

/// `F`, callable with a state `S`, a value `V` and the part `D` of the context `C`.
pub struct Function<'a, F, S, C, D, V, R> {
    pub(super) function: F,
    pub(super) call: fn(F, &'a S, V, &'a Ctx<D>) -> R,
    pub(super) lend: Lend<C, D>,
}

impl<'a, F, S, C, D, V, R> Function<'a, F, S, C, D, V, R> {
    #[inline]
    pub fn lend<'c>(&self, ctx: &'c Ctx<C>) -> Lent<'c, D> {
        (self.lend)(ctx)
    }

    #[inline]
    pub fn call(self, state: &'a S, value: V, ctx: &'a Ctx<D>) -> R {
        (self.call)(self.function, state, value, ctx)
    }
}

// The four resolvers are written out, because rustc quotes the bound that failed.
impl<S, C, Header> Scope<S, C, Header> {
    pub const NEW: Self = Self(PhantomData);

    pub const fn state(&self) -> PhantomData<S> {
        PhantomData
    }

    #[inline]
    pub const fn node<'a, F, A, B, R, N, D, How>(&self, function: F) -> Function<'a, F, S, C, D, Absent, R>
    where
        F: NodeFunction<A, Absent, B, R, N>,
        A: StateArgument<'a, S>,
        B: CtxArgument<'a, C, D, How>,
        C: Supplies<D, Header, How>,
    {
        Function { function, call: |f, state, value, ctx| f.call(A::pass(state), value, B::pass(ctx)), lend: C::lend }
    }

    #[inline]
    pub const fn router<'a, F, A, B, R, N, D, How>(&self, function: F) -> Function<'a, F, S, C, D, Absent, R>
    where
        F: RouterFunction<A, Absent, B, R, N>,
        A: StateArgument<'a, S>,
        B: CtxArgument<'a, C, D, How>,
        C: Supplies<D, Header, How>,
    {
        Function { function, call: |f, state, value, ctx| f.call(A::pass(state), value, B::pass(ctx)), lend: C::lend }
    }

    #[inline]
    pub const fn worker<'a, F, A, P, B, R, N, D, How>(&self, function: F) -> Function<'a, F, S, C, D, P, R>
    where
        F: WorkerFunction<A, P, B, R, N>,
        A: StateArgument<'a, S>,
        B: CtxArgument<'a, C, D, How>,
        C: Supplies<D, Header, How>,
    {
        Function { function, call: |f, state, value, ctx| f.call(A::pass(state), value, B::pass(ctx)), lend: C::lend }
    }

    #[inline]
    pub const fn handler<'a, F, A, B, R, N, D, How>(&self, function: F) -> Function<'a, F, S, C, D, NodeError, R>
    where
        F: HandlerFunction<A, NodeError, B, R, N>,
        A: StateArgument<'a, S>,
        B: CtxArgument<'a, C, D, How>,
        C: Supplies<D, Header, How>,
    {
        Function { function, call: |f, state, value, ctx| f.call(A::pass(state), value, B::pass(ctx)), lend: C::lend }
    }
}
