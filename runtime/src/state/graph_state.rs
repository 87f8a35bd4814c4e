//! [`GraphState`], the types that its items name, and the operations behind its provided methods.
//!
//! These all refer to one another, so they share a file. The derive lists the fields in
//! [`GraphState::visit`], so each operation on a state is written once, as a [`Visitor`].

use std::mem;

use serde::{Serialize, de::DeserializeOwned};

use super::{
    channel::Channel,
    flow::Flow,
    schema::Schema,
    undo::{Memos, ReducerCx, UndoLog},
    write_set::WriteSet,
};
use crate::error::{BoxError, Error, ErrorKind};

/// The state of a graph. [The derive](macro@crate::GraphState) is the only way to implement this.
///
/// Every state is `Clone + Default + Send + Sync + 'static`, and the bound `S: GraphState` implies
/// those.
///
/// Its methods serve tests, and code that is generic over the state:
///
/// ```
/// use stategraph::prelude::*;
///
/// #[derive(GraphState, Clone, Default)]
/// struct Tally {
///     #[reducer(add)]
///     count: u32,
/// }
///
/// fn twice<S: GraphState>(update: S::Update) -> S::Update {
///     S::combine(update.clone(), update)
/// }
///
/// let mut tally = Tally { count: 1 };
/// tally.apply(twice::<Tally>(Tally::update().count(3)))?;
/// assert_eq!(tally.count, 7);
///
/// tally.apply(Tally { count: 2 }.into_update())?;
/// assert_eq!(tally.count, 2);
/// # Ok::<(), stategraph::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a graph state",
    label = "not a graph state",
    note = "write `#[derive(GraphState, Clone, Default)]` on `{Self}`"
)]
pub trait GraphState: StateBounds {
    /// What nodes return: the writes to some of the fields. The derive names it after the state, as
    /// in `ChatUpdate`.
    ///
    /// In serde, an update is a map of the written fields. So a field that is not written differs
    /// from one that is set to `None`:
    ///
    /// ```
    /// use serde_json::json;
    /// use stategraph::prelude::*;
    ///
    /// #[derive(GraphState, Clone, Default)]
    /// struct Ticket {
    ///     owner: Option<String>,
    ///     title: String,
    ///     #[reducer(add)]
    ///     turns: u32,
    ///     #[reducer(add)]
    ///     cost: u32,
    /// }
    ///
    /// let update = Ticket::update().owner(None).turns(1).turns(2).overwrite_cost(0).cost(5);
    /// assert_eq!(
    ///     serde_json::to_value(update).unwrap(),
    ///     json!({ "owner": null, "turns": [1, 2], "cost": { "overwrite": 0, "then": [5] } }),
    /// );
    /// ```
    type Update: NodeOutput<Self, Route = NoRoute>
        + Clone
        + Default
        + Serialize
        + DeserializeOwned
        + Sync
        + 'static;

    /// The update that `writes!` narrows to the fields `W`.
    #[doc(hidden)]
    type Only<W>;

    /// A struct with the key of each plain field, through which rustc checks the names in a
    /// `writes!` list.
    #[doc(hidden)]
    type PlainKeys;

    #[doc(hidden)]
    const PLAIN_KEYS: Self::PlainKeys;

    #[doc(hidden)]
    const SCHEMA: &'static Schema;

    /// Shows `visitor` each field, in the order of their declaration.
    #[doc(hidden)]
    fn visit<V: Visitor<Self>>(visitor: &mut V);

    /// Sets the fields that have a `#[serde(default)]` to it.
    #[doc(hidden)]
    fn set_serde_defaults(&mut self) {}

    /// Runs `work` with the state that `#[state(from)]` names, if there is one.
    #[doc(hidden)]
    fn upgrade<U: Upgrade<Self>>(_work: U) -> Option<U::Output> {
        None
    }

    /// An update that writes nothing yet.
    fn update() -> Self::Update {
        Self::Update::default()
    }

    /// One update that does `first` and then `second`.
    fn combine(mut first: Self::Update, second: Self::Update) -> Self::Update {
        append::<Self>(&mut first, second);
        first
    }

    /// An update that overwrites every field with this state's value.
    fn into_update(self) -> Self::Update {
        overwriting(self)
    }

    /// Applies an update through the reducers, as a step would. Handy for testing a node.
    ///
    /// # Errors
    /// If a reducer refuses a write. The state is then as it was.
    fn apply(&mut self, mut update: Self::Update) -> Result<(), Error> {
        let mut memos = Memos::default();
        let mut undo = UndoLog::recording();
        prepare::<Self>(&mut update);
        let result = apply(self, &mut memos, &mut update, &mut undo);
        if result.is_err() {
            undo.revert(self, &mut memos);
        }
        result
    }
}

/// What every state is. If these were direct supertraits of [`GraphState`], rustc would report a
/// missing one at each use of the state, and not only at the derive.
pub trait StateBounds: Clone + Default + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<S: GraphState> StateBounds for S {}

/// What a node of a graph over `S` produces: an update, an update narrowed by
/// [`writes!`](crate::writes), a pair of either and a route, or `()` to write nothing. Only this
/// crate and its derive implement the trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an update of `{S}`",
    label = "not an update of `{S}`",
    note = "a node's output is the update type of `{S}`, a `writes!({S}: ..)`, or a pair of \
            either and a route"
)]
pub trait NodeOutput<S: GraphState>: Send {
    #[doc(hidden)]
    type Route;

    #[doc(hidden)]
    const WRITES: WriteSet;

