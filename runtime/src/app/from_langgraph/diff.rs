//! Guesses what took a field from one value to another, by the name of its reducer.
//!
//! LangGraph stores values, and we store writes. A guess that is small keeps a thread's size linear.
//! It need not be right, because it is tried before it is used.

use std::collections::{HashMap, HashSet};

use crate::{state::schema::ADD_MESSAGES, util::codec::Tree};

/// The operations for the reducer. Both values have their maps sorted.
pub(super) fn operations(reducer: &str, old: &Tree, new: &Tree) -> Option<Vec<Tree>> {
    let operation = match (reducer, old, new) {
        (ADD_MESSAGES, Tree::List(old), Tree::List(new)) => return message_operations(old, new),
        ("add", Tree::Int(old), Tree::Int(new)) => Tree::Int(i64::try_from(new - old).ok()?.into()),
        ("append", Tree::List(old), Tree::List(new)) => {
            Tree::List(new.strip_prefix(&old[..])?.into())
        }
        ("append", Tree::Text(old), Tree::Text(new)) => Tree::Text(new.strip_prefix(old)?.into()),
        ("merge", Tree::Map(old), Tree::Map(new)) => Tree::Map(added(old, new)),
        ("union", Tree::List(old), Tree::List(new)) => Tree::List(added(old, new)),
        ("min" | "max", _, new) => new.clone(),
        _ => return None,
    };
    Some(vec![operation])
}

fn added<T: Clone + std::fmt::Debug>(old: &[T], new: &[T]) -> Vec<T> {
    // A tree has floats, and so no hash of its own.
    let key = |item: &T| format!("{item:?}");
    let old: HashSet<_> = old.iter().map(key).collect();
    let is_new = |item: &&T| !old.contains(&key(item));
    new.iter().filter(is_new).cloned().collect()
}

fn message_operations(old: &[Tree], new: &[Tree]) -> Option<Vec<Tree>> {
    fn id_of(message: &Tree) -> Option<&str> {
        message.get("id")?.as_text()
    }
    let operation = |name: &str, argument| Tree::Map(vec![(Tree::Text(name.into()), argument)]);
    let staying = new.iter().map(id_of).collect::<Option<HashSet<_>>>()?;
    let mut operations = Vec::new();
    let mut earlier = HashMap::new();
    for message in old {
        let id = id_of(message)?;
        earlier.insert(id, message);
        if !staying.contains(id) {
            operations.push(operation("remove", Tree::Text(id.into())));
        }
    }
    for message in new {
        if earlier.get(id_of(message)?) != Some(&message) {
            operations.push(operation("put", message.clone()));
        }
    }
    Some(operations)
}
