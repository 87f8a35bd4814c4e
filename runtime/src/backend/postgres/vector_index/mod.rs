//! An approximate index of the embeddings of one length, for workers that ask for it.
//!
//! It is two partial indexes of the items table. One is pgvector's HNSW, of the embeddings that
//! fit. The other lists the items whose embeddings do not, so that a search cannot overlook them.
//!
//! Neither changes a row or raises the version of the layout, so other workers need not know of
//! them. A later release finds them by name, so another definition needs another name.

mod build;
mod search;

use super::{driver::PgPool, nearest::find_pgvector};
use crate::{
    backend::server::invalid_database,
    error::{Error, ErrorKind},
};

/// The most that pgvector can index in half precision.
const MAX_DIMENSIONS: usize = 4_000;

pub(super) struct VectorIndex {
    table: String,
    /// The quoted name of the schema that pgvector is in.
    pgvector: String,
    dimensions: usize,
}

/// One of the two indexes.
struct Part {
    name: String,
    /// What follows the table's name in `CREATE INDEX`.
    definition: String,
}

impl VectorIndex {
    /// Checks that the index is ready, or with `auto_setup` builds it.
    pub(super) async fn open(pool: &PgPool, url: &str, dimensions: usize) -> Result<Self, Error> {
        if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
            return Err(invalid_database(format!(
                "`vector_index` takes 1 to {MAX_DIMENSIONS} dimensions, not {dimensions}; ask the \
                 model for embeddings of such a length, or search without the index"
            )));
        }
        let index = Self {
            table: pool.items_table(),
            pgvector: require_pgvector(pool).await?,
            dimensions,
        };
        if index.is_ready(pool).await? {
            return Ok(index);
        }
        if !pool.settings.auto_setup {
            let message = format!(
                "{} has no finished vector index of {dimensions} dimensions; run `setup` on it \
                 with `vector_index({dimensions})`",
                pool.label
            );
            return Err(Error::new(ErrorKind::Storage, message));
        }
        build::build(&index, url, &pool.settings).await?;
        Ok(index)
    }

    fn parts(&self) -> [Part; 2] {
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
    fn fits(&self) -> String {
        let dimensions = self.dimensions;
        format!("(dimensions = {dimensions} AND norm > 0 AND norm < 'Infinity')")
    }

    /// A row's embedding as the index holds it. Half precision halves the index, and is the only
    /// way to more than 2,000 dimensions. At length 1 no number is too great for it, and the inner
    /// product is the cosine.
    fn indexed_vector(&self) -> String {
        let pgvector = &self.pgvector;
        let dimensions = self.dimensions;
        let unit = format!("{pgvector}.l2_normalize(embedding::{pgvector}.vector)");
        format!("{unit}::{pgvector}.halfvec({dimensions})")
    }

    /// The condition that both parts can serve a query.
    fn ready(&self) -> String {
        self.parts().map(|part| part.ready()).join(" AND ")
    }

    async fn is_ready(&self, pool: &PgPool) -> Result<bool, Error> {
        let sql = format!("SELECT WHERE {}", self.ready());
        pool.finds(&sql, &[]).await
    }
}

impl Part {
    /// The condition that the index exists and that its build has finished.
    fn ready(&self) -> String {
        format!(
            "EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass('{}') AND indisvalid)",
            self.name
        )
    }
}

/// The quoted name of pgvector's schema, if its version has `halfvec` and `l2_normalize`.
async fn require_pgvector(pool: &PgPool) -> Result<String, Error> {
    let label = &pool.label;
    let Some(schema) = find_pgvector(pool).await? else {
        return Err(invalid_database(format!(
            "`vector_index` needs pgvector, which {label} lacks or denies this user; install it, \
             run `CREATE EXTENSION vector`, and grant `USAGE` on its schema"
        )));
    };
    let too_old = "SELECT FROM pg_extension
                   WHERE extname = 'vector' AND extversion ~ '^0[.][0-6][.]'";
    if pool.finds(too_old, &[]).await? {
        return Err(invalid_database(format!(
            "`vector_index` needs pgvector 0.7 or later, and {label} has an older one; upgrade it, \
             and run `ALTER EXTENSION vector UPDATE`"
        )));
    }
    Ok(schema)
}
