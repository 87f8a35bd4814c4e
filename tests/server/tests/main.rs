//! The server over real HTTP, on the fixture graphs. `../suite` does the same with LangGraph's
//! clients.

mod assistants;
mod commands;
mod crashes;
mod crons;
mod deploys;
mod guards;
mod imported;
mod interrupts;
mod limits;
mod malformed;
mod operations;
mod rig;
mod runs;
mod store;
mod stored;
mod streams;
mod threads;
mod ui;
mod users;
mod webhooks;
