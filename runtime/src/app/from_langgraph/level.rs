//! One of our graphs, the root or a subgraph, and how LangGraph's names and values fit it.

use super::{
    mapping::{Mapped, Mapping},
    python::tree_of,
    report::refusal,
};
use crate::{
    app::json::{input::message_ops, output::OVERWRITE},
    engine::graph::{
        erased::ErasedState,
        node_types::{GraphTypes, SubgraphTypes},
        topology::{START, Topology},
        wiring::Wiring,
    },
    error::Error,
    message::MessageOp,
    state::schema::{ADD_MESSAGES, FieldSpec},
    storage::record::StoredTask,
    util::codec::{self, Blob, Tree},
};

/// The nodes of our agent.
pub(super) const BEFORE_MODEL: &str = "before_model";
pub(super) const MODEL: &str = "model";
pub(super) const TOOLS: &str = "tools";

/// Fields in which LangChain's agent notes its own course, which ours does not need.
const AGENTS_NOTES: [&str; 2] = ["jump_to", EDITS];
pub(super) const EDITS: &str = "hitl_edited_tool_calls";

#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pub(super) wiring: &'static Wiring,
    pub(super) types: &'a dyn GraphTypes,
    pub(super) blank_state: fn() -> Box<dyn ErasedState>,
    pub(super) mapping: &'a Mapping,
}

/// A field of our state, with its name in LangGraph.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub(super) theirs: &'a str,
    pub(super) index: usize,
    pub(super) spec: &'static FieldSpec,
}

/// What one task does to one field.
#[derive(Clone)]
pub(super) enum FieldWrite {
    /// The field's new value.
    Set(Tree),
    /// What goes to its reducer.
    Reduce(Vec<Tree>),
}

