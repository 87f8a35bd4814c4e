//! What `#[state(from)]` adds to `impl GraphState`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::{Names, local};
use crate::state::{model::State, tokens::covering};

/// The method, and the items beside the `impl`.
pub fn items(state: &State, names: &Names) -> (TokenStream, TokenStream) {
    let (Some(from), Some((version, span))) = (&state.history.from, state.history.version) else {
        return Default::default();
    };
    let (private, work) = (&names.private, local("__work"));
    let is_generic = !state.generics.params.is_empty();
    // Behind the alias, a type that is no state is reported once. An alias cannot be generic.
    let earlier = if is_generic { quote!(#from) } else { quote!(__Earlier) };
    let message = format!(
        "version {version} of `{}` must be later than the version that it converts from; raise it",
        names.state_name
    );
    let fail = quote_spanned!(span=> ::core::panic!(#message));
    let is_later = quote!(if #private::version_of::<#earlier>() >= #version { #fail });
    let (inside, beside) = if is_generic {
        (quote!(const { #is_later };), TokenStream::new())
    } else {
        let beside = quote! {
            #[cfg(doc)]
            type __Earlier = #from;
            #[cfg(not(doc))]
            type __Earlier = <[(); #private::is_state::<#from>()] as #private::IfCompiles<#from>>::Type;
            const VERSION: () = #is_later;
        };
        (TokenStream::new(), beside)
    };
    let writes = match &state.history.writes {
        Some(function) => {
            let typed = covering(quote!(#private::ConvertUpdate<#earlier, Self>), function);
            let writes = local("__writes");
            quote!({ let #writes: #typed = #function; ::core::option::Option::Some(#writes) })
        }
        None => quote!(::core::option::Option::None),
    };
    // rustc blames this argument for a missing conversion.
    let own_type = covering(quote!(#private::Same<Self>), from);
    let method = quote! {
        fn upgrade<__U: #private::Upgrade<Self>>(#work: __U) -> ::core::option::Option<__U::Output> {
            #inside
            #private::upgrade::<#earlier, #own_type, __U>(#work, #writes)
        }
    };
    (method, beside)
}
