//! A declaration as it was written.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream};
use syn::{Attribute, Expr, ExprPath, Generics, Ident, Type, Visibility, ext::IdentExt};

use super::lint::Allowed;
use crate::listed_field::ListedField;

pub struct Declaration {
    pub header: Header,
    pub nodes: Vec<NodeEntry>,
    pub statements: Vec<Statement>,
    pub gaps: Gaps,
}

/// What was lost to errors. Checks that depend on it are skipped, since they would only echo those
/// errors.
#[derive(Default)]
pub struct Gaps {
    /// Some statements could not be parsed. They can concern only the nodes among `words`.
    pub statements: bool,
    /// Some edges are missing or were guessed, and may concern any node.
    pub edges: bool,
    /// The list of nodes is missing.
    pub nodes: bool,
    /// The words in what was lost, which may be the names of nodes.
    pub words: HashSet<String>,
}

pub struct Header {
    /// The attributes that are passed on to the graph's struct.
    pub attributes: Vec<Attribute>,
    pub is_non_exhaustive: bool,
    pub allowed: Allowed,
    pub removed: Vec<Removal>,
    /// The fields in `#[inputs]`, if the graph has that attribute.
    pub inputs: Option<Vec<ListedField>>,
    pub outputs: Option<Vec<ListedField>>,
    /// The error in one of those two lists, which leaves open what `call` takes and gives.
    pub list_error: Option<TokenStream>,
    pub visibility: Visibility,
    pub name: Ident,
    pub generics: Generics,
    pub state: Type,
    pub context: Option<Type>,
    /// The type of the values that `END(..)` takes.
    pub exit: Option<Type>,
}

impl Header {
    /// Whether the graph has `#[inputs]` or `#[outputs]`, and so a `call`.
    pub fn lists_fields(&self) -> bool {
        self.inputs.is_some() || self.outputs.is_some()
    }

    /// Whether the graph's struct gets an attribute of this name.
    pub fn has(&self, attribute: &str) -> bool {
        self.attributes
            .iter()
            .any(|written| written.path().is_ident(attribute))
    }
}

/// `name -> successor` in `#[removed]`.
pub struct Removal {
    pub name: Ident,
    pub successor: Ident,
}

/// One entry of `nodes { .. }`.
pub struct NodeEntry {
    pub name: Ident,
    pub body: Body,
    pub options: NodeOptions,
}

pub enum Body {
    /// `name`, `path::to::name` or `name = path`
    Function(ExprPath),
    /// `name: Type`
    Value(Box<Type>),
}

/// A node's attributes.
#[derive(Default)]
pub struct NodeOptions {
    pub docs: Vec<Attribute>,
    pub allowed: Allowed,
    pub aliases: Vec<Ident>,
    pub defer: Option<Span>,
    pub is_silent: bool,
    pub retry: Option<Vec<Setting>>,
    pub timeout: Option<TokenStream>,
    pub cache: Option<Vec<Setting>>,
    pub cache_key: Option<ExprPath>,
    pub on_error: Option<ExprPath>,
    pub input: Option<ExprPath>,
    pub output: Option<ExprPath>,
}

impl NodeOptions {
    /// Whether the node needs an arm in `Graph::policy`.
    pub fn has_policy(&self) -> bool {
        self.retry.is_some()
            || self.timeout.is_some()
            || self.cache.is_some()
            || self.on_error.is_some()
            || self.is_silent
    }
}

/// A `name = value` of `#[retry]` or `#[cache]`, named and typed like the field of the runtime's
/// struct.
pub struct Setting {
    pub name: Ident,
    pub value: TokenStream,
}

/// `a -> [b, c] -> match .. {};`
pub struct Statement {
    /// What stands between the arrows. There is always at least one.
    pub lists: Vec<NodeList>,
    pub branching: Option<Branching<NodeRef>>,
}

/// One name or a list of them, between arrows.
pub struct NodeList {
    pub span: Span,
    pub refs: Vec<NodeRef>,
}

/// A node, `START` or `END` in an edge.
#[derive(Clone)]
pub struct NodeRef {
    pub name: Ident,
    pub payload: Option<Payload>,
}

#[derive(Clone)]
pub enum Payload {
    /// `worker(value)`
    One(Expr),
    /// `worker(each values)`
    Each(Expr),
}

/// Targets that are chosen, or whose payloads are computed, at run time.
pub struct Branching<Target> {
    /// The span of `match` or `if`.
    pub span: Span,
    pub kind: BranchKind,
    pub arms: Vec<Arm<Target>>,
}

impl<Target> Branching<Target> {
    /// Whether it stands for plain edges that carry payloads.
    pub fn is_certain(&self) -> bool {
        matches!(
            self.arms[..],
            [Arm {
                condition: Condition::Otherwise,
                ..
            }]
        )
    }
}

pub enum BranchKind {
    /// `match router {}`
    Router(ExprPath),
    /// `match {}`
    ReturnedRoute,
    /// `if .. else ..`, or the single arm of an edge that carries a payload.
    Tests,
}

pub struct Arm<Target> {
    /// The span of the arm's targets.
    pub span: Span,
    pub condition: Condition,
    pub targets: Vec<Target>,
}

pub enum Condition {
    /// The pattern of a `match` arm, with its guard.
    Pattern(TokenStream),
    /// `if function` or `if !function`
    Test { negated: bool, function: ExprPath },
    /// `else`, or the single arm of an edge that carries a payload.
    Otherwise,
}

/// A name as it is stored and shown: without `r#`.
pub fn unraw_name(name: &Ident) -> String {
    name.unraw().to_string()
}
