//! The error that calls return.

use std::{error::Error as StdError, fmt, io, iter::successors, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};

pub(crate) type BoxError = Box<dyn StdError + Send + Sync>;

/// Ends the walk along a chain of causes that runs in a circle.
const MAX_CAUSES: usize = 256;

/// Why a call failed. It names the thread and the node where there is one, and keeps the cause as
/// its [`source`](StdError::source). `{}` shows that cause too, and `{:#}` all the causes below it.
///
/// ```
/// use std::num::ParseIntError;
/// use stategraph::prelude::*;
///
/// fn parse(_: &MessagesState) -> Result<(), NodeError> {
///     "ten".parse::<u32>()?;
///     Ok(())
/// }
/// # graph! { Reader<MessagesState> { nodes { parse } START -> parse -> END; } }
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let error = Reader::new().invoke(MessagesState::update()).await.unwrap_err();
/// assert_eq!((error.kind(), error.node()), (ErrorKind::Node, Some("parse")));
/// assert!(error.downcast_ref::<ParseIntError>().is_some());
/// # Ok(()) }
/// ```
///
/// # With `anyhow`
/// `anyhow` prints the chain of causes itself, so the direct cause would show twice. Hand it an
/// error with `.map_err(stategraph::Error::terse)?` to avoid that.
///
/// A node or a `#[tool]` may return an `anyhow::Result`, and [`downcast_ref`](Self::downcast_ref)
/// finds the error in it by its type. A [`NodeError`] is no `std::error::Error`, so such a node
/// writes `ctx.interrupt(..).map_err(stategraph::Error::from)?`, and the same for `once`.
///
/// Anywhere else, as with `?` in a function that returns a `NodeError`, `anyhow` hides the type of
/// its outermost error. Add a `.context(..)` over that error to keep it findable. `anyhow` also
/// hides a value that is itself given as the context, and an error from
/// `anyhow::Error::from_boxed`.
#[derive(Clone)]
pub struct Error(Box<ErrorData>);

#[derive(Clone)]
struct ErrorData {
    kind: ErrorKind,
    message: String,
    thread: Option<String>,
    node: Option<String>,
    field: Option<&'static str>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
    /// Whether `{}` leaves the source out.
    is_terse: bool,
}

