//! Builds the index while other workers go on writing.
//!
//! Two concurrent builds on one table deadlock, so workers take turns under an advisory lock. Such
//! a build cannot run in a transaction, and a pooler keeps no lock outside one. So a second
//! connection holds the lock, in a transaction that does nothing else.

use std::time::Duration;

use tokio::time::sleep;
use tokio_postgres::{SimpleQueryMessage, types::Type};

use super::definition::{Part, VectorIndex};
use crate::{
    backend::{
        postgres::driver::{PgDriver, PgPool},
        server::{AttemptError, ServerSettings},
        sql::pool::Loan,
    },
    error::Error,
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Returns once the index is ready, whichever worker has built it.
pub(super) async fn build(
    index: &VectorIndex,
    url: &str,
    settings: &ServerSettings,
) -> Result<(), Error> {
    // The worker's own pool may have only one connection.
    let settings = ServerSettings {
        max_connections: 2,
        ..settings.clone()
    };
    let pool = PgPool::new(url, settings)?;
    let table = &index.table;
    tracing::info!(target: "stategraph", "waiting for the vector index of {table} to be built");
    // A worker that waited for the lock in a statement would hold a snapshot, and the build waits
    // for every older snapshot. So it polls.
    while !index.is_ready(&pool).await? {
        if let Some(lock) = Lock::try_take(&pool).await? {
            if !is_building(&pool).await? {
                for part in index.parts() {
                    build_part(&pool, &part).await?;
                }
                lock.release().await;
                return Ok(());
            }
            lock.release().await;
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// Whether the server is building an index of the table. It goes on with a build whose worker has
/// died, and until the end that index looks like one whose build has failed.
async fn is_building(pool: &PgPool) -> Result<bool, Error> {
    // The view hides which table another user works on, but the locks tell.
    let sql = "SELECT FROM pg_stat_progress_create_index JOIN pg_locks USING (pid)
               WHERE datname = current_database() AND relation = to_regclass($1)";
    pool.finds(sql, &[(&pool.items_table(), Type::TEXT)]).await
}

async fn build_part(pool: &PgPool, part: &Part) -> Result<(), Error> {
    let is_ready = format!("SELECT WHERE {}", part.ready());
    if pool.finds(&is_ready, &[]).await? {
        return Ok(());
    }
    let Part { name, definition } = part;
    let table = pool.items_table();
    // A build that failed has left an invalid index of this name.
    let drop = format!("DROP INDEX CONCURRENTLY IF EXISTS {name}");
    run_without_timeout(pool, &drop).await?;
    let create = format!("CREATE INDEX CONCURRENTLY {name} ON {table} {definition}");
    run_without_timeout(pool, &create).await
}

/// Runs a statement once, for as long as it takes.
async fn run_without_timeout(pool: &PgPool, sql: &str) -> Result<(), Error> {
    let mut loan = pool.retry(|| pool.lend()).await?;
    let result = loan.connection().client.batch_execute(sql).await;
    loan.end(result).map_err(|failure| {
        let (AttemptError::Transient(cause)
        | AttemptError::Ambiguous(cause)
        | AttemptError::Fatal(cause)) = failure;
        let message = "the vector index could not be built; run `setup` again as the owner of the \
                       tables, with no `statement_timeout` or `lock_timeout` on the server";
        Error::storage(message, cause)
    })
}

/// The right to build. Dropping it closes its connection, which releases it too.
struct Lock<'a>(Loan<'a, PgDriver>);

impl<'a> Lock<'a> {
    /// `None` if another worker has it.
    async fn try_take(pool: &'a PgPool) -> Result<Option<Self>, Error> {
        let key = crc32fast::hash(pool.items_table().as_bytes());
        // At this level of isolation, a simple query leaves no snapshot for the build to wait for.
        // The two timeouts would end the idle transaction, and older servers lack the second.
        let sql = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SELECT set_config(name, '0', TRUE) FROM pg_settings
             WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout');
             SELECT 'locked' WHERE pg_try_advisory_xact_lock({key})"
        );
        pool.retry(|| async {
            let mut loan = pool.lend().await?;
            let messages = match loan.connection().client.simple_query(&sql).await {
                Ok(messages) => messages,
                Err(error) => return loan.end(Err(error)),
            };
            let lock = Self(loan);
            if messages.iter().any(says_locked) {
                return Ok(Some(lock));
            }
            lock.release().await;
            Ok(None)
        })
        .await
    }

    async fn release(mut self) {
        let result = self.0.connection().client.batch_execute("ROLLBACK").await;
        // After a failure the connection is closed, which ends the transaction as well.
        _ = self.0.end(result);
    }
}

fn says_locked(message: &SimpleQueryMessage) -> bool {
    matches!(message, SimpleQueryMessage::Row(row) if row.get(0) == Some("locked"))
}
