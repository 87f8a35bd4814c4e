//! Counts the open streams, and refuses one too many.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use prometheus_client::metrics::gauge::Gauge;

use super::{
    refusal::{ApiResult, Refusal},
    settings::Limits,
    user::Owner,
};

pub(crate) struct OpenStreams {
    all: Gauge,
    by_owner: Mutex<HashMap<String, usize>>,
}

/// One open stream, until this is dropped.
pub(crate) struct StreamPermit {
    streams: Arc<OpenStreams>,
    owner: String,
}

impl OpenStreams {
    pub(crate) fn new(all: Gauge) -> Arc<Self> {
        Arc::new(Self {
            all,
            by_owner: Mutex::default(),
        })
    }

    fn by_owner(&self) -> MutexGuard<'_, HashMap<String, usize>> {
        self.by_owner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn open(
        self: &Arc<Self>,
        owner: &Owner,
        limits: &Limits,
    ) -> ApiResult<StreamPermit> {
        let mut by_owner = self.by_owner();
        let own = by_owner.get(owner.id()).copied().unwrap_or(0);
        if owner.0.is_some() && own >= limits.open_streams_per_user {
            return Err(Refusal::overloaded(format!(
                "you have {own} open streams; close some"
            )));
        }
        if self.all.get() as usize >= limits.open_streams {
            return Err(Refusal::overloaded(
                "the server has as many open streams as it takes",
            ));
        }
        self.all.inc();
        by_owner.insert(owner.id().to_owned(), own + 1);
        Ok(StreamPermit {
            streams: self.clone(),
            owner: owner.id().to_owned(),
        })
    }
}

impl Drop for StreamPermit {
    fn drop(&mut self) {
        let mut by_owner = self.streams.by_owner();
        self.streams.all.dec();
        match by_owner.get_mut(&self.owner) {
            Some(own) if *own > 1 => *own -= 1,
            _ => _ = by_owner.remove(&self.owner),
        }
    }
}