/// The kinds of [`Error`], for code that reacts to one. Each serializes as its name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A node returned an error, which is the source. That holds for an [`Error`] too, such as a
    /// failure of the store, unless it is a [`NestingLimit`](Self::NestingLimit). Find it with
    /// `downcast_ref::<Error>()`.
    Node,
    /// A node, or a router or reducer that it set off, panicked.
    Panic,
    /// A node outlasted its `#[timeout]`.
    Timeout,
    /// The run used up its steps.
    RecursionLimit,
    /// One step was given more tasks than the limit.
    FanOutLimit,
    /// Graphs ran inside each other more deeply than the limit.
    NestingLimit,
    /// A diagram has more shapes and arrows than can be laid out as SVG.
    DiagramLimit,
    /// Two tasks of one step wrote something that takes one write.
    Conflict,
    /// A reducer refused a write. The source is a [`ReducerError`](crate::ReducerError) or your
    /// reducer's error.
    Reducer,
    /// The run paused where a finished one was needed.
    Paused,
    /// The run was cancelled through its [`Control`](crate::Control) or as a
    /// [`QueuedRun`](crate::QueuedRun), or because tokio's runtime shut down.
    Cancelled,
    /// A [`Ctx`](crate::Ctx) was used after its task had ended, or a run after it had given its
    /// result.
    TaskEnded,
    /// The thread id is empty or too long.
    InvalidThreadId,
    /// The thread has no checkpoint.
    UnknownThread,
    /// The thread has no such checkpoint.
    UnknownCheckpoint,
    /// The thread to fork or import into already exists.
    ThreadExists,
    /// Another call is running on the thread, or is yet to be recovered after a hand-over, or this
    /// worker is shutting down. Nothing of the call was stored.
    Busy,
    /// Another call took the thread over, or deleted or pruned it, while this one ran or read it.
    TakenOver,
    /// The thread to recover has no dead runner, perhaps because another worker was faster.
    NotAbandoned,
    /// A file to import is not a whole exported thread.
    InvalidImport,
    /// New input was refused because the thread is paused.
    ThreadPaused,
    /// No such question is pending.
    UnknownQuestion,
    /// Several questions are pending where exactly one was expected.
    AmbiguousQuestion,
    /// The answer does not fit its question, which stays open.
    InvalidAnswer,
    /// An update named no node, and none can safely be assumed.
    AmbiguousUpdate,
    /// A value cannot be stored.
    Encode,
    /// Stored data is damaged or does not fit its type.
    Decode,
    /// Stored data was written by a later release.
    NewerFormat,
    /// The thread was stored by a graph that differs from this one in a way that this one does not
    /// declare.
    GraphChanged,
    /// Stored data is encrypted, and the program has no key or another one.
    MissingEncryptionKey,
    /// The text is not an encryption key, or the system has no random numbers to make one.
    InvalidEncryptionKey,
    /// Stored data is not encrypted, and the program reads only what is.
    NotEncrypted,
    /// A node asked for the store, and the call has none.
    NoStore,
    /// A namespace and key in the store are too long.
    InvalidStoreKey,
    /// The options of a search in the store do not go together.
    InvalidSearch,
    /// The store has no embeddings, or they failed or do not fit those stored.
    Embedding,
    /// An agent or a tool node was given tools or middleware that do not fit together.
    InvalidAgent,
    /// An MCP server could not be reached, refused a request or did not answer in time.
    Mcp,
    /// A database's URL or options cannot be used.
    InvalidDatabase,
    /// The database failed. Its error is the source.
    Storage,
    /// The thread's runner died again and again at the same place, so it is no longer recovered.
    RecoveryLimit,
    /// `start_at` or `go_to` named a worker node, or `start_at` was set on a call without input.
    InvalidStart,
    /// A [fake](crate::testing::Faked) does not fit its node: its route is missing or impossible,
    /// or a payload is of another type.
    InvalidFake,
    /// A run was started without one of its graph's `#[inputs]`, which [`Error::field`] names.
    MissingInput,
    /// A field that a [`#[node]`](macro@crate::node) needs, or one of a graph's `#[outputs]`, is
    /// `None`. [`Error::field`] names it.
    UnsetField,
    /// The checkpointer cannot keep queued runs, timers, call ids, names or threads' metadata: it
    /// does not implement that, or its database is yet to be set up for it.
    Unsupported,
    /// The thread or the run belongs to an app with another [name](crate::App::with_name).
    WrongApp,
    /// The thread has no such run, or the run has expired.
    UnknownRun,
    /// The thread has as many queued runs as it may. Nothing was stored.
    QueueFull,
    /// A call id, an app's name or a cursor cannot be used, or an option does not go with its call.
    InvalidOption,
    /// JSON does not fit the state or the context, or names a node that the graph does not have.
    InvalidInput,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorData {
            kind,
            message: message.into(),
            thread: None,
            node: None,
            field: None,
            source: None,
            is_terse: false,
        }))
    }

    /// An error of kind [`ErrorKind::Storage`], for a
    /// [`Checkpointer`](crate::storage::checkpoint::Checkpointer) or a
    /// [`Store`](crate::storage::store::Store) to return.
    pub fn storage(
        message: impl Into<String>,
        source: impl Into<Box<dyn StdError + Send + Sync>>,
    ) -> Self {
        Self::new(ErrorKind::Storage, message).caused_by(source)
    }

    pub(crate) fn caused_by(mut self, source: impl Into<BoxError>) -> Self {
        self.0.source = Some(Arc::from(source.into()));
        self
    }

    /// Rewords a failure to decode what an intact record holds, which means that a type has
    /// changed. It keeps the source.
    pub(crate) fn of_changed_type(mut self, message: String) -> Self {
        if self.0.kind == ErrorKind::Decode {
            self.0.kind = ErrorKind::GraphChanged;
            self.0.message = message;
        }
        self
    }

    /// Puts `node` in front of the path, so an error that leaves a subgraph names the whole way to
    /// it.
    pub(crate) fn in_node(mut self, node: &str) -> Self {
        self.0.node = Some(match self.0.node {
            Some(inner) => format!("{node}/{inner}"),
            None => node.to_owned(),
        });
        self
    }

    pub(crate) fn about_field(mut self, field: &'static str) -> Self {
        self.0.field = Some(field);
        self
    }

    pub(crate) fn on_thread(mut self, thread: &str) -> Self {
        self.0.thread.get_or_insert_with(|| thread.to_owned());
        self
    }

    pub(crate) fn without_cause(&self) -> Self {
        Self(Box::new(ErrorData {
            source: None,
            ..*self.0.clone()
        }))
    }

    /// The message with all its causes, and without the thread and the node.
    pub fn message(&self) -> String {
        with_causes(&Self(Box::new(ErrorData {
            thread: None,
            node: None,
            ..*self.0.clone()
        })))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The thread that the call ran on.
    pub fn thread_id(&self) -> Option<&str> {
        self.0.thread.as_deref()
    }

    /// The node at fault. One inside a subgraph reads `outer/inner`.
    pub fn node(&self) -> Option<&str> {
        self.0.node.as_deref()
    }

    /// The field of the state, for [`ErrorKind::MissingInput`], [`ErrorKind::UnsetField`] and
    /// [`ErrorKind::InvalidInput`].
    pub fn field(&self) -> Option<&str> {
        self.0.field
    }

    /// The first `E` in the chain of causes. It looks through each [`source`](StdError::source),
    /// through an [`io::Error`], and into an `anyhow::Error` that a node or a tool returned.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        find(self.source()?)
    }

    /// Has `{}` leave the cause to [`source`](StdError::source). Use it for a reporter that prints
    /// the chain itself, such as `anyhow`, which then shows each cause once.
    ///
    /// ```
    /// use std::error::Error as _;
    /// use stategraph::Error;
    ///
    /// let error = Error::storage("cannot write", "the disk is full");
    /// assert_eq!(error.to_string(), "cannot write: the disk is full");
    ///
    /// let error = error.terse();
    /// assert_eq!(error.to_string(), "cannot write");
    /// assert_eq!(error.source().unwrap().to_string(), "the disk is full");
    /// ```
    #[must_use]
    pub fn terse(mut self) -> Self {
        self.0.is_terse = true;
        if let Some(inner) = self.source().and_then(|cause| cause.downcast_ref::<Self>()) {
            self.0.source = Some(Arc::new(inner.clone().terse()));
        }
        self
    }
}

