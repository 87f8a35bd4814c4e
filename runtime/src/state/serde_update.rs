//! Updates in any serde format: a map from each written field to its write.
//!
//! A plain field's write is its value, so "unset" and "set to `None`" stay apart. A reduced field's is the list of
//! its operations, or `{"overwrite": value, "then": [operations]}`.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserializer, Serializer,
    de::{self, MapAccess, SeqAccess},
    ser::{SerializeMap, SerializeSeq},
};

use super::{
    GraphState,
    encoding::{Source, Target, deserialize_fields, serialize_fields},
    field::{Codec, Decoded, via},
    writes::Writes,
};

pub fn serialize_update<S: GraphState, Z: Serializer>(update: &S::Update, serializer: Z) -> Result<Z::Ok, Z::Error> {
    serialize_fields(Source::<S>::Update(update), serializer)
}

pub fn deserialize_update<'de, S: GraphState, D: Deserializer<'de>>(deserializer: D) -> Result<S::Update, D::Error> {
    let mut update = S::update();
    deserialize_fields(Target::<S>::Update(&mut update), deserializer)?;
    Ok(update)
}

pub struct PlainWrite<V>(PhantomData<V>);

#[diagnostic::do_not_recommend]
impl<T, V: Codec<T>> Codec<Option<T>> for PlainWrite<V> {
    fn serialize<S: Serializer>(write: &Option<T>, serializer: S) -> Result<S::Ok, S::Error> {
        match write {
            Some(value) => V::serialize(value, serializer),
            None => Err(serde::ser::Error::custom("the field is unset")),
        }
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
        V::deserialize(deserializer).map(Some)
    }
}

pub struct ReducedWrites<V, O>(PhantomData<(V, O)>);

#[diagnostic::do_not_recommend]
impl<T, Op, V: Codec<T>, O: Codec<Op>> Codec<Writes<T, Op>> for ReducedWrites<V, O> {
    fn serialize<S: Serializer>(writes: &Writes<T, Op>, serializer: S) -> Result<S::Ok, S::Error> {
        let ops = OpList::<Op, O>(writes.ops(), PhantomData);
        let Some(value) = writes.overwrite() else {
            return serde::Serialize::serialize(&ops, serializer);
        };
        let mut map = serializer.serialize_map(Some(1 + usize::from(!ops.0.is_empty())))?;
        map.serialize_entry("overwrite", &via::<T, V>(value))?;
        if !ops.0.is_empty() {
            map.serialize_entry("then", &ops)?;
        }
        map.end()
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Writes<T, Op>, D::Error> {
        deserializer.deserialize_any(WritesVisitor::<T, Op, V, O>(PhantomData))
    }
}

struct OpList<'a, Op, O>(&'a [Op], PhantomData<O>);

impl<Op, O: Codec<Op>> serde::Serialize for OpList<'_, Op, O> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.0.len()))?;
        self.0.iter().try_for_each(|op| list.serialize_element(&via::<Op, O>(op)))?;
        list.end()
    }
}

struct WritesVisitor<T, Op, V, O>(PhantomData<(T, Op, V, O)>);

#[derive(serde::Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum Key {
    Overwrite,
    Then,
}

impl<'de, T, Op, V: Codec<T>, O: Codec<Op>> de::Visitor<'de> for WritesVisitor<T, Op, V, O> {
    type Value = Writes<T, Op>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a list of writes for the field's reducer, or {"overwrite": value}"#)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut ops: A) -> Result<Self::Value, A::Error> {
        let mut writes = Writes::default();
        while let Some(op) = ops.next_element::<Decoded<Op, O>>()? {
            writes.push(op.0);
        }
        Ok(writes)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut writes = Writes::default();
        while let Some(key) = entries.next_key()? {
            match key {
                Key::Overwrite => writes.overwrite = Some(entries.next_value::<Decoded<T, V>>()?.0),
                Key::Then => writes.extend(entries.next_value::<Vec<Decoded<Op, O>>>()?.into_iter().map(|op| op.0)),
            }
        }
        Ok(writes)
    }
}
