//! What the scripted model says. It goes by keywords, and knows only what the request shows it.

use serde_json::{Value, json};
use stategraph::{model::ModelReply, prelude::*};

use crate::model::Scene;

pub fn reply(scene: &Scene<'_>) -> ModelReply {
    if scene.wants_summary() {
        let said: Vec<_> = scene
            .last
            .lines()
            .filter_map(|line| line.strip_prefix("User: ").or(line.strip_prefix("Said: ")))
            .collect();
        return format!("Said: {}", said.join(" / ")).into();
    }
    let wish = scene
        .messages
        .iter()
        .rfind(|message| message.role() == Role::User)
        .map(Message::text)
        .unwrap_or_default();
    let mentions = |word: &str| wish.to_lowercase().contains(word);
    match scene.result_of() {
        Some("list_orders") => {
            let orders: Vec<Value> = serde_json::from_str(scene.last).unwrap_or_default();
            let named: Vec<_> = orders
                .iter()
                .filter(|order| order["item"].as_str().is_some_and(mentions))
                .collect();
            if mentions("refund") && !named.is_empty() {
                return refund_each(scene, &named);
            }
            let items = orders.iter().filter_map(|order| order["item"].as_str());
            format!("Your orders: {}.", list(items)).into()
        }
        Some(_) => report_results(scene),
        None if mentions("refund") || mentions("order") => scene.call("list_orders", json!({})),
        None => match wish.strip_prefix("Remember that ") {
            Some(fact) => scene.call("remember", json!({ "fact": fact })),
            None => {
                let notes = list(
                    scene
                        .system
                        .lines()
                        .filter_map(|line| line.strip_prefix("Note: ")),
                );
                format!("I can list orders and refund them. My notes on you: {notes}.").into()
            }
        },
    }
}

/// One reply with a call for each order.
fn refund_each(scene: &Scene<'_>, orders: &[&Value]) -> ModelReply {
    let mut reply = Message::new(Role::Assistant);
    for (index, order) in orders.iter().enumerate() {
        let id = format!("call_{}_{index}", scene.messages.len());
        let arguments = json!({ "order": order["id"] });
        reply = reply.with_block(ToolCall::new(id, "refund", arguments));
    }
    reply.into()
}

/// A line for each result of the latest calls.
fn report_results(scene: &Scene<'_>) -> ModelReply {
    let mut lines: Vec<_> = scene
        .messages
        .iter()
        .rev()
        .take_while(|message| message.role() == Role::Tool)
        .map(|result| {
            if result.is_error() {
                format!("Sorry. {}", result.text())
            } else {
                format!("Done: {}.", result.text())
            }
        })
        .collect();
    lines.reverse();
    lines.join("\n").into()
}

fn list<'a>(items: impl Iterator<Item = &'a str>) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() {
        "none".into()
    } else {
        items.join(", ")
    }
}
