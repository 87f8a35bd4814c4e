//! The update type and the traits that it implements.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse_quote;

use super::{
    bounds::{self, is_generic, only_if, user_types, where_clause},
    names::Names,
};
use crate::state::model::{Field, State};

pub fn definition(state: &State, names: &Names) -> TokenStream {
    let Names {
        state_name,
        update,
        set,
        update_generics,
        ..
    } = names;
    let doc = format!(
        "Writes to some of the fields of `{state_name}`. Start from \
         `{state_name}::update()`.\n\n`{set}` is the set of fields without a reducer that it may \
         write: all, unless `writes!` narrows it."
    );
    let fields = state.fields.iter().map(|field| {
        let Field { vis, ident, .. } = field;
        let name = field.name();
        let write = names.write(field);
        let doc = match field.reducer {
            Some(_) => format!("What goes to the reducer of `{name}`."),
            None => format!("The new value of `{name}`, if it is written."),
        };
        quote!(#[doc = #doc] #vis #ident: #write,)
    });
    let vis = &state.vis;
    let clause = &state.generics.where_clause;
    let own_type = &names.own_type;
    // A placeholder has no fields to use the state's parameters.
    let unused_parameters = state.is_placeholder.then_some(own_type);
    quote! {
        #[doc = #doc]
        #[must_use = "an update changes nothing until a node returns it or a run takes it as input"]
        #vis struct #update #update_generics #clause {
            #(#fields)*
            __write_set: ::core::marker::PhantomData<fn(#unused_parameters) -> #set>,
        }
    }
}

pub fn std_impls(state: &State, names: &Names) -> TokenStream {
    let (generics, _, _) = names.update_generics.split_for_impl();
    let update = names.update_of(&names.set);
    let update_name = names.update.to_string();
    let idents: Vec<_> = state.fields.iter().map(|field| &field.ident).collect();
    let types = || state.fields.iter().flat_map(user_types);
    let if_fields_are =
        |bound: TokenStream| where_clause(state, types().map(|ty| only_if(ty, &bound)));

    let always = where_clause(state, []);
    let generic_types = types().filter(|ty| is_generic(state, ty));
    let clone_bounds = generic_types.map(|ty| quote!(#ty: ::core::clone::Clone));
    let if_clone = where_clause(state, clone_bounds);
    let marker = quote!(__write_set: ::core::marker::PhantomData);
    let if_debug = if_fields_are(quote!(::core::fmt::Debug));
    let if_eq = if_fields_are(quote!(::core::cmp::PartialEq));
    let cloners = state.fields.iter().map(|field| cloner(field, names));
    let shown = state.fields.iter().map(|field| {
        let ident = &field.ident;
        let name = field.name();
        match field.reducer {
            Some(_) => quote!(if !self.#ident.is_empty() { __fields.field(#name, &self.#ident); }),
            None => quote! {
                if let ::core::option::Option::Some(__value) = &self.#ident {
                    __fields.field(#name, __value);
                }
            },
        }
    });
    quote! {
        #[automatically_derived]
        impl #generics ::core::default::Default for #update #always {
            #[inline]
            fn default() -> Self {
                Self { #(#idents: ::core::default::Default::default(),)* #marker }
            }
        }

        #[automatically_derived]
        impl #generics ::core::clone::Clone for #update #if_clone {
            fn clone(&self) -> Self {
                Self { #(#idents: #cloners(&self.#idents),)* #marker }
            }
        }

        #[automatically_derived]
        impl #generics ::core::fmt::Debug for #update #if_debug {
            fn fmt(&self, __formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                let __fields = &mut __formatter.debug_struct(#update_name);
                #(#shown)*
                __fields.finish()
            }
        }

        #[automatically_derived]
        impl #generics ::core::cmp::PartialEq for #update #if_eq {
            fn eq(&self, __other: &Self) -> ::core::primitive::bool {
                true #(&& self.#idents == __other.#idents)*
            }
        }
    }
}

/// The function that clones the field's write. It names the user's types, so that one that is not
/// `Clone` is underlined.
pub fn cloner(field: &Field, names: &Names) -> TokenStream {
    let private = &names.private;
    let ty = &field.ty;
    let op = names.op(field);
    match field.reducer {
        Some(_) => quote!(#private::clone_writes::<#ty, #op>),
        None => quote!(#private::clone_write::<#ty>),
    }
}

/// `NodeOutput`, `Serialize` and `Deserialize` for the update type.
pub fn runtime_impls(state: &State, names: &Names) -> TokenStream {
    let Names {
        private,
        own_type,
        set,
        update: update_ident,
        ..
    } = names;
    let (generics, _, _) = state.generics.split_for_impl();
    let (update_generics, _, _) = names.update_generics.split_for_impl();
    let update = names.update_of(set);
    let full_update = names.full_update();
    let idents: Vec<_> = state.fields.iter().map(|field| &field.ident).collect();
    let mut bounds = bounds::of_state(state, names);
    let clause = where_clause(state, bounds.clone());
    // `GraphState` is a bound rather than proved, or a state that lacks `Default` would be reported
    // here as well. The bound mentions the write set, because rustc fails the constants of an impl
    // whose bounds are false whatever its parameters.
    let is_state = quote!(#private::GraphState<Update = #full_update>);
    bounds.push(quote!(<#set as #private::Naming<#own_type>>::Type: #is_state));
    bounds.push(quote!(#set: #private::FieldSet));
    let if_set = where_clause(state, bounds);
    let fields = quote!(#(#idents: self.#idents,)* __write_set: ::core::marker::PhantomData);
    let mut with_input = state.generics.clone();
    with_input.params.insert(0, parse_quote!('__de));
    let (de_generics, _, _) = with_input.split_for_impl();
    quote! {
        #[automatically_derived]
        impl #update_generics #private::NodeOutput<#own_type> for #update #if_set {
            type Route = #private::NoRoute;
            const WRITES: #private::WriteSet = <#set as #private::FieldSet>::SET;

            #[inline]
            fn split(self) -> (#full_update, #private::NoRoute) {
                (#update_ident { #fields }, #private::NoRoute)
            }
        }

        #[automatically_derived]
        impl #generics #private::serde::Serialize for #full_update #clause {
            fn serialize<__S: #private::serde::Serializer>(&self, __serializer: __S)
                -> ::core::result::Result<__S::Ok, __S::Error>
            {
                #private::serialize_update::<#own_type, __S>(self, __serializer)
            }
        }

        #[automatically_derived]
        impl #de_generics #private::serde::Deserialize<'__de> for #full_update #clause {
            fn deserialize<__D: #private::serde::Deserializer<'__de>>(__deserializer: __D)
                -> ::core::result::Result<Self, __D::Error>
            {
                #private::deserialize_update::<#own_type, __D>(__deserializer)
            }
        }
    }
}
