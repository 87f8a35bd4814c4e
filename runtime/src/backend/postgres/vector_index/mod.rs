//! An approximate index of the embeddings of one length, for workers that ask for it.
//!
//! It is two partial indexes of the items table. One is pgvector's HNSW, of the embeddings that
//! fit. The other lists the items whose embeddings do not, so that a search cannot overlook them.
//!
//! Neither changes a row or raises the version of the layout, so other workers need not know of
//! them. A later release finds them by name, so another definition needs another name.

mod build;
mod definition;
mod search;

pub(super) use self::definition::VectorIndex;
use super::{driver::PgPool, nearest::find_pgvector};
use crate::{
    backend::server::invalid_database,
    error::{Error, ErrorKind},
};

/// The most that pgvector can index in half precision.
const MAX_DIMENSIONS: usize = 4_000;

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
