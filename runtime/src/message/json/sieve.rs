//! Reads a struct through its derived code, and collects the fields that this would ignore.
//!
//! `#[serde(flatten)]` does the same, but buffers every field first.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor},
    forward_to_deserialize_any,
};
use serde_json::{Map, Value};

/// A struct, and the fields that it does not have.
pub(super) struct Sifted<T> {
    pub known: T,
    pub rest: Map<String, Value>,
}

impl<'de, T: Deserialize<'de>> Sifted<T> {
    /// After an error in the value of one of the struct's fields, `failed` names that field.
    pub fn read<D: Deserializer<'de>>(
        inner: D,
        failed: &mut Option<&'static str>,
    ) -> Result<Self, D::Error> {
        let mut rest = Map::new();
        let known = T::deserialize(Sieve {
            inner,
            fields: &[],
            rest: &mut rest,
            current: failed,
        })?;
        Ok(Self { known, rest })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Sifted<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer, &mut None)
    }
}

/// Wraps the deserializer, then the struct's visitor, and then the map that this visits.
struct Sieve<'a, T> {
    inner: T,
    fields: &'static [&'static str],
    rest: &'a mut Map<String, Value>,
    /// The field whose value is being read.
    current: &'a mut Option<&'static str>,
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Sieve<'_, D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        let visitor = Sieve {
            inner: visitor,
            fields,
            rest: self.rest,
            current: self.current,
        };
        self.inner.deserialize_struct(name, fields, visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Sieve<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    /// Compact formats write a struct as the list of its fields.
    fn visit_seq<A: SeqAccess<'de>>(self, fields: A) -> Result<V::Value, A::Error> {
        self.inner.visit_seq(fields)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(Sieve {
            inner: map,
            fields: self.fields,
            rest: self.rest,
            current: self.current,
        })
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Sieve<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(name) = self.inner.next_key_seed(Name(self.fields))? {
            match name {
                Cow::Borrowed(field) => {
                    *self.current = Some(field);
                    return seed.deserialize(field.into_deserializer()).map(Some);
                }
                Cow::Owned(other) => {
                    self.rest.insert(other, self.inner.next_value()?);
                }
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        let value = self.inner.next_value_seed(seed)?;
        *self.current = None;
        Ok(value)
    }
}

/// Reads a name. One of the listed names is borrowed from the list, and any other is owned.
pub(super) struct Name(pub &'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Name {
    type Value = Cow<'static, str>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Name {
    type Value = Cow<'static, str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
        Ok(match self.0.iter().find(|listed| **listed == name) {
            Some(listed) => Cow::Borrowed(listed),
            None => Cow::Owned(name.to_owned()),
        })
    }

    fn visit_bytes<E: de::Error>(self, name: &[u8]) -> Result<Self::Value, E> {
        match str::from_utf8(name) {
            Ok(name) => self.visit_str(name),
            Err(_) => Err(E::invalid_value(Unexpected::Bytes(name), &self)),
        }
    }
}
