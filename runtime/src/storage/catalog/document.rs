//! The row of a [document](crate::documents).

use serde::{Deserialize, Serialize};

use super::{
    row::{decode_body, write_body},
    tags,
};
use crate::{
    error::Error,
    storage::checkpoint::rows::{FoundRow, WriteRow},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredDocument {
    pub(crate) program: String,
    pub(crate) folder: String,
    pub(crate) key: String,
    pub(crate) due_ms: Option<u64>,
    pub(crate) json: String,
}

/// Names its kind, as the body of any row does.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Body<T> {
    Document(T),
}

impl StoredDocument {
    pub(crate) fn decode(found: &FoundRow) -> Result<Self, Error> {
        decode_body(found).map(|Body::Document(document)| document)
    }

    pub(crate) fn row_key(&self) -> String {
        tags::documents_in(&self.program, &self.folder) + &tags::text(&self.key)
    }

    pub(crate) fn to_write(&self, expected: Option<u64>) -> Result<WriteRow, Error> {
        let mut all = vec![self.row_key()];
        if let Some(due_ms) = self.due_ms {
            let place = tags::number(due_ms) + &tags::text(&self.folder) + &tags::text(&self.key);
            all.push(tags::due_documents(&self.program) + &place);
        }
        write_body(self.row_key(), all, &Body::Document(self), expected)
    }
}
