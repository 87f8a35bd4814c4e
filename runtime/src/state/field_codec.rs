//! One field's value, and a write to it, in any serde format.
//!
//! A plain field's write is its value, so "unset" and "set to `None`" stay apart. A reduced field's
//! is the list of its operations, or `{"overwrite": value, "then": [operations]}`.
//!
//! What is `#[inline(never)]` here is so for `codegen::precompiled`.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess},
    ser::{self, SerializeMap, SerializeSeq},
};

use super::writes::Writes;

/// How a `T` is serialized: by its own implementation, or by the functions that `#[serde(with)]`
/// names.
#[diagnostic::on_unimplemented(
    message = "`{T}` cannot be stored, so it cannot be part of a graph's state",
    label = "needs `Serialize` and `Deserialize`",
    note = "derive both for the type, name a module that encodes it in `#[serde(with = \"..\")]`, \
            or mark the field `#[serde(skip)]` to keep it out of checkpoints"
)]
pub trait Codec<T> {
    /// Like `Serialize::serialize`.
    fn serialize<S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error>;
    /// Like `Deserialize::deserialize`.
    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error>;
}

/// The codec that uses the type's own `Serialize` and `Deserialize`.
pub struct SerdeCodec;

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Codec<T> for SerdeCodec {
    #[inline(never)]
    fn serialize<S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
        value.serialize(serializer)
    }

    #[inline(never)]
    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
    }
}

/// The codec of transient fields. The encoders skip those, so it is never called.
pub struct Skipped;

#[diagnostic::do_not_recommend]
impl<T> Codec<T> for Skipped {
    fn serialize<S: Serializer>(_: &T, _: S) -> Result<S::Ok, S::Error> {
        Err(ser::Error::custom("the field is transient"))
    }

    fn deserialize<'de, D: Deserializer<'de>>(_: D) -> Result<T, D::Error> {
        Err(de::Error::custom("the field is transient"))
    }
}

/// A value that serializes through the codec `C`.
pub(crate) struct Via<'a, T, C>(&'a T, PhantomData<C>);

pub(crate) fn via<T, C>(value: &T) -> Via<'_, T, C> {
    Via(value, PhantomData)
}

impl<T, C: Codec<T>> Serialize for Via<'_, T, C> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        C::serialize(self.0, serializer)
    }
}

/// A value that was deserialized through the codec `C`.
pub(crate) struct Decoded<T, C>(pub(crate) T, PhantomData<C>);

impl<'de, T, C: Codec<T>> Deserialize<'de> for Decoded<T, C> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        C::deserialize(deserializer).map(|value| Self(value, PhantomData))
    }
}

/// The codec of a write to a plain field whose value has the codec `V`.
pub struct PlainWrite<V>(PhantomData<V>);

#[diagnostic::do_not_recommend]
impl<T, V: Codec<T>> Codec<Option<T>> for PlainWrite<V> {
    fn serialize<S: Serializer>(write: &Option<T>, serializer: S) -> Result<S::Ok, S::Error> {
        match write {
            Some(value) => V::serialize(value, serializer),
            None => Err(ser::Error::custom("the field is unset")),
        }
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
        V::deserialize(deserializer).map(Some)
    }
}

/// The codec of the writes to a reduced field, whose value has the codec `V` and whose operations
/// have `O`.
pub struct ReducedWrites<V, O>(PhantomData<(V, O)>);

#[diagnostic::do_not_recommend]
impl<T, Op, V: Codec<T>, O: Codec<Op>> Codec<Writes<T, Op>> for ReducedWrites<V, O> {
    #[inline(never)]
    fn serialize<S: Serializer>(writes: &Writes<T, Op>, serializer: S) -> Result<S::Ok, S::Error> {
        let ops = OpList::<Op, O>(writes.ops(), PhantomData);
        let Some(value) = writes.overwrite() else {
            return ops.serialize(serializer);
        };
        let has_ops = !ops.0.is_empty();
        let mut map = serializer.serialize_map(Some(1 + usize::from(has_ops)))?;
        map.serialize_entry("overwrite", &via::<T, V>(value))?;
        if has_ops {
            map.serialize_entry("then", &ops)?;
        }
        map.end()
    }

    #[inline(never)]
    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Writes<T, Op>, D::Error> {
        deserializer.deserialize_any(WritesVisitor::<T, Op, V, O>::new(true))
    }
}

/// Operations that serialize as a list, each through the codec `O`.
struct OpList<'a, Op, O>(&'a [Op], PhantomData<O>);

impl<Op, O: Codec<Op>> Serialize for OpList<'_, Op, O> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // `collect_seq` would do, but MessagePack's is a thousand lines for each type.
        let mut list = serializer.serialize_seq(Some(self.0.len()))?;
        for op in self.0 {
            list.serialize_element(&via::<Op, O>(op))?;
        }
        list.end()
    }
}

/// It also reads the list after an overwrite, since each type of visitor takes long to compile.
struct WritesVisitor<T, Op, V, O> {
    may_overwrite: bool,
    types: PhantomData<(T, Op, V, O)>,
}

impl<T, Op, V, O> WritesVisitor<T, Op, V, O> {
    fn new(may_overwrite: bool) -> Self {
        Self {
            may_overwrite,
            types: PhantomData,
        }
    }
}

impl<'de, T, Op, V: Codec<T>, O: Codec<Op>> DeserializeSeed<'de> for WritesVisitor<T, Op, V, O> {
    type Value = Writes<T, Op>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum WritesKey {
    Overwrite,
    Then,
}

impl WritesKey {
    #[inline(never)]
    fn next<'de, A: MapAccess<'de>>(entries: &mut A) -> Result<Option<Self>, A::Error> {
        entries.next_key()
    }
}

impl<'de, T, Op, V: Codec<T>, O: Codec<Op>> de::Visitor<'de> for WritesVisitor<T, Op, V, O> {
    type Value = Writes<T, Op>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.may_overwrite {
            return f.write_str("a sequence");
        }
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
        if !self.may_overwrite {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        let mut writes = Writes::default();
        while let Some(key) = WritesKey::next(&mut entries)? {
            match key {
                WritesKey::Overwrite => {
                    writes.overwrite = Some(entries.next_value::<Decoded<T, V>>()?.0)
                }
                WritesKey::Then => {
                    let then = entries.next_value_seed(Self::new(false))?;
                    then.ops.each(|op| writes.push(op));
                }
            }
        }
        Ok(writes)
    }
}
