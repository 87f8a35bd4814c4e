//! One server's session, which is opened again when it is lost.

use std::{error::Error as StdError, sync::Arc};

use async_trait::async_trait;
use rmcp::{
    RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResult, ClientConfig, ErrorCode, Implementation,
        ProtocolVersion, RequestMetaObject, Tool,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
    },
    transport::{self, streamable_http_client::StreamableHttpError},
};
use serde_json::{Map, Value};
use tokio::{
    sync::{Mutex, OwnedRwLockReadGuard, RwLock},
    time::{sleep, timeout},
};

use super::{
    options::McpOptions,
    progress::{Listener, Progress, Reporting},
};
use crate::{
    error::{Error, ErrorKind},
    util::remote::{Secrets, with_causes},
};

/// A shorter value is not hidden in errors. This is more than for a model's client, since a
/// server's environment is full of short settings.
const SHORTEST_SECRET: usize = 8;

const REFUSED_CREDENTIALS: &str = "it refused the credentials; check `bearer_token`, or use \
    `bearer_token_callback` if they expire";

pub(super) type Session = RunningService<RoleClient, ClientConfig>;

/// A session that a call is using. Closing waits until all of these are dropped.
type SessionGuard = OwnedRwLockReadGuard<Session>;

/// A way to reach a server.
#[async_trait]
pub(super) trait Transport: Send + Sync + 'static {
    /// Names the server, with no secret.
    fn name(&self) -> String;

    /// What must not appear in an error.
    fn secrets(&self) -> Vec<String>;

    /// Starts a session. The error is the rest of a sentence that starts with the server's name.
    async fn open(&self, options: &McpOptions, progress: Arc<Progress>) -> Result<Session, String>;
}

pub(super) struct McpConnection {
    transport: Box<dyn Transport>,
    pub(super) options: McpOptions,
    pub(super) instructions: Option<String>,
    progress: Arc<Progress>,
    state: Mutex<SessionState>,
}

enum SessionState {
    /// Each call holds a read lock, so that closing can wait for them.
    Open(Arc<RwLock<Session>>),
    /// There is no session, and the next call opens one.
    Lost,
    /// The user closed the connection, and every later call fails.
    Closed,
}

impl McpConnection {
    pub(super) async fn open(
        transport: Box<dyn Transport>,
        options: McpOptions,
    ) -> Result<Self, Error> {
        let mut connection = Self {
            transport,
            options,
            instructions: None,
            progress: Arc::default(),
            state: Mutex::new(SessionState::Lost),
        };
        let session = connection.session().await?;
        connection.instructions = session
            .peer_info()
            .and_then(|info| info.instructions.clone());
        Ok(connection)
    }

    pub(super) fn name(&self) -> String {
        self.transport.name()
    }

