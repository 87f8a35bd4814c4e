//! Sleeps and deadlines fire once, never early, and at any depth.

use std::{pin::Pin, sync::Mutex, time::Duration};

use stategraph::{RunKind, RunStatus, StopReason, agent::Review, prelude::*};

use super::shop::*;
use crate::rig::{Backend, Meddled, Meddling, on_backends};

on_backends!(all =>
    a_run_sleeps_until_its_time_and_later_runs_wait_for_it,
    a_deadline_fires_with_the_settings_of_its_call,
    an_answer_that_was_queued_in_time_beats_a_late_worker,
    an_answer_that_races_its_deadline_has_one_winner,
    runs_behind_a_sleep_go_on_when_it_is_cut_short,
);
on_backends!(memory =>
    a_direct_resume_fires_what_is_due_and_nothing_else,
    only_the_next_run_can_go_before_a_deadline,
    a_call_that_ends_a_sleep_goes_before_the_runs_behind_it,
    input_from_after_a_deadline_waits_for_a_worker_whose_clock_is_behind,
    a_stopped_thread_keeps_its_timer_for_the_next_resume,
    timers_in_subgraphs_and_parallel_tasks_each_have_their_time,
    a_tool_sleeps_and_an_approval_runs_out,
);

const MOMENT: Duration = Duration::from_millis(1);

async fn a_run_sleeps_until_its_time_and_later_runs_wait_for_it(backend: Backend) {
    let place = Place::new(backend).await;
    let _workers = [place.worker(), place.worker()];
    let thread = place.thread("t");
    let sleeper = enqueue(&thread, "a", "sleep").await;
    let next = enqueue(&thread, "b", "").await;
    until_status(&sleeper, RunStatus::Sleeping).await;

    let wakes_at = Some(place.clock.now() + HOUR);
    let state = thread.state().await.unwrap();
    assert!(state.questions().is_empty());
    assert_eq!(
        (state.stop_reason(), state.wakes_at()),
        (Some(StopReason::Sleeping), wakes_at)
    );
    assert_eq!(thread.status().await.unwrap(), Some(Status::Paused));
    assert_eq!(sleeper.info().await.unwrap().due_at(), wakes_at);

    place.clock.advance(HOUR - MOMENT);
    catch_up(&place.app()).await;
    assert_eq!(log(&thread).await, "a");
    place.clock.advance(MOMENT);
    assert_eq!(finished(&sleeper).await, "a shipped");
    assert_eq!(finished(&next).await, "a shipped b shipped");
    assert_eq!(thread.runs().await.unwrap().len(), 2);
}

/// The worker stalls in its turn, so the time that it has read is behind.
async fn input_from_after_a_deadline_waits_for_a_worker_whose_clock_is_behind(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    let asking = thread.invoke(order("a", "ask"));
    asking.await.unwrap().paused().unwrap();
    let early = enqueue(&thread, "early", "").await;

    let (clock, late_thread) = (place.clock.clone(), thread.clone());
    let meanwhile: Pin<Box<dyn Future<Output = ()> + Send>> = Box::pin(async move {
        early.cancel().await.unwrap();
        clock.advance(HOUR);
        enqueue(&late_thread, "late", "").await;
    });
    let meanwhile = Mutex::new(Some(meanwhile));
    let stalling = Meddled::new(&place.database, move |operation, _| {
        let stall = meanwhile.lock().unwrap().take_if(|_| operation == "head");
        stall.map_or(Meddling::Pass, Meddling::After)
    });
    let _worker = Working::start(place.app_on(stalling).worker());
    until(async || log(&thread).await.ends_with("late shipped")).await;
    assert_eq!(log(&thread).await, "a no answer shipped late shipped");
}

async fn a_deadline_fires_with_the_settings_of_its_call(backend: Backend) {
    let place = Place::new(backend).await;
    let _workers = [place.worker(), place.worker()];
    let thread = place.thread("t");
    let call = thread.invoke(order("a", "ask")).metadata("user", "ada");
    let pause = call
        .interrupt_before(ShopNode::Ship)
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(
        pause.questions()[0].deadline(),
        Some(place.clock.now() + HOUR)
    );

    place.clock.advance(HOUR);
    until(async || !thread.runs().await.unwrap().is_empty()).await;
    let runs = thread.runs().await.unwrap();
    let fired = thread
        .run(runs[0].id())
        .wait()
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(
        (runs[0].kind(), fired.reason()),
        (RunKind::Timer, PauseReason::Before)
    );
    assert_eq!(fired.values().log, ["a", "no answer"]);
    assert_eq!(fired.metadata(), pause.metadata());
    assert_eq!(runs[0].metadata()["user"], "ada");

    let late = thread.answer(pause.question::<AskText>().unwrap().answer("red".into()));
    fails(
        late.await,
        ErrorKind::UnknownQuestion,
        "its deadline has passed",
    );
    catch_up(&place.app()).await;
    assert_eq!(thread.runs().await.unwrap().len(), 1);
}

