//! Our collections, which is all that an attempt needs.

use mongodb::{Collection, Database, bson::Document};

use crate::backend::server::ServerLabel;

pub(super) struct Collections {
    pub(super) label: ServerLabel,
    /// One document, with the version of the schema.
    pub(super) schema: Collection<Document>,
    /// The heads of threads.
    pub(super) threads: Collection<Document>,
    pub(super) chunks: Collection<Document>,
    pub(super) items: Collection<Document>,
    pub(super) rows: Collection<Document>,
}

impl Collections {
    pub(super) fn new(database: &Database, prefix: &str, label: ServerLabel) -> Self {
        let collection = |name| database.collection(&format!("{prefix}_{name}"));
        Self {
            label,
            schema: collection("schema"),
            threads: collection("threads"),
            chunks: collection("chunks"),
            items: collection("items"),
            rows: collection("rows"),
        }
    }
}
