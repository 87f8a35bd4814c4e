//! Tells a poller when to look at what is due, and for which of its apps.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::runner::WorkerApp;
use crate::util::signal::{Listener, Topic};

pub(super) struct News {
    of_any_kind: Listener,
    of_new_runs: Listener,
    /// One for each app.
    by_graph: Vec<Listener>,
    poll_interval: Duration,
    /// When all apps are looked at next.
    next_poll: Instant,
}

impl News {
    pub(super) fn new(runners: &[Arc<dyn WorkerApp>], poll_interval: Duration) -> Self {
        let graphs = runners.iter().map(|runner| runner.catalog().app_name());
        Self {
            of_any_kind: Listener::new(Topic::WORK),
            of_new_runs: Listener::new(Topic::NEW_RUN),
            by_graph: graphs.map(Topic::graph).map(Listener::new).collect(),
            poll_interval,
            next_poll: Instant::now(),
        }
    }

    pub(super) fn concern_all(&mut self) {
        self.next_poll = Instant::now();
    }

    pub(super) async fn wait(&mut self) {
        let time_left = self.next_poll.saturating_duration_since(Instant::now());
        tokio::select! {
            () = self.of_any_kind.wait(time_left) => self.concern_all(),
            () = self.of_new_runs.wait(time_left) => {}
        }
    }

    /// The places of the apps to look at now.
    pub(super) fn take_apps(&mut self, wants_all: bool) -> Vec<usize> {
        let now = Instant::now();
        let takes_all = wants_all || self.next_poll <= now;
        if takes_all {
            self.next_poll = now + self.poll_interval;
        }
        let mut apps = Vec::from_iter(0..self.by_graph.len());
        apps.retain(|&app| self.by_graph[app].has_heard() || takes_all);
        apps
    }
}
