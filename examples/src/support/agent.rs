//! The agent: its state, its tools and its middleware.

use serde_json::{Map, Value};
use stategraph::{
    agent::{ModelCallLimit, NextTool, Review, ToolRequest},
    async_trait,
    prelude::*,
};

use super::shop::{Order, Shop};
use crate::model::Model;

pub type Support = Agent<Case, Shop>;

#[derive(GraphState, Clone, Debug)]
pub struct Case {
    #[reducer(add_messages)]
    pub messages: Vec<Message>,
    /// The tools take the customer from here and never from the model.
    pub customer: String,
}

/// A client that sends only messages names no customer, so its case is Ada's.
impl Default for Case {
    fn default() -> Self {
        Self {
            messages: Vec::new(),
            customer: "ada".into(),
        }
    }
}

pub fn build(model: Model) -> Result<Support, stategraph::Error> {
    create_agent(model.clone())
        .state::<Case>()
        .context::<Shop>()
        .system_prompt_async(instructions)
        .tools(tools![list_orders, refund, remember])
        .middleware(ModelCallLimit::per_run(8))
        .middleware(OwnOrdersOnly)
        .middleware(Approval::of([
            Review::new("refund").describe(describe_refund)
        ]))
        .middleware(
            Summarization::new(model, Size::Messages(12))
                .or(Size::Tokens(4000))
                .keep(Size::Messages(4))
                // Only the model's requests get shorter. The customer can still read everything.
                .keep_transcript(),
        )
        .build()
}

/// The instructions, with what earlier chats have noted about the customer.
async fn instructions(case: &Case, ctx: &Ctx<Shop>) -> Result<String, NodeError> {
    let mut prompt =
        "You are a shop's support agent. Look an order up before you refund it. Be brief."
            .to_owned();
    let notes = ctx.store()?.search(["notes", &case.customer]).limit(20);
    for note in notes.await? {
        prompt += &format!("\nNote: {}", note.value_as::<String>()?);
    }
    Ok(prompt)
}

fn describe_refund(arguments: &Map<String, Value>) -> String {
    let id = arguments.get("order").and_then(Value::as_str);
    match id.and_then(Order::find) {
        Some(Order {
            id, item, cents, ..
        }) => {
            format!("Refund the {item} (order {id}), {cents} cents?")
        }
        None => "Refund an unknown order?".into(),
    }
}

/// Lists the customer's orders.
#[tool]
fn list_orders(runtime: ToolRuntime<Case, Shop>) -> Vec<&'static Order> {
    runtime
        .context()
        .orders_of(&runtime.state().customer)
        .collect()
}

/// Pays back the price of one order.
#[tool]
fn refund(
    /// The order's id.
    order: &str,
    runtime: ToolRuntime<Case, Shop>,
) -> Result<String, NodeError> {
    let shop = runtime.context();
    let order = own_order(&runtime, order)?;
    runtime.blocking_emit(format!("asking the bank to pay {} cents", order.cents));
    // If we crash after this, the call runs again with the same key and the bank does not pay
    // twice.
    shop.pay_back(order, &runtime.idempotency_key("refund"))?;
    Ok(format!(
        "{} cents were paid back for the {}",
        order.cents, order.item
    ))
}

fn own_order(runtime: &ToolRuntime<Case, Shop>, id: &str) -> Result<&'static Order, NodeError> {
    let mut orders = runtime.context().orders_of(&runtime.state().customer);
    let order = orders.find(|order| order.id == id);
    Ok(order.ok_or("there is no such order")?)
}

/// Saves a lasting fact about the customer for later chats.
#[tool]
async fn remember(fact: String, runtime: ToolRuntime<Case>) -> Result<&'static str, NodeError> {
    let key = runtime.idempotency_key("note");
    runtime
        .store()?
        .put(["notes", &runtime.state().customer], &key, &fact)
        .await?;
    Ok("it is noted")
}

/// Refuses to refund another customer's order before an approval would show its item and price.
struct OwnOrdersOnly;

#[async_trait]
impl Middleware<Case, Shop> for OwnOrdersOnly {
    async fn wrap_tool_call(
        &self,
        request: ToolRequest<Case, Shop>,
        next: NextTool<'_, Case, Shop>,
    ) -> Result<ToolOutput<Case>, NodeError> {
        if request.call().name() == "refund" {
            let arguments: Value = request.call().parse_arguments()?;
            own_order(
                request.runtime(),
                arguments["order"].as_str().unwrap_or_default(),
            )?;
        }
        next.run(request).await
    }
}
