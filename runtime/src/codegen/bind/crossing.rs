//! How values cross between a graph and its subgraph where no function converts them.
//!
//! Over one state, the subgraph shares its parent's and hands its writes back. Over another, its
//! `#[inputs]` and `#[outputs]` are matched to the parent's fields by name.

use std::{marker::PhantomData, sync::Arc};

use super::{
    access::Access,
    declared::needed,
    field::{Flag, No, Yes},
    listed::{Converts, HoldingList, Listed, TakingList, Unlisted, unset_output},
};
use crate::{
    engine::{executor::subgraph::Start, graph::Graph},
    error::NodeError,
    state::{
        GraphState, by_index,
        flow::{Port, Uses},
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
    note = "a subgraph whose type is a parameter is not wired by name: bound its `State` to be the \
            parent's, or give this node both `#[input(f)]` and `#[output(g)]`"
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

/// A `Crossing` by which a subgraph's state, `Child`, can meet its parent's, `S`.
#[diagnostic::on_unimplemented(
    message = "this subgraph is over `{Child}`, but its parent is over `{S}`",
    label = "its state does not convert",
    note = "give this node both `#[input(f)]`, where `f` takes `&{S}` and returns an update of \
            `{Child}`, and `#[output(g)]`, where `g` takes `&{Child}` and returns an update of \
            `{S}`",
    note = "or give the subgraph both `#[inputs(..)]` and `#[outputs(..)]`, which are then matched \
            to the fields of `{S}` by name"
)]
pub trait Meets<S, Child, T> {
    /// `T` again. It stays unknown if the states do not meet, which keeps later checks quiet.
    type Checked;
}

#[diagnostic::do_not_recommend]
impl<S, T> Meets<S, S, T> for Shared {
    type Checked = T;
}

#[diagnostic::do_not_recommend]
impl<Child, S, T> Meets<S, Child, T> for ByName {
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
    /// Takes the subgraph's last state, its writes and its inputs.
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

/// Holds only for `Child` itself, so that fields of other types get this message.
#[diagnostic::on_unimplemented(
    message = "this subgraph's inputs are `{Child}`, but its parent's fields of those names hold \
               `{Self}`",
    label = "is wired by the names in its `#[inputs]`",
    note = "give both states one type for each, or give this node an `#[input(f)]` that converts"
)]
pub trait SameValues<Child> {
    fn same(self) -> Child;
}

#[diagnostic::do_not_recommend]
impl<Values> SameValues<Values> for Values {
    fn same(self) -> Values {
        self
    }
}

impl<S, Child, Inputs, Own, HowOwn, Parents, HowParents>
    Enters<S, Child, Inputs, (Own, HowOwn, Parents, HowParents)> for ByName
where
    S: GraphState,
    Child: GraphState,
    Inputs: HoldingList<Child, Own, HowOwn>,
    Inputs: HoldingList<S, Parents, HowParents>,
    Parents: SameValues<Own>,
{
    const ENTRY: Entry<S, Child> = Entry {
        start: |parent| {
            let values = <Inputs as HoldingList<S, _, _>>::get(parent).map_err(needed)?;
            let input = <Inputs as HoldingList<Child, _, _>>::overwrite(values.same());
            Ok(Start::Input(input))
        },
        converts: true,
        reads: Uses::Listed(<Inputs as HoldingList<S, _, _>>::PORTS),
    };
}

impl<S, Child, Outputs, Values, HowHeld, Taken, HowTaken, How>
    Leaves<S, Child, Outputs, (Values, HowHeld, Taken, HowTaken, How)> for ByName
where
    S: GraphState,
    Child: GraphState,
    Outputs: HoldingList<Child, Values, HowHeld>
        + TakingList<S, Taken, HowTaken>
        + Converts<Values, Taken, How>,
{
    const EXIT: Exit<S, Child> = Exit {
        update: |state, mut writes, inputs| {
            let values = Outputs::get(state).map_err(|it| NodeError::typed(unset_output(it)))?;
            let mut update = Outputs::update(Outputs::convert(values));
            for (output, &parents) in Outputs::PORTS.iter().zip(Outputs::INDEXES) {
                if hands_back_writes::<Child>(output, inputs, &writes) {
                    let destination = by_index::any_write::<S>(&mut update, parents);
                    by_index::move_write::<Child>(&mut writes, output.index, destination);
                }
            }
            Ok(update)
        },
        converts: true,
        access: Outputs::ACCESS,
    };
}

/// Whether the parent gets only what was written to `output`. A field with a reducer that is an
/// input too holds what the parent gave it, which must not reach the parent's reducer again. An
/// `Option` that the parent counts on is handed back whole if nothing was written to it.
fn hands_back_writes<Child: GraphState>(
    output: &Port,
    inputs: &[Port],
    writes: &Child::Update,
) -> bool {
    let has_reducer = !Child::SCHEMA.fields[output.index].reducer.is_empty();
    let is_input = inputs.iter().any(|input| input.index == output.index);
    let is_owed = output.is_some.is_some() && !by_index::is_written::<Child>(writes, output.index);
    has_reducer && is_input && !is_owed
}
