//! How users' values become bytes: MessagePack with named fields, in serde's human-readable mode.
//!
//! Named fields survive reordering. Human-readable mode lets types such as `Ipv4Addr` be read back
//! from inside tagged enums. Unlike JSON it keeps NaN, infinities and maps with any key.

#[cfg(feature = "from-langgraph")]
pub(crate) mod foreign;
pub(crate) mod hex;
mod tree;
mod wide;

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned, DeserializeSeed},
};

pub(crate) use self::tree::Tree;
use crate::{
    error::{Error, ErrorKind},
    limits::{MAX_RECORD_BYTES, MAX_VALUE_DEPTH},
    util::panic::catch,
};

/// The levels in a stored value, with the few that an update or a state wraps around a user's.
pub(crate) const STORED_DEPTH: usize = MAX_VALUE_DEPTH + 7;

/// What to do about a value that is too large to store.
pub(crate) const KEEP_OUTSIDE: &str = "keep large data outside the state";

/// What to do about a state that is. Every other call stores the state before it changes it.
pub(crate) const SHRINK_BY_UPDATE: &str = "keep large data outside the state. If the thread has \
    grown too large already, remove data with `Thread::update`, since new input and `prune` must \
    first store the state as it was; then prune only to checkpoints from that update on";

/// An encoded value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Blob(pub(crate) Vec<u8>);

/// Encodes a value that need never be read back.
pub(crate) fn encode_unchecked<T: Serialize + ?Sized>(
    what: &str,
    value: &T,
) -> Result<Blob, Error> {
    let mut bytes = Vec::with_capacity(64);
    let mut serializer = rmp_serde::Serializer::new(&mut bytes)
        .with_struct_map()
        .with_human_readable();
    let serialized = catch("a `Serialize` implementation", || {
        value.serialize(&mut serializer)
    })?;
    if let Err(cause) = serialized {
        let message = format!("cannot store {what}; change the value or its `Serialize`");
        return Err(Error::new(ErrorKind::Encode, message).caused_by(cause));
    }
    Ok(Blob(bytes))
}

/// Encodes a value and reads it back once, so that nothing is stored that would make its thread
/// unreadable.
pub(crate) fn encode<T: Serialize + DeserializeOwned>(
    what: &str,
    value: &T,
) -> Result<Blob, Error> {
    encode_within(what, value, STORED_DEPTH)
}

/// [`encode`] for a value that may have only `depth` levels.
pub(crate) fn encode_within<T: Serialize + DeserializeOwned>(
    what: &str,
    value: &T,
    depth: usize,
) -> Result<Blob, Error> {
    let blob = encode_unchecked(what, value)?;
    check_size(what, &blob, KEEP_OUTSIDE)?;
    check_reads_back(what, &blob, PhantomData::<T>, depth)?;
    Ok(blob)
}

/// `Durability::Exit` makes its record only when the call ends, which is too late to refuse its
/// input. So each value is measured by itself too.
pub(crate) fn check_size(what: &str, blob: &Blob, advice: &str) -> Result<(), Error> {
    if blob.0.len() <= MAX_RECORD_BYTES {
        return Ok(());
    }
    let message = format!(
        "cannot store {what}: it has {} bytes and the limit is {MAX_RECORD_BYTES}; {advice}",
        blob.0.len()
    );
    Err(Error::new(ErrorKind::Encode, message))
}

/// Refuses a value that `reader` cannot read within `depth` levels, or reads as another.
pub(crate) fn check_reads_back<R, T>(
    what: &str,
    blob: &Blob,
    reader: R,
    depth: usize,
) -> Result<(), Error>
where
    R: for<'de> DeserializeSeed<'de, Value = T>,
    T: Serialize,
{
    let copy = read(blob, reader, depth)?.map_err(|cause| {
        let message = format!(
            "cannot store {what}, because it could not be read back; its `Deserialize` must \
             accept what its `Serialize` writes, nested at most {MAX_VALUE_DEPTH} deep"
        );
        Error::new(ErrorKind::Encode, message).caused_by(cause)
    })?;
    // The copy is dropped in here, because that too runs the user's code.
    catch("a `Drop` implementation", move || {
        let written = wide::count(&blob.0, depth);
        if written == 0 || wide::count(&encode_unchecked(what, &copy)?.0, depth) >= written {
            return Ok(());
        }
        let message = format!(
            "cannot store {what}, because a `u128` or an `i128` in it would be read back as \
             something else, as happens in an untagged enum; use a narrower integer or a string, \
             or take `untagged` off the enum"
        );
        Err(Error::new(ErrorKind::Encode, message))
    })?
}

pub(crate) fn decode<T: DeserializeOwned>(what: &str, blob: &Blob) -> Result<T, Error> {
    decode_with(what, blob, PhantomData)
}

/// Shows a value without its type, as [`Tree::approximate`] does.
pub(crate) fn to_json(what: &str, blob: &Blob) -> Result<serde_json::Value, Error> {
    decode(what, blob).map(Tree::approximate)
}

pub(crate) fn decode_with<'de, R: DeserializeSeed<'de>>(
    what: &str,
    blob: &'de Blob,
    reader: R,
) -> Result<R::Value, Error> {
    read(blob, reader, STORED_DEPTH)?.map_err(|cause| {
        let message =
            format!("cannot read {what} as stored; open the thread with the types that wrote it");
        Error::new(ErrorKind::Decode, message).caused_by(cause)
    })
}

/// The outer error is a panic, the inner one a mismatch.
fn read<'de, R: DeserializeSeed<'de>>(
    blob: &'de Blob,
    reader: R,
    depth: usize,
) -> Result<Result<R::Value, rmp_serde::decode::Error>, Error> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(&blob.0).with_human_readable();
    // This is the first level that it refuses.
    deserializer.set_max_depth(depth + 1);
    catch("a `Deserialize` implementation", || {
        reader.deserialize(&mut deserializer)
    })
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct BlobVisitor;

        impl de::Visitor<'_> for BlobVisitor {
            type Value = Blob;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("bytes")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Blob, E> {
                Ok(Blob(bytes.to_vec()))
            }
        }

        deserializer.deserialize_bytes(BlobVisitor)
    }
}
