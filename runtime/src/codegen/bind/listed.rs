//! The fields in a graph's `#[inputs]` and `#[outputs]`, as types.
//!
//! Each is a `Name`: a type that `graph!` names after the field, so that errors can. A graph's
//! `call` and its parent's wiring find the field through that name, in whichever state they have.

use std::marker::PhantomData;

use super::field::{Accepts, Describes, HasField, Position};
use crate::{
    error::{Error, ErrorKind},
    state::{GraphState, by_index, flow::Port, write_set::FieldName},
};

/// The graph has no such attribute.
pub struct Unlisted;

/// The attribute lists the tuple `Names`.
pub struct Listed<Names>(PhantomData<Names>);

#[diagnostic::on_unimplemented(
    message = "this subgraph lists `{Name}`, but its parent's state `{Self}` has no such field",
    label = "is wired by the names in its `#[inputs]` and `#[outputs]`",
    note = "add the field `{Name}` to `{Self}`, or give this node an `#[input(f)]` or an \
            `#[output(g)]` that converts"
)]
pub trait HasNamed<Name, F, W, Info> {}

#[diagnostic::do_not_recommend]
impl<S: HasField<Name::Field, F, W, Info>, Name: FieldName, F, W, Info> HasNamed<Name, F, W, Info>
    for S
{
}

/// The [`Port`] of the field `Name`. `borrow` is there so that rustc checks the name's spelling.
pub const fn port<S, Name, F, W, Info>(_borrow: fn(&S) -> &F, _: PhantomData<Name>) -> Port
where
    S: HasNamed<Name, F, W, Info>,
    Info: Describes<F> + Position,
{
    Port {
        index: Info::INDEX,
        is_some: Info::IS_SOME,
    }
}

/// A name whose field in `S` holds a `V`, or an `Option` of one.
pub trait Source<S, V, How> {
    const PORT: Port;

    /// A copy of the value, if it is set.
    fn get(state: &S) -> Option<V>;
}

impl<Name, S, F, W, Info, V> Source<S, V, (F, W, Info)> for Name
where
    S: GraphState + HasNamed<Name, F, W, Info>,
    Info: Describes<F, Value = V> + Position,
    F: 'static,
    V: Clone,
{
    const PORT: Port = Port {
        index: Info::INDEX,
        is_some: Info::IS_SOME,
    };

    fn get(state: &S) -> Option<V> {
        Info::value(by_index::value(state, Info::INDEX)).cloned()
    }
}

/// A name whose field in `S` takes a `V`, as it does from a `#[node]`.
pub trait Destination<S: GraphState, V, How> {
    type Info: Position;

    fn set(update: &mut S::Update, value: V);
}

impl<Name, S, F, W, Info, V, How> Destination<S, V, (F, W, Info, How)> for Name
where
    S: GraphState + HasNamed<Name, F, W, Info>,
    Info: Accepts<W, V, How> + Position,
    W: 'static,
{
    type Info = Info;

    fn set(update: &mut S::Update, value: V) {
        Info::write(by_index::write::<S, W>(update, Info::INDEX), value);
    }
}

/// The value of the output `Name`, or the error for one that is `None`.
pub(super) fn output<Name: Source<S, V, How>, S: GraphState, V, How>(
    state: &S,
) -> Result<V, Error> {
    let field = S::SCHEMA.fields[Name::PORT.index].name;
    Name::get(state).ok_or_else(|| unset_output(field))
}

#[cold]
fn unset_output(field: &'static str) -> Error {
    let message = format!(
        "the run ended, but its output `{field}` is `None`: a node or an update cleared it, or the \
         thread or the run began past the node that sets it"
    );
    Error::new(ErrorKind::UnsetField, message).about_field(field)
}

/// A graph's list of inputs that `call` can be given `Values` for.
#[diagnostic::on_unimplemented(
    message = "`{Values}` does not have one value for each of this graph's `#[inputs]`",
    label = "not this graph's inputs",
    note = "pass the value of a single input as it is, several as a tuple in the order of \
            `#[inputs(..)]`, and none as `()`"
)]
pub trait InputList<S: GraphState, Values, How> {
    fn update(values: Values) -> S::Update;
}

/// A graph's list of outputs, which together are a `T`.
pub trait OutputList<S, T, How> {
    fn take(state: &S) -> Result<T, Error>;
}

#[diagnostic::do_not_recommend]
impl<S: GraphState> InputList<S, (), ()> for Unlisted {
    fn update((): ()) -> S::Update {
        S::update()
    }
}

impl<S: GraphState> OutputList<S, S, ()> for Unlisted {
    fn take(state: &S) -> Result<S, Error> {
        Ok(state.clone())
    }
}

/// Calls `$implement!` for each length of a list, up to [`MAX_LISTED_FIELDS`]. An entry is three
/// names for type parameters.
///
/// [`MAX_LISTED_FIELDS`]: crate::limits::MAX_LISTED_FIELDS
macro_rules! each_length {
    ($implement:ident) => {
        each_length!($implement [] (N0 V0 H0) (N1 V1 H1) (N2 V2 H2) (N3 V3 H3) (N4 V4 H4)
            (N5 V5 H5) (N6 V6 H6) (N7 V7 H7) (N8 V8 H8) (N9 V9 H9) (N10 V10 H10) (N11 V11 H11));
    };
    ($implement:ident [$($done:tt)*]) => {
        $implement!($($done)*);
    };
    ($implement:ident [$($done:tt)*] $next:tt $($rest:tt)*) => {
        $implement!($($done)*);
        each_length!($implement [$($done)* $next] $($rest)*);
    };
}

pub(super) use each_length;

/// The values are written without a trailing comma, so that a single one is no tuple.
macro_rules! lists {
    ($(($name:ident $value:ident $how:ident))*) => {
        #[allow(non_snake_case, unused_mut, unused_parens)]
        impl<S: GraphState, $($name: Destination<S, $value, $how>, $value, $how),*>
            InputList<S, ($($value),*), ($($how,)*)> for Listed<($($name,)*)>
        {
            fn update(($($value),*): ($($value),*)) -> S::Update {
                let mut update = S::update();
                $($name::set(&mut update, $value);)*
                update
            }
        }

        #[allow(unused_parens, unused_variables)]
        impl<S: GraphState, $($name: Source<S, $value, $how>, $value, $how),*>
            OutputList<S, ($($value),*), ($($how,)*)> for Listed<($($name,)*)>
        {
            fn take(state: &S) -> Result<($($value),*), Error> {
                Ok(($(output::<$name, S, $value, $how>(state)?),*))
            }
        }
    };
}

each_length!(lists);
