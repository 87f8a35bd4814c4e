//! The threads and runs of the fixtures: how they were written, and what they must still do.

use std::time::{Duration, UNIX_EPOCH};

use stategraph::{
    RunStatus, checkpoint::Checkpointer, message::Usage, prelude::*, testing::TestClock,
};

use crate::runs::shop::{HOUR, Working, fails, until};

pub const THREADS: [&str; 6] = ["answered", "asking", "ended", "kept", "sleeping", "unnamed"];

#[derive(GraphState, Clone, Debug, Default)]
struct Ticket {
    #[reducer(append)]
    log: Vec<String>,
    job: String,
}

async fn work(ticket: &Ticket, ctx: &Ctx) -> Result<TicketUpdate, NodeError> {
    let mut note = ticket.job.clone();
    match ticket.job.as_str() {
        "sleep twice" => {
            ctx.sleep(HOUR)?;
            ctx.sleep(HOUR)?;
        }
        "ask" => {
            note = format!(
                "{:?}",
                ctx.interrupt_timeout(AskYesNo::new("Well?"), 2 * HOUR)?
            )
        }
        "talk" => {
            ctx.emit(7).await;
            let reply = Message::assistant("Hi")
                .with_model("small")
                .with_usage(Usage::new(2, 1));
            let model = ScriptedModel::new().reply(reply);
            model
                .chat(ModelRequest::new(&[Message::user("Hello")]))
                .await?;
        }
        "fail" => return Err("jammed".into()),
        _ => {}
    }
    Ok(Ticket::update().log(note))
}

fn close(_: &Ticket) -> TicketUpdate {
    Ticket::update().log("closed")
}

graph! {
    Inner<Ticket> {
        nodes { work }
        START -> work -> END;
    }
}

graph! {
    Desk<Ticket> {
        nodes { inner: Inner, close }
        START -> inner -> close -> END;
    }
}

/// The clock stands in the year 2100, so that no run of the fixtures has expired.
fn apps(database: impl Checkpointer, hours: u32) -> (App<Desk>, App<Desk>, TestClock) {
    let clock = TestClock::at(UNIX_EPOCH + Duration::from_secs(4_102_444_800) + hours * HOUR);
    let unnamed = Desk::new(Inner::new())
        .with_checkpointer(database)
        .with_clock(&clock);
    (unnamed.clone().with_name("desk"), unnamed, clock)
}

fn all_modes() -> StreamMode {
    use StreamMode as M;
    M::VALUES | M::UPDATES | M::MESSAGES | M::CUSTOM | M::TASKS | M::SUBGRAPHS | M::USAGE
}

pub async fn write(database: impl Checkpointer) {
    let (app, unnamed, clock) = apps(database, 0);
    let call = |thread, id: &str, job| {
        app.thread(thread)
            .invoke(Ticket::update().job(job))
            .call_id(id)
    };
    for (thread, user) in [("asking", "ada"), ("kept", "bob"), ("sleeping", "ada")] {
        app.thread(thread)
            .set_metadata([("user", user)])
            .await
            .unwrap();
    }
    let worker = Working::start(app.worker());
    let kept = call("kept", "talk", "talk")
        .enqueue()
        .keep_events(all_modes())
        .await
        .unwrap();
    kept.wait().await.unwrap().done().unwrap();
    worker.shut_down().await;

    call("ended", "paused", "ask")
        .await
        .unwrap()
        .paused()
        .unwrap();
    call("ended", "failed", "fail").await.unwrap_err();
    call("ended", "cancelled", "x")
        .enqueue()
        .await
        .unwrap()
        .cancel()
        .await
        .unwrap();
    call("ended", "undone", "sleep twice")
        .await
        .unwrap()
        .paused()
        .unwrap();
    app.thread("ended").run("undone").roll_back().await.unwrap();

    let asking = call("asking", "ask", "ask")
        .metadata("via", "mail")
        .recursion_limit(9);
    let asking = asking.max_concurrency(2).durability(Durability::Async);
    asking
        .interrupt_before(DeskNode::Close)
        .await
        .unwrap()
        .paused()
        .unwrap();

    let pause = call("answered", "ask", "ask")
        .await
        .unwrap()
        .paused()
        .unwrap();
    let answer = app
        .thread("answered")
        .answer(pause.question::<AskYesNo>().unwrap().answer(true));
    answer.call_id("answer").enqueue().await.unwrap();
    let replay = app.thread("answered").replay(pause.id()).call_id("replay");
    replay.enqueue().delay(9 * HOUR).await.unwrap();

    let input = Ticket::update().job("ask");
    unnamed
        .thread("unnamed")
        .invoke(input)
        .await
        .unwrap()
        .paused()
        .unwrap();

    call("sleeping", "sleep", "sleep twice")
        .await
        .unwrap()
        .paused()
        .unwrap();
    clock.advance(HOUR);
    app.thread("sleeping")
        .resume()
        .metadata("via", "hand")
        .await
        .unwrap()
        .paused()
        .unwrap();
    call("sleeping", "next", "next")
        .start_at(DeskNode::Close)
        .enqueue()
        .await
        .unwrap();
}

