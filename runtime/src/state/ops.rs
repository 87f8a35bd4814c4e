//! What the executor does to states and updates, each as one visitor.

use std::{any::Any, mem, sync::Arc};

pub(crate) use super::graph_state::{append, prepare};
use super::{
    channel::Channel,
    graph_state::{GraphState, Lens, Visitor, apply, each_field},
    undo::{Memos, ReducerCx, UndoLog},
};
use crate::error::{BoxError, Error, ErrorKind};

/// A state with the indexes that its reducers keep. The state is copied only if it is changed while
/// shared.
pub(crate) struct Tracked<S> {
    pub(crate) value: Arc<S>,
    memos: Memos,
    /// An equal state that nothing shares, which gets every update too. `executor::spare` says why.
    spare: Option<Box<Self>>,
}

impl<S: GraphState> Tracked<S> {
    pub(crate) fn new(value: Arc<S>) -> Self {
        Self {
            value,
            memos: Memos::default(),
            spare: None,
        }
    }

    #[inline]
    pub(crate) fn apply(
        &mut self,
        update: &mut S::Update,
        undo: &mut UndoLog<S>,
    ) -> Result<(), Error> {
        if self.spare.is_some() {
            self.apply_to_spare(update);
        }
        let state = Arc::make_mut(&mut self.value);
        apply(state, &mut self.memos, update, undo)
    }

    #[inline(never)]
    fn apply_to_spare(&mut self, update: &S::Update) {
        self.spare.take_if(|spare| {
            let applied = spare.apply(&mut update.clone(), &mut UndoLog::new(false));
            applied.is_err()
        });
    }

    pub(crate) fn take_spare(&mut self) -> Option<Box<Self>> {
        self.spare.take()
    }

    pub(crate) fn keep_spare(&mut self, spare: Box<Self>) {
        self.spare = Some(spare);
    }

    /// How many states this holds.
    pub(crate) fn copies(&self) -> u64 {
        1 + self.spare.as_ref().map_or(0, |spare| spare.copies())
    }

    /// Has the reducers do what they have put off under [`UndoLog::replaying`].
    pub(crate) fn end_replay(&mut self) -> Result<(), Error> {
        let mut result = Ok(());
        for field in self.memos.take_unfinished() {
            each_field!([
                state: &'a mut S = Arc::make_mut(&mut self.value),
                memos: &'a mut Memos = &mut self.memos,
                field: usize,
                result: &'a mut Result<(), BoxError> = &mut result
            ] |lens, channel| {
                if lens.index == *field && result.is_ok() {
                    let value = (lens.value_mut)(state);
                    let mut cx = ReducerCx::new(memos, *field);
                    **result = channel.apply(value, K::Write::default(), &mut cx);
                }
            });
        }
        result.map_err(|cause| Error::new(ErrorKind::Reducer, "a replay failed").caused_by(cause))
    }

    pub(crate) fn revert(&mut self, undo: &mut UndoLog<S>) {
        self.spare = None;
        undo.revert(Arc::make_mut(&mut self.value), &mut self.memos);
    }

    /// Borrows the state for changes that bypass the reducers, and drops the memos of the fields
    /// that `edited` picks, which those changes would make wrong.
    pub(crate) fn edit(&mut self, edited: impl Fn(usize) -> bool) -> &mut S {
        self.spare = None;
        self.memos.retain(|field| !edited(field));
        Arc::make_mut(&mut self.value)
    }

    /// Gives each field that is never stored the value that it would have after loading.
    pub(crate) fn reset_transient(&mut self) {
        if !S::SCHEMA.has_transient {
            return;
        }
        let mut spare = self.spare.take();
        if let Some(spare) = &mut spare {
            spare.reset_transient();
        }
        let state = self.edit(|field| !S::SCHEMA.is_stored(field));
        each_field!([state: &'a mut S, blank: &'a mut S = &mut blank()] |lens, _| {
            if !S::SCHEMA.is_stored(lens.index) {
                mem::swap((lens.value_mut)(state), (lens.value_mut)(blank));
            }
        });
        self.spare = spare;
    }
}

/// A state whose fields have the values that they take when nothing is stored for them.
pub(crate) fn blank<S: GraphState>() -> S {
    let mut state = S::default();
    state.set_serde_defaults();
    state
}

/// An update that hands each field's value to its reducer.
pub(crate) fn adding<S: GraphState>(state: &S) -> S::Update {
    let mut update = S::update();
    each_field!([state: &'a S, update: &'a mut S::Update = &mut update] |lens, _| {
        *(lens.write_mut)(update) = K::adding((lens.value)(state).clone());
    });
    update
}

/// Calls `each(field, exclusive)` for the fields that `update` writes.
pub(crate) fn written<S: GraphState>(update: &S::Update, each: &mut dyn FnMut(usize, bool)) {
    each_field!([update: &'a S::Update, each: &'a mut dyn FnMut(usize, bool)] |lens, _| {
        let write = (lens.write)(update);
        if K::is_set(write) {
            each(lens.index, K::is_exclusive(write));
        }
    });
}

/// Drops the writes to the fields that `unwanted` picks.
pub(crate) fn discard<S: GraphState>(update: &mut S::Update, unwanted: &dyn Fn(usize) -> bool) {
    each_field!([update: &'a mut S::Update, unwanted: &'a dyn Fn(usize) -> bool] |lens, _| {
        if unwanted(lens.index) {
            *(lens.write_mut)(update) = K::Write::default();
        }
    });
}

/// Shows `each` every reducer operation in `update`.
pub(crate) fn each_op<S: GraphState>(update: &S::Update, each: &mut dyn FnMut(&dyn Any)) {
    each_field!([update: &'a S::Update, each: &'a mut dyn FnMut(&dyn Any)] |lens, _| {
        K::each_op((lens.write)(update), each);
    });
}
