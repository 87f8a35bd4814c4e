//! A `Ctx` for calling a node from a unit test.

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use super::{Ctx, keys::question_key, question::Question};
use crate::{
    engine::{
        call::{CallSettings, task::TaskRef},
        event::CustomEvent,
    },
    error::{Error, ErrorKind},
    storage::{
        record::{Fact, journal::Journal},
        store::StoreHandle,
    },
    util::{codec, codec::Blob, id::random, sync::lock},
};

impl<C: Send + Sync + 'static> Ctx<C> {
    /// A `Ctx` that belongs to no run, for calling a node from a unit test.
    ///
    /// - [`with_thread_id`](Self::with_thread_id), [`with_metadata`](Self::with_metadata) and
    ///   [`with_store`](Self::with_store) set what the node finds in it.
    /// - [`with_answer`](Self::with_answer) answers the node's next question, and
    ///   [`with_timeout`](Self::with_timeout) has that question's deadline pass. A question that
    ///   has neither returns an error of the kind [`ErrorKind::Paused`].
    /// - [`asked`](Self::asked), [`emitted`](Self::emitted) and [`slept`](Self::slept) tell what
    ///   the node did. Emitting and sleeping never wait.
    ///
    /// The `with_` methods go in any order. Call them before you clone the `Ctx`. Its clones and
    /// branches report to it, as do the graphs that the node runs with `invoke_within`. So you can
    /// test a tool with `ToolRuntime::new(state, ctx.clone(), "call-1")`, and then inspect `ctx`.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// fn greet(_: &MessagesState, ctx: &Ctx<&'static str>) -> MessagesStateUpdate {
    ///     let greeting = format!("Hello, {}", ctx.context());
    ///     MessagesState::update().messages(Message::assistant(greeting))
    /// }
    ///
    /// let mut chat = MessagesState::default();
    /// chat.apply(greet(&chat, &Ctx::new("Ada")))?;
    /// assert_eq!(chat.messages[0].text(), "Hello, Ada");
    /// # Ok::<(), stategraph::Error>(())
    /// ```
    pub fn new(context: C) -> Self {
        let settings = CallSettings {
            unit_test: Some(Arc::default()),
            ..CallSettings::default()
        };
        Self::of(Arc::new(context), detached(settings, Journal::default()))
    }
}

impl<C: Default + Send + Sync + 'static> Default for Ctx<C> {
    fn default() -> Self {
        Self::new(C::default())
    }
}

impl<C> Ctx<C> {
    /// For a unit test with [`Ctx::new`]: has [`store`](Self::store) return `store`. The result
    /// belongs to no run.
    #[must_use]
    pub fn with_store(self, store: impl Into<StoreHandle>) -> Self {
        self.with_settings(|settings| settings.store = Some(store.into()))
    }

    /// For a unit test with [`Ctx::new`]: has [`thread_id`](Self::thread_id) return `id`. The
    /// result belongs to no run, and stores nothing.
    #[must_use]
    pub fn with_thread_id(self, id: impl Into<String>) -> Self {
        self.with_settings(|settings| {
            let test = Arc::make_mut(settings.unit_test.get_or_insert_default());
            test.thread_id = Some(id.into());
        })
    }

    /// For a unit test with [`Ctx::new`]: adds a value to [`metadata`](Self::metadata). The result
    /// belongs to no run.
    #[must_use]
    pub fn with_metadata(self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.with_settings(|settings| {
            settings.metadata.insert(key.into(), value.into());
        })
    }

    /// For a unit test with [`Ctx::new`]: has the node's next unanswered question, a `Q`, return
    /// `answer`.
    ///
    /// # Errors
    /// If the answer cannot be stored, or the `Ctx` is of a run on a thread, which would keep the
    /// made-up answer.
    pub fn with_answer<Q: Question>(self, answer: Q::Answer) -> Result<Self, Error> {
        let answer = codec::encode("an answer", &answer)?;
        self.with_reply(Q::NAME, |task, id| Fact::Answered { task, id, answer })
    }

    /// For a unit test with [`Ctx::new`]: has the deadline of the node's next unanswered question,
    /// a `Q`, pass. [`interrupt_timeout`](Self::interrupt_timeout) then returns `None`.
    ///
    /// # Errors
    /// If the `Ctx` is of a run on a thread.
    pub fn with_timeout<Q: Question>(self) -> Result<Self, Error> {
        self.with_reply(Q::NAME, |task, id| Fact::Fired { task, id })
    }

