//! `add_messages`.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState},
    marker::PhantomData,
    mem,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Message, MessageOp};
use crate::{
    error::BoxError,
    state::{
        field_codec::{Codec, Decoded, via},
        reducers::{Reducer, ReducerError},
        undo::ReducerCx,
        writes::{Ops, Writes},
    },
    util::id::random_text,
};

/// The type that `add_messages` fits. It is a trait so that another type gets our wording.
#[diagnostic::on_unimplemented(
    message = "the reducer `add_messages` does not fit a field of type `{Self}`",
    label = "`add_messages` keeps a `Vec<Message>`",
    note = "change the field's type to `Vec<Message>`, or use `append` for a list of something \
            else"
)]
#[doc(hidden)]
pub trait MessageList: Sized {
    /// `add_messages` itself.
    const REDUCER: Reducer<Self, MessageOp>;

    /// The list.
    fn as_messages(&self) -> &[Message];
}

#[diagnostic::do_not_recommend]
impl MessageList for Vec<Message> {
    const REDUCER: Reducer<Self, MessageOp> = Reducer::BuiltIn {
        apply,
        prepare: assign_ids,
    };

    fn as_messages(&self) -> &[Message] {
        self
    }
}

#[inline]
#[doc(hidden)]
pub fn add_messages<T: MessageList>() -> Reducer<T, MessageOp> {
    T::REDUCER
}

/// Gives an id to each message without one before the write is stored, so that every replay has the
/// same ids.
fn assign_ids(writes: &mut Writes<Vec<Message>, MessageOp>) {
    for message in writes.overwrite.iter_mut().flatten() {
        assign_id(message);
    }
    for op in writes.ops.as_mut_slice() {
        if let MessageOp::Put(message) = op {
            assign_id(message);
        }
    }
}

/// An empty id is how many clients say that there is none. It is replaced here, and not when a
/// message is read or applied, because the first release stored such ids and they must replay as
/// they did.
fn assign_id(message: &mut Message) {
    if message.id().is_none_or(str::is_empty) {
        message.id = Some(random_text());
    }
}

fn apply(
    list: &mut Vec<Message>,
    ops: Ops<MessageOp>,
    cx: &mut ReducerCx<'_, Vec<Message>>,
) -> Result<(), BoxError> {
    let mut index = cx.take_memo::<IdIndex>();
    // The positions of the messages to remove. They are removed in one pass at the end, so that
    // trimming many messages shifts the rest once.
    let put_off = index.as_mut().map(|index| mem::take(&mut index.put_off));
    let mut to_remove = put_off.unwrap_or_default();
    ops.try_each(|op| {
        match op {
            MessageOp::Put(message) => {
                if let Some(id) = message.id()
                    && let Some(at) = find(list, &mut index, id)
                    && !to_remove.contains(&at)
                {
                    let old = mem::replace(&mut list[at], message);
                    cx.on_undo(move |list| list[at] = old);
                } else {
                    if let Some(index) = &mut index {
                        index.insert(&message, list.len());
                    }
                    list.push(message);
                    cx.on_undo(|list| drop(list.pop()));
                }
            }
            MessageOp::Remove(id) => {
                let at = find(list, &mut index, &id).ok_or(ReducerError::UnknownMessage(id))?;
                to_remove.insert(at);
            }
            MessageOp::RemoveAll => {
                index = None;
                to_remove.clear();
                cx.forget_memo();
                cx.replace(list, Vec::new());
            }
        }
        Ok::<(), ReducerError>(())
    })?;
    if !to_remove.is_empty() {
        // Which of two messages with one id is found depends on which are gone already.
        index.take_if(|index| index.has_duplicates);
        match &mut index {
            // A chat that drops its oldest message at each step would shift all the others as often.
            Some(index) if to_remove.len() < list.len() / 2 && cx.may_put_off() => {
                index.put_off = to_remove;
            }
            index => {
                remove(list, &to_remove, cx);
                if let Some(index) = index {
                    index.close_gaps(&to_remove);
                }
            }
        }
    }
    if let Some(index) = index {
        cx.keep_memo(index);
    }
    Ok(())
}

