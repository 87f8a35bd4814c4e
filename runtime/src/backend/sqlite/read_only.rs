//! Reads another program's SQLite file.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use rusqlite::{Connection, OpenFlags, params_from_iter, types::ValueRef};
use tokio::task::spawn_blocking;

use crate::{error::Error, util::sync::lock};

type Row = Vec<Option<Vec<u8>>>;

pub(crate) struct ReadOnlySqlite {
    connection: Arc<Mutex<Connection>>,
    path: String,
}

impl ReadOnlySqlite {
    pub(in crate::backend) async fn open(path: &str) -> Result<Self, Error> {
        // With a folder in front, no name is taken for a URI or for `:memory:`.
        let file = Path::new(".").join(path);
        if file.is_dir() {
            let what = format!("cannot read the SQLite file {path:?}");
            return Err(Error::storage(what, "it is a folder"));
        }
        let open = || Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY);
        Ok(Self {
            connection: Arc::new(Mutex::new(blocking(path, open).await?)),
            path: path.into(),
        })
    }

    pub(in crate::backend) async fn rows(
        &self,
        sql: &str,
        params: &[&str],
    ) -> Result<Vec<Row>, Error> {
        let connection = self.connection.clone();
        let sql = sql.to_owned();
        let params = Vec::from_iter(params.iter().map(|&param| param.to_owned()));
        blocking(&self.path, move || {
            let connection = lock(&connection);
            let mut statement = connection.prepare(&sql)?;
            let columns = statement.column_count();
            let read = |row: &rusqlite::Row<'_>| {
                (0..columns)
                    .map(|column| row.get_ref(column).map(bytes))
                    .collect()
            };
            statement
                .query_map(params_from_iter(params), read)?
                .collect()
        })
        .await
    }
}

fn bytes(value: ValueRef<'_>) -> Option<Vec<u8>> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string().into()),
        ValueRef::Real(number) => Some(number.to_string().into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes.into()),
    }
}

async fn blocking<T: Send + 'static>(
    path: &str,
    work: impl FnOnce() -> rusqlite::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let what = || format!("cannot read the SQLite file {path:?}");
    let done = spawn_blocking(work).await;
    let done = done.map_err(|cause| Error::storage(what(), cause))?;
    done.map_err(|cause| Error::storage(what(), cause.to_string()))
}
