//! `add_messages`, against a model that is too simple to be wrong.

use fastrand::Rng;
use serde_json::json;
use stategraph::{
    ReducerError,
    message::{HasMessages, MessageOp, MessagesState},
    prelude::*,
    transfer::{Export, Import},
};

use super::stored::StoredThread;

fn message(id: &str, text: &str) -> Message {
    Message::user(text).with_id(id)
}

fn texts(state: &impl HasMessages) -> Vec<String> {
    state
        .messages()
        .iter()
        .map(|message| message.text().into_owned())
        .collect()
}

#[test]
fn appends_replaces_and_removes_by_id() {
    let mut state = MessagesState::default();
    state
        .apply(MessagesState::update().messages([
            message("1", "a"),
            message("2", "b"),
            message("3", "c"),
        ]))
        .unwrap();
    state
        .apply(
            MessagesState::update()
                .messages(message("1", "A"))
                .messages(MessageOp::remove("2")),
        )
        .unwrap();
    assert_eq!(texts(&state), ["A", "c"]);
    state
        .apply(MessagesState::update_messages(vec![
            MessageOp::RemoveAll,
            Message::user("d").into(),
        ]))
        .unwrap();
    assert_eq!(texts(&state), ["d"]);
}

#[test]
fn gives_each_message_its_own_id() {
    let mut state = MessagesState::default();
    let same = || Message::user("same");
    state
        .apply(
            MessagesState::update()
                .overwrite_messages(vec![same()])
                .messages([same(), same()]),
        )
        .unwrap();
    let ids: std::collections::HashSet<_> = state.messages.iter().filter_map(Message::id).collect();
    assert_eq!(ids.len(), 3);
}

#[tokio::test]
async fn an_empty_id_is_no_id() {
    let from_json = json!({"id": "", "role": "user", "content": "b"});
    let thread = StoredThread::new();
    for turn in [
        message("", "a"),
        serde_json::from_value(from_json).unwrap(),
        message("", "c"),
    ] {
        thread
            .turn::<MessagesState>(MessagesState::update_messages(turn))
            .await;
    }
    let state: MessagesState = thread.load().await;
    assert_eq!(texts(&state), ["a", "b", "c"]);
    assert!(
        state
            .messages
            .iter()
            .all(|message| message.id() != Some(""))
    );
}

/// A thread as the first release left it, which stored an empty id like any other.
async fn thread_with_empty_ids() -> StoredThread {
    let thread = StoredThread::new();
    for turn in [
        message("first", "a"),
        message("EMPTY", "b"),
        message("EMPTY", "c"),
    ] {
        thread
            .turn::<MessagesState>(MessagesState::update_messages(turn))
            .await;
    }
    let mut export = Export::open(thread.open().await, "only").await.unwrap();
    let mut file = String::new();
    while let Some(page) = export.next_page().await.unwrap() {
        file.push_str(&page);
    }
    let old = StoredThread::new();
    let import = Import::read(file.replace("EMPTY", "")).unwrap();
    import.store(old.open().await).await.unwrap();
    old
}

#[tokio::test]
async fn stored_empty_ids_replay_as_they_did() {
    let thread = thread_with_empty_ids().await;
    let state: MessagesState = thread.load().await;
    assert_eq!(state.messages, [message("first", "a"), message("", "c")]);

    let state: MessagesState = thread
        .turn(MessagesState::update_messages(message("", "d")))
        .await;
    assert_eq!(texts(&state), ["a", "c", "d"]);
}

#[tokio::test]
async fn stored_empty_ids_replay_into_a_later_version() {
    #[derive(GraphState, Clone, Default)]
    #[state(version = 2, from = MessagesState)]
    struct Later {
        #[reducer(add_messages)]
        messages: Vec<Message>,
    }
    impl From<MessagesState> for Later {
        fn from(MessagesState { messages }: MessagesState) -> Self {
            Self { messages }
        }
    }

    let state: Later = thread_with_empty_ids().await.load().await;
    assert_eq!(state.messages, [message("first", "a"), message("", "c")]);
}