/// Holds a pointer to an error, such as `anyhow::Error`. Made into a [`BoxError`] by its own means,
/// that would hide the type of the error that it points to.
struct Report(Box<dyn Deref<Target = dyn StdError + Send + Sync> + Send + Sync>);

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self.0, f)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self.0, f)
    }
}

impl StdError for Report {}

/// The error that a [`Report`] points to, or else `error` itself. No `Report` is handed out.
pub(crate) fn opened<'a>(error: &'a (dyn StdError + 'static)) -> &'a (dyn StdError + 'static) {
    match error.downcast_ref::<Report>() {
        Some(report) => &**report.0,
        None => error,
    }
}

/// `error` and its causes, outermost first.
fn chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    let causes = successors(Some(error), |&error| {
        // The `source` of an `io::Error` skips the error that it was made from.
        match error.downcast_ref().and_then(io::Error::get_ref) {
            Some(inner) => Some(inner),
            None => error.source(),
        }
    });
    causes.take(MAX_CAUSES)
}

fn find<'a, E: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a E> {
    chain(error).find_map(|cause| cause.downcast_ref())
}

/// The error's text, and that of each cause which adds to it.
pub(crate) fn with_causes(error: &(dyn StdError + 'static)) -> String {
    let mut text = String::new();
    for cause in chain(error) {
        let more = cause.to_string();
        if text.is_empty() {
            text = more;
        } else if !text.contains(&more) {
            text = format!("{text}: {more}");
        }
    }
    text
}

/// Includes the cause, so that one line says all. `{:#}` adds the causes below it.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            return f.write_str(&with_causes(self));
        }
        match (self.node(), self.thread_id()) {
            (Some(node), Some(thread)) => write!(f, "node `{node}` on thread {thread:?}: ")?,
            (Some(node), None) => write!(f, "node `{node}`: ")?,
            (None, Some(thread)) => write!(f, "thread {thread:?}: ")?,
            (None, None) => {}
        }
        let shown_source = self.source().filter(|_| !self.0.is_terse);
        match (self.0.message.as_str(), shown_source) {
            ("", Some(source)) => write!(f, "{source}"),
            ("", None) => f.write_str("it failed"),
            (message, Some(source)) => write!(f, "{message}: {source}"),
            (message, None) => f.write_str(message),
        }
    }
}

