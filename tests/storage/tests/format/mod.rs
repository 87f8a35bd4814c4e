//! What a release has stored, every later one must open and resume. `docs/format.md` says how the
//! fixtures are written.

pub mod dumps;
mod newer;
mod v1;
mod v2;
mod words;

use stategraph::{checkpoint::Checkpointer, transfer::Export};

pub async fn export(database: impl Checkpointer, id: &str) -> Result<String, stategraph::Error> {
    let mut export = Export::open(database, id).await?;
    let mut text = String::new();
    while let Some(page) = export.next_page().await? {
        text.push_str(&page);
    }
    Ok(text)
}
