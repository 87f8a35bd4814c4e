//! Each example that has a model, on each provider's protocol. The strict server holds it to that
//! provider's rules and replies by the example's own script, so the example must print what it does
//! on the scripted model.

use std::{
    hash::{BuildHasher, RandomState},
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command},
};

use serde_json::{Value, json};
use stategraph::model::ModelReply;
use stategraph_examples::{model::Scene, support};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{
    binaries,
    models::{
        scripted::{MODELS, serving},
        server::{KEY, Server},
    },
    process::{command, finish, run},
};

const REACT: &str = env!("CARGO_BIN_EXE_react");

type Script = fn(&Scene<'_>) -> ModelReply;

/// A strict server, and a folder for the processes that use it.
struct Stage {
    server: Server,
    folder: TempDir,
    _runtime: Runtime,
}

impl Stage {
    fn new(script: Script) -> Self {
        let runtime = Runtime::new().unwrap();
        let server = runtime.block_on(serving(move |asked| {
            script(&Scene {
                system: &asked.system,
                messages: &asked.messages,
                last: &asked.last(),
            })
        }));
        Self {
            server,
            folder: tempfile::tempdir().unwrap(),
            _runtime: runtime,
        }
    }

    /// A process that finds every provider at the server.
    fn command(&self, binary: &str) -> Command {
        let mut command = command(binary, self.folder.path());
        command
            .env("OPENAI_BASE_URL", format!("{}/v1", self.server.url))
            .env("OPENAI_API_KEY", KEY)
            .env("ANTHROPIC_BASE_URL", &self.server.url)
            .env("ANTHROPIC_API_KEY", KEY)
            .env_remove("ANTHROPIC_AUTH_TOKEN");
        command
    }

    /// What a process prints. With an empty `model` it runs on its script.
    fn run(&self, model: &str, binary: &str, args: &[&str]) -> String {
        let mut command = self.command(binary);
        let ended = finish(command.env("MODEL", model).args(args).spawn().unwrap());
        assert!(ended.ok, "{model}: {}", ended.err);
        ended.out
    }

    /// Checks that there were requests, and that all went to this model by its protocol.
    fn assert_served(&self, model: &str) {
        let (route, name) = match model.split_once(':').unwrap() {
            ("openai", name) => ("/v1/responses", name),
            ("anthropic", name) => ("/v1/messages", name),
            (_, name) => ("/v1/chat/completions", name),
        };
        let requests = self.server.requests();
        assert!(!requests.is_empty(), "{model}");
        for request in requests {
            assert_eq!(request.route(), route);
            assert_eq!(request.body["model"], name);
        }
    }
}

/// `session` runs processes on a model, and returns what they print.
fn same_on_every_model(script: Script, session: impl Fn(&Stage, &str) -> String) -> String {
    let expected = session(&Stage::new(script), "");
    for model in MODELS {
        let stage = Stage::new(script);
        assert_eq!(session(&stage, model), expected, "{model}");
        stage.assert_served(model);
    }
    expected
}

fn prints_the_same(binary: &str, script: Script) {
    same_on_every_model(script, |stage, model| stage.run(model, binary, &[]));
}

#[test]
fn react() {
    prints_the_same(REACT, binaries::react::script);
}

#[test]
fn plan_and_execute() {
    let binary = env!("CARGO_BIN_EXE_plan_and_execute");
    prints_the_same(binary, binaries::plan_and_execute::script);
}

#[test]
fn reflection() {
    prints_the_same(
        env!("CARGO_BIN_EXE_reflection"),
        binaries::reflection::script,
    );
}

#[test]
fn handoff() {
    prints_the_same(env!("CARGO_BIN_EXE_handoff"), binaries::handoff::script);
}

#[test]
fn agent_memory() {
    prints_the_same(
        env!("CARGO_BIN_EXE_agent_memory"),
        binaries::agent_memory::script,
    );
}

/// A note changes the prompt in mid-turn, each decision is a process of its own, and the chat grows
/// until it is summarized.
#[test]
fn support() {
    let printed = same_on_every_model(support::script::reply, |stage, model| {
        let run = |args: &[&str]| stage.run(model, env!("CARGO_BIN_EXE_support"), args);
        let say = |text| run(&["say", "ada", "a", text]);
        let question = || run(&["pending"]).split(' ').nth(1).unwrap().to_owned();
        [
            say("Remember that I prefer email"),
            say("Please refund my kettle"),
            run(&["approve", "ada/a", &question()]),
            say("Please refund my lamp"),
            run(&["reject", "ada/a", &question(), "It was used."]),
            say("Please refund my lamp"),
            say("Never mind"),
            run(&["show", "ada/a"]),
        ]
        .concat()
    });
    for words in [
        "3900 cents were paid",
        "Sorry.",
        "is withdrawn",
        "[summary]",
    ] {
        assert!(printed.contains(words), "{printed}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres() {
    let printed = same_on_every_model(binaries::postgres::script, |stage, model| {
        let thread = format!("t{:x}", RandomState::new().hash_one(model));
        let say = |text| {
            let args = ["--thread", &thread, "--user", "ada", text];
            stage.run(model, env!("CARGO_BIN_EXE_postgres"), &args)
        };
        let printed = say("Who am I?") + &say("Hello");
        printed.replace(&thread, "t")
    });
    assert_eq!(
        printed,
        "You are ada.\n(4 messages on t)\nHello.\n(6 messages on t)\n"
    );
}

/// The `web_chat` process, which ends with this.
struct Site {
    process: Child,
    address: String,
}

impl Site {
    fn start(stage: &Stage, model: &str) -> Self {
        let mut command = stage.command(env!("CARGO_BIN_EXE_web_chat"));
        command.env("MODEL", model).args(["--port", "0"]);
        let mut site = Self {
            process: command.spawn().unwrap(),
            address: String::new(),
        };
        let printed = BufReader::new(site.process.stdout.take().unwrap());
        let line = printed.lines().next().unwrap().unwrap();
        site.address = line.strip_prefix("Open http://").unwrap().to_owned();
        site
    }

    /// The body of the response. In HTTP/1.0 it comes whole, without chunks.
    fn send(&self, method_and_path: &str, body: &Value) -> String {
        let body = body.to_string();
        let head = format!(
            "{method_and_path} HTTP/1.0\r\nhost: {}\r\ncontent-type: application/json\r\n\
             content-length: {}",
            self.address,
            body.len()
        );
        let mut socket = TcpStream::connect(&self.address).unwrap();
        let request = format!("{head}\r\n\r\n{body}");
        socket.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        response.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    fn thread(&self) -> Value {
        serde_json::from_str(&self.send("GET /threads/a", &Value::Null)).unwrap()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn web_chat() {
    for model in MODELS {
        let stage = Stage::new(support::script::reply);
        let site = Site::start(&stage, model);
        let wish = json!({ "text": "Please refund my kettle" });
        let events = site.send("POST /threads/a/say", &wish);
        assert!(events.contains("\"ended\""), "{model}: {events}");

        let question = &site.thread()["questions"][0]["id"];
        let answer = json!({ "id": question, "value": { "type": "approve" } });
        let events = site.send("POST /threads/a/answer", &answer);
        assert!(
            events.contains("\"Done: \"") && events.contains("\"ended\""),
            "{model}: {events}"
        );
        let messages = site.thread()["messages"].to_string();
        assert!(messages.contains("Done: 3900 cents"), "{model}: {messages}");
        stage.assert_served(model);
    }
}

#[test]
fn each_providers_own_variable_names_a_model_too() {
    for (variable, provider) in [
        ("OPENAI_MODEL", "openai-chat"),
        ("ANTHROPIC_MODEL", "anthropic"),
    ] {
        let stage = Stage::new(binaries::react::script);
        let ended = finish(stage.command(REACT).env(variable, "local").spawn().unwrap());
        assert!(ended.err.contains("using the model local"), "{}", ended.err);
        assert_eq!(
            ended.printed(),
            run(REACT, stage.folder.path(), &[], b"").printed()
        );
        stage.assert_served(&format!("{provider}:local"));
    }
}
