//! The hooks before and after a whole run.

use std::sync::Arc;

use stategraph::{
    agent::{AgentNode, ModelCallLimit, ToolCallLimit, Turn},
    async_trait,
    prelude::*,
};

use super::rig::*;

type Step<'a> = Turn<'a, MessagesState, Effects>;
type Action = fn(&mut Step<'_>) -> Result<(), NodeError>;

/// Middleware from functions, which records each hook of a run that gets to its end.
struct Hooks {
    name: &'static str,
    before_agent: Action,
    before_model: Action,
    after_model: Action,
    after_agent: Action,
}

const fn hooks(name: &'static str) -> Hooks {
    Hooks {
        name,
        before_agent: |_| Ok(()),
        before_model: |_| Ok(()),
        after_model: |_| Ok(()),
        after_agent: |_| Ok(()),
    }
}

#[async_trait]
impl Middleware<MessagesState, Effects> for Hooks {
    async fn before_agent(
        &self,
        turn: &mut Turn<'_, MessagesState, Effects>,
    ) -> Result<(), NodeError> {
        (self.before_agent)(turn)?;
        turn.ctx().context().record(format!("{} before", self.name));
        Ok(())
    }

    async fn before_model(
        &self,
        turn: &mut Turn<'_, MessagesState, Effects>,
    ) -> Result<(), NodeError> {
        (self.before_model)(turn)
    }

    async fn after_model(
        &self,
        turn: &mut Turn<'_, MessagesState, Effects>,
        _: &mut Message,
    ) -> Result<(), NodeError> {
        (self.after_model)(turn)
    }

    async fn after_agent(
        &self,
        turn: &mut Turn<'_, MessagesState, Effects>,
    ) -> Result<(), NodeError> {
        (self.after_agent)(turn)?;
        turn.ctx().context().record(format!("{} after", self.name));
        Ok(())
    }
}

fn write(turn: &mut Step<'_>, text: impl Into<String>) -> Result<(), NodeError> {
    turn.write(MessagesState::update().messages(Message::assistant(text)));
    Ok(())
}

fn ask(turn: &mut Step<'_>) -> Result<(), NodeError> {
    let answer = turn.ctx().interrupt(Ask("Well?".into()))?;
    write(turn, answer)
}

fn end(turn: &mut Step<'_>) -> Result<(), NodeError> {
    turn.end();
    Ok(())
}

/// How often the hooks called `name` ran before a run, and how often after one.
fn counts(effects: &Effects, name: &str) -> (usize, usize) {
    let count = |side: &str| {
        let effect = format!("{name} {side}");
        effects
            .sorted()
            .iter()
            .filter(|each| **each == effect)
            .count()
    };
    (count("before"), count("after"))
}

fn last_mail() -> Tools {
    tools![mail].into_iter().map(Tool::ends_run).collect()
}

/// An agent for each way in which a run can end. All have hooks that are called `a`.
fn endings() -> Vec<(&'static str, Agent<MessagesState, Effects>)> {
    let once = ScriptedModel::from_fn(|request| {
        Ok(match request.messages().last().unwrap().role() {
            Role::Tool => Message::assistant("done"),
            _ => mail_to("a"),
        })
    });
    let with = |model: &ScriptedModel, tools| builder(model, tools).middleware(hooks("a"));
    let endless = || with(&restless(), tools![mail]);
    let after_results = Hooks {
        before_model: |turn| {
            // Every second visit follows a round.
            if turn.ctx().context().record("visit") % 2 == 0 {
                turn.end();
            }
            Ok(())
        },
        ..hooks("b")
    };
    let critic = Hooks {
        after_model: |turn| {
            if turn.ctx().context().record("reply") % 2 == 0 {
                return end(turn);
            }
            turn.write(say("Again."));
            turn.ask_again();
            Ok(())
        },
        ..hooks("b")
    };
    let agents = [
        ("answer", with(&once, tools![mail])),
        ("tool", with(&restless(), last_mail())),
        (
            "model limit",
            endless().middleware(ModelCallLimit::per_run(2)),
        ),
        (
            "tool limit",
            endless().middleware(ToolCallLimit::per_run(1).ends_run()),
        ),
        (
            "before_agent",
            endless().middleware(Hooks {
                before_agent: end,
                ..hooks("b")
            }),
        ),
        ("before_model", endless().middleware(after_results)),
        ("after_model", endless().middleware(critic)),
    ];
    agents
        .map(|(name, agent)| (name, agent.build().unwrap()))
        .into()
}

graph! {
    Twice<MessagesState, Effects> {
        nodes { helper: Agent<MessagesState, Effects> }

        START -> helper -> if is_first_visit { helper } else { END };
    }
}

fn is_first_visit(chat: &MessagesState) -> bool {
    let byes = chat.messages.iter().filter(|each| each.text() == "bye");
    byes.count() < 2
}

#[tokio::test]
async fn each_hook_runs_once_for_a_run_however_that_ends() {
    for (name, agent) in endings() {
        let effects = Effects::default();
        agent
            .invoke(say("go"))
            .context(effects.clone())
            .await
            .unwrap();
        assert_eq!(counts(&effects, "a"), (1, 1), "{name}");

        let (thread, effects) = thread(agent);
        // A run needs no new message.
        for (runs, input) in (1..).zip([say("go"), say("more"), MessagesState::update()]) {
            let chat = thread.invoke(input).await.unwrap().done().unwrap();
            assert_sound(&chat.messages);
            assert_eq!(counts(&effects, "a"), (runs, runs), "{name}");
        }
    }
}

#[tokio::test]
async fn it_is_so_with_a_pause_and_a_restart_before_every_step() {
    for (index, (name, _)) in endings().into_iter().enumerate() {
        let memory = Memory::new();
        let effects = Effects::default();
        let restarted = || {
            let app = endings()
                .swap_remove(index)
                .1
                .with_checkpointer(memory.clone());
            app.with_context(effects.clone()).thread("t")
        };
        let nodes = [AgentNode::BeforeModel, AgentNode::Model, AgentNode::Tools];
        for runs in 1..=2 {
            let mut outcome = restarted().invoke(say("go")).interrupt_before(nodes).await;
            while let Outcome::Paused(_) = outcome.unwrap() {
                outcome = restarted().resume().interrupt_before(nodes).await;
            }
            assert_eq!(counts(&effects, "a"), (runs, runs), "{name}");
        }
    }
}

#[tokio::test]
async fn a_subgraph_that_a_tool_ends_runs_them_on_each_visit() {
    let bye = Hooks {
        after_agent: |turn| write(turn, "bye"),
        ..hooks("a")
    };
    let agent = builder(&restless(), last_mail()).middleware(bye);
    let (thread, effects) = thread(Twice::new(agent.build().unwrap()));
    let chat = thread.invoke(say("go")).await.unwrap().done().unwrap();
    let visit = ["calls mail", "c0: sent to a", "bye"];
    assert_eq!(outline(&chat.messages)[1..], [visit, visit].concat());
    assert_eq!(counts(&effects, "a"), (2, 2));
}

graph! {
    Desk<MessagesState, Effects> {
        nodes { clerk: Agent<MessagesState, Effects>, expert: Agent<MessagesState, Effects> }

        START -> clerk -> expert -> END;
    }
}

#[tokio::test]
async fn after_a_hand_off_each_agent_has_its_own_run_across_a_pause() {
    let model = ScriptedModel::new()
        .replies([calls(&[("pass", "{}")]), mail_to("a")])
        .reply("done");
    let pass = Tool::handoff("pass", "Passes the chat on.", MessagesState::update());
    let clerk = builder(&model, vec![pass]).middleware(hooks("a"));
    let expert = builder(&model, tools![mail])
        .middleware(hooks("b"))
        .middleware(Approval::of(["mail"]));
    let (thread, effects) = thread(Desk::new(clerk.build().unwrap(), expert.build().unwrap()));
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    assert_eq!(effects.sorted(), ["a after", "a before", "b before"]);
    let question = pause.question::<ToolApproval>().unwrap();
    let outcome = thread.answer(question.answer(Decision::Approve)).await;
    assert_eq!(outcome.unwrap().done().unwrap().last_text(), "done");
    assert_eq!([counts(&effects, "a"), counts(&effects, "b")], [(1, 1); 2]);
}

#[tokio::test]
async fn questions_repeat_no_finished_hook_no_reply_and_no_tool() {
    let answer = (Message::assistant("done"), &["done"][..]);
    let last_call = (mail_to("a"), &["calls mail", "c0: sent to a"][..]);
    for (reply, middle) in [answer, last_call] {
        let model = ScriptedModel::new().reply(reply);
        let outer = Hooks {
            before_agent: |turn| write(turn, "hello"),
            before_model: ask,
            after_agent: ask,
            ..hooks("a")
        };
        let inner = Hooks {
            before_agent: ask,
            after_agent: |turn| write(turn, format!("saw {}", turn.messages().len())),
            ..hooks("b")
        };
        let agent = builder(&model, last_mail())
            .middleware(Arc::new(outer))
            .middleware(Box::new(inner));
        let (thread, effects) = thread(agent.build().unwrap());
        let mut outcome = thread.invoke(say("go")).await.unwrap();
        for text in ["one", "two", "three"] {
            let question = outcome.paused().unwrap().question::<Ask>().unwrap();
            outcome = thread.answer(question.answer(text.into())).await.unwrap();
        }
        let saw = format!("saw {}", 4 + middle.len());
        let expected = [&["go", "hello", "one", "two"], middle, &[&saw, "three"]].concat();
        assert_eq!(outline(&outcome.done().unwrap().messages), expected);
        assert_eq!([counts(&effects, "a"), counts(&effects, "b")], [(1, 1); 2]);
        assert_eq!(effects.sorted().len(), 4 + middle.len() - 1);
    }
}

#[tokio::test]
async fn an_end_before_the_run_outlasts_a_question_after_it() {
    let closed = Hooks {
        before_agent: end,
        after_agent: ask,
        ..hooks("a")
    };
    let agent = builder(&ScriptedModel::new(), tools![])
        .middleware(closed)
        .middleware(hooks("b"));
    let (thread, effects) = thread(agent.build().unwrap());
    let pause = thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let answer = pause.question::<Ask>().unwrap().answer("closed".into());
    let chat = thread.answer(answer).await.unwrap().done().unwrap();
    assert_eq!(outline(&chat.messages), ["go", "closed"]);
    assert_eq!(effects.sorted(), ["a after", "a before", "b after"]);
}

#[tokio::test]
async fn a_failure_after_the_run_repeats_no_reply_and_no_tool() {
    for (reply, mails) in [(Message::assistant("done"), 0), (mail_to("a"), 1)] {
        let flaky = Hooks {
            after_agent: |turn| match turn.ctx().context().record("try") {
                1 => Err("down".into()),
                _ => Ok(()),
            },
            ..hooks("a")
        };
        let agent = builder(&ScriptedModel::new().reply(reply), last_mail()).middleware(flaky);
        let (thread, effects) = thread(agent.build().unwrap());
        thread.invoke(say("go")).await.unwrap_err();
        thread.resume().await.unwrap().done().unwrap();
        assert_eq!(counts(&effects, "a"), (1, 1));
        assert_eq!(effects.record("mail a"), mails + 1);
    }
}

#[tokio::test]
async fn an_update_goes_on_with_the_run_and_a_new_message_starts_another() {
    let model = ScriptedModel::new()
        .replies([mail_to("a"), mail_to("b")])
        .reply("done");
    let agent = builder(&model, tools![mail])
        .middleware(hooks("a"))
        .middleware(Approval::of(["mail"]));
    let (thread, effects) = thread(agent.build().unwrap());
    thread.invoke(say("go")).await.unwrap().paused().unwrap();
    let result = MessagesState::update().messages(Message::tool("c0", "by hand"));
    thread
        .update(result)
        .as_node(AgentNode::Tools)
        .await
        .unwrap();
    thread.resume().await.unwrap().paused().unwrap();
    assert_eq!(counts(&effects, "a"), (1, 0));
    thread.invoke(say("Stop.")).await.unwrap().done().unwrap();
    assert_eq!(counts(&effects, "a"), (2, 1));
}

#[tokio::test]
async fn the_stream_has_each_message_once_although_marks_rewrite_some() {
    let bye = Hooks {
        after_agent: |turn| write(turn, "bye"),
        ..hooks("a")
    };
    let after_tool = builder(&restless(), last_mail())
        .middleware(bye)
        .build()
        .unwrap();
    let (_, after_hook) = endings().swap_remove(5);
    for (agent, expected) in [(after_tool, "sent to abye"), (after_hook, "sent to a")] {
        let (thread, _) = thread(agent);
        let mut events = thread.invoke(say("go")).stream(StreamMode::MESSAGES);
        let mut chunks = Vec::new();
        while let Some(event) = events.next().await {
            if let Event::Message(event) = event.unwrap() {
                chunks.push(event.chunk().text().into_owned());
            }
        }
        assert_eq!(chunks.concat(), expected);
        assert_eq!(chunks.iter().filter(|text| text.is_empty()).count(), 1);
    }
}

#[tokio::test]
async fn after_a_tool_has_ended_the_run_a_message_must_remain() {
    let wipe = Hooks {
        after_agent: |turn| {
            turn.write(MessagesState::update().messages(MessageOp::RemoveAll));
            Ok(())
        },
        ..hooks("a")
    };
    let (thread, _) = thread(
        builder(&restless(), last_mail())
            .middleware(wipe)
            .build()
            .unwrap(),
    );
    let error = thread.invoke(say("go")).await.unwrap_err();
    assert!(error.to_string().contains("keep or write one"), "{error}");
}

#[tokio::test]
async fn a_run_begins_where_its_input_did_whatever_becomes_of_its_messages() {
    for durability in [Durability::Sync, Durability::Exit] {
        let model = ScriptedModel::from_fn(|request| {
            let has_result = request
                .messages()
                .iter()
                .any(|message| message.role() == Role::Tool);
            Ok(if has_result {
                Message::assistant("done").into()
            } else {
                stategraph::model::ModelReply::from(mail_to("a"))
            })
        });
        let (thread, effects) = thread(
            builder(&model, tools![mail])
                .middleware(hooks("a"))
                .build()
                .unwrap(),
        );
        let run = thread.invoke(say("go")).durability(durability);
        run.interrupt_before(AgentNode::BeforeModel)
            .await
            .unwrap()
            .paused()
            .unwrap();
        let start = thread.state().await.unwrap().id();
        let run = thread.resume().durability(durability);
        run.interrupt_after(AgentNode::Tools)
            .await
            .unwrap()
            .paused()
            .unwrap();
        assert_eq!(counts(&effects, "a"), (1, 0));

        let middle = thread.state().await.unwrap().id();
        let anew = MessagesState::update()
            .messages(MessageOp::RemoveAll)
            .messages(Message::user("Again."));
        thread.update(anew).await.unwrap();
        thread.resume().await.unwrap().done().unwrap();
        assert_eq!(counts(&effects, "a"), (1, 1));

        thread.replay(middle).await.unwrap().done().unwrap();
        assert_eq!(counts(&effects, "a"), (1, 2));
        thread.replay(start).await.unwrap().done().unwrap();
        assert_eq!(counts(&effects, "a"), (2, 3));
    }
}

#[tokio::test(start_paused = true)]
async fn a_drop_in_the_hook_after_the_run_repeats_no_reply() {
    struct HangsOnce;

    #[async_trait]
    impl Middleware<MessagesState, Effects> for HangsOnce {
        async fn after_agent(
            &self,
            turn: &mut Turn<'_, MessagesState, Effects>,
        ) -> Result<(), NodeError> {
            if turn.ctx().context().record("try") == 1 {
                std::future::pending::<()>().await;
            }
            Ok(())
        }
    }

    let model = ScriptedModel::new().replies(["first", "second"]);
    let (thread, _) = thread(
        builder(&model, tools![])
            .middleware(HangsOnce)
            .build()
            .unwrap(),
    );
    let limit = std::time::Duration::from_secs(1);
    tokio::time::timeout(limit, thread.invoke(say("go")))
        .await
        .unwrap_err();
    assert_eq!(
        thread.resume().await.unwrap().done().unwrap().last_text(),
        "first"
    );
}
