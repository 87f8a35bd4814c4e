//! The [`Store`] half of [`MongoBackend`]: a document for each entry, whose `_id` is its address.
//!
//! The server removes expired documents only once a minute, so every query also checks the time.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use mongodb::bson::{Bson, DateTime, Document, doc};

use super::{
    MongoBackend,
    collections::Collections,
    drafts,
    fault::MongoError,
    values::{all, binary, from_now, into_bytes, time, update},
};
use crate::{
    backend::convert::{vector_bytes, vector_from},
    error::Error,
    storage::store::{Address, Entry, Remove, Scan, SetTtl, Span, Store, Swap, Write},
};

#[async_trait]
impl Store for MongoBackend {
    async fn write(&self, request: &Write) -> Result<(), Error> {
        self.run(request.clone(), write).await
    }

    async fn swap(&self, request: &Swap) -> Result<bool, Error> {
        self.run(request.clone(), swap).await
    }

    async fn scan(&self, request: &Scan) -> Result<Vec<Entry>, Error> {
        self.run(request.clone(), scan).await
    }

    async fn remove(&self, request: &Remove) -> Result<u64, Error> {
        let span = request.span();
        let live = doc! { "_id": within(span), "$expr": is_live() };
        let count = self.run(live, remove).await?;
        // Expired entries go too, uncounted: whoever deletes a user's items wants none left in the
        // collection.
        let expired = doc! { "_id": within(span), "$expr": has_expired() };
        self.run(expired, remove).await?;
        Ok(count)
    }

    async fn set_ttl(&self, request: &SetTtl) -> Result<bool, Error> {
        self.run(request.clone(), set_ttl).await
    }

    async fn sweep(&self) -> Result<(), Error> {
        // The bound skips, in the index, the entries that never expire.
        let all = doc! { "expires": { "$gte": DateTime::from_millis(0) }, "$expr": has_expired() };
        self.run(all, remove).await?;
        while self.run((), drafts::tidy_some).await? {}
        Ok(())
    }
}

fn has_expired() -> Document {
    doc! { "$and": ["$expires", { "$lte": ["$expires", "$$NOW"] }] }
}

fn is_live() -> Document {
    doc! { "$not": [has_expired()] }
}

fn within(span: &Span) -> Document {
    doc! { "$gte": span.start().as_str(), "$lt": span.end().as_str() }
}

/// An expression for the field `expires`, which an entry that never expires lacks.
fn deadline(ttl: Option<Duration>) -> Bson {
    ttl.map_or_else(|| "$$REMOVE".into(), |ttl| from_now(ttl).into())
}

async fn write(db: Arc<Collections>, write: Arc<Write>) -> Result<(), MongoError> {
    let update = doc! { "$set": {
        "created": { "$cond": [has_expired(), "$$NOW", { "$ifNull": ["$created", "$$NOW"] }] },
        "updated": "$$NOW", "expires": deadline(write.ttl()), "body": binary(write.bytes()),
        "vector": write.vector().map(vector_bytes).map(binary),
    } };
    db.items
        .update_one(doc! { "_id": write.address().as_str() }, vec![update])
        .upsert(true)
        .await?;
    Ok(())
}

async fn swap(db: Arc<Collections>, swap: Arc<Swap>) -> Result<bool, MongoError> {
    let filter = doc! {
        "_id": swap.address().as_str(), "body": binary(swap.expected()), "$expr": is_live(),
    };
    let update = doc! { "$set": { "body": binary(swap.bytes()) } };
    Ok(db.items.update_one(filter, update).await?.matched_count > 0)
}

async fn scan(db: Arc<Collections>, scan: Arc<Scan>) -> Result<Vec<Entry>, MongoError> {
    let mut fields = doc! { "created": 1, "updated": 1, "expires": 1 };
    if scan.wants_bytes() {
        fields.insert("body", 1);
    }
    if scan.wants_vectors() {
        fields.insert("vector", 1);
    }
    let find = db
        .items
        .find(doc! { "_id": within(scan.span()), "$expr": is_live() })
        .projection(fields)
        .sort(doc! { "_id": 1 })
        .limit(scan.limit() as i64)
        .batch_size(scan.limit() as u32);
    let documents = all(find).await?;
    documents
        .into_iter()
        .map(|document| entry(document, scan.wants_bytes()).ok_or(MongoError::Damaged))
        .collect()
}

fn entry(mut document: Document, has_bytes: bool) -> Option<Entry> {
    let bytes = if has_bytes {
        into_bytes(document.remove("body")?)?
    } else {
        Vec::new()
    };
    let vector = document.remove("vector").and_then(into_bytes);
    Some(Entry {
        address: Address::new(document.get_str("_id").ok()?),
        bytes,
        vector: vector.map(vector_from),
        created_at: time(&document, "created")?,
        updated_at: time(&document, "updated")?,
        expires_at: time(&document, "expires"),
    })
}

async fn remove(db: Arc<Collections>, filter: Arc<Document>) -> Result<u64, MongoError> {
    let result = db.items.delete_many(Document::clone(&filter)).await?;
    Ok(result.deleted_count)
}

async fn set_ttl(db: Arc<Collections>, set: Arc<SetTtl>) -> Result<bool, MongoError> {
    let filter = doc! { "_id": set.address().as_str(), "$expr": is_live() };
    let stage = doc! { "$set": { "expires": deadline(set.ttl()) } };
    update(&db.items, filter, stage).await
}
