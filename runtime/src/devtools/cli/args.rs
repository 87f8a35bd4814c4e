//! The command line. clap prints the doc comments in this file as the help.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::{
    ArgGroup, Args, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use jiff::{Span, SpanRelativeTo};

use serde_json::Value;

use crate::storage::{
    catalog::run::RunStatus,
    checkpoint::{Status, ThreadId},
};

const EPILOGUE: &str = "\
Environment:
  STATEGRAPH_URL     The default for --url, and the place for a URL with a password
  STATEGRAPH_PREFIX  The default for --prefix
  STATEGRAPH_KEY     The key of an encrypted database. Further keys, after commas, only read.

Exit status:
  0 done, 1 failed, 2 wrong usage, 3 no such thread, checkpoint or run, 4 busy or already there, \
                        5 not confirmed";

/// Inspect and maintain the threads in a stategraph database.
#[derive(Parser)]
#[command(name = "stategraph", bin_name = "stategraph", version, after_help = EPILOGUE)]
pub(super) struct CommandLine {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten)]
    pub(super) database: DatabaseArgs,
    /// Print JSON, one object to a line
    #[arg(long, global = true)]
    pub(super) json: bool,
    /// Do not ask before destroying anything. Without a terminal, this is required
    #[arg(short, long, global = true)]
    pub(super) yes: bool,
}

#[derive(Args)]
pub(super) struct DatabaseArgs {
    /// The database: a SQLite file, or postgres://, mysql://, redis:// or mongodb://
    #[arg(short, long, global = true)]
    pub(super) url: Option<String>,
    /// The start of the names of a server's tables or keys [default: stategraph]
    #[arg(long, global = true)]
    pub(super) prefix: Option<String>,
    /// How long one operation on a server may take
    #[arg(long, global = true, value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub(super) timeout: Duration,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// List the threads, in order of id
    List {
        #[command(flatten)]
        filter: ThreadFilter,
        /// Only those whose id comes after this one
        #[arg(long, value_name = "THREAD", value_parser = thread)]
        after: Option<ThreadId>,
        /// At most so many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Show a thread's values, metadata, due tasks, open questions and timers
    ///
    /// Values start from the latest snapshot, and the later writes are applied to them.
    ///
    /// That works for plain fields, append, add_messages, add on numbers of up to 64 bits, and
    /// fields that store their whole value, as those with your own reducer do by default.
    ///
    /// Any other field that was written since is shown as its earlier value and its writes.
    ///
    /// What the finished tasks of an unfinished step wrote is shown with those tasks, and is not in
    /// the values.
    Show {
        /// The thread's id
        #[arg(value_parser = thread)]
        thread: ThreadId,
        /// As it stood at this checkpoint
        #[arg(long, value_name = "CHECKPOINT")]
        at: Option<u64>,
    },
    /// List a thread's checkpoints, newest first
    History {
        /// The thread's id
        #[arg(value_parser = thread)]
        thread: ThreadId,
        /// Only those made before this one
        #[arg(long, value_name = "CHECKPOINT")]
        before: Option<u64>,
        /// At most so many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// List the runs, newest first
    Runs {
        /// Only those of this thread
        #[arg(value_parser = thread)]
        thread: Option<ThreadId>,
        /// Only those with this status
        #[arg(long, value_parser = run_status())]
        status: Option<RunStatus>,
        /// Only those of the app with this name, or of the graph with this type
        #[arg(long, value_name = "NAME")]
        app: Option<String>,
        /// At most so many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Cancel a run that is queued, running or sleeping
    Cancel {
        /// The thread's id
        #[arg(value_parser = thread)]
        thread: ThreadId,
        /// The run's id
        run: String,
        /// Also remove its input and its checkpoints
        #[arg(long)]
        roll_back: bool,
    },
    /// Write a thread as JSON Lines
    Export {
        /// The thread's id
        #[arg(value_parser = thread)]
        thread: ThreadId,
        /// To this new file, and not to standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Store an exported thread
    ///
    /// This is the only command that creates a file or tables. It reads its whole input first.
    ///
    /// It never overwrites a running thread.
    Import {
        /// The export, or - for standard input
        file: PathBuf,
        /// Under this id, and not the one in the file
        #[arg(long = "as", value_name = "THREAD", value_parser = thread)]
        id: Option<ThreadId>,
        /// In place of a thread with that id
        #[arg(long)]
        overwrite: bool,
    },
    /// Remove old checkpoints
    ///
    /// Without your types it cannot make a snapshot, so it cuts at one that is there. It may keep
    /// more than N checkpoints, or leave a short thread as it is.
    ///
    /// It skips a running thread.
    #[command(group = ArgGroup::new("which").args(["threads", "all"]).required(true))]
    Prune {
        /// The threads' ids
        #[arg(value_parser = thread)]
        threads: Vec<ThreadId>,
        /// All threads
        #[arg(long)]
        all: bool,
        /// Keep at least so many, and those back to the snapshot that they build on
        #[arg(long, value_name = "N")]
        keep: NonZeroUsize,
    },
    /// Delete threads with all their history, metadata and runs
    ///
    /// It spares a thread that is running, or that was written while it asked you to confirm. With
    /// --idle it also spares one with an unfinished run or a timer.
    ///
    /// A thread that is too damaged to list, or that Redis has evicted, is reported as failed.
    /// Delete it by its id.
    #[command(group = ArgGroup::new("which").args(["threads", "idle"]).required(true))]
    Delete {
        /// The threads' ids
        #[arg(value_parser = thread, conflicts_with_all = ["status", "app", "metadata"])]
        threads: Vec<ThreadId>,
        #[command(flatten)]
        filter: ThreadFilter,
    },
}

#[derive(Args, Clone, Default)]
pub(super) struct ThreadFilter {
    /// Only those with this status
    #[arg(long, value_parser = status())]
    pub(super) status: Option<Status>,
    /// Only those that nothing has written for this long, such as 45m, 12h, 30d or 4w
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(super) idle: Option<Duration>,
    /// Only those of the app with this name
    #[arg(long, value_name = "NAME")]
    pub(super) app: Option<String>,
    /// Only those with this metadata. The value is JSON, or else text.
    #[arg(long, value_name = "KEY=VALUE", value_parser = entry)]
    pub(super) metadata: Vec<(String, Value)>,
}

fn entry(text: &str) -> Result<(String, Value), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it like user=ada")?;
    Ok((key.into(), value.parse().unwrap_or_else(|_| value.into())))
}

fn run_status() -> impl TypedValueParser<Value = RunStatus> {
    PossibleValuesParser::new(RunStatus::ALL.map(RunStatus::name))
        .try_map(|name| serde_json::from_value(name.into()))
}

fn thread(text: &str) -> Result<ThreadId, String> {
    ThreadId::new(text).map_err(|error| error.to_string())
}

fn status() -> impl TypedValueParser<Value = Status> {
    PossibleValuesParser::new(Status::ALL.map(Status::name))
        .try_map(|name| Status::from_name(&name).ok_or("unknown"))
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let days = SpanRelativeTo::days_are_24_hours();
    text.parse::<Span>()
        .and_then(|span| span.to_duration(days))
        .and_then(Duration::try_from)
        .map_err(|_| "give a number and a unit: s, m (minutes), h, d or w")
}
