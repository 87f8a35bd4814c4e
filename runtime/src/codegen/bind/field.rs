//! A state's fields as types: what each holds, how it can be borrowed, and what it takes.
//!
//! | Name | Meaning |
//! |---|---|
//! | `F` | the type of a field in the state |
//! | `W` | its type in the update |
//! | `Info` | its [`FieldInfo`] |

use std::{any::Any, marker::PhantomData, ops::Deref};

use crate::{
    message::{IntoMessageOps, MessageOp},
    state::{
        items::{Exact, FromText, IntoItems},
        writes::Writes,
    },
};

/// The state has a field with this `Key`. The derive implements it for each field.
///
/// The field's types are parameters, and so are inferred. As associated types they would have to be
/// as public as the state.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a graph state",
    note = "write `#[derive(GraphState, Clone, Default)]` on `{Self}`"
)]
pub trait HasField<Key, F: ?Sized, W, Info> {}

/// A field's position, whether it is an `Option` ([`Yes`] or [`No`]), and how it takes a value.
pub struct FieldInfo<const INDEX: usize, Optional, Takes>(PhantomData<(Optional, Takes)>);

pub struct Flag<const IS_SET: bool>;
pub type Yes = Flag<true>;
pub type No = Flag<false>;

/// Finds out whether an alias stands for an `Option`: a path takes this type's own `IS_OPTION` if
/// it does, and otherwise that of [`NotAnOption`].
pub struct OptionProbe<F: ?Sized>(PhantomData<F>);

impl<T> OptionProbe<Option<T>> {
    pub const IS_OPTION: bool = true;
}

pub trait NotAnOption {
    const IS_OPTION: bool = false;
}

impl<F: ?Sized> NotAnOption for OptionProbe<F> {}

/// A `Takes`: the field has no reducer.
pub struct Replaces;
/// A `Takes`: the field's reducer takes the field's own type.
pub struct Folds;
/// A `Takes`: the field's reducer takes the type in its `update = Type`.
pub struct FoldsOther;
/// A `Takes`: the reducer is `append`, `merge` or `union`.
pub struct Extends;
/// A `Takes`: the reducer is `add_messages`.
pub struct AddsMessages;

/// What a [`FieldInfo`] says about a field of type `F`, as items.
pub trait Describes<F> {
    /// The `T` of an `Option<T>`, and otherwise `F`.
    type Value;

    const IS_SOME: Option<fn(&dyn Any) -> bool>;

    fn value(field: &F) -> Option<&Self::Value>;
    fn field(value: Self::Value) -> F;
}

impl<F, const INDEX: usize, Takes> Describes<F> for FieldInfo<INDEX, No, Takes> {
    type Value = F;

    const IS_SOME: Option<fn(&dyn Any) -> bool> = None;

    fn value(field: &F) -> Option<&F> {
        Some(field)
    }

    fn field(value: F) -> F {
        value
    }
}

impl<T: 'static, const INDEX: usize, Takes> Describes<Option<T>> for FieldInfo<INDEX, Yes, Takes> {
    type Value = T;

    const IS_SOME: Option<fn(&dyn Any) -> bool> =
        Some(|field| matches!(field.downcast_ref::<Option<T>>(), Some(Some(_))));

    fn value(field: &Option<T>) -> Option<&T> {
        field.as_ref()
    }

    fn field(value: T) -> Option<T> {
        Some(value)
    }
}

/// Tells the implementations of [`ReadAs`] apart, and says whether the field must be `Some`.
pub struct Borrow<const FORM: u8, const IS_NEEDED: bool>;

/// A field that can be lent as `Argument`.
#[diagnostic::on_unimplemented(
    message = "this field holds `{Self}`, but the argument takes `{Argument}`",
    label = "cannot be borrowed from `{Self}`",
    note = "take `&T` of a field `T`, or what it dereferences to, such as `&str`; of a field \
            `Option<T>`, take `&T` to need it or `Option<&T>` to do without"
)]
pub trait ReadAs<'a, Argument, How> {
    /// `None` if the field is needed and is not set.
    fn read(&'a self) -> Option<Argument>;
}

macro_rules! read_as {
    ($([$($generics:tt)*] $field:ty => $argument:ty, $how:ty, |$value:ident| $read:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, $($generics)* 'a> ReadAs<'a, $argument, $how> for $field {
            #[inline]
            fn read(&'a self) -> Option<$argument> {
                let $value = self;
                $read
            }
        }
    )*};
}

