//! The fields in a graph's `#[inputs]` and `#[outputs]`, as types.
//!
//! Each is a `Name`: a type that `graph!` names after the field, so that errors can. A graph's
//! `call` and its parent's wiring find the field through that name, in whichever state they have.

use std::marker::PhantomData;

use super::{
    access::Access,
    context::OnceInferred,
    declared::{UseList, WHY_UNSET, Write},
    field::{Accepts, Describes, HasField, Overwrite, Position, ValueFor},
};
use crate::{
    error::{Error, ErrorKind},
    state::{
        GraphState, by_index,
        flow::{Flow, Port, Uses},
        write_set::{FieldName, FieldSet, WriteSet},
    },
};

/// The graph has no such attribute.
pub struct Unlisted;

/// The attribute lists the tuple `Names`.
pub struct Listed<Names>(PhantomData<Names>);

/// A name that is listed with a `?`. Its value is an `Option`, and `None` writes nothing.
pub struct Maybe<Name>(PhantomData<Name>);

/// A field of type `F` in a list.
pub struct ListedField<S, F>(PhantomData<(S, F)>);

/// `borrow` is there so that rustc checks the name's spelling.
pub const fn listed_field<S, F>(_borrow: fn(&S) -> &F) -> ListedField<S, F> {
    ListedField(PhantomData)
}

impl<S, F> ListedField<S, F> {
    /// `Known` is `S` again. A misspelt name leaves `F` unknown, and so is reported only once.
    pub const fn port<Key, Known, W, Info>(self) -> Port
    where
        F: OnceInferred<S, Is = Known>,
        Known: HasField<Key, F, W, Info>,
        Info: Describes<F> + Position,
    {
        Port {
            index: Info::INDEX,
            is_some: Info::IS_SOME,
            is_required: true,
        }
    }
}

/// A name whose field in `S` holds a `V`, or an `Option` of one. `How` has that field's types.
pub trait Holder<S: GraphState, V, How> {
    const PORT: Port;

    /// A copy of the value. The error is the name of a field that is `None`.
    fn get(state: &S) -> Result<V, &'static str>;

    /// Replaces the value, without the field's reducer.
    fn overwrite(update: &mut S::Update, value: V);
}

impl<Name: FieldName, S, F, W, Info, V> Holder<S, V, (F, W, Info)> for Name
where
    S: GraphState + HasField<Name::Field, F, W, Info>,
    Info: Describes<F, Value = V> + Position,
    F: 'static,
    W: Overwrite<F> + 'static,
    V: Clone,
{
    const PORT: Port = Port {
        index: Info::INDEX,
        is_some: Info::IS_SOME,
        is_required: true,
    };

    fn get(state: &S) -> Result<V, &'static str> {
        let value = Info::value(by_index::value(state, Info::INDEX));
        value.cloned().ok_or(S::SCHEMA.fields[Info::INDEX].name)
    }

    fn overwrite(update: &mut S::Update, value: V) {
        by_index::write::<S, W>(update, Info::INDEX).overwrite(Info::field(value));
    }
}

impl<Name: Holder<S, V, How>, S: GraphState, V, How> Holder<S, Option<V>, Maybe<How>>
    for Maybe<Name>
{
    const PORT: Port = Name::PORT.optional();

    fn get(state: &S) -> Result<Option<V>, &'static str> {
        Ok(Name::get(state).ok())
    }

    fn overwrite(update: &mut S::Update, value: Option<V>) {
        if let Some(value) = value {
            Name::overwrite(update, value);
        }
    }
}

/// A name whose field in `S` takes a `T`, as it does from a `#[node]`.
pub trait Taker<S: GraphState, T, How> {
    type Write: UseList;
    type MaybeWrite: UseList;

    const INDEX: usize;

    fn set(update: &mut S::Update, value: T);
}

impl<Name: FieldName<Field: FieldSet>, S, F, W, Info, T> Taker<S, T, (F, W, Info)> for Name
where
    S: GraphState + HasField<Name::Field, F, W, Info>,
    Info: Accepts<W, Taken = T> + Position,
    W: 'static,
{
    type Write = Write<Name::Field, Info, true>;
    type MaybeWrite = Write<Name::Field, Info, false>;

    const INDEX: usize = Info::INDEX;

    fn set(update: &mut S::Update, value: T) {
        Info::write(by_index::write::<S, W>(update, Info::INDEX), value);
    }
}

impl<Name: Taker<S, T, How>, S: GraphState, T, How> Taker<S, Option<T>, Maybe<How>>
    for Maybe<Name>
{
    type Write = Name::MaybeWrite;
    type MaybeWrite = Name::MaybeWrite;

    const INDEX: usize = Name::INDEX;

    fn set(update: &mut S::Update, value: Option<T>) {
        if let Some(value) = value {
            Name::set(update, value);
        }
    }
}

/// A list whose fields in `S` hold `Values`: one as it is, and none or several as a tuple.
#[diagnostic::on_unimplemented(
    message = "this subgraph is wired by name, but its parent's state `{S}` lacks one of its \
               inputs",
    label = "each field in its `#[inputs]` must be one of `{S}` too",
    note = "add the field to `{S}`, or give this node an `#[input(f)]` that converts"
)]
pub trait HoldingList<S: GraphState, Values, How> {
    const PORTS: &'static [Port];

