//! What `#[tool]` asks rustc about a type, because an alias may hide it from the macro.
//!
//! Path lookup takes an inherent constant of [`Probe`] if one fits the type, and otherwise that of
//! [`Ordinary`].

use std::marker::PhantomData;

use super::{ToolOutput, ToolRuntime};
use crate::{engine::ctx::Ctx, message::HasMessages};

/// Stands for a function's return type `T`. The macro spells it out, because lifetimes that the
/// user left out of `T` are then `'static`.
type Returning<T> = fn(&'static ()) -> T;

/// Its constants describe `T`, which is the type of an argument or a `Returning`.
pub struct Probe<T>(PhantomData<T>);

/// The constants of a [`Probe`] for a type that means nothing special to a tool.
pub trait Ordinary {
    /// Whether the return type is that of a tool for one state.
    const NAMES_STATE: bool = false;
    /// The compile error for an argument that the model cannot supply.
    const REFUSAL: Option<&'static str> = None;
}

impl<T> Ordinary for Probe<T> {}

impl<S: HasMessages> Probe<Returning<ToolOutput<S>>> {
    pub const NAMES_STATE: bool = true;
}

impl<S: HasMessages, E> Probe<Returning<Result<ToolOutput<S>, E>>> {
    pub const NAMES_STATE: bool = true;
}

impl<S, C> Probe<ToolRuntime<S, C>> {
    pub const REFUSAL: Option<&'static str> = Some(
        "`#[tool]` cannot see a `ToolRuntime` through an alias; write `ToolRuntime<State, \
         Context>` here",
    );
}

impl<C> Probe<Ctx<C>> {
    pub const REFUSAL: Option<&'static str> = Some(
        "a tool reaches its `Ctx` through a `ToolRuntime`; write `ToolRuntime<State, Context>` \
         here",
    );
}

/// The state that a return type names, or else `Any`.
pub trait StateOr<Any, const NAMES_STATE: bool> {
    type State: HasMessages;
}

impl<T, Any: HasMessages> StateOr<Any, false> for T {
    type State = Any;
}

impl<S: HasMessages, Any> StateOr<Any, true> for Returning<ToolOutput<S>> {
    type State = S;
}

impl<S: HasMessages, E, Any> StateOr<Any, true> for Returning<Result<ToolOutput<S>, E>> {
    type State = S;
}
