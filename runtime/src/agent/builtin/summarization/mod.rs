//! Keeps a long conversation within the model's window by summarizing its older part.

mod clip;
mod view;
mod writer;

use std::fmt;

use async_trait::async_trait;

pub use self::writer::SummaryError;
use self::{
    clip::call_within_window,
    view::{ConversationView, count_tokens, summary_message},
    writer::Summarizer,
};
use super::size::{Amount, Estimate, Size, TokenCounter};
use crate::{
    agent::{
        debug::debug_fields,
        marks::{CALL_COUNTS, SUMMARY},
        middleware::{Middleware, ModelCall, NextModel, Setup, Turn},
        transcript::{is_from_person, is_summary},
    },
    engine::event::withhold_message,
    error::NodeError,
    message::{HasMessages, Message, MessageOp, Role},
    model::{ChatModel, ModelReply},
};

const DEFAULT_KEEP: Size = Size::Messages(20);

/// Before a call to the model, summarizes the older messages if the conversation has reached a
/// size.
///
/// The summary replaces them, as a user message for which [`is_summary`] holds. The opening system
/// messages and the user's latest message always stay, and a call is never parted from its results.
/// Unless a whole summary was written, nothing changes. A tool result that is too large for the
/// model's window is sent without its middle, and the state keeps it whole.
///
/// ```
/// use stategraph::{agent::is_summary, prelude::*};
///
/// # #[tokio::main] async fn main() -> Result<(), stategraph::Error> {
/// let summarizer = ScriptedModel::new().reply("The user is called Ada.");
/// let agent = create_agent(ScriptedModel::new().reply("Ada."))
///     .middleware(Summarization::new(summarizer, Size::Messages(3)).keep(Size::Messages(1)))
///     .build()?;
///
/// let history = [
///     Message::user("I am Ada."),
///     Message::assistant("Hello."),
///     Message::user("Who am I?"),
/// ];
/// let chat = agent.invoke(history).await?;
/// assert!(is_summary(&chat.messages[0]));
/// assert_eq!(chat.messages.len(), 3);
/// # Ok(()) }
/// ```
pub struct Summarization {
    writer: Summarizer,
    /// A summary is due if all the sizes of any one clause are reached.
    triggers: Vec<Vec<Size>>,
    /// `None` is [`DEFAULT_KEEP`], which gives way to a trigger in tokens.
    keep: Option<Size>,
    counter: Box<dyn TokenCounter>,
    keeps_transcript: bool,
    is_optional: bool,
}

impl Summarization {
    /// Has `model` write a summary once the conversation reaches `trigger`, keeping the last 20
    /// messages, or fewer if those alone would fill a trigger in tokens.
    pub fn new(model: impl ChatModel + 'static, trigger: Size) -> Self {
        Self {
            writer: Summarizer::new(Box::new(model)),
            triggers: vec![vec![trigger]],
            keep: None,
            counter: Box::new(Estimate),
            keeps_transcript: false,
            is_optional: false,
        }
    }

    /// Also fires on `trigger`.
    #[must_use]
    pub fn or(mut self, trigger: Size) -> Self {
        self.triggers.push(vec![trigger]);
        self
    }

    /// Has the trigger named last fire only if `trigger` is reached too.
    #[must_use]
    pub fn and(mut self, trigger: Size) -> Self {
        if let Some(clause) = self.triggers.last_mut() {
            clause.push(trigger);
        }
        self
    }

    /// Sets how much of the end stays word for word, unless that alone fills the model's window.
    #[must_use]
    pub fn keep(mut self, keep: Size) -> Self {
        self.keep = Some(keep);
        self
    }

    /// Leaves every message in the state, and shortens only the requests. The summary is stored in
    /// the metadata of the last message that it covers, under `stategraph.summary`.
    #[must_use]
    pub fn keep_transcript(mut self) -> Self {
        self.keeps_transcript = true;
        self
    }

    /// If no summary can be written, goes on with the whole conversation instead of failing with a
    /// [`SummaryError`].
    #[must_use]
    pub fn continue_on_failure(mut self) -> Self {
        self.is_optional = true;
        self
    }

