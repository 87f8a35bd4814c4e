//! `field` or `field?`, as `#[node]`, `#[inputs]` and `#[outputs]` list it.

use syn::{
    Error, Ident, Result, Token,
    ext::IdentExt,
    parse::{Parse, ParseStream},
};

pub struct ListedField {
    pub field: Ident,
    /// Whether it has a `?`.
    pub is_optional: bool,
}

impl Parse for ListedField {
    fn parse(input: ParseStream) -> Result<Self> {
        Ok(Self {
            field: input.parse()?,
            is_optional: input.parse::<Option<Token![?]>>()?.is_some(),
        })
    }
}

impl ListedField {
    /// The name without `r#`.
    pub fn name(&self) -> String {
        self.field.unraw().to_string()
    }

    /// Adds this to `list`, unless that has the field already.
    pub fn add_to(self, list: &mut Vec<Self>) -> Result<()> {
        if list.iter().any(|known| known.name() == self.name()) {
            let message = format!("`{}` is listed twice\nhelp: remove one", self.field);
            return Err(Error::new(self.field.span(), message));
        }
        list.push(self);
        Ok(())
    }
}
