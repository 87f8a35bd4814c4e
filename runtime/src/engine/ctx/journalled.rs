//! The calls whose results outlast a pause, a retry or a crash: `interrupt` and `once`.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Ctx,
    keys::QUESTION,
    matching::{Asking, Match},
    question::{Question, read_answer},
};
use crate::{
    error::{Error, NodeError},
    storage::record::{Fact, StoredQuestion},
    util::{codec, codec::Blob, id::random, sync::lock},
};

/// Where a question stands.
pub(super) enum Reply<A> {
    Open,
    Answered(A),
    TimedOut,
}

impl<C> Ctx<C> {
    /// Asks a question, pausing the run until it is answered.
    ///
    /// The first time, this records the question and returns an error to pass on with `?`. Once the
    /// thread has the answer the node runs again **from its top**, and this call returns the
    /// answer. Put effects after it, or in [`once`](Self::once).
    ///
    /// When the node runs again, its questions find their answers by these rules:
    ///
    /// - A question gets the answer to an equal question that this task asked before, in whatever
    ///   order they are asked. Each answer is used once, and equal questions take their answers in
    ///   order.
    /// - Each tool call has its own answers, and so does each [branch](Self::branch). If a branch
    ///   asks something other than before, the work is taken to have moved between branches.
    ///   Questions then also find their answers in other branches, with a `tracing` warning.
    /// - A question that equals no earlier one gets the unused answer at its position, with a
    ///   `tracing` warning. If the question for which that answer was given comes later, it is
    ///   asked again.
    /// - Under [`with_exact_answers`](crate::App::with_exact_answers), a question that equals no
    ///   earlier one is asked afresh instead. **Use that wherever an answer approves something.**
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// fn greet(_: &MessagesState, ctx: &Ctx) -> Result<MessagesStateUpdate, NodeError> {
    ///     let name = ctx.interrupt(AskText::new("Who is there?"))?;
    ///     Ok(MessagesState::update().messages(Message::assistant(format!("Hello, {name}"))))
    /// }
    /// # graph! { Door<MessagesState> { nodes { greet } START -> greet -> END; } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let thread = Door::new().with_checkpointer(Memory::new()).thread("a");
    /// let pause = thread.invoke(MessagesState::update()).await?.paused().unwrap();
    /// let chat = thread.answer(pause.question::<AskText>()?.answer("Ada".into())).await?.done()?;
    /// assert_eq!(chat.messages[0].text(), "Hello, Ada");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// While there is no answer. The node then pauses even if it drops the error.
    pub fn interrupt<Q: Question>(&self, question: Q) -> Result<Q::Answer, NodeError> {
        let asked = self
            .ask(&question, None)
            .map_err(|error| self.task.raise(error))?;
        match asked {
            Reply::Answered(answer) => Ok(answer),
            Reply::Open | Reply::TimedOut => Err(self.task.wait_for_answer()),
        }
    }

    /// Returns the answer if there is one. Otherwise it records the question, unless that is open
    /// already. Only a question with a `timeout` can be timed out.
    pub(super) fn ask<Q: Question>(
        &self,
        question: &Q,
        timeout: Option<Duration>,
    ) -> Result<Reply<Q::Answer>, Error> {
        let position = self.task.next_key(QUESTION);
        let value = codec::encode("a question", question)?;
        if let Some(test) = &self.task.call().settings.unit_test {
            lock(&test.asked).push((Q::NAME, value.clone()));
        }
        let asking = Asking {
            position: &position,
            subtask: &position[..self.task.subtask_length],
            name: Q::NAME,
            value: &value,
            identified_by: Q::__IDENTIFIED_BY,
            is_exact: self.task.call().settings.has_exact_answers || !Q::__IDENTIFIED_BY.is_empty(),
        };
        let (key, found) = self
            .task
            .with_questions(|journal, met| asking.find(&journal.questions, met))?;
        let answer = match found {
            Match::Equal(answer) => answer,
            Match::Moved(answer) => {
                tracing::warn!(
                    target: "stategraph",
                    node = self.node(),
                    thread = self.thread_id(),
                    question = Q::NAME,
                    "a question has moved to another branch; it keeps its answer, but results of \
                     `once` do not move, so give each item the same branch on every resume"
                );
                answer
            }
            Match::ByPosition(None) => None,
            Match::ByPosition(answer) => {
                tracing::warn!(
                    target: "stategraph",
                    node = self.node(),
                    thread = self.thread_id(),
                    question = Q::NAME,
                    "a question differs from the one that was answered, and gets that answer by \
                     its position; ask the same on every resume, or use `with_exact_answers`"
                );
                answer
            }
            Match::New => {
                self.record_question(key.clone(), Q::NAME, value.clone())?;
                None
            }
        };
        match (answer, timeout) {
            (None, None) => {}
            (None, Some(timeout)) => self.start_timer(&key, timeout)?,
            (Some(answer), _) if !answer.0.is_empty() => {
                return read_answer::<Q>(&answer).map(Reply::Answered);
            }
            (Some(_), Some(_)) => return Ok(Reply::TimedOut),
            // An earlier deploy gave the question a deadline, and this one needs an answer.
            (Some(_), None) => _ = self.record_question(key, Q::NAME, value)?,
        }
        Ok(Reply::Open)
    }

