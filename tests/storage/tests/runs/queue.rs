//! Runs are stored, keep their order, and can be awaited from anywhere.

use std::time::Duration;

use stategraph::{ErrorKind, RunKind, RunStatus, prelude::*, testing::TestClock};
use tokio::task::JoinSet;

use super::shop::*;
use crate::rig::{Backend, on_backends};

on_backends!(all =>
    a_threads_runs_go_in_order_among_several_workers,
    each_outcome_is_the_thread_as_its_run_left_it,
    answers_resumes_and_replays_are_queued_too,
    a_question_takes_one_queued_answer_at_a_time,
    a_delayed_run_waits_for_its_time_and_holds_up_no_other,
    one_of_racing_runs_gets_a_free_thread,
);
on_backends!(memory => a_client_whose_clock_is_ahead_keeps_its_place);
on_backends!(sqlite, pgbouncer => a_refund_is_asked_for_and_paid_after_a_sleep);

async fn a_threads_runs_go_in_order_among_several_workers(backend: Backend) {
    let place = Place::new(backend).await;
    let _workers = [place.worker(), place.worker(), place.worker()];
    let mut threads = JoinSet::new();
    for id in ["a", "b", "é\0/"] {
        let thread = place.thread(id);
        threads.spawn(async move {
            let mut runs = Vec::new();
            for number in 0..8 {
                runs.push(enqueue(&thread, &number.to_string(), "").await);
            }
            finished(&runs[7]).await
        });
    }
    let expected: Vec<_> = (0..8).map(|number| format!("{number} shipped")).collect();
    assert_eq!(
        threads.join_all().await,
        [(); 3].map(|()| expected.join(" "))
    );
}

async fn each_outcome_is_the_thread_as_its_run_left_it(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    let done = enqueue(&thread, "a", "").await;
    let failed = enqueue(&thread, "b", "fail").await;
    let asking = enqueue(&thread, "c", "ask").await;
    let last = enqueue(&thread, "d", "").await;
    assert_eq!(done.status().await.unwrap(), RunStatus::Queued);
    assert_eq!(thread.status().await.unwrap(), None);

    let _worker = place.worker();
    let outcome = last.wait().await.unwrap();
    assert_eq!(outcome.values().log.join(" "), "a shipped b c d shipped");

    let elsewhere = place.thread("t");
    assert_eq!(finished(&elsewhere.run(done.id())).await, "a shipped");
    let error = elsewhere.run(failed.id()).wait().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Node);
    assert_eq!(
        error.to_string(),
        "node `work` on thread \"t\": out of stock"
    );
    let pause = elsewhere
        .run(asking.id())
        .wait()
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(pause.reason(), PauseReason::Question);
    assert_eq!(pause.values().log.join(" "), "a shipped b c");
    assert_eq!(
        outcome.dropped_questions()[0].id(),
        pause.questions()[0].id()
    );

    let statuses: Vec<_> = thread
        .runs()
        .await
        .unwrap()
        .iter()
        .map(|run| run.status())
        .collect();
    use RunStatus::{Done, Failed, Paused};
    assert_eq!(statuses, [Done, Paused, Failed, Done]);
}

async fn a_question_takes_one_queued_answer_at_a_time(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("a");
    let asked = thread
        .invoke(order("a", "ask"))
        .await
        .unwrap()
        .paused()
        .unwrap();
    let mut tries = JoinSet::new();
    for colour in ["red", "green", "blue", "black"] {
        let answer = asked.question::<AskText>().unwrap().answer(colour.into());
        let thread = place.thread("a");
        tries.spawn(async move {
            thread
                .answer(answer)
                .enqueue()
                .await
                .map_err(|error| error.kind())
        });
    }
    let (stored, refused): (Vec<_>, Vec<_>) =
        tries.join_all().await.into_iter().partition(Result::is_ok);
    assert_eq!(
        Vec::from_iter(refused.into_iter().filter_map(Result::err)),
        [ErrorKind::UnknownQuestion; 3]
    );

    stored[0].as_ref().unwrap().cancel().await.unwrap();
    let answer = asked.question::<AskText>().unwrap().answer("white".into());
    let run = thread.answer(answer).enqueue().await.unwrap();
    let _worker = place.worker();
    assert!(finished(&run).await.contains("white"));
}

