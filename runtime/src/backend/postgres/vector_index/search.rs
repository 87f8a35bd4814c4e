//! Searches through the index, where that is faster than the exact search and nearly as good.
//!
//! The index knows neither namespaces nor expiry. It gives the items of the whole table that are
//! closest to the query, and the search keeps those that are live and in its span. If too few are,
//! the exact search answers instead. So a span with a small share of the table, or far from the
//! query, costs time but not recall. pgvector's iterative scans would go on instead, but past their
//! limits they return items that are not the closest, and do not say so.

use tokio_postgres::types::Type;

use super::definition::VectorIndex;
use crate::{
    backend::{
        convert::key,
        postgres::{
            driver::PgPool,
            nearest::unit_vector,
            query::{NOW, bytea, entry},
        },
        sql::is_live,
    },
    error::Error,
    storage::store::{Entry, Nearest, Span},
};

/// The exact search ranks about this many items in the time that the index takes for a neighbour.
const ITEMS_PER_NEIGHBOUR: usize = 5;
/// The fewest neighbours to ask the index for. The more it is asked for, the fewer it misses.
const MIN_NEIGHBOURS: usize = 200;
/// The greatest `hnsw.ef_search` that pgvector takes.
const MAX_NEIGHBOURS: usize = 1_000;
/// Fewer candidates than this say too little about the share that a span has of the neighbours.
const MIN_CANDIDATES: usize = 20;

/// Leaves the planner only the index that gives each query's order. It would otherwise scan the
/// table when its statistics are stale, or when the embeddings are stored out of line, which it
/// takes to cost nothing.
const USE_INDEXES: &str = "SET LOCAL enable_sort = off";

impl VectorIndex {
    /// Exactly as many entries as were asked for, or `None` if the exact search should answer.
    pub(in crate::backend::postgres) async fn search(
        &self,
        pool: &PgPool,
        nearest: &Nearest,
    ) -> Result<Option<Vec<Entry>>, Error> {
        // The index is least sure of its farthest neighbours, and half precision may swap near
        // ties. So only the better half of the candidates is returned.
        let enough = nearest.limit().saturating_mul(2).max(MIN_CANDIDATES);
        if nearest.vector().len() != self.dimensions || enough > MAX_NEIGHBOURS {
            return Ok(None);
        }
        let mut neighbours = (2 * enough).clamp(MIN_NEIGHBOURS, MAX_NEIGHBOURS);
        while self.serves(pool, nearest.span(), neighbours).await? {
            let candidates = self.candidates(pool, nearest, neighbours, enough).await?;
            if candidates.len() == enough {
                return Ok(Some(nearest.best_of(candidates.into_iter())));
            }
            // This many neighbours would be enough if the span's share of them stayed the same.
            let needed = (neighbours * enough).div_ceil(candidates.len().max(1));
            if needed > MAX_NEIGHBOURS {
                break;
            }
            neighbours = (2 * needed).min(MAX_NEIGHBOURS);
        }
        Ok(None)
    }

    /// Whether the index is still there, the span is large enough to be worth finding that many
    /// `neighbours`, and all its embeddings fit. One that does not fit is an error, which the exact
    /// search reports.
    async fn serves(&self, pool: &PgPool, span: &Span, neighbours: usize) -> Result<bool, Error> {
        let too_few = neighbours * ITEMS_PER_NEIGHBOUR;
        let in_span = format!(
            "SELECT address FROM {} WHERE address >= $1 AND address < $2",
            self.table
        );
        let sql = format!(
            "SELECT WHERE {ready}
                 AND ({in_span} ORDER BY address OFFSET {too_few} LIMIT 1) IS NOT NULL
                 AND ({in_span} AND NOT {fits} AND {is_live} ORDER BY address LIMIT 1) IS NULL",
            ready = self.ready(),
            fits = self.fits(),
            is_live = is_live(NOW)
        );
        let start = key(span.start());
        let end = key(span.end());
        let params = [bytea(&start), bytea(&end)];
        let rows = pool.query_with_settings(USE_INDEXES, &sql, &params, |_| Ok(()));
        Ok(!rows.await?.is_empty())
    }

    /// The `count` closest live entries of the span, among the query's `neighbours` in the table.
    async fn candidates(
        &self,
        pool: &PgPool,
        nearest: &Nearest,
        neighbours: usize,
        count: usize,
    ) -> Result<Vec<Entry>, Error> {
        let Self {
            table, pgvector, ..
        } = self;
        let settings = format!("{USE_INDEXES}; SET LOCAL hnsw.ef_search = {neighbours}");
        let columns = "address, created_ms, updated_ms, expires_ms, body, embedding";
        let sql = format!(
            "SELECT {columns} FROM (
                 SELECT {columns},
                     {indexed} OPERATOR({pgvector}.<#>) $3::{pgvector}.halfvec AS distance
                 FROM {table} WHERE {fits} ORDER BY distance LIMIT {neighbours}
             ) AS neighbour
             WHERE address >= $1 AND address < $2 AND {is_live} ORDER BY distance LIMIT {count}",
            indexed = self.indexed_vector(),
            fits = self.fits(),
            is_live = is_live(NOW)
        );
        let start = key(nearest.span().start());
        let end = key(nearest.span().end());
        let unit = unit_vector(nearest.vector());
        let params = [bytea(&start), bytea(&end), (&unit, Type::FLOAT4_ARRAY)];
        pool.query_with_settings(&settings, &sql, &params, entry)
            .await
    }
}
