//! A graph without messages, which asks each kind of question.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stategraph::prelude::*;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Speed {
    #[default]
    Slow,
    Express,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    street: String,
    speed: Speed,
    floor: Option<u8>,
}

#[derive(GraphState, Clone, Default, JsonSchema)]
pub struct Order {
    /// What is wanted.
    item: Option<String>,
    count: u64,
    is_gift: bool,
    /// How long the confirmation may take.
    seconds: Option<u64>,
    delivery: Option<Delivery>,
    #[reducer(append)]
    log: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Buyer {
    name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct WhereTo {
    item: Option<String>,
}

impl Question for WhereTo {
    const NAME: &str = "where_to";
    type Answer = Delivery;
}

/// Its answer has no schema.
#[derive(Serialize, Deserialize)]
pub struct Tip {
    at_most: u32,
}

impl Question for Tip {
    const NAME: &str = "tip";
    type Answer = u32;
}

async fn confirm(order: &Order, ctx: &Ctx<Buyer>) -> Result<OrderUpdate, NodeError> {
    let token = async { Ok::<_, NodeError>("a journalled secret".to_owned()) };
    ctx.once("token", token).await?;
    if order.item.as_deref() == Some("trouble") {
        return Err("a secret went wrong".into());
    }
    let time = Duration::from_secs(order.seconds.unwrap_or(3 * 86_400));
    let answer = ctx.interrupt_timeout(AskYesNo::new("Place the order?"), time)?;
    let buyer = ctx.context().name.as_deref().unwrap_or("nobody");
    Ok(Order::update().log(format!("{buyer} said {answer:?}")))
}

fn arrange(order: &Order, ctx: &Ctx<Buyer>) -> Result<OrderUpdate, NodeError> {
    let item = order.item.clone();
    let delivery = ctx.interrupt(WhereTo { item })?;
    let note = ctx.interrupt(AskText::new("A note for the driver?"))?;
    let tip = ctx.interrupt(Tip { at_most: 500 })?;
    let line = format!("{note}, tip {tip}");
    Ok(Order::update().delivery(Some(delivery)).log(line))
}

graph! {
    #[inputs(item, count?, is_gift?, seconds?)]
    pub Ordering<Order, Buyer> {
        nodes { confirm, arrange }
        START -> confirm -> arrange -> END;
    }
}
