//! The ordinary node that reads the fields, calls the user's function, and writes what it returns.

use std::mem;

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Attribute, GenericParam, Ident, ItemFn, ReturnType, Type, Visibility, ext::IdentExt,
    spanned::Spanned,
};

use super::{arguments::Argument, declaration::Declaration, docs};
use crate::{
    crate_path,
    errors::Errors,
    key::key_type,
    tokens::{covering, find, mentions, pairs, respan},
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
        #[allow(clippy::type_complexity, clippy::missing_errors_doc, clippy::extra_unused_lifetimes)]
        #visibility #asyncness fn #name #generics(
            #state_variable: &#lifetime #state, #parameters
        ) -> ::core::result::Result<
            #runtime::Produced<#target, impl #private::Declaration #captures, #route>,
            #runtime::NodeError,
        > #clause {
            #[allow(clippy::too_many_arguments, clippy::ptr_arg, clippy::borrowed_box,
                clippy::trivially_copy_pass_by_ref, clippy::ref_option, clippy::needless_pass_by_value)]
            #inner
            #body
        }
    }
}

/// A function with mistakes becomes a constant whose type is an error. rustc says no more about its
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
    (
        attributes,
        mem::replace(&mut function.vis, Visibility::Inherited),
    )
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

fn body(
    declaration: &Declaration,
    arguments: &[Argument],
    inner: &ItemFn,
    private: &TokenStream,
) -> TokenStream {
    let state = &declaration.state;
    let target = declaration.other.as_ref().unwrap_or(state);
    let state_variable = local("state");
    let update = local("update");

    let mut statements = TokenStream::new();
    let mut passed = Vec::new();
    let mut reads = Vec::new();
    for (position, argument) in arguments.iter().enumerate() {
        passed.push(match argument {
            Argument::Value(_) => local("value"),
            Argument::Ctx(_) => local("ctx"),
            Argument::Field(name) => {
                let value = local(&format!("argument_{position}"));
                let read = local(&format!("read_{position}"));
                let text = name.unraw().to_string();
                let key = key_type(&text, private);
                let field = quote!(#private::field_of::<#state, #key, _>(&#state_variable.#name));
                // A field of another type is reported on this call, which has the argument's span.
                let borrowed = format_ident!("__field", span = name.span());
                let call = quote_spanned!(name.span()=> #borrowed.read(#text));
                statements.extend(quote! {
                    let #borrowed = #field;
                    let (#value, #read) = #call?;
                });
                reads.push(read.into_token_stream());
                value
            }
        });
    }
    statements.extend(call(declaration, inner, &passed, private));

    let mut writes = Vec::new();
    for (position, listed) in declaration.writes.iter().enumerate() {
        let field = &listed.field;
        let value = value_for(field, position);
        let write = local(&format!("write_{position}"));
        let key = key_type(&field.unraw().to_string(), private);
        let set = if listed.is_optional {
            quote!(set_if_some)
        } else {
            quote!(set)
        };
        let set = respan(set, field.span());
        let field = quote!(#private::field_of::<#target, #key, _>(&mut #update.#field));
        statements.extend(quote!(let #write = #field.#set(#value);));
        writes.push(write.into_token_stream());
    }
    let route = match &declaration.route {
        Some(_) => {
            let route = local("route");
            quote!(#private::Returned(#route))
        }
        None => quote!(#private::NoRoute),
    };
    let reads = pairs(&reads);
    let writes = pairs(&writes);
    quote! {
        #statements
        ::core::result::Result::Ok(#private::produced(#update, #route, #reads, #writes))
    }
}

/// The statements that call the user's function, name each value that it returns, and begin the
/// update.
fn call(
    declaration: &Declaration,
    inner: &ItemFn,
    passed: &[Ident],
    private: &TokenStream,
) -> TokenStream {
    let name = &inner.sig.ident;
    let types = type_parameters(inner);
    let awaited = inner.sig.asyncness.map(|_| quote!(.await));

    let listed = declaration.writes.iter().enumerate();
    let mut values: Vec<_> = listed.map(|(at, it)| value_for(&it.field, at)).collect();
    let mut shape = vec![quote!(_); values.len()];
    if let Some(route) = &declaration.route {
        values.push(local("route"));
        shape.push(borrowing(route.to_token_stream(), &quote!('_)));
    }
    // Errors about the result underline the return type.
    let returned_type: &dyn ToTokens = match &inner.sig.output {
        ReturnType::Type(_, ty) => ty,
        ReturnType::Default => name,
    };
    let returned = format_ident!("__returned", span = returned_type.span());
    let result = covering(quote!(#returned.into_result()), returned_type);
    let unwrapped = covering(quote!(#returned.0), returned_type);
    let target = declaration.other.as_ref().unwrap_or(&declaration.state);
    let update = local("update");
    let fresh = quote_spanned!(target.span()=> <#target as #private::GraphState>::update());
    quote! {
        #[allow(unused_imports)]
        use #private::{NotAReport as _, NotAResult as _};
        let #returned = #private::FunctionReturn(#name::<#(#types),*>(#(#passed),*) #awaited)
            .open_report();
        let #returned = (#private::node_result(#result)?,);
        #[allow(unused_parens)]
        let (#(#values),*) = #private::one_for_each::<(#(#shape),*)>(#unwrapped);
        #[allow(unused_mut)]
        let mut #update = #fresh;
    }
}

/// A variable that the user's code can neither see nor shadow.
fn local(name: &str) -> Ident {
    format_ident!("__{name}", span = Span::mixed_site())
}

/// The variable with the value for a listed field. Its errors underline that field.
fn value_for(field: &Ident, position: usize) -> Ident {
    format_ident!("__value_{position}", span = field.span())
}

/// The names of the function's type and const parameters.
fn type_parameters(function: &ItemFn) -> Vec<&Ident> {
    let parameters = function.sig.generics.params.iter();
    parameters
        .filter_map(|parameter| match parameter {
            GenericParam::Type(parameter) => Some(&parameter.ident),
            GenericParam::Const(parameter) => Some(&parameter.ident),
            GenericParam::Lifetime(_) => None,
        })
        .collect()
}

fn has_borrow(ty: TokenStream) -> bool {
    let is_borrow = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if matches!(it.as_char(), '&' | '\''));
    find(ty, &is_borrow).is_some()
}

/// The type `ty`, with `lifetime` for each of its lifetimes but `'static`.
fn borrowing(ty: TokenStream, lifetime: &TokenStream) -> TokenStream {
    let is = |token: Option<&TokenTree>, mark: char| matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == mark);
    let mut result = TokenStream::new();
    let mut tokens = ty.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_static = matches!(tokens.peek(), Some(TokenTree::Ident(word)) if word == "static");
        if let TokenTree::Group(group) = &token {
            let inside = borrowing(group.stream(), lifetime);
            result.extend([TokenTree::from(Group::new(group.delimiter(), inside))]);
        } else if is(Some(&token), '\'') && !is_static {
            tokens.next();
            result.extend(lifetime.clone());
        } else if is(Some(&token), '&') && !is(tokens.peek(), '\'') {
            result.extend(quote!(&#lifetime));
        } else {
            result.extend([token]);
        }
    }
    result
}
