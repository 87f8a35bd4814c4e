//! The built-in reducers other than `add_messages`, and the wrapper for users' own.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    error::Error as StdError,
    fmt,
    hash::{BuildHasher, Hash},
    time::Duration,
};

use super::{
    undo::Applying,
    writes::{Ops, Writes},
};
use crate::{error::BoxError, guard::catch};

/// Why a built-in reducer refused a write.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReducerError {
    /// `add` left the range of the field's type.
    Overflow,
    /// `add_messages` was told to remove the message with this id, and has none.
    UnknownMessage(String),
}

impl fmt::Display for ReducerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overflow => f.write_str("the sum overflows; give the field a wider type"),
            Self::UnknownMessage(id) => {
                write!(f, "there is no message with the id {id:?} to remove; take ids from the current state")
            }
        }
    }
}

impl StdError for ReducerError {}

type Apply<T, Op> = fn(&mut T, Ops<Op>, &mut Applying<'_, T>) -> Result<(), BoxError>;

/// Folds operations into a field.
pub enum Reducer<T, Op> {
    BuiltIn { apply: Apply<T, Op>, prepare: fn(&mut Writes<T, Op>) },
    Custom(fn(&mut T, Op) -> Result<(), BoxError>),
}

impl<T: Clone + 'static, Op> Reducer<T, Op> {
    #[inline]
    pub(crate) fn prepare(&self, writes: &mut Writes<T, Op>) {
        if let Self::BuiltIn { prepare, .. } = self {
            prepare(writes);
        }
    }

    #[inline]
    pub(crate) fn apply(&self, value: &mut T, ops: Ops<Op>, cx: &mut Applying<'_, T>) -> Result<(), BoxError> {
        match self {
            Self::BuiltIn { apply, .. } => apply(value, ops, cx),
            Self::Custom(reduce) => {
                if cx.is_recording() {
                    let old = value.clone();
                    cx.on_undo(|value| *value = old);
                }
                catch("its reducer", || ops.try_each(|op| reduce(value, op)))?
            }
        }
    }
}

#[inline]
fn built_in<T, Op>(apply: Apply<T, Op>) -> Reducer<T, Op> {
    Reducer::BuiltIn { apply, prepare: |_| {} }
}

#[diagnostic::on_unimplemented(
    message = "the reducer `add` does not fit a field of type `{Self}`",
    label = "`add` sums integers, floats and `Duration`s",
    note = "for a list or a string write `#[reducer(append)]`; for anything else, name a function of your own"
)]
pub trait Number: Copy + 'static {
    fn sum(self, other: Self) -> Option<Self>;
}

macro_rules! numbers {
    ($($ty:ty),* => |$a:ident, $b:ident| $sum:expr) => {$(
        #[diagnostic::do_not_recommend]
        impl Number for $ty {
            #[inline]
            fn sum(self, $b: Self) -> Option<Self> {
                let $a = self;
                $sum
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, Duration => |a, b| a.checked_add(b));
numbers!(f32, f64 => |a, b| Some(a + b).filter(|sum| sum.is_finite() || !a.is_finite() || !b.is_finite()));

#[inline]
pub fn add<T: Number>() -> Reducer<T, T> {
    built_in(|value, ops, cx| {
        ops.try_each(|op| {
            cx.replace(value, value.sum(op).ok_or(ReducerError::Overflow)?);
            Ok(())
        })
    })
}

#[diagnostic::on_unimplemented(
    message = "the reducer `append` does not fit a field of type `{Self}`",
    label = "`append` extends a `Vec`, a `VecDeque` or a `String`",
    note = "numbers take `add`, maps `merge` and sets `union`; for anything else, name a function of your own"
)]
pub trait List: Sized + 'static {
    fn append_undoably(&mut self, more: Self, cx: &mut Applying<'_, Self>);
}

macro_rules! lists {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> List for $ty {
            fn append_undoably(&mut self, more: Self, cx: &mut Applying<'_, Self>) {
                let len = self.len();
                cx.on_undo(move |list| list.truncate(len));
                self.extend(lists!(@items more $($generics)*));
            }
        }
    )*};
    (@items $text:ident) => { [$text] };
    (@items $list:ident $($generics:tt)+) => { $list };
}

lists!([T: 'static] Vec<T>, [T: 'static] VecDeque<T>, [] String);

#[inline]
pub fn append<T: List>() -> Reducer<T, T> {
    built_in(|list, ops, cx| {
        ops.each(|more| list.append_undoably(more, cx));
        Ok(())
    })
}

#[diagnostic::on_unimplemented(
    message = "the reducer `merge` does not fit a field of type `{Self}`",
    label = "`merge` takes a `HashMap`, a `BTreeMap` or a `serde_json::Map`",
    note = "sets take `union` and lists `append`; for anything else, name a function of your own"
)]
pub trait Map: Sized + 'static {
    fn merge_undoably(&mut self, more: Self, cx: &mut Applying<'_, Self>);
}

macro_rules! maps {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Map for $ty {
            fn merge_undoably(&mut self, more: Self, cx: &mut Applying<'_, Self>) {
                if !cx.is_recording() {
                    return self.extend(more);
                }
                for (key, value) in more {
                    let old = self.insert(key.clone(), value);
                    cx.on_undo(move |map| drop(match old {
                        Some(old) => map.insert(key, old),
                        None => map.remove(&key),
                    }));
                }
            }
        }
    )*};
}

