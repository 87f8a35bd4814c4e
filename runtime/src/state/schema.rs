//! What the derive knows about a state's fields.

use crate::util::id::{derive, hash_text};

/// The name of the reducer for messages, as a [`FieldSpec`] has it.
pub(crate) const ADD_MESSAGES: &str = "add_messages";

/// The fields of a state, in the order of their declaration.
#[derive(Debug)]
pub struct Schema {
    pub(crate) name: &'static str,
    pub(crate) fields: &'static [FieldSpec],
    /// From `#[state(version)]`, and otherwise 1.
    pub(crate) version: u32,
    /// The stored names in `#[state(removed)]`.
    pub(crate) removed: &'static [&'static str],
    /// A hash of everything that decides what stored writes mean. It is stored with threads.
    pub(crate) fingerprint: u32,
    /// Whether any field is [`Storage::Transient`].
    pub(crate) has_transient: bool,
    /// Whether any field is [`Storage::Whole`].
    pub(crate) has_whole: bool,
}

/// One field of a [`Schema`].
#[derive(Debug)]
pub struct FieldSpec {
    /// The field's name in the struct.
    pub name: &'static str,
    /// The name under which the field is stored.
    pub stored_name: &'static str,
    /// Other names under which it is read.
    pub aliases: &'static [&'static str],
    /// The built-in reducer's name, `custom`, or nothing for a plain field.
    pub reducer: &'static str,
    /// How a checkpoint holds a write to it.
    pub storage: Storage,
}

/// How a checkpoint holds a write to a field. The numbers go into the stored fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// As the write, which loading applies again.
    Replayed = 0,
    /// As the value that the write led to.
    Whole = 1,
    /// Not at all.
    Transient = 2,
}

impl Schema {
    /// Makes the schema, and computes its fingerprint.
    pub const fn new(
        name: &'static str,
        fields: &'static [FieldSpec],
        version: u32,
        removed: &'static [&'static str],
    ) -> Self {
        let mut schema = Self {
            name,
            fields,
            version,
            removed,
            fingerprint: version,
            has_transient: false,
            has_whole: false,
        };
        let mut rest = fields;
        while let [field, tail @ ..] = rest {
            rest = tail;
            match field.storage {
                Storage::Transient => {
                    schema.has_transient = true;
                    continue;
                }
                Storage::Whole => schema.has_whole = true,
                Storage::Replayed => {}
            }
            let hash = derive(hash_text(field.stored_name), hash_text(field.reducer));
            let hash = derive(hash, field.storage as u64);
            // A sum, so that reordering fields is no change.
            schema.fingerprint = schema.fingerprint.wrapping_add(hash as u32);
        }
        schema
    }

    /// Whether checkpoints hold the field with this index.
    #[inline]
    pub(crate) const fn is_stored(&self, field: usize) -> bool {
        !matches!(self.fields[field].storage, Storage::Transient)
    }

    /// How to declare a change of a field's type or reducer.
    pub(crate) fn next_version_advice(&self) -> String {
        let name = self.name;
        let version = self.version;
        let next = u64::from(self.version) + 1;
        format!(
            "keep the old struct as `{name}V{version}`, and write `#[state(version = {next}, from \
             = {name}V{version})]`"
        )
    }

    /// The field that is or was stored under `name`.
    pub(crate) fn find_stored(&self, name: &str) -> Option<usize> {
        self.fields
            .iter()
            .position(|field| field.stored_name == name || field.aliases.contains(&name))
    }
}