async fn an_answer_that_was_queued_in_time_beats_a_late_worker(backend: Backend) {
    let place = Place::new(backend).await;
    let [prompt, late] = ["prompt", "late"].map(|id| place.thread(id));
    let mut answers = Vec::new();
    for thread in [&prompt, &late] {
        let pause = thread
            .invoke(order("a", "ask"))
            .await
            .unwrap()
            .paused()
            .unwrap();
        answers.push(pause.question::<AskText>().unwrap().answer("red".into()));
    }
    place.clock.advance(HOUR - MOMENT);
    let in_time = prompt.answer(answers[0].clone()).enqueue().await.unwrap();
    place.clock.advance(MOMENT);
    let refused = late.answer(answers[1].clone());
    fails(
        refused.enqueue().await,
        ErrorKind::UnknownQuestion,
        "the deadline",
    );
    fails(
        late.answer(answers[1].clone()).await,
        ErrorKind::UnknownQuestion,
        "the deadline",
    );
    let after = enqueue(&late, "b", "").await;

    let _worker = place.worker();
    assert_eq!(finished(&in_time).await, "a red shipped");
    assert_eq!(finished(&after).await, "a no answer shipped b shipped");
}

/// The answerer's clock is behind the worker's, so only the claim can decide.
async fn an_answer_that_races_its_deadline_has_one_winner(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..12 {
        let id = format!("t{round}");
        let asked = place
            .thread(&id)
            .invoke(order("a", "ask"))
            .await
            .unwrap()
            .paused()
            .unwrap();
        let answer = asked.question::<AskText>().unwrap().answer("red".into());
        let behind = place.app().with_clock(&Default::default()).thread(&id);

        place.clock.advance(HOUR);
        std::thread::sleep(Duration::from_micros(rng.u64(..6_000)));
        let answered = match round % 2 {
            0 => behind.answer(answer).await,
            _ => async { behind.answer(answer).enqueue().await?.wait().await }.await,
        };
        let expected = match answered {
            Ok(_) => "a red shipped",
            refused => {
                fails(
                    refused,
                    ErrorKind::UnknownQuestion,
                    "no question with the id",
                );
                "a no answer shipped"
            }
        };
        until(async || behind.status().await.unwrap() == Some(Status::Done)).await;
        assert_eq!(log(&behind).await, expected);
    }
}

async fn runs_behind_a_sleep_go_on_when_it_is_cut_short(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    for (how, expected) in [
        ("cancel", "a b shipped"),
        ("roll back", "b shipped"),
        ("update", "a by hand b shipped"),
        ("update of a direct call", "a by hand b shipped"),
    ] {
        let thread = place.thread(how);
        let mut call = thread.invoke(order("a", "sleep"));
        if how != "update of a direct call" {
            call = call.call_id("sleeper");
        }
        assert_eq!(
            call.await.unwrap().paused().unwrap().reason(),
            PauseReason::Sleeping
        );
        let next = enqueue(&thread, "b", "").await;
        catch_up(&place.app()).await;
        assert_eq!(next.status().await.unwrap(), RunStatus::Queued);

        match how {
            "cancel" => _ = thread.run("sleeper").cancel().await.unwrap(),
            "roll back" => _ = thread.run("sleeper").roll_back().await.unwrap(),
            _ => {
                _ = thread
                    .update(order("by hand", ""))
                    .go_to_end()
                    .await
                    .unwrap()
            }
        }
        assert_eq!(finished(&next).await, expected);
    }
    let sleeper = place.thread("update").run("sleeper");
    assert_eq!(sleeper.status().await.unwrap(), RunStatus::Cancelled);
}

