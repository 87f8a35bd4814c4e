//! Reaching Temporal, and what its refusals mean.

use std::time::Duration;

use temporalio_client::{
    Client, ClientOptions, ConnectionOptions,
    grpc::WorkflowService,
    tonic::{Code, IntoRequest, Status},
};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use tokio::time::timeout;

use crate::error::{Error, ErrorKind};

/// The pause before something is tried again that the SDK's own retries have given up on.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// All that it takes to open a connection.
#[derive(Clone)]
pub(crate) struct Address {
    pub(crate) connection: ConnectionOptions,
    pub(crate) client: ClientOptions,
}

impl Address {
    pub(crate) async fn connect(&self) -> Result<Client, Error> {
        let connected = timeout(CONNECT_TIMEOUT, self.connect_and_check()).await;
        connected.map_err(|cause| self.unreachable().caused_by(cause))?
    }

    async fn connect_and_check(&self) -> Result<Client, Error> {
        let connecting = Client::connect(self.connection.clone(), self.client.clone());
        let mut client = connecting
            .await
            .map_err(|cause| self.unreachable().caused_by(cause))?;
        let request = DescribeNamespaceRequest {
            namespace: self.client.namespace.clone(),
            ..DescribeNamespaceRequest::default()
        };
        let described = client.describe_namespace(request.into_request()).await;
        described.map_err(|status| refused("to use the namespace", &status))?;
        Ok(client)
    }

    fn unreachable(&self) -> Error {
        let target = &self.connection.target;
        let host = target.host_str().unwrap_or_default();
        let port = target.port_or_known_default().unwrap_or_default();
        Error::new(
            ErrorKind::Temporal,
            format!("cannot reach Temporal at {host}:{port}"),
        )
    }
}

/// Whether Temporal is down or busy, so that the same request may succeed later.
pub(crate) fn is_transient(status: &Status) -> bool {
    matches!(
        status.code(),
        Code::Aborted
            | Code::Cancelled
            | Code::DeadlineExceeded
            | Code::Internal
            | Code::ResourceExhausted
            | Code::Unavailable
            | Code::Unknown
    )
}

/// `what` reads like "to start the task".
pub(crate) fn refused(what: &str, status: &Status) -> Error {
    let (kind, verb) = match status.code() {
        Code::InvalidArgument => (ErrorKind::InvalidSetting, "refused"),
        _ if is_transient(status) => (ErrorKind::Temporal, "could not be asked"),
        _ => (ErrorKind::Temporal, "refused"),
    };
    Error::new(kind, format!("Temporal {verb} {what}")).caused_by(status.message())
}
