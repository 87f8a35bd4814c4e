//! The `where` clauses of generated impls.
//!
//! Only types that mention a generic parameter are bounded. The others are checked where they are
//! used, which reports the mistake at the declaration.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Ident, parse_quote};

use super::names::Names;
use crate::{
    state::{
        model::{BuiltIn, Field, State},
        thread_safety::is_doubtful,
    },
    tokens::{checked_alias, generic_arguments, mentions},
    types::option_content,
};

/// The state's own predicates, then `more` without repetitions.
pub fn where_clause(state: &State, more: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    let own = state
        .generics
        .where_clause
        .iter()
        .flat_map(|clause| &clause.predicates);
    let mut seen = HashSet::new();
    let more = more
        .into_iter()
        .filter(|predicate| seen.insert(predicate.to_string()));
    quote!(where #(#own,)* #(#more,)*)
}

/// A predicate that switches its impl off when it is false, where rustc would otherwise reject the
/// impl.
pub fn only_if(ty: &dyn ToTokens, bound: &TokenStream) -> TokenStream {
    quote!(for<'__any> #ty: #bound)
}

/// The field's type, and its reducer's if the user named one.
pub fn user_types(field: &Field) -> impl Iterator<Item = &syn::Type> {
    [&field.ty].into_iter().chain(field.update_type())
}

/// Whether `ty` mentions one of the state's generic parameters.
pub fn is_generic(state: &State, ty: &syn::Type) -> bool {
    let parameters = generic_arguments(&state.generics);
    let is_parameter = |ident: &Ident| mentions(parameters.clone(), &|it| it == ident);
    mentions(ty.to_token_stream(), &is_parameter)
}

/// The predicates under which the struct is a `GraphState`.
pub fn of_state(state: &State, names: &Names) -> Vec<TokenStream> {
    let Names {
        private, own_type, ..
    } = names;
    let shareable =
        quote!(::core::clone::Clone + ::core::marker::Send + ::core::marker::Sync + 'static);
    let mut predicates = Vec::new();
    if has_checks(state) {
        // If a check fails, the alias is an error. rustc then takes these bounds to hold, the
        // second for every type, and so does not report the mistake again.
        let checked = checked_state();
        let thread_safe = quote!(::core::marker::Send + ::core::marker::Sync);
        predicates.push(only_if(own_type, &quote!(#private::Checked<#checked>)));
        predicates.push(only_if(&checked, &thread_safe));
    } else {
        let bound = quote!(::core::default::Default + #shareable);
        predicates.push(only_if(own_type, &bound));
    }
    if let Some(from) = &state.history.from
        && is_generic(state, from)
    {
        predicates.extend([
            quote!(#from: #private::GraphState),
            quote!(#own_type: #private::ConvertsFrom<#from>),
        ]);
    }
    for field in &state.fields {
        let encoding = &field.encoding;
        for (at, ty) in user_types(field).enumerate() {
            if !is_generic(state, ty) {
                continue;
            }
            let is_update_type = at > 0;
            predicates.push(quote!(#ty: #shareable));
            if !encoding.is_transient && (is_update_type || encoding.serialize_with.is_none()) {
                predicates.push(quote!(#ty: #private::serde::Serialize));
            }
            if !encoding.is_transient && (is_update_type || encoding.deserialize_with.is_none()) {
                predicates.push(quote!(#ty: #private::serde::de::DeserializeOwned));
            }
        }
        if let Some(built_in) = field.built_in()
            && is_generic(state, &field.ty)
        {
            let ty = optional_extreme(field).unwrap_or(&field.ty);
            let fits = fitting_trait(built_in);
            predicates.push(quote!(#ty: #private::reducers::#fits));
        }
    }
    predicates
}

/// Whether the state is checked by a constant, which cannot use generic parameters.
fn has_checks(state: &State) -> bool {
    !state.is_placeholder && state.generics.params.is_empty()
}

/// An alias of `()`, which is an error if the state fails its checks.
fn checked_state() -> Ident {
    Ident::new("__Checked", Span::call_site())
}

/// The definition of [`checked_state`].
pub fn checks(state: &State, names: &Names) -> Option<TokenStream> {
    let Names {
        private, own_type, ..
    } = names;
    let types = state.fields.iter().flat_map(user_types);
    let doubtful = types.filter(|ty| is_doubtful(ty));
    let check = quote! {
        #private::is_clone_and_default::<#own_type>()
        #(+ #private::is_thread_safe::<#doubtful>())*
    };
    has_checks(state).then(|| checked_alias(&checked_state(), &parse_quote!(()), &check, private))
}

/// `ty`, or an error if the state fails its checks.
pub fn if_checked(state: &State, ty: &dyn ToTokens, names: &Names) -> TokenStream {
    let private = &names.private;
    let checked = checked_state();
    if has_checks(state) {
        quote!(<#checked as #private::Naming<#ty>>::Type)
    } else {
        quote!(#ty)
    }
}

/// The `T` of an `Option<T>` under `min` or `max`.
pub fn optional_extreme(field: &Field) -> Option<&syn::Type> {
    match field.built_in()? {
        BuiltIn::Min | BuiltIn::Max => option_content(&field.ty),
        _ => None,
    }
}

/// The runtime's trait for the types that the reducer fits.
fn fitting_trait(built_in: BuiltIn) -> Ident {
    let name = match built_in {
        BuiltIn::AddMessages => "MessageList",
        BuiltIn::Add => "Number",
        BuiltIn::Append => "List",
        BuiltIn::Merge => "Map",
        BuiltIn::Union => "Set",
        BuiltIn::Min | BuiltIn::Max => "Ordered",
    };
    Ident::new(name, Span::call_site())
}
