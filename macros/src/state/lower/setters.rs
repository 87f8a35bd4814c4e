//! How users build an update, and the checks against a `writes!` list.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Ident, Type};

use super::{Names, bounds::optional_extreme, local};
use crate::state::{
    model::{BuiltIn, Field, Reducer, State},
    tokens::is_string,
};

pub fn constructors(state: &State, names: &Names) -> TokenStream {
    let Names { state: own_type, state_name, set, .. } = names;
    let (generics, _, clause) = state.generics.split_for_impl();
    let (vis, full_update, update) = (&state.vis, names.full_update(), names.update_of(set));
    let only_doc = format!("An empty update for a node that returns `writes!({state_name}: ..)`.");
    quote! {
        impl #generics #own_type #clause {
            /// An update that writes nothing yet. It has a setter for each field.
            #[inline]
            #vis fn update() -> #full_update {
                ::core::default::Default::default()
            }

            #[doc = #only_doc]
            #[inline]
            #vis fn update_only<#set>() -> #update {
                ::core::default::Default::default()
            }
        }
    }
}

pub fn setters(state: &State, names: &Names) -> TokenStream {
    let (generics, _, clause) = names.update_generics.split_for_impl();
    let update = names.update_of(&names.set);
    let inferred = names.unused("Inferred");
    let permissions = plain_fields(state).map(|field| permission(field, names));
    let setters = state.fields.iter().map(|field| match &field.reducer {
        None => plain_setter(field, names, &inferred),
        Some(reducer) => {
            let overwrite = field.can_overwrite.then(|| overwrite_setter(field));
            let setter = reduced_setter(field, reducer, names, &inferred);
            quote!(#setter #overwrite)
        }
    });
    quote! {
        #(#permissions)*
        impl #generics #update #clause { #(#setters)* }
    }
}

/// `Chat::__PLAIN.topic`, through which rustc checks the names in a `writes!` list.
pub fn plain_field_keys(state: &State, names: &Names) -> TokenStream {
    let Names { private, state: own_type, state_name, .. } = names;
    let (generics, _, clause) = state.generics.split_for_impl();
    let keys = format_ident!("{state_name}FieldsWithoutReducer");
    let (idents, texts): (Vec<_>, Vec<_>) = plain_fields(state).map(|field| (&field.ident, field.name())).unzip();
    quote! {
        #[doc(hidden)]
        pub struct #keys { #(pub #idents: ::core::primitive::u64,)* }

        impl #generics #own_type #clause {
            #[doc(hidden)]
            pub const __PLAIN: #keys = #keys { #(#idents: #private::hash_text(#texts),)* };
        }
    }
}

fn plain_fields(state: &State) -> impl Iterator<Item = &Field> {
    state.fields.iter().filter(|field| field.reducer.is_none())
}

fn permission_name(field: &Field) -> Ident {
    format_ident!("may_write_{}", field.ident, span = Span::call_site())
}

/// A trait for each field, because only so can the error name the field.
fn permission(field: &Field, names: &Names) -> TokenStream {
    let (private, permission, name) = (&names.private, permission_name(field), field.name());
    let (ident, state_name) = (&field.ident, &names.state_name);
    let message = format!("this update may not write `{ident}`");
    let label = format!("`{ident}` is not in the node's `writes!` list");
    let note = format!("add it to the return type, as in `writes!({state_name}: {ident})`, or remove this write");
    quote! {
        #[doc(hidden)]
        #[diagnostic::on_unimplemented(message = #message, label = #label, note = #note)]
        pub trait #permission<At> {}

        #[diagnostic::do_not_recommend]
        impl<Set: #private::Holds<{ #private::hash_text(#name) }, At>, At> #permission<At> for Set {}
    }
}

