//! `impl GraphState` and `impl HasMessages`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use super::{
    bounds::{self, only_if, where_clause},
    codec,
    names::Names,
    reducer,
    update::cloner,
    upgrade,
};
use crate::{
    key::key,
    state::model::{BuiltIn, Field, FieldDefault, Reducer, State},
    tokens::local,
};

pub fn graph_state(state: &State, names: &Names) -> TokenStream {
    let Names {
        private,
        own_type,
        state_name,
        set,
        keys,
        ..
    } = names;
    let (generics, _, _) = state.generics.split_for_impl();
    let clause = where_clause(state, bounds::of_state(state, names));
    let full_update = names.full_update();
    let update = names.update_of(&quote!(#private::use_update_only<#set>));
    let specs = state.fields.iter().map(|field| spec(field, names));
    let visitor = local("visitor");
    let visits = state
        .fields
        .iter()
        .enumerate()
        .map(|(index, field)| visit(index, field, &visitor, names));
    // A field that is not `Clone` fails here first, with the same error as in the update's `Clone`.
    // rustc prints that only once.
    let cloners = state.fields.iter().map(|field| cloner(field, names));
    let defaults = serde_defaults(state);
    let version = state.history.version();
    let removed = state.history.removed.iter().map(|name| &name.text);
    let (upgrade, beside_upgrade) = upgrade::items(state, names);
    let (plain, plain_keys): (Vec<_>, Vec<_>) = state
        .plain_fields()
        .map(|field| (&field.ident, key(&field.name())))
        .unzip();
    let checks = bounds::checks(state, names);
    let checked_keys = bounds::if_checked(state, keys, names);
    quote! {
        #checks

        #[doc(hidden)]
        pub struct #keys { #(pub #plain: ::core::primitive::u64,)* }

        #[automatically_derived]
        impl #generics #private::GraphState for #own_type #clause {
            type Update = #full_update;
            type Only<#set> = #update;
            type PlainKeys = #checked_keys;

            const PLAIN_KEYS: #keys = #keys { #(#plain: #plain_keys,)* };

            const SCHEMA: &'static #private::Schema =
                &#private::Schema::new(#state_name, &[#(#specs),*], #version, &[#(#removed),*]);

            #[inline]
            fn visit<__V: #private::Visitor<Self>>(#visitor: &mut __V) {
                #(let _ = #cloners;)*
                #(#visits)*
            }

            fn set_serde_defaults(&mut self) {
                #defaults
            }

            #upgrade
        }

        #beside_upgrade
    }
}

/// The field's `FieldSpec` in the state's schema.
fn spec(field: &Field, names: &Names) -> TokenStream {
    let private = &names.private;
    let name = field.name();
    let stored_name = &field.encoding.name.text;
    let aliases = field.encoding.aliases.iter().map(|alias| &alias.text);
    let reducer = match &field.reducer {
        None => "",
        Some(Reducer::BuiltIn(built_in, _)) => built_in.name(),
        Some(Reducer::Custom(_) | Reducer::Rejected) => "custom",
    };
    let storage = match &field.reducer {
        _ if field.encoding.is_transient => quote!(Transient),
        Some(_) if field.encoding.has_codec() => quote!(Whole),
        Some(Reducer::Custom(custom)) if custom.replay.is_none() => quote!(Whole),
        _ => quote!(Replayed),
    };
    quote! {
        #private::FieldSpec {
            name: #name,
            stored_name: #stored_name,
            aliases: &[#(#aliases),*],
            reducer: #reducer,
            storage: #private::Storage::#storage,
        }
    }
}

/// The statement that shows one field to the visitor.
fn visit(index: usize, field: &Field, visitor: &Ident, names: &Names) -> TokenStream {
    let private = &names.private;
    let ident = &field.ident;
    let ty = &field.ty;
    let lens = quote! {
        #private::Lens {
            index: #index,
            value: |__state| &__state.#ident,
            value_mut: |__state| &mut __state.#ident,
            write: |__update| &__update.#ident,
            write_mut: |__update| &mut __update.#ident,
        }
    };
    let op = names.op(field);
    let value_codec = codec::of_value(field, names);
    let op_codec = codec::of_op(field, names);
    let reducer = match &field.reducer {
        None => return quote!(#private::plain::<Self, #ty, #value_codec>(#visitor, #lens);),
        Some(Reducer::Rejected) => return TokenStream::new(),
        Some(Reducer::BuiltIn(built_in, span)) => {
            let make = reducer::built_in(field, *built_in, *span, names);
            reducer::seeing_through_aliases(field, quote!(#make()), names)
        }
        Some(Reducer::Custom(custom)) => reducer::custom(field, custom, names),
    };
    quote!(#private::reduced::<Self, #ty, #op, #value_codec, #op_codec>(#visitor, #lens, #reducer);)
}

/// The statements that apply the struct's `#[serde(default)]`, and then those of its fields.
fn serde_defaults(state: &State) -> TokenStream {
    let whole = state
        .default
        .iter()
        .map(|function| codec::call(function, &TokenStream::new()));
    let fields = state.fields.iter().filter_map(|field| {
        let ident = &field.ident;
        let ty = &field.ty;
        let default = match field.encoding.default.as_ref()? {
            FieldDefault::OfType => quote!(<#ty as ::core::default::Default>::default()),
            FieldDefault::Function(function) => codec::call(function, &TokenStream::new()),
        };
        Some(quote!(self.#ident = #default;))
    });
    quote!(#(*self = #whole;)* #(#fields)*)
}

/// `impl HasMessages`, if the state has one `add_messages` field, or one that is called `messages`.
pub fn has_messages(state: &State, names: &Names) -> TokenStream {
    let lists: Vec<_> = state
        .fields
        .iter()
        .filter(|field| field.built_in() == Some(BuiltIn::AddMessages))
        .collect();
    let Some(Field { ident, ty, .. }) = lists
        .iter()
        .find(|field| lists.len() == 1 || field.name() == "messages")
    else {
        return TokenStream::new();
    };
    let Names {
        private, own_type, ..
    } = names;
    let (generics, _, _) = state.generics.split_for_impl();
    let fits = only_if(ty, &quote!(#private::reducers::MessageList));
    let mut predicates = bounds::of_state(state, names);
    predicates.push(fits);
    let clause = where_clause(state, predicates);
    let full_update = names.full_update();
    quote! {
        #[automatically_derived]
        impl #generics #private::HasMessages for #own_type #clause {
            fn messages(&self) -> &[#private::Message] {
                #private::reducers::MessageList::as_messages(&self.#ident)
            }

            fn update_messages(__messages: impl #private::IntoMessageOps) -> #full_update {
                <#full_update as ::core::default::Default>::default().#ident(__messages)
            }
        }
    }
}
