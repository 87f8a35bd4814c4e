//! A server on loopback that refuses what a provider refuses, and otherwise plays what a test has
//! queued or computes.

use std::{
    collections::{HashMap, VecDeque},
    io,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use stategraph::model::{Anthropic, AnthropicBuilder, ChatModel, OpenAi, OpenAiBuilder};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet},
};

use super::{recording::record, rules};

pub const KEY: &str = "sk-test-0123456789";

#[derive(Clone, Copy, Debug)]
pub enum Wire {
    OpenAi,
    Anthropic,
}

pub const WIRES: [Wire; 2] = [Wire::OpenAi, Wire::Anthropic];

/// The client for a wire, after the builder calls that both have.
macro_rules! client {
    ($server:expr, $wire:expr $(, $method:ident($($argument:expr),*))*) => {{
        use $crate::models::server::Wire;
        let client: std::sync::Arc<dyn stategraph::model::ChatModel> = match $wire {
            Wire::OpenAi => std::sync::Arc::new($server.openai()$(.$method($($argument),*))*.build().unwrap()),
            Wire::Anthropic => std::sync::Arc::new($server.anthropic()$(.$method($($argument),*))*.build().unwrap()),
        };
        client
    }};
}
pub(super) use client;

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    /// The HTTP body ends properly.
    Clean,
    /// The connection closes inside the body.
    Dropped,
    /// Nothing more is sent.
    Silent,
}

/// One response. Each piece is an HTTP chunk, and so reaches the client's parser on its own.
#[derive(Clone)]
pub struct Play {
    status: u16,
    headers: Vec<(&'static str, String)>,
    pieces: Vec<Vec<u8>>,
    ending: Ending,
}

impl Play {
    pub fn pieces<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let headers = vec![("content-type", "text/event-stream; charset=utf-8".into())];
        Self {
            status: 200,
            headers,
            pieces: pieces.into_iter().map(Vec::from).collect(),
            ending: Ending::Clean,
        }
    }

    pub fn stream(text: impl AsRef<str>) -> Self {
        Self::pieces([text.as_ref().as_bytes()])
    }

