//! `serve-pages PORT FOLDER [guarded]` serves what the tests of `/ui` need. A guarded server wants a
//! key, hides errors, and is nested under `/agents`.

mod chats;
mod order;

use std::{env, error::Error, path::Path, time::Duration};

use schemars::schema_for;
use stategraph::model::OpenAi;
use stategraph_server::{
    Refusal, Server, User,
    axum::{self, Router, http::request::Parts},
};
use tokio::net::TcpListener;

use self::{
    chats::{Desk, Monologue},
    order::{Buyer, Delivery, Order, Ordering, Tip, WhereTo},
};

const LEASE: Duration = Duration::from_secs(2);

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, port, folder, rest @ ..] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: serve-pages PORT FOLDER [guarded]".into());
    };
    let shop = chats::shop(Path::new(folder).join("payments"))?;
    let held = chats::plain(OpenAi::from_env()?)?;
    let server = Server::open(&format!("{folder}/pages.db")).await?;
    let server = fixtures::add_graphs(server, LEASE)
        .graph_with("shop", shop.clone(), |app| app.with_lease(LEASE).json())
        .graph("desk", Desk::new(shop))
        .graph_with("held", held.clone(), |app| app.with_lease(LEASE).json())
        .graph("held_inside", Desk::new(held))
        .graph("monologue", Monologue::new())
        .graph_with("order", Ordering::new(), |app| {
            app.with_question::<WhereTo>()
                .with_question::<Tip>()
                .json_with(async |buyer: Buyer, _| Ok(buyer))
                .with_state_schema(schema_for!(Order))
                .with_context_schema(schema_for!(Buyer))
                .with_answer_schema::<WhereTo>(schema_for!(Delivery))
        })
        .ui();

    let listener = TcpListener::bind(("127.0.0.1", port.parse()?)).await?;
    let address = listener.local_addr()?;
    let routes = if rest.is_empty() {
        println!("http://{address}");
        server.show_errors().start().await?.router()
    } else {
        println!("http://{address}/agents");
        let service = server.authenticate(by_key_or_cookie).start().await?;
        Router::new().nest("/agents", service.router())
    };
    Ok(axum::serve(listener, routes.into_make_service()).await?)
}

async fn by_key_or_cookie(request: Parts) -> Result<User, Refusal> {
    let header = |name| request.headers.get(name)?.to_str().ok();
    let key = header("x-api-key").or_else(|| header("cookie")?.strip_prefix("key="));
    let user = key.and_then(|key| key.strip_prefix("key-of-"));
    user.map(User::new)
        .ok_or_else(|| Refusal::unauthorized("the key is not known"))
}