pub async fn check(database: impl Checkpointer) {
    let (app, unnamed, clock) = apps(database, 1);
    let of_ada = app
        .threads()
        .metadata("user", "ada")
        .newest_first()
        .await
        .unwrap();
    assert!(
        of_ada
            .iter()
            .map(|thread| thread.id())
            .eq(["sleeping", "asking"])
    );
    let waiting = app
        .threads()
        .status(Status::Waiting)
        .newest_first()
        .await
        .unwrap();
    assert!(
        waiting
            .iter()
            .map(|thread| thread.id())
            .eq(["answered", "asking"])
    );
    fails(
        unnamed.thread("asking").state().await,
        ErrorKind::WrongApp,
        "\"desk\"",
    );

    let runs = app.runs().await.unwrap();
    let runs: Vec<_> = runs
        .iter()
        .map(|run| format!("{} {}", run.id(), run.status()))
        .collect();
    assert_eq!(
        runs.join(", "),
        "next queued, sleep sleeping, replay queued, answer queued, ask paused, ask paused, undone \
         rolled_back, cancelled cancelled, failed failed, paused paused, talk done"
    );
    let repeat = app
        .thread("ended")
        .invoke(Ticket::update())
        .call_id("failed")
        .await;
    fails(
        repeat,
        ErrorKind::Node,
        "node `inner/work` on thread \"ended\": jammed",
    );
    let paused = app
        .thread("ended")
        .run("paused")
        .wait()
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(paused.questions()[0].deadline(), Some(clock.now() + HOUR));
    check_events(&app).await;

    // The queued answer came before its deadline, and every other timer is due.
    clock.advance(HOUR);
    let _worker = Working::start(app.worker().and(unnamed.worker()));
    let log = async |thread: stategraph::Thread<Desk>, expected: &str| {
        until(async || thread.state().await.unwrap().values().log.join(", ") == expected).await;
    };
    log(app.thread("answered"), "Some(true), closed").await;
    log(app.thread("sleeping"), "sleep twice, closed, closed").await;
    log(unnamed.thread("unnamed"), "None, closed").await;
    log(app.thread("asking"), "None").await;
    let fired = app
        .thread("asking")
        .runs()
        .limit(1)
        .await
        .unwrap()
        .remove(0);
    let pause = app
        .thread("asking")
        .run(fired.id())
        .wait()
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(
        (pause.reason(), &pause.metadata()["via"]),
        (PauseReason::Before, &"mail".into())
    );

    let replay = app.thread("answered").run("replay");
    assert_eq!(replay.status().await.unwrap(), RunStatus::Queued);
    clock.advance(7 * HOUR);
    assert_eq!(
        replay
            .wait()
            .await
            .unwrap()
            .paused()
            .unwrap()
            .questions()
            .len(),
        1
    );
}

async fn check_events(app: &App<Desk>) {
    let run = app.thread("kept").run("talk");
    assert_eq!(
        run.wait().await.unwrap().usage().of("small"),
        Usage::new(2, 1)
    );
    let mut events = run.follow(all_modes());
    let mut told = Vec::new();
    while let Some(event) = events.next().await {
        let (id, event) = event.unwrap();
        told.push(match event {
            Event::Custom(custom) => format!("{id}: {}", custom.to_json().unwrap()),
            Event::Message(message) => message.chunk().text().into_owned(),
            Event::Usage(usage) => usage.model().to_owned(),
            Event::Subgraph(inner) => match inner.of(Desk::INNER).unwrap() {
                Event::Values(ticket) => format!("{:?}", ticket.log),
                _ => continue,
            },
            Event::Update(update) => format!("{id}: {}", update.node().name()),
            _ => continue,
        });
    }
    assert_eq!(
        told.join(" | "),
        r#"[] | 10737418244: 7 | Hi | small | ["talk"] | 21474836480: inner | 25769803776: close"#
    );
}
