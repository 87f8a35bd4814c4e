//! States and updates as maps from stored field names, written and read one field at a time.

use std::fmt;

use serde::{
    Deserializer, Serialize, Serializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess},
    ser::{self, SerializeMap},
};

use super::{
    GraphState,
    channel::Channel,
    field_codec::{Decoded, via},
    graph_state::{Lens, Visitor},
    ops,
    schema::Schema,
};
use crate::{
    error::Error,
    util::codec::{self, Blob},
};

/// Encodes the values of the stored fields that `wanted` picks.
pub(crate) fn encode_values<S: GraphState>(
    state: &S,
    wanted: &dyn Fn(usize) -> bool,
) -> Result<Blob, Error> {
    const WHAT: &str = "the state";
    let blob = codec::encode_unchecked(WHAT, &EncodeSource::State(state, wanted))?;
    codec::check_size(WHAT, &blob, codec::SHRINK_BY_UPDATE)?;
    let scratch = ReadBack(S::default(), wanted);
    codec::check_reads_back(WHAT, &blob, scratch, codec::STORED_DEPTH)?;
    Ok(blob)
}

/// A scratch state that encoded values are read back into, and the fields that they are of.
struct ReadBack<'a, S>(S, &'a dyn Fn(usize) -> bool);

impl<'de, S: GraphState> DeserializeSeed<'de> for ReadBack<'_, S> {
    type Value = Self;

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<Self, D::Error> {
        DecodeTarget::State(&mut self.0).deserialize(deserializer)?;
        Ok(self)
    }
}

impl<S: GraphState> Serialize for ReadBack<'_, S> {
    fn serialize<Ser: Serializer>(&self, serializer: Ser) -> Result<Ser::Ok, Ser::Error> {
        EncodeSource::State(&self.0, self.1).serialize(serializer)
    }
}

/// Encodes the stored fields to compare states by. The bytes need not read back.
pub(crate) fn encode_as_key<S: GraphState>(state: &S) -> Result<Blob, Error> {
    codec::encode_unchecked("the state", &EncodeSource::State(state, &|_| true))
}

/// The stored fields that `wanted` picks, for another format than ours.
pub(crate) fn serializable<'a, S: GraphState>(
    state: &'a S,
    wanted: &'a dyn Fn(usize) -> bool,
) -> impl Serialize + 'a {
    EncodeSource::State(state, wanted)
}

/// Sets the fields that `blob` holds, and leaves the others.
pub(crate) fn decode_values<S: GraphState>(state: &mut S, blob: &Blob) -> Result<(), Error> {
    codec::decode_with("the state", blob, DecodeTarget::State(state))
        .map_err(|error| schema_mismatch(S::SCHEMA, error))
}

/// The `Serialize` of an update type: a map of the stored fields that it writes.
pub fn serialize_update<S: GraphState, Ser: Serializer>(
    update: &S::Update,
    serializer: Ser,
) -> Result<Ser::Ok, Ser::Error> {
    EncodeSource::<S>::Update(update).serialize(serializer)
}

/// The `Deserialize` of an update type.
pub fn deserialize_update<'de, S: GraphState, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<S::Update, D::Error> {
    let mut update = S::update();
    DecodeTarget::<S>::Update(&mut update).deserialize(deserializer)?;
    Ok(update)
}

/// The error for stored values or writes that cannot be read. Its source, `error`, names the field.
#[cold]
pub(crate) fn schema_mismatch(schema: &Schema, error: Error) -> Error {
    let state = schema.name;
    let advice = schema.next_version_advice();
    error.of_changed_type(format!(
        "what it has stored does not fit `{state}`; list a field that is gone in \
         `#[state(removed(..))]`, and for a changed type {advice}"
    ))
}

/// What is being encoded: the fields of a state that the function picks, or an update.
enum EncodeSource<'a, S: GraphState> {
    State(&'a S, &'a dyn Fn(usize) -> bool),
    Update(&'a S::Update),
}

impl<S: GraphState> Serialize for EncodeSource<'_, S> {
    fn serialize<Ser: Serializer>(&self, serializer: Ser) -> Result<Ser::Ok, Ser::Error> {
        let mut len = 0;
        match *self {
            Self::State(_, wanted) => {
                for field in 0..S::SCHEMA.fields.len() {
                    len += usize::from(S::SCHEMA.is_stored(field) && wanted(field));
                }
            }
            Self::Update(update) => ops::written::<S>(update, &mut |field, _| {
                len += usize::from(S::SCHEMA.is_stored(field))
            }),
        }
        let mut writer = FieldWriter {
            source: self,
            map: serializer.serialize_map(Some(len))?,
            result: Ok(()),
        };
        S::visit(&mut writer);
        writer.result?;
        writer.map.end()
    }
}

