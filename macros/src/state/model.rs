//! A state as the derive understands it.

use proc_macro2::{Span, TokenStream};
use syn::{ExprPath, Generics, Ident, Type, Visibility, ext::IdentExt};

pub struct State {
    pub vis: Visibility,
    pub ident: Ident,
    pub generics: Generics,
    pub fields: Vec<Field>,
    /// The function in the struct's `#[serde(default = "..")]`.
    pub default: Option<ExprPath>,
    pub history: History,
    /// Whether the item is not a struct with named fields. That was reported, and the state is
    /// lowered without fields so that its uses add no errors.
    pub is_placeholder: bool,
    /// The declaration and the paths in its strings, so that generated names can avoid the user's.
    pub source: TokenStream,
}

impl State {
    pub fn plain_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.reducer.is_none())
    }
}

/// What `#[state(..)]` says about the state's earlier forms.
#[derive(Default)]
pub struct History {
    pub removed: Vec<StoredName>,
    pub version: Option<(u32, Span)>,
    /// The state of the previous version.
    pub from: Option<Type>,
    /// The function that converts an update of the previous version.
    pub writes: Option<ExprPath>,
}

impl History {
    pub fn version(&self) -> u32 {
        self.version.map_or(1, |(version, _)| version)
    }
}

pub struct Field {
    pub vis: Visibility,
    pub ident: Ident,
    pub ty: Type,
    pub reducer: Option<Reducer>,
    pub encoding: Encoding,
    /// False if another field has the name of this one's `overwrite_` setter.
    pub can_overwrite: bool,
}

impl Field {
    pub fn name(&self) -> String {
        self.ident.unraw().to_string()
    }

    /// The type in `#[reducer(function, update = Type)]`.
    pub fn update_type(&self) -> Option<&Type> {
        match &self.reducer {
            Some(Reducer::Custom(custom)) => custom.update.as_ref(),
            _ => None,
        }
    }

    pub fn built_in(&self) -> Option<BuiltIn> {
        match self.reducer {
            Some(Reducer::BuiltIn(built_in, _)) => Some(built_in),
            _ => None,
        }
    }
}

pub enum Reducer {
    BuiltIn(BuiltIn, Span),
    Custom(Box<Custom>),
    /// The attribute was malformed, and was reported.
    Rejected,
}

/// `#[reducer(function, update = Type, replay)]`
pub struct Custom {
    pub function: ExprPath,
    pub update: Option<Type>,
    pub replay: Option<Span>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BuiltIn {
    AddMessages,
    Add,
    Append,
    Merge,
    Union,
    Min,
    Max,
}

impl BuiltIn {
    pub const ALL: [Self; 7] = [
        Self::AddMessages,
        Self::Add,
        Self::Append,
        Self::Merge,
        Self::Union,
        Self::Min,
        Self::Max,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::AddMessages => "add_messages",
            Self::Add => "add",
            Self::Append => "append",
            Self::Merge => "merge",
            Self::Union => "union",
            Self::Min => "min",
            Self::Max => "max",
        }
    }

    pub fn named(ident: &Ident) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|built_in| ident.unraw() == built_in.name())
    }
}

/// What a field's serde attributes ask for.
pub struct Encoding {
    pub name: StoredName,
    pub aliases: Vec<StoredName>,
    pub default: Option<FieldDefault>,
    /// Whether serde skips the field, so that it is never stored.
    pub is_transient: bool,
    pub serialize_with: Option<ExprPath>,
    pub deserialize_with: Option<ExprPath>,
}

impl Encoding {
    /// The name that the field is stored under, and then its aliases.
    pub fn names(&self) -> impl Iterator<Item = &StoredName> {
        [&self.name].into_iter().chain(&self.aliases)
    }

    /// Every function that the attributes name.
    pub fn functions(&self) -> impl Iterator<Item = &ExprPath> {
        let default = match &self.default {
            Some(FieldDefault::Function(function)) => Some(function),
            _ => None,
        };
        self.serialize_with
            .iter()
            .chain(&self.deserialize_with)
            .chain(default)
    }

    /// Whether the field is stored through functions of the user's, as with `#[serde(with)]`.
    pub fn has_codec(&self) -> bool {
        !self.is_transient && (self.serialize_with.is_some() || self.deserialize_with.is_some())
    }
}

pub struct StoredName {
    pub text: String,
    pub span: Span,
    /// Whether an attribute gives the name, rather than the field's identifier.
    pub is_explicit: bool,
}

pub enum FieldDefault {
    /// `#[serde(default)]`
    OfType,
    /// `#[serde(default = "function")]`
    Function(ExprPath),
}