maps!(
    [K: Clone + Eq + Hash + 'static, V: 'static, H: BuildHasher + 'static] HashMap<K, V, H>,
    [K: Clone + Ord + 'static, V: 'static] BTreeMap<K, V>,
    [] serde_json::Map<String, serde_json::Value>
);

#[inline]
pub fn merge<T: Map>() -> Reducer<T, T> {
    built_in(|map, ops, cx| {
        ops.each(|more| map.merge_undoably(more, cx));
        Ok(())
    })
}

#[diagnostic::on_unimplemented(
    message = "the reducer `union` does not fit a field of type `{Self}`",
    label = "`union` takes a `HashSet` or a `BTreeSet`",
    note = "maps take `merge` and lists `append`; for anything else, name a function of your own"
)]
pub trait Set: Sized + 'static {
    fn unite_undoably(&mut self, more: Self, cx: &mut Applying<'_, Self>);
}

macro_rules! sets {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Set for $ty {
            fn unite_undoably(&mut self, more: Self, cx: &mut Applying<'_, Self>) {
                if !cx.is_recording() {
                    return self.extend(more);
                }
                for item in more {
                    if self.insert(item.clone()) {
                        cx.on_undo(move |set| _ = set.remove(&item));
                    }
                }
            }
        }
    )*};
}

sets!([T: Clone + Eq + Hash + 'static, H: BuildHasher + 'static] HashSet<T, H>, [T: Clone + Ord + 'static] BTreeSet<T>);

#[inline]
pub fn union<T: Set>() -> Reducer<T, T> {
    built_in(|set, ops, cx| {
        ops.each(|more| set.unite_undoably(more, cx));
        Ok(())
    })
}

#[diagnostic::on_unimplemented(
    message = "the reducers `min` and `max` do not fit a field of type `{Self}`",
    label = "they compare values",
    note = "implement or derive `PartialOrd` for the type, or name a function of your own"
)]
pub trait Ordered: 'static {
    /// NaN loses to every number, so the result does not depend on the order of the writes.
    fn beats(&self, held: &Self, wanted: std::cmp::Ordering) -> bool;
}

#[diagnostic::do_not_recommend]
impl<T: PartialOrd + 'static> Ordered for T {
    fn beats(&self, held: &Self, wanted: std::cmp::Ordering) -> bool {
        self.partial_cmp(held) == Some(wanted) || held.partial_cmp(held).is_none()
    }
}

macro_rules! extremes {
    ($($name:ident, $optional:ident: $wanted:ident;)*) => {$(
        #[inline]
        pub fn $name<T: Ordered>() -> Reducer<T, T> {
            built_in(|value, ops, cx| keep_best(value, ops, cx, |new, held| new.beats(held, std::cmp::Ordering::$wanted)))
        }

        /// For an `Option`, where `None` means that nothing was written yet.
        #[inline]
        pub fn $optional<T: Ordered>() -> Reducer<Option<T>, Option<T>> {
            built_in(|value, ops, cx| {
                keep_best(value, ops, cx, |new, held| match (new, held) {
                    (Some(new), Some(held)) => new.beats(held, std::cmp::Ordering::$wanted),
                    (new, _) => new.is_some(),
                })
            })
        }
    )*};
}

extremes! {
    min, min_optional: Less;
    max, max_optional: Greater;
}

fn keep_best<T: 'static>(
    value: &mut T,
    ops: Ops<T>,
    cx: &mut Applying<'_, T>,
    beats: impl Fn(&T, &T) -> bool,
) -> Result<(), BoxError> {
    ops.each(|new| {
        if beats(&new, value) {
            cx.replace(value, new);
        }
    });
    Ok(())
}

#[diagnostic::on_unimplemented(
    message = "this function cannot be the reducer of a field of type `{T}`",
    label = "expected `fn(&mut {T}, {Op})`",
    note = "a reducer changes the field in place and returns nothing or a `Result<(), E>`",
    note = "if it takes another type than the field's, say which: `#[reducer(function, update = Type)]`"
)]
pub trait ReducerFn<'a, T, Op, Signature> {
    fn reduce(self, value: &'a mut T, op: Op) -> Result<(), BoxError>;
}

// The argument types are matched by a trait of ours, or rustc would word a mismatch itself.
#[diagnostic::do_not_recommend]
impl<'a, F, T, Op, A, B, R> ReducerFn<'a, T, Op, fn(A, B) -> R> for F
where
    F: FnOnce(A, B) -> R,
    (A, B): ReducerArgs<'a, T, Op, A, B>,
    R: ReducerResult,
{
    #[inline]
    fn reduce(self, value: &'a mut T, op: Op) -> Result<(), BoxError> {
        let (value, op) = <(A, B)>::pass(value, op);
        self(value, op).into_result()
    }
}

pub trait ReducerArgs<'a, T, Op, A, B> {
    fn pass(value: &'a mut T, op: Op) -> (A, B);
}

impl<'a, T, Op> ReducerArgs<'a, T, Op, &'a mut T, Op> for (&'a mut T, Op) {
    fn pass(value: &'a mut T, op: Op) -> Self {
        (value, op)
    }
}

pub trait ReducerResult {
    fn into_result(self) -> Result<(), BoxError>;
}

impl ReducerResult for () {
    fn into_result(self) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<E: Into<BoxError>> ReducerResult for Result<(), E> {
    fn into_result(self) -> Result<(), BoxError> {
        self.map_err(Into::into)
    }
}

#[inline]
pub fn reduce_with<'a, T, Op, Signature, F>(function: F, value: &'a mut T, op: Op) -> Result<(), BoxError>
where
    F: ReducerFn<'a, T, Op, Signature>,
{
    function.reduce(value, op)
}
