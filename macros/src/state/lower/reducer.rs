//! The expression that makes a field's `Reducer`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::Ident;

use super::{bounds::optional_extreme, names::Names};
use crate::{
    state::model::{BuiltIn, Custom, Field},
    tokens::covering,
};

/// The path of the runtime's function that makes the built-in reducer for the field's type.
pub fn built_in(field: &Field, built_in: BuiltIn, span: Span, names: &Names) -> TokenStream {
    let private = &names.private;
    let name = built_in.name();
    let (function, ty) = match optional_extreme(field) {
        Some(content) => (format_ident!("{name}_optional"), content),
        None => (format_ident!("{name}"), &field.ty),
    };
    // The detour through an alias moves the underline from the type to the reducer's name.
    let ty = covering(quote!(#private::Same<#ty>), &Ident::new(name, span));
    quote!(#private::reducers::#function::<#ty>)
}

/// `reducer`, or its form for an `Option` if the field's type is an alias of one. Only `min` and
/// `max` have such a form.
pub fn seeing_through_aliases(field: &Field, reducer: TokenStream, names: &Names) -> TokenStream {
    let private = &names.private;
    let ty = &field.ty;
    match field.built_in() {
        Some(built_in @ (BuiltIn::Min | BuiltIn::Max)) if optional_extreme(field).is_none() => {
            let choose = format_ident!("__choose_{}", built_in.name());
            quote!(#private::reducers::Extremes::<#ty>::NEW.#choose(#reducer))
        }
        _ => reducer,
    }
}

/// The `Reducer` that calls the user's function.
pub fn custom(field: &Field, custom: &Custom, names: &Names) -> TokenStream {
    let private = &names.private;
    let ty = &field.ty;
    let op = names.op(field);
    let function = &custom.function;
    // We cannot tell a misspelt built-in from the user's function, but rustc can, and it suggests
    // what is in scope.
    let suggestions = function.path.get_ident().map(|_| {
        let built_ins = BuiltIn::ALL.map(|built_in| Ident::new(built_in.name(), Span::call_site()));
        quote!(#(fn #built_ins() {})*)
    });
    // rustc blames this placeholder for a function that does not fit.
    let function_type = covering(quote!(_), function);
    quote!({
        #suggestions
        #private::Reducer::Custom(|__value, __op|
            #private::reduce_with::<#ty, #op, _, #function_type>(#function, __value, __op))
    })
}
