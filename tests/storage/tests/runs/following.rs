//! Followers get the same numbered events, from wherever and whenever they join.

use std::time::Duration;

use stategraph::{
    Error,
    prelude::*,
    stream::{EventId, Follow},
};

use super::shop::*;
use crate::{
    format::export,
    rig::{Backend, on_backends},
};

on_backends!(all =>
    a_follower_can_rejoin_after_any_event,
    a_kept_event_arrives_while_its_node_still_runs,
    the_numbers_go_on_across_a_hand_over,
);
on_backends!(memory =>
    a_follower_sees_what_a_direct_stream_sees,
    a_follower_who_rests_does_not_slow_the_run,
    a_follower_learns_how_the_run_ended,
    a_runner_that_has_lost_its_thread_keeps_no_more_events,
    a_models_tokens_and_usage_are_kept,
    a_subgraphs_events_are_kept_with_their_types,
);

fn all_modes() -> StreamMode {
    use StreamMode as M;
    M::VALUES | M::UPDATES | M::CHECKPOINTS | M::CUSTOM | M::TASKS
}

fn describe(event: &Event<Shop>) -> String {
    match event {
        Event::Values(order) => format!("values {}", order.log.join(",")),
        Event::Update(update) => format!(
            "update {} at {}",
            update.node().name(),
            update.origin().step()
        ),
        Event::Checkpoint(checkpoint) => format!("checkpoint {}", checkpoint.step()),
        Event::Custom(custom) => format!("custom {}", custom.to_json().unwrap()),
        Event::Task(task) => format!("task {} {:?}", task.node().name(), task.phase()),
        Event::Done(order) => format!("done {}", order.log.join(",")),
        Event::Paused(pause) => format!("paused {:?}", pause.reason()),
        other => panic!("{other:?}"),
    }
}

async fn read(mut events: Follow<Shop>) -> Result<Vec<(EventId, String)>, Error> {
    let mut all = Vec::new();
    while let Some(event) = events.next().await {
        let (id, event) = event?;
        all.push((id, describe(&event)));
    }
    assert!(
        all.is_sorted_by(|(one, _), (next, _)| one < next),
        "{all:?}"
    );
    Ok(all)
}

async fn texts(events: Follow<Shop>) -> Vec<String> {
    read(events)
        .await
        .unwrap()
        .into_iter()
        .map(|(_, text)| text)
        .collect()
}

async fn a_follower_can_rejoin_after_any_event(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    place.gate.let_pass(1);
    enqueue(&thread, "earlier", "").await;
    let run = thread
        .invoke(order("a", "emit"))
        .enqueue()
        .keep_events(all_modes())
        .await
        .unwrap();
    let later = enqueue(&thread, "later", "").await;
    let live = tokio::spawn(read(run.follow(all_modes())));
    let _worker = place.worker();
    finished(&later).await;

    let all = read(place.thread("t").run(run.id()).follow(all_modes()))
        .await
        .unwrap();
    assert_eq!(all.len(), 18, "{all:#?}");
    assert_eq!(live.await.unwrap().unwrap(), all);
    for (place, (id, _)) in all.iter().enumerate() {
        let id = id.to_string().parse().unwrap();
        assert_eq!(
            read(run.follow(all_modes()).after(id)).await.unwrap(),
            all[place + 1..]
        );
    }
    let mut updates = all.clone();
    updates.retain(|(_, text)| text.starts_with("update") || text.starts_with("done"));
    assert_eq!(
        read(run.follow(StreamMode::UPDATES)).await.unwrap(),
        updates
    );
}

async fn a_kept_event_arrives_while_its_node_still_runs(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let call = place.thread("t").invoke(order("a", "emit"));
    let run = call
        .enqueue()
        .keep_events(StreamMode::CUSTOM)
        .await
        .unwrap();
    let mut events = run.follow(StreamMode::VALUES | StreamMode::CUSTOM);
    for expected in ["values a", "custom \"before\""] {
        assert_eq!(describe(&events.next().await.unwrap().unwrap().1), expected);
    }
    place.gate.let_pass(1);
    assert_eq!(
        texts(events).await[..4],
        ["custom 0", "custom 1", "custom 2", "values a"]
    );
}