/// Reads as a sentence, because `main` and `unwrap` print errors this way.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#} [{:?}]", self.kind())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(opened(self.0.source.as_deref()?))
    }
}

/// What a node fails with. `?` turns any error into one, and `"text".into()` makes one from a
/// message.
///
/// # Node attributes
/// These attributes wrap a node in the following order, outermost first:
///
/// - `#[cache]` returns a kept result without running anything below.
/// - `#[on_error]` runs its handler once the node has failed for good, which includes panics and
///   timeouts.
/// - `#[retry]` runs the node again, and [`Ctx::attempt`](crate::Ctx::attempt) counts the attempts.
///   A subgraph is retried from where it failed, without what it wrote to transient fields.
/// - `#[timeout]` limits each attempt. That includes the time for which the node waits for a
///   stream's reader who is [`STREAM_BUFFER`](crate::limits::STREAM_BUFFER) events behind.
pub struct NodeError(pub(crate) Failure);

pub(crate) enum Failure {
    /// The node's own error.
    Own(BoxError),
    /// An error of ours that keeps its kind on the way out: a timeout, a panic, a subgraph's
    /// failure.
    Typed(Error),
    /// The node is unwinding to a pause. The pause itself is recorded in its `Ctx`.
    Paused,
}

impl NodeError {
    pub(crate) fn typed(error: Error) -> Self {
        Self(Failure::Typed(error))
    }

    /// Absorbs an `anyhow::Error` or the like, so that the error in it can be found by its type.
    pub(crate) fn from_report(
        report: impl Deref<Target = dyn StdError + Send + Sync> + Send + Sync + 'static,
    ) -> Self {
        match (*report).downcast_ref::<Error>() {
            Some(error) if error.kind() == ErrorKind::NestingLimit => Self::typed(error.clone()),
            _ => Self(Failure::Own(Box::new(Report(Box::new(report))))),
        }
    }

    pub(crate) fn paused() -> Self {
        Self(Failure::Paused)
    }

    /// The kind of the [`Error`] that the call fails with if nothing handles this.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Failure::Own(_) => ErrorKind::Node,
            Failure::Typed(error) => error.kind(),
            Failure::Paused => ErrorKind::Paused,
        }
    }

    /// The error that was absorbed, here or inside a subgraph, if it is an `E`, or else the first
    /// of its causes that is. It searches as [`Error::downcast_ref`] does.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        match &self.0 {
            Failure::Own(error) => find(opened(&**error)),
            Failure::Typed(error) => error.downcast_ref(),
            Failure::Paused => None,
        }
    }
}

/// For code that needs a [`std::error::Error`], and for a test that calls a node with `?`.
impl From<NodeError> for Error {
    fn from(error: NodeError) -> Self {
        match error.0 {
            Failure::Own(source) => Self::new(ErrorKind::Node, "").caused_by(source),
            Failure::Typed(error) => error,
            Failure::Paused => Self::new(ErrorKind::Paused, error.to_string()),
        }
    }
}

impl<E: Into<Box<dyn StdError + Send + Sync>>> From<E> for NodeError {
    fn from(error: E) -> Self {
        match error.into().downcast::<Error>() {
            // Wrapped at every level, this error would bury its one line of advice.
            Ok(error) if error.kind() == ErrorKind::NestingLimit => Self::typed(*error),
            Ok(error) => Self(Failure::Own(error)),
            Err(other) => Self(Failure::Own(other)),
        }
    }
}

/// Never implemented. A `NodeError` cannot be a `std::error::Error`, because it converts from every
/// one. The impl below never applies, and exists so that rustc gives this advice.
#[diagnostic::on_unimplemented(
    message = "a `NodeError` is no `std::error::Error`",
    // Under `?`, rustc shows only the label.
    label = "return `Result<_, NodeError>`, or convert this with \
             `.map_err(stategraph::Error::from)`"
)]
pub trait ConvertedToError {}

#[doc(hidden)]
impl StdError for NodeError where for<'any> Self: ConvertedToError {}

impl fmt::Display for NodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Failure::Own(error) if f.alternate() => f.write_str(&with_causes(opened(&**error))),
            Failure::Own(error) => fmt::Display::fmt(error, f),
            Failure::Typed(error) => fmt::Display::fmt(error, f),
            Failure::Paused => f.write_str("the node waits for an answer"),
        }
    }
}

impl fmt::Debug for NodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#} [{:?}]", self.kind())
    }
}