    pub fn body(status: u16, body: impl ToString) -> Self {
        Self {
            status,
            headers: vec![("content-type", "application/json".into())],
            ..Self::stream(body.to_string())
        }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    /// The JSON of each event of a stream.
    fn events(&self) -> Vec<Value> {
        let bytes = self.pieces.concat();
        let text = String::from_utf8_lossy(&bytes);
        let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
        data.filter_map(|data| serde_json::from_str(data).ok())
            .collect()
    }

    /// The items in a reply of the Responses protocol.
    fn output(&self) -> Vec<Value> {
        if let Ok(response) = serde_json::from_slice::<Value>(&self.pieces.concat()) {
            return rules::list(&response["output"]).to_vec();
        }
        let events = self.events().into_iter();
        let done = events.filter(|event| event["type"] == "response.output_item.done");
        done.map(|event| event["item"].clone()).collect()
    }

    fn bytes(&self) -> Vec<u8> {
        let headers: String = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let head = format!(
            "HTTP/1.1 {} -\r\nconnection: close\r\ntransfer-encoding: chunked\r\n{headers}\r\n",
            self.status
        );
        let mut bytes = head.into_bytes();
        for piece in self.pieces.iter().filter(|piece| !piece.is_empty()) {
            bytes.extend([format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat());
        }
        if matches!(self.ending, Ending::Clean) {
            bytes.extend(b"0\r\n\r\n");
        }
        bytes
    }
}

#[derive(Clone)]
pub struct Request {
    pub target: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    /// The body as it was sent, with its keys in their order.
    pub text: String,
    /// Whether the server refused it.
    pub is_refused: bool,
}

impl Request {
    /// The target without its query.
    pub fn route(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// Empty if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

type Compute = dyn Fn(&Request) -> Play + Send + Sync;

#[derive(Default)]
struct Log {
    plays: VecDeque<Play>,
    compute: Option<Box<Compute>>,
    requests: Vec<Request>,
    /// The items of each response in the Responses protocol, which must come back as they were.
    outputs: Vec<Vec<Value>>,
}

impl Log {
    fn answer(&mut self, mut request: Request) -> Play {
        let refusal = refusal(&request, &self.outputs);
        request.is_refused = refusal.is_some();
        let play = refusal.unwrap_or_else(|| self.accept(&request));
        self.requests.push(request);
        play
    }

    fn accept(&mut self, request: &Request) -> Play {
        // A queued reply is often broken on purpose, so only computed ones are recorded.
        let mut events = Vec::new();
        let play = match (self.plays.pop_front(), &self.compute) {
            (Some(queued), _) => queued,
            (None, Some(compute)) => {
                let computed = compute(request);
                events = computed.events();
                computed
            }
            (None, None) => Play::body(418, "the test queued no more responses"),
        };
        let betas = request.header("anthropic-beta");
        record(request.route(), betas, &request.body, &events);
        if request.route() == "/v1/responses" {
            self.outputs.push(play.output());
        }
        play
    }
}

pub struct Server {
    pub url: String,
    log: Arc<Mutex<Log>>,
    listening: JoinHandle<()>,
}

impl Server {
    pub async fn playing(plays: impl IntoIterator<Item = Play>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let log = Arc::new(Mutex::new(Log {
            plays: plays.into_iter().collect(),
            ..Log::default()
        }));
        let shared = Arc::clone(&log);
        let listening = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(serve(socket, Arc::clone(&shared)));
            }
        });
        Self {
            url,
            log,
            listening,
        }
    }

    /// A server that works out its reply whenever none is queued.
    pub async fn computing(compute: impl Fn(&Request) -> Play + Send + Sync + 'static) -> Self {
        let server = Self::playing([]).await;
        server.log.lock().unwrap().compute = Some(Box::new(compute));
        server
    }

    pub fn queue(&self, play: Play) {
        self.log.lock().unwrap().plays.push_back(play);
    }

    pub fn openai(&self) -> OpenAiBuilder {
        OpenAi::builder()
            .base_url(format!("{}/v1", self.url))
            .api_key(KEY)
            .model("test")
            .max_retries(0)
    }

    pub fn anthropic(&self) -> AnthropicBuilder {
        Anthropic::builder()
            .base_url(&self.url)
            .api_key(KEY)
            .model("test")
            .max_retries(0)
    }

    pub fn model(&self, wire: Wire) -> Arc<dyn ChatModel> {
        client!(self, wire)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().requests.clone()
    }

    pub fn last_body(&self) -> Value {
        self.log
            .lock()
            .unwrap()
            .requests
            .last()
            .unwrap()
            .body
            .clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

async fn serve(socket: TcpStream, log: Arc<Mutex<Log>>) -> io::Result<()> {
    let mut socket = BufReader::new(socket);
    let request = read_request(&mut socket).await?;
    let play = log.lock().unwrap().answer(request);
    socket.write_all(&play.bytes()).await?;
    if matches!(play.ending, Ending::Silent) {
        socket.read_to_end(&mut Vec::new()).await?;
    }
    socket.shutdown().await
}

async fn read_request(socket: &mut BufReader<TcpStream>) -> io::Result<Request> {
    let mut head = String::new();
    while socket.read_line(&mut head).await? > 2 {}
    let target = head
        .strip_prefix("POST ")
        .and_then(|rest| rest.split(' ').next())
        .unwrap_or_default()
        .to_owned();
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = headers
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    socket.read_exact(&mut body).await?;
    Ok(Request {
        target,
        headers,
        body: serde_json::from_slice(&body)?,
        text: String::from_utf8(body).map_err(io::Error::other)?,
        is_refused: false,
    })
}

fn refusal(request: &Request, outputs: &[Vec<Value>]) -> Option<Play> {
    let body = &request.body;
    let bearer = request.header("authorization").strip_prefix("Bearer ");
    let verdict = match request.route() {
        _ if request.header("content-type") != "application/json" => {
            return Some(Play::body(415, "not JSON"));
        }
        "/v1/chat/completions" => rules::chat_completions(body),
        "/v1/responses" => rules::responses(body, outputs),
        "/v1/embeddings" => rules::embeddings(body),
        "/v1/messages" if request.header("anthropic-version") != "2023-06-01" => {
            Err("anthropic-version: header is required".into())
        }
        "/v1/messages" => rules::messages(body, request.header("anthropic-beta")),
        _ => return Some(Play::body(404, "no such route")),
    };
    let key = match bearer {
        None if request.route() == "/v1/messages" => request.header("x-api-key"),
        bearer => bearer.unwrap_or_default(),
    };
    if key != KEY {
        let message = format!("Incorrect API key provided: {key}");
        return Some(error(request, 401, "authentication_error", &message));
    }
    let message = verdict.err()?;
    Some(error(request, 400, "invalid_request_error", &message))
}

/// An error in the shape that the provider gives it.
fn error(request: &Request, status: u16, kind: &str, message: &str) -> Play {
    let body = if request.route() == "/v1/messages" {
        json!({ "type": "error", "error": { "type": kind, "message": message } })
    } else if rules::is_gemini(&request.body) {
        json!([{ "error": { "code": status, "message": message, "status": "INVALID_ARGUMENT" } }])
    } else {
        let is_about_ciphertext = message.starts_with("The encrypted content");
        let code = is_about_ciphertext.then_some("invalid_encrypted_content");
        json!({ "error": { "type": kind, "message": message, "param": null, "code": code } })
    };
    Play::body(status, body)
}
