//! Posting, awaiting, following and cancelling from a process that has no worker.

use std::time::Duration;

use fleet::{Desk, Order, database, office};
use serde_json::json;
use stategraph::{RunStatus, json::Call, prelude::*};
use stategraph_temporal::Temporal;
use temporalio_common::protos::temporal::api::enums::v1::EventType;

use crate::rig::{HOUR, Rig, done, in_time, outcome, until};

#[tokio::test]
async fn runs_go_in_order_on_any_worker_and_the_mailbox_then_ends() {
    let rig = Rig::new().await;
    let _workers = [rig.start("threads"), rig.start("threads")];
    let inputs = Vec::from_iter((0..20).map(|number| number.to_string()));
    let mut last = None;
    for input in &inputs {
        last = Some(rig.post(input, Order::Nothing).await);
    }
    assert_eq!(done(&last.unwrap()).await.inputs, inputs);
    rig.until_mailbox_closes().await;
    assert_eq!(rig.printed("work").len(), 20);
}

#[tokio::test]
async fn a_run_can_be_followed() {
    let rig = Rig::new().await;
    let _worker = rig.start("threads");
    let call = rig.thread().invoke(Desk::update().order(Order::Emit(3)));
    let run = call
        .enqueue()
        .keep_events(StreamMode::CUSTOM)
        .await
        .unwrap();
    let mut events = run.follow(StreamMode::CUSTOM);
    let mut numbers = Vec::new();
    while let Some(event) = in_time(events.next()).await {
        if let (_, Event::Custom(custom)) = event.unwrap() {
            numbers.push(custom.to_json().unwrap());
        }
    }
    assert_eq!(numbers, [0, 1, 2]);
}

#[tokio::test]
async fn of_two_answers_the_first_counts_and_the_second_is_refused() {
    let rig = Rig::new().await;
    let _workers = [rig.start("threads"), rig.start("threads")];
    let asking = rig.post("one", Order::Ask(HOUR)).await;
    let pause = outcome(&asking).await.unwrap().paused().unwrap();
    let question = pause.question::<AskText>().unwrap();
    let answer = async |name: &str| {
        let call = rig.thread().answer(question.answer(name.into()));
        call.enqueue().await
    };
    let (name, run, refusal) = match tokio::join!(answer("Ada"), answer("Bob")) {
        (Ok(run), Err(refusal)) => ("Ada", run, refusal),
        (Err(refusal), Ok(run)) => ("Bob", run, refusal),
        both => panic!("{both:?}"),
    };
    assert_eq!(refusal.kind(), ErrorKind::UnknownQuestion);
    assert_eq!(done(&run).await.results, [name]);
    // The deadline's timer does not keep it open.
    rig.until_mailbox_closes().await;
}

#[tokio::test]
async fn a_deadline_and_a_delay_are_temporals_timers() {
    let rig = Rig::new().await;
    let _worker = rig.start("threads");
    rig.post("one", Order::Ask(Duration::from_secs(3))).await;
    let later = rig
        .thread()
        .invoke(Desk::update().inputs("two").order(Order::Nothing));
    let later = later.enqueue().delay(Duration::from_secs(8)).await.unwrap();
    let desk = done(&later).await;
    assert_eq!((desk.results, desk.filed), (vec!["nobody".to_owned()], 2));
    assert!(rig.history_has(EventType::TimerFired).await);
}

#[tokio::test]
async fn the_sleep_of_a_direct_call_is_posted_and_so_is_its_end() {
    let rig = Rig::new().await;
    let _worker = rig.start("threads");
    let sleep = Desk::update().inputs("one").order(Order::Sleep(HOUR));
    let pause = rig.thread().invoke(sleep).await.unwrap().paused();
    assert!(pause.is_some());
    until(async || rig.history_has(EventType::TimerStarted).await).await;

    let behind = rig.post("three", Order::Nothing).await;
    let direct = Desk::update().inputs("two").order(Order::Nothing);
    rig.thread().invoke(direct).await.unwrap().done().unwrap();
    assert_eq!(done(&behind).await.inputs, ["one", "two", "three"]);
}

#[tokio::test]
async fn a_cancel_stops_the_node_and_the_next_run_goes_on() {
    let rig = Rig::new().await;
    let _worker = rig.start("threads one-thread");
    let held = rig.post("one", Order::Hold).await;
    let sleeper = rig.post("two", Order::Sleep(HOUR)).await;
    let last = rig.post("three", Order::Nothing).await;
    rig.until_printed("work", 1).await;

    // This only stores the request, so it is the worker that has to end the run.
    let json = rig.app.json();
    json.request_cancel(&rig.name, held.id(), stategraph::json::Cancel::KeepSteps)
        .await
        .unwrap();
    assert_eq!(
        outcome(&held).await.unwrap_err().kind(),
        ErrorKind::Cancelled
    );

    until(async || rig.history_has(EventType::TimerStarted).await).await;
    assert_eq!(sleeper.roll_back().await.unwrap(), RunStatus::RolledBack);
    let desk = done(&last).await;
    assert_eq!(desk.inputs, ["one", "three"]);
    assert_eq!(desk.filed, 1);
    rig.until_mailbox_closes().await;
}

