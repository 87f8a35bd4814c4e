use proc_macro2::TokenStream;
use quote::quote;

use super::expand;
use crate::mutate::assert_never_panics;

#[test]
fn mutated_functions_expand_or_fail_cleanly() {
    let samples = [
        quote! {
            /// Adds.
            pub fn add(#[doc = "Left."] a: i64, #[serde(default)] mut b: &[u8], r#type: &str) -> i64 { a }
        },
        quote! {
            /// Searches.
            fn search(#[cfg(unix)] path: &str, #[cfg_attr(test, serde(default))] limit: u8) {}
        },
        quote! {
            /// Renames.
            async fn rename(name: Option<String>, runtime: &ToolRuntime<Chat, ()>) -> Result<ToolOutput<Chat>, E> {}
        },
    ];
    // What is no function is handed back as it came, so only the tokens from our first item on must
    // parse.
    let is_well_formed = |output: TokenStream| {
        output.to_string().contains("goes on a function")
            || output.to_string().contains("cannot take `self`")
            || syn::parse2::<syn::File>(output).is_ok()
    };
    assert_never_panics(
        &samples,
        3000,
        |item| expand(TokenStream::new(), item),
        is_well_formed,
    );
}

#[test]
fn a_refused_tool_keeps_its_function_and_its_type() {
    let output = expand(
        quote!(title = "x"),
        quote!(
            fn search<T>((a, b): (u8, u8)) {}
        ),
    )
    .to_string();
    assert_eq!(
        output.matches("compile_error").count(),
        4,
        "option, generics, description and pattern: {output}"
    );
    assert!(output.contains("fn search") && output.contains("struct search"));
}
