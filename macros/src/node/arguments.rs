//! Sorts a function's arguments into fields, a payload or an error, and the `Ctx`.

use quote::ToTokens;
use syn::{Error, FnArg, Ident, Meta, Pat, PatType, Result, Safety, Signature, Type};

use crate::{
    errors::Errors,
    tokens::mentions,
    types::{bare, last_segment, option_content},
};

pub enum Argument {
    /// A field of the state, by its name.
    Field(Ident),
    /// A worker's payload or a handler's error.
    Value(Box<Type>),
    Ctx(Box<Type>),
}

/// It takes `#[payload]` off the arguments, since rustc does not know that attribute.
pub fn parse(
    signature: &mut Signature,
    state: Option<&Type>,
    errors: &mut Errors,
) -> Vec<Argument> {
    if let Safety::Unsafe(keyword) = &signature.safety {
        errors.on(keyword, "a node cannot be `unsafe`\nhelp: remove it");
    }
    let count = signature.inputs.len();
    let mut arguments = Vec::new();
    for (position, input) in signature.inputs.iter_mut().enumerate() {
        let FnArg::Typed(input) = input else {
            errors.on(
                input,
                "a `#[node]` cannot take `self`\nhelp: make it a free function that finds its \
                 client in the `Ctx`, or implement `Node` for this type",
            );
            continue;
        };
        if state.is_some_and(|state| takes_whole(input, state)) {
            errors.on(
                input,
                "a `#[node]` takes fields, not the whole state\nhelp: name each field that it \
                 reads, as in `topic: &str`; or remove `#[node]`, and return an update",
            );
            continue;
        }
        let Some(argument) = errors.report(argument(input, position + 1 == count)) else {
            continue;
        };
        let is_value = |argument: &Argument| matches!(argument, Argument::Value(_));
        if is_value(&argument) && arguments.iter().any(is_value) {
            errors.on(
                &*input,
                "a node takes one payload or one error\nhelp: send several values as a tuple",
            );
        }
        arguments.push(argument);
    }
    arguments
}

/// Whether the argument is written as a plain node's first one is, such as `job: &Job`. Under any
/// other name it may be a field that holds a boxed state.
fn takes_whole(input: &PatType, state: &Type) -> bool {
    let (Type::Reference(reference), Some(state)) = (bare(&input.ty), last_segment(state)) else {
        return false;
    };
    let state = state.ident.to_string();
    let is_usual = |name: &Ident| {
        let name = name.to_string().replace('_', "");
        name == "state" || state.to_lowercase().contains(&name)
    };
    is_spelt(&reference.elem, &state) && name_of(&input.pat).is_none_or(is_usual)
}

fn argument(input: &mut PatType, is_last: bool) -> Result<Argument> {
    let attributes = input.attrs.len();
    input
        .attrs
        .retain(|attr| !matches!(&attr.meta, Meta::Path(path) if path.is_ident("payload")));
    let is_payload = input.attrs.len() < attributes;
    if let Some(cfg) = input.attrs.iter().find(|attr| attr.path().is_ident("cfg")) {
        let message = "an argument of a `#[node]` cannot have `#[cfg]`\nhelp: write the function \
                       once for each configuration";
        return Err(Error::new_spanned(cfg, message));
    }
    let ty = &input.ty;
    let name = name_of(&input.pat);
    let is_named = |words: [&str; 2]| name.is_some_and(|name| words.iter().any(|it| name == it));
    let borrowed = match bare(ty) {
        Type::Reference(reference) => Some(reference),
        _ => None,
    };

    let is_error = is_spelt(ty, "NodeError") || (is_named(["error", "_error"]) && !borrows(ty));
    if is_payload || is_error {
        return Ok(Argument::Value(ty.clone()));
    }
    if borrowed.is_some_and(|it| is_spelt(&it.elem, "NodeError")) {
        let message = "an error handler owns its error\nhelp: take `NodeError`, without the `&`";
        return Err(Error::new_spanned(ty, message));
    }
    let is_ctx = borrowed.is_some_and(|it| is_spelt(&it.elem, "Ctx") || is_named(["ctx", "_ctx"]));
    if is_ctx && !is_last {
        let message = "the `Ctx` comes last\nhelp: move this argument to the end";
        return Err(Error::new_spanned(&*input, message));
    }
    if is_ctx {
        return Ok(Argument::Ctx(ty.clone()));
    }

    let Some(name) = name else {
        let message = "an argument is named after the field that it reads\nhelp: write `field: \
                       &Type`; if it is what a worker is sent, mark it `#[payload]`";
        return Err(Error::new_spanned(&input.pat, message));
    };
    if let Some(keyword) = borrowed.and_then(|it| it.mutability) {
        let message = format!(
            "a node cannot change `{name}` in place\nhelp: remove `mut`, list `{name}` after the \
             `->` of `#[node]`, and return its new value"
        );
        return Err(Error::new(keyword.span, message));
    }
    if !borrows(ty) {
        return Err(Error::new_spanned(ty, not_borrowed(name, ty)));
    }
    if mentions(ty.to_token_stream(), &|word| word == "impl") {
        let message = format!(
            "the field `{name}` has one type, so its argument cannot be an `impl Trait`\nhelp: \
             name that type, or what it dereferences to, such as `&str`"
        );
        return Err(Error::new_spanned(ty, message));
    }
    Ok(Argument::Field(field_name(name)))
}

fn not_borrowed(name: &Ident, ty: &Type) -> String {
    if is_spelt(ty, "Ctx") {
        return "a node borrows its `Ctx`\nhelp: take `&Ctx`".to_owned();
    }
    let text = |ty: &Type| ty.to_token_stream().to_string().replace(' ', "");
    let borrowed = match option_content(ty) {
        Some(content) => format!("Option<&{}>", text(content)),
        None => format!("&{}", text(ty)),
    };
    format!(
        "a node borrows the fields that it reads\nhelp: write `{name}: {borrowed}`\nhelp: or, if \
         it is what a worker is sent, mark it `#[payload]`"
    )
}

/// The name in `name`, `mut name` or `&name`.
fn name_of(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(binding) => Some(&binding.ident),
        Pat::Reference(reference) => name_of(&reference.pat),
        _ => None,
    }
}

/// The field that an argument reads. An underscore marks the argument as unused, and is no part of
/// the field's name unless the identifier is raw.
fn field_name(argument: &Ident) -> Ident {
    let text = argument.to_string();
    let field = text.strip_prefix('_').and_then(|rest| {
        let as_written = syn::parse_str::<Ident>(rest);
        as_written
            .or_else(|_| syn::parse_str(&format!("r#{rest}")))
            .ok()
    });
    let mut field = field.unwrap_or_else(|| argument.clone());
    field.set_span(argument.span());
    field
}

fn is_spelt(ty: &Type, name: &str) -> bool {
    last_segment(ty).is_some_and(|last| last.ident == name)
}

/// Whether `ty` is `&T` or `Option<&T>`.
fn borrows(ty: &Type) -> bool {
    matches!(bare(option_content(ty).unwrap_or(ty)), Type::Reference(_))
}
