//! How values cross between a graph and its subgraph where no function converts them.
//!
//! Over one state, the subgraph shares its parent's and hands its writes back. Over another, its
//! `#[inputs]` and `#[outputs]` are matched to the parent's fields by name.

use std::{marker::PhantomData, mem, sync::Arc};

use super::{
    access::Access,
    declared::{UseList, Write, needed},
    field::{Describes, Flag, No, Overwrite, Position, Yes},
    listed::{Destination, HasNamed, Listed, Source, Unlisted, each_length, output},
};
use crate::{
    engine::{executor::subgraph::Start, graph::Graph},
    error::NodeError,
    state::{
        GraphState, by_index,
        flow::{Flow, Port, Uses},
        write_set::{FieldName, FieldSet, WriteSet},
    },
};

/// Finds out whether `T` is a graph over `S`: a path takes this type's own `IS_SAME` if it is, and
/// otherwise that of [`OtherState`].
pub struct StateProbe<S, T>(PhantomData<(S, T)>);

impl<S, G: Graph<State = S>> StateProbe<S, G> {
    pub const IS_SAME: Yes = Flag;
}

pub trait OtherState {
    const IS_SAME: No = Flag;
}

impl<S, T> OtherState for StateProbe<S, T> {}

/// A `Crossing`: both graphs have one state.
pub struct Shared;
/// A `Crossing`: fields of one name are copied.
pub struct ByName;

/// What [`StateProbe`] found, which with the subgraph's two lists decides how values cross.
#[diagnostic::on_unimplemented(
    message = "this subgraph is not known to be over its parent's state",
    label = "its state does not convert",
    note = "bound it with `Graph<State = ..>`, or give this node both `#[input(f)]` and \
            `#[output(g)]`"
)]
pub trait ChoosesCrossing<Inputs, Outputs> {
    type Crossing;
}

#[diagnostic::do_not_recommend]
impl<Inputs, Outputs> ChoosesCrossing<Inputs, Outputs> for Yes {
    type Crossing = Shared;
}

#[diagnostic::do_not_recommend]
impl<Outputs> ChoosesCrossing<Unlisted, Outputs> for No {
    type Crossing = Shared;
}

#[diagnostic::do_not_recommend]
impl<Inputs> ChoosesCrossing<Listed<Inputs>, Unlisted> for No {
    type Crossing = Shared;
}

#[diagnostic::do_not_recommend]
impl<Inputs, Outputs> ChoosesCrossing<Listed<Inputs>, Listed<Outputs>> for No {
    type Crossing = ByName;
}

/// A subgraph's state that can meet its parent's, `S`, by `Crossing`.
#[diagnostic::on_unimplemented(
    message = "this subgraph is over `{Self}`, but its parent is over `{S}`",
    label = "its state does not convert",
    note = "give this node both `#[input(f)]`, where `f` takes `&{S}` and returns an update of \
            `{Self}`, and `#[output(g)]`, where `g` takes `&{Self}` and returns an update of `{S}`",
    note = "or give the subgraph both `#[inputs(..)]` and `#[outputs(..)]`, which are then matched \
            to the fields of `{S}` by name"
)]
pub trait Meets<S, Crossing, T> {
    /// `T` again. It stays unknown if the states do not meet, which keeps later checks quiet.
    type Checked;
}

#[diagnostic::do_not_recommend]
impl<S, T> Meets<S, Shared, T> for S {
    type Checked = T;
}

#[diagnostic::do_not_recommend]
impl<Child, S, T> Meets<S, ByName, T> for Child {
    type Checked = T;
}

/// How a subgraph over `Child` starts from its parent's state.
pub struct Entry<S, Child: GraphState> {
    pub start: fn(&Arc<S>) -> Result<Start<Child>, NodeError>,
    /// Whether it starts from an input, and not from the parent's state itself.
    pub converts: bool,
    /// What it reads of `S`.
    pub reads: Uses,
}

/// How a subgraph's end becomes its parent's update.
pub struct Exit<S: GraphState, Child: GraphState> {
    /// Takes the subgraph's last state, its writes, and those of its fields that began as copies of
    /// the parent's.
    pub update: ToParent<S, Child>,
    /// Whether the update is anything but the subgraph's own writes.
    pub converts: bool,
    pub access: Access,
}

type ToParent<S, Child> = fn(
    &Child,
    <Child as GraphState>::Update,
    &[Port],
) -> Result<<S as GraphState>::Update, NodeError>;

/// A `Crossing` into a subgraph with the list `Inputs`.
pub trait Enters<S, Child: GraphState, Inputs, How> {
    const ENTRY: Entry<S, Child>;
}

/// A `Crossing` out of a subgraph with the list `Outputs`.
pub trait Leaves<S: GraphState, Child: GraphState, Outputs, How> {
    const EXIT: Exit<S, Child>;
}

impl<S, Child: GraphState> Entry<S, Child> {
    /// A shared state is read as the subgraph itself says, which is `own`.
    pub(super) const fn or_reading(mut self, own: &Access) -> Self {
        if !self.converts {
            self.reads = own.flow.reads;
        }
        self
    }
}

impl<S: GraphState, Child: GraphState> Exit<S, Child> {
    /// A shared state is written as the subgraph itself says, which is `own`.
    pub(super) const fn or_writing(mut self, own: &Access) -> Self {
        if !self.converts {
            self.access = own.reading(Uses::NONE);
        }
        self
    }
}

