//! Reads a whole thread for the inspector, and runs the user's reducers for it.

use serde_json::Value;

use super::{FieldReplay, page};
use crate::{
    engine::{
        graph::wiring::Wiring,
        thread::{Threads, rebuild::rebuild, unknown_thread},
    },
    error::{Error, ErrorKind},
    state::{GraphState, encoding::encode_values, ops::Tracked},
    storage::{
        checkpoint::{Head, Record, ThreadId},
        log::pages::RecordPages,
        record::Checkpoints,
    },
    util::codec::to_json,
};

impl<S: GraphState> Threads<S> {
    pub(crate) async fn inspect(
        &self,
        thread: ThreadId,
        wiring: &'static Wiring,
    ) -> Result<String, Error> {
        // This refuses another app's thread, and unlike loading needs none of its types.
        self.check_card(&thread).await?;
        let (head, records) = self
            .read(&thread, |head| self.whole_log(&thread, head))
            .await?;
        let mut replay = TypedReplay::<S> {
            known: None,
            unreadable: None,
        };
        // Writing the page of a long history would hold up the other tasks of this worker thread.
        let write_page = move || page(&thread, head, records, wiring, &mut replay);
        tokio::task::spawn_blocking(write_page)
            .await
            .map_err(|cause| {
                Error::new(ErrorKind::Panic, "its page was not finished").caused_by(cause)
            })?
    }

    async fn whole_log(
        &self,
        thread: &ThreadId,
        head: Option<Head>,
    ) -> Result<(Head, Vec<Record>), Error> {
        let head = head
            .filter(|head| head.version.sequence > 0)
            .ok_or_else(unknown_thread)?;
        let mut pages = RecordPages::new(thread, head);
        let mut records = Vec::new();
        loop {
            match pages.forward(&*self.catalog.db).await? {
                page if page.is_empty() => return Ok((head, records)),
                page => records.extend(page),
            }
        }
    }
}

/// Rebuilds states with the reducers of `S`.
struct TypedReplay<S> {
    /// The state that was rebuilt last, with its checkpoint, from which the next rebuild can go on.
    known: Option<(u64, Tracked<S>)>,
    /// A snapshot that these types failed on, so that the steps after it do not each try again.
    unreadable: Option<u64>,
}

impl<S: GraphState> FieldReplay for TypedReplay<S> {
    fn field(&mut self, checkpoints: &Checkpoints, id: u64, name: &str) -> Option<Value> {
        let checkpoint = checkpoints.get(&id)?;
        let field = S::SCHEMA.find_stored(name)?;
        // The page shows the state as it was stored, and loading would convert an earlier version.
        if checkpoint.version != S::SCHEMA.version || self.unreadable == Some(checkpoint.base) {
            return None;
        }
        let Ok(state) = rebuild::<S>(checkpoints, id, self.known.take()) else {
            self.unreadable = Some(checkpoint.base);
            return None;
        };
        let encoded = encode_values(&*state.value, &|index| index == field);
        self.known = Some((id, state));
        let mut values = to_json("the state", &encoded.ok()?).ok()?;
        let stored_name = S::SCHEMA.fields[field].stored_name;
        values.get_mut(stored_name).map(Value::take)
    }
}
