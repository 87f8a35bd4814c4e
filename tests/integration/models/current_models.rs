//! Agents with default settings on today's models, whose rules the strict server holds them to.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use stategraph::{
    agent::{
        AgentBuilder, ModelFallback, Trim,
        schemars::{self, JsonSchema},
    },
    model::{ModelReply, OpenAiResponses, ToolChoice, ToolSpec},
    prelude::*,
};

use super::{
    frames::responses,
    rules::unbound_blocks,
    scripted::{self, Asked, MODELS, serving},
    server::{KEY, Play, Server},
};

/// [`MODELS`], and one of each other kind that has rules of its own.
fn all_models() -> impl Iterator<Item = &'static str> {
    MODELS.into_iter().chain([
        "openai:gpt-4.1",
        "anthropic:claude-haiku-4-5-20251001",
        "anthropic:claude-opus-4-6",
        "anthropic:claude-opus-5",
        "anthropic:claude-mythos-5-1",
        "anthropic:claude-haiku-5-5",
    ])
}

fn client(server: &Server, model: &str) -> Arc<dyn ChatModel> {
    match model.split_once(':').unwrap() {
        ("anthropic", name) => Arc::new(server.anthropic().model(name).build().unwrap()),
        ("openai", name) => {
            let builder = OpenAiResponses::builder().base_url(format!("{}/v1", server.url));
            let builder = builder.api_key(KEY).model(name).max_retries(0);
            Arc::new(builder.build().unwrap())
        }
        (_, name) if name.starts_with("gpt") => {
            Arc::new(server.openai().model(name).build().unwrap())
        }
        // In use, its host would tell it from OpenAI.
        (_, name) => Arc::new(server.openai().model(name).vendor(name).build().unwrap()),
    }
}

/// Mails someone.
#[tool]
fn mail(to: String) -> String {
    format!("mailed {to}")
}

/// Tells the time.
#[tool]
fn clock() -> &'static str {
    "noon"
}

/// Told `Mail a+b, c`, it mails a and b in one round and c in the next.
fn clerk(asked: &Asked) -> ModelReply {
    if asked.tools.is_empty() {
        return "GIST".into();
    }
    let messages = &asked.messages;
    let start = messages
        .iter()
        .rposition(|message| message.text().starts_with("Mail "))
        .expect("the user's wish reaches the model");
    let wish = messages[start].text().replace("Mail ", "");
    let mut rounds = wish.split(", ");
    let result = messages[start..]
        .iter()
        .rfind(|message| message.role() == Role::Tool);
    if let Some(result) = result {
        let mailed = result.text().replace("mailed ", "");
        rounds.find(|round| round.ends_with(&mailed)).unwrap();
    }
    let Some(round) = rounds.next() else {
        return format!("Mailed {wish}").into();
    };
    let calls = round
        .split('+')
        .map(|to| ToolCall::new(format!("call_{to}"), "mail", json!({ "to": to })).into());
    let reply = Message::assistant(format!("Now {round}."));
    reply.with_blocks(calls).into()
}

fn agent(server: &Server, model: &str) -> AgentBuilder<MessagesState, ()> {
    create_agent(client(server, model))
        .system_prompt("Be brief.")
        .tools(tools![mail])
}

/// Three turns of one thread, with `between` ahead of each question. Each must be answered.
async fn chat(model: &str, agent: AgentBuilder<MessagesState, ()>, between: &[Message]) {
    let app = agent.build().unwrap().with_checkpointer(Memory::new());
    for wish in ["a+b, c", "d", "e, f+g, h"] {
        let input = MessagesState::update()
            .messages(between.to_vec())
            .messages(Message::user(format!("Mail {wish}")));
        let outcome = app.thread("t").invoke(input).await;
        let chat = outcome.unwrap_or_else(|error| panic!("{model}: {error}"));
        let answer = format!("Mailed {wish}");
        assert_eq!(chat.done().unwrap().last_text(), answer, "{model}");
    }
}

fn down() -> Play {
    Play::body(503, json!({ "error": { "message": "Down" } }))
}

fn last_asked(server: &Server) -> Asked {
    Asked::of(server.requests().last().unwrap())
}

fn results(messages: &[Message]) -> Vec<String> {
    let results = messages
        .iter()
        .filter(|message| message.role() == Role::Tool);
    results.map(|result| result.text().into_owned()).collect()
}

