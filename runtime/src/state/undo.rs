//! What a reducer may keep beside a field: how to undo its writes, and *memos*, which are indexes
//! that make it fast.

use std::any::Any;

type Revert<T> = Box<dyn FnOnce(&mut T)>;

/// Takes applied writes back, at a cost in proportion to the writes rather than the state.
pub(crate) struct UndoLog<S> {
    /// In the order of the writes. It is `None` if the log does not record.
    reverts: Option<Vec<Revert<S>>>,
    /// Whether a recorded write dropped a memo. Memos made since then are wrong once it is undone.
    outdates_memos: bool,
    is_replaying: bool,
}

impl<S: 'static> UndoLog<S> {
    pub(crate) fn new(recording: bool) -> Self {
        Self {
            reverts: recording.then(Vec::new),
            outdates_memos: false,
            is_replaying: false,
        }
    }

    /// A log for a run of stored updates between which nobody looks at the state. Reducers may put
    /// work off until `Tracked::end_replay`.
    pub(crate) fn replaying() -> Self {
        Self {
            is_replaying: true,
            ..Self::new(false)
        }
    }

    pub(crate) fn recording() -> Self {
        Self::new(true)
    }

    /// Runs `work` on one field, and keeps what it recorded even if it fails.
    #[inline]
    pub(crate) fn on_field<T: 'static, R>(
        &mut self,
        field: usize,
        value_mut: fn(&mut S) -> &mut T,
        memos: &mut Memos,
        work: impl FnOnce(&mut ReducerCx<'_, T>) -> R,
    ) -> R {
        if self.reverts.is_some() {
            return self.record(field, value_mut, memos, work);
        }
        work(&mut ReducerCx {
            is_replaying: self.is_replaying,
            ..ReducerCx::new(memos, field)
        })
    }

    #[inline(never)]
    fn record<T: 'static, R>(
        &mut self,
        field: usize,
        value_mut: fn(&mut S) -> &mut T,
        memos: &mut Memos,
        work: impl FnOnce(&mut ReducerCx<'_, T>) -> R,
    ) -> R {
        let mut reverts = Vec::new();
        let mut cx = ReducerCx {
            reverts: Some(&mut reverts),
            ..ReducerCx::new(memos, field)
        };
        let result = work(&mut cx);
        self.outdates_memos |= cx.forgot_memo;
        let log = self.reverts.get_or_insert_default();
        log.push(Box::new(move |state| {
            for revert in reverts.into_iter().rev() {
                revert(value_mut(state));
            }
        }));
        result
    }

    /// Undoes the recorded writes, last first, and empties the log.
    pub(crate) fn revert(&mut self, state: &mut S, memos: &mut Memos) {
        if let Some(reverts) = &mut self.reverts {
            for revert in reverts.drain(..).rev() {
                revert(state);
            }
        }
        if self.outdates_memos {
            *memos = Memos::default();
        }
    }
}

/// The reducers' memos for one state, each with the index of its field. Dropping them costs only
/// time, except in a replay.
#[derive(Default)]
pub(crate) struct Memos {
    memos: Vec<(usize, Box<dyn Any + Send + Sync>)>,
    /// The fields whose memos hold work that was put off.
    unfinished: Vec<usize>,
}

impl Memos {
    pub(crate) fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        self.memos.retain(|(field, _)| keep(*field));
    }

    pub(super) fn take_unfinished(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.unfinished)
    }
}

/// A reducer's view of the undo log and the memos, for its own field.
pub struct ReducerCx<'a, T> {
    reverts: Option<&'a mut Vec<Revert<T>>>,
    memos: &'a mut Memos,
    field: usize,
    forgot_memo: bool,
    is_replaying: bool,
}

impl<'a, T> ReducerCx<'a, T> {
    /// One that records nothing.
    #[inline]
    pub(super) fn new(memos: &'a mut Memos, field: usize) -> Self {
        Self {
            reverts: None,
            memos,
            field,
            forgot_memo: false,
            is_replaying: false,
        }
    }

    /// Says whether the reducer may leave work in its memo. If so, it is called without operations
    /// when the replay ends.
    pub(crate) fn may_put_off(&mut self) -> bool {
        if self.is_replaying && !self.memos.unfinished.contains(&self.field) {
            self.memos.unfinished.push(self.field);
        }
        self.is_replaying
    }

    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        self.reverts.is_some()
    }

    /// Records how to undo the change that is being made, if the log records.
    #[inline]
    pub(crate) fn on_undo(&mut self, revert: impl FnOnce(&mut T) + 'static) {
        if let Some(reverts) = &mut self.reverts {
            reverts.push(Box::new(revert));
        }
    }

    /// Sets the field, and records the old value for undoing that.
    #[inline]
    pub(crate) fn replace(&mut self, field: &mut T, value: T)
    where
        T: 'static,
    {
        let old = std::mem::replace(field, value);
        self.on_undo(|field| *field = old);
    }

    /// Takes the field's memo out. It is dropped unless the reducer returns it with
    /// [`Self::keep_memo`], so a reducer that fails midway leaves no stale one.
    pub(crate) fn take_memo<M: Any>(&mut self) -> Option<Box<M>> {
        let memos = &mut self.memos.memos;
        let at = memos.iter().position(|(field, _)| *field == self.field)?;
        memos.swap_remove(at).1.downcast().ok()
    }

    pub(crate) fn keep_memo(&mut self, memo: Box<dyn Any + Send + Sync>) {
        self.memos.memos.push((self.field, memo));
    }

    /// Drops the field's memo, for a change that it does not survive. Undoing the change drops the
    /// memos again.
    pub(crate) fn forget_memo(&mut self) {
        self.memos.retain(|field| field != self.field);
        self.forgot_memo = true;
    }
}