#[test]
fn removing_an_unknown_message_names_it() {
    let error = MessagesState::default()
        .apply(MessagesState::update_messages(MessageOp::remove("ghost")))
        .unwrap_err();
    assert_eq!(
        error.downcast_ref(),
        Some(&ReducerError::UnknownMessage("ghost".into()))
    );
}

#[test]
fn the_conversation_is_the_only_list_or_the_one_called_messages() {
    #[derive(GraphState, Clone, Default)]
    struct One {
        #[reducer(add_messages)]
        history: Vec<Message>,
    }
    #[derive(GraphState, Clone, Default)]
    struct Two {
        #[reducer(add_messages)]
        drafts: Vec<Message>,
        #[reducer(add_messages)]
        messages: Vec<Message>,
    }

    let mut one = One::default();
    let mut two = Two::default();
    one.apply(One::update_messages(Message::user("a"))).unwrap();
    two.apply(Two::update_messages(Message::user("b")).drafts(Message::user("c")))
        .unwrap();
    assert_eq!(
        (texts(&one), texts(&two)),
        (vec!["a".to_owned()], vec!["b".to_owned()])
    );
}

/// The list after `ops`, or nothing if one removes a message that is not there. A message that this
/// same write removed may be removed again.
fn model(mut list: Vec<Message>, ops: &[MessageOp]) -> Option<Vec<Message>> {
    let mut removed = Vec::new();
    for op in ops {
        match op {
            MessageOp::Put(new) => match list.iter_mut().find(|old| old.id() == new.id()) {
                Some(old) => *old = new.clone(),
                None => list.push(new.clone()),
            },
            MessageOp::Remove(id) => match list.iter().position(|old| old.id() == Some(id)) {
                Some(at) => removed.push(list.remove(at)),
                None if removed.iter().any(|old| old.id() == Some(id)) => {}
                None => return None,
            },
            _ => (list, removed) = (Vec::new(), Vec::new()),
        }
    }
    Some(list)
}

#[derive(GraphState, Clone, Debug, Default)]
pub(super) struct Chat {
    #[reducer(add_messages)]
    pub messages: Vec<Message>,
    /// Comes after the messages, so that its overflow makes them undo a write that they had
    /// accepted.
    #[reducer(add)]
    fuse: u8,
}

/// An update for `list`, and the list after it unless it must be refused.
pub(super) fn random_update(rng: &mut Rng, list: &[Message]) -> (ChatUpdate, Option<Vec<Message>>) {
    let any_id = |rng: &mut Rng| rng.u8(..150).to_string();
    let count = if rng.u8(..8) == 0 { 60 } else { rng.usize(..6) };
    let ops: Vec<_> = (0..count)
        .map(
            |_| match (rng.u8(..200), rng.choice(list).and_then(Message::id)) {
                (0, _) => MessageOp::RemoveAll,
                (1, _) => MessageOp::remove(any_id(rng)),
                (2..30, Some(id)) => MessageOp::remove(id),
                _ => message(&any_id(rng), &rng.u32(..).to_string()).into(),
            },
        )
        .collect();
    let mut update = Chat::update();
    let mut start = list.to_vec();
    if rng.u8(..20) == 0 {
        rng.shuffle(&mut start);
        update = update.overwrite_messages(start.clone());
    }
    let expected = model(start, &ops);
    update = update.messages(ops);
    if rng.u8(..4) == 0 {
        (update.fuse(u8::MAX).fuse(1), None)
    } else {
        (update, expected)
    }
}

#[test]
fn agrees_with_the_model_and_undoes_refused_updates() {
    let mut longest = 0;
    let mut refusals = 0;
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let mut chat = Chat::default();
        for _ in 0..60 {
            let before = chat.messages.clone();
            let (update, expected) = random_update(&mut rng, &before);
            assert_eq!(
                chat.apply(update).is_ok(),
                expected.is_some(),
                "seed {seed}"
            );
            refusals += usize::from(expected.is_none());
            assert_eq!(chat.messages, expected.unwrap_or(before), "seed {seed}");
            longest = longest.max(chat.messages.len());
        }
    }
    assert!(
        longest > 64 && refusals > 500,
        "the longest list had {longest} messages, with {refusals} refusals"
    );
}
