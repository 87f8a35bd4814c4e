//! Runs cases recorded from LangGraph against stategraph. The graphs come from the build script.

mod behaviour;
pub mod case;
mod driver;
mod names;
mod state;
mod subject;
mod verdict;

pub use self::{
    behaviour::{Effect, Script, perform, perform_sent},
    state::State,
    subject::{Store, Subject},
    verdict::{Compiled, assert_pass_on_server},
};
