//! The sentences that `#[node]` adds to a function's documentation, whose signature no longer shows
//! the fields.

use syn::ext::IdentExt;

use super::{arguments::Argument, declaration::Declaration};

pub fn summary(declaration: &Declaration, arguments: &[Argument]) -> String {
    let reads = arguments.iter().filter_map(|argument| match argument {
        Argument::Field(name) => Some(name),
        _ => None,
    });
    let writes = |is_optional: bool| {
        let listed = declaration.writes.iter();
        listed
            .filter(move |write| write.is_optional == is_optional)
            .map(|write| &write.field)
    };
    let lists = [
        ("Reads", reads.collect::<Vec<_>>()),
        ("Sets", writes(false).collect()),
        ("May set", writes(true).collect()),
    ];
    let mut text = String::new();
    for (verb, fields) in lists.iter().filter(|(_, fields)| !fields.is_empty()) {
        let names: Vec<_> = fields
            .iter()
            .map(|it| format!("`{}`", it.unraw()))
            .collect();
        text += &format!(" {verb} {}.", names.join(", "));
    }
    if declaration.route.is_some() {
        text += " Returns a route.";
    }
    text
}
