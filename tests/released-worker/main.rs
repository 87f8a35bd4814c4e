//! A worker for the test of a rolling deploy. `.ci/rolling` builds it against the first release.
//!
//! Usage: `released-worker FILE` and then `recover`, `advance THREAD` or `chat`.

mod chat;
mod order;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), stategraph::Error> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments[1] == "chat" {
        print!("{}", chat::turn(&arguments[0], Vec::new()).await?.len());
        return Ok(());
    }
    let app = order::app(&arguments[0]).await?;

    // Whatever the other workers have stored must be readable here.
    let checked = app.check_threads().await?;
    assert!(checked.errors().is_empty(), "{checked}");
    for thread in app.threads().await? {
        app.thread(thread.id()).history().await?;
    }

    match arguments[1].as_str() {
        "recover" => print!("{}", app.recover().await?.changed()),
        _ => print!("{}", order::advance(&app, &arguments[2]).await?),
    }
    Ok(())
}
