//! A node that a `match` follows may return its route alone, without an update.
//!
//! Any type can be a route, so no bound tells that from an output. Method lookup can: each probe
//! here takes its own method where that applies, and otherwise the one that it dereferences to. A
//! constant may not dereference, so there the lookups stand in a closure that is never called.

use std::{
    future::{Ready, ready},
    marker::PhantomData,
    ops::Deref,
};

use super::{
    access::Access,
    failure::NodeFailure,
    function::Function,
    result::{Fallible, NodeResult, Unwrapped, Updater, returns_update},
};
use crate::{
    error::NodeError,
    state::{
        GraphState,
        output::{NodeOutput, Returned},
    },
};

/// Looks at `T`, a part of what a node of a graph over `S` returns. `Stage` says which method is
/// next, and `Found` what is known so far.
pub struct Probe<S, T, Stage, Found>(PhantomData<(S, T, Stage, Found)>);

pub struct IsFuture;
pub struct NoFuture;
pub struct IsResult;
pub struct NoResult;
pub struct IsPair;
pub struct IsOutput;
pub struct NoOutput;

macro_rules! falls_back {
    ($($stage:ty => $next:ty,)*) => {$(
        impl<S, T, Found> Deref for Probe<S, T, $stage, Found> {
            type Target = Probe<S, T, $next, Found>;

            fn deref(&self) -> &Self::Target {
                &Probe(PhantomData)
            }
        }
    )*};
}

falls_back! {
    IsFuture => NoFuture,
    IsResult => NoResult,
    IsOutput => IsPair,
    IsPair => NoOutput,
}

impl<S, T: Future> Probe<S, T, IsFuture, ()> {
    pub fn awaited(&self) -> Probe<S, T::Output, IsResult, IsFuture> {
        Probe(PhantomData)
    }
}

impl<S, T> Probe<S, T, NoFuture, ()> {
    pub fn awaited(&self) -> Probe<S, T, IsResult, NoFuture> {
        Probe(PhantomData)
    }
}

impl<S, T, E, Timing> Probe<S, Result<T, E>, IsResult, Timing> {
    pub fn unwrapped(&self) -> Probe<S, T, IsOutput, (Timing, Fallible)> {
        Probe(PhantomData)
    }
}

impl<S, T, Timing> Probe<S, T, NoResult, Timing> {
    pub fn unwrapped(&self) -> Probe<S, T, IsOutput, (Timing, Unwrapped)> {
        Probe(PhantomData)
    }
}

impl<S: GraphState, T: NodeOutput<S>, Found> Probe<S, T, IsOutput, Found> {
    pub fn kind(&self) -> WithUpdate<T> {
        WithUpdate(PhantomData)
    }
}

/// Any other pair is taken for a mistaken output, so that a wrong update is never dropped as a part
/// of a route.
impl<S, U, Route, Found> Probe<S, (U, Route), IsPair, Found> {
    pub fn kind(&self) -> WithUpdate<()> {
        WithUpdate(PhantomData)
    }
}

impl<S, T, Found> Probe<S, T, NoOutput, Found> {
    pub fn kind(&self) -> OnlyRoute<Found> {
        OnlyRoute(PhantomData)
    }
}

/// The function returns the output `O`.
pub struct WithUpdate<O>(PhantomData<O>);

/// The function returns only a route. `Found` is its timing and whether it can fail.
pub struct OnlyRoute<Found>(PhantomData<Found>);

/// A [`WithUpdate`] or an [`OnlyRoute`].
pub trait ResultKind<S> {
    const ACCESS: Access;
}

impl<S: GraphState, O: NodeOutput<S>> ResultKind<S> for WithUpdate<O> {
    const ACCESS: Access = Access::of::<S, O>();
}

impl<S, Found> ResultKind<S> for OnlyRoute<Found> {
    const ACCESS: Access = Access::NONE;
}

impl<F, S, C, Needed, V, R> Function<'_, F, S, C, Needed, V, R> {
    #[inline]
    pub fn probe(&self) -> Probe<S, R, IsFuture, ()> {
        Probe(PhantomData)
    }

    pub const fn access_by<Kind: ResultKind<S>>(
        &self,
        _probing: fn(Probe<S, R, IsFuture, ()>) -> Kind,
    ) -> Access {
        Kind::ACCESS
    }
}

impl<O> WithUpdate<O> {
    /// [`returns_update`].
    #[inline]
    #[allow(clippy::type_complexity)]
    pub fn updater<'a, F, S, C, Needed, V, R, How, Fut, T, U, Route, E>(
        self,
        function: Function<'a, F, S, C, Needed, V, R>,
    ) -> Updater<Function<'a, F, S, C, Needed, V, R>, R, Fut, T, (U, Route)>
    where
        R: NodeResult<S, How, Future = Fut, Update = U, Route = Route, Error = E>,
        Fut: Future<Output = T>,
        E: NodeFailure,
    {
        returns_update(PhantomData::<S>, function)
    }
}

impl<Timing, Wrapping> OnlyRoute<(Timing, Wrapping)> {
    /// Has the function return an empty update beside its route.
    #[inline]
    #[allow(clippy::type_complexity)]
    pub fn updater<'a, F, S, C, Needed, V, R, Fut, T, Route, E>(
        self,
        function: Function<'a, F, S, C, Needed, V, R>,
    ) -> Updater<Function<'a, F, S, C, Needed, V, R>, R, Fut, T, (S::Update, Returned<Route>)>
    where
        S: GraphState,
        Timing: Starts<R, Future = Fut>,
        Fut: Future<Output = T>,
        Wrapping: Unwraps<T, Value = Route, Error = E>,
        E: NodeFailure,
    {
        Updater {
            function,
            start: Timing::start,
            finish: |output| {
                let route = Wrapping::unwrap(output).map_err(E::into_error)?;
                Ok((S::update(), Returned(route)))
            },
            access: Access::NONE,
        }
    }
}

/// Makes a future of `R`.
pub trait Starts<R> {
    type Future;

    fn start(result: R) -> Self::Future;
}

impl<R> Starts<R> for IsFuture {
    type Future = R;

    fn start(result: R) -> R {
        result
    }
}

impl<R> Starts<R> for NoFuture {
    type Future = Ready<R>;

    fn start(result: R) -> Ready<R> {
        ready(result)
    }
}

/// Makes a `Result` of `T`.
pub trait Unwraps<T> {
    type Value;
    type Error;

    fn unwrap(output: T) -> Result<Self::Value, Self::Error>;
}

impl<T, E> Unwraps<Result<T, E>> for Fallible {
    type Value = T;
    type Error = E;

    fn unwrap(output: Result<T, E>) -> Result<T, E> {
        output
    }
}

impl<T> Unwraps<T> for Unwrapped {
    type Value = T;
    type Error = NodeError;

    fn unwrap(output: T) -> Result<T, NodeError> {
        Ok(output)
    }
}
