//! The check, at compile time, that nodes which can share a step write different plain fields.
//!
//! Constant evaluation is slow, so nodes are not compared pair by pair: an index from fields to
//! nodes names the few pairs that may collide, and only those are compared.

use super::text::ConstString;
use crate::{
    state::{
        GraphState,
        schema::Schema,
        write_set::{Members, WriteSet},
    },
    util::id::hash_text,
};

const BUCKETS: usize = 256;

/// An index of which nodes may write which plain fields. Sets of nodes are bitsets of `WORDS`
/// words.
pub struct Writers<const WORDS: usize> {
    schema: &'static Schema,
    names: &'static [&'static str],
    sets: &'static [WriteSet],
    /// The nodes that list a field in `writes!`, by the field's key modulo [`BUCKETS`].
    listing: [[u64; WORDS]; BUCKETS],
    /// The nodes that may write any plain field.
    undeclared: [u64; WORDS],
    /// The nodes that may write some plain field.
    writing: [u64; WORDS],
}

impl<const WORDS: usize> Writers<WORDS> {
    pub const fn new<S: GraphState>(
        names: &'static [&'static str],
        sets: &'static [WriteSet],
    ) -> Self {
        let mut writers = Self {
            schema: S::SCHEMA,
            names,
            sets,
            listing: [[0; WORDS]; BUCKETS],
            undeclared: [0; WORDS],
            writing: [0; WORDS],
        };
        if plain_field(S::SCHEMA, None).is_some() {
            let mut node = 0;
            while node < sets.len() {
                writers.add(node, &sets[node]);
                node += 1;
            }
        }
        writers
    }

    const fn add(&mut self, node: usize, set: &WriteSet) {
        let word = node / 64;
        let bit = 1 << (node % 64);
        match set.0 {
            Members::All => self.undeclared[word] |= bit,
            Members::Field(key) => self.listing[key as usize % BUCKETS][word] |= bit,
            Members::Union(mut sets) => {
                while let [set, rest @ ..] = sets {
                    self.add(node, set);
                    sets = rest;
                }
                return;
            }
        }
        self.writing[word] |= bit;
    }

    /// The nodes in one word that may write a field of `set`, and perhaps a few more.
    const fn candidates(&self, set: &WriteSet, word: usize) -> u64 {
        match set.0 {
            Members::All => self.writing[word],
            Members::Field(key) => {
                self.listing[key as usize % BUCKETS][word] | self.undeclared[word]
            }
            Members::Union(mut sets) => {
                let mut candidates = 0;
                while let [set, rest @ ..] = sets {
                    candidates |= self.candidates(set, word);
                    sets = rest;
                }
                candidates
            }
        }
    }

    /// The error for the first of `mates`, the nodes that can share a step with `node`, that may
    /// write the same plain field as it does.
    pub const fn conflict(&self, node: usize, mates: [u64; WORDS]) -> Option<ConstString> {
        let mut word = 0;
        while word < WORDS {
            let mut candidates = mates[word];
            if candidates != 0 {
                candidates &= self.candidates(&self.sets[node], word);
            }
            while candidates != 0 {
                let mate = word * 64 + candidates.trailing_zeros() as usize;
                if let Some(field) = shared_field(self.schema, &self.sets[node], &self.sets[mate]) {
                    return Some(self.explain(mate, node, field));
                }
                candidates &= candidates - 1;
            }
            word += 1;
        }
        None
    }

    const fn explain(&self, mate: usize, node: usize, field: &str) -> ConstString {
        let name = self.names[node];
        let state = self.schema.name;
        let mut text = ConstString::EMPTY;
        if mate == node {
            text.push(&["several tasks of `", name]);
            text.push(&["` can run in the same step, and each may write `"]);
        } else {
            text.push(&["`", self.names[mate], "` and `", name]);
            text.push(&["` can run in the same step, and both may write `"]);
        }
        text.push(&[field, "`, which has no reducer\n"]);
        text.push(&["help: give `", field, "` a `#[reducer(..)]` in `"]);
        text.push(&[state, "`, so that the writes combine\n"]);
        if self.sets[mate].is_declared() && self.sets[node].is_declared() {
            text.push(&["help: or have only one task of a step write it\n"]);
        } else {
            text.push(&["help: or say which fields a node does write, with `#[node("]);
            text.push(&[state, " -> field)]` or as `-> writes!(", state]);
            text.push(&[": field)`; `writes!(", state, ")` lists none\n"]);
        }
        text.push(&[
            "note: if the writes never meet, put `#[allow(parallel_writes)]` on `",
            name,
            "`",
        ]);
        text
    }
}

/// The name of a plain field that both sets hold.
const fn shared_field(schema: &Schema, set: &WriteSet, other: &WriteSet) -> Option<&'static str> {
    match set.0 {
        Members::All if other.is_declared() => shared_field(schema, other, set),
        Members::All => plain_field(schema, None),
        Members::Field(key) if other.contains(key) => plain_field(schema, Some(key)),
        Members::Field(_) => None,
        Members::Union(mut sets) => {
            while let [set, rest @ ..] = sets {
                if let Some(field) = shared_field(schema, set, other) {
                    return Some(field);
                }
                sets = rest;
            }
            None
        }
    }
}

/// The field without a reducer that has `key`, or the first such field.
const fn plain_field(schema: &Schema, key: Option<u64>) -> Option<&'static str> {
    let mut fields = schema.fields;
    while let [field, rest @ ..] = fields {
        match key {
            _ if !field.reducer.is_empty() => {}
            Some(key) if key != hash_text(field.name) => {}
            _ => return Some(field.name),
        }
        fields = rest;
    }
    None
}
