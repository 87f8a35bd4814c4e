//! Any MessagePack or JSON value, with its keys in their order.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Tree {
    #[default]
    Null,
    Bool(bool),
    /// Fits an `i64` or a `u64`.
    Int(i128),
    F32(f32),
    F64(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Tree>),
    Map(Vec<(Tree, Tree)>),
}

impl Tree {
    pub(crate) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Self> {
        let Self::Map(entries) = self else {
            return None;
        };
        entries
            .iter()
            .find(|(key, _)| key.as_text() == Some(name))
            .map(|(_, value)| value)
    }

    /// Levels of lists and maps.
    pub(crate) fn depth(&self) -> usize {
        match self {
            Self::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Map(entries) => {
                1 + entries
                    .iter()
                    .map(|(_, value)| value.depth())
                    .max()
                    .unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// Whether it holds no NaN and no infinity.
    pub(crate) fn is_finite(&self) -> bool {
        match self {
            Self::F32(number) => number.is_finite(),
            Self::F64(number) => number.is_finite(),
            Self::List(items) => items.iter().all(Self::is_finite),
            Self::Map(entries) => entries
                .iter()
                .all(|(key, value)| key.is_finite() && value.is_finite()),
            _ => true,
        }
    }

    /// Puts the keys of all its maps in one order, so that equal values compare equal.
    pub(crate) fn sort_maps(&mut self) {
        match self {
            Self::List(items) => items.iter_mut().for_each(Self::sort_maps),
            Self::Map(entries) => {
                for (_, value) in entries.iter_mut() {
                    value.sort_maps();
                }
                entries.sort_by_cached_key(|(key, _)| format!("{key:?}"));
            }
            _ => {}
        }
    }

    /// The nearest plain JSON: other keys become their text, bytes a list, and NaN `null`.
    pub(crate) fn approximate(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Int(value @ 0..) => (value as u64).into(),
            Self::Int(value) => (value as i64).into(),
            Self::F32(value) => f64::from(value).into(),
            Self::F64(value) => value.into(),
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => bytes.into(),
            Self::List(items) => items.into_iter().map(Self::approximate).collect(),
            Self::Map(entries) => {
                let text = |key| match key {
                    Self::Text(text) => text,
                    key => key.approximate().to_string(),
                };
                entries
                    .into_iter()
                    .map(|(key, value)| (text(key), value.approximate()))
                    .collect()
            }
        }
    }
}

impl Serialize for Tree {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Int(value @ 0..) => serializer.serialize_u64(*value as u64),
            Self::Int(value) => serializer.serialize_i64(*value as i64),
            Self::F32(value) => serializer.serialize_f32(*value),
            Self::F64(value) => serializer.serialize_f64(*value),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TreeVisitor)
    }
}

struct TreeVisitor;

macro_rules! scalars {
    ($($method:ident: $ty:ty => $variant:ident,)*) => {$(
        fn $method<E>(self, value: $ty) -> Result<Tree, E> {
            Ok(Tree::$variant(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars! {
        visit_bool: bool => Bool,
        visit_i64: i64 => Int,
        visit_u64: u64 => Int,
        visit_f32: f32 => F32,
        visit_f64: f64 => F64,
        visit_str: &str => Text,
        visit_bytes: &[u8] => Bytes,
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Tree, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            list.push(item);
        }
        Ok(Tree::List(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Tree, A::Error> {
        let mut map = Vec::new();
        while let Some(entry) = entries.next_entry()? {
            map.push(entry);
        }
        Ok(Tree::Map(map))
    }
}
