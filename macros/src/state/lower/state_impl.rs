//! `impl GraphState` and `impl HasMessages`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::Ident;

use super::{
    Names,
    bounds::{self, only_if, optional_extreme, where_clause},
    codec, local,
};
use crate::state::{
    model::{BuiltIn, Custom, Field, FieldDefault, Reducer, State},
    tokens::covering,
};

pub fn graph_state(state: &State, names: &Names) -> TokenStream {
    let Names { private, state: own_type, state_name, set, .. } = names;
    let (generics, _, _) = state.generics.split_for_impl();
    let clause = where_clause(state, bounds::of_state(state, names));
    let (full_update, update) = (names.full_update(), names.update_of(set));
    let specs = state.fields.iter().map(|field| spec(field, names));
    let visitor = local("__visitor");
    let visits = state.fields.iter().enumerate().map(|(index, field)| visit(index, field, &visitor, names));
    let defaults = serde_defaults(state);
    quote! {
        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #generics #private::GraphState for #own_type #clause {
            type Update = #full_update;
            type Only<#set> = #update;

            const SCHEMA: &'static #private::Schema = &#private::Schema::new(#state_name, &[#(#specs),*]);

            #[inline]
            fn visit<__V: #private::Visitor<Self>>(#visitor: &mut __V) {
                #(#visits)*
            }

            fn set_serde_defaults(&mut self) {
                #defaults
            }
        }
    }
}

fn spec(field: &Field, names: &Names) -> TokenStream {
    let (private, name, stored_name) = (&names.private, field.name(), &field.encoding.name.text);
    let aliases = field.encoding.aliases.iter().map(|alias| &alias.text);
    let reducer = match &field.reducer {
        None => "",
        Some(Reducer::BuiltIn(built_in, _)) => built_in.name(),
        Some(Reducer::Custom(_) | Reducer::Rejected) => "custom",
    };
    let storage = match &field.reducer {
        _ if field.encoding.is_transient => quote!(Transient),
        Some(_) if field.encoding.has_functions() => quote!(Whole),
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

fn visit(index: usize, field: &Field, visitor: &Ident, names: &Names) -> TokenStream {
    let (private, ident, ty) = (&names.private, &field.ident, &field.ty);
    let lens = quote! {
        #private::Lens {
            index: #index,
            value: |__state| &__state.#ident,
            value_mut: |__state| &mut __state.#ident,
            write: |__update| &__update.#ident,
            write_mut: |__update| &mut __update.#ident,
        }
    };
    let (op, value_codec, op_codec) = (names.op(field), codec::of_value(field, names), codec::of_op(field, names));
    let reducer = match &field.reducer {
        None => return quote!(#private::plain::<Self, #ty, #value_codec>(#visitor, #lens);),
        Some(Reducer::Rejected) => return TokenStream::new(),
        Some(Reducer::BuiltIn(built_in, span)) => built_in_reducer(field, *built_in, *span, names),
        Some(Reducer::Custom(custom)) => custom_reducer(field, custom, names),
    };
    quote!(#private::reduced::<Self, #ty, #op, #value_codec, #op_codec>(#visitor, #lens, #reducer);)
}

fn built_in_reducer(field: &Field, built_in: BuiltIn, span: Span, names: &Names) -> TokenStream {
    let (private, name) = (&names.private, built_in.name());
    let (function, ty) = match optional_extreme(field) {
        Some(content) => (format_ident!("{name}_optional"), content),
        None => (format_ident!("{name}"), &field.ty),
    };
    // The detour through an alias moves the underline from the type to the reducer's name.
    let ty = covering(quote!(#private::Same<#ty>), &Ident::new(name, span));
    quote!(#private::reducers::#function::<#ty>())
}

fn custom_reducer(field: &Field, custom: &Custom, names: &Names) -> TokenStream {
    let (private, ty, op, function) = (&names.private, &field.ty, names.op(field), &custom.function);
    // We cannot tell a misspelt built-in from the user's function, but rustc can, and it suggests what is in scope.
    let suggestions = function.path.get_ident().map(|_| {
        let built_ins = BuiltIn::ALL.map(|built_in| Ident::new(built_in.name(), Span::call_site()));
        quote!(#(fn #built_ins() {})*)
    });
    quote! {
        #private::Reducer::Custom(|__value, __op| {
            #private::reduce_with::<#ty, #op, _>({ #suggestions #function }, __value, __op)
        })
    }
}

fn serde_defaults(state: &State) -> TokenStream {
    let whole = state.default.iter().map(|function| codec::call(function, &TokenStream::new()));
    let fields = state.fields.iter().filter_map(|field| {
        let (ident, ty) = (&field.ident, &field.ty);
        let default = match field.encoding.default.as_ref()? {
            FieldDefault::OfType => quote!(<#ty as ::core::default::Default>::default()),
            FieldDefault::Function(function) => codec::call(function, &TokenStream::new()),
        };
        Some(quote!(self.#ident = #default;))
    });
    quote!(#(*self = #whole;)* #(#fields)*)
}

pub fn has_messages(state: &State, names: &Names) -> TokenStream {
    let lists: Vec<_> = state.fields.iter().filter(|field| field.built_in() == Some(BuiltIn::AddMessages)).collect();
    let Some(Field { ident, ty, .. }) = lists.iter().find(|field| lists.len() == 1 || field.name() == "messages")
    else {
        return TokenStream::new();
    };
    let Names { private, state: own_type, .. } = names;
    let (generics, _, _) = state.generics.split_for_impl();
    let fits = only_if(ty, &quote!(#private::reducers::MessageList));
    let clause = where_clause(state, bounds::of_state(state, names).into_iter().chain([fits]));
    let full_update = names.full_update();
    quote! {
        #[automatically_derived]
        #[diagnostic::do_not_recommend]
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
