//! `#[inputs(field, ..)]` and `#[outputs(field, ..)]` on a graph.

use syn::{Attribute, Ident, Token, ext::IdentExt, punctuated::Punctuated, spanned::Spanned};

use crate::errors::Errors;

/// The runtime's `limits::MAX_LISTED_FIELDS`.
const MAX_FIELDS: usize = 12;

/// Reads the attribute `name` into `listed`.
pub fn list(
    name: &str,
    attribute: &Attribute,
    listed: &mut Option<Vec<Ident>>,
    errors: &mut Errors,
) {
    let span = attribute.path().span();
    if listed.is_some() {
        let message = format!("this graph already has `#[{name}]`\nhelp: list all fields in one");
        errors.at(span, message);
    }
    let fields = listed.get_or_insert_default();
    let Ok(written) = attribute.parse_args_with(Punctuated::<Ident, Token![,]>::parse_terminated)
    else {
        let message = format!(
            "`#[{name}]` takes the names of fields of the state\nhelp: write `#[{name}(first, \
             second)]`"
        );
        return errors.at(span, message);
    };
    for field in written {
        if fields.iter().any(|known| known.unraw() == field.unraw()) {
            let message = format!("`{field}` is listed twice\nhelp: remove one");
            errors.at(field.span(), message);
        } else if fields.len() == MAX_FIELDS {
            let message = format!(
                "a graph has at most {MAX_FIELDS} {name}\nhelp: gather some of them in a field \
                 whose type is a struct"
            );
            return errors.at(field.span(), message);
        } else {
            fields.push(field);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_limit_is_the_runtimes() {
        assert_eq!(super::MAX_FIELDS, stategraph::limits::MAX_LISTED_FIELDS);
    }
}
