//! Imports a LangGraph database: its threads with their history and unfinished steps, and its
//! long-term memory. `examples/src/ported` has the graphs, and says which threads are whose.
//!
//! ```text
//! cargo run --bin from_langgraph -- examples/tests/langgraph/langgraph.sqlite imported.db
//! ```

use std::{
    error::Error,
    io::{IsTerminal, stderr},
    process::ExitCode,
};

use clap::Parser;
use stategraph::{
    Database,
    from_langgraph::{ImportReport, LangGraphDb},
};
use stategraph_examples::ported;

/// Imports the threads and items that tests/langgraph/generate.py has LangGraph write.
#[derive(Parser)]
struct Options {
    /// LangGraph's SQLite file, or its postgres:// URL. It is only read.
    source: String,

    /// A SQLite file, or the URL of a database
    destination: String,

    /// Only report what would not fit
    #[arg(long)]
    dry_run: bool,
}

fn show_progress(so_far: &ImportReport) {
    if stderr().is_terminal() {
        eprint!("{} of {}\r", so_far.visited(), so_far.total());
    }
}

async fn import(options: Options) -> Result<usize, Box<dyn Error>> {
    let theirs = LangGraphDb::open(&options.source).await?;
    let ours = Database::open(&options.destination).await?;
    let mut failed = 0;
    for (app, mut threads) in ported::imports(&theirs, &ours)? {
        if options.dry_run {
            threads = threads.dry_run();
        }
        let report = threads.on_progress(show_progress).await?;
        println!("threads of {}: {report}", app.name());
        failed += report.failed();
    }

    let mut items = theirs.items_into(ours);
    if options.dry_run {
        items = items.dry_run();
    }
    let report = items.on_progress(show_progress).await?;
    println!("items: {report}");
    Ok(failed + report.failed())
}

#[tokio::main]
async fn main() -> ExitCode {
    match import(Options::parse()).await {
        Ok(0) => return ExitCode::SUCCESS,
        Ok(failed) => eprintln!("{failed} could not be imported"),
        Err(error) => eprintln!("{error}"),
    }
    ExitCode::FAILURE
}
