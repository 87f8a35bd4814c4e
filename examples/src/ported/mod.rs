//! The graphs of `tests/langgraph/generate.py` in Rust, and how their threads are imported.

pub mod agent;
pub mod graphs;
pub mod typed;

use stategraph::{
    Database, Error,
    from_langgraph::{LangGraphDb, SourceThread, ThreadImport},
    json::JsonApp,
    prelude::*,
};

use self::{graphs::*, typed::*};

/// LangGraph does not store a thread's graph. Here the id tells, and it is often the metadata.
fn named(ids: &'static [&str]) -> impl Fn(&SourceThread) -> bool + use<> {
    |thread| ids.contains(&thread.id())
}

/// Each app on `ours`, with the import of its threads from `theirs`.
pub fn imports(
    theirs: &LangGraphDb,
    ours: &Database,
) -> Result<Vec<(JsonApp, ThreadImport)>, Error> {
    let agent = agent::build()?.with_checkpointer(ours.clone());
    let agent = agent.with_name("agent").with_question::<ToolApproval>();
    let post = Post::new().with_checkpointer(ours.clone());
    let post = post.with_name("post").with_interrupt_before(PostNode::Send);
    let form = Form::new().with_checkpointer(ours.clone());
    let form = form.with_name("form").with_question::<AskAge>();
    let nested = Nested::new(Child::new()).with_checkpointer(ours.clone());
    let nested = nested.with_name("nested");
    let fan = Fan::new().with_checkpointer(ours.clone()).with_name("fan");
    let flaky = Flaky::new().with_checkpointer(ours.clone());
    let flaky = flaky.with_name("flaky");
    let diary = Journal::new().with_checkpointer(ours.clone());
    let diary = diary
        .with_name("diary")
        .with_interrupt_before(JournalNode::Send);
    let typed = Pricing::new().with_checkpointer(ours.clone());
    let typed = typed
        .with_name("typed")
        .with_interrupt_before(PricingNode::Price);

    Ok(vec![
        (
            agent.json(),
            theirs.threads_into(&agent, named(&["chat", "approval"])),
        ),
        (
            post.json(),
            theirs.threads_into(&post, named(&["breakpoint", "fork"])),
        ),
        (
            form.json(),
            theirs
                .threads_into(&form, named(&["question"]))
                .question::<AskText>("ask")
                .question::<AskAge>("ask"),
        ),
        (
            nested.json(),
            theirs
                .threads_into(&nested, named(&["subgraph"]))
                .question::<AskText>("confirm"),
        ),
        (
            fan.json(),
            theirs
                .threads_into(&fan, named(&["fan"]))
                .question::<AskText>("pack")
                // LangGraph sends a map, and our worker takes the number alone.
                .map_payload("pack", |parcel| Ok(parcel["n"].clone())),
        ),
        (
            flaky.json(),
            theirs.threads_into(&flaky, named(&["failed"])),
        ),
        (diary.json(), theirs.threads_into(&diary, named(&["delta"]))),
        (typed.json(), theirs.threads_into(&typed, named(&["typed"]))),
    ])
}
