use stategraph::prelude::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct Approve;

impl Question for Approve {
    const NAME: &str = "approve";
    type Answer = bool;
}

fn decide_on(asked: &stategraph::Asked<Approve>) -> Answer {
    asked.answer(true)
}

fn main() {}
