//! How generated code shows one field to a [`Visitor`].
//!
//! It calls these functions rather than the visitor, so that each mistake in a field breaks one
//! bound in one place.

use std::marker::PhantomData;

use super::{
    channel::{PlainChannel, ReducedChannel},
    field_codec::Codec,
    graph_state::{GraphState, Lens, Visitor},
    reducers::Reducer,
    writes::Writes,
};

/// Visits a field without a reducer, whose value is stored by the codec `V`.
#[inline]
pub fn plain<S, T, V>(visitor: &mut impl Visitor<S>, lens: Lens<S, T, Option<T>>)
where
    S: GraphState,
    T: Clone + 'static,
    V: Codec<T>,
{
    visitor.field(lens, PlainChannel::<T, V>(PhantomData));
}

/// Visits a field with a reducer. The codec `V` stores its value, and `O` its operations.
#[inline]
pub fn reduced<S, T, Op, V, O>(
    visitor: &mut impl Visitor<S>,
    lens: Lens<S, T, Writes<T, Op>>,
    reducer: Reducer<T, Op>,
) where
    S: GraphState,
    T: Clone + 'static,
    Op: 'static,
    V: Codec<T>,
    O: Codec<Op>,
{
    visitor.field(lens, ReducedChannel::<T, Op, V, O>(reducer, PhantomData));
}

/// The types that a state may hold.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be shared between threads, so it cannot be part of a graph's state",
    label = "needs `Send` and `Sync`",
    note = "write `Arc` for `Rc`, `Mutex` for `RefCell` or `Cell`, and `dyn Trait + Send + Sync` \
            for `dyn Trait`"
)]
pub trait ThreadSafe {}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync> ThreadSafe for T {}

/// Zero, but it compiles only if a state may hold a `T`.
pub const fn is_thread_safe<T: ThreadSafe>() -> usize {
    0
}

/// Zero, but it compiles only if `S` has the traits that are derived beside `GraphState`.
pub const fn is_clone_and_default<S: Clone + Default>() -> usize {
    0
}

/// A struct that is `Clone + Default`. `Check` is `()`, or an error if the derive has reported that
/// it is not. rustc takes a bound that mentions an error to hold.
pub trait Checked<Check>: Clone + Default {}

impl<S: Clone + Default> Checked<()> for S {}

// Nothing uses this impl. If there were only one, rustc would choose it for an error too, and
// report its bounds.
impl<S: Clone + Default> Checked<[(); 0]> for S {}
