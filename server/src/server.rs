//! A server while it is put together.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use axum::http::request::Parts;
use stategraph::{
    App, Database, Graph, Report, Runnable,
    agent::ToolApproval,
    checkpoint::Checkpointer,
    dispatch::Dispatcher,
    documents::Documents,
    json::{Directory, JsonApp},
    limits::MAX_NAME_BYTES,
    store::{Store, StoreHandle},
};
use tokio::net::{TcpListener, ToSocketAddrs};

use crate::{
    base::{
        error::Error,
        load::OpenStreams,
        metrics::Metrics,
        refusal::Refusal,
        settings::{Limits, Settings, WebhookTarget, origin},
        shared::{NewRuns, Shared},
        user::User,
    },
    service::{self, Service},
};

/// How long the run of a server that has died waits for another. An app's own default is longer.
const LEASE: Duration = Duration::from_secs(10);
const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(20);

/// The context `()`. The trait is there for its error message.
#[diagnostic::on_unimplemented(
    message = "this graph needs the context `{Self}`",
    note = "serve it with `.graph_with(name, graph, |app| app.with_context(..).json())`",
    note = "or make a context for each run, with `|app| app.json_with(..)`"
)]
pub trait NeedsNoSetup: Sized {
    fn json<G: Graph<Context = Self>>(app: App<G>) -> JsonApp;
}

impl NeedsNoSetup for () {
    fn json<G: Graph<Context = ()>>(app: App<G>) -> JsonApp {
        app.json()
    }
}

/// Graphs on a database, and the rules for who may use them. [The crate](crate) has an example.
///
/// A setting that cannot be used is an error of [`serve`](Self::serve) or [`start`](Self::start).
///
/// Any number of servers can share a database, and each can serve, rejoin or cancel any run. Give
/// them all the same graphs: the runs of a graph that no server has stay pending. When a server
/// dies, another continues its runs after ten seconds, which [`App::with_lease`] changes in
/// [`graph_with`](Self::graph_with).
///
/// After a deploy, a request for a thread that no longer fits its graph is a 409. In a search, that
/// thread has an `error` in place of its values.
#[must_use = "a server does nothing until `serve` or `start`"]
pub struct Server {
    checkpointer: Arc<dyn Checkpointer>,
    store: StoreHandle,
    apps: BTreeMap<String, JsonApp>,
    settings: Settings,
    dispatcher: Option<Arc<dyn Dispatcher>>,
    mistakes: Vec<String>,
}

impl Server {
    /// A server on a SQLite file, or on any URL that [`Database::open`] takes.
    ///
    /// # Errors
    /// If the database cannot be opened.
    pub async fn open(url: &str) -> Result<Self, Error> {
        Ok(Self::new(Database::open(url).await?))
    }

    /// A server on a database that you have opened, perhaps with options or encryption.
    pub fn new(database: impl Checkpointer + Store + Clone) -> Self {
        Self {
            checkpointer: Arc::new(database.clone()),
            store: StoreHandle::new(database),
            apps: BTreeMap::new(),
            settings: Settings::default(),
            dispatcher: None,
            mistakes: Vec::new(),
        }
    }

    /// Serves a graph that needs no context. The name is stored with its threads, so keep it for
    /// good.
    ///
    /// To a program of your own and to the `stategraph` command, these threads belong to an app
    /// with this name. [`User`] says how a user's threads are named.
    pub fn graph<G: Graph<Context: NeedsNoSetup>>(self, name: &str, graph: G) -> Self {
        self.graph_with(name, graph, NeedsNoSetup::json)
    }

