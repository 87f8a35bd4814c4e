//! What the backends on a database server share.

mod options;
mod place;
mod retry;

pub use self::options::ServerOptions;
#[cfg(any(feature = "mongodb", feature = "mysql", feature = "postgres"))]
pub(super) use self::options::Settings;
pub(super) use self::{
    place::Place,
    retry::{Fault, repeat, repeat_swap},
};