async fn the_numbers_go_on_across_a_hand_over(backend: Backend) {
    let place = Place::new(backend).await;
    let leaving = Working::start(place.app().worker().shutdown_grace(Default::default()));
    let call = place.thread("t").invoke(order("a", "emit"));
    let run = call
        .enqueue()
        .keep_events(StreamMode::CUSTOM)
        .await
        .unwrap();
    let live = tokio::spawn(texts(run.follow(StreamMode::CUSTOM)));
    place.gate.until_begun(1).await;
    leaving.shut_down().await;

    place.gate.let_pass(1);
    let _worker = place.worker();
    let before = "custom \"before\"";
    let expected = [
        before,
        before,
        "custom 0",
        "custom 1",
        "custom 2",
        "done a,shipped",
    ];
    assert_eq!(live.await.unwrap(), expected);
    assert_eq!(texts(run.follow(StreamMode::CUSTOM)).await, expected);
}

async fn a_follower_sees_what_a_direct_stream_sees(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    place.gate.let_pass(3);
    let mut direct = Vec::new();
    let mut stream = place
        .thread("direct")
        .invoke(order("a", "emit"))
        .stream(all_modes());
    while let Some(event) = stream.next().await {
        direct.push(describe(&event.unwrap()));
    }
    let call = place.thread("kept").invoke(order("a", "emit"));
    let kept = call.enqueue().keep_events(all_modes()).await.unwrap();
    let mut followed = texts(kept.follow(all_modes())).await;
    // A direct stream tells of an update before its task's end, and a follower with its step.
    let in_order = followed.clone();
    let mut direct_sorted = direct.clone();
    direct_sorted.sort();
    followed.sort();
    assert_eq!(followed, direct_sorted);

    let is_derived = |text: &String| !text.starts_with("custom") && !text.starts_with("task");
    direct.retain(is_derived);
    assert!(
        in_order.iter().filter(|text| is_derived(text)).eq(&direct),
        "{in_order:#?}"
    );
    let plain = enqueue(&place.thread("plain"), "a", "emit").await;
    assert_eq!(texts(plain.follow(all_modes())).await, direct);
}

async fn chatter(order: &Order, ctx: &Ctx) -> OrderUpdate {
    for number in 0..100 {
        ctx.emit(order.log.len() * 100 + number).await;
    }
    Order::update().log("step")
}

fn has_said_enough(order: &Order) -> bool {
    order.log.len() == 50
}

graph! {
    Chatter<Order> {
        nodes { chatter }
        START -> chatter -> if has_said_enough { END } else { chatter };
    }
}

async fn a_follower_who_rests_does_not_slow_the_run(backend: Backend) {
    let place = Place::new(backend).await;
    let app = Chatter::new().with_checkpointer(place.database.clone());
    let _worker = Working::start(app.worker());
    let call = app.thread("t").invoke(Order::update());
    let run = call
        .enqueue()
        .keep_events(StreamMode::CUSTOM)
        .await
        .unwrap();
    let mut events = run.follow(StreamMode::CUSTOM | StreamMode::VALUES);
    events.next().await.unwrap().unwrap();
    run.wait().await.unwrap().done().unwrap();

    let mut emitted = 0;
    while let Some(event) = events.next().await {
        match event.unwrap().1 {
            Event::Custom(custom) => {
                assert_eq!(custom.to_json().unwrap(), emitted);
                emitted += 1;
            }
            Event::Values(order) | Event::Done(order) => assert_eq!(order.log.len() * 100, emitted),
            other => panic!("{other:?}"),
        }
    }
    assert_eq!(emitted, 5_000);
}

