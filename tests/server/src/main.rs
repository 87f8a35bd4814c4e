//! `serve-fixtures PORT DATABASE_URL`. `LEASE_MS` shortens the wait after a crash.

use std::{env, error::Error, io, time::Duration};

use stategraph_server::Server;
use tracing_subscriber::filter::LevelFilter;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt()
        .with_max_level(LevelFilter::WARN)
        .with_writer(io::stderr)
        .init();
    let [_, port, url] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: serve-fixtures PORT DATABASE_URL".into());
    };
    let lease_ms = env::var("LEASE_MS").map_or(Ok(10_000), |text| text.parse())?;
    let server = fixtures::add_graphs(Server::open(url).await?, Duration::from_millis(lease_ms));
    fixtures::as_the_suite_expects(server)
        .ui()
        .serve(("127.0.0.1", port.parse::<u16>()?))
        .await?;
    Ok(())
}
