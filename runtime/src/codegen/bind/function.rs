//! A user's function whose arguments have been resolved.

use std::marker::PhantomData;

use super::{
    arguments::{
        CtxArgument, HandlerFunction, NodeFunction, RouterFunction, StateArgument, WorkerFunction,
    },
    context::{Lend, LendsContext, Lent, OnceInferred},
};
use crate::engine::ctx::Ctx;

/// Checks a user's function or value against what a graph offers: the state `S` and the context
/// `C`.
pub struct Resolver<S, C, Header>(PhantomData<(S, C, Header)>);

/// The function `F`, with adapters that call it with the same three arguments whichever it takes.
pub struct Function<'a, F, S, C, Needed, V, R> {
    pub(super) function: F,
    pub(super) call: fn(F, &'a S, V, &'a Ctx<Needed>) -> R,
    pub(super) lend: Lend<C, Needed>,
}

impl<'a, F, S, C, Needed, V, R> Function<'a, F, S, C, Needed, V, R> {
    #[inline]
    pub fn lend<'c>(&self, ctx: &'c Ctx<C>) -> Lent<'c, Needed> {
        (self.lend)(ctx)
    }

    #[inline]
    pub fn call(self, state: &'a S, value: V, ctx: &'a Ctx<Needed>) -> R {
        (self.call)(self.function, state, value, ctx)
    }
}

/// The body of the four resolvers below, in terms of their type parameters.
macro_rules! bound_function {
    ($function:ident $(, $restore_value:expr)?) => {
        Function {
            function: $function,
            call: |function: F, state, value, ctx| {
                let state = StateArg::pass(state);
                let ctx = StateArg::restore::<CtxArg>(Last::pass(ctx));
                $(let value = $restore_value(value);)?
                StateArg::accept::<R>(function.call(state, value, ctx))
            },
            lend: C::lend,
        }
    };
}

// The signatures of the four resolvers are written out, because rustc quotes the bound that failed.
// Their bounds are checked in order, and each stays quiet if one before it failed:
//
// 1. `F` has an argument list of its role. That gives `StateArg`, `V`, `CtxArg` and `R`.
// 2. `StateArg` fits the state. Only then are `Last` and `Out` known, as `CtxArg` and `R` again.
// 3. `Last` is a `&Ctx<Needed>` or absent. Only then is `Head` known, as `Header` again.
// 4. The graph's context supplies `Needed`.
impl<S, C, Header> Resolver<S, C, Header> {
    pub const NEW: Self = Self(PhantomData);

    pub const fn state(&self) -> PhantomData<S> {
        PhantomData
    }

    #[inline]
    pub const fn node<'a, F, StateArg, V, CtxArg, Last, R, Out, Which, Needed, Head, How>(
        &self,
        function: F,
    ) -> Function<'a, F, S, C, Needed, V, Out>
    where
        F: NodeFunction<StateArg, V, CtxArg, R, Which>,
        StateArg: StateArgument<'a, S, Accepted<CtxArg> = Last, Accepted<R> = Out>,
        Last: CtxArgument<'a, C, Needed, How> + OnceInferred<Header, Is = Head>,
        C: LendsContext<Needed, Head, How>,
    {
        bound_function!(function)
    }

    #[inline]
    pub const fn router<'a, F, StateArg, V, CtxArg, Last, R, Out, Which, Needed, Head, How>(
        &self,
        function: F,
    ) -> Function<'a, F, S, C, Needed, V, Out>
    where
        F: RouterFunction<StateArg, V, CtxArg, R, Which>,
        StateArg: StateArgument<'a, S, Accepted<CtxArg> = Last, Accepted<R> = Out>,
        Last: CtxArgument<'a, C, Needed, How> + OnceInferred<Header, Is = Head>,
        C: LendsContext<Needed, Head, How>,
    {
        bound_function!(function)
    }

    /// `Sent` is `V` again, once `StateArg` fits. So arguments in the wrong order are not also
    /// refused as a payload.
    #[inline]
    pub const fn worker<'a, F, StateArg, V, Sent, CtxArg, Last, R, Out, Which, Needed, Head, How>(
        &self,
        function: F,
    ) -> Function<'a, F, S, C, Needed, Sent, Out>
    where
        F: WorkerFunction<StateArg, V, CtxArg, R, Which>,
        StateArg:
            StateArgument<'a, S, Accepted<CtxArg> = Last, Accepted<R> = Out, Accepted<V> = Sent>,
        Last: CtxArgument<'a, C, Needed, How> + OnceInferred<Header, Is = Head>,
        C: LendsContext<Needed, Head, How>,
    {
        bound_function!(function, StateArg::restore::<V>)
    }

    #[inline]
    pub const fn handler<'a, F, StateArg, V, CtxArg, Last, R, Out, Which, Needed, Head, How>(
        &self,
        function: F,
    ) -> Function<'a, F, S, C, Needed, V, Out>
    where
        F: HandlerFunction<StateArg, V, CtxArg, R, Which>,
        StateArg: StateArgument<'a, S, Accepted<CtxArg> = Last, Accepted<R> = Out>,
        Last: CtxArgument<'a, C, Needed, How> + OnceInferred<Header, Is = Head>,
        C: LendsContext<Needed, Head, How>,
    {
        bound_function!(function)
    }
}