async fn a_follower_learns_how_the_run_ended(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let thread = place.thread("t");
    let asking = enqueue(&thread, "a", "ask").await;
    assert_eq!(
        texts(asking.follow(StreamMode::VALUES)).await,
        ["values a", "paused Question"]
    );
    let failing = enqueue(&thread, "b", "fail").await;
    fails(
        read(failing.follow(StreamMode::VALUES)).await,
        ErrorKind::Node,
        "out of stock",
    );

    let hanging = enqueue(&thread, "c", "hang").await;
    let mut events = hanging.follow(StreamMode::VALUES);
    assert_eq!(
        describe(&events.next().await.unwrap().unwrap().1),
        "values a,b,c"
    );
    hanging.roll_back().await.unwrap();
    finished(&enqueue(&thread, "d", "").await).await;
    fails(
        events.next().await.unwrap(),
        ErrorKind::Cancelled,
        "rolled back",
    );
    assert!(events.next().await.is_none());
    fails(
        read(thread.run("none").follow(StreamMode::VALUES)).await,
        ErrorKind::UnknownRun,
        "no run",
    );
}

async fn a_models_tokens_and_usage_are_kept(backend: Backend) {
    let place = Place::new(backend).await;
    let usage = stategraph::message::Usage::new(9, 4);
    let reply = Message::assistant("One word at a time")
        .with_model("small")
        .with_usage(usage);
    let agent = create_agent(ScriptedModel::new().reply(reply))
        .build()
        .unwrap();
    let app = agent.with_checkpointer(place.database.clone());
    let _worker = Working::start(app.worker());
    let modes = StreamMode::MESSAGES | StreamMode::USAGE;
    let run = app
        .thread("t")
        .invoke(Message::user("Hi"))
        .enqueue()
        .keep_events(modes)
        .await
        .unwrap();
    assert_eq!(run.wait().await.unwrap().usage().of("small"), usage);

    let mut events = run.follow(modes);
    let mut pieces = Vec::new();
    let mut usages = Vec::new();
    while let Some(event) = events.next().await {
        match event.unwrap().1 {
            Event::Message(event) => pieces.push(event.chunk().text().into_owned()),
            Event::Usage(event) => usages.push(event.usage()),
            _ => {}
        }
    }
    assert!(
        pieces.len() > 1 && pieces.concat() == "One word at a time",
        "{pieces:?}"
    );
    assert_eq!(usages, [usage]);
}

graph! {
    Mall<Order, Gate> {
        nodes { shop: Shop }
        START -> shop -> END;
    }
}

async fn a_subgraphs_events_are_kept_with_their_types(backend: Backend) {
    let place = Place::new(backend).await;
    let app = Mall::new(Shop::new())
        .with_checkpointer(place.database.clone())
        .with_context(place.gate.clone());
    let _worker = Working::start(app.worker());
    let modes = StreamMode::UPDATES | StreamMode::VALUES | StreamMode::SUBGRAPHS;
    let run = app
        .thread("t")
        .invoke(order("a", ""))
        .enqueue()
        .keep_events(modes)
        .await
        .unwrap();

    let mut events = run.follow(modes);
    let mut inside = Vec::new();
    while let Some(event) = events.next().await {
        if let Event::Subgraph(event) = event.unwrap().1 {
            inside.push(describe(&event.of(Mall::SHOP).unwrap()));
        }
    }
    let expected = [
        "values a",
        "update work at 1",
        "values a",
        "update ship at 2",
        "values a,shipped",
    ];
    assert_eq!(inside, expected);
}

async fn a_runner_that_has_lost_its_thread_keeps_no_more_events(backend: Backend) {
    let place = Place::new(backend).await;
    let worker = place.worker();
    let thread = place.thread("t");
    let call = thread.invoke(order("a", "emit")).enqueue();
    let run = call.keep_events(StreamMode::CUSTOM).await.unwrap();
    run.follow(StreamMode::CUSTOM)
        .next()
        .await
        .unwrap()
        .unwrap();
    let update = place.thread("t").update(Order::update()).go_to_end();
    update.when_busy(WhenBusy::TakeOver).await.unwrap();
    let batches = async || {
        export(place.database.clone(), "t")
            .await
            .unwrap()
            .matches("\"custom\"")
            .count()
    };
    assert_eq!(batches().await, 1);

    // A runner trusts its claim for less than this.
    tokio::time::sleep(Duration::from_millis(250)).await;
    place.gate.let_pass(1);
    worker.shut_down().await;
    assert_eq!(batches().await, 1);
}
