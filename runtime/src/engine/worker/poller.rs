//! Finds the threads on which something is due, and spawns a turn for each.
//!
//! What is due stays in its list until it is done, whoever is doing it. So the poller remembers
//! the threads that it has looked at in vain, and lets them rest unless something new comes due.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use tokio::{
    task::{self, JoinError, JoinSet},
    time::{Instant, timeout},
};

use super::{
    SWEPT_AT_ONCE, WorkerSettings,
    news::News,
    runner::WorkerApp,
    turn::{Signals, Turn, Verdict},
};
use crate::{
    error::{Error, ErrorKind},
    storage::{
        catalog::{pages::RowPages, run::URGENT, tags},
        checkpoint::{List, Status, ThreadId},
        log::pages::ThreadPages,
        runs::removal::sweep,
    },
    util::backoff::Backoff,
};

/// No more is read of what is due while so many threads wait for a turn.
const LINE_THREADS: usize = 256;
/// How often dead runners are looked for, and expired runs removed.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

/// The rests of a thread that another call holds.
const WAITING: Backoff = Backoff::doubling(Duration::from_millis(100), Duration::from_secs(2));
/// Those of a thread whose turn has failed or was another graph's, and those of a failing database.
const FAILING: Backoff = Backoff::doubling(Duration::from_millis(500), Duration::from_secs(30));

/// A thread, and the place of its app among the worker's.
type Key = (usize, ThreadId);

pub(crate) struct Poller {
    runners: Vec<Arc<dyn WorkerApp>>,
    settings: WorkerSettings,
    known: HashMap<Key, Known>,
    line: VecDeque<Key>,
    /// Whether the last look left something that is due unread.
    has_backlog: bool,
    turns: JoinSet<Result<Verdict, Error>>,
    turn_keys: HashMap<task::Id, Key>,
    /// At most one task, which removes expired runs.
    sweeps: JoinSet<()>,
}

/// What the poller remembers of a thread.
struct Known {
    phase: Phase,
    /// The latest place of the thread in the list of what is due.
    latest: String,
    /// How many turns in a row have done nothing.
    rests: u32,
}

enum Phase {
    InLine,
    InTurn {
        signals: Arc<Signals>,
        /// Whether more has come due since the turn began.
        has_news: bool,
    },
    Resting {
        until: Instant,
    },
}

impl Poller {
    pub(crate) fn new(runners: Vec<Arc<dyn WorkerApp>>, settings: WorkerSettings) -> Self {
        Self {
            runners,
            settings,
            known: HashMap::new(),
            line: VecDeque::new(),
            has_backlog: false,
            turns: JoinSet::new(),
            turn_keys: HashMap::new(),
            sweeps: JoinSet::new(),
        }
    }

    /// Works until every app's control has signalled. It may be dropped at any point, and the turns
    /// go on. It fails only if the worker could never work.
    pub(crate) async fn poll(&mut self) -> Result<(), Error> {
        let mut news = News::new(&self.runners, self.settings.poll_interval);
        let mut next_upkeep = Instant::now();
        let mut next_warning = Instant::now();
        let mut failures = 0;
        while !self.runners.iter().all(|runner| runner.is_stopping()) {
            let is_upkeep_due = next_upkeep <= Instant::now();
            if is_upkeep_due {
                next_upkeep = Instant::now() + UPKEEP_INTERVAL;
                self.tidy();
            }
            for app in news.take_apps(is_upkeep_due) {
                match self.look(app, is_upkeep_due).await {
                    Ok(()) if next_warning <= Instant::now() => failures = 0,
                    Ok(()) => {}
                    Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
                    Err(_) if next_warning > Instant::now() => {}
                    Err(error) => {
                        tracing::warn!(target: "stategraph", "the worker cannot tell what is due: {error:#}");
                        next_warning = Instant::now() + FAILING.delay(failures);
                        failures = failures.saturating_add(1);
                    }
                }
            }
            self.give_turns(&mut news).await;
        }
        Ok(())
    }

    /// Gives turns to the threads in line, until it is time to look again.
    async fn give_turns(&mut self, news: &mut News) {
        loop {
            while self.turns.len() < self.settings.max_concurrent
                && let Some(key) = self.line.pop_front()
            {
                self.spawn_turn(key);
            }
            if self.has_backlog
                && self.line.is_empty()
                && self.turns.len() < self.settings.max_concurrent
            {
                self.has_backlog = false;
                news.concern_all();
                return;
            }
            tokio::select! {
                () = news.wait() => return,
                Some(ended) = self.turns.join_next_with_id() => self.end_turn(ended),
            }
        }
    }

