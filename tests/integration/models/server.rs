//! A server on loopback that refuses what a provider refuses, and otherwise plays what a test has
//! queued.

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

use super::rules;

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
}

#[derive(Default)]
struct Log {
    plays: VecDeque<Play>,
    requests: Vec<Request>,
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
            requests: Vec::new(),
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
    let play = {
        let mut log = log.lock().unwrap();
        let play = refusal(&request).or_else(|| log.plays.pop_front());
        log.requests.push(request);
        play.unwrap_or_else(|| Play::body(418, "the test queued no more responses"))
    };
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
    })
}

fn refusal(request: &Request) -> Option<Play> {
    let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
    let bearer = header("authorization")
        .strip_prefix("Bearer ")
        .unwrap_or_default();
    let (key, verdict) = match request.target.split('?').next().unwrap_or_default() {
        _ if header("content-type") != "application/json" => {
            return Some(Play::body(415, "not JSON"));
        }
        "/v1/chat/completions" => (bearer, rules::openai(&request.body)),
        "/v1/responses" => (bearer, rules::responses(&request.body)),
        "/v1/embeddings" => (bearer, rules::embeddings(&request.body)),
        "/v1/messages" if header("anthropic-version") != "2023-06-01" => {
            (KEY, Err("anthropic-version".into()))
        }
        "/v1/messages" if !bearer.is_empty() => (bearer, rules::anthropic(&request.body)),
        "/v1/messages" => (header("x-api-key"), rules::anthropic(&request.body)),
        _ => return Some(Play::body(404, "no such route")),
    };
    let error = |status, kind, message| {
        Play::body(
            status,
            json!({ "error": { "type": kind, "message": message } }),
        )
    };
    if key != KEY {
        return Some(error(
            401,
            "authentication_error",
            format!("Incorrect API key provided: {key}"),
        ));
    }
    verdict
        .err()
        .map(|rule| error(400, "invalid_request_error", rule))
}
