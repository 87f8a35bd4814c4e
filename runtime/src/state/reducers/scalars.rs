//! `add`, `min` and `max`.

use std::{cmp::Ordering, marker::PhantomData, ops::Deref, time::Duration};

use super::{Reducer, ReducerError, built_in};
use crate::{
    error::BoxError,
    state::{undo::ReducerCx, writes::Ops},
};

/// The types that `add` fits.
#[diagnostic::on_unimplemented(
    message = "the reducer `add` does not fit a field of type `{Self}`",
    label = "`add` sums integers, floats and `Duration`s",
    note = "for a list or a string write `#[reducer(append)]`; for anything else, name a function \
            of your own"
)]
pub trait Number: Copy + 'static {
    /// The sum, or `None` if it overflows. For floats, that is a sum of finite numbers that is not
    /// finite.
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

numbers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, Duration => |a, b| {
    a.checked_add(b)
});
numbers!(f32, f64 => |a, b| {
    Some(a + b).filter(|sum| sum.is_finite() || !a.is_finite() || !b.is_finite())
});

/// The reducer `add`.
#[inline]
pub fn add<T: Number>() -> Reducer<T, T> {
    built_in(|value, ops, cx| {
        ops.try_each(|op| {
            cx.replace(value, value.sum(op).ok_or(ReducerError::Overflow)?);
            Ok(())
        })
    })
}

/// The types that `min` and `max` fit.
#[diagnostic::on_unimplemented(
    message = "the reducers `min` and `max` do not fit a field of type `{Self}`",
    label = "they compare values",
    note = "implement or derive `PartialOrd` for the type, or name a function of your own"
)]
pub trait Ordered: 'static {
    /// Whether `self` replaces `held`, because it compares to it as `wanted`. NaN loses to every
    /// number, so the result does not depend on the order of the writes.
    fn beats(&self, held: &Self, wanted: Ordering) -> bool;
}

#[diagnostic::do_not_recommend]
impl<T: PartialOrd + 'static> Ordered for T {
    fn beats(&self, held: &Self, wanted: Ordering) -> bool {
        self.partial_cmp(held) == Some(wanted) || held.partial_cmp(held).is_none()
    }
}

/// Chooses the form of `min` or `max` for a field of type `T`, which may be an alias of an
/// `Option`. Method lookup takes this type's own methods for an `Option`, and otherwise those of
/// `NoOption`.
pub struct Extremes<T>(PhantomData<T>);

impl<T> Extremes<T> {
    /// The only value.
    pub const NEW: Self = Self(PhantomData);
}

/// What [`Extremes`] dereferences to.
pub struct NoOption;

impl<T> Deref for Extremes<T> {
    type Target = NoOption;

    fn deref(&self) -> &NoOption {
        &NoOption
    }
}

macro_rules! extremes {
    ($($name:ident, $optional:ident, $choose:ident: $wanted:ident;)*) => {$(
        /// The reducer of this name.
        #[inline]
        pub fn $name<T: Ordered>() -> Reducer<T, T> {
            built_in(|value, ops, cx| {
                keep_best(value, ops, cx, |new, held| new.beats(held, Ordering::$wanted))
            })
        }

        /// For an `Option`, where `None` means that nothing was written yet.
        #[inline]
        pub fn $optional<T: Ordered>() -> Reducer<Option<T>, Option<T>> {
            built_in(|value, ops, cx| {
                keep_best(value, ops, cx, |new, held| match (new, held) {
                    (Some(new), Some(held)) => new.beats(held, Ordering::$wanted),
                    (new, _) => new.is_some(),
                })
            })
        }

        // The bound is on the `Option`, because that is all that the derive can name.
        impl<T> Extremes<Option<T>> where Option<T>: Ordered {
            /// The reducer for which `None` means that nothing was written yet.
            #[inline]
            pub fn $choose<R>(&self, _plain: R) -> Reducer<Option<T>, Option<T>> {
                built_in(|value, ops, cx| {
                    keep_best(value, ops, cx, |new, held| {
                        new.is_some() && (held.is_none() || new.beats(held, Ordering::$wanted))
                    })
                })
            }
        }

        impl NoOption {
            /// The reducer that it is given.
            #[inline]
            pub fn $choose<R>(&self, plain: R) -> R {
                plain
            }
        }
    )*};
}

extremes! {
    min, min_optional, __choose_min: Less;
    max, max_optional, __choose_max: Greater;
}

fn keep_best<T: 'static>(
    value: &mut T,
    ops: Ops<T>,
    cx: &mut ReducerCx<'_, T>,
    beats: impl Fn(&T, &T) -> bool,
) -> Result<(), BoxError> {
    ops.each(|new| {
        if beats(&new, value) {
            cx.replace(value, new);
        }
    });
    Ok(())
}
