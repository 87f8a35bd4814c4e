use proc_macro2::{TokenStream, TokenTree};
use quote::quote;

use super::expand;
use crate::mutate::assert_never_panics;

/// Expands the arguments of the attribute, which are in the first group, and the item after them.
fn expand_joined(tokens: TokenStream) -> TokenStream {
    let mut tokens = tokens.into_iter();
    let declaration = match tokens.next() {
        Some(TokenTree::Group(group)) => group.stream(),
        other => other.into_iter().collect(),
    };
    let item: TokenStream = tokens.collect();
    // rustc gives an attribute only what it has parsed as an item.
    if syn::parse2::<syn::Item>(item.clone()).is_err() {
        return expand(
            declaration,
            quote!(
                struct NoFunction;
            ),
        );
    }
    expand(declaration, item)
}

#[test]
fn mutated_nodes_expand_or_fail_cleanly() {
    let samples = [
        quote! {
            (Job -> plan, calls?, r#type => Desk)
            /// Plans.
            #[inline]
            pub async fn plan(topic: &str, _type: Option<&u8>, &n: &u32, ctx: &Ctx<Db>)
                -> Result<(Vec<String>, Option<u32>, u8, Desk), NodeError> {}
        },
        quote! {
            (jobs::Job<T, N> -> Other<T>: found => Option<&'a [T]>)
            fn pick<'a, T: Clone, const N: usize>(#[payload] (a, b): (u8, u8), items: &'a [T])
                -> (T, Option<&'a [T]>) where T: Send {}
        },
        quote!((Job) fn give_up(error: NodeError) {}),
    ];
    assert_never_panics(&samples, 4000, expand_joined, |output| {
        syn::parse2::<syn::File>(output).is_ok()
    });
}

#[test]
fn the_documentation_says_what_is_read_and_set() {
    let output = expand(
        quote!(Job -> report, notes? => bool),
        quote!(
            fn write(topic: &str, _plan: &[String]) {}
        ),
    );
    let sentences = " Reads `topic`, `plan`. Sets `report`. May set `notes`. Returns a route.";
    assert!(output.to_string().contains(sentences), "{output}");
}
