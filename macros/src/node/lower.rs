//! The ordinary node that a `#[node]` function becomes.

use std::mem;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, ItemFn, Type, Visibility};

use super::{
    arguments::Argument,
    body::{body, type_parameters},
    declaration::Declaration,
    docs,
    lifetimes::{borrowing, has_borrow},
};
use crate::{
    crate_path,
    errors::Errors,
    tokens::{local, mentions},
};

/// The attributes that concern the function's callers or cover all that is inside it. Any other,
/// such as `#[instrument]`, stays on the function that has the user's arguments.
const OF_WRAPPER: [&str; 8] = [
    "doc",
    "cfg",
    "deprecated",
    "allow",
    "expect",
    "warn",
    "deny",
    "forbid",
];

/// The user's function is nested in the wrapper, so that the macro takes no further name.
pub fn node(declaration: &Declaration, arguments: &[Argument], mut inner: ItemFn) -> TokenStream {
    let runtime = crate_path::runtime();
    let private = quote!(#runtime::__private);
    let (attributes, visibility) = take_outer_parts(&mut inner);
    let name = &inner.sig.ident;
    let asyncness = &inner.sig.asyncness;
    let summary = docs::summary(declaration, arguments);

    // A route may borrow from the state or the context.
    let route = declaration.route.as_ref().map(ToTokens::to_token_stream);
    let is_borrowed = route.clone().is_some_and(has_borrow);
    let lifetime = is_borrowed.then(|| quote!('__lent));
    let mut generics = inner.sig.generics.clone();
    if is_borrowed {
        generics.params.insert(0, syn::parse_quote!('__lent));
    }
    let clause = &generics.where_clause;
    let route = route.map(|route| {
        let route = borrowing(route, &quote!('__lent));
        quote!(#private::Returned<#route>)
    });

    let state = &declaration.state;
    let target = declaration.other.as_ref().unwrap_or(state);
    let parameters = parameters(arguments, lifetime.as_ref());
    // Without `use<..>`, the result would keep the state borrowed. Rust allows none beside an
    // `impl Trait` argument.
    let types = type_parameters(&inner);
    let has_impl = mentions(parameters.clone(), &|word| word == "impl");
    let captures = (!has_impl).then(|| quote!(+ use<#(#types),*>));
    let state_variable = local("state");
    let body = body(declaration, arguments, &inner, &private);
    quote! {
        #(#attributes)*
        #[doc = ""]
        #[doc = #summary]
        #[allow(clippy::type_complexity, clippy::missing_errors_doc,
            clippy::extra_unused_lifetimes)]
        #visibility #asyncness fn #name #generics(
            #state_variable: &#lifetime #state, #parameters
        ) -> ::core::result::Result<
            #runtime::Produced<#target, impl #private::Declaration #captures, #route>,
            #runtime::NodeError,
        > #clause {
            #[allow(clippy::too_many_arguments, clippy::ptr_arg, clippy::borrowed_box,
                clippy::trivially_copy_pass_by_ref, clippy::ref_option,
                clippy::needless_pass_by_value)]
            #inner
            #body
        }
    }
}

/// A function with mistakes becomes a static whose type is an error. rustc says no more about its
/// uses, so that one mistake gives one error.
pub fn rejected(mut function: ItemFn, errors: Errors) -> TokenStream {
    let errors = errors.into_bare_tokens();
    if function.sig.receiver().is_some() {
        return quote!(#function #errors);
    }
    let (attributes, visibility) = take_outer_parts(&mut function);
    let name = &function.sig.ident;
    quote! {
        #(#attributes)*
        #[allow(non_upper_case_globals, dead_code)]
        #visibility static #name: [(); { #errors }] = {
            #function
            []
        };
    }
}

fn take_outer_parts(function: &mut ItemFn) -> (Vec<Attribute>, Visibility) {
    let is_outer = |attribute: &mut Attribute| {
        matches!(attribute.style, syn::AttrStyle::Outer)
            && OF_WRAPPER.iter().any(|it| attribute.path().is_ident(it))
    };
    let attributes = function.attrs.extract_if(.., is_outer).collect();
    let visibility = mem::replace(&mut function.vis, Visibility::Inherited);
    (attributes, visibility)
}

/// The wrapper's parameters after the state.
fn parameters(arguments: &[Argument], lifetime: Option<&TokenStream>) -> TokenStream {
    let parameter = |argument: &Argument| match argument {
        Argument::Field(_) => TokenStream::new(),
        Argument::Value(ty) => {
            let value = local("value");
            quote!(#value: #ty,)
        }
        Argument::Ctx(ty) => {
            let ctx = local("ctx");
            match (&**ty, lifetime) {
                (Type::Reference(reference), Some(lifetime)) => {
                    let borrowed = &reference.elem;
                    quote!(#ctx: &#lifetime #borrowed,)
                }
                _ => quote!(#ctx: #ty,),
            }
        }
    };
    arguments.iter().map(parameter).collect()
}
