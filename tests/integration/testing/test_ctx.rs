use stategraph::limits::STREAM_BUFFER;

use super::*;
use crate::rig::{Ask, input};

#[tokio::test]
async fn the_builders_compose_in_any_order() {
    let store = StoreHandle::from(Memory::new());
    store.put(["users"], "drink", "tea").await.unwrap();
    let builders: [&dyn Fn(Ctx<u8>) -> Ctx<u8>; 5] = [
        &|ctx| ctx.with_store(&store),
        &|ctx| ctx.with_thread_id("t"),
        &|ctx| ctx.with_metadata("user", "ada"),
        &|ctx| ctx.with_metadata("plan", 2),
        &|ctx| ctx.with_answer::<AskYesNo>(true).unwrap(),
    ];
    // Each of the 120 numbers picks another order.
    for mut number in 0..120 {
        let mut left = builders.to_vec();
        let mut ctx = Ctx::new(7);
        while !left.is_empty() {
            let place = number % left.len();
            number /= left.len();
            ctx = left.remove(place)(ctx);
        }
        assert_eq!(*ctx.context(), 7);
        assert_eq!(ctx.thread_id(), Some("t"));
        assert_eq!(ctx.metadata()["user"], "ada");
        assert_eq!(ctx.metadata()["plan"], 2);
        let drink = ctx.store().unwrap().get::<String>(["users"], "drink");
        assert_eq!(drink.await.unwrap().unwrap(), "tea");
        assert!(ctx.interrupt(AskYesNo::new("Send?")).unwrap());
        ctx.emit(1_u8).await;
        assert_eq!(ctx.emitted::<u8>(), [1]);
        assert_eq!(ctx.asked::<AskYesNo>().unwrap().len(), 1);
    }
}

#[tokio::test]
async fn it_keeps_more_events_than_a_stream_holds() {
    let ctx = Ctx::new(());
    let numbers: Vec<usize> = (0..STREAM_BUFFER * 10).collect();
    for &number in &numbers {
        ctx.branch("inner").emit(number).await;
    }
    ctx.without_context().emit("done").await;

    assert_eq!(ctx.emitted::<usize>(), numbers);
    let events = ctx.emitted_events();
    assert_eq!(events.len(), numbers.len() + 1);
    assert_eq!(events.last().unwrap().to_json().unwrap(), "done");
}

#[tokio::test]
async fn two_built_on_one_do_not_see_each_other() {
    let base = Ctx::new(());
    let ada = base.clone().with_metadata("user", "ada");
    let bob = base.with_metadata("user", "bob");
    ada.emit(1_u8).await;
    assert!(bob.emitted_events().is_empty());
}

#[test]
fn it_shows_answered_and_open_questions_by_type() {
    let ctx = Ctx::new(()).with_answer::<Ask>("Ada".into()).unwrap();
    assert!(ctx.asked::<Ask>().unwrap().is_empty());
    assert_eq!(ctx.interrupt(Ask("name".into())).unwrap(), "Ada");
    ctx.interrupt(AskYesNo::new("Sure?")).unwrap_err();
    ctx.interrupt(Ask("city".into())).unwrap_err();

    let asked = ctx.asked::<Ask>().unwrap();
    let texts: Vec<_> = asked.into_iter().map(|ask| ask.0).collect();
    assert_eq!(texts, ["name", "city"]);
    assert_eq!(ctx.asked::<AskYesNo>().unwrap(), [AskYesNo::new("Sure?")]);
}

/// Reports from a thread that may block.
#[tool]
fn blocking(runtime: ToolRuntime) -> String {
    runtime.blocking_emit(1_u8);
    runtime.thread_id().unwrap_or_default().to_owned()
}

/// Reports from a future.
#[tool]
async fn waiting(runtime: ToolRuntime) -> String {
    runtime.emit(2_u8).await;
    String::new()
}

#[test]
fn a_blocking_tool_needs_no_runtime() {
    let ctx = Ctx::new(()).with_thread_id("t");
    assert_eq!(blocking(ToolRuntime::new((), ctx.clone(), "1")), "t");
    assert_eq!(ctx.emitted::<u8>(), [1]);
}

#[tokio::test]
async fn it_shows_what_tools_emit_by_hand_and_in_a_tool_node() {
    let ctx = Ctx::new(());
    blocking(ToolRuntime::new((), ctx.clone(), "1"));
    waiting(ToolRuntime::new((), ctx.clone(), "2")).await;
    assert_eq!(ctx.emitted::<u8>(), [1, 2]);

    let calls =
        ["blocking", "waiting"].map(|name| ToolCall::new(name, name, serde_json::json!({})));
    let reply = Message::new(Role::Assistant).with_blocks(calls.map(Into::into));
    let mut chat = MessagesState::default();
    chat.messages.push(reply);
    let node = ToolNode::<MessagesState>::new(tools![blocking, waiting]).unwrap();
    let ctx = Ctx::new(());
    let results = node.run(&chat, &ctx).await.unwrap();
    chat.apply(results).unwrap();
    assert_eq!(chat.messages.len(), 3);
    let mut emitted = ctx.emitted::<u8>();
    emitted.sort_unstable();
    assert_eq!(emitted, [1, 2]);
}

async fn report(_: &Trace, ctx: &Ctx) -> crate::rig::TraceUpdate {
    ctx.emit(3_u8).await;
    Trace::update().total(ctx.emitted_events().len() as u8)
}

graph! { Report<Trace> { nodes { report } START -> report -> END; } }

#[tokio::test]
async fn it_shows_what_a_called_graph_emits_and_a_run_keeps_nothing() {
    let ctx = Ctx::new(());
    Report::new().invoke_within(&ctx, input()).await.unwrap();
    assert_eq!(ctx.emitted::<u8>(), [3]);

    assert_eq!(Report::new().invoke(input()).await.unwrap().total, 0);
}
