//! How users build an update, and the checks against a `writes!` list.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Ident, Type};

use super::{
    bounds::optional_extreme,
    names::{Names, value_parameter},
    reducer,
};
use crate::{
    key::key_type,
    state::model::{BuiltIn, Field, Reducer, State},
    tokens::{checked_alias, mentions},
    types::{is_number, is_string},
};

/// `update()` and `update_only()` on the state.
pub fn constructors(state: &State, names: &Names) -> TokenStream {
    let Names {
        own_type,
        state_name,
        set,
        ..
    } = names;
    let (generics, _, clause) = state.generics.split_for_impl();
    let vis = &state.vis;
    let full_update = names.full_update();
    let update = names.update_of(set);
    let only_doc = format!("An empty update for a node that returns `writes!({state_name}: ..)`.");
    quote! {
        impl #generics #own_type #clause {
            /// An update that writes nothing yet. It has a setter for each field.
            ///
            /// A node that returns `writes!` starts from `update_only()` instead.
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

    let markers = markers(state, names);
    let aliases = state.fields.iter().filter_map(|field| {
        let reducer = reducer_to_check(state, field, names)?;
        let check = quote!({ let _ = #reducer; 0 });
        let alias = checked_alias(&alias(field), taken_type(field), &check, &names.private);
        Some(alias)
    });
    let setters = state.fields.iter().map(|field| match &field.reducer {
        None => plain_setter(field, names),
        Some(reducer) => {
            let overwrite = field.can_overwrite.then(|| overwrite_setter(field));
            let setter = reduced_setter(state, field, reducer, names);
            quote!(#setter #overwrite)
        }
    });
    quote! {
        #markers
        #(#aliases)*
        impl #generics #update #clause { #(#setters)* }
    }
}

/// The field's reducer, if an error in it would make every call of the setter fail too. The setter
/// then takes the field's type through a [`checked_alias`], so that the calls add no errors.
fn reducer_to_check(state: &State, field: &Field, names: &Names) -> Option<TokenStream> {
    if !state.generics.params.is_empty() {
        return None;
    }
    match field.reducer.as_ref()? {
        // Its setter does not take the field's type.
        Reducer::BuiltIn(BuiltIn::AddMessages, _) => None,
        // These fit, and a check for each would slow down a state that has many.
        Reducer::BuiltIn(BuiltIn::Add | BuiltIn::Min | BuiltIn::Max, _)
            if is_number(taken_type(field)) =>
        {
            None
        }
        &Reducer::BuiltIn(built_in, span) => Some(reducer::built_in(field, built_in, span, names)),
        // The check stands outside the state's impls, where `Self` means nothing.
        Reducer::Custom(custom)
            if mentions(custom.function.to_token_stream(), &|it| it == "Self") =>
        {
            None
        }
        Reducer::Custom(custom) => Some(reducer::custom(field, custom, names)),
        Reducer::Rejected => None,
    }
}

/// The type that the setter of a field with a reducer takes, or takes items of.
fn taken_type(field: &Field) -> &Type {
    optional_extreme(field)
        .or(field.update_type())
        .unwrap_or(&field.ty)
}

/// The alias that is an error if the field's reducer does not fit, for a field that has one.
pub fn checked_alias_of(state: &State, field: &Field, names: &Names) -> Option<Ident> {
    reducer_to_check(state, field, names).map(|_| alias(field))
}

fn alias(field: &Field) -> Ident {
    format_ident!("__type_of_{}", field.ident, span = Span::call_site())
}

/// The name of the type that stands for the field. See [`markers`].
fn marker(field: &Field) -> Ident {
    let mut marker = field.ident.clone();
    marker.set_span(Span::call_site());
    marker
}

/// A type named after each plain field, so that the error for a write outside `writes!` can name
/// it. A trait with its own message would not do, because `#[diagnostic]` does not resolve under
/// `no_implicit_prelude`.
fn markers(state: &State, names: &Names) -> TokenStream {
    let Names {
        private,
        markers: module,
        ..
    } = names;
    let (markers, keys): (Vec<_>, Vec<_>) = state
        .plain_fields()
        .map(|field| (marker(field), key_type(&field.name(), private)))
        .unzip();
    quote! {
        mod #module { #(pub enum #markers {})* }

        #(impl #private::FieldName for #module::#markers {
            type Field = #keys;
        })*
    }
}

/// The type of a setter's parameter, and the expression that makes a `ty` of it.
fn accepting(ty: &Type) -> (TokenStream, TokenStream) {
    accepting_as(ty, ty)
}

/// Like [`accepting`], where the parameter calls the type `name`.
fn accepting_as(ty: &Type, name: &dyn ToTokens) -> (TokenStream, TokenStream) {
    let value = value_parameter();
    if is_string(ty) {
        (
            quote!(impl ::core::convert::Into<#name>),
            quote!(::core::convert::Into::into(#value)),
        )
    } else {
        (quote!(#name), quote!(#value))
    }
}

fn plain_setter(field: &Field, names: &Names) -> TokenStream {
    let Names {
        private,
        set,
        listed,
        inferred,
        markers,
        ..
    } = names;
    let Field { vis, ident, ty, .. } = field;
    let marker = marker(field);
    let value = value_parameter();
    let (parameter, converted) = accepting(ty);
    let doc = format!("Sets `{}`.", field.name());
    quote! {
        #[doc = #doc]
        #[inline]
        #vis fn #ident<#listed, #inferred>(mut self, #value: #parameter) -> Self
        where
            #set: #private::Is<#listed>,
            #listed: #private::MayWrite<#markers::#marker, #inferred>,
        {
            self.#ident = ::core::option::Option::Some(#converted);
            self
        }
    }
}

fn reduced_setter(state: &State, field: &Field, reducer: &Reducer, names: &Names) -> TokenStream {
    let Field { vis, ident, .. } = field;
    let private = &names.private;
    let inferred = &names.inferred;
    let value = value_parameter();
    let alias = checked_alias_of(state, field, names);
    let taken = taken_type(field);
    let checked = alias.map_or(quote!(#taken), |alias| quote!(#alias));
    let (parameter, converted) = accepting_as(taken, &checked);
    let mut generic = None;
    let (parameter, write) = match reducer {
        Reducer::BuiltIn(BuiltIn::AddMessages, _) => {
            let ops = quote!(#private::IntoMessageOps::into_ops(#value));
            let write = quote!(::core::iter::Extend::extend(&mut self.#ident, #ops));
            (quote!(impl #private::IntoMessageOps), write)
        }
        Reducer::BuiltIn(BuiltIn::Append | BuiltIn::Merge | BuiltIn::Union, _) => {
            generic = Some(inferred);
            let write = quote!(self.#ident.push(#private::IntoItems::into_items(#value)));
            (quote!(impl #private::IntoItems<#checked, #inferred>), write)
        }
        Reducer::BuiltIn(..) if optional_extreme(field).is_some() => {
            let write = quote!(self.#ident.push(::core::option::Option::Some(#converted)));
            (parameter, write)
        }
        Reducer::BuiltIn(..) | Reducer::Custom(_) => {
            (parameter, quote!(self.#ident.push(#converted)))
        }
        // The attribute's error was reported, so the setter takes anything and does nothing.
        Reducer::Rejected => (
            quote!(impl ::core::marker::Sized),
            quote!(let _ = (&mut self, #value)),
        ),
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
        Some(BuiltIn::AddMessages) => {
            format!("Adds, replaces or removes one message of `{name}`, or several.")
        }
        Some(BuiltIn::Add) => format!("Adds to `{name}`."),
        Some(BuiltIn::Append) => format!("Appends one item to `{name}`, or several."),
        Some(BuiltIn::Merge) => {
            format!("Inserts one `(key, value)` pair into `{name}`, or several.")
        }
        Some(BuiltIn::Union) => format!("Inserts one item into `{name}`, or several."),
        Some(BuiltIn::Min) => format!("Lowers `{name}` to `value`, if that is less."),
        Some(BuiltIn::Max) => format!("Raises `{name}` to `value`, if that is greater."),
        None => format!("Hands `value` to the reducer of `{name}`."),
    }
}

fn overwrite_setter(field: &Field) -> TokenStream {
    let Field { vis, ident, ty, .. } = field;
    let setter = format_ident!("overwrite_{}", ident);
    let value = value_parameter();
    let (parameter, converted) = accepting(ty);
    let doc = format!(
        "Replaces `{}` without its reducer, dropping this update's earlier writes to it.",
        field.name()
    );
    quote! {
        #[doc = #doc]
        #[inline]
        #vis fn #setter(mut self, #value: #parameter) -> Self {
            self.#ident.set_overwrite(#converted);
            self
        }
    }
}
