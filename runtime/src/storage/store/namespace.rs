//! The folder of an item.

use std::fmt;

/// A path of labels, such as `["users", id]`. A label is any text, and equals another only if their
/// bytes do.
///
/// The same holds for keys. The empty text and NUL are allowed, and no character is a separator or
/// a wildcard.
///
/// Arrays, slices, vectors and tuples of strings convert into one. Namespaces sort label by label.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Namespace(pub(super) Vec<String>);

impl Namespace {
    /// The namespace of no labels, which is a prefix of every other.
    pub fn root() -> Self {
        Self::default()
    }

    /// This namespace with one more label.
    #[must_use]
    pub fn child(mut self, label: impl Into<String>) -> Self {
        self.0.push(label.into());
        self
    }

    /// Its labels, outermost first.
    pub fn labels(&self) -> &[String] {
        &self.0
    }
}

impl fmt::Debug for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<Label: AsRef<str>> FromIterator<Label> for Namespace {
    fn from_iter<I: IntoIterator<Item = Label>>(labels: I) -> Self {
        let labels = labels.into_iter().map(|label| label.as_ref().to_owned());
        Self(labels.collect())
    }
}

impl<Label: AsRef<str>, const N: usize> From<[Label; N]> for Namespace {
    fn from(labels: [Label; N]) -> Self {
        Self::from_iter(labels)
    }
}

impl<Label: AsRef<str>, const N: usize> From<&[Label; N]> for Namespace {
    fn from(labels: &[Label; N]) -> Self {
        Self::from_iter(labels)
    }
}

impl<Label: AsRef<str>> From<&[Label]> for Namespace {
    fn from(labels: &[Label]) -> Self {
        Self::from_iter(labels)
    }
}

impl<Label: AsRef<str>> From<Vec<Label>> for Namespace {
    fn from(labels: Vec<Label>) -> Self {
        Self::from_iter(labels)
    }
}

impl From<&Self> for Namespace {
    fn from(namespace: &Self) -> Self {
        namespace.clone()
    }
}

macro_rules! from_tuples {
    ($(($($label:ident $index:tt),*))*) => {$(
        impl<$($label: AsRef<str>),*> From<($($label,)*)> for Namespace {
            fn from(labels: ($($label,)*)) -> Self {
                [$(labels.$index.as_ref()),*].into()
            }
        }
    )*};
}

from_tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
