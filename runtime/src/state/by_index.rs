//! One field of a state or an update, by its position, for code that knows the field's type but
//! cannot spell its name.

use std::{any::Any, mem};

use super::{
    channel::Channel,
    graph_state::{GraphState, Lens, Visitor, each_field},
};

/// The index and the type both come from the derive, so they always agree.
const DERIVED: &str = "the state has a field of this index and type";

/// The field's value, as a `F`.
pub(crate) fn value<S: GraphState, F: 'static>(state: &S, index: usize) -> &F {
    any_value(state, index).downcast_ref().expect(DERIVED)
}

pub(crate) fn any_value<S: GraphState>(state: &S, index: usize) -> &dyn Any {
    struct Find<'a, S> {
        state: &'a S,
        index: usize,
        found: Option<&'a dyn Any>,
    }

    impl<S: GraphState> Visitor<S> for Find<'_, S> {
        fn field<K: Channel>(&mut self, lens: Lens<S, K::Value, K::Write>, _: K) {
            if lens.index == self.index {
                self.found = Some((lens.value)(self.state));
            }
        }
    }

    let mut find = Find {
        state,
        index,
        found: None,
    };
    S::visit(&mut find);
    find.found.expect(DERIVED)
}

/// What `update` holds for the field, as a `W`.
pub(crate) fn write<S: GraphState, W: 'static>(update: &mut S::Update, index: usize) -> &mut W {
    any_write::<S>(update, index).downcast_mut().expect(DERIVED)
}

pub(crate) fn any_write<S: GraphState>(update: &mut S::Update, index: usize) -> &mut dyn Any {
    struct Find<'a, S: GraphState> {
        update: Option<&'a mut S::Update>,
        index: usize,
        found: Option<&'a mut dyn Any>,
    }

    impl<S: GraphState> Visitor<S> for Find<'_, S> {
        fn field<K: Channel>(&mut self, lens: Lens<S, K::Value, K::Write>, _: K) {
            if let Some(update) = self.update.take_if(|_| lens.index == self.index) {
                self.found = Some((lens.write_mut)(update));
            }
        }
    }

    let mut find = Find::<S> {
        update: Some(update),
        index,
        found: None,
    };
    S::visit(&mut find);
    find.found.expect(DERIVED)
}

/// Whether `update` does anything to the field.
pub(crate) fn is_written<S: GraphState>(update: &S::Update, index: usize) -> bool {
    let mut is_written = false;
    each_field!([
        update: &'a S::Update,
        index: usize,
        is_written: &'a mut bool = &mut is_written
    ] |lens, _| {
        if lens.index == *index {
            **is_written = K::is_set((lens.write)(update));
        }
    });
    is_written
}

/// Moves what `update` holds for the field to `destination`, if that is of the same type.
pub(crate) fn move_write<S: GraphState>(
    update: &mut S::Update,
    index: usize,
    destination: &mut dyn Any,
) {
    each_field!([
        update: &'a mut S::Update,
        index: usize,
        destination: &'a mut dyn Any
    ] |lens, _| {
        if lens.index == *index
            && let Some(destination) = destination.downcast_mut::<K::Write>()
        {
            *destination = mem::take((lens.write_mut)(update));
        }
    });
}
