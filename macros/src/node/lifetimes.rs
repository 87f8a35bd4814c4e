//! The lifetimes in a route's type, which may borrow from the state or the context.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::quote;

use crate::tokens::find;

pub fn has_borrow(ty: TokenStream) -> bool {
    find(ty, &|token| is(token, '&') || is(token, '\'')).is_some()
}

/// The type `ty`, with `lifetime` for each of its lifetimes but `'static`.
pub fn borrowing(ty: TokenStream, lifetime: &TokenStream) -> TokenStream {
    let mut result = TokenStream::new();
    let mut tokens = ty.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let next = tokens.peek();
        let is_static = matches!(next, Some(TokenTree::Ident(word)) if word == "static");
        let has_lifetime = next.is_some_and(|next| is(next, '\''));
        if let TokenTree::Group(group) = &token {
            let inside = borrowing(group.stream(), lifetime);
            result.extend([TokenTree::from(Group::new(group.delimiter(), inside))]);
        } else if is(&token, '\'') && !is_static {
            tokens.next();
            result.extend(lifetime.clone());
        } else if is(&token, '&') && !has_lifetime {
            result.extend(quote!(&#lifetime));
        } else {
            result.extend([token]);
        }
    }
    result
}

fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}
