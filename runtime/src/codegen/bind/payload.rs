//! The type of a worker's payload, which ties the places that send it to the function that takes
//! it.

use std::{marker::PhantomData, ops::Deref};

use super::{arguments::Form, function::Function};
use crate::{
    engine::{
        graph::{
            node_types::{FitPayload, NodeTypes},
            targets::{Payload, PayloadValue, Targets},
        },
        migrate::{fit_input, fit_payload},
    },
    error::NodeError,
    limits::MAX_TASKS_PER_STEP,
    state::GraphState,
};

/// Sends and takes the payloads of a worker that takes a `P`.
pub struct WorkerPayload<P> {
    get: fn(&Payload) -> Result<P, NodeError>,
    send: fn(&mut Targets, usize, Vec<P>),
    fit: FitPayload,
}

/// The type with which a worker takes its payload. `Ownership` comes from [`PayloadProbe`].
#[diagnostic::on_unimplemented(
    message = "this node is sent payloads, but it takes `{Self}`, which cannot be one",
    label = "must take `(Payload)` or `(&State, Payload)`",
    note = "a payload is stored with the thread, so it is an owned value that implements `Clone`, \
            `Serialize` and `Deserialize`",
    note = "in place of a reference, take and send what owns the data, such as a `String` for a \
            `&str`",
    note = "a `#[node]` marks the argument that it is sent with `#[payload]`"
)]
pub trait PayloadArgument<Ownership, Which> {
    /// `Self` again. It stays unknown if it is refused, so that the places that send it are not
    /// refused as well.
    type Accepted;

    fn worker() -> WorkerPayload<Self::Accepted>;
}

#[diagnostic::do_not_recommend]
impl<P: PayloadValue> PayloadArgument<Owned, Form<0>> for P {
    type Accepted = P;

    fn worker() -> WorkerPayload<P> {
        WorkerPayload::new()
    }
}

/// A trait without implementations, for the implementation below that must never apply.
pub trait Impossible: PayloadValue {}

/// Never applies. Given a lone implementation, rustc would read `Accepted` from it before checking
/// its bound.
#[diagnostic::do_not_recommend]
impl<P: Impossible> PayloadArgument<Owned, Form<1>> for P {
    type Accepted = P;

    fn worker() -> WorkerPayload<P> {
        WorkerPayload::new()
    }
}

/// Checks that a worker's argument `V` can be a payload.
pub fn takes_payload<V, Ownership, Which, P>(_: PhantomData<(V, Ownership)>) -> WorkerPayload<P>
where
    V: PayloadArgument<Ownership, Which, Accepted = P>,
{
    V::worker()
}

/// Finds out whether the payload `V` borrows: method lookup takes this type's `ownership` if it
/// does, and otherwise that of [`NotBorrowed`]. No bound can do that, because a `&str` passes for
/// `DeserializeOwned` until lifetimes are checked, and then gets rustc's errors instead of ours.
pub struct PayloadProbe<V>(NotBorrowed<V>);

pub struct NotBorrowed<V>(PhantomData<V>);

pub struct Owned;
pub struct Borrowed;

/// The types that [`PayloadProbe`] takes for borrowed.
pub trait Borrows {
    type Ownership;
}

impl<T: ?Sized> Borrows for &T {
    type Ownership = Borrowed;
}

impl<T: Borrows> Borrows for Option<T> {
    type Ownership = Borrowed;
}

impl<T: Borrows> Borrows for Vec<T> {
    type Ownership = Borrowed;
}

impl<F, S, C, Needed, V, R> Function<'_, F, S, C, Needed, V, R> {
    #[inline]
    pub fn payload(&self) -> PayloadProbe<V> {
        PayloadProbe(NotBorrowed(PhantomData))
    }
}

impl<V: Borrows> PayloadProbe<V> {
    /// A projection, so that it stays unknown, and quiet, if an earlier error left `V` unknown.
    pub fn ownership(&self) -> PhantomData<(V, V::Ownership)> {
        PhantomData
    }
}

impl<V> Deref for PayloadProbe<V> {
    type Target = NotBorrowed<V>;

    #[inline]
    fn deref(&self) -> &NotBorrowed<V> {
        &self.0
    }
}

impl<V> NotBorrowed<V> {
    #[inline]
    pub fn ownership(&self) -> PhantomData<(V, Owned)> {
        PhantomData
    }
}

/// Holds only for `P` itself, so that items of another type get this message.
#[diagnostic::on_unimplemented(
    message = "this sends each `{Self}` to a worker that takes `{P}`",
    label = "its items must be `{P}`",
    note = "convert the items, as with `.into_iter().map(..)` or `.iter().cloned()`, or change \
            the worker's argument"
)]
pub trait SentAs<P> {
    fn into_payload(self) -> P;
}

#[diagnostic::do_not_recommend]
impl<P> SentAs<P> for P {
    fn into_payload(self) -> P {
        self
    }
}

impl<P: PayloadValue> WorkerPayload<P> {
    pub(super) const fn new() -> Self {
        Self {
            get: Payload::get,
            send: |targets, worker, payloads| targets.send(worker, payloads, 0),
            fit: fit_payload::<P>,
        }
    }

    /// For a subgraph that is sent updates of its state `S`. Those are stored with the state's
    /// version, so that they can be converted later.
    pub(super) const fn of_input<S: GraphState<Update = P>>() -> Self {
        Self {
            get: Payload::get,
            send: |targets, worker, inputs| targets.send(worker, inputs, S::SCHEMA.version),
            fit: fit_input::<S>,
        }
    }
}

impl<P> WorkerPayload<P> {
    /// Adds the check of this worker's stored payloads to `types`.
    pub fn add_to<'a>(&self, types: NodeTypes<'a>) -> NodeTypes<'a> {
        NodeTypes {
            payload: Some(self.fit),
            ..types
        }
    }

    pub fn take(&self, payload: Option<&Payload>) -> Result<P, NodeError> {
        (self.get)(payload.ok_or("this worker's task has no payload")?)
    }

    pub fn send(&self, payload: P, targets: &mut Targets, worker: usize) {
        (self.send)(targets, worker, vec![payload]);
    }

    pub fn send_each<Item>(
        &self,
        payloads: impl Iterator<Item = Item>,
        targets: &mut Targets,
        worker: usize,
    ) where
        Item: SentAs<P>,
    {
        // One more than the limit is enough to be refused, and stops an endless iterator.
        let room = (MAX_TASKS_PER_STEP + 1).saturating_sub(targets.tasks.len());
        let payloads = payloads.take(room).map(SentAs::into_payload).collect();
        (self.send)(targets, worker, payloads);
    }
}