/// The caller is so slow that a worker has a whole turn before each of its operations.
async fn a_call_that_ends_a_sleep_goes_before_the_runs_behind_it(backend: Backend) {
    let place = Place::new(backend).await;
    let app = place.app();
    let slow = Meddled::new(&place.database, move |_, _| {
        let app = app.clone();
        Meddling::After(Box::pin(async move { catch_up(&app).await }))
    });
    let slow = place.app_on(slow);
    let _worker = place.worker();
    for (how, expected) in [
        ("update", "a by hand b shipped"),
        ("input", "a by hand shipped b shipped"),
    ] {
        let thread = place.thread(how);
        let sleeper = enqueue(&thread, "a", "sleep").await;
        let next = enqueue(&thread, "b", "").await;
        until_status(&sleeper, RunStatus::Sleeping).await;

        let (thread, by_hand) = (slow.thread(how), order("by hand", ""));
        match how {
            "update" => _ = thread.update(by_hand).go_to_end().await.unwrap(),
            _ => _ = thread.invoke(by_hand).await.unwrap(),
        }
        assert_eq!(finished(&next).await, expected);
        assert_eq!(sleeper.status().await.unwrap(), RunStatus::Cancelled);
    }
}

async fn a_direct_resume_fires_what_is_due_and_nothing_else(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    let call = thread
        .invoke(order("a", "sleep"))
        .call_id("first")
        .metadata("user", "ada");
    let wakes_at = call.await.unwrap().paused().unwrap().wakes_at();

    place.clock.advance(HOUR - MOMENT);
    let early = thread.resume().await.unwrap().paused().unwrap();
    assert_eq!(
        (early.reason(), early.wakes_at()),
        (PauseReason::Sleeping, wakes_at)
    );
    place.clock.advance(MOMENT);
    assert_eq!(
        thread.resume().await.unwrap().done().unwrap().log,
        ["a", "ada", "shipped"]
    );
    assert_eq!(finished(&thread.run("first")).await, "a ada shipped");

    let without_thread = Shop::new()
        .invoke(order("a", "sleep"))
        .context(place.gate.clone());
    fails(
        without_thread.await,
        ErrorKind::Paused,
        "a node sleeps, but the run has no thread",
    );
}

async fn a_stopped_thread_keeps_its_timer_for_the_next_resume(backend: Backend) {
    let place = Place::new(backend).await;
    let _worker = place.worker();
    let thread = place.thread("t");
    let run = enqueue(&thread, "a", "sleep").await;
    until_status(&run, RunStatus::Sleeping).await;
    run.cancel().await.unwrap();

    // A later run makes the worker look at the thread, and find no timer to fire.
    place.clock.advance(HOUR / 2);
    let refused = thread
        .invoke(order("b", ""))
        .refuse_if_paused()
        .enqueue()
        .await
        .unwrap();
    fails(refused.wait().await, ErrorKind::ThreadPaused, "steps left");
    catch_up(&place.app()).await;
    assert!(thread.resume().await.unwrap().paused().is_some());
    place.clock.advance(HOUR / 2);
    until(async || log(&thread).await == "a shipped").await;

    let cancelled = place.thread("cancelled");
    let run = enqueue(&cancelled, "a", "sleep").await;
    until_status(&run, RunStatus::Sleeping).await;
    run.cancel().await.unwrap();
    place.clock.advance(HOUR);
    catch_up(&place.app()).await;
    assert_eq!(log(&cancelled).await, "a");
}

fn nap_twice(_: &Order, ctx: &Ctx) -> Result<OrderUpdate, NodeError> {
    ctx.sleep(HOUR)?;
    ctx.sleep(Duration::ZERO)?;
    ctx.sleep(2 * HOUR)?;
    Ok(Order::update().log("inner"))
}

fn ask_briefly(_: &Order, ctx: &Ctx) -> Result<OrderUpdate, NodeError> {
    let answer = ctx.interrupt_timeout(AskYesNo::new("Well?"), 2 * HOUR)?;
    Ok(Order::update().log(format!("{answer:?}")))
}

graph! {
    Inner<Order> {
        nodes { nap_twice }
        START -> nap_twice -> END;
    }
}