    pub(super) async fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        let session = self.session().await?;
        let request = session.list_all_tools();
        let listener = self.progress.listen();
        self.answer(&session, "the listing of its tools", &listener, request)
            .await
    }

    pub(super) async fn call_tool(
        &self,
        name: &str,
        arguments: Map<String, Value>,
    ) -> Result<CallToolResult, Error> {
        let session = self.session().await?;
        let listener = self.progress.listen();
        let mut call = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        call.meta = Some(RequestMetaObject::with_progress_token(
            listener.token.clone(),
        ));
        let what = format!("the call of `{name}`");
        let request = call_with_headers(&session, call);
        self.answer(&session, &what, &listener, request).await
    }

    pub(super) async fn close(&self) {
        let state = std::mem::replace(&mut *self.state.lock().await, SessionState::Closed);
        if let SessionState::Open(session) = state {
            // Cancelling ends the calls in flight, whose read locks would hold up the write lock.
            session.read().await.cancellation_token().cancel();
            _ = session.write().await.close().await;
        }
    }

    /// The open session, or else a new one. The lock is held while connecting, so that calls which
    /// find the server gone start it once between them.
    async fn session(&self) -> Result<SessionGuard, Error> {
        let mut state = self.state.lock().await;
        match &*state {
            SessionState::Open(session) if !session.read().await.is_transport_closed() => {
                return Ok(session.clone().read_owned().await);
            }
            SessionState::Closed => return Err(self.failure("was closed; connect again")),
            SessionState::Open(_) | SessionState::Lost => {}
        }
        let limit = self.options.connect_timeout;
        let opening = self.transport.open(&self.options, self.progress.clone());
        let Ok(opened) = timeout(limit, opening).await else {
            return Err(self.failure(&format!(
                "did not answer within {limit:?}; check that it speaks MCP, or raise \
                 `connect_timeout`"
            )));
        };
        let opened = opened.map_err(|problem| self.failure(&problem))?;
        let session = Arc::new(RwLock::new(opened));
        *state = SessionState::Open(session.clone());
        Ok(session.read_owned().await)
    }

    /// Awaits `request` within the timeouts. Dropping `request` tells the server to cancel it. It
    /// is never sent twice, since a tool may have effects.
    async fn answer<T>(
        &self,
        session: &SessionGuard,
        what: &str,
        listener: &Listener<'_>,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, Error> {
        let limit = self.options.timeout;
        let total = self.options.total_timeout();
        let outcome = tokio::select! {
            biased;
            answer = request => Ok(answer),
            () = listener.silence(limit) => Err(format!("{limit:?}, the `timeout`")),
            () = sleep(total) => Err(format!("{total:?}, the `total_timeout`")),
        };
        let problem = match outcome {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(ServiceError::McpError(refusal))) => {
                format!("refused {what}: {}", refusal.message)
            }
            Ok(Err(ServiceError::ResponseTooLarge { max_line_length })) => {
                format!("answered {what} with more than {max_line_length} bytes; ask for less")
            }
            Ok(Err(ServiceError::TransportClosed)) => {
                let mut state = self.state.lock().await;
                // Another call may have opened a new session already, which must stay.
                if let SessionState::Open(current) = &*state
                    && Arc::ptr_eq(current, SessionGuard::rwlock(session))
                {
                    *state = SessionState::Lost;
                }
                format!("went away during {what}, which may have taken effect")
            }
            Ok(Err(cause)) if cause.is_authorization_required() => {
                format!("failed {what}: {REFUSED_CREDENTIALS}")
            }
            Ok(Err(ServiceError::TransportSend(cause))) => {
                format!("failed {what}: {}", transport_problem(&*cause.error))
            }
            Ok(Err(other)) => format!("failed {what}: {other}"),
            Err(limit) => format!(
                "did not finish {what} within {limit}; it was cancelled, and may have taken \
                 effect"
            ),
        };
        Err(self.failure(&problem))
    }

    /// An error about this server, with its secrets hidden. It has no source, because rmcp's types
    /// stay private and their text may hold a secret.
    pub(super) fn failure(&self, problem: &str) -> Error {
        let secrets = Secrets::new(self.transport.secrets(), SHORTEST_SECRET);
        let problem = secrets.hide_in(problem.to_owned());
        let message = format!("the MCP server `{}` {problem}", self.name());
        Error::new(ErrorKind::Mcp, message)
    }
}

/// Makes the call. A tool's schema may ask for arguments to be mirrored into HTTP headers, and rmcp
/// knows only the schemas that this session has listed. The server refuses a call with the wrong
/// headers before it runs the tool, so that one is safe to send again after a fresh listing.
async fn call_with_headers(
    session: &Session,
    call: CallToolRequestParams,
) -> Result<CallToolResult, ServiceError> {
    // In older versions the code means whatever the server likes.
    let has_headers = session
        .peer_info()
        .is_some_and(|info| info.protocol_version >= ProtocolVersion::STANDARD_HEADERS);
    match session.call_tool(call.clone()).await {
        Err(ServiceError::McpError(refusal))
            if has_headers && refusal.code == ErrorCode::HEADER_MISMATCH =>
        {
            session.clear_response_cache().await;
            session.list_all_tools().await?;
            session.call_tool(call).await
        }
        answer => answer,
    }
}

/// Speaks the newest protocol with a server that knows it, and the older handshake with any other.
pub(super) async fn greet(
    transport: impl transport::Transport<RoleClient> + 'static,
    progress: Arc<Progress>,
) -> Result<Session, String> {
    let client = ClientConfig::new(
        Default::default(),
        Implementation::new("stategraph", env!("CARGO_PKG_VERSION")),
    );
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let transport = Reporting {
        transport,
        progress,
    };
    let greeted = serve_client_with_lifecycle(client, transport, lifecycle).await;
    greeted.map_err(|cause| format!("could not be greeted: {}", greeting_problem(&cause)))
}

fn greeting_problem(cause: &ClientInitializeError) -> String {
    match cause {
        _ if cause.is_authorization_required() => REFUSED_CREDENTIALS.into(),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => greeting_problem(fallback),
        ClientInitializeError::TransportError { error, .. } => transport_problem(&*error.error),
        ClientInitializeError::ConnectionClosed(_) => {
            "it closed the connection; see its own log".into()
        }
        other => other.to_string(),
    }
}

fn transport_problem(cause: &(dyn StdError + 'static)) -> String {
    match cause.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        // This is how the token's callback fails, which rmcp would call an "Io error".
        Some(StreamableHttpError::Io(inner)) => with_causes(inner),
        _ => with_causes(cause),
    }
}