/// The state as a careless deploy has it.
#[derive(GraphState, Clone, Debug, Default)]
struct OtherDesk {
    order: u64,
}

fn work(_: &OtherDesk) {}

graph! {
    OtherOffice<OtherDesk> {
        nodes { work }
        START -> work -> END;
    }
}

#[tokio::test]
async fn an_input_that_does_not_decode_fails_its_own_run_and_no_other() {
    let rig = Rig::new().await;
    let call = Call::input(json!({"sum": "many"}));
    let refusal = rig.app.json().enqueue(&rig.name, call).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidInput);

    let other = OtherOffice::new().with_checkpointer(database(false).await);
    let other = other
        .with_name(&rig.name)
        .with_dispatcher(rig.temporal.clone());
    let misfit = other
        .thread(&rig.name)
        .invoke(OtherDesk::update().order(99));
    let misfit = misfit.enqueue().await.unwrap();
    let next = rig.post("two", Order::Nothing).await;

    let _worker = rig.start("threads");
    assert_eq!(done(&next).await.inputs, ["two"]);
    assert_eq!(misfit.status().await.unwrap(), RunStatus::Failed);
    rig.until_mailbox_closes().await;
}

#[tokio::test]
async fn a_mailbox_continues_as_new_during_a_run_and_loses_no_post_or_timer() {
    let rig = Rig::new().await;
    let _workers = [rig.start("threads"), rig.start("threads")];
    let mut inputs = vec!["held".to_owned()];
    rig.post("held", Order::Hold).await;
    rig.until_printed("work", 1).await;
    for number in 0..100 {
        inputs.push(number.to_string());
        rig.post(&number.to_string(), Order::Nothing).await;
    }
    until(async || rig.continued_from().await.is_some()).await;

    inputs.push("sleeper".into());
    let last = rig
        .post("sleeper", Order::Sleep(Duration::from_secs(2)))
        .await;
    rig.open_gate();
    assert_eq!(done(&last).await.inputs, inputs);
    assert_eq!(rig.printed("worked").len(), 102);
    rig.until_mailbox_closes().await;
}

#[tokio::test]
async fn a_run_that_was_stored_and_never_posted_is_found() {
    let rig = Rig::new().await;
    let _worker = rig.start("threads");
    done(&rig.post("one", Order::Nothing).await).await;
    rig.until_mailbox_closes().await;

    let unposted = office(&rig.name, database(false).await, &rig.temporal);
    let call = unposted
        .thread(&rig.name)
        .invoke(Desk::update().inputs("two"));
    assert_eq!(
        done(&call.enqueue().await.unwrap()).await.inputs,
        ["one", "two"]
    );
}

#[tokio::test]
async fn any_thread_id_has_a_mailbox_of_its_own() {
    let rig = Rig::new().await;
    let _worker = rig.start("threads");
    let long = "é".repeat(230);
    let ends = [
        "\n",
        "\t",
        "#",
        "",
        &format!("{long}a"),
        &format!("{long}b"),
    ];
    let mut runs = Vec::new();
    for end in ends {
        // Two threads in one mailbox would leave one of them asleep.
        let order = Order::Sleep(Duration::from_secs(2));
        runs.push(
            rig.post_to(&format!("{}/{end}", rig.name), end, order)
                .await,
        );
    }
    for (run, end) in runs.iter().zip(ends) {
        assert_eq!(done(run).await.inputs, [end]);
    }
}

#[tokio::test]
async fn a_worker_that_is_dropped_leaves_its_run_to_another() {
    let rig = Rig::new().await;
    let run = rig.post("one", Order::Hold).await;
    // This process has no gate, so its node would wait for ever.
    let worker = rig.app.worker().run_until(std::future::pending::<()>());
    tokio::select! {
        ended = worker => panic!("{ended:?}"),
        () = until(async || run.status().await.unwrap() == RunStatus::Running) => {}
    }
    rig.open_gate();
    let _other = rig.start("threads");
    assert_eq!(done(&run).await.inputs, ["one"]);
}

#[tokio::test]
async fn an_address_that_cannot_be_used_is_refused_at_once() {
    use stategraph_temporal::ErrorKind;

    let url = std::env::var("STATEGRAPH_TEMPORAL_URL").unwrap();
    let error = Temporal::connect_to_namespace(&url, "nowhere")
        .await
        .unwrap_err();
    assert!(error.to_string().contains("nowhere"), "{error}");
    for (url, advice) in [
        (url.replace("http://", ""), "write one like"),
        (url.replace("http://", "https://"), "the feature `tls`"),
    ] {
        let error = Temporal::connect(&url).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidSetting);
        assert!(error.to_string().contains(advice), "{error}");
    }
}
