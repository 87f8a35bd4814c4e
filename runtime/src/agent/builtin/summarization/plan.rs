//! Decides whether a summary is due, and which messages it replaces.

use std::fmt;

use super::view::{ConversationView, count_tokens};
use crate::{
    agent::{
        builtin::size::{Amount, Size, TokenCounter},
        debug::debug_fields,
        transcript::{is_from_person, is_summary},
    },
    message::{Message, Role},
    model::ChatModel,
};

const DEFAULT_KEEP: Size = Size::Messages(20);

/// The settings that say when to summarize.
pub(super) struct Plan {
    /// A summary is due if all the sizes of any one clause are reached.
    pub triggers: Vec<Vec<Size>>,
    /// `None` is [`DEFAULT_KEEP`], which gives way to a trigger in tokens.
    pub keep: Option<Size>,
    pub counter: Box<dyn TokenCounter>,
}

/// A summary that is due.
pub(super) struct Due {
    /// The summarizer reads the chat up to this place.
    pub cut: usize,
    /// The place of the user's latest message, which stays.
    question: Option<usize>,
}

impl Due {
    pub fn replaced<'a>(&self, view: &'a ConversationView<'_>) -> Vec<&'a Message> {
        let places = (0..self.cut).filter(|&at| Some(at) != self.question);
        places.map(|at| &*view.chat[at]).collect()
    }
}

impl Plan {
    /// `preamble` is the agent's prompt and tools, if the model's window is known.
    pub fn due(
        &self,
        view: &mut ConversationView<'_>,
        model: &dyn ChatModel,
        preamble: Option<Message>,
    ) -> Result<Option<Due>, String> {
        // A trigger is about the conversation. But close to the window, all of a request counts.
        if let Some((window, preamble)) = model.input_window().zip(preamble) {
            view.preamble = self.counter.count(&preamble);
            if !is_nearly_full(view.tokens(&*self.counter), window) {
                view.preamble = 0;
            }
        }
        let reached = self.reached(view, model)?;
        if !reached.by_messages && reached.tokens.is_none() {
            return Ok(None);
        }
        let chat = &view.chat;
        let mut cut = self.start_of_kept(view, reached.tokens, model)?;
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
        let due = Due { cut, question };
        let replaced = due.replaced(view);
        // Summarizing nothing but a summary would not make the conversation shorter.
        if replaced.iter().all(|message| is_summary(message)) {
            return Ok(None);
        }
        if let Some(trigger) = reached.tokens
            && !reached.by_messages
            && !self.helps(view, &replaced, trigger, model)
        {
            return Ok(None);
        }
        Ok(Some(due))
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

impl fmt::Debug for Plan {
    debug_fields!(Plan { triggers, keep });
}
