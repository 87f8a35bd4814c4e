//! A client of the protocol.

use reqwest::{Method, RequestBuilder, Response, header::HeaderMap};
use serde_json::{Value, json};

use super::{PATIENCE, run, text, until};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

/// A server-sent event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub event: String,
    pub id: String,
    pub data: Value,
}

pub struct Stream {
    response: Response,
    unread: Vec<u8>,
}

impl Client {
    pub fn new(url: String) -> Self {
        // A connection that is kept would outlive a server that is killed.
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .pool_max_idle_per_host(0);
        Self {
            http: http.timeout(PATIENCE).build().unwrap(),
            url,
            headers: Vec::new(),
        }
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name, value.into()));
        client
    }

    /// For a server that [takes the key as the user](super::by_key).
    pub fn as_user(&self, user: &str) -> Self {
        self.with_header("x-api-key", user)
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let method = Method::from_bytes(method.as_bytes()).unwrap();
        let mut request = self.http.request(method, format!("{}{path}", self.url));
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        request
    }

    /// Returns once the headers have come. A null `body` is none.
    pub async fn begin(&self, method: &str, path: &str, body: &Value) -> Response {
        let mut request = self.request(method, path);
        if !body.is_null() {
            request = request.json(body);
        }
        request.send().await.unwrap()
    }

    pub async fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        let response = self.begin(method, path, &body).await;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        Reply {
            status,
            headers,
            body,
        }
    }

    pub async fn ok(&self, method: &str, path: &str, body: Value) -> Value {
        let reply = self.send(method, path, body).await;
        assert!(reply.status < 300, "{method} {path}: {reply:?}");
        reply.body
    }

    /// Returns the refusal's `detail`.
    pub async fn refused(&self, status: u16, method: &str, path: &str, body: Value) -> String {
        let reply = self.send(method, path, body).await;
        assert_eq!(reply.status, status, "{method} {path}: {}", reply.body);
        text(&reply.body["detail"]).into()
    }

    pub async fn get(&self, path: &str) -> Value {
        self.ok("GET", path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.ok("POST", path, body).await
    }

    pub async fn is_gone(&self, path: &str) -> bool {
        self.send("GET", path, Value::Null).await.status == 404
    }

    pub async fn stream(&self, method: &str, path: &str, body: Value) -> Stream {
        let response = self.begin(method, path, &body).await;
        assert_eq!(response.status(), 200, "{:?}", response.text().await);
        Stream {
            response,
            unread: Vec::new(),
        }
    }

    /// The path of a new thread.
    pub async fn thread(&self) -> String {
        let made = self.post("/threads", json!({})).await;
        format!("/threads/{}", text(&made["thread_id"]))
    }

    pub async fn wait(&self, thread: &str, body: Value) -> Value {
        self.post(&format!("{thread}/runs/wait"), body).await
    }

    /// The path of a new run in the background.
    pub async fn start(&self, thread: &str, body: Value) -> String {
        let made = self.post(&format!("{thread}/runs"), body).await;
        format!(
            "/threads/{}/runs/{}",
            text(&made["thread_id"]),
            text(&made["run_id"])
        )
    }

    pub async fn join(&self, run: &str) -> Value {
        self.get(&format!("{run}/join")).await
    }

    /// Starts a run of `worker` that hangs in its second node, and waits until it does.
    pub async fn start_stuck(&self, thread: &str) -> String {
        let input = json!({ "job": "stuck", "steps": 1, "delay_ms": 1_000_000 });
        let run = self.start(thread, run("worker", input)).await;
        until(async || self.state(thread).await["next"] == json!(["work"])).await;
        run
    }

    pub async fn state(&self, thread: &str) -> Value {
        self.get(&format!("{thread}/state")).await
    }

    pub async fn history(&self, thread: &str) -> Value {
        self.post(&format!("{thread}/history"), json!({ "limit": 1000 }))
            .await
    }

    /// That of a thread or a run.
    pub async fn status(&self, path: &str) -> Value {
        self.get(path).await["status"].take()
    }
}

impl Stream {
    /// The path of its run.
    pub fn run(&self) -> String {
        self.response.headers()["content-location"]
            .to_str()
            .unwrap()
            .into()
    }

    /// An error is a connection that broke off.
    pub async fn try_next(&mut self) -> reqwest::Result<Option<Frame>> {
        loop {
            while let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let block = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                if !block.starts_with(':') {
                    return Ok(Some(Frame::parse(&block)));
                }
            }
            match self.response.chunk().await? {
                Some(chunk) => self.unread.extend(chunk),
                None => return Ok(None),
            }
        }
    }

    /// The frames up to the first that is wanted, and that one.
    pub async fn through(&mut self, is_wanted: impl Fn(&Frame) -> bool) -> Vec<Frame> {
        let mut frames = Vec::new();
        while !frames.last().is_some_and(&is_wanted) {
            let next = self.try_next().await.unwrap();
            frames.push(next.unwrap_or_else(|| panic!("it ended after {frames:?}")));
        }
        frames
    }

    pub async fn rest(mut self) -> Vec<Frame> {
        let mut frames = Vec::new();
        while let Some(frame) = self.try_next().await.unwrap() {
            frames.push(frame);
        }
        frames
    }
}

impl Frame {
    fn parse(block: &str) -> Self {
        let mut frame = Self::default();
        for line in block.trim_end().lines() {
            match line.split_once(": ") {
                Some(("event", event)) => frame.event = event.into(),
                Some(("id", id)) => frame.id = id.into(),
                Some(("data", data)) => frame.data = serde_json::from_str(data).unwrap(),
                _ => panic!("{line:?} is no field of an event"),
            }
        }
        frame
    }

    /// The data of the frames with this name.
    pub fn data_of(frames: &[Self], event: &str) -> Value {
        let named = frames.iter().filter(|frame| frame.event == event);
        named.map(|frame| frame.data.clone()).collect()
    }
}
