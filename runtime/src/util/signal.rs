//! Tells those in this process who poll the database that it is worth looking now.
//!
//! A signal is only a hint. It says nothing of which database has changed, and other processes get
//! none, so every listener also looks by itself from time to time.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use tokio::{sync::watch, time::timeout};

use super::{id::hash_text, sync::lock};

/// The topics that have listeners.
static TOPICS: Mutex<BTreeMap<Topic, watch::Sender<()>>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Topic(u64);

impl Topic {
    /// Something may be due.
    pub(crate) const WORK: Self = Self(0);

    /// A run has been queued, whose [graph](Self::graph) was raised just before.
    pub(crate) const NEW_RUN: Self = Self(1);

    /// A run of the graph with this name has been queued.
    pub(crate) fn graph(name: &str) -> Self {
        Self(!hash_text(name))
    }

    /// A run on the thread with this id has got further.
    pub(crate) fn thread(id: &str) -> Self {
        Self(hash_text(id))
    }
}

pub(crate) fn raise(topic: Topic) {
    // Waking runs the wakers' code, so the lock is released first.
    let sender = lock(&TOPICS).get(&topic).cloned();
    if let Some(sender) = sender {
        sender.send_replace(());
    }
}

/// Hears the signals that are raised from its making on. So make it before the first look.
pub(crate) struct Listener {
    topic: Topic,
    /// It is `None` only during the drop.
    receiver: Option<watch::Receiver<()>>,
}

impl Listener {
    pub(crate) fn new(topic: Topic) -> Self {
        let receiver = Some(lock(&TOPICS).entry(topic).or_default().subscribe());
        Self { topic, receiver }
    }

    /// Whether there has been a signal since the last look or wait.
    pub(crate) fn has_heard(&mut self) -> bool {
        let receiver = self.receiver.as_mut();
        receiver.is_some_and(|receiver| receiver.borrow_and_update().has_changed())
    }

    /// Waits for a signal that has not been heard yet, for at most `limit`.
    pub(crate) async fn wait(&mut self, limit: Duration) {
        if let Some(receiver) = &mut self.receiver {
            _ = timeout(limit, receiver.changed()).await;
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.receiver = None;
        let mut topics = lock(&TOPICS);
        if topics
            .get(&self.topic)
            .is_some_and(watch::Sender::is_closed)
        {
            topics.remove(&self.topic);
        }
    }
}
