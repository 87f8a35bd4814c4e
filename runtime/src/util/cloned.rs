//! A clone that users' crates need not compile.

/// A derived `clone` is compiled anew in each crate that calls it, and this is not, for the types
/// that `codegen::precompiled` lists.
#[inline(never)]
pub(crate) fn cloned<T: Clone>(value: &T) -> T {
    value.clone()
}
