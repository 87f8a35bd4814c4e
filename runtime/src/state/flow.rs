//! Which fields a node reads and writes, as constants.

use std::any::Any;

/// What a `#[node]` or a subgraph declares. Any other node declares nothing.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    /// The certain ones are needed: the node cannot run while one is `None`.
    pub reads: Uses,
    /// The certain ones are always set.
    pub writes: Uses,
}

impl Flow {
    /// Reads and writes nothing that is known.
    pub const NONE: Self = Self {
        reads: Uses::NONE,
        writes: Uses::NONE,
    };
}

/// A set of fields, some of which are *certain*. [`Flow`] says what that means.
#[derive(Clone, Copy, Debug)]
pub enum Uses {
    /// One field.
    Field {
        /// Its position in the state.
        index: usize,
        /// Whether it is certain.
        is_certain: bool,
    },
    /// A graph's inputs or outputs. Those that are an `Option` and have no `?` are certain.
    Listed(&'static [Port]),
    /// The fields of each.
    All(&'static [Uses]),
    /// The writes of a node or else those of its error handler.
    Either(&'static [Uses; 2]),
}

/// A field in a graph's `#[inputs]` or `#[outputs]`.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    /// Its position in the state.
    pub index: usize,
    /// If the field is an `Option` that must be set, tells whether a value of it is `Some`.
    pub is_some: Option<fn(&dyn Any) -> bool>,
    /// Whether it is listed without a `?`.
    pub is_required: bool,
}

impl Port {
    /// The same field, listed with a `?`.
    pub const fn optional(self) -> Self {
        Self {
            index: self.index,
            is_some: None,
            is_required: false,
        }
    }
}

/// The fields with the indexes `page * PAGE..(page + 1) * PAGE`, one bit each. Constants cannot
/// allocate, so a wider state is worked through page by page.
pub(crate) type FieldBits = u128;

pub(crate) const PAGE: usize = FieldBits::BITS as usize;

impl Uses {
    /// No field.
    pub const NONE: Self = Self::All(&[]);

    /// The certain fields on `page`.
    pub(crate) const fn certain(&self, page: usize) -> FieldBits {
        self.bits(page, true)
    }

    /// Whether the field with this index is certain.
    pub(crate) const fn is_certain(&self, field: usize) -> bool {
        self.bits(field / PAGE, true) & bit(field, field / PAGE) != 0
    }

    /// Whether the field with this index is in the set, certain or not.
    pub(crate) const fn contains(&self, field: usize) -> bool {
        self.bits(field / PAGE, false) & bit(field, field / PAGE) != 0
    }

    const fn bits(&self, page: usize, only_certain: bool) -> FieldBits {
        let mut bits = 0;
        match *self {
            Self::Field { index, is_certain } => {
                if is_certain || !only_certain {
                    bits = bit(index, page);
                }
            }
            Self::Listed(mut ports) => {
                while let [port, rest @ ..] = ports {
                    if port.is_some.is_some() || !only_certain {
                        bits |= bit(port.index, page);
                    }
                    ports = rest;
                }
            }
            Self::All(mut parts) => {
                while let [part, rest @ ..] = parts {
                    bits |= part.bits(page, only_certain);
                    parts = rest;
                }
            }
            Self::Either([one, other]) if only_certain => {
                bits = one.bits(page, true) & other.bits(page, true);
            }
            Self::Either([one, other]) => bits = one.bits(page, false) | other.bits(page, false),
        }
        bits
    }
}

/// The field's bit, or none if the field is on another page.
pub(crate) const fn bit(field: usize, page: usize) -> FieldBits {
    if field / PAGE == page {
        1 << (field % PAGE)
    } else {
        0
    }
}
