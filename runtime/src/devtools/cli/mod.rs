//! The `stategraph` command, which works on any database without the user's types.

mod args;
mod connect;
mod console;
mod error;
mod files;
mod history;
mod list;
mod removal;
mod runs;
mod show;
mod values;

use std::process::ExitCode;

use clap::Parser;
use tokio::runtime::Builder;

use self::{
    args::{Command, CommandLine},
    connect::without_passwords,
    console::{Console, print_error},
    error::{CliError, CliResult, Exit},
};
use crate::storage::runs::list::RunQuery;

/// Runs the command with this process's arguments.
pub fn command() -> ExitCode {
    let arguments = match CommandLine::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() => {
            for line in without_passwords(&error.to_string()).lines() {
                print_error(line);
            }
            return ExitCode::from(Exit::Usage as u8);
        }
        Err(help) => help.exit(),
    };
    let mut console = Console::new(arguments.json, arguments.yes);
    let result = match Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(run(arguments, &mut console)),
        Err(cause) => Err(CliError::new(
            Exit::Failed,
            format!("cannot start: {cause}"),
        )),
    };
    let Err(CliError { exit, message }) = result.and(console.flush()) else {
        return ExitCode::SUCCESS;
    };
    if exit != Exit::Done {
        print_error(&format!("error: {}", without_passwords(&message)));
    }
    ExitCode::from(exit as u8)
}

async fn run(arguments: CommandLine, console: &mut Console) -> CliResult {
    let database = &arguments.database;
    match arguments.command {
        Command::List {
            filter,
            after,
            limit,
        } => list::list(&database.open().await?, filter, after, limit, console).await,
        Command::Show { thread, at } => {
            show::show(&database.open().await?, &thread, at, console).await
        }
        Command::History {
            thread,
            before,
            limit,
        } => history::history(&database.open().await?, &thread, before, limit, console).await,
        Command::Runs {
            thread,
            status,
            app,
            limit,
        } => {
            let query = RunQuery {
                thread,
                app,
                status,
                after: None,
                limit,
            };
            runs::list(&database.open().await?, query, console).await
        }
        Command::Cancel {
            thread,
            run,
            roll_back,
        } => runs::cancel(&database.open().await?, &thread, &run, roll_back, console).await,
        Command::Export { thread, output } => {
            files::export(database.open().await?, &thread, output, console).await
        }
        Command::Import {
            file,
            id,
            overwrite,
        } => files::import(database, &file, id, overwrite, console).await,
        Command::Prune { threads, keep, .. } => {
            removal::prune(&database.open().await?, threads, keep.get(), console).await
        }
        Command::Delete { threads, filter } => {
            removal::delete(&database.open().await?, threads, filter, console).await
        }
    }
}
