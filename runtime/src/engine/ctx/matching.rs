//! Finds the stored question that a node is asking again.
//!
//! A branch finds its own questions first, since two branches may ask the same about different
//! things. Only once the work is seen to have changed branches, as the items of a `HashSet` do, is
//! an equal question looked for in the others.

use crate::{
    engine::call::scope::MetQuestions,
    storage::record::StoredQuestion,
    util::codec::{self, Blob, Tree},
};

/// One call of `interrupt`.
pub(super) struct Asking<'a> {
    /// Its branch and its number there, as in `4:bank/?#2`.
    pub(super) position: &'a str,
    /// The branch of the tool call that it is made in, if any. It looks no further, because another
    /// call may have finished, and has then used its answers although this attempt never meets them.
    pub(super) subtask: &'a str,
    pub(super) name: &'static str,
    pub(super) value: &'a Blob,
    /// The fields that make two such questions equal, or none if all do.
    pub(super) identified_by: &'static [&'static str],
    /// Whether it may not take the answer to a question that only has its position.
    pub(super) is_exact: bool,
}

pub(super) enum Match {
    /// It was asked before, and has this answer or is still open.
    Equal(Option<Blob>),
    /// As `Equal`, but it was asked in another branch.
    Moved(Option<Blob>),
    /// Another question stands in its position, with this answer or still open.
    ByPosition(Option<Blob>),
    /// It is yet to be stored.
    New,
}

type Entry = (StoredQuestion, Option<Blob>);

impl Asking<'_> {
    /// Returns the key of the stored question that this call meets, or the key to store it under.
    /// That is added to `met`.
    pub(super) fn find(&self, stored: &[Entry], met: &mut MetQuestions) -> (String, Match) {
        let unmet: Vec<&Entry> = stored
            .iter()
            .filter(|(asked, _)| self.is_in_branch(asked) && !met.keys.contains(&asked.key))
            .collect();
        let mut alike = unmet.iter().filter(|(asked, _)| asked.name == self.name);

        let (key, found) = if let Some((asked, answer)) = self.first_equal(alike.clone().copied()) {
            (asked.key.clone(), Match::Equal(answer.clone()))
        } else if let Some((asked, answer)) = self.equal_in_other_branch(stored, met) {
            met.has_moved = true;
            (asked.key.clone(), Match::Moved(answer.clone()))
        } else if !self.is_exact
            && let Some((asked, answer)) = alike.rfind(|(asked, _)| self.has_position_of(asked))
            && !self.was_asked(stored)
        {
            (asked.key.clone(), Match::ByPosition(answer.clone()))
        } else {
            (self.new_key(stored, &unmet), Match::New)
        };
        met.keys.insert(key.clone());
        (key, found)
    }

    fn equal_in_other_branch<'a>(
        &self,
        stored: &'a [Entry],
        met: &MetQuestions,
    ) -> Option<&'a Entry> {
        let is_displaced = stored.iter().any(|(asked, _)| self.has_position_of(asked));
        if !is_displaced && !met.has_moved {
            return None;
        }
        self.first_equal(stored.iter().filter(|(asked, _)| {
            asked.name == self.name
                && asked.key.starts_with(self.subtask)
                && !self.is_in_branch(asked)
                && !met.keys.contains(&asked.key)
        }))
    }

    /// Whether an equal question is stored, met or not. If its answer is used, no other stands in.
    fn was_asked(&self, stored: &[Entry]) -> bool {
        let is_alike = |(asked, _): &&Entry| self.is_in_branch(asked) && asked.name == self.name;
        self.first_equal(stored.iter().filter(is_alike)).is_some()
    }

    fn first_equal<'a>(
        &self,
        mut candidates: impl Iterator<Item = &'a Entry> + Clone,
    ) -> Option<&'a Entry> {
        // `Ctx::with_answer` stores no question, and stands for any in its position.
        let is_same = |(asked, _): &&Entry| {
            asked.value == *self.value || (asked.value.0.is_empty() && self.has_position_of(asked))
        };
        if let Some(same) = candidates.clone().find(is_same) {
            return Some(same);
        }
        // Equal questions can have different bytes, since a `HashMap` has no fixed order.
        let own = self.identity(self.value)?;
        candidates.find(|(asked, _)| self.identity(&asked.value).as_ref() == Some(&own))
    }

    /// What is compared of a question.
    fn identity(&self, question: &Blob) -> Option<Blob> {
        let mut tree: Tree = codec::decode("a question", question).ok()?;
        if let Tree::Map(fields) = &mut tree
            && !self.identified_by.is_empty()
        {
            fields.retain(|(name, _)| name.as_text().is_some_and(|name| self.counts(name)));
        }
        tree.sort_maps();
        codec::encode_unchecked("a question", &tree).ok()
    }

    fn counts(&self, field: &str) -> bool {
        self.identified_by.contains(&field)
    }

    /// An open question that is no longer asked is replaced, so that nobody answers it in vain. An
    /// answered one stays, because it may yet be asked in another order.
    fn new_key(&self, stored: &[Entry], unmet: &[&Entry]) -> String {
        let is_outdated = |(asked, answer): &&&Entry| {
            answer.is_none() && (self.is_exact || self.has_position_of(asked))
        };
        if let Some((outdated, _)) = unmet.iter().find(is_outdated) {
            return outdated.key.clone();
        }
        let earlier = stored
            .iter()
            .filter(|(asked, _)| self.has_position_of(asked));
        match earlier.count() {
            0 => self.position.to_owned(),
            count => format!("{}.{}", self.position, count + 1),
        }
    }

    fn is_in_branch(&self, asked: &StoredQuestion) -> bool {
        let counter = |key| str::rsplit_once(key, '#').map(|(counter, _)| counter);
        counter(&asked.key) == counter(self.position)
    }

    fn has_position_of(&self, asked: &StoredQuestion) -> bool {
        let rest = asked.key.strip_prefix(self.position);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }
}