    /// Has the clock answer the open question with this key after `wait`, unless it has a timer.
    pub(super) fn start_timer(&self, key: &str, wait: Duration) -> Result<(), Error> {
        let untimed = self.task.with_journal(|journal| {
            let (asked, _) = journal
                .questions
                .iter()
                .find(|(asked, _)| asked.key == key)?;
            asked.due_ms.is_none().then(|| asked.id.clone())
        })?;
        // Without a thread the run ends at this question.
        let Some((id, log)) = untimed.zip(self.task.call().log.as_ref()) else {
            return Ok(());
        };
        let due_ms = log.catalog.clock.ms_after(wait);
        log.add_timer(due_ms);
        let task = self.task.index;
        self.task.note(Fact::Timer { task, id, due_ms })
    }

    /// Returns the question's id.
    pub(super) fn record_question(
        &self,
        key: String,
        name: &'static str,
        value: Blob,
    ) -> Result<String, Error> {
        // The id is not derived from the task, because a subgraph that starts over must not take
        // its old answers.
        let id = format!("{:016x}", random());
        let nodes = self.task.origin().path().to_names();
        let question = StoredQuestion {
            id: id.clone(),
            key,
            name: name.into(),
            nodes,
            value,
            due_ms: None,
        };
        let task = self.task.index;
        self.task.note(Fact::Asked { task, question })?;
        Ok(id)
    }

    /// Runs `effect` and stores its result, so that when this task is retried or resumed the result
    /// is returned and the effect is not repeated. Calls with the same `name` are told apart by
    /// their order, so make concurrent ones through [`map_items`](Self::map_items).
    ///
    /// A crash between the effect and its record repeats it. To close that gap, give the outside
    /// service an [`idempotency_key`](Self::idempotency_key).
    ///
    /// The result belongs to this task. New input, an update of the thread and a replay make new
    /// tasks, which run the effect again.
    ///
    /// Concurrent calls with one name need a [branch](Self::branch) each, or a resume may swap
    /// their results. A call that is made while another is under way logs a `tracing` warning.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    /// use stategraph::prelude::*;
    ///
    /// static CHARGES: AtomicU32 = AtomicU32::new(0);
    ///
    /// async fn charge(_: &MessagesState, ctx: &Ctx) -> Result<(), NodeError> {
    ///     let receipt = ctx.once("charge", async { Ok(CHARGES.fetch_add(1, Relaxed)) }).await?;
    ///     Err(format!("could not mail receipt {receipt}").into())
    /// }
    /// # graph! { Shop<MessagesState> { nodes { charge } START -> charge -> END; } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let thread = Shop::new().with_checkpointer(Memory::new()).thread("a");
    /// assert!(thread.invoke(MessagesState::update()).await.is_err());
    /// assert!(thread.resume().await.is_err());
    /// assert_eq!(CHARGES.load(Relaxed), 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If `effect` fails, which is not stored, or if its result cannot be stored.
    pub fn once<T>(
        &self,
        name: &str,
        effect: impl Future<Output = Result<T, NodeError>>,
    ) -> impl Future<Output = Result<T, NodeError>>
    where
        T: Serialize + DeserializeOwned,
    {
        // The call is numbered now, and not when it is first polled, so that the order is the one
        // in the source.
        let task = &self.task;
        let mut call = task.next_waiting_call(&format!("!{name}"), "once");
        let name = name.to_owned();
        async move {
            const WHAT: &str = "the result of `once`";
            call.begin();
            let stored = task.with_journal(|journal| journal.once.get(&call.key).cloned());
            if let Some(stored) = stored.map_err(NodeError::typed)? {
                return codec::decode(WHAT, &stored)
                    .map_err(|error| task.raise(changed_result(&name, error)));
            }
            let result = effect.await?;
            let value = codec::encode(WHAT, &result).map_err(NodeError::typed)?;
            task.note(Fact::Once {
                task: task.index,
                key: call.key.clone(),
                value,
            })
            .map_err(NodeError::typed)?;
            task.call().save().await.map_err(NodeError::typed)?;
            Ok(result)
        }
    }
}

fn changed_result(name: &str, error: Error) -> Error {
    error.of_changed_type(format!(
        "the stored result of `once({name:?})` does not fit its type; have the type read the old \
         values, as with `#[serde(default)]`, or give the call a new name, so that its effect \
         runs again"
    ))
}
