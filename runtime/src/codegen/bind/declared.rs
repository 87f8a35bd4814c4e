//! What the code from `#[node]` calls.
//!
//! Each read and each write gives a value whose type describes it. Together they are the
//! function's [`Declaration`], which rustc so infers from the one place that checks the types.

use std::marker::PhantomData;

use super::field::{Accepts, Borrow, HasField, Position, ReadAs, ValueFor};
use crate::{
    error::{Error, ErrorKind, NodeError},
    state::{
        GraphState,
        flow::{Flow, Uses},
        produced::{Declaration, Produced},
        write_set::{FieldSet, WriteSet},
    },
};

/// A read of the field that `Info` describes. `How` is a [`Borrow`].
pub struct Read<Info, How>(PhantomData<(Info, How)>);

/// A write to the field that `Key` and `Info` describe.
pub struct Write<Key, Info, const IS_CERTAIN: bool>(PhantomData<(Key, Info)>);

/// `()`, one [`Read`] or [`Write`], or a pair of lists.
pub trait UseList {
    const USES: Uses;
    /// The fields without a reducer that it writes.
    const PLAIN: WriteSet = WriteSet::NONE;
}

impl UseList for () {
    const USES: Uses = Uses::NONE;
}

impl<L: UseList, R: UseList> UseList for (L, R) {
    const USES: Uses = Uses::All(&[L::USES, R::USES]);
    const PLAIN: WriteSet = WriteSet::union(&[L::PLAIN, R::PLAIN]);
}

impl<Info: Position, const FORM: u8, const IS_NEEDED: bool> UseList
    for Read<Info, Borrow<FORM, IS_NEEDED>>
{
    const USES: Uses = Uses::Field {
        index: Info::INDEX,
        is_certain: IS_NEEDED,
    };
}

impl<Key: FieldSet, Info: Position, const IS_CERTAIN: bool> UseList
    for Write<Key, Info, IS_CERTAIN>
{
    const USES: Uses = Uses::Field {
        index: Info::INDEX,
        is_certain: IS_CERTAIN,
    };
    const PLAIN: WriteSet = if Info::HAS_REDUCER {
        WriteSet::NONE
    } else {
        Key::SET
    };
}

/// The [`Declaration`] of a function with these two lists.
pub struct Declared<Reads, Writes>(Reads, Writes);

impl<Reads: UseList, Writes: UseList> Declaration for Declared<Reads, Writes> {
    const WRITES: WriteSet = Writes::PLAIN;
    const FLOW: Flow = Flow {
        reads: Reads::USES,
        writes: Writes::USES,
    };
}

/// The field `Key` of `S`, as `Borrowed` from the state or from an update.
///
/// Making this checks nothing, and its methods do. So if the field's name is misspelt, this has no
/// type and rustc reports only the name.
pub struct FieldOf<S, Key, Borrowed>(Borrowed, PhantomData<(S, Key)>);

#[inline]
pub fn field_of<S, Key, Borrowed>(field: Borrowed) -> FieldOf<S, Key, Borrowed> {
    FieldOf(field, PhantomData)
}

impl<'a, S, Key, F> FieldOf<S, Key, &'a F> {
    #[inline]
    #[allow(clippy::type_complexity)]
    pub fn read<Argument, W, Info, How>(
        self,
        name: &'static str,
    ) -> Result<(Argument, Read<Info, How>), NodeError>
    where
        S: HasField<Key, F, W, Info>,
        F: ReadAs<'a, Argument, How>,
    {
        let argument = self.0.read().ok_or_else(|| needed(name))?;
        Ok((argument, Read(PhantomData)))
    }
}

impl<S, Key, W> FieldOf<S, Key, &mut W> {
    #[inline]
    pub fn set<F, Info, T, How>(self, value: impl ValueFor<T, How>) -> Write<Key, Info, true>
    where
        S: HasField<Key, F, W, Info>,
        Info: Accepts<W, Taken = T>,
    {
        Info::write(self.0, value.into_value());
        Write(PhantomData)
    }

    /// For a field that is listed as `field?`.
    #[inline]
    pub fn set_if_some<F, Info, T, V, How>(
        self,
        value: impl MaybeValue<Value = V>,
    ) -> Write<Key, Info, false>
    where
        S: HasField<Key, F, W, Info>,
        Info: Accepts<W, Taken = T>,
        V: ValueFor<T, How>,
    {
        if let Some(value) = value.into_option() {
            Info::write(self.0, value.into_value());
        }
        Write(PhantomData)
    }
}

/// The causes that the check at compile time cannot rule out.
pub(super) const WHY_UNSET: &str = "a node or an update cleared it, the run did not pass a node \
                                    that sets it, or its value was stored as a null";

/// The error for a needed field that is `None`.
#[cold]
pub(super) fn needed(field: &'static str) -> NodeError {
    let message = format!(
        "it needs `{field}`, which is `None`; {WHY_UNSET}; set it with an update or in the input"
    );
    NodeError::typed(Error::new(ErrorKind::UnsetField, message).about_field(field))
}

#[diagnostic::on_unimplemented(
    message = "this field is listed with `?`, so it takes an `Option`, but it is given `{Self}`",
    label = "takes `Some(value)`, or `None` to leave the field alone",
    note = "if the node always sets the field, remove the `?`"
)]
pub trait MaybeValue {
    type Value;

    fn into_option(self) -> Option<Self::Value>;
}

#[diagnostic::do_not_recommend]
impl<V> MaybeValue for Option<V> {
    type Value = V;

    #[inline]
    fn into_option(self) -> Self {
        self
    }
}

/// Holds only for `Values` itself, so that a result of another shape gets this message.
#[diagnostic::on_unimplemented(
    message = "this function returns `{Self}`, but its `#[node]` asks for `{Values}`",
    label = "must be `{Values}`, or a `Result` of that",
    note = "a function with `#[node(State -> first, second => Route)]` returns `(first, second, \
            route)`: one value for each field after `->`, and then the route if there is a `=>`"
)]
pub trait OneForEach<Values> {
    fn into_values(self) -> Values;
}

#[diagnostic::do_not_recommend]
impl<Values> OneForEach<Values> for Values {
    #[inline]
    fn into_values(self) -> Values {
        self
    }
}

#[inline]
pub fn one_for_each<Values>(returned: impl OneForEach<Values>) -> Values {
    returned.into_values()
}

#[inline]
pub fn produced<S: GraphState, Reads, Writes, R>(
    update: S::Update,
    route: R,
    _: Reads,
    _: Writes,
) -> Produced<S, Declared<Reads, Writes>, R> {
    Produced::new(update, route)
}
