//! `impl HasField`, through which `#[node]` and `graph!` learn what a field holds and takes.

use proc_macro2::TokenStream;
use quote::quote;

use super::{bounds::is_generic, names::Names, setters::checked_alias_of};
use crate::{
    key::key_type,
    state::model::{BuiltIn, Field, State},
    types::{is_named, is_number, option_content},
};

/// The usual types of fields besides numbers. No one makes their names aliases of an `Option`.
const NO_OPTIONS: [&str; 9] = [
    "bool", "String", "Vec", "VecDeque", "HashMap", "BTreeMap", "HashSet", "BTreeSet", "Duration",
];

pub fn impls(state: &State, names: &Names) -> TokenStream {
    let Names {
        private, own_type, ..
    } = names;
    let (generics, _, clause) = state.generics.split_for_impl();
    let impls = state.fields.iter().enumerate().map(|(index, field)| {
        let key = key_type(&field.name(), private);
        let ty = &field.ty;
        let write = names.write(field);
        let optional = optional(state, field, private);
        let takes = takes(field);
        let mut takes = quote!(#private::#takes);
        // If the reducer does not fit, the alias is an error, and a write to the field adds none.
        if let Some(alias) = checked_alias_of(state, field, names) {
            takes = quote!(<#alias as #private::Naming<#takes>>::Type);
        }
        let info = quote!(#private::FieldInfo<#index, #optional, #takes>);
        quote!(impl #generics #private::HasField<#key, #ty, #write, #info> for #own_type #clause {})
    });
    impls.collect()
}

/// Whether the field is an `Option`, as a type. Where its spelling leaves that open, rustc is asked
/// in a constant, which cannot mention generic parameters.
fn optional(state: &State, field: &Field, private: &TokenStream) -> TokenStream {
    let ty = &field.ty;
    if option_content(ty).is_some() {
        return quote!(#private::Yes);
    }
    if is_number(ty) || is_named(ty, &NO_OPTIONS) || is_generic(state, ty) {
        return quote!(#private::No);
    }
    quote! {
        #private::Flag<{
            use #private::NotAnOption as _;
            <#private::OptionProbe<#ty>>::IS_OPTION
        }>
    }
}

/// The name of the runtime's type for how the field takes a value.
fn takes(field: &Field) -> TokenStream {
    match field.built_in() {
        _ if field.reducer.is_none() => quote!(Replaces),
        _ if field.update_type().is_some() => quote!(FoldsOther),
        Some(BuiltIn::AddMessages) => quote!(AddsMessages),
        Some(BuiltIn::Append | BuiltIn::Merge | BuiltIn::Union) => quote!(Extends),
        Some(BuiltIn::Add | BuiltIn::Min | BuiltIn::Max) | None => quote!(Folds),
    }
}
