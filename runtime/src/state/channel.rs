//! How a field takes writes: a plain field keeps the last one, and a reduced field folds them in.

use std::{any::Any, marker::PhantomData};

use super::{
    field_codec::{Codec, PlainWrite, ReducedWrites},
    reducers::Reducer,
    undo::ReducerCx,
    writes::Writes,
};
use crate::error::BoxError;

/// How a field takes writes. LangGraph calls this a channel.
pub trait Channel {
    type Value: Clone + 'static;
    /// What an update holds for the field. The default writes nothing.
    type Write: Default + 'static;
    type ValueCodec: Codec<Self::Value>;
    type WriteCodec: Codec<Self::Write>;

    /// Whether the write does anything.
    fn is_set(write: &Self::Write) -> bool;
    /// Whether the write replaces the value, which only one task of a step may do.
    fn is_exclusive(write: &Self::Write) -> bool;
    /// A write that replaces the value, without the reducer.
    fn overwriting(value: Self::Value) -> Self::Write;
    /// One write of `value`, or none if the reducer takes another type.
    fn adding(value: Self::Value) -> Self::Write;
    /// Makes `write` do `later` afterwards.
    fn append(write: &mut Self::Write, later: Self::Write);
    /// Shows `each` the write's operations for the reducer.
    fn each_op(write: &Self::Write, each: &mut dyn FnMut(&dyn Any));
    /// Settles what must be the same each time the write is applied, before it is stored.
    fn prepare(&self, write: &mut Self::Write);
    fn apply(
        &self,
        value: &mut Self::Value,
        write: Self::Write,
        cx: &mut ReducerCx<'_, Self::Value>,
    ) -> Result<(), BoxError>;
}

/// A field without a reducer, whose value is stored by the codec `V`.
pub(super) struct PlainChannel<T, V>(pub PhantomData<(T, V)>);

impl<T: Clone + 'static, V: Codec<T>> Channel for PlainChannel<T, V> {
    type Value = T;
    type Write = Option<T>;
    type ValueCodec = V;
    type WriteCodec = PlainWrite<V>;

    fn is_set(write: &Option<T>) -> bool {
        write.is_some()
    }

    fn is_exclusive(write: &Option<T>) -> bool {
        write.is_some()
    }

    fn overwriting(value: T) -> Option<T> {
        Some(value)
    }

    fn adding(value: T) -> Option<T> {
        Some(value)
    }

    fn append(write: &mut Option<T>, later: Option<T>) {
        if later.is_some() {
            *write = later;
        }
    }

    fn each_op(_: &Option<T>, _: &mut dyn FnMut(&dyn Any)) {}

    fn prepare(&self, _: &mut Option<T>) {}

    #[inline]
    fn apply(
        &self,
        value: &mut T,
        write: Option<T>,
        cx: &mut ReducerCx<'_, T>,
    ) -> Result<(), BoxError> {
        if let Some(new) = write {
            cx.replace(value, new);
        }
        Ok(())
    }
}

/// A field with a reducer. The codec `V` stores its value, and `O` its operations.
pub(super) struct ReducedChannel<T, Op, V, O>(pub Reducer<T, Op>, pub PhantomData<(V, O)>);

impl<T: Clone + 'static, Op: 'static, V: Codec<T>, O: Codec<Op>> Channel
    for ReducedChannel<T, Op, V, O>
{
    type Value = T;
    type Write = Writes<T, Op>;
    type ValueCodec = V;
    type WriteCodec = ReducedWrites<V, O>;

    fn is_set(write: &Self::Write) -> bool {
        !write.is_empty()
    }

    fn is_exclusive(write: &Self::Write) -> bool {
        write.overwrite.is_some()
    }

    fn overwriting(value: T) -> Self::Write {
        Writes {
            overwrite: Some(value),
            ..Writes::default()
        }
    }

    fn adding(value: T) -> Self::Write {
        let mut write = Writes::default();
        // The downcast succeeds exactly if `Op` is `T`.
        let any: &mut dyn Any = &mut Some(value);
        write.extend(any.downcast_mut::<Option<Op>>().and_then(Option::take));
        write
    }

    fn append(write: &mut Self::Write, later: Self::Write) {
        if later.overwrite.is_some() {
            *write = later;
        } else {
            later.ops.each(|op| write.push(op));
        }
    }

    fn each_op(write: &Self::Write, each: &mut dyn FnMut(&dyn Any)) {
        for op in write.ops() {
            each(op);
        }
    }

    #[inline]
    fn prepare(&self, write: &mut Self::Write) {
        self.0.prepare(write);
    }

    #[inline]
    fn apply(
        &self,
        value: &mut T,
        write: Self::Write,
        cx: &mut ReducerCx<'_, T>,
    ) -> Result<(), BoxError> {
        if let Some(new) = write.overwrite {
            cx.forget_memo();
            cx.replace(value, new);
        }
        self.0.apply(value, write.ops, cx)
    }
}
