//! The statements that read the fields, call the user's function, and write what it returns.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{GenericParam, Ident, ItemFn, ReturnType, ext::IdentExt, spanned::Spanned};

use super::{arguments::Argument, declaration::Declaration, lifetimes::borrowing};
use crate::{
    key::key_type,
    tokens::{covering, local, or_return, pairs, respan},
};

pub fn body(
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
                let call = or_return(&quote_spanned!(name.span()=> #borrowed.read(#text)));
                statements.extend(quote! {
                    let #borrowed = #field;
                    let (#value, #read) = #call;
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
    let succeeded = or_return(&quote!(#private::node_result(#result)));
    let unwrapped = covering(quote!(#returned.0), returned_type);
    let target = declaration.other.as_ref().unwrap_or(&declaration.state);
    let update = local("update");
    let fresh = quote_spanned!(target.span()=> <#target as #private::GraphState>::update());
    quote! {
        #[allow(unused_imports)]
        use #private::{NotAReport as _, NotAResult as _};
        let #returned = #private::FunctionReturn(#name::<#(#types),*>(#(#passed),*) #awaited)
            .open_report();
        let #returned = (#succeeded,);
        #[allow(unused_parens)]
        let (#(#values),*) = #private::one_for_each::<(#(#shape),*)>(#unwrapped);
        #[allow(unused_mut)]
        let mut #update = #fresh;
    }
}

/// The variable with the value for a listed field. Its errors underline that field.
fn value_for(field: &Ident, position: usize) -> Ident {
    format_ident!("__value_{position}", span = field.span())
}

/// The names of the function's type and const parameters.
pub fn type_parameters(function: &ItemFn) -> Vec<&Ident> {
    let parameters = function.sig.generics.params.iter();
    parameters
        .filter_map(|parameter| match parameter {
            GenericParam::Type(parameter) => Some(&parameter.ident),
            GenericParam::Const(parameter) => Some(&parameter.ident),
            GenericParam::Lifetime(_) => None,
        })
        .collect()
}
