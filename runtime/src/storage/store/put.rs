//! Writes one item.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::{
    Address, Embed, Field, Namespace, StoreHandle, Write, embeddings::embed_one, item, value,
};
use crate::{error::Error, limits::MAX_TTL, util::future::BoxFuture};

/// A write, from [`StoreHandle::put`]. If it fails with [`Encode`](crate::ErrorKind::Encode) or
/// [`Embedding`](crate::ErrorKind::Embedding), the store is unchanged.
#[derive(Debug)]
#[must_use = "nothing is stored until this is awaited"]
pub struct Put {
    store: StoreHandle,
    /// The item, or the error that awaiting will return. The value is encoded at once, so that a
    /// `Put` need not borrow it.
    encoded: Result<(Address, Vec<u8>), Error>,
    /// The text to embed.
    text: Option<String>,
    ttl: Option<Duration>,
}

impl StoreHandle {
    /// Stores `value` as JSON, in place of any item that is there. Set the options, then await it.
    ///
    /// A value that is over 4 MiB as JSON, is more than 100 levels deep, or holds NaN or infinity
    /// fails with [`Encode`](crate::ErrorKind::Encode).
    pub fn put(
        &self,
        namespace: impl Into<Namespace>,
        key: impl AsRef<str>,
        value: impl Serialize,
    ) -> Put {
        let namespace = namespace.into();
        let key = key.as_ref();
        let mut text = None;
        let encoded = Address::of(&namespace, key).and_then(|address| {
            let what = item::describe(&namespace, key);
            let json = value::to_json(&what, &value)?;
            if self.0.embeddings.is_some() {
                text = Some(text_of(&json, &self.0.indexed));
            }
            Ok((address, value::encode(&what, &json)?))
        });
        Put {
            store: self.clone(),
            encoded,
            text,
            ttl: self.0.ttl,
        }
    }
}

impl Put {
    /// Makes the item expire this long after the write, or never with `None`.
    ///
    /// The time is by the database's clock, and is cut to 100 years. Each put starts it anew, and
    /// reading does not. [`Memory`](crate::Memory) follows tokio's clock, so a test can skip ahead
    /// with `tokio::time::advance`.
    pub fn ttl(mut self, ttl: impl Into<Option<Duration>>) -> Self {
        self.ttl = ttl.into();
        self
    }

    /// Embeds `text` for this item, in place of its value.
    pub fn index_text(mut self, text: impl Into<String>) -> Self {
        self.text = Some(text.into());
        self
    }

    /// Embeds nothing, so that no [`query`](super::Search::query) finds this item.
    pub fn unindexed(mut self) -> Self {
        self.text = None;
        self
    }
}

impl IntoFuture for Put {
    type Output = Result<(), Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let config = self.store.0;
            let (address, bytes) = self.encoded?;
            let mut vector = None;
            if let Some(text) = self.text {
                vector = embed_one(config.embeddings.as_deref(), Embed::documents([text])).await?;
            }
            let ttl = self.ttl.map(|ttl| ttl.min(MAX_TTL));
            let write = Write {
                address,
                bytes,
                vector,
                ttl,
            };
            config.backend.write(&write).await
        })
    }
}

/// The text to embed for `value`: a line for each of the fields that it has.
fn text_of(value: &Value, fields: &[Field]) -> String {
    let mut lines = Vec::new();
    for field in fields {
        match field.find(value) {
            None | Some(Value::Null) => {}
            Some(Value::String(text)) => lines.push(text.clone()),
            Some(other) => lines.push(other.to_string()),
        }
    }
    lines.join("\n")
}
