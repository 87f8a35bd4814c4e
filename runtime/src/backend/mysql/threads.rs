//! The [`Checkpointer`] half of [`MyBackend`].

use async_trait::async_trait;
use mysql_async::{Error as MyError, Row};

use super::{
    MyBackend, rows, swap,
    swap::lock_head,
    text::{Hex, NOW, take},
};
use crate::{
    backend::{
        convert::{millis, signed},
        head_row::{HeadRow, columns, name, reads_as},
        server::retry_swap,
        sql::change::{SqlChange, numbers},
    },
    error::Error,
    storage::checkpoint::{
        Checkpointer, Commit, Committed, Delete, Head, List, Read, Record, Renew, Replace,
        ThreadId,
        rows::{FindRows, FoundRow, WriteRow},
    },
};

#[async_trait]
impl Checkpointer for MyBackend {
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        let sql = format!(
            "SELECT {} FROM {}_threads WHERE name = {}",
            columns(NOW),
            self.pool.prefix(),
            Hex(name(thread))
        );
        let mut rows = self.pool.query(&sql, head_row).await?;
        rows.pop().map(HeadRow::into_head).transpose()
    }

    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
        let prefix = self.pool.prefix();
        let name = Hex(name(read.thread()));
        let incarnation = read.incarnation();
        let (first, last) = read.sequences().into_inner();
        let sql = format!(
            "SELECT log.sequence, body FROM {prefix}_threads JOIN {prefix}_records AS log ON \
             thread = id
             WHERE name = {name} AND incarnation = {incarnation} AND log.sequence BETWEEN {} AND {}
             ORDER BY log.sequence, part",
            signed(first),
            signed(last)
        );
        let read_part = |row: &mut Row| Ok(Record::new(take(row, 0)?, take(row, 1)?));
        // A large record is stored in several rows, which are joined here.
        let mut records = Vec::<Record>::new();
        for part in self.pool.query(&sql, read_part).await? {
            match records.last_mut() {
                Some(record) if record.sequence == part.sequence => {
                    record.bytes.extend_from_slice(&part.bytes)
                }
                _ => records.push(part),
            }
        }
        Ok(records)
    }

    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        self.swap_head(&SqlChange::commit(commit)).await
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        self.swap_head(&SqlChange::replace(replace)).await
    }

    async fn renew(&self, renew: &Renew) -> Result<bool, Error> {
        let prefix = self.pool.prefix();
        let name = Hex(name(renew.thread()));
        let lease = millis(renew.lease());
        let epoch = renew.epoch();
        let sql = format!(
            "UPDATE {prefix}_threads SET lease_ends_ms = {NOW} + {lease}
             WHERE name = {name} AND epoch = {epoch} AND status = 'running'"
        );
        Ok(self.pool.execute(&sql, &[]).await? > 0)
    }

    async fn list(&self, list: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        let prefix = self.pool.prefix();
        let columns = columns(NOW);
        let is_wanted = reads_as(list.status(), NOW);
        let after = Hex(list.after().map(name).unwrap_or_default());
        let limit = list.limit().map_or(i64::MAX, signed);
        let sql = format!(
            "SELECT {columns} FROM {prefix}_threads WHERE name > {after} AND {is_wanted} ORDER BY \
             name LIMIT {limit}"
        );
        let rows = self.pool.query(&sql, head_row).await?;
        rows.into_iter().map(HeadRow::decode).collect()
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        let prefix = self.pool.prefix();
        let name = Hex(name(delete.thread()));
        let lock = lock_head(prefix, name.0, delete.expected().map(numbers));
        let sql = format!(
            "START TRANSACTION; {lock}
             DELETE FROM {prefix}_threads WHERE name = {name} AND id = @thread;
             DELETE FROM {prefix}_records WHERE thread = @thread;
             COMMIT; SELECT @thread IS NOT NULL"
        );
        Ok(self.pool.query(&sql, |row| take(row, 0)).await?.pop() == Some(true))
    }

    async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
        rows::write(self, write).await
    }

    async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        rows::find(self, find).await
    }
}

impl MyBackend {
    async fn swap_head(&self, change: &SqlChange<'_>) -> Result<Committed, Error> {
        let pool = &self.pool;
        retry_swap(&pool.label, pool.settings.timeout, || async {
            let mut loan = pool.lend().await?;
            let is_stored = swap::write(loan.connection(), &pool.settings, change).await;
            loan.end(is_stored)
        })
        .await
    }
}

fn head_row(row: &mut Row) -> Result<HeadRow, MyError> {
    let mut numbers = [0; _];
    for (column, number) in (2..).zip(&mut numbers) {
        *number = take(row, column)?;
    }
    Ok(HeadRow {
        name: take(row, 0)?,
        status: take(row, 1)?,
        numbers,
    })
}
