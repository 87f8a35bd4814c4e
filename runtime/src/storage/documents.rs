//! JSON documents beside the threads, for a program that is built on stategraph, such as its
//! server.
//!
//! Unlike an item of the [store](crate::store), a document is written only if nobody else has
//! written it since it was read, and it can be due at a time. So several processes can share out
//! work.
//!
//! ```
//! use stategraph::{Memory, documents::{Document, Documents}};
//!
//! # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
//! let documents = Documents::new(Memory::new(), "billing");
//! let mut invoice = Document::new("invoices", "7", 120);
//! assert!(documents.put(&mut invoice).await?);
//!
//! let mut stale = invoice.clone();
//! invoice.value += 5;
//! assert!(documents.put(&mut invoice).await?);
//! assert!(!documents.put(&mut stale).await?);
//! assert_eq!(documents.get::<u32>("invoices", "7").await?.unwrap().value, 125);
//! # Ok(()) }
//! ```

use std::{fmt, sync::Arc, time::SystemTime};

use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{
    catalog::{check_name, document::StoredDocument, pages::RowPages, tags},
    checkpoint::{
        Checkpointer, Committed,
        rows::{FoundRow, WriteRow},
    },
};
use crate::{
    error::{Error, ErrorKind},
    util::clock,
};

/// The documents of one program in a database. Clones are cheap.
///
/// The program's name, a folder and a key each have from 1 to
/// [`MAX_NAME_BYTES`](crate::limits::MAX_NAME_BYTES) bytes, and are visible under encryption. Every
/// method fails with the checkpointer's error, and one that reads also if a value does not fit `T`.
#[derive(Clone)]
pub struct Documents {
    db: Arc<dyn Checkpointer>,
    program: Arc<str>,
}

/// A value in its place, as it was last read or written.
#[derive(Clone, Debug)]
pub struct Document<T> {
    folder: String,
    key: String,
    revision: Option<u64>,
    /// What it holds.
    pub value: T,
    /// From when on [`Documents::due`] finds it.
    pub due_at: Option<SystemTime>,
}

impl<T> Document<T> {
    /// A document that is not stored yet.
    pub fn new(folder: impl Into<String>, key: impl Into<String>, value: T) -> Self {
        Self {
            folder: folder.into(),
            key: key.into(),
            revision: None,
            value,
            due_at: None,
        }
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &str {
        &self.folder
    }

    /// Its key in that folder.
    pub fn key(&self) -> &str {
        &self.key
    }
}

impl Documents {
    /// The documents that are stored under the name `program`.
    pub fn new(checkpointer: impl Checkpointer, program: &str) -> Self {
        Self {
            db: Arc::new(checkpointer),
            program: program.into(),
        }
    }

    /// One document.
    pub async fn get<T: DeserializeOwned>(
        &self,
        folder: &str,
        key: &str,
    ) -> Result<Option<Document<T>>, Error> {
        let mut pages = RowPages::new([self.row_key(folder, key)?], 1).with_bytes();
        let page = pages.next(&*self.db).await?;
        page.first().map(read).transpose()
    }

    /// All documents in a folder.
    pub async fn list<T: DeserializeOwned>(&self, folder: &str) -> Result<Vec<Document<T>>, Error> {
        let pages = RowPages::new([self.folder(folder)?], 64).with_bytes();
        pages.all(&*self.db).await?.iter().map(read).collect()
    }

    /// The first few documents whose time has come, from all folders. One that cannot be read is an
    /// error in its place, so that it does not hide the others.
    pub async fn due<T: DeserializeOwned>(&self) -> Result<Vec<Result<Document<T>, Error>>, Error> {
        check_name("the program's name", &self.program)?;
        let pages = RowPages::new([tags::due_documents(&self.program)], 64);
        let mut pages = pages.with_bytes().up_to(clock::now_ms());
        Ok(pages.next(&*self.db).await?.iter().map(read).collect())
    }

    /// Stores the document. The result is `false`, and nothing is stored, if another write has
    /// created, changed or deleted it since it was read.
    pub async fn put<T: Serialize>(&self, document: &mut Document<T>) -> Result<bool, Error> {
        self.row_key(&document.folder, &document.key)?;
        let json = serde_json::to_string(&document.value).map_err(|cause| {
            Error::new(ErrorKind::Encode, "JSON cannot hold the document").caused_by(cause)
        })?;
        let stored = StoredDocument {
            program: self.program.to_string(),
            folder: document.folder.clone(),
            key: document.key.clone(),
            due_ms: document.due_at.map(clock::to_ms),
            json,
        };
        let write = stored.to_write(document.revision)?;
        let is_stored = self.db.write_row(&write).await? == Committed::Stored;
        if is_stored {
            document.revision = write.revision();
        }
        Ok(is_stored)
    }

    /// Deletes the document unless it has changed since it was read, and says whether it is gone.
    pub async fn delete<T>(&self, document: &Document<T>) -> Result<bool, Error> {
        let Some(revision) = document.revision else {
            return Ok(false);
        };
        let write = WriteRow::deletion(self.row_key(&document.folder, &document.key)?, revision);
        Ok(self.db.write_row(&write).await? == Committed::Stored)
    }

    /// Stores a document in place of whichever has its key, whoever has written that.
    pub async fn force_put<T: Serialize>(&self, mut document: Document<T>) -> Result<(), Error> {
        loop {
            let stored = self.get::<IgnoredAny>(&document.folder, &document.key);
            document.revision = stored.await?.and_then(|stored| stored.revision);
            if self.put(&mut document).await? {
                return Ok(());
            }
        }
    }

    /// Deletes whichever document has this key, and says whether there was one.
    pub async fn force_delete(&self, folder: &str, key: &str) -> Result<bool, Error> {
        while let Some(document) = self.get::<IgnoredAny>(folder, key).await? {
            if self.delete(&document).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn folder(&self, folder: &str) -> Result<String, Error> {
        check_name("the program's name", &self.program)?;
        check_name("the folder", folder)?;
        Ok(tags::documents_in(&self.program, folder))
    }

    fn row_key(&self, folder: &str, key: &str) -> Result<String, Error> {
        check_name("the document's key", key)?;
        Ok(self.folder(folder)? + &tags::text(key))
    }
}

fn read<T: DeserializeOwned>(found: &FoundRow) -> Result<Document<T>, Error> {
    let stored = StoredDocument::decode(found)?;
    let value = serde_json::from_str(&stored.json).map_err(|cause| {
        let StoredDocument { folder, key, .. } = &stored;
        let message = format!("the document {key:?} in {folder:?} does not fit its type");
        Error::new(ErrorKind::Decode, message).caused_by(cause)
    })?;
    Ok(Document {
        folder: stored.folder,
        key: stored.key,
        revision: Some(found.revision),
        value,
        due_at: stored.due_ms.map(clock::from_ms),
    })
}

impl fmt::Debug for Documents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Documents").field(&self.program).finish()
    }
}
