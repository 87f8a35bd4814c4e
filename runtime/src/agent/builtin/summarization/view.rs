//! A conversation as the model sees it: with a stored summary in place of what that covers.

use std::borrow::{Borrow, Cow};

use crate::{
    agent::{
        builtin::size::{Amount, TokenCounter},
        marks::{SUMMARIZATION, SUMMARY},
        transcript::{instructions, is_from_person},
    },
    message::{Message, Role},
};

pub(super) fn summary_message(summary: &str) -> Message {
    Message::user(format!("Summary of the conversation so far:\n\n{summary}"))
        .with_source(SUMMARIZATION)
}

pub(super) struct ConversationView<'a> {
    /// The opening system messages.
    instructions: &'a [Message],
    /// The rest of the conversation.
    pub(super) chat: Vec<Cow<'a, Message>>,
    /// The tokens of the agent's prompt and tools, where they count.
    pub(super) preamble: u64,
}

impl<'a> ConversationView<'a> {
    pub(super) fn of(messages: &'a [Message]) -> Self {
        Self::shortened(messages).unwrap_or_else(|| {
            let (instructions, chat) = messages.split_at(instructions(messages));
            Self {
                instructions,
                chat: chat.iter().map(Cow::Borrowed).collect(),
                preamble: 0,
            }
        })
    }

    /// The latest stored summary, the user's latest message if the summary covers it, and all that
    /// follows. `None` if no message holds a summary.
    pub(super) fn shortened(messages: &'a [Message]) -> Option<Self> {
        let (instructions, chat) = messages.split_at(instructions(messages));
        let summary_at = |(at, message): (usize, &'a Message)| {
            Some((at, message.metadata().get(SUMMARY)?.as_str()?))
        };
        let (last, summary) = chat.iter().enumerate().rev().find_map(summary_at)?;
        let mut kept = vec![Cow::Owned(summary_message(summary))];
        if let Some(question) = chat.iter().rposition(is_from_person)
            && question <= last
        {
            kept.push(Cow::Borrowed(&chat[question]));
        }
        kept.extend(chat[last + 1..].iter().map(Cow::Borrowed));
        Some(Self {
            instructions,
            chat: kept,
            preamble: 0,
        })
    }

    pub(super) fn into_messages(self) -> Vec<Message> {
        let chat = self.chat.into_iter().map(Cow::into_owned);
        self.instructions.iter().cloned().chain(chat).collect()
    }

    pub(super) fn reaches(&self, amount: Amount, counter: &dyn TokenCounter) -> bool {
        match amount {
            Amount::Messages(count) => self.instructions.len() + self.chat.len() >= count,
            Amount::Tokens(count) => self.tokens(counter) >= count,
        }
    }

    /// The larger of two figures: the tokens by `counter`, and what the provider reported for the
    /// latest reply plus the count of what came after it.
    pub(super) fn tokens(&self, counter: &dyn TokenCounter) -> u64 {
        let counted = count_tokens(&self.chat, counter)
            .saturating_add(count_tokens(self.instructions, counter))
            .saturating_add(self.preamble);
        let is_reply = |message: &Cow<'_, Message>| message.role() == Role::Assistant;
        if let Some(at) = self.chat.iter().rposition(is_reply)
            && let Some(usage) = self.chat[at].usage()
        {
            let since = count_tokens(&self.chat[at + 1..], counter);
            return counted.max(usage.total_tokens().saturating_add(since));
        }
        counted
    }
}

pub(super) fn count_tokens(messages: &[impl Borrow<Message>], counter: &dyn TokenCounter) -> u64 {
    let counts = messages.iter().map(|each| counter.count(each.borrow()));
    counts.fold(0, u64::saturating_add)
}