read_as! {
    [T:] T => &'a T, Borrow<0, false>, |field| Some(field);
    [U: ?Sized + 'a, T: Deref<Target = U> +] T => &'a U, Borrow<1, false>, |field| Some(field);
    [T:] Option<T> => &'a T, Borrow<2, true>, |field| field.as_ref();
    [U: ?Sized + 'a, T: Deref<Target = U> +] Option<T> => &'a U, Borrow<3, true>,
        |field| field.as_deref();
    [T:] Option<T> => Option<&'a T>, Borrow<4, false>, |field| Some(field.as_ref());
    [U: ?Sized + 'a, T: Deref<Target = U> +] Option<T> => Option<&'a U>, Borrow<5, false>,
        |field| Some(field.as_deref());
}

/// A value for a field that takes a `T`. As in a setter, borrowed text stands in for a `String`.
#[diagnostic::on_unimplemented(
    message = "this field takes `{T}`, but it is given `{Self}`",
    label = "takes `{T}`",
    note = "a field `Option<T>` is set with a `T`; a `#[node]` that may leave a field alone lists \
            it as `field?`, and returns an `Option` for it",
    note = "a `Result` says whether the node failed, so one that is a field's value goes inside \
            another"
)]
pub trait ValueFor<T, How> {
    fn into_value(self) -> T;
}

#[diagnostic::do_not_recommend]
impl<T> ValueFor<T, Exact> for T {
    #[inline]
    fn into_value(self) -> T {
        self
    }
}

#[diagnostic::do_not_recommend]
impl ValueFor<String, FromText> for &str {
    fn into_value(self) -> String {
        self.to_owned()
    }
}

#[diagnostic::do_not_recommend]
impl ValueFor<String, FromText> for &String {
    fn into_value(self) -> String {
        self.clone()
    }
}

/// What an `append`, `merge` or `union` field takes: one item of a `F`, or several.
pub struct ItemsOf<F>(F);

#[diagnostic::do_not_recommend]
impl<V: IntoItems<F, How>, F, How> ValueFor<ItemsOf<F>, ItemsOf<How>> for V {
    #[inline]
    fn into_value(self) -> ItemsOf<F> {
        ItemsOf(self.into_items())
    }
}

#[diagnostic::do_not_recommend]
impl<V: IntoItems<F, How>, F, How> ValueFor<Option<ItemsOf<F>>, ItemsOf<How>> for Option<V> {
    fn into_value(self) -> Option<ItemsOf<F>> {
        self.map(|items| ItemsOf(items.into_items()))
    }
}

/// What an `add_messages` field takes: a message or an operation, or several.
pub struct OneOrMoreMessages(Vec<MessageOp>);

#[diagnostic::do_not_recommend]
impl<V: IntoMessageOps> ValueFor<OneOrMoreMessages, OneOrMoreMessages> for V {
    fn into_value(self) -> OneOrMoreMessages {
        OneOrMoreMessages(self.into_ops().collect())
    }
}

#[diagnostic::do_not_recommend]
impl<V: IntoMessageOps> ValueFor<Option<OneOrMoreMessages>, OneOrMoreMessages> for Option<V> {
    fn into_value(self) -> Option<OneOrMoreMessages> {
        self.map(|messages| OneOrMoreMessages(messages.into_ops().collect()))
    }
}

/// A [`FieldInfo`], with what its field takes.
pub trait Accepts<W> {
    type Taken;

    fn write(write: &mut W, value: Self::Taken);
}

macro_rules! accepts {
    ($(
        [$($generics:tt)*] $optional:ty, $takes:ty:
            |$write:ident: $slot:ty, $value:ident: $taken:ty| $body:expr;
    )*) => {$(
        impl<const INDEX: usize, $($generics)*> Accepts<$slot>
            for FieldInfo<INDEX, $optional, $takes>
        {
            type Taken = $taken;

            #[inline]
            fn write($write: &mut $slot, $value: $taken) {
                $body;
            }
        }
    )*};
}

accepts! {
    [F] No, Replaces: |write: Option<F>, value: F| *write = Some(value);
    [T] Yes, Replaces: |write: Option<Option<T>>, value: T| *write = Some(Some(value));
    [F] No, Folds: |write: Writes<F>, value: F| write.push(value);
    [T] Yes, Folds: |write: Writes<Option<T>>, value: T| write.push(Some(value));
    [F, Op, Optional] Optional, FoldsOther: |write: Writes<F, Op>, op: Op| write.push(op);
    [F, Optional] Optional, Extends: |write: Writes<F>, items: ItemsOf<F>| write.push(items.0);
    [F, Optional] Optional, AddsMessages:
        |write: Writes<F, MessageOp>, ops: OneOrMoreMessages| write.extend(ops.0);
}

/// What an update holds for a field of type `F`.
pub trait Overwrite<F> {
    /// Replaces the field's value, without its reducer.
    fn overwrite(&mut self, value: F);
}

impl<F> Overwrite<F> for Option<F> {
    fn overwrite(&mut self, value: F) {
        *self = Some(value);
    }
}

impl<F, Op> Overwrite<F> for Writes<F, Op> {
    fn overwrite(&mut self, value: F) {
        self.set_overwrite(value);
    }
}

/// A [`FieldInfo`], which says whether two tasks of a step may both write its field.
pub trait Position {
    const INDEX: usize;
    const HAS_REDUCER: bool;
}

macro_rules! positions {
    ($($takes:ty: $has_reducer:literal,)*) => {$(
        impl<const INDEX: usize, Optional> Position for FieldInfo<INDEX, Optional, $takes> {
            const INDEX: usize = INDEX;
            const HAS_REDUCER: bool = $has_reducer;
        }
    )*};
}

positions! {
    Replaces: false,
    Folds: true,
    FoldsOther: true,
    Extends: true,
    AddsMessages: true,
}