/// The parameter's type, and the expression that makes a `ty` of it.
fn accepting(ty: &Type) -> (TokenStream, TokenStream) {
    let value = local("value");
    if is_string(ty) {
        (quote!(impl ::core::convert::Into<#ty>), quote!(::core::convert::Into::into(#value)))
    } else {
        (quote!(#ty), quote!(#value))
    }
}

fn plain_setter(field: &Field, names: &Names, inferred: &Ident) -> TokenStream {
    let Field { vis, ident, ty, .. } = field;
    let (set, permission, value) = (&names.set, permission_name(field), local("value"));
    let (parameter, converted) = accepting(ty);
    let doc = format!("Sets `{}`.", field.name());
    quote! {
        #[doc = #doc]
        #[inline]
        #vis fn #ident<#inferred>(mut self, #value: #parameter) -> Self where #set: #permission<#inferred> {
            self.#ident = ::core::option::Option::Some(#converted);
            self
        }
    }
}

fn reduced_setter(field: &Field, reducer: &Reducer, names: &Names, inferred: &Ident) -> TokenStream {
    let Field { vis, ident, ty, .. } = field;
    let (private, value) = (&names.private, local("value"));
    let pushing = |op: &Type| {
        let (parameter, converted) = accepting(op);
        (None, parameter, quote!(self.#ident.push(#converted)))
    };
    let (generic, parameter, write) = match (reducer, optional_extreme(field)) {
        (Reducer::BuiltIn(BuiltIn::AddMessages, _), _) => (
            None,
            quote!(impl #private::IntoMessageOps),
            quote!(::core::iter::Extend::extend(&mut self.#ident, #private::IntoMessageOps::into_ops(#value))),
        ),
        (Reducer::BuiltIn(BuiltIn::Append | BuiltIn::Merge | BuiltIn::Union, _), _) => (
            Some(inferred),
            quote!(impl #private::IntoItems<#ty, #inferred>),
            quote!(self.#ident.push(#private::IntoItems::into_items(#value))),
        ),
        (Reducer::BuiltIn(..), Some(content)) => {
            let (parameter, converted) = accepting(content);
            (None, parameter, quote!(self.#ident.push(::core::option::Option::Some(#converted))))
        }
        (Reducer::BuiltIn(..), None) => pushing(ty),
        (Reducer::Custom(custom), _) => pushing(custom.update.as_ref().unwrap_or(ty)),
        (Reducer::Rejected, _) => (None, quote!(impl ::core::marker::Sized), quote!(let _ = (&mut self, #value))),
    };
    let doc = setter_doc(field);
    quote! {
        #[doc = #doc]
        #[inline]
        #vis fn #ident<#generic>(mut self, #value: #parameter) -> Self {
            #write;
            self
        }
    }
}

fn setter_doc(field: &Field) -> String {
    let name = field.name();
    match field.built_in() {
        Some(BuiltIn::AddMessages) => format!("Adds, replaces or removes one message of `{name}`, or several."),
        Some(BuiltIn::Add) => format!("Adds to `{name}`."),
        Some(BuiltIn::Append) => format!("Appends one item to `{name}`, or several."),
        Some(BuiltIn::Merge) => format!("Inserts one `(key, value)` pair into `{name}`, or several."),
        Some(BuiltIn::Union) => format!("Inserts one item into `{name}`, or several."),
        Some(BuiltIn::Min) => format!("Lowers `{name}` to `value`, if that is less."),
        Some(BuiltIn::Max) => format!("Raises `{name}` to `value`, if that is greater."),
        None => format!("Hands `value` to the reducer of `{name}`."),
    }
}

fn overwrite_setter(field: &Field) -> TokenStream {
    let Field { vis, ident, ty, .. } = field;
    let (setter, value) = (format_ident!("overwrite_{}", ident), local("value"));
    let (parameter, converted) = accepting(ty);
    let doc = format!("Replaces `{}` without its reducer, dropping this update's earlier writes to it.", field.name());
    quote! {
        #[doc = #doc]
        #[inline]
        #vis fn #setter(mut self, #value: #parameter) -> Self {
            self.#ident.replace(#converted);
            self
        }
    }
}