    #[doc(hidden)]
    const FLOW: Flow = Flow::NONE;

    #[doc(hidden)]
    fn split(self) -> (S::Update, Self::Route);
}

/// The route of a node that returns none.
pub struct NoRoute;

/// Accessors for one field: its value `T` in the state, and its write `W` in an update.
pub struct Lens<S: GraphState, T, W> {
    /// The field's position in the state's [`Schema`].
    pub index: usize,
    /// Borrows the value.
    pub value: fn(&S) -> &T,
    /// Borrows the value mutably.
    pub value_mut: fn(&mut S) -> &mut T,
    /// Borrows the write.
    pub write: fn(&S::Update) -> &W,
    /// Borrows the write mutably.
    pub write_mut: fn(&mut S::Update) -> &mut W,
}

/// An operation on each field of `S`: a closure that is generic over the field's type.
pub trait Visitor<S: GraphState> {
    /// Does the operation for one field.
    fn field<K: Channel>(&mut self, lens: Lens<S, K::Value, K::Write>, channel: K);
}

/// The function in `#[state(writes)]`.
pub type ConvertUpdate<Old, New> = fn(<Old as GraphState>::Update) -> <New as GraphState>::Update;

/// What `#[state(from, writes)]` declares.
pub struct Conversion<Old: GraphState, New: GraphState> {
    pub(super) state: fn(Old) -> Result<New, BoxError>,
    pub(crate) writes: Option<ConvertUpdate<Old, New>>,
}

/// Work that needs the type of the version before `New`: a closure that is generic over it.
pub trait Upgrade<New: GraphState> {
    /// The result of the work.
    type Output;

    /// The version of what is to be converted.
    fn stored_version(&self) -> u32;
    /// Does the work, given the conversion from the previous version.
    fn run<Old: GraphState>(self, conversion: &Conversion<Old, New>) -> Self::Output;
}

/// Runs `$body` for each field of `S`, like a closure that is generic over the field's channel `K`.
///
/// The brackets list what the body captures, as `variable: Type` or `name: Type = value`, and the
/// body sees each as a `&mut` to that type. The names that the expansion uses must be in scope.
macro_rules! each_field {
    ([$($name:ident: $ty:ty $(= $init:expr)?),*] |$lens:ident, $k:pat_param| $body:expr) => {{
        struct Each<'a, S: GraphState> { $($name: $ty),* }

        impl<S: GraphState> Visitor<S> for Each<'_, S> {
            // Once this is inlined, the lens and the reducer are direct calls rather than function
            // pointers.
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn field<K: Channel>(&mut self, $lens: Lens<S, K::Value, K::Write>, $k: K) {
                let Self { $($name),* } = self;
                $body
            }
        }

        S::visit(&mut Each::<S> { $($name $(: $init)?),* });
    }};
}

pub(super) use each_field;

/// Fixes what must be the same each time `update` is applied, such as the ids of new messages. Call
/// it before the update is stored.
#[inline]
pub(crate) fn prepare<S: GraphState>(update: &mut S::Update) {
    each_field!([update: &'a mut S::Update] |lens, channel| {
        channel.prepare((lens.write_mut)(update))
    });
}

/// Moves the writes out of `update` and into `state`. It stops at the first write that a reducer
/// refuses, and leaves the earlier ones for the caller to take back with `undo`.
#[inline(always)]
pub(super) fn apply<S: GraphState>(
    state: &mut S,
    memos: &mut Memos,
    update: &mut S::Update,
    undo: &mut UndoLog<S>,
) -> Result<(), Error> {
    let mut result = Ok(());
    each_field!([
        state: &'a mut S,
        memos: &'a mut Memos,
        update: &'a mut S::Update,
        undo: &'a mut UndoLog<S>,
        result: &'a mut Result<(), Error> = &mut result
    ] |lens, channel| {
        let write = (lens.write_mut)(update);
        if K::is_set(write) && result.is_ok() {
            let value = (lens.value_mut)(state);
            let write = mem::take(write);
            let reduce = |cx: &mut ReducerCx<'_, _>| channel.apply(value, write, cx);
            if let Err(cause) = undo.on_field(lens.index, lens.value_mut, memos, reduce) {
                **result = Err(refused(S::SCHEMA.fields[lens.index].name, cause));
            }
        }
    });
    result
}

#[cold]
fn refused(field: &str, cause: BoxError) -> Error {
    let kind = match cause.downcast_ref::<Error>() {
        Some(error) if error.kind() == ErrorKind::Panic => ErrorKind::Panic,
        _ => ErrorKind::Reducer,
    };
    Error::new(kind, format!("the write to `{field}` was refused")).caused_by(cause)
}

/// Adds the writes of `later` after those of `update`.
pub(crate) fn append<S: GraphState>(update: &mut S::Update, mut later: S::Update) {
    each_field!([update: &'a mut S::Update, later: &'a mut S::Update = &mut later] |lens, _| {
        K::append((lens.write_mut)(update), mem::take((lens.write_mut)(later)));
    });
}

/// An update that overwrites each field with its value in `state`.
fn overwriting<S: GraphState>(mut state: S) -> S::Update {
    let mut update = S::update();
    let blank = &S::default();
    each_field!([
        state: &'a mut S = &mut state,
        blank: &'a S,
        update: &'a mut S::Update = &mut update
    ] |lens, _| {
        let value = mem::replace((lens.value_mut)(state), (lens.value)(blank).clone());
        *(lens.write_mut)(update) = K::overwriting(value);
    });
    update
}