impl<S: GraphState, Inputs> Enters<S, S, Inputs, ()> for Shared {
    const ENTRY: Entry<S, S> = Entry {
        start: |state| Ok(Start::Shared(state.clone())),
        converts: false,
        reads: Uses::NONE,
    };
}

impl<S: GraphState, Outputs> Leaves<S, S, Outputs, ()> for Shared {
    const EXIT: Exit<S, S> = Exit {
        update: |_, writes, _| Ok(writes),
        converts: false,
        access: Access::NONE,
    };
}

/// Holds only for `Child` itself, so that a field of another type gets this message.
#[diagnostic::on_unimplemented(
    message = "this subgraph's input `{Name}` holds `{Child}`, but its parent's `{Name}` holds \
               `{Self}`",
    label = "is wired by the names in its `#[inputs]` and `#[outputs]`",
    note = "give both fields one type, or give this node an `#[input(f)]` that converts"
)]
pub trait SameValue<Child, Name> {
    fn same(self) -> Child;
}

#[diagnostic::do_not_recommend]
impl<V, Name> SameValue<V, Name> for V {
    fn same(self) -> V {
        self
    }
}

/// A name whose field is copied from the parent into the subgraph.
pub trait CopiedIn<S, Child: GraphState, How> {
    /// The parent's field.
    const PORT: Port;

    fn copy(parent: &S, input: &mut Child::Update) -> Result<(), NodeError>;
}

impl<Name, S, Child, V, InParent, F, W, Info> CopiedIn<S, Child, (V, InParent, F, W, Info)> for Name
where
    Name: Source<S, V, InParent>,
    S: GraphState,
    Child: GraphState + HasNamed<Name, F, W, Info>,
    Info: Describes<F> + Position,
    V: SameValue<Info::Value, Name>,
    W: Overwrite<F> + 'static,
{
    const PORT: Port = <Name as Source<S, V, InParent>>::PORT;

    fn copy(parent: &S, input: &mut Child::Update) -> Result<(), NodeError> {
        let name = Child::SCHEMA.fields[Info::INDEX].name;
        let value = Name::get(parent).ok_or_else(|| needed(name))?;
        by_index::write::<Child, W>(input, Info::INDEX).overwrite(Info::field(value.same()));
        Ok(())
    }
}

/// A name whose field is handed from the subgraph to the parent.
pub trait CopiedOut<S: GraphState, Child: GraphState, How> {
    /// The write to the parent's field.
    type Write: UseList;

    fn copy(
        state: &Child,
        writes: &mut Child::Update,
        copied: &[Port],
        update: &mut S::Update,
    ) -> Result<(), NodeError>;
}

impl<Name, S, Child, V, F, W, Info, InParent> CopiedOut<S, Child, (V, F, W, Info, InParent)>
    for Name
where
    Name: FieldName<Field: FieldSet>,
    Name: Source<Child, V, (F, W, Info)> + Destination<S, V, InParent>,
    S: GraphState,
    Child: GraphState,
    W: Default + 'static,
{
    type Write = Write<Name::Field, Name::Info, true>;

    fn copy(
        state: &Child,
        writes: &mut Child::Update,
        copied: &[Port],
        update: &mut S::Update,
    ) -> Result<(), NodeError> {
        // A field that began as a copy of the parent's hands back only what was written to it.
        // Its whole value would reach the parent's reducer a second time.
        let index = Name::PORT.index;
        if copied.iter().any(|port| port.index == index)
            && let Some(write) = by_index::any_write::<S>(update, Name::Info::INDEX).downcast_mut()
        {
            mem::swap::<W>(write, by_index::write::<Child, W>(writes, index));
            return Ok(());
        }
        let value = output::<Name, Child, V, _>(state).map_err(NodeError::typed)?;
        Name::set(update, value);
        Ok(())
    }
}

macro_rules! by_name {
    ($(($name:ident $value:ident $how:ident))*) => {
        #[allow(unused_mut, unused_variables)]
        impl<S, Child: GraphState, $($name: CopiedIn<S, Child, $how>, $how),*>
            Enters<S, Child, Listed<($($name,)*)>, ($($how,)*)> for ByName
        {
            const ENTRY: Entry<S, Child> = Entry {
                start: |parent| {
                    let mut input = Child::update();
                    $($name::copy(parent, &mut input)?;)*
                    Ok(Start::Input(input))
                },
                converts: true,
                reads: Uses::Listed(&[$($name::PORT),*]),
            };
        }

        #[allow(unused_mut, unused_variables)]
        impl<S: GraphState, Child: GraphState, $($name: CopiedOut<S, Child, $how>, $how),*>
            Leaves<S, Child, Listed<($($name,)*)>, ($($how,)*)> for ByName
        {
            const EXIT: Exit<S, Child> = Exit {
                update: |state, mut writes, copied| {
                    let mut update = S::update();
                    $($name::copy(state, &mut writes, copied, &mut update)?;)*
                    Ok(update)
                },
                converts: true,
                access: Access {
                    plain: WriteSet::union(&[$($name::Write::PLAIN),*]),
                    flow: Flow {
                        reads: Uses::NONE,
                        writes: Uses::All(&[$($name::Write::USES),*]),
                    },
                },
            };
        }
    };
}

each_length!(by_name);
