//! Reads another program's PostgreSQL tables.

use tokio_postgres::{
    Error as PgError,
    types::{ToSql, Type},
};

use super::{Postgres, driver::PgPool};
use crate::error::Error;

type Row = Vec<Option<Vec<u8>>>;

pub(crate) struct ReadOnlyPostgres(PgPool);

impl ReadOnlyPostgres {
    pub(in crate::backend) fn new(url: &str) -> Result<Self, Error> {
        PgPool::new(url.trim(), Postgres::options().checked()?).map(Self)
    }

    pub(in crate::backend) async fn rows(
        &self,
        sql: &str,
        params: &[&str],
    ) -> Result<Vec<Row>, Error> {
        let params = params
            .iter()
            .map(|param| (param as &(dyn ToSql + Sync), Type::TEXT));
        let params = Vec::from_iter(params);
        self.0
            .query_with_settings("SET TRANSACTION READ ONLY", sql, &params, read)
            .await
    }
}

fn read(row: &tokio_postgres::Row) -> Result<Row, PgError> {
    let cell = |(index, column): (usize, &tokio_postgres::Column)| {
        if *column.type_() == Type::BYTEA {
            return row.try_get(index);
        }
        let text: Option<String> = row.try_get(index)?;
        Ok(text.map(String::into_bytes))
    };
    row.columns().iter().enumerate().map(cell).collect()
}