    /// Replaces the instructions for the summarizing model.
    #[must_use]
    pub fn prompt(mut self, prompt: impl Into<String>) -> Self {
        self.writer.prompt = prompt.into();
        self
    }

    /// Sets how much conversation one call to the summarizing model gets. More is summarized piece
    /// by piece. The default is half of that model's window, or 8,000 tokens if that is unknown.
    #[must_use]
    pub fn piece_tokens(mut self, tokens: u64) -> Self {
        self.writer.piece_tokens = tokens;
        self
    }

    /// Counts tokens with `counter` instead of an [`Estimate`].
    #[must_use]
    pub fn token_counter(mut self, counter: impl TokenCounter) -> Self {
        self.counter = Box::new(counter);
        self
    }

    /// The triggers that the conversation has reached.
    fn reached(
        &self,
        view: &ConversationView<'_>,
        model: &dyn ChatModel,
    ) -> Result<Reached, String> {
        let mut reached = Reached::default();
        for clause in &self.triggers {
            let mut is_reached = true;
            let mut tokens = None;
            for size in clause {
                let amount = size.for_model(model)?;
                is_reached = is_reached && view.reaches(amount, &*self.counter);
                if let Amount::Tokens(count) = amount {
                    tokens = tokens.max(Some(count));
                }
            }
            match tokens {
                _ if !is_reached => {}
                Some(count) => reached.tokens = Some(count.min(reached.tokens.unwrap_or(count))),
                None => reached.by_messages = true,
            }
        }
        Ok(reached)
    }

    /// Where the end that stays begins. `trigger` is the one in tokens that was reached.
    fn start_of_kept(
        &self,
        view: &ConversationView<'_>,
        trigger: Option<u64>,
        model: &dyn ChatModel,
    ) -> Result<usize, String> {
        let counter = &*self.counter;
        let keep = self.keep.unwrap_or(DEFAULT_KEEP).for_model(model)?;
        let cut = keep.start_of_last(&view.chat, counter);
        let Some(trigger) = trigger else {
            return Ok(cut);
        };
        // The instructions and the tools take their part of the trigger, but at most half of it.
        let fixed = view
            .tokens(counter)
            .saturating_sub(count_tokens(&view.chat, counter));
        let mut room = trigger - fixed.min(trigger / 2);
        let free = model
            .input_window()
            .map(|window| window.saturating_sub(fixed));
        room = room.min(free.unwrap_or(room));
        let too_much = if self.keep.is_none() {
            Some(room)
        } else {
            free
        };
        let kept = count_tokens(&view.chat[cut..], counter);
        if too_much.is_none_or(|too_much| kept < too_much) {
            return Ok(cut);
        }
        let shorter = Amount::Tokens(room / 2).start_of_last(&view.chat, counter);
        Ok(cut.max(shorter))
    }

    /// Whether a summary of `replaced` is worth its call. What stays, such as a long system prompt,
    /// may reach the trigger by itself, and must not cause a summary on every turn.
    fn helps(
        &self,
        view: &ConversationView<'_>,
        replaced: &[&Message],
        trigger: u64,
        model: &dyn ChatModel,
    ) -> bool {
        // An earlier summary frees nothing, since the new one takes its place.
        let mut originals = replaced.to_vec();
        originals.retain(|message| !is_summary(message));
        let freed = count_tokens(&originals, &*self.counter);
        let total = view.tokens(&*self.counter);
        total.saturating_sub(freed) < trigger
            || freed >= trigger / 4
            || model
                .input_window()
                .is_some_and(|window| is_nearly_full(total, window))
    }

