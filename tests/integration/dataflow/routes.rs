//! Routers, returned routes, workers and error handlers that are `#[node]`s.

use stategraph::{node, prelude::*};

#[derive(GraphState, Clone, Debug, Default)]
struct Ticket {
    text: String,
    words: Option<Vec<String>>,
    weight: Option<usize>,
    answer: Option<String>,
    #[reducer(add)]
    total: usize,
}

enum Desk {
    Counting,
    Nobody(&'static str),
}

#[node(Ticket -> words, weight => Desk)]
async fn triage(text: &str) -> Result<(Vec<String>, usize, Desk), NodeError> {
    if text == "boom" {
        return Err("it broke".into());
    }
    let desk = if text.is_empty() {
        Desk::Nobody("empty")
    } else {
        Desk::Counting
    };
    Ok((text.split(' ').map(String::from).collect(), 2, desk))
}

#[node(Ticket -> words, weight => Desk)]
fn give_up(text: &str, error: NodeError) -> (Vec<String>, usize, Desk) {
    (vec![text.to_owned(), error.to_string()], 1, Desk::Counting)
}

#[node(Ticket => &[String])]
fn words<'a>(words: &'a [String], _weight: &usize) -> &'a [String] {
    words
}

#[node(Ticket -> total)]
fn measure(#[payload] word: String, weight: &usize, _ctx: &Ctx) -> usize {
    word.len() * weight
}

#[node(Ticket -> answer)]
fn sum_up(total: &usize, words: &[String]) -> String {
    format!("{total} in {}", words.len())
}

#[node(Ticket -> answer)]
fn decline(#[payload] reason: String) -> String {
    reason
}

#[node(Ticket)]
fn split() {}

graph! {
    #[inputs(text)]
    #[outputs(answer)]
    Count<Ticket> {
        nodes { #[on_error(give_up)] triage, split, measure, #[defer] sum_up, decline }
        START -> triage -> match {
            Desk::Counting => split,
            Desk::Nobody(reason) => decline(reason.to_owned()),
        };
        split -> match words { words => [measure(each words.to_vec()), sum_up] };
        [measure, sum_up, decline] -> END;
    }
}

#[tokio::test]
async fn each_role_reads_and_sets_its_fields() {
    for (text, answer) in [("to be", "8 in 2"), ("", "empty"), ("boom", "12 in 2")] {
        assert_eq!(Count::new().call(text).await.unwrap(), answer);
    }
}

#[node(Ticket => bool)]
fn is_number(text: &str) -> Result<bool, std::num::ParseIntError> {
    text.parse::<u32>().map(|number| number > 0)
}

#[node(Ticket -> answer)]
fn accept() -> &'static str {
    "accepted"
}

graph! {
    Tested<Ticket> {
        nodes { split, accept }
        START -> split -> if is_number { accept } else { END };
        accept -> END;
    }
}

graph! {
    Matched<Ticket> {
        nodes { is_number, accept }
        START -> is_number -> match { true => accept, false => END };
        accept -> END;
    }
}

#[tokio::test]
async fn a_function_with_only_a_route_is_a_router_or_a_node_and_may_fail() {
    for (text, is_accepted) in [("1", true), ("0", false)] {
        let input = Ticket::update().text(text);
        let tested = Tested::new().invoke(input.clone()).await.unwrap();
        let matched = Matched::new().invoke(input).await.unwrap();
        assert_eq!(
            [&tested, &matched].map(|it| it.answer.is_some()),
            [is_accepted; 2]
        );
    }
    let error = Tested::new()
        .invoke(Ticket::update().text("x"))
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.node()),
        (ErrorKind::Node, Some("split"))
    );
    assert!(error.downcast_ref::<std::num::ParseIntError>().is_some());
}
