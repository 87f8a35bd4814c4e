//! An update's writes to one reduced field.

use std::{fmt, mem, slice};

/// What an update does to a field that has a reducer: perhaps an overwrite, then operations in
/// order.
///
/// `Op` is what the reducer takes: the field's own type, except for `add_messages` and reducers
/// that name another.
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
/// let update = Tally::update().count(1).overwrite_count(10).count(2).count(3);
/// assert_eq!((update.count.overwrite(), update.count.ops()), (Some(&10), &[2, 3][..]));
/// ```
///
/// A reducer of your own names its `Op` with `update`. This one can also refuse a write:
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use stategraph::prelude::*;
///
/// #[derive(Clone, Serialize, Deserialize)]
/// enum Edit {
///     Push(String),
///     Pop,
/// }
///
/// fn edit(stack: &mut Vec<String>, edit: Edit) -> Result<(), &'static str> {
///     match edit {
///         Edit::Push(step) => stack.push(step),
///         Edit::Pop => drop(stack.pop().ok_or("the plan is empty")?),
///     }
///     Ok(())
/// }
///
/// #[derive(GraphState, Clone, Default)]
/// struct Plan {
///     #[reducer(edit, update = Edit, replay)]
///     steps: Vec<String>,
/// }
///
/// let mut plan = Plan::default();
/// plan.apply(Plan::update().steps(Edit::Push("search".into()))).unwrap();
/// assert!(plan.apply(Plan::update().steps(Edit::Pop).steps(Edit::Pop)).is_err());
/// assert_eq!(plan.steps, ["search"]);
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Writes<T, Op = T> {
    pub(crate) overwrite: Option<T>,
    pub(crate) ops: Ops<Op>,
}

impl<T, Op> Writes<T, Op> {
    /// The value that replaces the field's before the operations apply.
    pub fn overwrite(&self) -> Option<&T> {
        self.overwrite.as_ref()
    }

    /// The operations, in the order in which they apply.
    pub fn ops(&self) -> &[Op] {
        self.ops.as_slice()
    }

    /// Whether the field is left alone.
    pub fn is_empty(&self) -> bool {
        self.overwrite.is_none() && self.ops().is_empty()
    }

    /// Adds an operation.
    #[inline]
    pub fn push(&mut self, op: Op) {
        self.ops.push(op);
    }

    /// Replaces the field's value, and with it all that was written so far.
    pub fn set_overwrite(&mut self, value: T) {
        self.overwrite = Some(value);
        self.ops = Ops::None;
    }
}

impl<T, Op> Default for Writes<T, Op> {
    fn default() -> Self {
        Self {
            overwrite: None,
            ops: Ops::None,
        }
    }
}

impl<T, Op> Extend<Op> for Writes<T, Op> {
    fn extend<I: IntoIterator<Item = Op>>(&mut self, ops: I) {
        for op in ops {
            self.push(op);
        }
    }
}

impl<T: fmt::Debug, Op: fmt::Debug> fmt::Debug for Writes<T, Op> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        if let Some(value) = &self.overwrite {
            list.entry(&format_args!("overwrite {value:?}"));
        }
        list.entries(self.ops()).finish()
    }
}

/// A list that holds its first item inline, so that the usual update allocates nothing.
#[derive(Clone, PartialEq, Eq)]
pub enum Ops<Op> {
    None,
    One(Op),
    Many(Vec<Op>),
}

impl<Op> Ops<Op> {
    #[inline]
    fn push(&mut self, op: Op) {
        *self = match mem::replace(self, Self::None) {
            Self::None => Self::One(op),
            Self::One(first) => Self::Many(vec![first, op]),
            Self::Many(mut ops) => {
                ops.push(op);
                Self::Many(ops)
            }
        };
    }

    fn as_slice(&self) -> &[Op] {
        match self {
            Self::None => &[],
            Self::One(op) => slice::from_ref(op),
            Self::Many(ops) => ops,
        }
    }

    pub(crate) fn as_mut_slice(&mut self) -> &mut [Op] {
        match self {
            Self::None => &mut [],
            Self::One(op) => slice::from_mut(op),
            Self::Many(ops) => ops,
        }
    }

    #[inline]
    pub(crate) fn try_each<E>(self, mut each: impl FnMut(Op) -> Result<(), E>) -> Result<(), E> {
        match self {
            Self::None => Ok(()),
            Self::One(op) => each(op),
            Self::Many(ops) => ops.into_iter().try_for_each(each),
        }
    }

    pub(crate) fn each(self, mut each: impl FnMut(Op)) {
        let Ok(()) = self.try_each::<std::convert::Infallible>(|op| {
            each(op);
            Ok(())
        });
    }
}

/// Generated code clones through this, so that rustc blames the field's type rather than our
/// wrapper.
#[inline]
pub fn clone_write<T: Clone>(write: &Option<T>) -> Option<T> {
    write.clone()
}

/// Like [`clone_write`], for a reduced field.
#[inline]
pub fn clone_writes<T: Clone, Op: Clone>(writes: &Writes<T, Op>) -> Writes<T, Op> {
    writes.clone()
}
