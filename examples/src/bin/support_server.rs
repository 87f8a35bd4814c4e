//! The support agent on `stategraph-server`, with its page: chat, approve a refund, watch the graph
//! run, and branch from an earlier step. LangGraph's clients work at the same address.
//!
//! ```text
//! cargo run --bin support_server
//! ```
//!
//! It runs on a scripted model unless `MODEL` names a real one, such as `openai:gpt-6-sol`.

use std::{error::Error, net::Ipv4Addr, path::PathBuf, time::Duration};

use clap::Parser;
use stategraph::Sqlite;
use stategraph_examples::{
    model::real_or_paced,
    support::{agent, script, shop::Shop},
};
use stategraph_server::Server;
use tokio::{net::TcpListener, signal};

/// Serves the support agent and its page on this machine.
#[derive(Parser)]
struct Options {
    /// The folder that keeps the chats, the notes and the payments
    #[arg(long, default_value = "support-data")]
    data: PathBuf,

    /// 0 takes any free one
    #[arg(long, default_value_t = 2024)]
    port: u16,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let Options { data, port } = Options::parse();
    let agent = agent::build(real_or_paced(script::reply, Duration::from_millis(40))?)?;
    let shop = Shop::open(data.join("payments"))?;
    let database = Sqlite::open(data.join("server.db")).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener
        .map_err(|error| format!("cannot listen on port {port} ({error}); try another --port"))?;

    println!("Open http://{}/ui", listener.local_addr()?);
    eprintln!("(try: Please refund my kettle)");
    Server::new(database)
        .graph_with("support", agent, |app| app.with_context(shop).json())
        .show_errors()
        .ui()
        .serve_until(listener, signal::ctrl_c())
        .await?;
    Ok(())
}