    /// Puts the threads of one app in line on which something is due.
    async fn look(&mut self, app: usize, finds_abandoned: bool) -> Result<(), Error> {
        let runner = self.runners[app].clone();
        if runner.is_stopping() {
            return Ok(());
        }
        let catalog = runner.catalog();
        let waiting = self.line.iter().filter(|(of, _)| *of == app).count();
        let room = self.line.len() + LINE_THREADS.saturating_sub(waiting);
        // A worker that has its hands full still has to hear of cancellations.
        let is_full = waiting >= LINE_THREADS;
        let until_ms = if is_full {
            URGENT
        } else {
            catalog.clock.now_ms()
        };
        let mut due = RowPages::new([tags::due(catalog.app_name())], LINE_THREADS).up_to(until_ms);
        while let page = due.next(&*catalog.db).await?
            && !page.is_empty()
        {
            for row in page {
                let (thread, _) = tags::split_key(&row.key)?;
                self.notice((app, thread), row.tag);
            }
            if self.line.len() >= room {
                self.has_backlog = true;
                break;
            }
        }
        if finds_abandoned {
            let mut abandoned = ThreadPages::new(List {
                status: Some(Status::Abandoned),
                ..List::default()
            });
            while let Some(page) = abandoned.next(&*catalog.db).await? {
                for (thread, _) in page {
                    self.notice((app, thread), String::new());
                }
            }
        }
        Ok(())
    }

    /// Takes note that something is due on a thread, at `place` in the list.
    fn notice(&mut self, key: Key, place: String) {
        let is_urgent = tags::split_number(&place).is_some_and(|(time, _)| time == URGENT);
        let known = self.known.entry(key.clone()).or_insert_with(|| Known {
            phase: Phase::Resting {
                until: Instant::now(),
            },
            latest: String::new(),
            rests: 0,
        });
        let is_new = place > known.latest;
        if is_new {
            known.latest = place;
            known.rests = 0;
        }
        match &mut known.phase {
            Phase::InLine => {}
            Phase::InTurn { signals, has_news } => {
                *has_news |= is_new;
                if is_urgent {
                    signals.on_cancel.notify_one();
                }
            }
            Phase::Resting { until } if is_new || is_urgent || *until <= Instant::now() => {
                known.phase = Phase::InLine;
                self.line.push_back(key);
            }
            Phase::Resting { .. } => {}
        }
    }

    fn spawn_turn(&mut self, key: Key) {
        let runner = self.runners[key.0].clone();
        let Some(known) = self.known.get_mut(&key).filter(|_| !runner.is_stopping()) else {
            return;
        };
        let signals = Arc::new(Signals {
            after_run: self.settings.after_run.clone(),
            ..Signals::default()
        });
        known.phase = Phase::InTurn {
            signals: signals.clone(),
            has_news: false,
        };
        let thread = key.1.clone();
        // The future is large, and tokio would copy it several times.
        let turn = Box::pin(async move { Turn::take(&*runner, &thread, &signals).await });
        let turn = self.turns.spawn(turn);
        self.turn_keys.insert(turn.id(), key);
    }

    fn end_turn(&mut self, ended: Result<(task::Id, Result<Verdict, Error>), JoinError>) {
        let (id, result) = ended.unwrap_or_else(|stopped| {
            (
                stopped.id(),
                Err(Error::new(ErrorKind::Panic, stopped.to_string())),
            )
        });
        let Some(key) = self.turn_keys.remove(&id) else {
            return;
        };
        let Some(known) = self.known.get_mut(&key) else {
            return;
        };
        let has_news = matches!(known.phase, Phase::InTurn { has_news: true, .. });
        let backoff = match result {
            Err(error) => {
                tracing::warn!(
                    target: "stategraph",
                    thread = key.1.as_str(),
                    "the worker will try this thread again later: {error:#}"
                );
                FAILING
            }
            Ok(verdict) if has_news || verdict == Verdict::Again => {
                known.phase = Phase::InLine;
                known.rests = 0;
                self.line.push_back(key);
                return;
            }
            Ok(Verdict::Wait | Verdict::Rest { .. }) => WAITING,
            Ok(Verdict::NotOurs) => FAILING,
            Ok(Verdict::Done | Verdict::Again) => {
                self.known.remove(&key);
                return;
            }
        };
        let until = Instant::now() + backoff.delay(known.rests);
        known.phase = Phase::Resting { until };
        known.rests = known.rests.saturating_add(1);
    }

    /// Forgets the threads on which nothing has been due since their rest, and begins a sweep.
    fn tidy(&mut self) {
        let now = Instant::now();
        self.known.retain(|_, known| match known.phase {
            Phase::Resting { until } => {
                now < until + 3 * UPKEEP_INTERVAL + self.settings.poll_interval
            }
            _ => true,
        });
        while self.sweeps.try_join_next().is_some() {}
        if !self.sweeps.is_empty() {
            return;
        }
        let runners = self.runners.clone();
        self.sweeps.spawn(async move {
            for runner in runners {
                // A database that fails is reported by the look that follows.
                _ = sweep(runner.catalog(), SWEPT_AT_ONCE).await;
            }
        });
    }

    /// Leaves the running runs to other workers. A step that takes longer than the grace is dropped.
    pub(crate) async fn hand_over(mut self) {
        let grace = self.settings.grace;
        let mut all_signals = Vec::new();
        for known in self.known.values() {
            if let Phase::InTurn { signals, .. } = &known.phase {
                signals.control.hand_over();
                all_signals.push(signals.clone());
            }
        }
        if timeout(grace, self.until_turns_end()).await.is_err() {
            for signals in all_signals {
                signals.control.cancel();
            }
            self.until_turns_end().await;
        }
    }

    async fn until_turns_end(&mut self) {
        while self.turns.join_next().await.is_some() {}
    }
}
