//! What the call of a `Ctx` from `Ctx::new` has in place of a thread and a stream.

use std::{sync::Mutex, time::Duration};

use crate::{
    engine::event::CustomEvent,
    util::{codec::Blob, sync::lock},
};

#[derive(Debug, Default)]
pub(crate) struct UnitTest {
    pub(crate) thread_id: Option<String>,
    pub(crate) emitted: Mutex<Vec<CustomEvent>>,
    /// The name and the value of each question. The journal cannot tell these, since it has no
    /// value for a question that was answered in advance.
    pub(crate) asked: Mutex<Vec<(&'static str, Blob)>>,
    pub(crate) slept: Mutex<Vec<Duration>>,
}

impl Clone for UnitTest {
    fn clone(&self) -> Self {
        Self {
            thread_id: self.thread_id.clone(),
            emitted: Mutex::new(lock(&self.emitted).clone()),
            asked: Mutex::new(lock(&self.asked).clone()),
            slept: Mutex::new(lock(&self.slept).clone()),
        }
    }
}
