//! One test's app, its processes, and what Temporal has of it.

use std::{
    env, fs,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use fleet::{Desk, Office, OfficeApp, Order, connect, database, office};
use stategraph::{Error, Outcome, QueuedRun};
use stategraph_temporal::{
    Temporal,
    client::{
        Client, ClientOptions, ConnectionOptions, Url, grpc::WorkflowService, tonic::IntoRequest,
    },
};
use tempfile::TempDir;
use temporalio_common::protos::temporal::api::{
    common::v1::WorkflowExecution,
    enums::v1::EventType,
    history::v1::{HistoryEvent, history_event::Attributes},
    workflowservice::v1::GetWorkflowExecutionHistoryRequest,
};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::{sleep, timeout},
};

/// Only so that a test which hangs says where.
const LIMIT: Duration = Duration::from_secs(120);
pub const HOUR: Duration = Duration::from_hours(1);

#[track_caller]
pub fn until(mut holds: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    in_time(async move {
        while !holds().await {
            sleep(Duration::from_millis(25)).await;
        }
    })
}

#[track_caller]
pub fn in_time<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    let place = std::panic::Location::caller();
    async move {
        let result = timeout(LIMIT, work).await;
        result.unwrap_or_else(|_| panic!("{place} never ended"))
    }
}

#[track_caller]
pub fn outcome(run: &QueuedRun<Office>) -> impl Future<Output = Result<Outcome<Office>, Error>> {
    in_time(run.wait())
}

#[track_caller]
pub fn done(run: &QueuedRun<Office>) -> impl Future<Output = Desk> {
    in_time(async { run.wait().await.unwrap().done().unwrap().into_owned() })
}

pub struct Rig {
    /// Of the app, of its task's queue, and of the thread that most tests use.
    pub name: String,
    pub app: OfficeApp,
    pub temporal: Temporal,
    url: String,
    folder: TempDir,
    /// What all its processes have printed.
    lines: Arc<Mutex<Vec<String>>>,
}

impl Rig {
    pub async fn new() -> Self {
        let url = env::var("STATEGRAPH_TEMPORAL_URL").expect("run this through .ci/temporal");
        Self::on(&url, false).await
    }

    pub async fn on(url: &str, is_encrypted: bool) -> Self {
        let name = uuid::Uuid::new_v4().simple().to_string();
        let temporal = connect(url).await;
        let app = office(&name, database(is_encrypted).await, &temporal);
        Self {
            app: app.with_dispatcher(temporal.clone()),
            name,
            temporal,
            url: url.to_owned(),
            folder: TempDir::new().unwrap(),
            lines: Arc::default(),
        }
    }

    /// Starts `fleet` with these words.
    pub fn start(&self, words: &str) -> Process {
        let mut child = Command::new(env!("CARGO_BIN_EXE_fleet"))
            .args(words.split(' '))
            .env("FLEET", &self.name)
            .env("STATEGRAPH_TEMPORAL_URL", &self.url)
            .current_dir(&self.folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let own = Arc::<Mutex<Vec<String>>>::default();
        let lists = [own.clone(), self.lines.clone()];
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        tokio::spawn(async move {
            while let Ok(Some(line)) = output.next_line().await {
                for list in &lists {
                    list.lock().unwrap().push(line.clone());
                }
            }
        });
        // The harness shows this if the test fails.
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
        tokio::spawn(async move {
            while let Ok(Some(line)) = log.next_line().await {
                eprintln!("{line}");
            }
        });
        Process { child, lines: own }
    }

    /// The printed lines that begin with this word.
    pub fn printed(&self, word: &str) -> Vec<String> {
        beginning_with(&self.lines, word)
    }

    #[track_caller]
    pub fn until_printed(&self, word: &str, times: usize) -> impl Future<Output = ()> {
        until(async move || self.printed(word).len() >= times)
    }

    pub fn open_gate(&self) {
        fs::write(self.folder.path().join("gate"), "").unwrap();
    }

    pub fn thread(&self) -> stategraph::Thread<Office, stategraph::HasContext<Temporal>> {
        self.app.thread(&self.name)
    }

    pub async fn post(&self, input: &str, order: Order) -> QueuedRun<Office> {
        self.post_to(&self.name, input, order).await
    }

    pub async fn post_to(&self, thread: &str, input: &str, order: Order) -> QueuedRun<Office> {
        let update = Desk::update().inputs(input).order(order);
        self.app
            .thread(thread)
            .invoke(update)
            .enqueue()
            .await
            .unwrap()
    }

    pub async fn state(&self) -> Desk {
        self.thread().state().await.unwrap().values().clone()
    }

    /// The latest history of the thread's mailbox.
    pub async fn history(&self) -> Vec<HistoryEvent> {
        let mailbox = format!("stategraph-thread/{0}/{0}", self.name);
        self.history_of(&mailbox, "").await
    }

    pub async fn history_of(&self, workflow: &str, run: &str) -> Vec<HistoryEvent> {
        let connection = ConnectionOptions::new(Url::parse(&self.url).unwrap()).build();
        let client = Client::connect(connection, ClientOptions::new("default").build());
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: "default".into(),
            execution: Some(WorkflowExecution {
                workflow_id: workflow.into(),
                run_id: run.into(),
            }),
            ..Default::default()
        };
        let mut client = client.await.unwrap();
        let response = client.get_workflow_execution_history(request.into_request());
        response.await.unwrap().into_inner().history.unwrap().events
    }