graph! {
    Outer<Order> {
        nodes { inner: Inner, #[allow(parallel_writes)] ask_briefly }
        START -> inner -> END;
        START -> ask_briefly -> END;
    }
}

async fn timers_in_subgraphs_and_parallel_tasks_each_have_their_time(backend: Backend) {
    let place = Place::new(backend).await;
    let app = Outer::new(Inner::new())
        .with_checkpointer(place.database.clone())
        .with_clock(&place.clock);
    let _worker = Working::start(app.worker());
    let thread = app.thread("t");
    let start = place.clock.now();
    let pause = thread
        .invoke(Order::update())
        .await
        .unwrap()
        .paused()
        .unwrap();
    assert_eq!(
        (pause.reason(), pause.questions().len()),
        (PauseReason::Question, 1)
    );

    for (hours, status) in [(2, Status::Waiting), (3, Status::Paused)] {
        place.clock.advance(HOUR);
        until(async || {
            let wakes_at = thread.state().await.unwrap().wakes_at();
            wakes_at == Some(start + hours * HOUR) && thread.status().await.unwrap() == Some(status)
        })
        .await;
    }
    place.clock.advance(HOUR);
    until(async || thread.status().await.unwrap() == Some(Status::Done)).await;
    let mut log = thread.state().await.unwrap().values().log.clone();
    log.sort();
    assert_eq!(log, ["None", "inner"]);
}

/// Waits for the bank.
#[tool]
fn wait(runtime: &ToolRuntime) -> Result<String, NodeError> {
    runtime.sleep(HOUR)?;
    Ok("waited".into())
}

/// Pays.
#[tool]
fn pay() -> String {
    "paid".into()
}

async fn a_tool_sleeps_and_an_approval_runs_out(backend: Backend) {
    let place = Place::new(backend).await;
    let calls = [
        ToolCall::new("1", "wait", "{}"),
        ToolCall::new("2", "pay", "{}"),
    ];
    let app_with = |approval: Approval, model| {
        let agent = create_agent(model)
            .tools(tools![wait, pay])
            .middleware(approval);
        agent
            .build()
            .unwrap()
            .with_checkpointer(place.database.clone())
            .with_clock(&place.clock)
    };
    let approval = || Approval::of([Review::new("pay").timeout(2 * HOUR)]).timeout(9 * HOUR);
    let first_reply = || {
        ScriptedModel::new()
            .reply(calls[0].clone())
            .reply(calls[1].clone())
    };

    // The second deploy no longer asks about the tool, and must not run it either.
    for (id, later_approval) in [("same", approval()), ("removed", Approval::of(["pay"; 0]))] {
        let thread = app_with(approval(), first_reply()).thread(id);
        let asleep = thread
            .invoke(Message::user("Go"))
            .await
            .unwrap()
            .paused()
            .unwrap();
        assert_eq!(asleep.reason(), PauseReason::Sleeping);
        place.clock.advance(HOUR);
        let asking = thread.resume().await.unwrap().paused().unwrap();
        assert_eq!(
            asking.questions()[0].deadline(),
            Some(place.clock.now() + 2 * HOUR)
        );

        place.clock.advance(2 * HOUR);
        let later = app_with(later_approval, ScriptedModel::new().reply("Sorry.")).thread(id);
        let chat = later.resume().await.unwrap().done().unwrap();
        assert_eq!(chat.messages[2].text(), "waited");
        assert_eq!(
            chat.messages[4].text(),
            "Nobody approved this call in time, so it was not run."
        );
    }
}

#[test]
fn in_a_unit_test_a_sleep_returns_at_once_and_a_deadline_can_pass() {
    let ctx = Ctx::new(()).with_timeout::<AskYesNo>().unwrap();
    let mut order = Order::default();
    order.apply(nap_twice(&order, &ctx).unwrap()).unwrap();
    order.apply(ask_briefly(&order, &ctx).unwrap()).unwrap();
    assert_eq!(order.log, ["inner", "None"]);
    assert_eq!(ctx.slept(), [HOUR, Duration::ZERO, 2 * HOUR]);
}

async fn only_the_next_run_can_go_before_a_deadline(backend: Backend) {
    let place = Place::new(backend).await;
    let thread = place.thread("t");
    let asking = thread.invoke(order("a", "ask"));
    asking.await.unwrap().paused().unwrap();
    let late = thread.invoke(order("late", "")).enqueue().delay(2 * HOUR);
    let late = late.await.unwrap();
    enqueue(&thread, "early", "").await;

    place.clock.advance(2 * HOUR);
    let _worker = place.worker();
    assert_eq!(finished(&late).await, "a no answer shipped late shipped");
}