/// Removes the messages at the given positions.
fn remove(
    list: &mut Vec<Message>,
    to_remove: &BTreeSet<usize>,
    cx: &mut ReducerCx<'_, Vec<Message>>,
) {
    let mut positions = 0..;
    let removed = list.extract_if(.., |_| {
        positions.next().is_some_and(|at| to_remove.contains(&at))
    });
    let removed: Vec<_> = to_remove.iter().copied().zip(removed).collect();
    cx.forget_memo();
    cx.on_undo(|list| {
        let mut kept = mem::take(list).into_iter();
        for (at, message) in removed {
            list.extend(kept.by_ref().take(at - list.len()));
            list.push(message);
        }
        list.extend(kept);
    });
}

/// Up to this length, scanning a list is cheaper than indexing it.
const SHORT_LIST: usize = 32;

/// The position of the message with `id`. It builds `index` once the list is too long to scan.
fn find(list: &[Message], index: &mut Option<Box<IdIndex>>, id: &str) -> Option<usize> {
    if index.is_none() && list.len() <= SHORT_LIST {
        return list.iter().rposition(|message| message.id() == Some(id));
    }
    let index = index.get_or_insert_with(|| {
        let mut index = Box::<IdIndex>::default();
        index.positions.reserve(list.len());
        for (at, message) in list.iter().enumerate() {
            index.has_duplicates |= index.insert(message, at);
        }
        index
    });
    // Checked against the list, because an undone append leaves its entry behind.
    let at = *index.positions.get(&index.key.hash_one(id))?;
    (list.get(at)?.id() == Some(id)).then_some(at)
}

/// The position of each message by the keyed hash of its id, so that a turn costs the same however
/// long the chat is.
#[derive(Default)]
struct IdIndex {
    key: RandomState,
    positions: HashMap<u64, usize, BuildHasherDefault<IdentityHasher>>,
    /// Whether two messages had one id when it was built.
    has_duplicates: bool,
    /// In a replay, the positions of the messages that are yet to be removed.
    put_off: BTreeSet<usize>,
}

/// A hasher for keys that are hashes already.
#[derive(Default)]
struct IdentityHasher(u64);

impl Hasher for IdentityHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().map_or(0, u64::from_ne_bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl IdIndex {
    /// Says whether it had the id already.
    fn insert(&mut self, message: &Message, at: usize) -> bool {
        let hash = message.id().map(|id| self.key.hash_one(id));
        hash.is_some_and(|hash| self.positions.insert(hash, at).is_some())
    }

    /// Follows the removal of the messages at these positions.
    fn close_gaps(&mut self, removed: &BTreeSet<usize>) {
        let removed = Vec::from_iter(removed.iter().copied());
        self.positions.retain(|_, at| {
            let found = removed.binary_search(at);
            *at -= found.unwrap_or_else(|earlier| earlier);
            found.is_err()
        });
    }
}

/// Sends each message of a write through the field's `#[serde(with)]`, as a list of one.
pub struct MessageOpsVia<V>(PhantomData<V>);

/// A [`MessageOp`] in the same serde form, with another type in place of the message.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WrappedOp<List, Id> {
    Put(List),
    Remove(Id),
    RemoveAll,
}

#[diagnostic::do_not_recommend]
impl<V: Codec<Vec<Message>>> Codec<MessageOp> for MessageOpsVia<V> {
    fn serialize<S: Serializer>(op: &MessageOp, serializer: S) -> Result<S::Ok, S::Error> {
        let list;
        let wrapped = match op {
            MessageOp::Put(message) => {
                list = vec![message.clone()];
                WrappedOp::Put(via::<_, V>(&list))
            }
            MessageOp::Remove(id) => WrappedOp::Remove(id),
            MessageOp::RemoveAll => WrappedOp::RemoveAll,
        };
        wrapped.serialize(serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<MessageOp, D::Error> {
        match WrappedOp::<Decoded<_, V>, String>::deserialize(deserializer)? {
            WrappedOp::Put(mut list) => list
                .0
                .pop()
                .map(MessageOp::Put)
                .ok_or_else(|| serde::de::Error::custom("`with` dropped the message")),
            WrappedOp::Remove(id) => Ok(MessageOp::Remove(id)),
            WrappedOp::RemoveAll => Ok(MessageOp::RemoveAll),
        }
    }
}
