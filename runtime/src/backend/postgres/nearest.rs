//! Lets pgvector pick the candidates of a search, so that only they cross the network.
//!
//! pgvector adds in single precision, so it may swap near ties. It is asked for more than are
//! wanted, and its answer is used only if that provably holds the best.

use tokio_postgres::{Error as PgError, Row, error::SqlState, types::Type};

use super::{
    driver::PgPool,
    query::{NOW, bytea, entry, int8},
};
use crate::{
    backend::{
        convert::{key, signed},
        sql::is_live,
    },
    error::Error,
    storage::store::{Entry, Nearest},
};

/// The norms whose squares neither overflow nor vanish in single precision.
const SAFE_NORMS: &str = "1e-12 AND 1e12";

/// The quoted name of pgvector's schema, which need not be on the search path. `None` if pgvector
/// is missing or may not be used.
pub(super) async fn find_pgvector(pool: &PgPool) -> Result<Option<String>, Error> {
    let sql = "SELECT extnamespace::regnamespace::text FROM pg_extension
               WHERE extname = 'vector' AND has_schema_privilege(extnamespace, 'USAGE')";
    let mut schemas: Vec<String> = pool.query(sql, &[], |row| row.try_get(0)).await?;
    Ok(schemas.pop())
}

pub(super) fn norm(vector: &[f32]) -> f64 {
    let squares = vector.iter().map(|&number| f64::from(number).powi(2));
    squares.sum::<f64>().sqrt()
}

/// The vector of length 1 in the same direction.
pub(super) fn unit_vector(vector: &[f32]) -> Vec<f32> {
    let norm = norm(vector);
    vector
        .iter()
        .map(|&number| (f64::from(number) / norm) as f32)
        .collect()
}

/// The nearest entries, or `None` if pgvector cannot tell for sure which they are.
pub(super) async fn search(
    pool: &PgPool,
    schema: &str,
    nearest: &Nearest,
) -> Result<Option<Vec<Entry>>, Error> {
    let wanted = nearest.limit();
    let asked = wanted.saturating_mul(2).saturating_add(16);
    let Some(candidates) = candidates(pool, schema, nearest, asked).await? else {
        return Ok(None);
    };
    let (distances, entries): (Vec<_>, Vec<_>) = candidates.into_iter().unzip();
    let Some(distances) = distances.into_iter().collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    // Twice the most that rounding can add to a distance or take from it.
    let max_error = 2.0 * (nearest.vector().len() + 8) as f64 * f64::from(f32::EPSILON);
    let holds_the_best =
        distances.len() < asked || distances[asked - 1] - distances[wanted - 1] > max_error;
    Ok(holds_the_best.then(|| nearest.best_of(entries.into_iter())))
}

/// An entry and its distance, unless pgvector cannot measure that.
type Candidate = (Option<f64>, Entry);

/// The closest entries, after those without a distance. `None` if pgvector has been removed.
async fn candidates(
    pool: &PgPool,
    schema: &str,
    nearest: &Nearest,
    count: usize,
) -> Result<Option<Vec<Candidate>>, Error> {
    let sql = format!(
        "SELECT address, created_ms, updated_ms, expires_ms, body, embedding,
             CASE WHEN dimensions = cardinality($3) AND norm BETWEEN {SAFE_NORMS}
                 THEN embedding::{schema}.vector OPERATOR({schema}.<=>) $3::{schema}.vector END AS \
         distance
         FROM {} WHERE address >= $1 AND address < $2 AND embedding IS NOT NULL AND {}
         ORDER BY distance NULLS FIRST LIMIT $4",
        pool.items_table(),
        is_live(NOW)
    );
    let unit = unit_vector(nearest.vector());
    let start = key(nearest.span().start());
    let end = key(nearest.span().end());
    let count = signed(count);
    let params = [
        bytea(&start),
        bytea(&end),
        (&unit, Type::FLOAT4_ARRAY),
        int8(&count),
    ];
    pool.retry(|| async {
        let mut loan = pool.lend().await?;
        let found = match loan.connection().client.query_typed(&sql, &params).await {
            Ok(rows) => rows
                .iter()
                .map(candidate)
                .collect::<Result<_, _>>()
                .map(Some),
            Err(error) => match error.code() {
                Some(&SqlState::UNDEFINED_OBJECT | &SqlState::INVALID_SCHEMA_NAME) => Ok(None),
                _ => Err(error),
            },
        };
        loan.end(found)
    })
    .await
}

fn candidate(row: &Row) -> Result<Candidate, PgError> {
    Ok((row.try_get(6)?, entry(row)?))
}
