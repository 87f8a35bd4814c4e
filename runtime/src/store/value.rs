//! An item's value as bytes: a format version, a CRC-32 of the rest, and JSON. This is a stored format.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use crate::{
    codec,
    error::{Error, ErrorKind},
    limits::{MAX_ITEM_BYTES, MAX_ITEM_DEPTH},
};

const FORMAT: u8 = 1;

/// Refuses what JSON would change or could not read back. `what` names the item.
pub(super) fn to_json(what: &str, value: &impl Serialize) -> Result<Value, Error> {
    // serde_json writes NaN as `null` without a word, so look at the value in a format that keeps it.
    let too_deep = || refused(what, &format!("it nests more than {MAX_ITEM_DEPTH} levels deep; flatten it"));
    let shape: Shape = codec::decode(what, &codec::encode_unchecked(what, value)?).map_err(|_| too_deep())?;
    if !shape.is_finite {
        return Err(refused(what, "JSON has no NaN or infinity; use an `Option` or a string"));
    }
    if shape.depth > MAX_ITEM_DEPTH {
        return Err(too_deep());
    }
    serde_json::to_value(value).map_err(|cause| refused(what, "it has no JSON form").caused_by(cause))
}

pub(super) fn encode(what: &str, value: &Value) -> Result<Vec<u8>, Error> {
    let json = value.to_string();
    if json.len() > MAX_ITEM_BYTES {
        let reason = format!("its JSON has {} bytes and the limit is {MAX_ITEM_BYTES}; split it", json.len());
        return Err(refused(what, &reason));
    }
    Ok([&[FORMAT][..], &crc32fast::hash(json.as_bytes()).to_le_bytes(), json.as_bytes()].concat())
}

pub(super) fn decode(what: impl Fn() -> String, bytes: &[u8]) -> Result<Value, Error> {
    crate::sealed::refuse(bytes, &what)?;
    let damaged = || Error::new(ErrorKind::Decode, format!("{} is damaged; put it again or delete it", what()));
    match bytes {
        [FORMAT, a, b, c, d, json @ ..] if crc32fast::hash(json).to_le_bytes() == [*a, *b, *c, *d] => {
            serde_json::from_slice(json).map_err(|cause| damaged().caused_by(cause))
        }
        [format, ..] if *format > FORMAT => {
            let message = format!("{} has the format {format}, of a later release; upgrade stategraph", what());
            Err(Error::new(ErrorKind::NewerFormat, message))
        }
        _ => Err(damaged()),
    }
}

fn refused(what: &str, reason: &str) -> Error {
    Error::new(ErrorKind::Encode, format!("{what} cannot be stored: {reason}"))
}

#[derive(Clone, Copy)]
struct Shape {
    depth: usize,
    is_finite: bool,
}

impl Shape {
    const SCALAR: Self = Self { depth: 0, is_finite: true };
    const EMPTY: Self = Self { depth: 1, is_finite: true };

    fn holding(self, part: Self) -> Self {
        Self { depth: self.depth.max(part.depth + 1), is_finite: self.is_finite && part.is_finite }
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Measure)
    }
}

struct Measure;

macro_rules! scalars {
    ($($method:ident($($ty:ty)?)),*) => {$(
        fn $method<E: de::Error>(self $(, _: $ty)?) -> Result<Shape, E> {
            Ok(Shape::SCALAR)
        }
    )*};
}

impl<'de> Visitor<'de> for Measure {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_str(&str), visit_bytes(&[u8]));

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Shape, E> {
        Ok(Shape { is_finite: number.is_finite(), ..Shape::SCALAR })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        let mut shape = Shape::EMPTY;
        while let Some(item) = items.next_element()? {
            shape = shape.holding(item);
        }
        Ok(shape)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Shape, A::Error> {
        let mut shape = Shape::EMPTY;
        while let Some((key, value)) = entries.next_entry()? {
            shape = shape.holding(key).holding(value);
        }
        Ok(shape)
    }
}
