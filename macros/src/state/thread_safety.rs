//! Which fields look as if they were not `Send + Sync`.
//!
//! Such a field breaks many bounds, so it gets a check of its own that silences the others. The
//! state's impls then depend on that check. That would be a cycle for a type whose own bounds
//! depend on those impls, such as `Tool<Chat>` inside `Chat`, so not every field can have one.

use syn::{PathArguments, Type, TypeParamBound, TypeTraitObject};

use crate::types::{arguments_of, bare};

/// The types of std that are never `Sync`.
const UNSHARED: [&str; 3] = ["Rc", "RefCell", "Cell"];
/// The types of std that are not `Send + Sync` unless their content is.
const WRAPPERS: [&str; 4] = ["Option", "Vec", "Box", "Arc"];

/// Whether `ty` is spelt like one of the usual mistakes. Only rustc decides whether it is one.
pub fn is_doubtful(ty: &Type) -> bool {
    let content = |name: &&str| match arguments_of(ty, name)?[..] {
        [content] => Some(content),
        _ => None,
    };
    match bare(ty) {
        Type::Ptr(_) => true,
        Type::TraitObject(object) => may_lack_bounds(object),
        _ if UNSHARED.iter().find_map(content).is_some() => true,
        _ => WRAPPERS.iter().find_map(content).is_some_and(is_doubtful),
    }
}

/// Whether `object` leaves out `Send` or `Sync`. A trait with arguments in angle brackets does not
/// count, because it may have both as supertraits and depend on the state, as `Middleware<Chat>`
/// does.
fn may_lack_bounds(object: &TypeTraitObject) -> bool {
    let traits = || {
        object.bounds.iter().filter_map(|bound| match bound {
            TypeParamBound::Trait(bound) => bound.path.segments.last(),
            _ => None,
        })
    };
    let has = |name: &str| traits().any(|last| last.ident == name);
    let is_generic =
        traits().any(|last| matches!(last.arguments, PathArguments::AngleBracketed(_)));
    !(is_generic || has("Send") && has("Sync"))
}
