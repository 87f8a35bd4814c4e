//! Runs one statement. Its parameters carry their types, so it needs no round trip to prepare.

use tokio_postgres::{
    Error as PgError, Row,
    types::{ToSql, Type},
};

use super::driver::PgPool;
use crate::{
    backend::convert::time_at,
    error::Error,
    storage::store::{Address, Entry},
};

/// The server's time, in milliseconds since 1970.
pub(super) const NOW: &str = "floor(date_part('epoch', statement_timestamp()) * 1000)::bigint";

type Param<'a> = (&'a (dyn ToSql + Sync), Type);

pub(super) fn int8(value: &(dyn ToSql + Sync)) -> Param<'_> {
    (value, Type::INT8)
}

pub(super) fn bytea(value: &(dyn ToSql + Sync)) -> Param<'_> {
    (value, Type::BYTEA)
}

impl PgPool {
    /// Runs one statement that may safely run twice, and converts each row with `read`.
    pub(super) async fn query<T>(
        &self,
        sql: &str,
        params: &[Param<'_>],
        read: fn(&Row) -> Result<T, PgError>,
    ) -> Result<Vec<T>, Error> {
        self.retry(|| async {
            let mut loan = self.lend().await?;
            let rows = loan.connection().client.query_typed(sql, params).await;
            loan.end(rows.and_then(|rows| rows.into_iter().map(|row| read(&row)).collect()))
        })
        .await
    }

    /// As [`query`](Self::query), in a transaction that starts with `settings`. Those are
    /// `SET LOCAL` statements, so they leave nothing on the session.
    pub(super) async fn query_with_settings<T>(
        &self,
        settings: &str,
        sql: &str,
        params: &[Param<'_>],
        read: fn(&Row) -> Result<T, PgError>,
    ) -> Result<Vec<T>, Error> {
        let begin = format!("BEGIN ISOLATION LEVEL READ COMMITTED; {settings}");
        self.retry(|| async {
            let mut loan = self.lend().await?;
            let client = &loan.connection().client;
            // The driver sends requests in the order in which they are first polled, and does not
            // wait for answers in between. So these three take one round trip.
            let answers = tokio::try_join!(
                biased;
                client.batch_execute(&begin),
                client.query_typed(sql, params),
                client.batch_execute("COMMIT"),
            );
            loan.end(answers.and_then(|((), rows, ())| rows.iter().map(read).collect()))
        })
        .await
    }

    /// As [`query`](Self::query), but only says whether the statement returned a row.
    pub(super) async fn finds(&self, sql: &str, params: &[Param<'_>]) -> Result<bool, Error> {
        Ok(!self.query(sql, params, |_| Ok(())).await?.is_empty())
    }
}

/// Reads the columns `address, created_ms, updated_ms, expires_ms, body, embedding`.
pub(super) fn entry(row: &Row) -> Result<Entry, PgError> {
    Ok(Entry {
        address: Address::new(String::from_utf8_lossy(row.try_get(0)?)),
        bytes: row.try_get(4)?,
        created_at: time_at(row.try_get(1)?),
        updated_at: time_at(row.try_get(2)?),
        vector: row.try_get(5)?,
        expires_at: row.try_get::<_, Option<i64>>(3)?.map(time_at),
    })
}
