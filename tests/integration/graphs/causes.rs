//! The chain of an error's causes is searched, stored and printed.

use std::{error::Error as StdError, fmt, io};

use anyhow::Context as _;
use stategraph::{Error, prelude::*};

use crate::rig::{Trace, TraceUpdate};

#[derive(Debug)]
struct Overloaded;

impl fmt::Display for Overloaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the server is overloaded")
    }
}

impl StdError for Overloaded {}

/// Leaves its cause to `source`, as most errors do.
#[derive(Debug)]
struct Wrapped(Overloaded);

impl fmt::Display for Wrapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the request failed")
    }
}

impl StdError for Wrapped {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&self.0)
    }
}

fn is_overloaded(error: &NodeError) -> bool {
    error.downcast_ref::<Overloaded>().is_some()
}

/// Fails twice, in the way that `last` names.
async fn fetch(trace: &Trace, ctx: &Ctx) -> anyhow::Result<()> {
    match trace.last.as_str() {
        _ if ctx.attempt() == 3 => Ok(()),
        "bare" => Err(Overloaded.into()),
        "source" => Err(Wrapped(Overloaded).into()),
        "io" => Err(io::Error::other(Overloaded).into()),
        "context" => Err(Wrapped(Overloaded)).context("cannot fetch"),
        other => anyhow::bail!("{other}"),
    }
}

graph! {
    Fetcher<Trace> {
        nodes { fetch }
        START -> fetch -> END;
    }
}

const CHAIN: &str = "cannot fetch: the request failed: the server is overloaded";

fn failing(way: &str) -> TraceUpdate {
    Trace::update().last(way)
}

#[tokio::test(start_paused = true)]
async fn a_retry_finds_its_cause_anywhere_in_the_chain() {
    fn plain(_: &Trace, ctx: &Ctx) -> Result<(), NodeError> {
        match ctx.attempt() {
            1 => Err(Wrapped(Overloaded).into()),
            2 => Ok(Err(Overloaded).context("cannot fetch")?),
            _ => Ok(()),
        }
    }
    graph! {
        Patient<Trace> {
            nodes { #[retry(when = is_overloaded)] fetch, #[retry(when = is_overloaded)] plain }
            START -> fetch -> plain -> END;
        }
    }

    for way in ["bare", "source", "io", "context"] {
        Patient::new().invoke(failing(way)).await.expect(way);
        let error = Fetcher::new().invoke(failing(way)).await.unwrap_err();
        assert!(error.downcast_ref::<Overloaded>().is_some(), "{way}");
    }
    let error = Patient::new().invoke(failing("other")).await.unwrap_err();
    assert_eq!(error.to_string(), "node `fetch`: other");
}

#[tokio::test]
async fn a_node_may_fail_with_a_box_or_with_text_that_it_borrows() {
    fn boxed(_: &Trace) -> Result<(), Box<dyn StdError + Send + Sync>> {
        Err(Overloaded.into())
    }
    fn borrowing(trace: &Trace) -> Result<(), &str> {
        Err(&trace.last)
    }
    graph! { Boxed<Trace> { nodes { boxed } START -> boxed -> END; } }
    graph! { Borrowing<Trace> { nodes { borrowing } START -> borrowing -> END; } }

    let error = Boxed::new().invoke(failing("")).await.unwrap_err();
    assert!(error.source().unwrap().is::<Overloaded>());
    let error = Borrowing::new().invoke(failing("no")).await.unwrap_err();
    assert_eq!(error.to_string(), "node `borrowing`: no");
}

#[tokio::test]
async fn a_tools_cause_is_found_inside_anyhow() {
    /// Fails.
    #[tool]
    fn fetch() -> anyhow::Result<()> {
        Err(Overloaded.into())
    }

    let model = ScriptedModel::new().reply(ToolCall::new("1", "fetch", "{}"));
    let agent = create_agent(model.reply("done")).tools(tools![fetch]);
    let agent = agent.fail_on_tool_error(is_overloaded).build().unwrap();
    let error = agent.invoke(Message::user("go")).await.unwrap_err();
    assert!(error.source().unwrap().is::<Overloaded>());
}

#[tokio::test]
async fn a_failure_is_stored_with_each_cause_once() {
    let thread = Fetcher::new().with_checkpointer(Memory::new()).thread("t");
    let error = thread.invoke(failing("context")).await.unwrap_err();
    let place = "node `fetch` on thread \"t\"";
    assert_eq!(format!("{error}"), format!("{place}: cannot fetch"));
    assert_eq!(format!("{error:#}"), format!("{place}: {CHAIN}"));
    assert_eq!(format!("{error:?}"), format!("{place}: {CHAIN} [Node]"));

    let state = thread.state().await.unwrap();
    assert_eq!(
        state.tasks()[0].error().unwrap(),
        format!("node `fetch`: {CHAIN}")
    );
}

#[tokio::test]
async fn anyhow_prints_each_cause_of_a_terse_error_once() {
    async fn delegate(_: &Trace) -> Result<(), Error> {
        Fetcher::new().invoke(failing("context")).await.map(drop)
    }
    graph! { Outer<Trace> { nodes { delegate } START -> delegate -> END; } }

    let error = Outer::new().invoke(failing("")).await.unwrap_err();
    let report = anyhow::Error::from(error.terse());
    let expected = format!("node `delegate`: it failed: node `fetch`: it failed: {CHAIN}");
    assert_eq!(format!("{report:#}"), expected);
}

#[test]
fn a_chain_that_runs_in_a_circle_ends() {
    #[derive(Debug)]
    struct Circle;

    impl fmt::Display for Circle {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("round")
        }
    }

    impl StdError for Circle {
        fn source(&self) -> Option<&(dyn StdError + 'static)> {
            Some(self)
        }
    }

    let error = NodeError::from(Circle);
    assert!(!is_overloaded(&error));
    assert_eq!(format!("{error:#}"), "round");
}

#[tokio::test]
async fn a_question_and_a_cause_pass_through_a_node_that_returns_anyhow() {
    async fn confirm(_: &Trace, ctx: &Ctx) -> anyhow::Result<()> {
        ctx.interrupt(AskYesNo::new("Go?")).map_err(Error::from)?;
        let effect = ctx.once("fetch", async { Err(Overloaded.into()) });
        Ok(effect.await.map_err(Error::from)?)
    }
    graph! { Careful<Trace> { nodes { confirm } START -> confirm -> END; } }

    let thread = Careful::new().with_checkpointer(Memory::new()).thread("t");
    let pause = thread.invoke(failing("")).await.unwrap().paused().unwrap();
    let answer = pause.question::<AskYesNo>().unwrap().answer(true);
    let error = thread.answer(answer).await.unwrap_err();
    assert!(error.downcast_ref::<Overloaded>().is_some());
}

#[test]
fn the_kinds_of_the_first_release_keep_their_numbers() {
    assert_eq!(ErrorKind::FanOutLimit as u8, 4);
    assert_eq!(ErrorKind::Storage as u8, 39);
}
