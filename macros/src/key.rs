//! The number by which types tell a field from the state's others.

use proc_macro2::TokenStream;
use quote::quote;

/// The runtime's `hash_text`. rustc reads a literal much faster than it evaluates that function.
pub fn key(name: &str) -> u64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// The type that stands for the field `name`.
pub fn key_type(name: &str, private: &TokenStream) -> TokenStream {
    let key = key(name);
    quote!(#private::Field<#key>)
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_are_the_runtimes() {
        for name in ["", "topic", "名前"] {
            assert_eq!(super::key(name), stategraph::__private::hash_text(name));
        }
    }
}
