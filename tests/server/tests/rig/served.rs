//! The fixture graphs, served from this process.

use std::{env, time::Duration};

use stategraph::Memory;
use stategraph_server::{Error, Refusal, Server, User};
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::oneshot, task::JoinHandle};

use super::Client;

/// Dropping it shuts the server down.
pub struct Served {
    pub client: Client,
    stop: oneshot::Sender<()>,
    ended: JoinHandle<Result<(), Error>>,
}

impl Served {
    /// The fixture graphs in memory, with the page and otherwise the default settings.
    pub async fn new() -> Self {
        Self::with(|server| server).await
    }

    pub async fn with(change: impl FnOnce(Server) -> Server) -> Self {
        Self::on(change(Server::new(Memory::new()).ui())).await
    }

    pub async fn on(server: Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = Client::new(format!("http://{}", listener.local_addr().unwrap()));
        let (stop, stopped) = oneshot::channel();
        let server = fixtures::add_graphs(server, Duration::from_secs(60));
        let ended = tokio::spawn(server.serve_until(listener, stopped));
        Self {
            client,
            stop,
            ended,
        }
    }

    pub async fn shut_down(self) {
        drop(self.stop);
        self.ended.await.unwrap().unwrap();
    }
}

/// Takes a request's key as the id of its user.
pub fn by_key(server: Server) -> Server {
    server.authenticate(async |request| {
        let key = request
            .headers
            .get("x-api-key")
            .and_then(|key| key.to_str().ok());
        key.map(User::new)
            .ok_or_else(|| Refusal::unauthorized("no key"))
    })
}

/// A path for a database, and the folder that goes away with it.
pub fn sqlite_file() -> (String, TempDir) {
    let folder = TempDir::new().unwrap();
    (
        folder.path().join("server.db").display().to_string(),
        folder,
    )
}

pub fn postgres_url() -> String {
    env::var("STATEGRAPH_POSTGRES_URL").expect("run this test under `.ci/with-servers`")
}
