//! Runs statements as text, several to a message.
//!
//! The statements hold only numbers, our own words, and bytes in hexadecimal, so nothing of a
//! user's is ever read as SQL. Unlike prepared statements they need no round trip to make, and the
//! server does not limit their number.

use std::fmt;

use mysql_async::{
    Conn, Error as MyError, Row, Value,
    prelude::{FromValue, Queryable},
};

use super::driver::MyPool;
use crate::{error::Error, util::codec::hex};

/// The server's time, in milliseconds since 1970, in any time zone and past 2038.
pub(super) const NOW: &str =
    "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)";

/// Displays as a binary literal.
pub(super) struct Hex<'a>(pub(super) &'a [u8]);

impl fmt::Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "X'{}'", hex::encode(self.0))
    }
}

impl MyPool {
    /// Runs statements that may safely run twice, and converts each row with `read`.
    pub(super) async fn query<T>(
        &self,
        sql: &str,
        read: fn(&mut Row) -> Result<T, MyError>,
    ) -> Result<Vec<T>, Error> {
        self.retry(|| async {
            let mut loan = self.lend().await?;
            let rows = run(loan.connection(), sql).await;
            loan.end(rows.and_then(|mut rows| rows.iter_mut().map(read).collect()))
        })
        .await
    }

    /// Runs one statement that may safely run twice, and counts the rows that it matched.
    ///
    /// With `params` the statement is prepared. That is for one that carries an item, which in
    /// hexadecimal would be twice as large.
    pub(super) async fn execute(&self, sql: &str, params: &[Value]) -> Result<u64, Error> {
        self.retry(|| async {
            let mut loan = self.lend().await?;
            let connection = loan.connection();
            let result = if params.is_empty() {
                connection.query_drop(sql).await
            } else {
                connection.exec_drop(sql, params.to_vec()).await
            };
            let count = connection.affected_rows();
            loan.end(result.and(Ok(count)))
        })
        .await
    }
}

/// Runs the statements up to the first that fails, and returns all their rows.
pub(super) async fn run(connection: &mut Conn, sql: &str) -> Result<Vec<Row>, MyError> {
    let mut results = connection.query_iter(sql).await?;
    let mut rows = Vec::new();
    while !results.is_empty() {
        rows.append(&mut results.collect().await?);
    }
    // The failure of a later statement shows only here.
    results.drop_result().await?;
    Ok(rows)
}

/// Takes a column out of a row. Unlike `Row::take`, this does not panic on a value of another type.
pub(super) fn take<T: FromValue>(row: &mut Row, column: usize) -> Result<T, MyError> {
    let value = row.take_opt(column).and_then(Result::ok);
    value.ok_or_else(|| {
        MyError::Other(format!("column {} holds a value of an unexpected type", column + 1).into())
    })
}

/// Runs the statements, and says whether their last row holds true.
pub(super) async fn is_true(connection: &mut Conn, sql: &str) -> Result<bool, MyError> {
    let mut rows = run(connection, sql).await?;
    rows.last_mut().map_or(Ok(false), |row| take(row, 0))
}
