//! The limits of size and nesting. Exceeding one is a typed error, and leaves the thread readable.

use std::time::Duration;

/// Steps that one call may run, unless [`Run::recursion_limit`](crate::Run::recursion_limit) says
/// otherwise.
///
/// Each run of a subgraph counts its own steps.
pub const DEFAULT_RECURSION_LIMIT: usize = 10_007;

/// Tasks of one step that run at once, unless [`Run::max_concurrency`](crate::Run::max_concurrency)
/// says otherwise.
pub const DEFAULT_MAX_CONCURRENCY: usize = 1_024;

/// Tasks in one step.
pub const MAX_TASKS_PER_STEP: usize = 1_000_000;

/// Graphs running inside each other, as subgraphs or through calls that nodes make.
pub const MAX_NESTING: usize = 32;

/// Shapes and arrows, together, in a diagram that is laid out as SVG.
pub const MAX_DIAGRAM_PARTS: usize = 500;

/// Shapes and arrows up to which a diagram opens subgraphs. The rest are drawn closed, which is no
/// error.
pub const MAX_OPEN_DIAGRAM_PARTS: usize = 200;

/// Fields in a graph's `#[inputs]`, and in its `#[outputs]`. More are a compile error.
pub const MAX_LISTED_FIELDS: usize = 12;

/// Bytes in a thread id.
pub const MAX_THREAD_ID_BYTES: usize = 512;

/// Bytes in one stored record: a snapshot of the state, or the writes of one step.
///
/// A larger input or update fails with [`ErrorKind::Encode`](crate::ErrorKind::Encode) before
/// anything is written. A snapshot is stored with its input, so the state and one input must fit
/// together.
///
/// A state that has grown past this can still be read. It refuses steps and new input once a
/// snapshot is due, even input that removes data, and its thread cannot be pruned. Remove the data
/// with [`Thread::update`](crate::Thread::update), and prune only to checkpoints from that update
/// on.
pub const MAX_RECORD_BYTES: usize = 256 << 20;

/// Levels of lists, maps and structs in a stored value, an answer or a value of the metadata.
pub const MAX_VALUE_DEPTH: usize = 256;

/// Threads that a recovery or a worker runs at once, unless its
/// [`max_concurrent_threads`](crate::Recovery::max_concurrent_threads) says otherwise.
pub const DEFAULT_MAX_CONCURRENT_THREADS: usize = 64;

/// Recoveries in a row that may die without storing anything new, unless
/// [`App::with_max_recoveries`](crate::App::with_max_recoveries) says otherwise.
pub const DEFAULT_MAX_RECOVERIES: u32 = 5;

/// Bytes in a call id or in an app's name.
pub const MAX_NAME_BYTES: usize = 256;

/// Unfinished runs on one thread, unless
/// [`App::with_max_queued_runs`](crate::App::with_max_queued_runs) says otherwise.
pub const DEFAULT_MAX_QUEUED_RUNS: usize = 1_000;

/// Bytes in a queued run with its input, or in one event that it keeps. A larger event is left out,
/// with a `tracing` warning.
pub const MAX_QUEUED_BYTES: usize = 15 << 20;

/// How long a finished run and its call id are remembered, unless
/// [`App::with_run_retention`](crate::App::with_run_retention) says otherwise.
pub const DEFAULT_RUN_RETENTION: Duration = Duration::from_hours(24);

/// Keys in a thread's metadata.
pub const MAX_THREAD_METADATA_KEYS: usize = 64;

/// Bytes in a thread's metadata, as JSON.
pub const MAX_THREAD_METADATA_BYTES: usize = 64 << 10;

/// Events that a run gets ahead of its stream's reader.
pub const STREAM_BUFFER: usize = 64;

/// Bytes in the labels of a store's namespace and the key, together.
pub const MAX_STORE_KEY_BYTES: usize = 1_024;

/// Labels in a store's namespace.
pub const MAX_NAMESPACE_LABELS: usize = 32;

/// Bytes in the JSON of an item in a store.
pub const MAX_ITEM_BYTES: usize = 4 << 20;

/// Levels of lists, maps and structs in an item in a store.
pub const MAX_ITEM_DEPTH: usize = 100;

/// Numbers in an embedding.
pub const MAX_EMBEDDING_DIMENSIONS: usize = 16_000;

/// The life of an item that expires, and a sleep, a deadline or a delay: 100 years. A longer one
/// is cut to this.
pub const MAX_TTL: Duration = Duration::from_hours(100 * 8_766);

/// Items that a search returns, unless [`Search::limit`](crate::storage::store::Search::limit) says
/// otherwise.
pub const DEFAULT_SEARCH_LIMIT: usize = 10;

/// Namespaces in a listing, unless
/// [`NamespaceList::limit`](crate::storage::store::NamespaceList::limit) says otherwise.
pub const DEFAULT_NAMESPACE_LIMIT: usize = 100;

/// Replies in a row whose tool calls are all unknown or malformed. The last of them fails the run.
pub const MAX_INVALID_TOOL_ROUNDS: usize = 5;

/// Replies in a row that a provider may pause, and an agent sends back. One more fails the run.
pub const MAX_PAUSED_TURNS: usize = 10;
