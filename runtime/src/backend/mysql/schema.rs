//! Brings the tables up to date.

use super::{driver::MyPool, text::take};
use crate::error::Error;

/// Applied in order. Released ones never change.
///
/// MySQL commits each change of the schema by itself, so a worker may die between two. Every
/// statement must therefore be safe to repeat, which also lets many workers run them at once.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql")];

pub(super) async fn prepare(pool: &MyPool) -> Result<(), Error> {
    let table = pool.schema_table();
    let found = version(pool, &table).await?;
    if found > MIGRATIONS.len() {
        return Err(pool.label.too_new());
    }
    for (version, migration) in (1..).zip(MIGRATIONS).skip(found) {
        if !pool.settings.auto_setup {
            return Err(pool.label.not_set_up());
        }
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {table} (version INT UNSIGNED PRIMARY KEY) ENGINE = \
             InnoDB;
             {}
             INSERT INTO {table} VALUES ({version}) ON DUPLICATE KEY UPDATE version = version",
            migration.replace("{prefix}", pool.prefix())
        );
        pool.query(&sql, |_| Ok(())).await?;
    }
    Ok(())
}

pub(super) async fn has_table(pool: &MyPool, table: &str) -> Result<bool, Error> {
    let sql = format!(
        "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = \
         '{table}'"
    );
    Ok(!pool.query(&sql, |_| Ok(())).await?.is_empty())
}

/// How many migrations the database has had.
async fn version(pool: &MyPool, table: &str) -> Result<usize, Error> {
    if !has_table(pool, table).await? {
        return Ok(0);
    }
    let sql = format!("SELECT version FROM {table} ORDER BY version DESC LIMIT 1");
    let mut versions = pool.query(&sql, |row| take(row, 0)).await?;
    Ok(versions.pop().unwrap_or(0))
}
