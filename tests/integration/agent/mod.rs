//! Tools, the tool node, the agent and its middleware.

mod agent_loop;
mod approval;
mod arguments;
mod clearing;
mod concurrency;
mod cost;
mod declared;
mod endings;
mod hooks;
mod interrupted;
mod limits;
mod loose_arguments;
mod nesting;
mod new_input;
mod resilience;
mod rig;
mod run_hooks;
mod spellings;
mod stored;
mod summarization;
mod windows;
