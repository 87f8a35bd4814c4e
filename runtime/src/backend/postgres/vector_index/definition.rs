//! What the index consists of, in SQL.

use crate::{backend::postgres::driver::PgPool, error::Error};

pub(in crate::backend::postgres) struct VectorIndex {
    pub(super) table: String,
    /// The quoted name of the schema that pgvector is in.
    pub(super) pgvector: String,
    pub(super) dimensions: usize,
}

/// One of the two indexes.
pub(super) struct Part {
    pub(super) name: String,
    /// What follows the table's name in `CREATE INDEX`.
    pub(super) definition: String,
}

impl VectorIndex {
    pub(super) fn parts(&self) -> [Part; 2] {
        let Self {
            table,
            pgvector,
            dimensions,
        } = self;
        let fits = self.fits();
        let indexed = self.indexed_vector();
        [
            Part {
                name: format!("{table}_by_other_vector_{dimensions}"),
                definition: format!("(address) WHERE NOT {fits}"),
            },
            Part {
                name: format!("{table}_by_vector_{dimensions}"),
                definition: format!(
                    "USING hnsw (({indexed}) {pgvector}.halfvec_ip_ops) WHERE {fits}"
                ),
            },
        ]
    }

    /// The condition that a row's embedding can be indexed, which is null if it has none. It keeps
    /// out all that pgvector would refuse, so no write fails because of the index.
    pub(super) fn fits(&self) -> String {
        let dimensions = self.dimensions;
        format!("(dimensions = {dimensions} AND norm > 0 AND norm < 'Infinity')")
    }

    /// A row's embedding as the index holds it. Half precision halves the index, and is the only
    /// way to more than 2,000 dimensions. At length 1 no number is too great for it, and the inner
    /// product is the cosine.
    pub(super) fn indexed_vector(&self) -> String {
        let pgvector = &self.pgvector;
        let dimensions = self.dimensions;
        let unit = format!("{pgvector}.l2_normalize(embedding::{pgvector}.vector)");
        format!("{unit}::{pgvector}.halfvec({dimensions})")
    }

    /// The condition that both parts can serve a query.
    pub(super) fn ready(&self) -> String {
        self.parts().map(|part| part.ready()).join(" AND ")
    }

    pub(super) async fn is_ready(&self, pool: &PgPool) -> Result<bool, Error> {
        let sql = format!("SELECT WHERE {}", self.ready());
        pool.finds(&sql, &[]).await
    }
}

impl Part {
    /// The condition that the index exists and that its build has finished.
    pub(super) fn ready(&self) -> String {
        format!(
            "EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass('{}') AND indisvalid)",
            self.name
        )
    }
}
