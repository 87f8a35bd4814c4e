//! Keeps a long conversation within the model's window by summarizing its older part.

mod clip;
mod plan;
mod view;
mod writer;

use std::fmt;

use async_trait::async_trait;

pub use self::writer::SummaryError;
use self::{
    clip::call_within_window,
    plan::Plan,
    view::{ConversationView, summary_message},
    writer::Summarizer,
};
use super::size::{Estimate, Size, TokenCounter};
use crate::{
    agent::{
        debug::debug_fields,
        marks::{CALL_COUNTS, SUMMARY},
        middleware::{Middleware, ModelCall, NextModel, Setup, Turn},
    },
    engine::event::withhold_message,
    error::NodeError,
    message::{HasMessages, Message, MessageOp},
    model::{ChatModel, ModelReply},
};

/// Before a call to the model, summarizes the older messages if the conversation has reached a
/// size.
///
/// The summary replaces them, as a user message for which [`is_summary`](crate::agent::is_summary) holds. The opening system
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
///
/// # What is summarized
/// - The latest reply to the user's latest message stays. A call stays with its results even if
///   that keeps more than [`keep`](Self::keep).
/// - The summarizer reads all the text that is replaced. It gets only a mention of an image, and no
///   reasoning.
/// - A summary that fails, is empty, is refused or is cut off changes nothing.
/// - Earlier checkpoints still hold the replaced messages.
/// - The summary never appears in `StreamMode::MESSAGES`.
/// - `ModelRetry` and `ModelFallback` cover the summarizer, wherever they are added. No other
///   middleware sees its requests.
///
/// # Triggers in tokens
/// Such a trigger goes by the token counter or by the usage that the provider last reported,
/// whichever is larger. Once it is reached, the summary waits until it would bring the conversation
/// below the trigger or free a quarter of the trigger, or until the model's window is nine tenths
/// full. So a long system prompt does not cause a summary on every turn. When the window is that
/// full, the counter also counts the agent's prompt and tools.
///
/// # Tool results that are too large
/// The model gets a note in place of the middle of such a result, and a warning is logged. If the
/// latest round alone exceeds a known window, the result is shortened at once. Otherwise that
/// happens only after the model has refused the request as too long.
pub struct Summarization {
    writer: Summarizer,
    plan: Plan,
    keeps_transcript: bool,
    is_optional: bool,
}

impl Summarization {
    /// Has `model` write a summary once the conversation reaches `trigger`, keeping the last 20
    /// messages, or fewer if those alone would fill a trigger in tokens.
    pub fn new(model: impl ChatModel + 'static, trigger: Size) -> Self {
        Self {
            writer: Summarizer::new(Box::new(model)),
            plan: Plan {
                triggers: vec![vec![trigger]],
                keep: None,
                counter: Box::new(Estimate),
            },
            keeps_transcript: false,
            is_optional: false,
        }
    }

    /// Also fires on `trigger`.
    #[must_use]
    pub fn or(mut self, trigger: Size) -> Self {
        self.plan.triggers.push(vec![trigger]);
        self
    }

    /// Has the trigger named last fire only if `trigger` is reached too.
    /// So `and` binds tighter than [`or`](Self::or).
    #[must_use]
    pub fn and(mut self, trigger: Size) -> Self {
        if let Some(clause) = self.plan.triggers.last_mut() {
            clause.push(trigger);
        }
        self
    }

    /// Sets how much of the end stays word for word, unless that alone fills the model's window.
    #[must_use]
    pub fn keep(mut self, keep: Size) -> Self {
        self.plan.keep = Some(keep);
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
    /// A piece that turns out too long for that model is halved.
    #[must_use]
    pub fn piece_tokens(mut self, tokens: u64) -> Self {
        self.writer.piece_tokens = tokens;
        self
    }

    /// Counts tokens with `counter` instead of an [`Estimate`].
    #[must_use]
    pub fn token_counter(mut self, counter: impl TokenCounter) -> Self {
        self.plan.counter = Box::new(counter);
        self
    }

    /// The writes that put a new summary in place, if one is due.
    async fn summarize<S: HasMessages, C>(
        &self,
        turn: &Turn<'_, S, C>,
    ) -> Result<Vec<MessageOp>, NodeError> {
        let preamble = match turn.model().input_window() {
            Some(_) => Some(turn.preamble().await?),
            None => None,
        };
        let mut view = ConversationView::of(turn.messages());
        let Some(due) = self.plan.due(&mut view, turn.model(), preamble)? else {
            return Ok(Vec::new());
        };
        let older = &view.chat[..due.cut];
        let summary = match self.writer.summarize(turn, older).await {
            Ok(summary) => summary,
            Err(_) if self.is_optional => return Ok(Vec::new()),
            Err(error) => return Err(error.into()),
        };
        if self.keeps_transcript {
            let holder = older[due.cut - 1].as_ref().clone();
            return Ok(vec![MessageOp::Put(holder.with_metadata(SUMMARY, summary))]);
        }
        Ok(replace(&due.replaced(&view), &summary))
    }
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
        for size in self.plan.triggers.iter().flatten().chain(&self.plan.keep) {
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
        call_within_window(call, next, &*self.plan.counter).await
    }
}

impl fmt::Debug for Summarization {
    debug_fields!(Summarization { plan });
}