#[tokio::test]
async fn a_chat_that_only_grows_is_never_refused_and_keeps_all_its_reasoning() {
    for model in all_models() {
        let server = serving(clerk).await;
        chat(model, agent(&server, model), &[]).await;

        let requests = server.requests();
        assert_eq!(requests.len(), 9, "{model}");
        let last = &requests[8];
        assert_eq!(unbound_blocks(&last.body), [], "{model}");
        let (mark, expected) = match model {
            "openai:gpt-6.2-sol" => ("+sealed==", 8),
            "openai-chat:gemini-3.6-flash" => ("\"c2ln\"", 6),
            _ if model.contains("claude") && !model.contains("-4-") => ("\"signed/", 8),
            _ => continue,
        };
        assert_eq!(last.text.matches(mark).count(), expected, "{model}");
    }
}

#[tokio::test]
async fn a_chat_goes_on_after_summaries() {
    for model in all_models() {
        for keeps_transcript in [false, true] {
            let server = serving(clerk).await;
            let mut summary = Summarization::new(client(&server, model), Size::Messages(7))
                .keep(Size::Messages(3));
            if keeps_transcript {
                summary = summary.keep_transcript();
            }
            chat(model, agent(&server, model).middleware(summary), &[]).await;
            let asked = last_asked(&server);
            assert!(
                asked.messages[0].text().contains("GIST"),
                "{model}: {asked:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_chat_goes_on_when_it_is_trimmed() {
    for model in all_models() {
        let server = serving(clerk).await;
        let trim = Trim::to(Size::Messages(3));
        chat(model, agent(&server, model).middleware(trim), &[]).await;
        assert_eq!(
            results(&last_asked(&server).messages),
            ["mailed f", "mailed g", "mailed h"],
            "{model}"
        );
    }
}

#[tokio::test]
async fn a_chat_goes_on_when_its_prompt_changes_with_each_request() {
    for model in all_models() {
        let server = serving(clerk).await;
        let agent = agent(&server, model)
            .system_prompt_with(|chat, _| format!("{} messages so far.", chat.messages.len()));
        chat(model, agent, &[]).await;
        assert_eq!(last_asked(&server).system, "19 messages so far.", "{model}");
    }
}

#[tokio::test]
async fn a_chat_goes_on_behind_a_gateway_that_does_not_know_the_binding_beta() {
    let server = Server::computing(|request| {
        if request.body["thinking"]["block_binding"].is_null() {
            return scripted::reply(request, clerk);
        }
        let message = "thinking.adaptive.block_binding: Extra inputs are not permitted";
        let error = json!({ "type": "invalid_request_error", "message": message });
        Play::body(400, json!({ "type": "error", "error": error }))
    })
    .await;
    let model = "anthropic:claude-sonnet-5-6";
    let trim = Trim::to(Size::Messages(3));
    chat(model, agent(&server, model).middleware(trim), &[]).await;
}

#[tokio::test]
async fn a_temperature_and_a_forced_tool_are_sent_in_a_form_that_each_model_takes() {
    for model in all_models() {
        let server = serving(clerk).await;
        let request = ModelRequest::new(Message::user("Mail a"))
            .with_tools(vec![super::tool("mail")])
            .with_tool_choice(ToolChoice::Tool("mail".into()))
            .with_temperature(0.5);
        let reply = client(&server, model).chat(request).await;
        let reply = reply.unwrap_or_else(|error| panic!("{model}: {error}"));
        assert_eq!(reply.message().tool_calls().count(), 1, "{model}");
    }
}

#[tokio::test]
async fn stored_system_messages_reach_the_model_beside_the_prompt() {
    for model in all_models() {
        let server = serving(clerk).await;
        chat(model, agent(&server, model), &[Message::system("Be kind.")]).await;
        let sent = server.last_body().to_string();
        let counts = ["Be brief.", "Be kind."].map(|text| sent.matches(text).count());
        assert_eq!(counts, [1, 3], "{model}: {sent}");
    }
}

graph! {
    Review<MessagesState> {
        nodes { writer: Agent, critic: Agent }
        START -> writer -> critic -> END;
    }
}

#[tokio::test]
async fn a_critic_reads_what_a_writer_has_just_said() {
    for writer in all_models() {
        for critic in [writer].into_iter().chain(MODELS) {
            let server = serving(|asked| match asked.system.as_str() {
                "Write." => "The sea is pulled.".into(),
                _ => "By what?".into(),
            })
            .await;
            let agent = |model, name, prompt| {
                let agent = create_agent(client(&server, model)).name(name);
                agent.system_prompt(prompt).build().unwrap()
            };
            let review = Review::new(
                agent(writer, "writer", "Write."),
                agent(critic, "critic", "Object."),
            );
            let chat = review.invoke(Message::user("Tides?")).await;
            let chat = chat.unwrap_or_else(|error| panic!("{writer}, {critic}: {error}"));
            let said: Vec<_> = chat.messages.iter().map(Message::text).collect();
            assert_eq!(said, ["Tides?", "The sea is pulled.", "By what?"]);
            let sent = server.last_body().to_string();
            assert!(sent.contains("The sea is pulled."), "{critic}: {sent}");
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Urgency {
    Low,
    High,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "by")]
enum Delivery {
    /// On paper.
    Post { stamps: u8 },
    /// By wire.
    Fax { number: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Report {
    urgency: Option<Urgency>,
    delivery: Option<Delivery>,
    pages: Vec<u32>,
}

const REPORT: Report = Report {
    urgency: Some(Urgency::High),
    delivery: Some(Delivery::Post { stamps: 2 }),
    pages: Vec::new(),
};

#[derive(GraphState, Clone, Default)]
struct Office {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    report: Option<Report>,
}

/// Mails as the clerk does, and then reports in whichever way the request offers.
fn reporter(asked: &Asked) -> ModelReply {
    let reply = clerk(asked);
    if reply.message().tool_calls().next().is_some() {
        reply
    } else if asked.is_typed {
        json!(REPORT).into()
    } else {
        let id = format!("call_{}", asked.messages.len());
        ToolCall::new(id, "final_answer", json!(REPORT)).into()
    }
}

#[tokio::test]
async fn a_typed_response_comes_in_each_of_the_three_ways() {
    let keep = |report| Office::update().report(Some(report));
    for model in all_models() {
        let server = serving(reporter).await;
        let agent = || {
            create_agent(client(&server, model))
                .state::<Office>()
                .tools(tools![mail])
        };
        for agent in [agent().response(keep), agent().native_response(keep)] {
            let app = agent.build().unwrap().with_checkpointer(Memory::new());
            for wish in ["Mail a", "Mail b"] {
                let input = Office::update().messages(Message::user(wish)).report(None);
                let outcome = app.thread("t").invoke(input).await;
                let office = outcome.unwrap_or_else(|error| panic!("{model}: {error}"));
                assert_eq!(office.done().unwrap().report, Some(REPORT), "{model}");
            }
        }
        let request = ModelRequest::new(Message::user("Report."));
        let report = client(&server, model).chat_as::<Report>(request).await;
        assert_eq!(
            report.map_err(|error| error.to_string()),
            Ok(REPORT),
            "{model}"
        );
    }
}

#[tokio::test]
async fn a_tool_may_have_alternatives_at_the_root_of_its_schema() {
    for model in all_models() {
        let server = serving(clerk).await;
        let branch =
            |key: &str| json!({ "properties": { key: { "type": "string" } }, "required": [key] });
        let schema = json!({ "type": "object", "oneOf": [branch("street"), branch("number")] });
        let spec = ToolSpec::new("send", "Sends a letter.", schema);
        let request = ModelRequest::new(Message::user("Mail a")).with_tools(vec![spec]);
        let reply = client(&server, model).chat(request).await;
        reply.unwrap_or_else(|error| panic!("{model}: {error}"));
        let tools = server.last_body()["tools"].to_string();
        assert!(
            tools.contains("street") && tools.contains("number"),
            "{model}: {tools}"
        );
    }
}

#[tokio::test]
async fn any_model_takes_over_from_any_other_in_mid_turn_and_hands_back() {
    for first in MODELS {
        for second in MODELS.into_iter().filter(|&second| second != first) {
            // The first model is down for the second and the third round.
            let server = Server::computing(move |request| {
                let is_first = first.ends_with(request.body["model"].as_str().unwrap());
                let last = Asked::of(request).last();
                if is_first && ["mailed b", "mailed d"].contains(&last.as_str()) {
                    return down();
                }
                scripted::reply(request, clerk)
            })
            .await;
            let fallback = ModelFallback::to(client(&server, second));
            let agent = agent(&server, first).middleware(fallback).build().unwrap();
            let chat = agent.invoke(Message::user("Mail a+b, c+d, e, f")).await;
            let chat = chat.unwrap_or_else(|error| panic!("{first}, then {second}: {error}"));

            let replies = chat.messages.iter().filter_map(Message::model);
            let by_first: Vec<_> = replies.map(|name| first.ends_with(name)).collect();
            assert_eq!(
                by_first,
                [true, false, false, true, true],
                "{first}, then {second}"
            );
            let expected = ["a", "b", "c", "d", "e", "f"].map(|to| format!("mailed {to}"));
            assert_eq!(results(&last_asked(&server).messages), expected);
        }
    }
}

#[tokio::test]
async fn a_paused_turn_goes_on_from_sqlite_with_another_prompt_and_other_tools() {
    for model in all_models() {
        let server = serving(clerk).await;
        let folder = tempfile::tempdir().unwrap();
        let started = async |agent: AgentBuilder<MessagesState, ()>| {
            let file = Sqlite::open(folder.path().join("chat.db")).await.unwrap();
            let agent = agent.middleware(Approval::of(["mail"])).build().unwrap();
            agent.with_checkpointer(file).thread("t")
        };
        let approval = |outcome: Result<Outcome<_>, stategraph::Error>| {
            let outcome = outcome.unwrap_or_else(|error| panic!("{model}: {error}"));
            let pause = outcome.paused().unwrap();
            pause
                .question::<ToolApproval>()
                .unwrap()
                .answer(Decision::Approve)
        };

        let thread = started(agent(&server, model)).await;
        let first = approval(thread.invoke(Message::user("Mail a, b, c")).await);

        // The same program again: what SQLite gives back still fits its signatures.
        let thread = started(agent(&server, model)).await;
        let second = approval(thread.answer(first).await);
        assert_eq!(server.requests().len(), 2, "{model}");
        assert_eq!(unbound_blocks(&server.last_body()), [], "{model}");

        let changed = agent(&server, model)
            .system_prompt("Be kind.")
            .tools(tools![clock]);
        let thread = started(changed).await;
        let third = approval(thread.answer(second).await);
        let chat = thread.answer(third).await.unwrap().done().unwrap();
        assert_eq!(chat.last_text(), "Mailed a, b, c", "{model}");
        let asked = last_asked(&server);
        assert_eq!(asked.system, "Be kind.", "{model}");
        assert_eq!(asked.tools, ["mail", "clock"], "{model}");
        assert_eq!(
            results(&asked.messages),
            ["mailed a", "mailed b", "mailed c"]
        );
    }
}

/// These are computed and not queued, so that `.ci/sdk-types` checks their events.
#[tokio::test]
async fn an_agent_runs_no_tool_of_a_response_that_ends_badly() {
    let call = || responses::call("a", "mail", &[r#"{"to":"a"}"#]);
    let thought = || responses::reasoning("rs_1", &["Hm.", "So."]);
    let streams = [
        responses::incomplete([thought(), responses::cut_off(call())], "max_output_tokens"),
        responses::failed([thought(), call()], "server_error", "Sorry."),
        responses::opening([call()]) + &responses::error("server_error", "Sorry."),
        responses::opening([responses::refusal(&["I will ", "not."]), call()]),
    ];
    for stream in streams {
        let play = Play::stream(&stream);
        let server = Server::computing(move |request| match Asked::of(request).messages.len() {
            1 => play.clone(),
            _ => down(),
        })
        .await;
        let agent = agent(&server, MODELS[0]).build().unwrap();
        let thread = agent.with_checkpointer(Memory::new()).thread("t");
        thread.invoke(Message::user("Mail a")).await.unwrap_err();
        let snapshot = thread.state().await.unwrap();
        let results = results(&snapshot.values().messages);
        assert!(!results.contains(&"mailed a".to_owned()), "{stream}");
        assert!(server.requests().iter().all(|request| !request.is_refused));
    }
}
