//! A state's values as far as they can be known without its types.

use std::collections::HashMap;

use crate::{
    error::Error,
    state::schema::ADD_MESSAGES,
    storage::record::{Checkpoint, StoredSnapshot},
    util::{
        codec,
        codec::{Blob, Tree},
    },
};

/// A field of the state, as a value and the writes that could not be applied to it yet.
pub(super) struct UntypedField {
    pub(super) name: String,
    pub(super) reducer: String,
    /// Whether the value follows from the writes. If not, checkpoints store it whole.
    is_replayed: bool,
    pub(super) value: Tree,
    /// The reducer operations that are not in `value` yet.
    pub(super) writes: Vec<Tree>,
}

fn by_field(blob: &Blob) -> Result<HashMap<String, Tree>, Error> {
    codec::decode("the state", blob)
}

/// The fields after the checkpoints `later`, which follow `snapshot` and come oldest first.
pub(super) fn rebuild(
    snapshot: &StoredSnapshot,
    later: &[Checkpoint],
) -> Result<Vec<UntypedField>, Error> {
    let mut values = by_field(&snapshot.values)?;
    let mut fields = Vec::new();
    for field in &snapshot.fields {
        fields.push(UntypedField {
            name: field.name.to_string(),
            reducer: field.reducer.to_string(),
            is_replayed: field.replayed,
            value: values.remove(&*field.name).unwrap_or_default(),
            writes: Vec::new(),
        });
    }
    for checkpoint in later {
        for batch in &checkpoint.writes {
            let mut updates = Vec::new();
            for write in batch {
                updates.push(by_field(&write.update)?);
            }
            for field in fields.iter_mut().filter(|field| field.is_replayed) {
                let writes = updates
                    .iter_mut()
                    .filter_map(|update| update.remove(&field.name));
                field.add_step(writes.collect());
            }
        }
        let Some(whole) = &checkpoint.whole else {
            continue;
        };
        let mut whole = by_field(whole)?;
        for field in &mut fields {
            if let Some(value) = whole.remove(&field.name) {
                field.value = value;
            }
        }
    }
    for field in &mut fields {
        field.fold();
    }
    Ok(fields)
}

impl UntypedField {
    /// Takes what the tasks of one step wrote to the field.
    fn add_step(&mut self, mut writes: Vec<Tree>) {
        if self.reducer.is_empty() {
            if let Some(last) = writes.pop() {
                self.value = last;
            }
            return;
        }
        // An overwrite discards what the step's other tasks wrote.
        let overwrite = writes
            .iter()
            .find_map(|write| Some((write.get("overwrite")?, write)));
        if let Some((value, write)) = overwrite {
            self.value = value.clone();
            self.writes.clear();
            writes = write.get("then").cloned().into_iter().collect();
        }
        for write in writes {
            match write {
                Tree::List(operations) => self.writes.extend(operations),
                other => self.writes.push(other),
            }
        }
    }

    /// Applies the writes to the value, if the reducer's result does not depend on the user's `Eq`,
    /// `Ord` or code.
    fn fold(&mut self) {
        let folded = match self.reducer.as_str() {
            "add" | "append" => self.writes.iter().try_fold(self.value.clone(), add),
            ADD_MESSAGES => add_messages(&self.value, &self.writes),
            _ => None,
        };
        if let Some(value) = folded {
            self.value = value;
            self.writes.clear();
        }
    }
}

fn add(mut value: Tree, more: &Tree) -> Option<Tree> {
    match (&mut value, more) {
        (Tree::Int(sum), Tree::Int(more)) => *sum += more,
        (Tree::F32(sum), Tree::F32(more)) => *sum += more,
        (Tree::F64(sum), Tree::F64(more)) => *sum += more,
        (Tree::Text(text), Tree::Text(more)) => text.push_str(more),
        (Tree::List(items), Tree::List(more)) => items.extend(more.iter().cloned()),
        _ => return None,
    }
    Some(value)
}

/// The reducer `add_messages` on untyped values, or `None` if they do not have the expected form.
fn add_messages<'a>(value: &'a Tree, operations: &'a [Tree]) -> Option<Tree> {
    let Tree::List(stored) = value else {
        return None;
    };
    let id = |message: &'a Tree| message.get("id")?.as_text();
    let mut indices: HashMap<_, _> = (0..)
        .zip(stored)
        .filter_map(|(at, message)| Some((id(message)?, at)))
        .collect();
    // A removed message leaves a `None`, so that the indices of the others stay valid.
    let mut messages: Vec<_> = stored.iter().map(Some).collect();
    for operation in operations {
        if let Some(message) = operation.get("put") {
            let index = *indices.entry(id(message)?).or_insert(messages.len());
            messages.resize(messages.len().max(index + 1), None);
            messages[index] = Some(message);
        } else if let Some(removed) = operation.get("remove") {
            messages[indices.remove(removed.as_text()?)?] = None;
        } else if operation.as_text()? == "remove_all" {
            indices.clear();
            messages.clear();
        } else {
            return None;
        }
    }
    let remaining = messages.into_iter().flatten().cloned().collect();
    Some(Tree::List(remaining))
}