    /// The writes that put a new summary in place, if one is due.
    async fn summarize<S: HasMessages, C>(
        &self,
        turn: &Turn<'_, S, C>,
    ) -> Result<Vec<MessageOp>, NodeError> {
        let model = turn.model();
        let mut view = ConversationView::of(turn.messages());
        // A trigger is about the conversation. But close to the window, all of a request counts.
        if let Some(window) = model.input_window() {
            view.preamble = self.counter.count(&turn.preamble());
            if !is_nearly_full(view.tokens(&*self.counter), window) {
                view.preamble = 0;
            }
        }
        let reached = self.reached(&view, model)?;
        if !reached.by_messages && reached.tokens.is_none() {
            return Ok(Vec::new());
        }
        let chat = &view.chat;
        let mut cut = self.start_of_kept(&view, reached.tokens, model)?;
        // The user's latest message stays, even if it lies before the cut.
        let question = chat.iter().rposition(|message| is_from_person(message));
        // The run's latest reply stays: what a hook wrote after it is about it, and it holds the
        // limits' counts.
        let reply = chat
            .iter()
            .rposition(|message| message.role() == Role::Assistant);
        if let Some(at) = reply
            && reply > question
        {
            cut = cut.min(at);
        }
        let older = &chat[..cut];
        let replaced: Vec<&Message> = (0..cut)
            .filter(|&at| Some(at) != question)
            .map(|at| &*older[at])
            .collect();
        // Summarizing nothing but a summary would not make the conversation shorter.
        if replaced.iter().all(|message| is_summary(message)) {
            return Ok(Vec::new());
        }
        if let Some(trigger) = reached.tokens
            && !reached.by_messages
            && !self.helps(&view, &replaced, trigger, model)
        {
            return Ok(Vec::new());
        }
        let summary = match self.writer.summarize(turn, older).await {
            Ok(summary) => summary,
            Err(_) if self.is_optional => return Ok(Vec::new()),
            Err(error) => return Err(error.into()),
        };
        if self.keeps_transcript {
            let holder = older[cut - 1].as_ref().clone();
            return Ok(vec![MessageOp::Put(holder.with_metadata(SUMMARY, summary))]);
        }
        Ok(replace(&replaced, &summary))
    }
}

fn is_nearly_full(tokens: u64, window: u64) -> bool {
    tokens >= window - window / 10
}

/// Which triggers a conversation has reached.
#[derive(Default)]
struct Reached {
    /// Whether one of them counts only messages.
    by_messages: bool,
    /// The lowest of those that count tokens.
    tokens: Option<u64>,
}

/// The writes that replace `messages` with `summary`. The summary takes the id, and so the place,
/// of the first of them, so the messages that stay need not be written again.
fn replace(messages: &[&Message], summary: &str) -> Vec<MessageOp> {
    let mut summary = summary_message(summary);
    // The limits' latest counts must outlast the replies that carry them.
    let counts = messages
        .iter()
        .rev()
        .find_map(|message| message.metadata().get(CALL_COUNTS));
    if let Some(counts) = counts {
        summary = summary.with_metadata(CALL_COUNTS, counts.clone());
    }
    let mut ids = messages.iter().filter_map(|message| message.id());
    let put = ids
        .next()
        .map(|first| MessageOp::Put(summary.with_id(first)));
    put.into_iter().chain(ids.map(MessageOp::remove)).collect()
}

#[async_trait]
impl<S: HasMessages, C: Send + Sync + 'static> Middleware<S, C> for Summarization {
    fn check(&self, setup: &Setup<'_>) -> Result<(), String> {
        let model = setup.model()?;
        for size in self.triggers.iter().flatten().chain(&self.keep) {
            size.for_model(model)?;
        }
        Ok(())
    }

    async fn before_model(&self, turn: &mut Turn<'_, S, C>) -> Result<(), NodeError> {
        let writes = self.summarize(turn).await?;
        if let Some(MessageOp::Put(holder)) = writes.first() {
            // A reader of the message stream must not take the summary's holder for a new message.
            withhold_message(holder.id().unwrap_or_default()).await;
            turn.write(S::update_messages(writes));
        }
        Ok(())
    }

    async fn wrap_model_call(
        &self,
        call: ModelCall<'_, S, C>,
        next: NextModel<'_, S, C>,
    ) -> Result<ModelReply, NodeError> {
        let shorter = ConversationView::shortened(call.request().messages())
            .map(ConversationView::into_messages);
        let call = match shorter {
            Some(shorter) => call.with_messages(shorter),
            None => call,
        };
        call_within_window(call, next, &*self.counter).await
    }
}

impl fmt::Debug for Summarization {
    debug_fields!(Summarization { triggers, keep });
}
