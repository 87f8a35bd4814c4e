//! However a server splits and restates calls, each comes out once and whole, or does not run.

use fastrand::Rng;
use serde_json::{Value, json};
use stategraph::{
    model::{ModelReply, ToolSpec},
    prelude::*,
};

use super::{
    calls,
    frames::{anthropic, openai, responses},
    responses::client,
    server::{Play, Server, Wire},
};

const TOOLS: [&str; 4] = ["order", "water", "water_bed", "list_beds"];

/// A tool's name and its arguments.
type Call = (&'static str, String);

async fn ask_with_tools(model: &dyn ChatModel) -> ModelReply {
    let tools = TOOLS.map(|name| {
        let properties = if name == "list_beds" {
            json!({})
        } else {
            json!({ "n": {} })
        };
        ToolSpec::new(
            name,
            "",
            json!({ "type": "object", "properties": properties }),
        )
    });
    let request = ModelRequest::new(Message::user("Hi")).with_tools(&tools);
    model.chat(request).await.unwrap()
}

/// The calls of `reply` that an agent would run.
fn runnable(reply: &ModelReply) -> Vec<(String, Value)> {
    let known = reply
        .message()
        .tool_calls()
        .filter(|call| TOOLS.contains(&call.name()));
    known
        .filter_map(|call| Some((call.name().to_owned(), call.parse_arguments().ok()?)))
        .collect()
}

fn parsed(calls: &[Call]) -> Vec<(String, Value)> {
    let parse =
        |(name, arguments): &Call| (name.to_string(), serde_json::from_str(arguments).unwrap());
    calls.iter().map(parse).collect()
}

/// The reply to triples of an id, a name and arguments, all at index 0.
async fn of_triples(triples: &[(&str, &str, &str)]) -> ModelReply {
    let fragments = triples
        .iter()
        .map(|(id, name, piece)| openai::fragment(Some(0), id, name, piece));
    let server = Server::playing([Play::stream(openai::stream(fragments, "tool_calls"))]).await;
    ask_with_tools(&server.model(Wire::OpenAi)).await
}

#[tokio::test]
async fn the_reported_ways_of_splitting_a_call_give_one_call() {
    const NORTH: &str = r#"{"bed":"north"}"#;
    let ways: [(&str, &[_]); 11] = [
        ("water", &[("a", "water", ""), ("b", "", NORTH)]),
        ("water", &[("a", "water", ""), ("b", "water", NORTH)]),
        ("water", &[("a", "water", NORTH), ("a", "water", NORTH)]),
        (
            "water",
            &[("a", "water", NORTH), ("", "", r#"{"bed": "north"}"#)],
        ),
        ("water", &[("a", "water", "{}"), ("", "", NORTH)]),
        ("water", &[("a", "water", NORTH), ("a", "water", "{}")]),
        ("water", &[("a", "water", r#"{"bed""#), ("", "", NORTH)]),
        (
            "water",
            &[("a", "water", r#"{"bed":"no"}"#), ("a", "water", NORTH)],
        ),
        ("water_bed", &[("a", "water", ""), ("", "_bed", NORTH)]),
        ("water_bed", &[("a", "wat", ""), ("a", "water_bed", NORTH)]),
        ("water_bed", &[("a", "", NORTH), ("", "water_bed", "")]),
    ];
    for (name, triples) in ways {
        assert_eq!(
            calls(&of_triples(triples).await),
            [("a", name, NORTH)],
            "{triples:?}"
        );
    }
}

#[tokio::test]
async fn arguments_that_no_name_claims_do_not_run() {
    let reply = of_triples(&[("a", "water", r#"{"bed":1}"#), ("", "", r#"{"packets":3}"#)]).await;
    assert_eq!((calls(&reply).len(), runnable(&reply)), (1, vec![]));
}

#[tokio::test]
async fn equal_calls_with_their_own_ids_both_run() {
    let reply = of_triples(&[("a", "order", "{}"), ("b", "order", "{}")]).await;
    assert_eq!(calls(&reply), [("a", "order", "{}"), ("b", "order", "{}")]);
}

/// The calls that would run after `stream`, on the API that it is of.
async fn run_after(api: &str, stream: String) -> Vec<(String, Value)> {
    let server = Server::playing([Play::stream(stream)]).await;
    runnable(&match api {
        "chat" => ask_with_tools(&server.model(Wire::OpenAi)).await,
        "messages" => ask_with_tools(&server.model(Wire::Anthropic)).await,
        _ => ask_with_tools(&client(&server).build().unwrap()).await,
    })
}

const THREE: &str = r#"{"n":3}"#;

#[tokio::test]
async fn a_call_does_not_run_before_its_arguments_or_in_a_refused_reply() {
    let announced = || openai::fragment(Some(0), "a", "order", "");
    let whole = || openai::fragment(Some(0), "a", "order", THREE);
    let mut unfinished = responses::call("a", "order", &[]);
    unfinished.0["status"] = "in_progress".into();
    let start = json!({ "type": "content_block_start", "index": 0, "content_block": anthropic::call("a", "order", &[]).0 });
    for (api, stream) in [
        ("chat", openai::stream([announced()], "abort")),
        ("chat", openai::delta(announced()) + openai::DONE),
        (
            "chat",
            openai::stream([whole(), json!({ "content": "No" })], "content_filter"),
        ),
        ("responses", responses::stream([unfinished])),
        (
            "responses",
            responses::stream([
                responses::call("a", "order", &[THREE]),
                responses::refusal(&["No"]),
            ]),
        ),
        (
            "messages",
            anthropic::opening([]) + &anthropic::event(start) + &anthropic::closing("tool_use"),
        ),
        (
            "messages",
            anthropic::stream(
                [
                    anthropic::call("a", "order", &[THREE]),
                    anthropic::text(&["No"]),
                ],
                "refusal",
            ),
        ),
    ] {
        assert_eq!(run_after(api, stream.clone()).await, [], "{stream}");
    }
    let without_arguments =
        openai::delta(openai::fragment(Some(0), "a", "list_beds", "")) + openai::DONE;
    assert_eq!(run_after("chat", without_arguments).await.len(), 1);
}

#[tokio::test]
async fn a_call_that_comes_again_in_another_place_runs_once() {
    let at = |index, id, arguments| openai::fragment(Some(index), id, "order", arguments);
    let ending = responses::response(&[responses::call("a", "order", &[THREE])], "completed");
    let misplaced = json!({ "type": "input_json_delta", "partial_json": THREE });
    let misplaced =
        anthropic::event(json!({ "type": "content_block_delta", "index": 0, "delta": misplaced }));
    for (api, stream) in [
        (
            "chat",
            openai::stream([at(0, "a", THREE), at(1, "", THREE)], "tool_calls"),
        ),
        (
            "chat",
            openai::stream([at(0, "a", "{}"), at(1, "a", THREE)], "tool_calls"),
        ),
        (
            "responses",
            responses::ending_in(&[responses::call("a", "order", &[])], ending),
        ),
        (
            "responses",
            responses::opening([responses::call("a", "order", &[THREE])])
                + &responses::stream([responses::call("b", "order", &[THREE])]),
        ),
        (
            "messages",
            anthropic::opening([anthropic::call("a", "order", &[THREE])])
                + &anthropic::stream([anthropic::call("b", "order", &[THREE])], "tool_use"),
        ),
        (
            "messages",
            anthropic::opening([anthropic::text(&["Hm"]), anthropic::call("a", "order", &[])])
                + &misplaced
                + &anthropic::closing("tool_use"),
        ),
    ] {
        assert_eq!(
            run_after(api, stream.clone()).await,
            parsed(&[("order", THREE.into())]),
            "{stream}"
        );
    }
}

fn random_calls(rng: &mut Rng) -> Vec<Call> {
    // The number keeps two calls apart, whatever becomes of their ids.
    let arguments = |rng: &mut Rng, n: usize| match rng.u8(..4) {
        0 => format!(r#"{{"n":{n}}}"#),
        1 => format!(r#"{{"n":{{"n":{{"n":{n}}}}}}}"#),
        2 => format!(r#"{{"n":{n},"note":"{{\"é\": }}","beds":[{{}},{{"a":1}}]}}"#),
        _ => format!(r#"{{ "n": {n}, "more": {{}} }}"#),
    };
    let mut calls: Vec<Call> = (0..rng.usize(1..4))
        .map(|n| (TOOLS[rng.usize(..3)], arguments(rng, n)))
        .collect();
    if rng.u8(..4) == 0 {
        calls.insert(rng.usize(..=calls.len()), ("list_beds", "{}".into()));
    }
    calls
}

/// `text` in up to four pieces.
fn split(rng: &mut Rng, text: &str) -> Vec<String> {
    let mut cuts: Vec<_> = (0..rng.usize(..4))
        .map(|_| text.floor_char_boundary(rng.usize(..=text.len())))
        .collect();
    cuts.extend([0, text.len()]);
    cuts.sort_unstable();
    cuts.dedup();
    cuts.windows(2)
        .map(|ends| text[ends[0]..ends[1]].to_owned())
        .collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ids {
    First,
    Every,
    Missing,
    AllTheSame,
    NewEachTime,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Names {
    First,
    Every,
    Split,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pieces {
    Added,
    Cumulative,
    AfterPlaceholder,
    ThenWhole,
    Twice,
}

/// The habits of one server.
#[derive(Clone, Copy, Debug)]
struct Gateway {
    ids: Ids,
    names: Names,
    pieces: Pieces,
    /// `None` leaves the index out, and 0 gives all calls the same.
    index_step: Option<u32>,
}

impl Gateway {
    fn random(rng: &mut Rng) -> Self {
        use {Ids::*, Pieces::*};
        Self {
            ids: [Ids::First, Ids::Every, Missing, AllTheSame, NewEachTime][rng.usize(..5)],
            names: [Names::First, Names::Every, Names::Split][rng.usize(..3)],
            pieces: [Added, Cumulative, AfterPlaceholder, ThenWhole, Twice][rng.usize(..5)],
            index_step: [None, Some(0), Some(1)][rng.usize(..3)],
        }
    }

    /// Whether its stream is also that of a server which means other calls, so that no client can
    /// know. A name that comes again after whole arguments, under a new id or with nothing to tell
    /// calls apart, is how other servers begin a second call.
    fn is_ambiguous(self) -> bool {
        let is_named_again = self.names == Names::Every || self.pieces == Pieces::Twice;
        match (self.ids, self.pieces) {
            (Ids::NewEachTime, Pieces::AfterPlaceholder | Pieces::ThenWhole | Pieces::Twice) => {
                is_named_again
            }
            (Ids::Missing, Pieces::AfterPlaceholder) => is_named_again,
            _ => false,
        }
    }

    fn fragments(self, rng: &mut Rng, place: usize, (name, arguments): &Call) -> Vec<Value> {
        let mut pieces = split(rng, arguments);
        match self.pieces {
            Pieces::Added | Pieces::Twice => {}
            Pieces::Cumulative => {
                pieces = (1..=pieces.len())
                    .map(|count| pieces[..count].concat())
                    .collect();
            }
            Pieces::AfterPlaceholder => pieces.insert(0, "{}".into()),
            Pieces::ThenWhole => pieces.push(arguments.clone()),
        }
        let mut pairs: Vec<(String, String)> = Vec::new();
        if self.names == Names::Split {
            pairs.extend(
                split(rng, name)
                    .into_iter()
                    .map(|piece| (piece, String::new())),
            );
        } else if rng.bool() {
            pairs.push((name.to_string(), String::new()));
        }
        for piece in pieces {
            let is_named = pairs.is_empty() || self.names == Names::Every;
            pairs.push((if is_named { name } else { "" }.into(), piece));
        }
        if self.pieces == Pieces::Twice {
            pairs.push((name.to_string(), arguments.clone()));
        }
        let index = self.index_step.map(|step| step * place as u32);
        let fragment = |(at, (name, piece)): (usize, &(String, String))| {
            let id = match self.ids {
                Ids::First if at > 0 => String::new(),
                Ids::First | Ids::Every => format!("call_{place}"),
                Ids::Missing => String::new(),
                Ids::AllTheSame => "call_0".into(),
                Ids::NewEachTime => format!("call_{place}_{at}"),
            };
            openai::fragment(index, &id, name, piece)
        };
        pairs.iter().enumerate().map(fragment).collect()
    }
}

/// One list of all `calls`' fragments, each call's in their order.
fn interleaved(rng: &mut Rng, mut calls: Vec<Vec<Value>>) -> Vec<Value> {
    let mut all: Vec<_> = calls.iter_mut().map(|call| call.remove(0)).collect();
    calls.retain(|call| !call.is_empty());
    while !calls.is_empty() {
        let at = rng.usize(..calls.len());
        all.push(calls[at].remove(0));
        calls.retain(|call| !call.is_empty());
    }
    all
}

#[tokio::test]
async fn chat_completions_give_each_call_once_and_whole_or_not_at_all() {
    let server = Server::playing([]).await;
    let model = server.model(Wire::OpenAi);
    for seed in 0..1_500 {
        let rng = &mut Rng::with_seed(seed);
        let gateway = Gateway::random(rng);
        if gateway.is_ambiguous() {
            continue;
        }
        let meant = random_calls(rng);
        let each = meant.iter().enumerate();
        let each: Vec<_> = each
            .map(|(place, call)| gateway.fragments(rng, place, call))
            .collect();
        let mut fragments = each.concat();
        // Among other calls' fragments, a placeholder at the limit looks like a finished call.
        if gateway.index_step == Some(1) && gateway.pieces != Pieces::AfterPlaceholder && rng.bool()
        {
            fragments = interleaved(rng, each);
        }
        let case = format!(
            "seed {seed}, {gateway:?}: {}",
            Value::from(fragments.clone())
        );

        server.queue(Play::stream(openai::stream(
            fragments.clone(),
            "tool_calls",
        )));
        let reply = ask_with_tools(&model).await;
        assert_eq!(runnable(&reply), parsed(&meant), "{case}");
        assert_eq!(calls(&reply).len(), meant.len(), "{case}");

        // At the token limit, what still runs is some of the calls that were meant.
        fragments.truncate(rng.usize(..=fragments.len()));
        let count = fragments.len();
        server.queue(Play::stream(openai::stream(fragments, "length")));
        let mut left = parsed(&meant);
        for call in runnable(&ask_with_tools(&model).await) {
            let at = left.iter().position(|meant| *meant == call);
            left.remove(at.unwrap_or_else(|| panic!("{call:?} after {count} of {case}")));
        }
    }
}

#[tokio::test]
async fn responses_give_each_call_once_and_whole() {
    let server = Server::playing([]).await;
    let model = client(&server).build().unwrap();
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let meant = random_calls(rng);
        let mut items = Vec::new();
        for (place, (name, arguments)) in meant.iter().enumerate() {
            let pieces = split(rng, arguments);
            let pieces: Vec<_> = pieces.iter().map(String::as_str).collect();
            items.push(responses::call(&format!("call_{place}"), name, &pieces));
        }
        let mut events = responses::events(&items);
        let mut response = responses::response(&items, "completed");
        // A gateway may leave out any kind of event, as long as one kind brings the whole call.
        let left_out = ["", "added", "delta", "arguments.done", "item.done", "_"][rng.usize(..6)];
        let kind = |event: &Value| event["type"].as_str().unwrap().to_owned();
        events.retain(|event| left_out.is_empty() || !kind(event).contains(left_out));
        if left_out != "_" && rng.bool() {
            response["output"] = json!([]);
        }
        let habit = rng.u8(..5);
        let mut stream = String::new();
        for (number, mut event) in events.into_iter().enumerate() {
            match habit {
                0 => drop(event.as_object_mut().unwrap().remove("output_index")),
                1 => event["output_index"] = 0.into(),
                2 if event["item_id"].is_string() => {
                    event["item_id"] = format!("id_{number}").into()
                }
                3 if kind(&event).contains("output_item") => {
                    stream += &responses::event(event.clone())
                }
                _ => {}
            }
            stream += &responses::event(event);
        }
        stream += &responses::event(json!({ "type": "response.completed", "response": response }));
        server.queue(Play::stream(&stream));
        assert_eq!(
            runnable(&ask_with_tools(&model).await),
            parsed(&meant),
            "seed {seed}: {stream}"
        );
    }
}

#[tokio::test]
async fn messages_give_each_call_once_and_whole() {
    let server = Server::playing([]).await;
    let model = server.model(Wire::Anthropic);
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let meant = random_calls(rng);
        let mut blocks = Vec::new();
        for (place, (name, arguments)) in meant.iter().enumerate() {
            let id = format!("toolu_{place}");
            let pieces = split(rng, arguments);
            let pieces: Vec<_> = pieces.iter().map(String::as_str).collect();
            let (mut start, mut deltas) = anthropic::call(&id, name, &pieces);
            let habit = rng.u8(..5);
            match habit {
                0 => blocks.push((start.clone(), deltas.clone())),
                1 => blocks.push((start.clone(), Vec::new())),
                2 | 3 => start["input"] = serde_json::from_str(arguments).unwrap(),
                _ => {}
            }
            if habit == 3 {
                deltas.clear();
            }
            blocks.push((start, deltas));
        }
        server.queue(Play::stream(anthropic::stream(blocks, "tool_use")));
        assert_eq!(
            runnable(&ask_with_tools(&model).await),
            parsed(&meant),
            "seed {seed}"
        );
    }
}
