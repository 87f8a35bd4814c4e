//! What the user has said about the differences between LangGraph's graph and ours.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::Value;

use super::{python::tree_of, report::refusal};
use crate::{
    engine::ctx::question::Question,
    error::{Error, NodeError},
    util::{
        codec::{self, Blob, Tree},
        panic::catch,
    },
};

type Convert = dyn Fn(Value) -> Result<Value, NodeError> + Send + Sync;

/// The values that a function of the user's is for. All but a field's are those of one node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Mapped {
    Field,
    Payload,
    Question,
    Answer,
}

/// All its keys are LangGraph's names.
#[derive(Clone, Default)]
pub(super) struct Mapping {
    pub(super) fields: HashMap<String, String>,
    pub(super) dropped_fields: HashSet<String>,
    pub(super) nodes: HashMap<String, String>,
    pub(super) restarted_nodes: HashSet<String>,
    pub(super) questions: HashMap<String, Vec<QuestionType>>,
    pub(super) functions: HashMap<(Mapped, String), Arc<Convert>>,
}

#[derive(Clone, Copy)]
pub(super) struct QuestionType {
    pub(super) name: &'static str,
    pub(super) encode_question: fn(&Tree) -> Result<Blob, Error>,
    pub(super) encode_answer: fn(&Tree) -> Result<Blob, Error>,
}

impl QuestionType {
    pub(super) fn of<Q: Question>() -> Self {
        Self {
            name: Q::NAME,
            encode_question: |value| codec::encode("a question", &codec::foreign::fit::<Q>(value)?),
            encode_answer: |value| {
                codec::encode("an answer", &codec::foreign::fit::<Q::Answer>(value)?)
            },
        }
    }
}

impl Mapping {
    pub(super) fn field<'a>(&'a self, theirs: &'a str) -> &'a str {
        self.fields.get(theirs).map_or(theirs, String::as_str)
    }

    pub(super) fn node<'a>(&'a self, theirs: &'a str) -> &'a str {
        self.nodes.get(theirs).map_or(theirs, String::as_str)
    }

    /// The fields that options are about, apart from those that are dropped.
    pub(super) fn named_fields(&self) -> impl Iterator<Item = &String> {
        let mapped = self.functions.keys();
        let mapped = mapped.filter(|(kind, _)| *kind == Mapped::Field);
        self.fields.keys().chain(mapped.map(|(_, name)| name))
    }

    /// The nodes that options are about, apart from those that are only restarted. Those may be
    /// inside a graph that a node calls.
    pub(super) fn named_nodes(&self) -> impl Iterator<Item = &String> {
        let mapped = self.functions.keys();
        let mapped = mapped.filter(|(kind, _)| *kind != Mapped::Field);
        let named = self.nodes.keys().chain(self.questions.keys());
        named.chain(mapped.map(|(_, name)| name))
    }

    pub(super) fn has_function(&self, mapped: Mapped, name: &str) -> bool {
        self.functions.contains_key(&(mapped, name.into()))
    }

    /// Passes `value` through the user's function for it, if there is one.
    pub(super) fn convert(&self, mapped: Mapped, name: &str, value: Tree) -> Result<Tree, Error> {
        let Some(convert) = self.functions.get(&(mapped, name.into())) else {
            return Ok(value);
        };
        let converted = catch("a function of the import", || convert(value.approximate()))?;
        let failed =
            |cause| refusal("the function that maps it has failed").caused_by(Error::from(cause));
        tree_of(&converted.map_err(failed)?)
    }

    /// The type of the question that `node` asks at `position`, counted from 0.
    pub(super) fn question(&self, node: &str, position: usize) -> Result<QuestionType, Error> {
        let types = self.questions.get(node).map_or(&[][..], Vec::as_slice);
        types.get(position).or(types.last()).copied().ok_or_else(|| {
            refusal(format!(
                "{node:?} has asked a question; name its type with `question::<Q>({node:?})`, or \
                 have it ask again with `restart_node({node:?})`"
            ))
        })
    }
}
