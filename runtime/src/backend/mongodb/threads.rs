//! The [`Checkpointer`] half of [`MongoBackend`].

use std::sync::Arc;

use async_trait::async_trait;
use mongodb::bson::doc;

use super::{
    MongoBackend,
    collections::Collections,
    fault::MongoError,
    head,
    head::{head_fields, lapsed},
    read, rows,
    values::{all, from_now, update},
    write,
    write::Deleted,
};
use crate::{
    backend::convert::signed,
    error::Error,
    storage::checkpoint::{
        Checkpointer, Commit, Committed, Delete, Head, List, Read, Record, Renew, Replace, Status,
        ThreadId,
        rows::{FindRows, FoundRow, WriteRow},
    },
};

#[async_trait]
impl Checkpointer for MongoBackend {
    async fn head(&self, thread: &ThreadId) -> Result<Option<Head>, Error> {
        self.run(thread.clone(), find_head).await
    }

    async fn read(&self, read: &Read) -> Result<Vec<Record>, Error> {
        self.run(read.clone(), read::read).await
    }

    async fn commit(&self, commit: &Commit) -> Result<Committed, Error> {
        self.run_swap(commit.clone(), write::commit).await
    }

    async fn replace(&self, replace: &Replace) -> Result<Committed, Error> {
        self.run_swap(replace.clone(), write::replace).await
    }

    async fn renew(&self, request: &Renew) -> Result<bool, Error> {
        self.run(request.clone(), renew).await
    }

    async fn list(&self, request: &List) -> Result<Vec<(ThreadId, Head)>, Error> {
        self.run(request.clone(), list).await
    }

    async fn delete(&self, delete: &Delete) -> Result<bool, Error> {
        let deleted = self.run(delete.clone(), write::delete_head).await?;
        // The chunks go in an operation of their own. If its failure retried the whole delete, that
        // would find no head and answer `false`.
        if deleted != Deleted::Wholly {
            self.run(delete.thread().clone(), write::empty_trash)
                .await?;
        }
        Ok(deleted != Deleted::Nothing)
    }

    async fn write_row(&self, write: &WriteRow) -> Result<Committed, Error> {
        rows::write(self, write).await
    }

    async fn find_rows(&self, find: &FindRows) -> Result<Vec<FoundRow>, Error> {
        rows::find(self, find).await
    }
}

async fn find_head(
    db: Arc<Collections>,
    thread: Arc<ThreadId>,
) -> Result<Option<Head>, MongoError> {
    let found = db
        .threads
        .find_one(doc! { "_id": thread.as_str() })
        .projection(head_fields())
        .await?;
    head::head(&found.unwrap_or_default())
}

async fn renew(db: Arc<Collections>, renew: Arc<Renew>) -> Result<bool, MongoError> {
    let filter = doc! {
        "_id": renew.thread().as_str(), "epoch": signed(renew.epoch()),
        "status": Status::Running.name(),
    };
    let stage = doc! { "$set": { "lease": from_now(renew.lease()) } };
    update(&db.threads, filter, stage).await
}

async fn list(db: Arc<Collections>, list: Arc<List>) -> Result<Vec<(ThreadId, Head)>, MongoError> {
    // To the server, a limit of zero means no limit.
    if list.limit() == Some(0) {
        return Ok(Vec::new());
    }
    let limit = list
        .limit()
        .and_then(|limit| i32::try_from(limit).ok())
        .unwrap_or(0);
    let running = Status::Running.name();
    let mut filter = match list.status() {
        None => doc! { "incarnation": { "$exists": true } },
        Some(Status::Running) => doc! { "status": running, "$expr": { "$not": [lapsed()] } },
        Some(Status::Abandoned) => doc! { "status": running, "$expr": lapsed() },
        Some(status) => doc! { "status": status.name() },
    };
    let after = list.after().map_or("", ThreadId::as_str);
    filter.insert("_id", doc! { "$gt": after });
    let find = db
        .threads
        .find(filter)
        .projection(head_fields())
        .sort(doc! { "_id": 1 })
        .limit(limit.into());
    let mut listed = Vec::new();
    for document in all(find).await? {
        let id = document.get_str("_id").map_err(|_| MongoError::Damaged)?;
        let thread = ThreadId::new(id).map_err(|_| MongoError::Damaged)?;
        let Ok(Some(head)) = head::head(&document) else {
            return Err(MongoError::DamagedHead(thread));
        };
        listed.push((thread, head));
    }
    Ok(listed)
}
