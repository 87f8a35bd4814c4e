//! Runs cases recorded from LangGraph against stategraph. The graphs come from the build script.

mod behaviour;
pub mod case;
mod driver;
mod imported;
mod names;
mod state;
mod subject;
mod verdict;

pub use self::{
    behaviour::{Effect, Script, perform, perform_sent},
    imported::assert_imports_go_on,
    state::State,
    subject::{Store, Subject},
    verdict::{Compiled, assert_pass_on_server},
};
