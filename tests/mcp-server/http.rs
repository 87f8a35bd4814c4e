//! Streamable HTTP with sessions, one request to a connection.
//!
//! `/mcp` answers with JSON and `/events` with an event stream. `/private` wants the token
//! `open-sesame`, and `/moved?URL` redirects. The tool `forget` ends the session, and `expire`
//! makes its argument `next` the token. `/modern` speaks the protocol without sessions.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering},
    },
    thread,
};

use serde_json::Value;

use crate::{modern, protocol};

static SESSION: AtomicU32 = AtomicU32::new(0);
static NEXT_TOKEN: Mutex<Option<String>> = Mutex::new(None);

pub fn start() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|stream| _ = thread::spawn(move || serve(&stream)))
    });
    Ok(())
}

fn serve(mut stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let Some((start, headers)) = head.split_first() else {
        return Ok(());
    };
    let headers: HashMap<_, _> = headers
        .iter()
        .filter_map(|line| line.split_once(": "))
        .collect();
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .and_then(|length| length.parse().ok())
            .unwrap_or(0)
    ];
    reader.read_exact(&mut body)?;
    let (status, header, body) = match start.split(' ').collect::<Vec<_>>()[..] {
        ["POST", path, _] => respond(path, &headers, &serde_json::from_slice(&body)?),
        _ => (405, "allow: POST".into(), String::new()),
    };
    let session = SESSION.load(Ordering::SeqCst);
    let length = body.len();
    let head = format!(
        "{header}\r\nmcp-session-id: {session}\r\ncontent-length: {length}\r\nconnection: close"
    );
    stream.write_all(format!("HTTP/1.1 {status} Status\r\n{head}\r\n\r\n{body}").as_bytes())
}

fn respond(path: &str, headers: &HashMap<&str, &str>, message: &Value) -> (u16, String, String) {
    let plain = |status, text: &str| {
        (
            status,
            "content-type: text/plain".to_owned(),
            text.to_owned(),
        )
    };
    let token = headers.get("authorization").copied().unwrap_or_default();
    if let Some(location) = path.strip_prefix("/moved?") {
        return (307, format!("location: {location}"), String::new());
    }
    let next_token = NEXT_TOKEN.lock().unwrap().clone();
    let wanted = next_token.as_deref().unwrap_or("open-sesame");
    match path {
        "/modern" if message["params"]["name"] == "hang_up" => {
            return (200, "content-type: text/event-stream".into(), String::new());
        }
        "/modern" => {
            let (status, answer) = modern::answer(headers, message);
            return (
                status,
                "content-type: application/json".into(),
                answer.to_string(),
            );
        }
        "/mcp" | "/events" => {}
        "/private" if token == format!("Bearer {wanted}") => {}
        "/private" if token.is_empty() || wanted == "a challenge" => {
            return (401, "www-authenticate: Bearer".into(), String::new());
        }
        "/private" => return plain(401, &format!("{token} is wrong")),
        _ => return plain(404, &format!("nothing at {path}")),
    }
    match headers.get("mcp-session-id").map(|session| session.parse()) {
        None if message["method"] == "initialize" => {}
        None => return plain(400, "no session"),
        Some(session) if session != Ok(SESSION.load(Ordering::SeqCst)) => {
            return plain(404, "the session has ended");
        }
        Some(_) => {}
    }
    if message["params"]["name"] == "forget" {
        SESSION.fetch_add(1, Ordering::SeqCst);
    }
    if message["params"]["name"] == "expire" {
        let next = message["params"]["arguments"]["next"].as_str();
        *NEXT_TOKEN.lock().unwrap() = next.map(str::to_owned);
    }
    match protocol::answer(message) {
        None => plain(202, ""),
        Some(answer) if path == "/events" => (
            200,
            "content-type: text/event-stream".into(),
            format!(": ready\n\nevent: message\ndata: {answer}\n\n"),
        ),
        Some(answer) => (
            200,
            "content-type: application/json".into(),
            answer.to_string(),
        ),
    }
}
