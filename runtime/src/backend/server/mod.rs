//! What the backends on a database server share.

mod options;
mod place;
mod retry;

pub use self::options::ServerOptions;
pub(super) use self::{
    options::Settings,
    place::Place,
    retry::{Fault, repeat, repeat_swap},
};
