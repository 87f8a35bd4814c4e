//! `#[inputs(field, ..)]` and `#[outputs(field, ..)]` on a graph.

use syn::{Attribute, Error, Result, Token, punctuated::Punctuated, spanned::Spanned};

use crate::{graph::syntax::Header, listed_field::ListedField};

/// The runtime's `limits::MAX_LISTED_FIELDS`.
const MAX_FIELDS: usize = 12;

/// Reads the attribute `name` into `header`.
pub fn list(name: &str, attribute: &Attribute, header: &mut Header) -> Result<()> {
    let listed = match name {
        "inputs" => &mut header.inputs,
        _ => &mut header.outputs,
    };
    let span = attribute.path().span();
    if listed.is_some() {
        let message = format!("this graph already has `#[{name}]`\nhelp: list all fields in one");
        return Err(Error::new(span, message));
    }
    let fields = listed.insert(Vec::new());
    let written = attribute.parse_args_with(Punctuated::<ListedField, Token![,]>::parse_terminated);
    let malformed = format!(
        "`#[{name}]` takes the names of fields of the state\nhelp: write `#[{name}(first, second)]`"
    );
    for entry in written.map_err(|_| Error::new(span, malformed))? {
        if fields.len() == MAX_FIELDS {
            let message = format!(
                "a graph has at most {MAX_FIELDS} {name}\nhelp: gather some of them in a field \
                 whose type is a struct"
            );
            return Err(Error::new(entry.field.span(), message));
        }
        entry.add_to(fields)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_limit_is_the_runtimes() {
        assert_eq!(super::MAX_FIELDS, stategraph::limits::MAX_LISTED_FIELDS);
    }
}
