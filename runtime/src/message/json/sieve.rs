//! Reads a struct through its derived code, and collects the fields that this would ignore.
//!
//! `#[serde(flatten)]` does the same, but buffers every field first.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor},
    forward_to_deserialize_any,
};
use serde_json::Value;

/// Unknown fields. There are usually none, and an empty list costs less than an empty map.
pub(super) type Rest = Vec<(String, Value)>;

/// A struct, and the fields that it does not have.
pub(super) struct Sifted<T> {
    pub known: T,
    pub rest: Rest,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Sifted<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut rest = Rest::new();
        let known = T::deserialize(Sieve {
            inner: deserializer,
            fields: &[],
            rest: &mut rest,
        })?;
        Ok(Self { known, rest })
    }
}

/// Wraps the deserializer, then the struct's visitor, and then the map that this visits.
struct Sieve<'a, T> {
    inner: T,
    fields: &'static [&'static str],
    rest: &'a mut Rest,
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
        })
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Sieve<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.inner.next_key_seed(Name(self.fields))? {
            match key {
                // Derived code knows a field by its place too.
                Key::Listed(place) => return seed.deserialize(place.into_deserializer()).map(Some),
                Key::Other(name) => self.rest.push((name, self.inner.next_value()?)),
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.inner.next_value_seed(seed)
    }
}

pub(super) enum Key {
    /// The name at this place in the list.
    Listed(usize),
    Other(String),
}

impl Key {
    #[inline]
    pub fn into_name(self, list: &[&'static str]) -> Cow<'static, str> {
        match self {
            Self::Listed(place) => list[place].into(),
            Self::Other(name) => name.into(),
        }
    }
}

/// Reads a name, and allocates only if it is not in this list.
pub(super) struct Name(pub &'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Name {
    type Value = Key;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Key, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Name {
    type Value = Key;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    #[inline]
    fn visit_str<E>(self, name: &str) -> Result<Key, E> {
        Ok(match self.0.iter().position(|listed| *listed == name) {
            Some(place) => Key::Listed(place),
            None => Key::Other(name.to_owned()),
        })
    }

    /// Packed formats write a name's place.
    fn visit_u64<E>(self, place: u64) -> Result<Key, E> {
        Ok(match usize::try_from(place) {
            Ok(place) if place < self.0.len() => Key::Listed(place),
            _ => Key::Other(place.to_string()),
        })
    }

    fn visit_bytes<E: de::Error>(self, name: &[u8]) -> Result<Key, E> {
        match str::from_utf8(name) {
            Ok(name) => self.visit_str(name),
            Err(_) => Err(E::invalid_value(Unexpected::Bytes(name), &self)),
        }
    }
}
