//! Pins the names and the impls that the macros put into a user's crate. Users may have taken any
//! other, so one more would break their programs.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, ImplItem, Item, ItemImpl, Stmt};

use crate::{graph, node, state, tokens::attrs_named, types::last_segment};

/// One line for each item in the caller's module, each inherent item, and each impl of another
/// crate's trait.
fn claims(output: TokenStream) -> Vec<String> {
    let mut claims = Vec::new();
    for item in syn::parse2::<syn::File>(output).unwrap().items {
        match item {
            Item::Struct(item) => {
                let visibility = item.vis.to_token_stream();
                claims.push(format!("{visibility} struct {}", item.ident));
            }
            Item::Enum(item) => {
                let visibility = item.vis.to_token_stream();
                let is_open = attrs_named(&item.attrs, "non_exhaustive").next().is_some();
                let rest = if is_open { " { .. }" } else { "" };
                claims.push(format!("{visibility} enum {}{rest}", item.ident));
            }
            Item::Const(item) if item.ident == "_" => {
                let Expr::Block(body) = *item.expr else {
                    panic!("an unnamed constant is no block")
                };
                for statement in body.block.stmts {
                    if let Stmt::Item(Item::Impl(block)) = statement {
                        claims.extend(of_impl(block));
                    }
                }
            }
            other => panic!("a new kind of item: {}", other.to_token_stream()),
        }
    }
    claims.retain(|claim| !claim.contains("__"));
    claims.sort();
    claims
}

fn of_impl(block: ItemImpl) -> Vec<String> {
    let owner = &last_segment(&block.self_ty).unwrap().ident;
    if let Some((path, _)) = &block.trait_ {
        let is_foreign = path
            .segments
            .iter()
            .any(|segment| segment.ident == "core" || segment.ident == "serde");
        if !is_foreign {
            return Vec::new();
        }
        let name = &path.segments.last().unwrap().ident;
        return vec![format!("{owner}: {name}")];
    }
    let of_member = |member: &ImplItem| match member {
        ImplItem::Const(member) => format!("{owner}::{}", member.ident),
        ImplItem::Fn(member) => format!("{owner}::{}", member.sig.ident),
        other => panic!("a new kind of member: {}", other.to_token_stream()),
    };
    block.items.iter().map(of_member).collect()
}

#[test]
fn what_a_graph_claims() {
    let output = graph::expand(quote! {
        #[non_exhaustive]
        pub Support<Chat> {
            nodes { #[cache(key = topic)] reply, research: Research }
            START -> [reply, research];
            research -> END;
            reply -> if done { END } else { reply };
        }
    });
    let expected = [
        "Support: Clone",
        "Support: Debug",
        "Support::RESEARCH",
        "Support::new",
        "SupportNode: Deserialize",
        "SupportNode: Display",
        "SupportNode: Serialize",
        "pub enum SupportNode { .. }",
        "pub struct Support",
    ];
    assert_eq!(claims(output), expected);
}

#[test]
fn what_inputs_and_outputs_add() {
    let with = |attributes: TokenStream| {
        claims(graph::expand(
            quote!(#attributes Support<Chat> { nodes {} START -> END; }),
        ))
    };
    let mut added = with(quote!(#[inputs(topic)] #[outputs(answer)]));
    added.retain(|claim| !with(quote!()).contains(claim));
    assert_eq!(added, ["Support::call"]);
}

#[test]
fn a_node_claims_only_its_function() {
    let output = node::expand(
        quote!(Chat -> topic),
        quote!(
            fn classify() -> String {}
        ),
    );
    let file = syn::parse2::<syn::File>(output).unwrap();
    assert!(matches!(&file.items[..], [Item::Fn(only)] if only.sig.ident == "classify"));
}

#[test]
fn what_a_state_claims() {
    let output = state::expand(quote! {
        #[state(version = 2, from = ChatV1)]
        pub struct Chat {
            #[reducer(add_messages)] messages: Vec<Message>,
            #[serde(with = "text")] topic: String,
        }
    });
    let expected = [
        "Chat::update",
        "Chat::update_only",
        "ChatUpdate: Clone",
        "ChatUpdate: Debug",
        "ChatUpdate: Default",
        "ChatUpdate: Deserialize",
        "ChatUpdate: PartialEq",
        "ChatUpdate: Serialize",
        "ChatUpdate::messages",
        "ChatUpdate::overwrite_messages",
        "ChatUpdate::topic",
        "pub struct ChatUpdate",
    ];
    assert_eq!(claims(output), expected);
}
