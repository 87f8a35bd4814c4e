//! The limits of size and nesting. Meeting one is a typed error.

/// Steps that one call may run, unless [`Run::recursion_limit`](crate::Run::recursion_limit) says otherwise.
pub const DEFAULT_RECURSION_LIMIT: usize = 10_007;

/// Tasks of one step that run at once, unless [`Run::max_concurrency`](crate::Run::max_concurrency) says otherwise.
pub const DEFAULT_MAX_CONCURRENCY: usize = 1_024;

/// Tasks in one step.
pub const MAX_TASKS_PER_STEP: usize = 1_000_000;

/// Graphs running inside each other, as subgraphs or through calls that nodes make.
pub const MAX_NESTING: usize = 32;

/// Bytes in a thread id.
pub const MAX_THREAD_ID_BYTES: usize = 512;

/// Bytes in one stored record: a snapshot of the state, or the writes of one step.
pub const MAX_RECORD_BYTES: usize = 256 << 20;

/// Levels of lists, maps and structs in a stored value.
pub const MAX_VALUE_DEPTH: usize = 256;

/// Events that a run gets ahead of its stream's reader.
pub const STREAM_BUFFER: usize = 64;