async fn answers_resumes_and_replays_are_queued_too(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let thread = place.thread("t");
    let asked = enqueue(&thread, "a", "ask")
        .await
        .wait()
        .await
        .unwrap()
        .paused()
        .unwrap();
    let answer = asked.question::<AskText>().unwrap().answer("red".into());

    let call = thread
        .answer(answer.clone())
        .interrupt_before(ShopNode::Ship);
    let pause = call
        .enqueue()
        .await
        .unwrap()
        .wait()
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(pause.reason(), PauseReason::Before);
    fails(
        thread.answer(answer).enqueue().await,
        ErrorKind::UnknownQuestion,
        "was answered",
    );

    let resume = thread.resume().enqueue().await.unwrap();
    assert_eq!(finished(&resume).await, "a red shipped");
    let replay = thread.replay(pause.id()).enqueue().await.unwrap();
    assert_eq!(finished(&replay).await, "a red shipped");
    let call = thread
        .invoke(order("b", ""))
        .at(asked.id())
        .start_at(ShopNode::Ship);
    assert_eq!(
        finished(&call.enqueue().await.unwrap()).await,
        "a b shipped"
    );

    let kinds: Vec<_> = thread
        .runs()
        .await
        .unwrap()
        .iter()
        .map(|run| run.kind())
        .collect();
    use RunKind::{Input, Replay, Resume};
    assert_eq!(kinds, [Input, Replay, Resume, Resume, Input]);
}

async fn a_delayed_run_waits_for_its_time_and_holds_up_no_other(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let thread = place.thread("t");
    let delayed = thread
        .invoke(order("late", ""))
        .enqueue()
        .delay(HOUR)
        .await
        .unwrap();
    let call = thread.invoke(order("now", "")).when_busy(WhenBusy::Refuse);
    assert_eq!(
        finished(&call.enqueue().await.unwrap()).await,
        "now shipped"
    );
    assert_eq!(
        delayed.info().await.unwrap().due_at(),
        Some(place.clock.now() + HOUR)
    );

    place.clock.advance(HOUR - Duration::from_millis(1));
    catch_up(&place.app()).await;
    assert_eq!(delayed.status().await.unwrap(), RunStatus::Queued);
    place.clock.advance(Duration::from_millis(1));
    assert_eq!(finished(&delayed).await, "now shipped late shipped");
}

async fn a_client_whose_clock_is_ahead_keeps_its_place(backend: Backend) {
    let place = Place::new(backend).await;
    let ahead = TestClock::new();
    ahead.advance(HOUR);
    enqueue(&place.app().with_clock(&ahead).thread("t"), "a", "").await;
    let second = enqueue(&place.thread("t"), "b", "").await;
    let _worker = place.worker();
    assert_eq!(finished(&second).await, "a shipped b shipped");
}

async fn one_of_racing_runs_gets_a_free_thread(backend: Backend) {
    let place = Place::new(backend).await;
    let mut racers = JoinSet::new();
    for _ in 0..8 {
        let call = place
            .thread("t")
            .invoke(order("a", ""))
            .when_busy(WhenBusy::Refuse);
        racers.spawn(call.enqueue().into_future());
    }
    let (won, refused): (Vec<_>, Vec<_>) =
        racers.join_all().await.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1);
    for refusal in refused {
        fails(refusal, ErrorKind::Busy, "another run is queued");
    }
    assert_eq!(place.thread("t").runs().await.unwrap().len(), 1);
}

#[derive(GraphState, Clone, Debug, Default)]
struct Claim {
    is_paid: bool,
}

fn review(_: &Claim, ctx: &Ctx) -> Result<ClaimUpdate, NodeError> {
    let answer: Option<bool> =
        ctx.interrupt_timeout(AskYesNo::new("Refund?"), Duration::from_hours(72))?;
    ctx.sleep(Duration::from_millis(30))?;
    Ok(Claim::update().is_paid(answer == Some(true)))
}

graph! {
    Refund<Claim> {
        nodes { review }
        START -> review -> END;
    }
}

/// With the system's clock, no name and no context, and a shutdown that is not `Send`.
async fn a_refund_is_asked_for_and_paid_after_a_sleep(backend: Backend) {
    let site = backend.site();
    let app = Refund::new().with_checkpointer(site.open().await);
    let run = app
        .thread("order-1")
        .invoke(Claim::update())
        .enqueue()
        .await
        .unwrap();

    let is_paid = std::cell::Cell::new(false);
    let shutdown = async {
        let pause = run.wait().await.unwrap().paused().unwrap();
        let answer = pause.question::<AskYesNo>().unwrap().answer(true);
        let run = app
            .thread("order-1")
            .answer(answer)
            .enqueue()
            .await
            .unwrap();
        is_paid.set(run.wait().await.unwrap().done().unwrap().is_paid);
    };
    app.worker().run_until(shutdown).await.unwrap();
    assert!(is_paid.get());
}