    pub async fn history_has(&self, kind: EventType) -> bool {
        let history = self.history().await;
        history.iter().any(|event| event.event_type() == kind)
    }

    /// The id of the history that the mailbox has continued from.
    pub async fn continued_from(&self) -> Option<String> {
        match self.history().await.swap_remove(0).attributes? {
            Attributes::WorkflowExecutionStartedEventAttributes(start) => {
                Some(start.continued_execution_run_id).filter(|id| !id.is_empty())
            }
            _ => None,
        }
    }

    #[track_caller]
    pub fn until_mailbox_closes(&self) -> impl Future<Output = ()> {
        until(async || {
            self.history_has(EventType::WorkflowExecutionCompleted)
                .await
        })
    }
}

fn beginning_with(lines: &Mutex<Vec<String>>, word: &str) -> Vec<String> {
    let mut lines = lines.lock().unwrap().clone();
    lines.retain(|line| line.split(' ').next() == Some(word));
    lines
}

/// It is killed when this is dropped.
pub struct Process {
    child: Child,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Process {
    pub fn printed(&self, word: &str) -> Vec<String> {
        beginning_with(&self.lines, word)
    }

    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    pub async fn signal(&self, name: &str) {
        let pid = self.child.id().unwrap().to_string();
        let kill = Command::new("kill").args(["-s", name, &pid]).status();
        assert!(kill.await.unwrap().success());
    }

    pub async fn exit(mut self) -> ExitStatus {
        in_time(self.child.wait()).await.unwrap()
    }
}

/// A Temporal of one test's own, which it may kill.
pub struct OwnTemporal {
    pub url: String,
    folder: TempDir,
    server: Option<Child>,
}

impl OwnTemporal {
    pub async fn new() -> Self {
        let mut own = Self {
            url: String::new(),
            folder: TempDir::new().unwrap(),
            server: None,
        };
        assert!(own.script("prepare").status().await.unwrap().success());
        let variables = fs::read_to_string(own.folder.path().join("variables")).unwrap();
        own.url = variables.trim().split_once('=').unwrap().1.to_owned();
        own.start().await;
        own
    }

    fn script(&self, action: &str) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/server"));
        command.args([action, "temporal"]).arg(self.folder.path());
        command.kill_on_drop(true);
        command
    }

    pub async fn start(&mut self) {
        let server = self.script("run").spawn().unwrap();
        let pid = server.id().unwrap().to_string();
        assert!(
            self.script("await")
                .arg(pid)
                .status()
                .await
                .unwrap()
                .success()
        );
        self.server = Some(server);
    }

    pub async fn kill(&mut self) {
        self.server.take().unwrap().kill().await.unwrap();
    }

    fn data_files(&self) -> [std::path::PathBuf; 3] {
        ["temporal.db", "temporal.db-wal", "temporal.db-shm"]
            .map(|name| self.folder.path().join(name))
    }

    pub fn lose_data(&self) {
        for file in self.data_files() {
            fs::remove_file(file).unwrap();
        }
    }

    pub fn has_stored(&self, text: &str) -> bool {
        self.data_files().iter().any(|file| {
            let bytes = fs::read(file).unwrap();
            String::from_utf8_lossy(&bytes).contains(text)
        })
    }
}