impl<'a> Level<'a> {
    pub(super) fn topology(&self) -> &'static Topology {
        self.wiring.topology
    }

    /// Whether it is the graph of `create_agent`, whose nodes are not those of LangChain's.
    pub(super) fn is_agent(&self) -> bool {
        let names = self.topology().nodes.iter().map(|node| node.name);
        self.topology().name == "Agent" && names.eq([BEFORE_MODEL, MODEL, TOOLS])
    }

    /// The level of the subgraph that `node` is.
    pub(super) fn inside(&self, node: usize) -> Option<(Self, SubgraphTypes<'a>)> {
        let types = self.types.types_of(node).subgraph?;
        let level = Self {
            wiring: self.wiring.subgraph(node)?,
            types: types.graph,
            blank_state: types.blank_state,
            mapping: self.mapping,
        };
        Some((level, types))
    }

    /// `None` if its values are to be left behind.
    pub(super) fn field<'n>(&self, theirs: &'n str) -> Result<Option<Field<'n>>, Error> {
        let schema = self.wiring.schema;
        let name = self.mapping.field(theirs);
        if self.mapping.dropped_fields.contains(theirs) {
            return Ok(None);
        }
        match schema.find_stored(name) {
            Some(index) if schema.is_stored(index) => Ok(Some(Field {
                theirs,
                index,
                spec: &schema.fields[index],
            })),
            None if schema.removed.contains(&name) => Ok(None),
            None if self.is_agent() && AGENTS_NOTES.contains(&theirs) => Ok(None),
            _ => Err(refusal(format!(
                "`{}` stores no field {name:?}; add it, or use `rename_field` or `drop_field`",
                schema.name
            ))),
        }
    }

    pub(super) fn node(&self, theirs: &str) -> Result<usize, Error> {
        let name = self.mapping.node(theirs);
        let found = self.topology().find(name).filter(|&node| node != START);
        found.ok_or_else(|| {
            refusal(format!(
                "`{}` has no node {name:?}; use `rename_node`, or list it in the graph's \
                 `#[removed(..)]`",
                self.topology().name
            ))
        })
    }

    /// Refuses an option that names what neither this graph nor a subgraph has. Otherwise a slip in
    /// the name of a `map_field` would have the values imported as they are.
    pub(super) fn check_mapping(self) -> Result<(), Error> {
        let mut levels = vec![self];
        let mut looked_at = 0;
        while let Some(&level) = levels.get(looked_at) {
            let subgraphs = level.wiring.values.iter();
            levels.extend(subgraphs.filter_map(|&(node, ..)| Some(level.inside(node)?.0)));
            looked_at += 1;
        }
        let lacking = |kind: &str, name: &str| {
            refusal(format!(
                "an option is about the {kind} {name:?}, which `{}` does not have; check the name",
                self.topology().name
            ))
        };
        for theirs in self.mapping.named_fields() {
            if levels.iter().all(|level| level.field(theirs).is_err()) {
                return Err(lacking("field", self.mapping.field(theirs)));
            }
        }
        let has_agent = levels.iter().any(Level::is_agent);
        for theirs in self.mapping.named_nodes() {
            // The name of a middleware's hook has a dot.
            let is_known = (has_agent && theirs.contains('.'))
                || levels.iter().any(|level| level.node(theirs).is_ok());
            if !is_known {
                return Err(lacking("node", self.mapping.node(theirs)));
            }
        }
        Ok(())
    }

    /// The task of a node that an edge leads to, or of one that is sent a `payload`.
    pub(super) fn task(&self, theirs: &str, payload: Option<Tree>) -> Result<StoredTask, Error> {
        let node = self.node(theirs)?;
        let spec = &self.topology().nodes[node];
        let mut task = StoredTask::of(spec.name);
        if spec.worker != payload.is_some() && self.topology().removed(node).is_none() {
            let (there, here) = match spec.worker {
                true => ("was not sent a payload", "takes one"),
                false => ("was sent a payload", "takes none"),
            };
            return Err(refusal(format!(
                "{theirs:?} {there}, and `{}` {here}",
                spec.name
            )));
        }
        let Some(payload) = payload else {
            return Ok(task);
        };
        let payload = self.mapping.convert(Mapped::Payload, theirs, payload)?;
        let fits = |task: &mut StoredTask| {
            self.types
                .types_of(node)
                .payload
                .map_or(Ok(()), |fit| fit(task))
        };
        // A subgraph without an `#[input]` is sent an update of its state.
        if let Some((inside, _)) = self.inside(node)
            && let Ok(input) = inside.update_of_map(&payload)
        {
            let mut sent = task.clone();
            sent.payload = Some(input);
            sent.version = inside.wiring.schema.version;
            if fits(&mut sent).is_ok() {
                return Ok(sent);
            }
        }
        task.payload = Some(codec::encode_unchecked("a payload", &payload)?);
        fits(&mut task).map_err(|error| {
            // The error's own advice is about deploys.
            let cause =
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            let sent = payload.approximate().to_string();
            refusal(format!(
                "{theirs:?} was sent `{sent:.200}`, which does not fit its payload ({cause}); use \
                 `map_payload`"
            ))
        })?;
        Ok(task)
    }

    /// The write that gives a field `value`.
    pub(super) fn set(&self, field: Field<'_>, value: Tree) -> Result<FieldWrite, Error> {
        let value = self.mapping.convert(Mapped::Field, field.theirs, value)?;
        if field.spec.reducer != ADD_MESSAGES {
            return Ok(FieldWrite::Set(value));
        }
        let operations = message_ops(value.approximate()).map_err(refusal)?;
        let messages = Vec::from_iter(operations.iter().filter_map(MessageOp::message));
        tree_of(&messages).map(FieldWrite::Set)
    }

    /// Our form of what a node of LangGraph's has returned for a field.
    pub(super) fn write(&self, field: Field<'_>, written: Tree) -> Result<FieldWrite, Error> {
        let written = match written {
            Tree::Map(mut entries)
                if entries.len() == 1 && entries[0].0.as_text() == Some(OVERWRITE) =>
            {
                return self.set(field, entries.remove(0).1);
            }
            written if field.spec.reducer.is_empty() => return self.set(field, written),
            written => self.mapping.convert(Mapped::Field, field.theirs, written)?,
        };
        if field.spec.reducer != ADD_MESSAGES {
            return Ok(FieldWrite::Reduce(vec![written]));
        }
        let operations = message_ops(written.approximate()).map_err(refusal)?;
        let operations = operations.iter().map(tree_of).collect::<Result<_, _>>();
        operations.map(FieldWrite::Reduce)
    }

    /// Checks the writes against the state's types, and encodes them as one update.
    pub(super) fn update<'w>(
        &self,
        writes: impl IntoIterator<Item = (Field<'w>, FieldWrite)>,
    ) -> Result<Blob, Error> {
        let text = |text: &str| Tree::Text(text.into());
        let entry = |(field, write): (Field<'_>, FieldWrite)| {
            let stored = match write {
                FieldWrite::Set(value) if field.spec.reducer.is_empty() => value,
                FieldWrite::Set(value) => Tree::Map(vec![(text("overwrite"), value)]),
                FieldWrite::Reduce(operations) => Tree::List(operations),
            };
            (text(field.spec.stored_name), stored)
        };
        let update = Tree::Map(writes.into_iter().map(entry).collect());
        (self.blank_state)().encode_update(&update)
    }

    /// The update for a map from LangGraph's fields to what is written to them.
    pub(super) fn update_of_map(&self, map: &Tree) -> Result<Blob, Error> {
        let no_map = || refusal("an input is no map of fields");
        let Tree::Map(entries) = map else {
            return Err(no_map());
        };
        let mut writes = Vec::new();
        for (name, written) in entries {
            if let Some(field) = self.field(name.as_text().ok_or_else(no_map)?)? {
                writes.push((field, self.write(field, written.clone())?));
            }
        }
        self.update(writes)
    }
}
