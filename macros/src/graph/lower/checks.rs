//! The assertions that rustc evaluates: no parallel writes, and no unmet need.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::{access, codegen::Codegen, conflicts, dataflow};

/// The assertions, and the constants that they read.
pub fn items(cx: &Codegen) -> TokenStream {
    let self_type = &cx.self_type;
    let (generics, _, bounds) = cx.generics.split_for_impl();
    let mut constants = access::constants(cx);
    let mut assertions = Vec::new();

    let (writers, conflicts) = conflicts::check(cx);
    constants.extend(writers);
    for (number, assertion) in (1..).zip(conflicts) {
        assertions.push((format_ident!("__PARALLEL_WRITES_{number}"), assertion));
    }
    if let Some((tables, assertion)) = dataflow::check(cx) {
        constants.extend(tables);
        assertions.push((format_ident!("__UNSET_FIELDS"), assertion));
    }

    // Only a free constant is evaluated by `cargo check`, and only an associated one can use type
    // parameters.
    let (names, assertions): (Vec<_>, Vec<_>) = assertions.into_iter().unzip();
    let mut free = None;
    if cx.generics.params.is_empty() {
        free = Some(quote! {
            #(#[allow(dead_code, long_running_const_eval)] const #names: () = #assertions;)*
        });
    } else {
        constants.extend(quote! {
            #[allow(long_running_const_eval)]
            const __CHECKS: () = { #(const { #assertions };)* };
        });
    }
    quote! {
        impl #generics #self_type #bounds { #constants }
        #free
    }
}

/// A statement for `new` that has the assertions of a generic graph evaluated.
pub fn at_build(cx: &Codegen) -> Option<TokenStream> {
    (!cx.generics.params.is_empty()).then(|| quote!(let () = Self::__CHECKS;))
}
