//! The argument lists that a graph's functions may have.
//!
//! Each list is a selection from three arguments: the state, a value and the context. `StateArg`,
//! `V` and `CtxArg` are the types with which a function takes them, or [`Absent`].

use serde::Serialize;

use super::context::Whole;
use crate::{engine::ctx::Ctx, error::NodeError};

/// Stands for an argument that a function does not take.
pub struct Absent;

/// The type with which a function takes the state: `&S`, or [`Absent`].
#[diagnostic::on_unimplemented(
    message = "this function takes `{Self}`, but it is given `&{S}`",
    label = "its first argument must be `&{S}`",
    note = "nodes and routers borrow the state of their graph, as in `fn name(state: &{S})`; a \
            `&Ctx` comes last",
    note = "a function whose arguments are fields is marked `#[node({S} -> field)]`",
    note = "a function that takes a payload is a worker, which no plain edge can reach: send to \
            it, as in `name(payload)` or `name(each payloads)`"
)]
pub trait StateArgument<'a, S> {
    /// `R` again. It stays unknown for a function over another state, whose last argument and
    /// result are then not refused as well.
    type Accepted<R>;

    fn pass(state: &'a S) -> Self;
    fn accept<R>(result: R) -> Self::Accepted<R>;
    fn restore<R>(accepted: Self::Accepted<R>) -> R;
}

#[diagnostic::do_not_recommend]
impl<'a, S> StateArgument<'a, S> for &'a S {
    type Accepted<R> = R;

    #[inline]
    fn pass(state: &'a S) -> Self {
        state
    }

    #[inline]
    fn accept<R>(result: R) -> R {
        result
    }

    #[inline]
    fn restore<R>(accepted: R) -> R {
        accepted
    }
}

#[diagnostic::do_not_recommend]
impl<'a, S> StateArgument<'a, S> for Absent {
    type Accepted<R> = R;

    #[inline]
    fn pass(_: &'a S) -> Self {
        Self
    }

    #[inline]
    fn accept<R>(result: R) -> R {
        result
    }

    #[inline]
    fn restore<R>(accepted: R) -> R {
        accepted
    }
}

/// The type with which a function takes the context: `&Ctx<Needed>`, or [`Absent`].
#[diagnostic::on_unimplemented(
    message = "this function takes `{Self}` where only a `&Ctx` can be given",
    label = "its last argument must be `&Ctx` or `&Ctx<Context>`",
    note = "to read the graph's context, take `ctx: &Ctx<Context>`",
    note = "a function that takes a payload is a worker, which no plain edge can reach: send to \
            it, as in `name(payload)` or `name(each payloads)`"
)]
pub trait CtxArgument<'a, C, Needed, How> {
    fn pass(ctx: &'a Ctx<Needed>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'a, C, Needed, How> CtxArgument<'a, C, Needed, How> for &'a Ctx<Needed> {
    #[inline]
    fn pass(ctx: &'a Ctx<Needed>) -> Self {
        ctx
    }
}

#[diagnostic::do_not_recommend]
impl<'a, C> CtxArgument<'a, C, C, Whole> for Absent {
    #[inline]
    fn pass(_: &'a Ctx<C>) -> Self {
        Self
    }
}

/// Tells the implementations of one trait apart.
pub struct Form<const N: u8>;

/// Declares a trait for functions with one of the listed argument lists. Each row is `number:
/// [generics] (the function's arguments) as (StateArg, V, CtxArg);`.
macro_rules! argument_lists {
    (
        #[$diagnostic:meta]
        $name:ident |$state:ident, $value:ident, $ctx:ident| {
            $(
                $form:literal: [$($generics:tt)*] ($($argument:ident: $type:ty),*)
                    as ($a:ty, $v:ty, $b:ty);
            )*
        }
    ) => {
        #[$diagnostic]
        pub trait $name<StateArg, V, CtxArg, R, Which> {
            fn call(self, state: StateArg, value: V, ctx: CtxArg) -> R;
        }

        $(
            #[diagnostic::do_not_recommend]
            impl<F: FnOnce($($type),*) -> R, R, $($generics)*>
                $name<$a, $v, $b, R, Form<$form>> for F
            {
                #[inline]
                #[allow(unused_variables)]
                fn call(self, $state: $a, $value: $v, $ctx: $b) -> R {
                    self($($argument),*)
                }
            }
        )*
    };
}

argument_lists! {
    #[diagnostic::on_unimplemented(
        message = "this is not a function with the arguments of a node",
        label = "must take `(&State)` or `(&State, &Ctx)`",
        note = "a node is `fn name(state: &State) -> StateUpdate`; it may be `async`, and may \
                also take `ctx: &Ctx`",
        note = "a node that is a value is declared with its type, as in `name: Type`, and \
                passed to `new`"
    )]
    NodeFunction |state, value, ctx| {
        0: [StateArg] (state: StateArg) as (StateArg, Absent, Absent);
        1: [StateArg, CtxArg] (state: StateArg, ctx: CtxArg) as (StateArg, Absent, CtxArg);
    }
}

