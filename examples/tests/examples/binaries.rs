//! The binaries as modules, which is the only way to name their graphs and their scripts.

#![allow(dead_code)]

#[path = "../../src/bin/agent_memory.rs"]
pub mod agent_memory;
#[path = "../../src/bin/approval.rs"]
pub mod approval;
#[path = "../../src/bin/chat.rs"]
pub mod chat;
#[path = "../../src/bin/counter.rs"]
pub mod counter;
#[path = "../../src/bin/handoff.rs"]
pub mod handoff;
#[path = "../../src/bin/map_reduce.rs"]
pub mod map_reduce;
#[path = "../../src/bin/messages.rs"]
pub mod messages;
#[path = "../../src/bin/pause_and_resume.rs"]
pub mod pause_and_resume;
#[path = "../../src/bin/plan_and_execute.rs"]
pub mod plan_and_execute;
#[path = "../../src/bin/postgres.rs"]
pub mod postgres;
#[path = "../../src/bin/react.rs"]
pub mod react;
#[path = "../../src/bin/reflection.rs"]
pub mod reflection;
#[path = "../../src/bin/supervisor.rs"]
pub mod supervisor;
#[path = "../../src/bin/time_travel.rs"]
pub mod time_travel;
#[path = "../../src/bin/tool_loop.rs"]
pub mod tool_loop;
