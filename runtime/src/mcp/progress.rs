//! Tells each call when the server reports progress on it.
//!
//! rmcp can do this only for a raw request, which is not cancelled when it is dropped and does not
//! go on when the server asks to be called again. So a call brings a token of its own, and a layer
//! around the transport sends that token and listens for it.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use rmcp::{
    RoleClient,
    model::{
        ClientJsonRpcMessage, ClientRequest, GetMeta, JsonRpcMessage, NumberOrString,
        ProgressToken, ServerJsonRpcMessage, ServerNotification,
    },
    transport::Transport,
};
use tokio::{sync::Notify, time::sleep};

use crate::util::sync::lock;

/// The requests of one connection that listen for progress.
#[derive(Default)]
pub(super) struct Progress {
    listeners: Mutex<HashMap<ProgressToken, Arc<Notify>>>,
    next_token: AtomicU64,
}

impl Progress {
    pub(super) fn listen(&self) -> Listener<'_> {
        // rmcp's own tokens are numbers, so text cannot clash with them.
        let number = self.next_token.fetch_add(1, Ordering::Relaxed);
        let token = ProgressToken(NumberOrString::String(format!("call-{number}").into()));
        let reports = Arc::new(Notify::new());
        lock(&self.listeners).insert(token.clone(), reports.clone());
        Listener {
            progress: self,
            token,
            reports,
        }
    }

    fn report(&self, token: &ProgressToken) {
        if let Some(reports) = lock(&self.listeners).get(token) {
            reports.notify_one();
        }
    }
}

/// Hears the reports on the request that carries its token.
pub(super) struct Listener<'a> {
    progress: &'a Progress,
    pub(super) token: ProgressToken,
    reports: Arc<Notify>,
}

impl Listener<'_> {
    /// Ends once there has been no report for `length`.
    pub(super) async fn silence(&self, length: Duration) {
        loop {
            tokio::select! {
                biased;
                () = self.reports.notified() => {}
                () = sleep(length) => return,
            }
        }
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        lock(&self.progress.listeners).remove(&self.token);
    }
}

/// A transport that hands the server's reports to `progress`.
pub(super) struct Reporting<T> {
    pub(super) transport: T,
    pub(super) progress: Arc<Progress>,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Reporting<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        // rmcp has added a token of its own, which would win over the one in the parameters.
        if let JsonRpcMessage::Request(sent) = &mut message
            && let ClientRequest::CallToolRequest(call) = &sent.request
            && let Some(meta) = &call.params.meta
            && let Some(token) = meta.get_progress_token()
        {
            sent.request.get_meta_mut().set_progress_token(token);
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.transport.receive().await?;
        if let JsonRpcMessage::Notification(received) = &message
            && let ServerNotification::ProgressNotification(report) = &received.notification
        {
            self.progress.report(&report.params.progress_token);
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.transport.close().await
    }
}
