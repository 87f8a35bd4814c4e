//! Sleeps and deadlines. A timer is a question that the clock answers.

use std::time::Duration;

use super::{Ctx, journalled::Reply, question::Question};
use crate::{
    engine::call::scope::PauseReason,
    error::{Error, NodeError},
    storage::record::SLEEP,
    util::{codec, sync::lock},
};

/// Numbers a task's sleeps apart from its questions.
const SLEEPS: &str = "~";

impl<C> Ctx<C> {
    /// Pauses the run for `time`, while it holds no task, lease or connection.
    ///
    /// It works as [`interrupt`](Self::interrupt) does. The first time, it fixes when the sleep
    /// ends and returns an error to pass on with `?`. After that time a [worker](crate::App::worker)
    /// or a `resume` runs the node again **from its top**, and this call returns `Ok`. So put
    /// effects after it, or in [`once`](Self::once). Sleeps are told apart by their order within
    /// their [branch](Self::branch).
    ///
    /// ```
    /// use std::time::Duration;
    /// use stategraph::{prelude::*, testing::TestClock};
    ///
    /// fn remind(_: &MessagesState, ctx: &Ctx) -> Result<MessagesStateUpdate, NodeError> {
    ///     ctx.sleep(Duration::from_hours(24))?;
    ///     Ok(MessagesState::update().messages(Message::assistant("It is tomorrow.")))
    /// }
    /// # graph! { Diary<MessagesState> { nodes { remind } START -> remind -> END; } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let clock = TestClock::new();
    /// let thread = Diary::new().with_checkpointer(Memory::new()).with_clock(&clock).thread("a");
    /// let pause = thread.invoke(MessagesState::update()).await?.paused().unwrap();
    /// assert_eq!(pause.reason(), PauseReason::Sleeping);
    ///
    /// clock.advance(Duration::from_hours(24));
    /// assert_eq!(thread.resume().await?.done()?.messages.len(), 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Until the time has passed. The node then pauses even if it drops the error.
    pub fn sleep(&self, time: Duration) -> Result<(), NodeError> {
        if self.has_slept(time).map_err(NodeError::typed)? {
            return Ok(());
        }
        self.task.pause(PauseReason::Sleeping);
        Err(NodeError::paused())
    }

    /// Records the sleep, unless it has been recorded before.
    fn has_slept(&self, time: Duration) -> Result<bool, Error> {
        let key = self.task.next_key(SLEEPS);
        if let Some(test) = &self.task.call().settings.unit_test {
            lock(&test.slept).push(time);
            return Ok(true);
        }
        let has_fired = self.task.with_journal(|journal| {
            let (_, answer) = journal
                .questions
                .iter()
                .find(|(asked, _)| asked.key == key)?;
            Some(answer.is_some())
        })?;
        match has_fired {
            Some(true) => return Ok(true),
            None if time.is_zero() => return Ok(true),
            None => _ = self.record_question(key.clone(), SLEEP, codec::encode("a sleep", &())?)?,
            Some(false) => {}
        }
        self.start_timer(&key, time)?;
        Ok(false)
    }

    /// [`interrupt`](Self::interrupt) with a deadline. It returns `None` if the question has had no
    /// answer for `timeout`.
    ///
    /// The deadline is fixed when the question is first asked. After it, answers are refused, and a
    /// [worker](crate::App::worker) or a `resume` runs the node again.
    ///
    /// ```
    /// use std::time::Duration;
    /// use stategraph::{prelude::*, testing::TestClock};
    ///
    /// fn review(_: &MessagesState, ctx: &Ctx) -> Result<MessagesStateUpdate, NodeError> {
    ///     let answer = ctx.interrupt_timeout(AskYesNo::new("Refund?"), Duration::from_hours(72))?;
    ///     let verdict = if answer == Some(true) { "refunded" } else { "not refunded" };
    ///     Ok(MessagesState::update().messages(Message::assistant(verdict)))
    /// }
    /// # graph! { Desk<MessagesState> { nodes { review } START -> review -> END; } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
    /// let clock = TestClock::new();
    /// let thread = Desk::new().with_checkpointer(Memory::new()).with_clock(&clock).thread("a");
    /// assert!(thread.invoke(MessagesState::update()).await?.paused().is_some());
    ///
    /// clock.advance(Duration::from_hours(72));
    /// assert_eq!(thread.resume().await?.done()?.messages[0].text(), "not refunded");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// While the question is open. The node then pauses even if it drops the error.
    pub fn interrupt_timeout<Q: Question>(
        &self,
        question: Q,
        timeout: Duration,
    ) -> Result<Option<Q::Answer>, NodeError> {
        let reply = self.ask(&question, Some(timeout));
        match reply.map_err(|error| self.task.raise(error))? {
            Reply::Answered(answer) => Ok(Some(answer)),
            Reply::TimedOut => Ok(None),
            Reply::Open => Err(self.task.wait_for_answer()),
        }
    }
}
