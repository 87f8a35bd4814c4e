//! Small helpers that know nothing of graphs or threads.

pub(crate) mod background;
pub(crate) mod backoff;
pub(crate) mod clock;
pub(crate) mod cloned;
pub(crate) mod codec;
pub(crate) mod fifo_map;
pub(crate) mod future;
pub(crate) mod id;
pub(crate) mod join;
#[cfg(any(
    feature = "anthropic",
    feature = "mcp",
    feature = "mysql",
    feature = "openai",
    feature = "postgres"
))]
pub(crate) mod loopback;
pub(crate) mod panic;
#[cfg(any(feature = "anthropic", feature = "mcp", feature = "openai"))]
pub(crate) mod remote;
pub(crate) mod signal;
pub(crate) mod spans;
pub(crate) mod sync;
pub(crate) mod timeout;
#[cfg(any(feature = "anthropic", feature = "mcp", feature = "openai"))]
pub(crate) mod token;
