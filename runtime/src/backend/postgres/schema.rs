//! Brings the tables up to date.

use tokio_postgres::types::Type;

use super::driver::PgPool;
use crate::error::Error;

/// Blocks of PL/pgSQL, applied in order, each once. Released ones never change.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql")];

pub(super) async fn prepare(pool: &PgPool) -> Result<(), Error> {
    let mut found = version(pool).await?;
    if found < MIGRATIONS.len() && pool.settings.auto_setup {
        migrate(pool).await?;
        found = version(pool).await?;
    }
    match found {
        found if found < MIGRATIONS.len() => Err(pool.label.not_set_up()),
        found if found > MIGRATIONS.len() => Err(pool.label.too_new()),
        _ => Ok(()),
    }
}

/// Whether the table exists, and this user may read it.
pub(super) async fn may_read(pool: &PgPool, table: &str) -> Result<bool, Error> {
    let sql = "SELECT WHERE has_table_privilege(to_regclass($1), 'SELECT')";
    pool.finds(sql, &[(&table, Type::TEXT)]).await
}

/// How many migrations the database has had.
async fn version(pool: &PgPool) -> Result<usize, Error> {
    let table = pool.schema_table();
    let exists = "SELECT WHERE to_regclass($1) IS NOT NULL";
    if !pool.finds(exists, &[(&table, Type::TEXT)]).await? {
        return Ok(0);
    }
    let sql = format!("SELECT version FROM {table} ORDER BY version DESC LIMIT 1");
    let mut versions: Vec<i32> = pool.query(&sql, &[], |row| row.try_get(0)).await?;
    Ok(versions.pop().unwrap_or(0).try_into().unwrap_or(0))
}

/// Applies the missing migrations.
async fn migrate(pool: &PgPool) -> Result<(), Error> {
    let table = pool.schema_table();
    let mut sql = format!("CREATE TABLE IF NOT EXISTS {table} (version integer PRIMARY KEY);");
    for (version, migration) in (1..).zip(MIGRATIONS) {
        let migration = migration.replace("{prefix}", pool.prefix());
        sql += &format!(
            "DO $migration$ BEGIN IF NOT EXISTS (SELECT FROM {table} WHERE version >= {version}) \
             THEN
                 {migration}
                 INSERT INTO {table} VALUES ({version});
             END IF; END $migration$;"
        );
    }
    run_locked(pool, &sql).await
}

/// Creates all that rows need, unless the table `tags` exists.
pub(super) async fn add_row_tables(pool: &PgPool, tags: &str) -> Result<(), Error> {
    let definitions = include_str!("rows.sql").replace("{prefix}", pool.prefix());
    // Unlike `to_regclass`, a query sees what was committed while this waited for the lock.
    let sql = format!(
        "DO $migration$ BEGIN IF NOT EXISTS (
             SELECT FROM pg_tables WHERE tablename = '{tags}' AND schemaname = current_schema()
         ) THEN {definitions} END IF; END $migration$;"
    );
    run_locked(pool, &sql).await
}

/// Runs `statements` under an advisory lock, since many workers may start at once. They are one
/// transaction in one message, so a worker that stalls cannot hold that lock.
async fn run_locked(pool: &PgPool, statements: &str) -> Result<(), Error> {
    let lock = crc32fast::hash(pool.schema_table().as_bytes());
    let sql = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
         SELECT pg_advisory_xact_lock({lock});
         {statements}
         COMMIT"
    );
    pool.retry(|| async {
        let mut loan = pool.lend().await?;
        let result = loan.connection().client.batch_execute(&sql).await;
        loan.end(result)
    })
    .await
}
