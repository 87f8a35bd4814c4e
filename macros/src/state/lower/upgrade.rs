//! What `#[state(from)]` adds to `impl GraphState`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};

use super::names::Names;
use crate::{
    state::model::State,
    tokens::{checked_alias, covering, local, optional},
};

/// Returns the method `upgrade`, and the items that go beside the `impl`.
pub fn items(state: &State, names: &Names) -> (TokenStream, TokenStream) {
    let (Some(from), Some((version, span))) = (&state.history.from, state.history.version) else {
        return Default::default();
    };
    let private = &names.private;
    let work = local("work");
    let is_generic = !state.generics.params.is_empty();
    let alias = format_ident!("__Earlier");
    let earlier = if is_generic {
        quote!(#from)
    } else {
        quote!(#alias)
    };
    let message = format!(
        "version {version} of `{}` must be later than the version that it converts from; raise it",
        names.state_name
    );
    let fail = quote_spanned!(span=> ::core::panic!(#message));
    let is_later = quote!(if #private::version_of::<#earlier>() >= #version { #fail });
    // Only a free constant is evaluated by `cargo check`, and only an inline one can use type
    // parameters.
    let mut inside = TokenStream::new();
    let mut beside = TokenStream::new();
    if is_generic {
        inside = quote!(const { #is_later };);
    } else {
        // With the span of `from`, the call's bound and its return type give one error.
        let check = covering(quote!(#private::is_state::<#from>()), from);
        let alias = checked_alias(&alias, from, &check, private);
        beside = quote!(#alias const __VERSION: () = #is_later;);
    }
    let writes = optional(state.history.writes.as_ref().map(|function| {
        let typed = covering(quote!(#private::ConvertUpdate<#earlier, Self>), function);
        let writes = local("writes");
        quote!({ let #writes: #typed = #function; #writes })
    }));
    // rustc blames this argument for a missing conversion.
    let own_type = covering(quote!(#private::Same<Self>), from);
    let method = quote! {
        fn upgrade<__U: #private::Upgrade<Self>>(#work: __U)
            -> ::core::option::Option<__U::Output>
        {
            #inside
            #private::upgrade::<#earlier, #own_type, __U>(#work, #writes)
        }
    };
    (method, beside)
}
