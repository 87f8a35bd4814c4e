//! The rows of a [`Memory`](super::Memory).

use std::collections::{BTreeMap, HashMap};

use crate::storage::checkpoint::{
    Committed,
    rows::{FindRows, FoundRow, WriteRow},
};

#[derive(Default)]
pub(super) struct Rows {
    /// The last write of each row, by its key.
    rows: HashMap<String, WriteRow>,
    /// The key of the row that has each tag.
    tags: BTreeMap<String, String>,
}

impl Rows {
    pub(super) fn write(&mut self, write: &WriteRow) -> Committed {
        let current = self.rows.get(write.key()).and_then(WriteRow::revision);
        if let Some(outcome) = write.outcome_without_writing(current) {
            return outcome;
        }
        if let Some(old) = self.rows.remove(write.key()) {
            for tag in old.tags() {
                self.tags.remove(tag);
            }
        }
        if write.revision().is_some() {
            for tag in write.tags() {
                self.tags.insert(tag.clone(), write.key.clone());
            }
            self.rows.insert(write.key.clone(), write.clone());
        }
        Committed::Stored
    }

    pub(super) fn find(&self, find: &FindRows) -> Vec<FoundRow> {
        let found = |(tag, key): (&String, &String)| {
            let row = self.rows.get(key)?;
            let bytes = if find.wants_bytes() { row.bytes() } else { &[] };
            Some(FoundRow::new(
                tag.clone(),
                key.clone(),
                row.revision()?,
                bytes.to_vec(),
            ))
        };
        let in_range = self.tags.range(find.tags.clone());
        in_range.filter_map(found).take(find.limit()).collect()
    }
}