    /// Serves a graph whose app needs more: its questions' types, a context, limits or schemas.
    /// `finish` gets the app on the server's database, and ends with `json()` or `json_with(..)`.
    ///
    /// - Clients can answer a question of your own only if the app has
    ///   [`with_question`](App::with_question) for its type. Tools' approvals need no such call.
    /// - The closure of [`json_with`](App::json_with) is called again whenever its run goes on,
    ///   perhaps on another server. An answer is a new run, so the client must send its `context`
    ///   again, or keep it in an assistant. `json_with(async |(), metadata| ..)` takes nothing from
    ///   clients.
    /// - `/assistants/{id}/schemas` only names the fields, unless the app has
    ///   [`with_state_schema`](JsonApp::with_state_schema) and
    ///   [`with_context_schema`](JsonApp::with_context_schema).
    ///
    /// ```
    /// use serde::Deserialize;
    /// use stategraph::prelude::*;
    /// use stategraph_server::{Server, User};
    ///
    /// /// What a client may set.
    /// #[derive(Deserialize)]
    /// struct Wishes { language: Option<String> }
    ///
    /// struct Visit { language: String, user: Option<User> }
    /// # fn greet(_: &MessagesState) {}
    /// # graph! { Door<MessagesState, Visit> { nodes { greet } START -> greet -> END; } }
    ///
    /// let server = Server::new(Memory::new()).graph_with("door", Door::new(), |app| {
    ///     app.with_recursion_limit(50).json_with(async |wishes: Wishes, metadata| {
    ///         let language = wishes.language.unwrap_or("en".into());
    ///         Ok(Visit { language, user: User::of(&metadata) })
    ///     })
    /// });
    /// ```
    pub fn graph_with<G: Graph>(
        mut self,
        name: &str,
        graph: G,
        finish: impl FnOnce(App<G>) -> JsonApp,
    ) -> Self {
        let app = graph
            .with_checkpointer(self.checkpointer.clone())
            .with_name(name);
        let app = finish(app.with_lease(LEASE).with_question::<ToolApproval>());
        if app.name() != name || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            self.mistakes.push(format!(
                "the graph {name:?} needs a name of 1 to {MAX_NAME_BYTES} bytes, which its app \
                 must keep"
            ));
        }
        if self.apps.insert(name.into(), app).is_some() {
            self.mistakes.push(format!(
                "two graphs are named {name:?}; give each its own name"
            ));
        }
        self
    }

    /// Changes the store that clients and graphs share, as to give it embeddings or a default
    /// expiry. Without embeddings, a search's `query` ranks nothing and each `score` is null.
    pub fn store(mut self, change: impl FnOnce(StoreHandle) -> StoreHandle) -> Self {
        self.store = change(self.store);
        self
    }

    /// Turns each request into a user, or refuses it. A user's threads, runs, assistants, crons and
    /// items do not exist for any other. Graphs get the user through [`User::of`].
    ///
    /// A graph's `ctx.store()` is its user's part of the store. For data that all users share, put
    /// a store of your own into the context. What was stored without a user is shown to no user.
    ///
    /// ```
    /// use stategraph_server::{Refusal, Server, User};
    /// # async fn look_up(_: &str) -> Option<String> { None }
    ///
    /// let server = Server::new(stategraph::Memory::new()).authenticate(async |request| {
    ///     let key = request.headers.get("x-api-key").and_then(|key| key.to_str().ok());
    ///     match look_up(key.unwrap_or_default()).await {
    ///         Some(id) => Ok(User::new(id)),
    ///         None => Err(Refusal::unauthorized("the key is not known")),
    ///     }
    /// });
    /// ```
    pub fn authenticate<F>(mut self, hook: impl Fn(Parts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<User, Refusal>> + Send + 'static,
    {
        self.settings.authenticate = Some(Arc::new(move |parts| Box::pin(hook(parts))));
        self
    }

    /// Lets [`serve`](Self::serve) bind any address although whoever reaches it gets everything.
    pub fn without_authentication(mut self) -> Self {
        self.settings.may_be_open = true;
        self
    }

    /// Lets the pages of an origin, such as `https://app.example.com`, use the server from a
    /// browser.
    pub fn allow_origin(mut self, name: &str) -> Self {
        match origin(name) {
            Some(url) => self
                .settings
                .origins
                .push(url.origin().ascii_serialization()),
            None => self.mistakes.push(format!(
                "{name:?} is no origin; write one like \"https://app.example.com\""
            )),
        }
        self
    }

    /// Answers requests for a host name, such as `api.example.com`. `localhost` and bare addresses
    /// need no listing.
    pub fn allow_host(mut self, name: &str) -> Self {
        let is_name = origin(&format!("http://{name}")).is_some() && !name.contains([':', '/']);
        if !is_name {
            self.mistakes.push(format!(
                "{name:?} is no host name; write one like \"api.example.com\", without a port"
            ));
        }
        self.settings.hosts.push(name.to_ascii_lowercase());
        self
    }

    /// Lets runs name webhooks at an origin, such as `https://hooks.example.com`, or with `:*` on
    /// any port of it.
    ///
    /// A webhook that does not get a 2xx is tried five more times over 13 minutes, and a redirect
    /// is never followed. A crash can repeat a delivery, so recognize repeats by their `run_id`.
    /// The webhook of a cancelled run can be 15 seconds late.
    pub fn allow_webhooks_to(mut self, target: &str) -> Self {
        match WebhookTarget::parse(target) {
            Some(target) => self.settings.webhook_targets.push(target),
            None => self.mistakes.push(format!(
                "{target:?} is no origin; write one like \"https://hooks.example.com\""
            )),
        }
        self
    }

    /// Sends the text of nodes' errors to clients. By default it is only logged, because it can
    /// hold secrets.
    pub fn show_errors(mut self) -> Self {
        self.settings.shows_errors = true;
        self
    }

    /// Serves a page at `/ui` on which people chat with the graphs, answer their questions, watch
    /// them run and branch from earlier steps. It shows each user what the protocol would.
    ///
    /// The page is part of the binary, and needs no account and no network. It also works where the
    /// routes are nested under a path. The routes below `/ui` may change in any release.
    ///
    /// # Threads
    ///
    /// - Each graph's threads are listed by their first message, newest first, including those that
    ///   other clients have made. The search looks at the first 120 characters of that message, and
    ///   at the thread's id.
    /// - The inbox has the open questions of all graphs, for 50 threads at a time. Among those, the
    ///   nearest deadline comes first.
    /// - A graph that takes a field with `add_messages` gets a chat. Messages that a summary or a
    ///   trim has removed from the state stay in the chat, and a text that a node emits is shown as
    ///   its progress. Any other graph gets a form, in which an empty box writes nothing.
    /// - A step's token count is that of the replies which it has stored.
    /// - The page's address names the thread and the chosen step, so you can share it.
    /// - The page follows what other tabs, clients and servers do, and reconnects after a restart.
    ///   Another client's reply appears word by word if that client's run streams messages. What
    ///   you have entered and not sent is kept until the tab is closed.
    /// - A run from the page uses the assistant of the thread's last run. It also uses that run's
    ///   context, unless you enter another.
    ///
    /// # Answers and forms
    ///
    /// An approval shows all of the tool's arguments, uncut. Characters that are invisible or that
    /// reorder text are written out, as in `\u{202e}`. A question that has just appeared or moved
    /// ignores clicks until the clicking has paused, so a double-click cannot answer two. New input
    /// would drop an open question, so the page sends it only if you confirm that.
    ///
    /// Forms are made from the schemas of the [`JsonApp`]. Without a schema, each field of the
    /// state has the type of its default, the context gets a box for JSON, and an answer gets a box
    /// for text or JSON. `AskText` and `AskYesNo` need no schema.
    ///
    /// # Branches
    ///
    /// "Edit and branch" sets the values of the state after a step, without applying reducers. The
    /// nodes that were due there run again, and tasks that the step has sent keep their payloads.
    /// To return to where the thread was, branch from the last of the old steps. You cannot branch
    /// from a step inside a subgraph, so choose the step before the subgraph.
    ///
    /// # Access
    ///
    /// Each request of the page passes [`authenticate`](Self::authenticate), except those for its
    /// scripts and style sheets. If the hook refuses, `/ui` shows the refusal and a form for a key,
    /// which is sent in a header and kept until the tab is closed.
    ///
    /// Users see every step of their threads, with all fields, payloads and subgraphs, and can edit
    /// the state. The text of errors and the results of `ctx.once` are shown only with
    /// [`show_errors`](Self::show_errors). Text from a thread is never parsed as HTML, its images
    /// are not fetched, and the page cannot be shown in a frame.
    pub fn ui(mut self) -> Self {
        self.settings.has_ui = true;
        self
    }

    /// Serves `/metrics` to anybody although there is authentication.
    pub fn open_metrics(mut self) -> Self {
        self.settings.has_open_metrics = true;
        self
    }

    /// Changes the limits.
    pub fn limits(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        change(&mut self.settings.limits);
        self
    }

    /// Has `dispatcher` hand the runs of all graphs to the servers, which then no longer poll the
    /// database for them.
    pub fn dispatcher(mut self, dispatcher: impl Dispatcher) -> Self {
        self.dispatcher = Some(Arc::new(dispatcher));
        self
    }

    /// [Checks](App::check_threads) the stored threads of each graph against it, and gives a report
    /// under each graph's name. It writes nothing, so a new version can do this while the old one
    /// still serves.
    ///
    /// ```
    /// # async fn check(server: stategraph_server::Server) -> Result<(), stategraph_server::Error> {
    /// for (graph, report) in server.check_threads().await? {
    ///     // A check that has found no thread, as in the wrong database, proves nothing.
    ///     assert!(report.is_complete() && report.visited() > 0, "{graph}: {report}");
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the database fails.
    pub async fn check_threads(&self) -> Result<BTreeMap<String, Report>, Error> {
        let mut reports = BTreeMap::new();
        for (name, app) in &self.apps {
            reports.insert(name.clone(), app.check_threads().await?);
        }
        Ok(reports)
    }

    /// Serves until Ctrl-C or `SIGTERM`, and then hands its runs over and returns.
    ///
    /// Running steps get [`Limits::shutdown_grace`] to finish. Open streams are then broken off, so
    /// that their clients reconnect to another server.
    ///
    /// # Errors
    /// As [`start`](Self::start). Also if the address cannot be bound, or is not loopback and there
    /// is no [authentication](Self::authenticate).
    pub async fn serve(self, address: impl ToSocketAddrs) -> Result<(), Error> {
        let listener = TcpListener::bind(address).await?;
        self.serve_until(listener, service::termination()?).await
    }

    /// As [`serve`](Self::serve), on your listener and until `shutdown` ends.
    ///
    /// # Errors
    /// As `serve`.
    pub async fn serve_until(
        self,
        listener: TcpListener,
        shutdown: impl Future,
    ) -> Result<(), Error> {
        let address = listener.local_addr()?;
        let is_protected = self.settings.authenticate.is_some() || self.settings.may_be_open;
        if !is_protected && !address.ip().to_canonical().is_loopback() {
            return Err(Error::Unprotected(address));
        }
        let service = self.start().await?;
        tracing::info!(target: "stategraph_server", "listening on http://{address}");
        service.serve(listener, shutdown).await
    }

    /// Begins to carry out runs, and gives the routes for a service of your own. That service
    /// decides which address they are reached at, and calls [`Service::shut_down`].
    ///
    /// # Errors
    /// If a setting cannot be used, or the database cannot keep runs.
    pub async fn start(mut self) -> Result<Service, Error> {
        if !self.mistakes.is_empty() {
            return Err(Error::InvalidSetting(self.mistakes.join("; ")));
        }
        let directory = Directory::new(self.checkpointer.clone());
        directory.count_queued_runs(1).await?;
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(WEBHOOK_TIMEOUT);
        // Without webhooks the machine needs no certificates.
        if self.settings.webhook_targets.is_empty() {
            http = http.tls_certs_only([]);
        }
        let http = http.build().map_err(|cause| {
            Error::InvalidSetting(format!(
                "webhooks cannot be sent from this machine: {cause}"
            ))
        })?;
        if let Some(dispatcher) = &self.dispatcher {
            for app in self.apps.values_mut() {
                *app = app.clone().with_dispatcher(dispatcher.clone());
            }
        }
        let metrics = Metrics::new();
        Ok(Service::start(Arc::new(Shared {
            settings: self.settings,
            apps: self.apps,
            directory,
            documents: Documents::new(self.checkpointer, "stategraph-server"),
            store: self.store,
            http,
            open_streams: OpenStreams::new(metrics.open_streams.clone()),
            metrics,
            new_runs: NewRuns::new(),
            tasks: Default::default(),
            stopping: Default::default(),
            closing: Default::default(),
        })))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graphs = self.apps.keys();
        f.debug_struct("Server")
            .field("graphs", &graphs)
            .finish_non_exhaustive()
    }
}
