//! Retention, recovery, export and import, and the command.

mod command;
mod damaged;
mod desk;
mod files;
mod property;
mod races;
mod recovery;
mod retention;
mod transfer;

pub use self::command::Command;
