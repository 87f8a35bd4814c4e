//! The names and types that all parts of a state's generated code share.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Generics, Ident, ext::IdentExt, parse_quote};

use crate::{
    crate_path,
    state::model::{BuiltIn, Field, Reducer, State},
    tokens::{generic_arguments, mentions},
};

/// The names that all generated items share.
pub struct Names {
    /// The runtime's hidden module.
    pub private: TokenStream,
    /// The state's name as users read it.
    pub state_name: String,
    /// The state's type, as in `Chat<T>`.
    pub own_type: TokenStream,
    /// The name of the update type, as in `ChatUpdate`.
    pub update: Ident,
    /// The update's type parameter for its write set.
    pub set: Ident,
    /// The state's generics and then `set`.
    pub update_generics: Generics,
    /// The state's generic arguments, each followed by a comma.
    arguments: TokenStream,
    /// A type parameter of the plain setters, which is a second name for `set`.
    pub listed: Ident,
    /// A type parameter of the setters that tells a trait's implementations apart. Callers never
    /// write it.
    pub inferred: Ident,
    /// The module of the types that stand for fields.
    pub markers: Ident,
    /// The struct of the plain fields' keys. Its name is the advice in rustc's "no field `x` on
    /// type .." for a mistake in a `writes!` list.
    pub keys: Ident,
}

impl Names {
    pub fn new(state: &State) -> Self {
        let runtime = crate_path::runtime();
        let private = quote!(#runtime::__private);
        let ident = &state.ident;
        let set = unused_name("W", &state.source);
        let mut update_generics = state.generics.clone();
        update_generics
            .params
            .push(parse_quote!(#set = #private::AnyField));
        let (_, own_arguments, _) = state.generics.split_for_impl();
        let state_name = ident.unraw().to_string();
        let keys = unused_name(&format!("{state_name}FieldsWithoutReducer"), &state.source);
        let span = ident.span().resolved_at(Span::call_site());
        Self {
            private,
            state_name,
            own_type: quote!(#ident #own_arguments),
            update: format_ident!("{}Update", ident, span = span),
            set,
            update_generics,
            arguments: generic_arguments(&state.generics),
            listed: unused_name("Listed", &state.source),
            markers: unused_name("field", &state.source),
            keys,
            inferred: unused_name("Inferred", &state.source),
        }
    }

    /// The update that may write the fields in `set`.
    pub fn update_of(&self, set: &dyn ToTokens) -> TokenStream {
        let Self {
            update, arguments, ..
        } = self;
        quote!(#update<#arguments #set>)
    }

    pub fn full_update(&self) -> TokenStream {
        let private = &self.private;
        self.update_of(&quote!(#private::AnyField))
    }

    /// What the field's reducer takes.
    pub fn op(&self, field: &Field) -> TokenStream {
        let private = &self.private;
        match &field.reducer {
            Some(Reducer::BuiltIn(BuiltIn::AddMessages, _)) => quote!(#private::MessageOp),
            _ => field.update_type().unwrap_or(&field.ty).to_token_stream(),
        }
    }

    /// The type of the field in the update.
    pub fn write(&self, field: &Field) -> TokenStream {
        let private = &self.private;
        let ty = &field.ty;
        let op = self.op(field);
        match field.reducer {
            Some(_) => quote!(#private::Writes<#ty, #op>),
            None => quote!(::core::option::Option<#ty>),
        }
    }
}

/// `wanted`, with `_` appended until no name in `source` equals it. Type names have no hygiene, so
/// a generated one could otherwise hide one of the user's.
fn unused_name(wanted: &str, source: &TokenStream) -> Ident {
    let mut name = wanted.to_owned();
    while mentions(source.clone(), &|ident| ident.unraw() == name) {
        name.push('_');
    }
    Ident::new(&name, Span::call_site())
}

/// The parameter of a setter. It cannot hide a function of the user's.
pub fn value_parameter() -> Ident {
    Ident::new("value", Span::mixed_site())
}