    /// Records a question that stands for any with this name, and the `reply` to it.
    fn with_reply(
        self,
        name: &'static str,
        reply: impl FnOnce(usize, String) -> Fact,
    ) -> Result<Self, Error> {
        if self.task.call().log.is_some() {
            let message = "`with_answer` and `with_timeout` are for unit tests; answer a thread's \
                           question with `Thread::answer`";
            return Err(Error::new(ErrorKind::InvalidAnswer, message));
        }
        let number = self.task.with_journal(|journal| journal.questions.len())? + 1;
        let key = question_key(&self.task.branch(), number);
        let id = self.record_question(key, name, Blob::default())?;
        self.task.note(reply(self.task.index, id))?;
        Ok(self)
    }

    /// For a unit test with [`Ctx::new`], in which a [`sleep`](Self::sleep) returns at once: the
    /// lengths of the sleeps so far, in order. The `Ctx` of a run keeps none.
    pub fn slept(&self) -> Vec<Duration> {
        match &self.task.call().settings.unit_test {
            Some(test) => lock(&test.slept).clone(),
            None => Vec::new(),
        }
    }

    /// For a unit test with [`Ctx::new`]: the values of the type `T` that were
    /// [emitted](Self::emit) so far, in order. The `Ctx` of a run keeps none.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// async fn work(_: &MessagesState, ctx: &Ctx) {
    ///     ctx.emit(50_u8).await;
    ///     ctx.emit("done").await;
    /// }
    ///
    /// # #[tokio::main] async fn main() {
    /// let ctx = Ctx::new(());
    /// work(&MessagesState::default(), &ctx).await;
    /// assert_eq!(ctx.emitted::<u8>(), [50]);
    /// assert_eq!(ctx.emitted_events().len(), 2);
    /// # }
    /// ```
    pub fn emitted<T: Clone + 'static>(&self) -> Vec<T> {
        let events = self.emitted_events();
        let values = events.iter().filter_map(CustomEvent::downcast_ref::<T>);
        values.cloned().collect()
    }

    /// Like [`emitted`](Self::emitted), for values of all types, as a stream would carry them.
    pub fn emitted_events(&self) -> Vec<CustomEvent> {
        match &self.task.call().settings.unit_test {
            Some(test) => lock(&test.emitted).clone(),
            None => Vec::new(),
        }
    }

    /// For a unit test with [`Ctx::new`]: the questions of the type `Q` that were
    /// [asked](Self::interrupt) so far, in order, with an answer or without. The `Ctx` of a run
    /// keeps none.
    ///
    /// ```
    /// use stategraph::prelude::*;
    ///
    /// let ctx = Ctx::new(());
    /// assert!(ctx.interrupt(AskYesNo::new("Send it?")).is_err());
    /// assert_eq!(ctx.asked::<AskYesNo>()?, [AskYesNo::new("Send it?")]);
    /// # Ok::<(), stategraph::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::Decode`] if a question has the [name](Question::NAME) of `Q` and does not read
    /// as one.
    pub fn asked<Q: Question>(&self) -> Result<Vec<Q>, Error> {
        let Some(test) = &self.task.call().settings.unit_test else {
            return Ok(Vec::new());
        };
        let asked = lock(&test.asked).clone();
        let alike = asked.iter().filter(|(name, _)| *name == Q::NAME);
        alike
            .map(|(_, question)| codec::decode("a question", question))
            .collect()
    }

    /// A `Ctx` of a new call, which starts with all that this one has and then has `edit` applied.
    fn with_settings(self, edit: impl FnOnce(&mut CallSettings)) -> Self {
        let call = self.task.call();
        let mut settings = call.settings.clone();
        // Two tests that build on one `Ctx` must not see each other's events.
        settings.unit_test = settings.unit_test.as_deref().cloned().map(Arc::new);
        edit(&mut settings);
        self.for_task(detached(settings, lock(&call.journal).clone()))
    }
}

/// A task of a call that has no thread, no stream and no graph.
fn detached(settings: CallSettings, journal: Journal) -> TaskRef {
    TaskRef::root(settings, None, None, journal, random(), 0)
}
