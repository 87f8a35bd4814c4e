//! The loop that runs a graph, step by step. It serves invoke, stream, resume, replay and subgraphs
//! alike.
//!
//! A [`run::GraphRun`] is one graph's run. Whoever starts a run owns it, and lends it to the loop
//! in `program`. Nothing here runs by itself: the run moves while its owner's future is polled.
//! Dropping that future aborts the tasks that it has spawned.
//!
//! Read the modules in this order:
//!
//! | Module | Job |
//! |---|---|
//! | `program`, `dispatch` | The loop, and its calls into the user's graph |
//! | `run`, `entry` | The order in which a step uses the four parts below, and the ways into a run |
//! | `position`, `frontier` | The state and the tasks that are due. Applies updates and follows edges. |
//! | `inputs` | Refuses a run that lacks one of its graph's inputs |
//! | `stop` | Whether another step may run |
//! | `recorder`, `chain` | Turns a step's writes into a checkpoint |
//! | `outbox`, `event` | Events that wait for the stream |
//! | `attempt` | What it means that a node returned, failed or paused |
//! | `task`, `output` | One task, with its cache, timeout, retries and error handler |
//! | `parallel`, `lanes` | All the tasks of a step |
//! | `subgraph`, `spare` | A run inside a task, and the copy of the state that it writes to |
//! | `spans`, `yield_timer` | The spans of steps and nodes, and when a busy loop lets others run |

mod attempt;
pub(crate) mod chain;
mod dispatch;
mod entry;
pub(crate) mod event;
mod frontier;
pub(crate) mod inputs;
mod lanes;
pub(crate) mod outbox;
pub(crate) mod output;
mod parallel;
mod position;
mod program;
mod recorder;
mod run;
pub(crate) mod spans;
mod spare;
mod stop;
pub(crate) mod subgraph;
mod task;
mod yield_timer;

pub(crate) use self::{
    dispatch::Erased, program::Program, recorder::RunRole, run::GraphRun, stop::Stop,
};