argument_lists! {
    #[diagnostic::on_unimplemented(
        message = "this is not a function with the arguments of a router",
        label = "must take `(&State)` or `(&State, &Ctx)`",
        note = "a router is `fn name(state: &State) -> Route`, and may also take `ctx: &Ctx`"
    )]
    RouterFunction |state, value, ctx| {
        0: [StateArg] (state: StateArg) as (StateArg, Absent, Absent);
        1: [StateArg, CtxArg] (state: StateArg, ctx: CtxArg) as (StateArg, Absent, CtxArg);
    }
}

/// Tells `(payload, &Ctx)` from `(&State, payload)`, where `Serialize` marks the payload. Its other
/// bounds are checked in `payload`, which has the better message.
pub trait IsCtx {}

impl<Needed> IsCtx for &Ctx<Needed> {}

argument_lists! {
    #[diagnostic::on_unimplemented(
        message = "this node is sent payloads, but is not a function with the arguments of a \
                   worker",
        label = "must take `(Payload)` or `(&State, Payload)`, and then perhaps `&Ctx`",
        note = "a payload is an owned value that implements `Clone`, `Serialize` and `Deserialize`"
    )]
    WorkerFunction |state, value, ctx| {
        0: [V] (value: V) as (Absent, V, Absent);
        1: [V, CtxArg: IsCtx] (value: V, ctx: CtxArg) as (Absent, V, CtxArg);
        2: [StateArg, V: Serialize] (state: StateArg, value: V) as (StateArg, V, Absent);
        3: [StateArg, V, CtxArg] (state: StateArg, value: V, ctx: CtxArg) as (StateArg, V, CtxArg);
    }
}

argument_lists! {
    #[diagnostic::on_unimplemented(
        message = "this is not a function with the arguments of an error handler",
        label = "must take `(NodeError)` or `(&State, NodeError)`, and then perhaps `&Ctx`",
        note = "a handler is `fn name(state: &State, error: NodeError) -> StateUpdate`, and may \
                be `async`"
    )]
    HandlerFunction |state, value, ctx| {
        0: [] (value: NodeError) as (Absent, NodeError, Absent);
        1: [CtxArg] (value: NodeError, ctx: CtxArg) as (Absent, NodeError, CtxArg);
        2: [StateArg] (state: StateArg, value: NodeError) as (StateArg, NodeError, Absent);
        3: [StateArg, CtxArg] (state: StateArg, value: NodeError, ctx: CtxArg)
            as (StateArg, NodeError, CtxArg);
    }
}

argument_lists! {
    #[diagnostic::on_unimplemented(
        message = "this is not a function with the arguments of an `#[output]`",
        label = "must take `({StateArg})` or `({StateArg}, {V})`",
        note = "it is given the subgraph's last state, and if it likes the subgraph's writes"
    )]
    OutputFunction |state, value, ctx| {
        0: [StateArg, V] (state: StateArg) as (StateArg, V, Absent);
        1: [StateArg, V] (state: StateArg, value: V) as (StateArg, V, Absent);
    }
}