    /// The error is the name of a field that is `None`.
    fn get(state: &S) -> Result<Values, &'static str>;

    /// An update that replaces the fields' values.
    fn overwrite(values: Values) -> S::Update;
}

/// A list whose fields in `S` take `Taken`.
#[diagnostic::on_unimplemented(
    message = "this subgraph is wired by name, but its parent's state `{S}` lacks one of its \
               outputs",
    label = "each field in its `#[outputs]` must be one of `{S}` too",
    note = "add the field to `{S}`, or give this node an `#[output(g)]` that converts"
)]
pub trait TakingList<S: GraphState, Taken, How> {
    const INDEXES: &'static [usize];
    const ACCESS: Access;

    fn update(values: Taken) -> S::Update;
}

/// A list for whose fields, which take `Taken`, the `Values` will do.
#[diagnostic::on_unimplemented(
    message = "this subgraph's outputs are `{Values}`, but its parent's fields of those names take \
               `{Taken}`",
    label = "is wired by the names in its `#[outputs]`",
    note = "give both states one type for each, or give this node an `#[output(g)]` that converts"
)]
pub trait Converts<Values, Taken, How> {
    fn convert(values: Values) -> Taken;
}

/// The error for an output that is `None`.
#[cold]
pub(crate) fn unset_output(field: &'static str) -> Error {
    let message = format!("the run ended, but its output `{field}` is `None`; {WHY_UNSET}");
    Error::new(ErrorKind::UnsetField, message).about_field(field)
}

/// A graph without `#[outputs]` gives its whole state.
#[diagnostic::do_not_recommend]
impl<S: GraphState> HoldingList<S, S, ()> for Unlisted {
    const PORTS: &'static [Port] = &[];

    fn get(state: &S) -> Result<S, &'static str> {
        Ok(state.clone())
    }

    fn overwrite(state: S) -> S::Update {
        state.into_update()
    }
}

#[diagnostic::do_not_recommend]
impl<S: GraphState> TakingList<S, (), ()> for Unlisted {
    const INDEXES: &'static [usize] = &[];
    const ACCESS: Access = Access::NONE;

    fn update((): ()) -> S::Update {
        S::update()
    }
}

#[diagnostic::do_not_recommend]
impl Converts<(), (), ()> for Unlisted {
    fn convert((): ()) {}
}

/// Implements the traits of a list, and then of each shorter one. An entry is four names for type
/// parameters. The values have no trailing comma, so that a single one is no tuple.
macro_rules! lists {
    ($(($name:ident $value:ident $taken:ident $how:ident))*) => {
        #[allow(non_snake_case, unused, clippy::unused_unit, clippy::needless_question_mark)]
        #[diagnostic::do_not_recommend]
        impl<S: GraphState, $($name: Holder<S, $value, $how>, $value, $how),*>
            HoldingList<S, ($($value),*), ($($how,)*)> for Listed<($($name,)*)>
        {
            const PORTS: &'static [Port] = &[$($name::PORT),*];

            fn get(state: &S) -> Result<($($value),*), &'static str> {
                Ok(($($name::get(state)?),*))
            }

            fn overwrite(($($value),*): ($($value),*)) -> S::Update {
                let mut update = S::update();
                $($name::overwrite(&mut update, $value);)*
                update
            }
        }

        #[allow(non_snake_case, unused)]
        #[diagnostic::do_not_recommend]
        impl<S: GraphState, $($name: Taker<S, $taken, $how>, $taken, $how),*>
            TakingList<S, ($($taken),*), ($($how,)*)> for Listed<($($name,)*)>
        {
            const INDEXES: &'static [usize] = &[$($name::INDEX),*];
            const ACCESS: Access = Access {
                plain: WriteSet::union(&[$($name::Write::PLAIN),*]),
                flow: Flow {
                    reads: Uses::NONE,
                    writes: Uses::All(&[$($name::Write::USES),*]),
                },
            };

            fn update(($($taken),*): ($($taken),*)) -> S::Update {
                let mut update = S::update();
                $($name::set(&mut update, $taken);)*
                update
            }
        }

        #[allow(non_snake_case, unused, clippy::unused_unit)]
        #[diagnostic::do_not_recommend]
        impl<$($name, $value: ValueFor<$taken, $how>, $taken, $how),*>
            Converts<($($value),*), ($($taken),*), ($($how,)*)> for Listed<($($name,)*)>
        {
            fn convert(($($value),*): ($($value),*)) -> ($($taken),*) {
                ($($value.into_value()),*)
            }
        }

        lists!(@shorter $(($name $value $taken $how))*);
    };
    (@shorter) => {};
    (@shorter $first:tt $($rest:tt)*) => {
        lists!($($rest)*);
    };
}

// As many as `limits::MAX_LISTED_FIELDS`.
lists! {
    (N0 V0 T0 H0) (N1 V1 T1 H1) (N2 V2 T2 H2) (N3 V3 T3 H3) (N4 V4 T4 H4) (N5 V5 T5 H5)
    (N6 V6 T6 H6) (N7 V7 T7 H7) (N8 V8 T8 H8) (N9 V9 T9 H9) (N10 V10 T10 H10) (N11 V11 T11 H11)
}
