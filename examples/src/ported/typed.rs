//! A state with a field for each kind of Python value.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use stategraph::prelude::*;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Gold,
}

/// A `UUID`, a `datetime` and a `Decimal` are texts, which the usual crates' types read too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub id: String,
    pub placed: String,
    pub tier: Tier,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub sku: String,
    pub price: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Point {
    pub x: i32,
    pub y: f64,
}

#[derive(GraphState, Clone, Debug, Default)]
pub struct Typed {
    pub order: Option<Order>,
    pub point: Point,
    pub tags: BTreeSet<String>,
    pub day: String,
    pub wait: Duration,
    pub pair: (u8, String),
    pub raw: Vec<u8>,
    pub by_number: BTreeMap<u32, String>,
    pub nothing: Option<String>,
    pub is_paid: bool,
    pub total: String,
}

fn price(typed: &Typed) -> Result<TypedUpdate, NodeError> {
    let mut cents = 0;
    for line in &typed.order.as_ref().ok_or("there is no order")?.lines {
        cents += line.price.replace('.', "").parse::<u64>()?;
    }
    Ok(Typed::update().total(format!("{}.{:02}", cents / 100, cents % 100)))
}

graph! {
    pub Pricing<Typed> {
        nodes { price }
        START -> price -> END;
    }
}