/// Writes each field of `source` into `map`. A visitor cannot fail, so `result` keeps the first
/// error.
struct FieldWriter<'a, S: GraphState, M: SerializeMap> {
    source: &'a EncodeSource<'a, S>,
    map: M,
    result: Result<(), M::Error>,
}

impl<S: GraphState, M: SerializeMap> Visitor<S> for FieldWriter<'_, S, M> {
    fn field<K: Channel>(&mut self, lens: Lens<S, K::Value, K::Write>, _: K) {
        if self.result.is_err() || !S::SCHEMA.is_stored(lens.index) {
            return;
        }
        let field = &S::SCHEMA.fields[lens.index];
        let written = match *self.source {
            EncodeSource::State(state, wanted) if wanted(lens.index) => {
                let value = via::<_, K::ValueCodec>((lens.value)(state));
                self.map.serialize_entry(field.stored_name, &value)
            }
            EncodeSource::Update(update) if K::is_set((lens.write)(update)) => {
                let write = via::<_, K::WriteCodec>((lens.write)(update));
                self.map.serialize_entry(field.stored_name, &write)
            }
            _ => return,
        };
        self.result = written
            .map_err(|cause| ser::Error::custom(format_args!("field `{}`: {cause}", field.name)));
    }
}

/// What is being decoded into.
enum DecodeTarget<'a, S: GraphState> {
    State(&'a mut S),
    Update(&'a mut S::Update),
}

impl<'de, S: GraphState> DeserializeSeed<'de> for DecodeTarget<'_, S> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de, S: GraphState> de::Visitor<'de> for DecodeTarget<'_, S> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a map of the fields of `{}`", S::SCHEMA.name)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some(index) = next_stored_field(S::SCHEMA, &mut entries)? {
            let mut reader = FieldReader {
                target: &mut self,
                entries: &mut entries,
                index,
                result: Ok(()),
            };
            S::visit(&mut reader);
            let name = S::SCHEMA.fields[index].name;
            reader
                .result
                .map_err(|cause| de::Error::custom(format_args!("field `{name}`: {cause}")))?;
        }
        Ok(())
    }
}

/// The index of the field whose value comes next. It passes over those that are not stored any more.
/// It is not inlined, for `codegen::precompiled`.
#[inline(never)]
fn next_stored_field<'de, A: MapAccess<'de>>(
    schema: &'static Schema,
    entries: &mut A,
) -> Result<Option<usize>, A::Error> {
    while let Some(index) = entries.next_key_seed(FieldIndexSeed(schema))? {
        if let Some(index) = index.filter(|&index| schema.is_stored(index)) {
            return Ok(Some(index));
        }
        entries.next_value::<IgnoredAny>()?;
    }
    Ok(None)
}

/// Reads the next value of `entries` into the field of `target` that has `index`.
struct FieldReader<'a, 'b, 'de, S: GraphState, A: MapAccess<'de>> {
    target: &'a mut DecodeTarget<'b, S>,
    entries: &'a mut A,
    index: usize,
    result: Result<(), A::Error>,
}

impl<'de, S: GraphState, A: MapAccess<'de>> Visitor<S> for FieldReader<'_, '_, 'de, S, A> {
    fn field<K: Channel>(&mut self, lens: Lens<S, K::Value, K::Write>, _: K) {
        if lens.index != self.index {
            return;
        }
        match self.target {
            DecodeTarget::State(state) => {
                match self.entries.next_value::<Decoded<_, K::ValueCodec>>() {
                    Ok(value) => *(lens.value_mut)(state) = value.0,
                    Err(error) => self.result = Err(error),
                }
            }
            DecodeTarget::Update(update) => {
                match self.entries.next_value::<Decoded<_, K::WriteCodec>>() {
                    Ok(write) => K::append((lens.write_mut)(update), write.0),
                    Err(error) => self.result = Err(error),
                }
            }
        }
    }
}

/// Reads a stored name as its field's index, or as `None` if the field was removed.
struct FieldIndexSeed(&'static Schema);

impl<'de> DeserializeSeed<'de> for FieldIndexSeed {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl de::Visitor<'_> for FieldIndexSeed {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the name of a field of `{}`", self.0.name)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        match self.0.find_stored(name) {
            None if !self.0.removed.contains(&name) => Err(E::custom(format_args!(
                "`{}` has no field `{name}`",
                self.0.name
            ))),
            field => Ok(field),
        }
    }
}
